#include "common/service/settings.h"

#include "common/service/service.h"
#include "common/service/settings_file.h"

#include <assert.h>
#include <unistd.h>

enum { MOST_SETTINGS = 80 };

/* The settings of all the services in one process, each once, and what was given for them. */
struct setting_list {
    const struct ry_setting *rows[MOST_SETTINGS];
    struct ry_given given[MOST_SETTINGS];
    size_t count;
};

bool ry_setting_name(const char *text, void *value, struct ry_error *error)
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

#define AT(member) offsetof(struct ry_settings, member)

static const struct ry_setting shared_table[] = {
    {"--config", "FILE", ry_setting_text, AT(config), NULL, "a YAML file of settings"},
    {"--http", "HOST:PORT", read_http, AT(http), NULL, "where to serve REST; port 0 picks one"},
    {"--listen", "tcp://HOST:PORT", read_tcp, AT(listen), NULL,
     "where to take other services' calls"},
    {"--scheduler", "tcp://HOST:PORT", read_tcp, AT(scheduler), NULL,
     "the scheduler's address, or none"},
    {"--advertise", "tcp://HOST:PORT", read_tcp, AT(advertise), NULL,
     "the address at which other services reach --listen (default: detected)"},
    {"--id", "NAME", ry_setting_name, AT(id), NULL,
     "this service's name (default KIND-HOSTNAME-PID)"},
    {"--node", "NAME", ry_setting_name, AT(node), NULL,
     "this machine's name (default: the kernel's boot id)"},
    {"--node-address", "HOST", ry_setting_name, AT(node_address), NULL,
     "the address at which trainers reach this machine"},
    {"--node-cpus", "X", read_cpus, AT(node_size.of[RY_CPUS]), "auto",
     "the CPUs that this machine's services share"},
    {"--node-gpus", "N", read_gpu_count, AT(node_size.of[RY_GPUS]), "auto",
     "the GPUs that this machine's services share"},
    {"--node-memory", "SIZE", read_memory, AT(node_size.of[RY_MEMORY]), "auto",
     "the memory that this machine's services share"},
    {"--num-cpus", "X", read_cpus, AT(ask.of[RY_CPUS]), "auto",
     "this service's CPU quota; a number is a hard cap"},
    {"--num-gpus", "X", read_gpus, AT(ask.of[RY_GPUS]), "auto",
     "this service's GPU quota; auto is none"},
    {"--memory", "SIZE", read_memory, AT(ask.of[RY_MEMORY]), "auto", "this service's memory quota"},
    {"--data", "DIR", ry_setting_text, AT(data), NULL,
     "where state is kept (default ~/.local/state/rollyard/port-PORT)"},
    {"--temporary", NULL, ry_setting_switch, AT(is_temporary), NULL,
     "keep no state after the process ends"},
    {"--token", "TOKEN", ry_setting_secret, AT(token), NULL,
     "the cluster's secret; prefer ROLLYARD_TOKEN"},
    {"--token-file", "FILE", ry_setting_text, AT(token_file), NULL,
     "a file that holds the cluster's secret"},
    {"--tls-cert", "FILE", ry_setting_text, AT(tls.certificate), NULL,
     "this service's certificate, for mutual TLS and HTTPS"},
    {"--tls-key", "FILE", ry_setting_text, AT(tls.key), NULL, "the private key of --tls-cert"},
    {"--tls-ca", "FILE", ry_setting_text, AT(tls.ca), NULL,
     "the certificate of the cluster's own CA"},
    {"--tls-name", "NAME", ry_setting_name, AT(tls.name), RY_TLS_DEFAULT_NAME,
     "the DNS name in every service's certificate"},
    {"--tls-only", "nng|rest", read_tls_scope, AT(tls_scope), NULL,
     "use TLS only between services (nng), or only on REST"},
    {"--tls-verify-clients", NULL, ry_setting_switch, AT(requires_client_certificates), NULL,
     "require a client certificate on REST, except for health probes"},
    {"--insecure", NULL, ry_setting_switch, AT(is_insecure), NULL,
     "allow listening beyond loopback without a token"},
    {"--client-timeout", "TIME", ry_setting_duration, AT(client_timeout), "30s",
     "time limit for a request's headers, and per KiB of body"},
    {"--drain-timeout", "TIME", ry_setting_duration, AT(drain_timeout), "30s",
     "time for requests to finish after SIGTERM"},
    {"--log-level", "LEVEL", read_level, AT(log_level), "info",
     "log from debug, info, warning or error up"},
    {"--log-format", "json|text", read_log_format, AT(logs_text), NULL,
     "the log's format (default: text on a terminal, else json)"},
    {0},
};

static size_t index_of(const struct setting_list *list, const char *flag)
{
    size_t index = 0;

    while (index < list->count && strcmp(list->rows[index]->flag, flag) != 0)
        index++;
    return index;
}

static const struct ry_given *given_for(const struct setting_list *list, const char *flag)
{
    assert(index_of(list, flag) < list->count);
    return &list->given[index_of(list, flag)];
}

static void add_table(struct setting_list *list, const struct ry_setting *row)
{
    for (; row && row->flag; row++) {
        assert(list->count < MOST_SETTINGS);
        if (index_of(list, row->flag) == list->count)
            list->rows[list->count++] = row;
    }
}

