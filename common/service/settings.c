#include "common/service/settings.h"

#include "common/arguments.h"
#include "common/input.h"
#include "common/net/credential.h"
#include "common/service/settings_file.h"

#include <stdlib.h>
#include <unistd.h>

enum { LONGEST_TOKEN = 4096, LARGEST_FILE = 1024 * 1024, SCHEDULER_PORT = 7000 };

/* A failure's message reads on from where the text was given. */
typedef bool value_reader(const char *text, void *value, struct ry_error *error);

static bool read_text(const char *text, void *value, struct ry_error *error)
{
    *(const char **)value = text;
    return *text || ry_fail(error, "must not be empty");
}

static bool is_name_character(char c)
{
    return ry_is_alnum(c) || ry_is_one_of(c, "._:@-");
}

bool ry_is_plain_name(const char *text)
{
    struct ry_str name = ry_str_of(text);

    return name.size > 0 && name.size <= RY_LONGEST_NAME &&
           ry_str_skip(name, 0, is_name_character) == name.size;
}

static bool read_name(const char *text, void *value, struct ry_error *error)
{
    *(const char **)value = text;
    return ry_is_plain_name(text) ||
           ry_fail(error, "must be 1 to %d letters, digits or ._:@- characters", RY_LONGEST_NAME);
}

static bool read_token(const char *text, void *value, struct ry_error *error)
{
    *(const char **)value = text;
    return ry_is_visible_word(text, LONGEST_TOKEN) ||
           ry_fail(error, "must be 1 to %d visible ASCII characters, without spaces",
                   LONGEST_TOKEN);
}

