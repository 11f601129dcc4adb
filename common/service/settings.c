#include "common/service/settings.h"

#include "common/base/take.h"
#include "common/config/arguments.h"
#include "common/os/input.h"
#include "common/scoring/scorer_list.h"
#include "common/service/settings_file.h"

#include <stdlib.h>
#include <unistd.h>

enum { LARGEST_FILE = 1024 * 1024, SCHEDULER_PORT = 7000 };

static bool read_name(const char *text, void *value, struct ry_error *error)
{
    *(const char **)value = text;
    return ry_is_plain_name(text) ||
           ry_fail(error, "must be 1 to %d letters, digits or ._:@- characters", RY_LONGEST_NAME);
}

static bool read_http(const char *text, void *value, struct ry_error *error)
{
    return ry_address_read(text, "http", value) ||
           ry_fail(error, "must be HOST:PORT, not \"%s\"", text);
}

static bool read_tcp(const char *text, void *value, struct ry_error *error)
{
    return ry_address_read(text, "tcp", value) ||
           ry_fail(error, "must be tcp://HOST:PORT, not \"%s\"", text);
}

static bool read_cpus(const char *text, void *value, struct ry_error *error)
{
    return ry_amount_read(RY_CPUS, text, value, error);
}

static bool read_gpus(const char *text, void *value, struct ry_error *error)
{
    return ry_amount_read(RY_GPUS, text, value, error);
}

static bool read_gpu_count(const char *text, void *value, struct ry_error *error)
{
    double *count = value;

    return read_gpus(text, count, error) &&
           (*count == (int)*count || ry_fail(error, "must be a whole number, not \"%s\"", text));
}

static bool read_memory(const char *text, void *value, struct ry_error *error)
{
    return ry_amount_read(RY_MEMORY, text, value, error);
}

static bool read_verifiers(const char *text, void *value, struct ry_error *error)
{
    return ry_read_whole(text, 1, RY_MOST_SCALED_VERIFIERS, value) ||
           ry_fail(error, "must be a whole number from 1 to %d, not \"%s\"",
                   RY_MOST_SCALED_VERIFIERS, text);
}

static bool read_rows(const char *text, void *value, struct ry_error *error)
{
    double *rows = value;

    return (ry_read_number(text, rows) && *rows >= 1 && *rows <= 1e9) ||
           ry_fail(error, "must be a number from 1 to 1e9, not \"%s\"", text);
}

static bool read_level(const char *text, void *value, struct ry_error *error)
{
    for (enum ry_level level = 0; level < RY_LEVEL_COUNT; level++) {
        if (ry_str_equal_nocase(ry_str_of(text), ry_str_of(ry_level_names[level]))) {
            *(enum ry_level *)value = level;
            return true;
        }
    }
    return ry_fail(error, "must be debug, info, warning or error, not \"%s\"", text);
}

static bool read_log_format(const char *text, void *value, struct ry_error *error)
{
    bool is_text = *(bool *)value = ry_str_equal_nocase(ry_str_of(text), RY_STR("text"));

    return is_text || ry_str_equal_nocase(ry_str_of(text), RY_STR("json")) ||
           ry_fail(error, "must be json or text, not \"%s\"", text);
}

static bool read_tls_scope(const char *text, void *value, struct ry_error *error)
{
    bool is_nng = strcmp(text, "nng") == 0;

    *(enum ry_tls_scope *)value = is_nng ? RY_TLS_ON_NNG : RY_TLS_ON_REST;
    return is_nng || strcmp(text, "rest") == 0 ||
           ry_fail(error, "must be nng or rest, not \"%s\"", text);
}

/* Only a verifier knows the scorers, so their names are checked when they are used. */
static bool read_routes(const char *text, void *value, struct ry_error *error)
{
    struct ry_arena arena = {0};
    struct ry_scorer_list routes;
    struct ry_error cause;
    bool is_read = ry_routes_read(ry_str_of(text), &arena, &routes, &cause);

    for (size_t i = 0; is_read && i < routes.count; i++) {
        struct ry_str name = routes.items[i].name;

        is_read = ry_str_skip(name, 0, ry_is_name_character) == name.size ||
                  ry_fail(&cause, "no scorer can be called \"%.*s\"", RY_STR_ARG(name));
    }
    ry_arena_free(&arena);
    *(const char **)value = text;
    return is_read || ry_fail(error, "is wrong: %s", cause.message);
}

#define AT(member) offsetof(struct ry_settings, member)

