/* rollyard engines: a manager's pool of inference engines. */
#include "clients/cli/cli.h"
#include "clients/cli/cluster/connect.h"
#include "clients/cli/cluster/engine_flags.h"
#include "clients/cli/cluster/table.h"

#include <stdlib.h>

enum { FLAG_COUNT = 12 };

struct command {
    const char *url;
    const char *json;
    const char *wait;
    const char *weight_version;
    const char *job;
    const char *directory;
    const char *adapter;
    struct ry_engine_flags engine;
    struct ry_arguments given;

    const char *method;
    struct ry_buffer path;
    json_t *body;
};

static void print_help(void)
{
    fputs("Usage: rollyard engines [ACTION] [FLAG]...\n\n"
          "Manages a manager's pool of inference engines, while jobs run. It ends by listing "
          "them.\n\n"
          "  add URL                   or describe it anew\n"
          "  remove URL                its samples go to the others\n"
          "  pause [--wait]            cancel all requests, or wait for them, and send no more\n"
          "  resume [--weight-version N]\n"
          "  weights --weight-version N --path DIR | --lora DIR\n"
          "                            pause, load that directory of the engines', and resume\n"
          "  sleep, wake               give the GPUs' memory to a trainer, and take it back\n\n"
          "  --job ID                  act on that job's engines alone\n" RY_ENGINE_FLAGS_HELP
          "  --json                    print the manager's answer\n"
          "  --url URL                 " RY_URL_HELP "\n\n"
          "Examples:\n"
          "  rollyard engines add http://gpu7:8000 --max-in-flight 512\n"
          "  rollyard engines remove http://gpu3:8000\n"
          "  rollyard engines weights --job run1 --weight-version 7 --path /shared/weights/7\n"
          "  rollyard engines pause && ./load-weights && rollyard engines resume --weight-version "
          "7\n",
          stdout);
}

static bool is_action(const struct command *command, const char *name, size_t operands)
{
    return command->given.operands.count == operands + 1 &&
           strcmp(command->given.operands.items[0], name) == 0;
}

static bool check_flags(const struct command *command, bool is_order, struct ry_error *error)
{
    const struct ry_engine_flags *engine = &command->engine;
    bool loads = is_action(command, "weights", 0);

    if (command->wait && !is_action(command, "pause", 0))
        return ry_fail(error, "--wait goes with pause");
    if (command->weight_version && !loads && !is_action(command, "resume", 0))
        return ry_fail(error, "--weight-version goes with resume and weights");
    if ((command->directory || command->adapter) && !loads)
        return ry_fail(error, "--path and --lora go with weights");
    if (command->job && !is_order)
        return ry_fail(error, "--job goes with pause, resume, weights, sleep and wake");
    return !(engine->kind || engine->max_in_flight || engine->logprobs_kind || engine->key_file) ||
           is_action(command, "add", 1) || ry_fail(error, "an engine's flags go with add");
}

/* Anything but a number is left for the manager to refuse. */
static json_t *version_of(const char *text)
{
    json_t *number = text ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;

    return number || !text ? number : json_false();
}

static bool build_request(struct command *command, struct ry_error *error)
{
    static const char *const orders[] = {"pause", "resume", "weights", "sleep", "wake"};
    const char *const *operands = command->given.operands.items;
    bool is_order = false;

    for (size_t i = 0; i < RY_COUNT(orders); i++)
        is_order |= is_action(command, orders[i], 0);
    if (!check_flags(command, is_order, error))
        return false;
    command->method = "POST";
    ry_buffer_append(&command->path, RY_STR("/v1/engines"));
    if (is_action(command, "add", 1))
        return (command->body = ry_describe_engine(operands[1], &command->engine, error)) != NULL;
    if (is_order) {
        ry_buffer_format(&command->path, "/%s", operands[0]);
        command->body = json_pack("{ss* ss* so* ss* ss*}", "job", command->job, "mode",
                                  command->wait ? "wait" : NULL, "weight_version",
                                  version_of(command->weight_version), "path", command->directory,
                                  "lora", command->adapter);
        return command->body || ry_fail(error, "the job or the directory is not UTF-8");
    }
    if (is_action(command, "remove", 1)) {
        command->method = "DELETE";
        ry_buffer_append(&command->path, RY_STR("?url="));
        for (const char *c = operands[1]; *c; c++)
            ry_buffer_format(&command->path, ry_is_alnum(*c) ? "%c" : "%%%02X", (unsigned char)*c);
        return true;
    }
    command->method = "GET";
    return !command->given.operands.count || is_action(command, "list", 0) ||
           ry_fail(error, "expected add URL, remove URL, pause, resume, weights, sleep or wake");
}