static struct setting_list list_settings(const struct ry_service_type *const *types, size_t count)
{
    struct setting_list list = {0};

    add_table(&list, shared_table);
    for (size_t i = 0; i < count; i++)
        for (size_t group = 0; group < RY_MOST_SETTING_GROUPS; group++)
            add_table(&list, types[i]->settings->groups[group].table);
    return list;
}

static struct ry_settings defaults_of(const struct ry_service_type *type)
{
    return (struct ry_settings){.http = {"127.0.0.1", type->http_port},
                                .listen = {"127.0.0.1", type->rpc_port},
                                .scheduler = {"127.0.0.1", RY_SCHEDULER_PORT},
                                .logs_text = isatty(STDERR_FILENO)};
}

static bool settle_token(struct ry_settings *settings, const struct setting_list *list,
                         struct ry_arena *arena, struct ry_error *error)
{
    const struct ry_given *token = given_for(list, "--token");
    const struct ry_given *file = given_for(list, "--token-file");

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

static bool settle_data(struct ry_settings *settings, const struct setting_list *list,
                        struct ry_arena *arena, struct ry_error *error)
{
    const struct ry_given *data = given_for(list, "--data");
    const struct ry_given *temporary = given_for(list, "--temporary");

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

static bool read_table(const struct ry_setting *row, const struct setting_list *list, void *values,
                       struct ry_error *error)
{
    for (; row && row->flag; row++)
        if (!ry_setting_read(row, given_for(list, row->flag), values, error))
            return false;
    return true;
}

/* `list` is a copy, since each service adds its own section of the file to it. */
static bool read_service(const struct ry_service_type *type, bool is_embedded,
                         struct setting_list list, const struct ry_settings_file *file,
                         struct ry_settings *settings, struct ry_arena *arena,
                         struct ry_error *error)
{
    const struct ry_own_settings *own = type->settings;

    for (size_t i = 0; i < list.count; i++) {
        bool is_quota =
            i < RY_COUNT(shared_table) - 1 && list.rows[i]->offset - AT(ask) < sizeof settings->ask;

        ry_settings_file_take(file, type->kind, &list.given[i]);
        if (is_embedded && is_quota && !type->takes_shared_quota &&
            list.given[i].origin != RY_FROM_SECTION)
            list.given[i].text = NULL;
    }
    *settings = defaults_of(type);
    settings->names_scheduler = given_for(&list, "--scheduler")->text != NULL;
    if (!(settings->own = ry_arena_array(arena, 1, own->size)))
        return ry_fail(error, "out of memory");
    if (!read_table(shared_table, &list, settings, error))
        return false;
    for (const struct ry_setting_group *at = own->groups; at < own->groups + RY_MOST_SETTING_GROUPS;
         at++)
        if (!read_table(at->table, &list, (char *)settings->own + at->offset, error))
            return false;
    if (settings->id && ry_names_another_kind(settings->id, type->kind))
        return ry_fail(error, "the id cannot be %s, which stands for every service of that kind",
                       settings->id);
    return settle_data(settings, &list, arena, error) &&
           settle_token(settings, &list, arena, error) && check_tls(settings, error) &&
           (!own->finish || own->finish(settings, error));
}

bool ry_settings_read(const struct ry_service_type *const *types, size_t count, int argc,
                      char **argv, struct ry_settings *settings, struct ry_arena *arena,
                      struct ry_error *error)
{
    struct setting_list list = list_settings(types, count);
    struct ry_flag flags[MOST_SETTINGS + 1] = {0};
    struct ry_settings_file file = {0};
    struct ry_arguments rest;

    for (size_t i = 0; i < list.count; i++)
        flags[i] = ry_setting_flag(list.rows[i], &list.given[i]);
    if (!ry_read_arguments(argc, argv, flags, &rest, error) || !ry_has_no_operands(&rest, error))
        return false;
    if ((settings->wants_help = rest.wants_help))
        return true;
    for (size_t i = 0; i < list.count; i++)
        ry_setting_take_variable(&list.given[i], arena);
    const char *path = given_for(&list, "--config")->text;

    if (path && !ry_settings_file_read(&file, path, shared_table, arena, error))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!read_service(types[i], count > 1, list, &file, &settings[i], arena, error))
            return false;
    return !arena->failed || ry_fail(error, "out of memory");
}

void ry_settings_print_help(const struct ry_service_type *const *types, size_t count, FILE *out)
{
    struct setting_list list = list_settings(types, count);
    struct ry_settings defaults = defaults_of(types[0]);

    for (size_t i = 0; i < list.count; i++) {
        const struct ry_setting *setting = list.rows[i];
        const struct ry_address *address =
            (const void *)((const char *)&defaults + setting->offset);

        ry_setting_print(setting, out);
        if ((setting->read == read_http || setting->read == read_tcp) && address->port)
            fprintf(out, " (default %s:%u)", address->host, address->port);
        fputc('\n', out);
    }
    fputs("\nEach flag is also a variable, such as ROLLYARD_NUM_CPUS, and a key in the YAML file, "
          "such as\n"
          "num-cpus. A flag overrides a variable, and a variable overrides the file.\n",
          out);
}