static const struct ry_setting table[] = {
    {"--config", "FILE", ry_setting_text, AT(config), NULL, "a YAML file of these settings"},
    {"--http", "HOST:PORT", read_http, AT(http), NULL, "where to serve REST; port 0 picks one"},
    {"--listen", "tcp://HOST:PORT", read_tcp, AT(listen), NULL,
     "where to take other services' calls"},
    {"--scheduler", "tcp://HOST:PORT", read_tcp, AT(scheduler), NULL, "the scheduler, or none"},
    {"--advertise", "tcp://HOST:PORT", read_tcp, AT(advertise), NULL,
     "how others reach --listen (the side facing the scheduler)"},
    {"--id", "NAME", read_name, AT(id), NULL, "this service's name (KIND-HOSTNAME-PID)"},
    {"--node", "NAME", read_name, AT(node), NULL, "this machine's name (the kernel's boot id)"},
    {"--node-address", "HOST", read_name, AT(node_address), NULL,
     "how trainers on other nodes reach this one"},
    {"--node-cpus", "X", read_cpus, AT(node_size.of[RY_CPUS]), "auto",
     "the CPUs that this node's services share"},
    {"--node-gpus", "N", read_gpu_count, AT(node_size.of[RY_GPUS]), "auto", "likewise its GPUs"},
    {"--node-memory", "SIZE", read_memory, AT(node_size.of[RY_MEMORY]), "auto",
     "likewise its memory"},
    {"--num-cpus", "X", read_cpus, AT(ask.of[RY_CPUS]), "auto",
     "this service's CPU quota, which is then a cap"},
    {"--num-gpus", "X", read_gpus, AT(ask.of[RY_GPUS]), "auto", "its GPU quota; automatic is none"},
    {"--memory", "SIZE", read_memory, AT(ask.of[RY_MEMORY]), "auto",
     "its memory quota, which bounds its queue"},
    {"--inventory", "FILE", ry_setting_text, AT(inventory), NULL,
     "the nodes to plan on, in place of those that report"},
    {"--engines", "URL,...", ry_setting_text, AT(engines), NULL,
     "the inference engines that a manager starts with"},
    {"--engine-key", "KEY", ry_setting_secret, AT(engine_key), NULL,
     "their API key; prefer the variable to the flag"},
    {"--routes", "SOURCE=SCORER,...", read_routes, AT(routes), NULL,
     "the scorer of each data source, for the scorers routed and verl"},
    {"--data", "DIR", ry_setting_text, AT(data), NULL,
     "jobs and other state (~/.local/state/rollyard/port-PORT)"},
    {"--temporary", NULL, ry_setting_switch, AT(is_temporary), NULL,
     "keep no state: jobs end with the process"},
    {"--token", "TOKEN", ry_setting_secret, AT(token), NULL,
     "the cluster's secret; prefer the variable to the flag"},
    {"--token-file", "FILE", ry_setting_text, AT(token_file), NULL, "a file that holds it"},
    {"--tls-cert", "FILE", ry_setting_text, AT(tls.certificate), NULL,
     "this service's certificate, for mutual TLS and HTTPS"},
    {"--tls-key", "FILE", ry_setting_text, AT(tls.key), NULL, "its private key"},
    {"--tls-ca", "FILE", ry_setting_text, AT(tls.ca), NULL, "the cluster's own CA"},
    {"--tls-name", "NAME", read_name, AT(tls.name), RY_TLS_DEFAULT_NAME,
     "the DNS name in every service's certificate"},
    {"--tls-only", "nng|rest", read_tls_scope, AT(tls_scope), NULL, "leave the other in clear"},
    {"--tls-verify-clients", NULL, ry_setting_switch, AT(requires_client_certificates), NULL,
     "require a certificate on REST too, except of probes"},
    {"--insecure", NULL, ry_setting_switch, AT(is_insecure), NULL,
     "listen off loopback without a token"},
    {"--max-body", "SIZE", ry_setting_size, AT(max_body), "256MiB",
     "the largest JSON request, or file of a network"},
    {"--network-space", "SIZE", ry_setting_size, AT(network_space), "20GiB",
     "for a manager: the most disk for uploaded networks"},
    {"--max-queue", "SIZE", ry_setting_size, AT(max_queue), "1GiB",
     "the most memory for requests in progress"},
    {"--max-wait", "TIME", ry_setting_duration, AT(max_wait), "30s",
     "how long a request may go with no row scored"},
    {"--lease", "TIME", ry_setting_duration, AT(lease), "10s",
     "how long a silent verifier keeps its rows"},
    {"--client-timeout", "TIME", ry_setting_duration, AT(client_timeout), "30s",
     "for a client's headers, and each KiB of its body"},
    {"--drain-timeout", "TIME", ry_setting_duration, AT(drain_timeout), "30s",
     "for requests to finish after SIGTERM"},
    {"--docker-socket", "PATH", ry_setting_text, AT(docker_socket), NULL,
     "lets the scheduler cap and scale its compose stack"},
    {"--docker-container", "NAME", read_name, AT(docker_container), NULL,
     "the scheduler's own container (its host name)"},
    {"--min-verifiers", "N", read_verifiers, AT(scaling.least), "1", "the fewest to scale to"},
    {"--max-verifiers", "N", read_verifiers, AT(scaling.most), "4", "the most to scale to"},
    {"--scale-backlog", "ROWS", read_rows, AT(scaling.backlog), "32",
     "the waiting rows a verifier at which more start"},
    {"--scale-calm", "TIME", ry_setting_duration, AT(scaling.calm), "2m",
     "how long few rows wait before one is removed"},
    {"--log-level", "LEVEL", read_level, AT(log_level), "info", "debug, info, warning or error"},
    {"--log-format", "json|text", read_log_format, AT(logs_text), NULL, "(text on a terminal)"},
};