static bool read_switch(const char *text, void *value, struct ry_error *error)
{
    return ry_read_switch(text, value) || ry_fail(error, "must be true or false, not \"%s\"", text);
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

static bool read_size(const char *text, void *value, struct ry_error *error)
{
    double *size = value;

    return (ry_read_size(text, size) && *size >= 1024 && *size <= 0x1p40) ||
           ry_fail(error, "must be a size from 1KiB to 1TiB, not \"%s\"", text);
}

static bool read_duration(const char *text, void *value, struct ry_error *error)
{
    double *seconds = value;

    return (ry_read_duration(text, seconds) && *seconds >= 0.01 && *seconds <= 86400) ||
           ry_fail(error, "must be a time from 10ms to 24h, not \"%s\"", text);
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

/* Only a verifier knows the scorers, so their names are checked when they are used. */
static bool read_routes(const char *text, void *value, struct ry_error *error)
{
    struct ry_str routes = ry_str_of(text);

    *(const char **)value = text;
    for (size_t start = 0; start <= routes.size;) {
        struct ry_str route = ry_str_slice(routes, start, ry_str_find(routes, start, ","));
        size_t equals = ry_min(ry_str_find(route, 0, "="), route.size);
        struct ry_str scorer = ry_str_trim(ry_str_from(route, equals + 1));

        if (!ry_str_trim(ry_str_slice(route, 0, equals)).size || !scorer.size ||
            ry_str_skip(scorer, 0, is_name_character) < scorer.size)
            return ry_fail(error, "must be SOURCE=SCORER,..., but has \"%.*s\"", RY_STR_ARG(route));
        start += route.size + 1;
    }
    return true;
}

#define AT(member) offsetof(struct ry_settings, member)

static const struct setting {
    const char *flag;
    const char *placeholder; /* NULL for a switch. */
    value_reader *read;
    size_t offset;
    const char *fallback;
    const char *help;
} table[] = {
    {"--config", "FILE", read_text, AT(config), NULL, "a YAML file of these settings"},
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
    {"--inventory", "FILE", read_text, AT(inventory), NULL,
     "the nodes to plan on, in place of those that report"},
    {"--engines", "URL,...", read_text, AT(engines), NULL,
     "the inference engines that a manager starts with"},
    {"--engine-key", "KEY", read_token, AT(engine_key), NULL,
     "their API key; prefer the variable to the flag"},
    {"--routes", "SOURCE=SCORER,...", read_routes, AT(routes), NULL,
     "more data sources for the scorer verl"},
    {"--data", "DIR", read_text, AT(data), NULL, "where to keep what must survive a restart"},
    {"--token", "TOKEN", read_token, AT(token), NULL,
     "the cluster's secret; prefer the variable to the flag"},
    {"--token-file", "FILE", read_text, AT(token_file), NULL, "a file that holds it"},
    {"--insecure", NULL, read_switch, AT(is_insecure), NULL, "listen off loopback without a token"},
    {"--max-body", "SIZE", read_size, AT(max_body), "256MiB", "the largest JSON request"},
    {"--max-queue", "SIZE", read_size, AT(max_queue), "1GiB",
     "the most memory for requests in progress"},
    {"--max-wait", "TIME", read_duration, AT(max_wait), "30s",
     "how long a request may go with no row scored"},
    {"--lease", "TIME", read_duration, AT(lease), "10s",
     "how long a silent verifier keeps its rows"},
    {"--client-timeout", "TIME", read_duration, AT(client_timeout), "30s",
     "for a client's headers, and each KiB of its body"},
    {"--drain-timeout", "TIME", read_duration, AT(drain_timeout), "30s",
     "for requests to finish after SIGTERM"},
    {"--log-level", "LEVEL", read_level, AT(log_level), "info", "debug, info, warning or error"},
    {"--log-format", "json|text", read_log_format, AT(logs_text), NULL, "(text on a terminal)"},
};

enum { SETTING_COUNT = RY_COUNT(table), CONFIG = 0 };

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

    for (size_t i = 0; i < SETTING_COUNT; i++) {
        given[i] = (struct ry_given){.key = table[i].flag + 2, .place = table[i].flag};
        flags[i] = (struct ry_flag){table[i].flag, .value = &given[i].text,
                                    .is_switch = !table[i].placeholder};
    }
    if (!ry_read_arguments(count, arguments, flags, &rest, error))
        return false;
    for (size_t i = 0; i < SETTING_COUNT; i++)
        given[i].origin = given[i].text ? RY_FROM_FLAG : RY_BY_DEFAULT;
    *wants_help = rest.wants_help;
    return !rest.operands.count ||
           ry_fail(error, "unexpected argument \"%s\"", rest.operands.items[0]);
}

/* An empty variable counts as unset, since compose files leave many so. */
static void read_variable(struct ry_given *given, struct ry_arena *arena)
{
    char name[64] = "ROLLYARD_";
    char *end = name + strlen(name);

    for (const char *c = given->key; *c; c++)
        *end++ = (char)(*c == '-' ? '_' : *c - 'a' + 'A');
    const char *text = getenv(name);

    if (given->text || !text || !*text)
        return;
    given->text = text;
    given->origin = RY_FROM_VARIABLE;
    given->place = ry_arena_format(arena, "%s", name);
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

bool ry_token_read_file(const char *path, const char **token, struct ry_arena *arena,
                        struct ry_error *error)
{
    struct ry_buffer text = {0};
    struct ry_error problem;
    bool is_read = ry_input_read_file(path, LARGEST_FILE, &text, error);
    struct ry_str content = ry_str_trim(ry_buffer_text(&text));

    if (is_read &&
        !read_token(ry_arena_format(arena, "%.*s", RY_STR_ARG(content)), token, &problem))
        is_read = ry_fail(error, "the token in %s %s", path, problem.message);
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
        read_variable(&given[i], arena);
    if (given[CONFIG].text &&
        !read_file(given[CONFIG].text, ry_kind_name(kind), given, arena, error))
        return false;
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        bool is_quota = table[i].offset - AT(ask) < sizeof settings->ask;
        bool is_for_another =
            is_embedded && is_quota && kind != RY_VERIFIER && given[i].origin != RY_FROM_SECTION;
        const char *text = given[i].text && !is_for_another ? given[i].text : table[i].fallback;
        struct ry_error problem;

        if (text && !table[i].read(text, (char *)settings + table[i].offset, &problem))
            return ry_fail(error, "%s %s", given[i].place, problem.message);
        settings->names_scheduler |= text && table[i].offset == AT(scheduler);
    }
    if (settings->id && ry_names_another_kind(settings->id, kind))
        return ry_fail(error, "the id cannot be %s, which stands for every service of that kind",
                       settings->id);
    if (settings->routes)
        settings->routes_option = ry_arena_format(arena, "routes=%s", settings->routes);
    return settle_token(settings, given, arena, error) &&
           (!arena->failed || ry_fail(error, "out of memory"));
}

void ry_settings_print_help(enum ry_kind kind, FILE *out)
{
    struct ry_settings defaults;

    set_defaults(kind, &defaults);
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        const struct setting *setting = &table[i];
        const struct ry_address *address =
            (const void *)((const char *)&defaults + setting->offset);

        fprintf(out, "  %s %-*s%s", setting->flag, 29 - (int)strlen(setting->flag),
                setting->placeholder ? setting->placeholder : "", setting->help);
        if (setting->fallback)
            fprintf(out, " (%s)", setting->fallback);
        else if ((setting->read == read_http || setting->read == read_tcp) && address->port)
            fprintf(out, " (%s:%u)", address->host, address->port);
        fputc('\n', out);
    }
    fputs("\nDefaults are in brackets. Each flag is also a variable, such as ROLLYARD_NUM_CPUS, "
          "and a\n"
          "key in the YAML file, such as num-cpus. A flag wins over a variable, and that over the "
          "file.\n",
          out);
}