static void print_engine(const json_t *engine)
{
    json_int_t version = json_integer_value(json_object_get(engine, "weight_version"));
    bool is_paused = json_is_true(json_object_get(engine, "paused"));
    const char *weights = ry_text_at(engine, "weights");
    const char *problem = ry_text_at(engine, "weights_problem");
    struct ry_buffer line = {0};

    ry_buffer_format(&line, "%s  %s  %s  %s  %lld/%lld in flight  %lld samples  %lld failures%c",
                     ry_text_at(engine, "url"), ry_text_at(engine, "state"),
                     ry_text_at(engine, "kind"), ry_text_at(engine, "model"),
                     json_integer_value(json_object_get(engine, "in_flight")),
                     json_integer_value(json_object_get(engine, "max_in_flight")),
                     json_integer_value(json_object_get(engine, "samples")),
                     json_integer_value(json_object_get(engine, "failures")), '\0');
    ry_print_line("", line.failed ? "" : line.data);
    if (version || is_paused || strcmp(weights, "ready") != 0) {
        ry_buffer_clear(&line);
        ry_buffer_format(&line, "version %lld, %s%s%s%s%c", version, weights,
                         is_paused ? ", paused" : "", *problem ? ": " : "", problem, '\0');
        ry_print_line("  weights: ", line.failed ? "" : line.data);
    }
    if (*ry_text_at(engine, "last_problem"))
        ry_print_line("  last problem: ", ry_text_at(engine, "last_problem"));
    ry_buffer_free(&line);
}

static int send_request(struct command *command)
{
    char *body = command->body ? json_dumps(command->body, 0) : NULL;
    struct ry_error error = {"out of memory"};
    unsigned status = 0;

    ry_buffer_append_char(&command->path, '\0');
    struct ry_http_request request = {command->method, command->path.data,
                                      ry_str_of(body ? body : ""), .timeout = 0};
    json_t *pool =
        command->path.failed ? NULL : ry_fetch_json(command->url, &request, &status, &error);
    const json_t *engines = json_object_get(pool, "engines");

    free(body);
    if (!pool)
        return status == 400 ? ry_report_usage("engines", &error) : ry_report_failure(&error);
    for (size_t i = 0; !command->json && i < json_array_size(engines); i++)
        print_engine(json_array_get(engines, i));
    if (command->json)
        ry_print_json(pool, 0);
    else
        printf("%zu engine%s, %sat weight version %lld\n", json_array_size(engines),
               ry_plural(json_array_size(engines)),
               json_is_true(json_object_get(pool, "paused")) ? "paused " : "",
               json_integer_value(json_object_get(pool, "weight_version")));
    json_decref(pool);
    return RY_EXIT_OK;
}

int ry_command_engines(int count, char **arguments)
{
    struct command command = {0};
    struct ry_flag flags[FLAG_COUNT] = {
        {"--url", .value = &command.url},
        {"--json", .value = &command.json, .is_switch = true},
        {"--wait", .value = &command.wait, .is_switch = true},
        {"--path", .value = &command.directory},
        {"--lora", .value = &command.adapter},
        {"--job", .value = &command.job},
        {"--weight-version", .value = &command.weight_version},
    };
    struct ry_error error;
    int status;

    ry_engine_flags_add(flags, &command.engine);
    command.given = ry_read_command_line("engines", count, arguments, flags, print_help);
    if (build_request(&command, &error)) {
        status = send_request(&command);
    } else {
        error = ry_with_flags(error.message, ry_is_engine_option);
        status = ry_report_usage("engines", &error);
    }
    ry_buffer_free(&command.path);
    json_decref(command.body);
    return status;
}