enum { OWN_COUNT = RY_COUNT(table), SETTING_COUNT = OWN_COUNT + RY_FACILITY_SETTING_COUNT };
enum { CONFIG = 0 };

_Static_assert((int)SETTING_COUNT <= RY_MOST_SETTINGS, "the file's reader must have room");

static const struct ry_setting *setting_at(size_t index)
{
    return index < OWN_COUNT ? &table[index] : &ry_facility_setting_table[index - OWN_COUNT];
}

static void set_defaults(enum ry_kind kind, struct ry_settings *settings)
{
    static const unsigned ports[RY_KIND_COUNT][2] = {[RY_SCHEDULER] = {8081, SCHEDULER_PORT},
                                                     [RY_PLACEMENT] = {8082, 7010},
                                                     [RY_MANAGER] = {8080, 7020},
                                                     [RY_VERIFIER] = {8083, 0}};

    *settings = (struct ry_settings){.http = {"127.0.0.1", ports[kind][0]},
                                     .listen = {"127.0.0.1", ports[kind][1]},
                                     .scheduler = {"127.0.0.1", SCHEDULER_PORT},
                                     .logs_text = isatty(STDERR_FILENO)};
}

static bool read_flags(int count, char **arguments, struct ry_given given[SETTING_COUNT],
                       bool *wants_help, struct ry_error *error)
{
    struct ry_flag flags[SETTING_COUNT + 1] = {0};
    struct ry_arguments rest;

    for (size_t i = 0; i < SETTING_COUNT; i++)
        flags[i] = ry_setting_flag(setting_at(i), &given[i]);
    if (!ry_read_arguments(count, arguments, flags, &rest, error))
        return false;
    *wants_help = rest.wants_help;
    return ry_has_no_operands(&rest, error);
}

static bool read_file(const char *path, const char *section, struct ry_given given[SETTING_COUNT],
                      struct ry_arena *arena, struct ry_error *error)
{
    struct ry_buffer text = {0};
    struct ry_settings_file file = {path, section, given, SETTING_COUNT, arena};
    bool is_read = ry_input_read_file(path, LARGEST_FILE, &text, error) &&
                   ry_settings_file_read(&file, ry_buffer_text(&text), error);

    ry_buffer_free(&text);
    return is_read;
}

static const struct ry_given *given_at(const struct ry_given given[SETTING_COUNT], size_t offset)
{
    size_t index = 0;

    while (table[index].offset != offset)
        index++;
    return &given[index];
}

static bool settle_token(struct ry_settings *settings, const struct ry_given given[SETTING_COUNT],
                         struct ry_arena *arena, struct ry_error *error)
{
    const struct ry_given *token = given_at(given, AT(token));
    const struct ry_given *file = given_at(given, AT(token_file));

    if (!file->text || token->origin > file->origin)
        return true;
    if (token->origin == file->origin)
        return ry_fail(error, "%s and %s are both given; give one", token->place, file->place);
    return ry_token_read_file(file->text, &settings->token, arena, error);
}

/* As the XDG Base Directory Specification has it, a relative path counts as unset. */
static const char *find_state_home(struct ry_arena *arena)
{
    const char *state = ry_variable("XDG_STATE_HOME", arena);
    const char *home = ry_variable("HOME", arena);

    if (state && *state == '/')
        return ry_arena_format(arena, "%s/rollyard", state);
    return home && *home == '/' ? ry_arena_format(arena, "%s/.local/state/rollyard", home) : NULL;
}

static bool settle_data(struct ry_settings *settings, const struct ry_given given[SETTING_COUNT],
                        struct ry_arena *arena, struct ry_error *error)
{
    const struct ry_given *data = given_at(given, AT(data));
    const struct ry_given *temporary = given_at(given, AT(is_temporary));

    if (settings->data && settings->is_temporary && data->origin == temporary->origin)
        return ry_fail(error, "%s and %s are both given; give one", data->place, temporary->place);
    settings->is_temporary &= temporary->origin > data->origin;
    if (settings->is_temporary)
        settings->data = NULL;
    else if (!settings->data)
        settings->state_home = find_state_home(arena);
    return true;
}

static bool check_tls(const struct ry_settings *settings, struct ry_error *error)
{
    const struct ry_tls_settings *tls = &settings->tls;
    bool is_wanted = tls->certificate || tls->key || tls->ca || settings->tls_scope ||
                     settings->requires_client_certificates;
    const char *missing = !tls->certificate ? "cert" : !tls->key ? "key" : !tls->ca ? "ca" : NULL;

    if (is_wanted && missing)
        return ry_fail(error, "TLS needs --tls-cert, --tls-key and --tls-ca, but has no --tls-%s",
                       missing);
    return !settings->requires_client_certificates || ry_uses_tls_on(settings, RY_TLS_ON_REST) ||
           ry_fail(error, "--tls-verify-clients needs HTTPS, which --tls-only nng turns off");
}

bool ry_settings_read(enum ry_kind kind, bool is_embedded, int count, char **arguments,
                      struct ry_settings *settings, struct ry_arena *arena, struct ry_error *error)
{
    struct ry_given given[SETTING_COUNT];

    set_defaults(kind, settings);
    if (!read_flags(count, arguments, given, &settings->wants_help, error))
        return false;
    if (settings->wants_help)
        return true;
    for (size_t i = 0; i < SETTING_COUNT; i++)
        ry_setting_take_variable(&given[i], arena);
    if (given[CONFIG].text &&
        !read_file(given[CONFIG].text, ry_kind_name(kind), given, arena, error))
        return false;
    for (size_t i = 0; i < OWN_COUNT; i++) {
        bool is_quota = table[i].offset - AT(ask) < sizeof settings->ask;

        if (is_embedded && is_quota && kind != RY_VERIFIER && given[i].origin != RY_FROM_SECTION)
            given[i].text = NULL;
        if (!ry_setting_read(&table[i], &given[i], settings, error))
            return false;
        settings->names_scheduler |= given[i].text && table[i].offset == AT(scheduler);
    }
    for (size_t i = OWN_COUNT; i < SETTING_COUNT; i++)
        if (!ry_setting_read(setting_at(i), &given[i], &settings->facilities, error))
            return false;
    if (!settle_data(settings, given, arena, error))
        return false;
    settings->facilities.private_paths[0] = settings->config;
    settings->facilities.private_paths[1] = settings->token_file;
    settings->facilities.private_paths[2] = settings->data ? settings->data : settings->state_home;
    settings->facilities.private_paths[3] = settings->tls.key;
    if (settings->id && ry_names_another_kind(settings->id, kind))
        return ry_fail(error, "the id cannot be %s, which stands for every service of that kind",
                       settings->id);
    if (settings->scaling.least > settings->scaling.most)
        return ry_fail(error, "--min-verifiers is %u, which is above --max-verifiers, %u",
                       settings->scaling.least, settings->scaling.most);
    if (settings->routes)
        settings->routes_option = ry_arena_format(arena, "routes=%s", settings->routes);
    return settle_token(settings, given, arena, error) && check_tls(settings, error) &&
           (!arena->failed || ry_fail(error, "out of memory"));
}

void ry_settings_print_help(enum ry_kind kind, FILE *out)
{
    struct ry_settings defaults;

    set_defaults(kind, &defaults);
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        const struct ry_setting *setting = setting_at(i);
        const struct ry_address *address =
            (const void *)((const char *)&defaults + setting->offset);

        ry_setting_print(setting, out);
        if ((setting->read == read_http || setting->read == read_tcp) && address->port)
            fprintf(out, " (%s:%u)", address->host, address->port);
        fputc('\n', out);
    }
    fputs("\nDefaults are in brackets. Each flag is also a variable, such as ROLLYARD_NUM_CPUS, "
          "and a\n"
          "key in the YAML file, such as num-cpus. A flag wins over a variable, and that over the "
          "file.\n",
          out);
}
