/* rollyard plan: the split between trainers and engines, and every rank's devices. */
#include "clients/cli/plan.h"

#include "common/cluster/placement_routes.h"
#include "common/os/input.h"
#include "common/rpc/message_json.h"
#include "placement/local_plan.h"

#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

/* Each is the request's key of that name. */
static const struct option {
    const char *flag;
    const char *placeholder;
    const char *help;
    const char *heading;
} options[] = {
    {"--nodes", "N", "(1); of an inventory, how many to use",
     "The cluster; with none of these, this machine's GPUs, or the free ones at --url"},
    {"--gpus-per-node", "G", "of an inventory, how many to use on each", NULL},
    {"--visible-devices", "LIST", "each node's ids, as in CUDA_VISIBLE_DEVICES", NULL},
    {"--hosts", "LIST", "each node's address; of an inventory, which nodes to use", NULL},
    {"--gpu-memory", "SIZE", "such as 80GiB", NULL},
    {"--inventory", "FILE", "nodes and GPUs, in YAML or JSON", NULL},
    {"--batch-size", "B", "prompts in a step", "The split"},
    {"--repeat-times", "R", "samples of each; B x R must divide among the trainers", NULL},
    {"--mode", "NAME", "both, train, colocate or generate (both)", NULL},
    {"--tp", "T", "GPUs in an engine (1, or the fewest that hold --model)", NULL},
    {"--ratio", "X", "engines for each trainer GPU (0.6)", NULL},
    {"--ratio-by", "engines|gpus", "whether that counts engines, or their GPUs (engines)", NULL},
    {"--generation-rate", "X", "in place of a ratio: what one engine GPU gets through,", NULL},
    {"--training-rate", "X", "and one trainer GPU, in the same unit", NULL},
    {"--engines", "N", "in place of a ratio: exactly this many", NULL},
    {"--split", "nodes|gpus|even", "trainers take whole nodes, any GPUs, or as many of each node",
     NULL},
    {"--engine-type", "NAME", "(vllm; sglang for slime)", NULL},
    {"--gpus-per-worker", "W", "for a trainer process; may be a fraction (1)", NULL},
    {"--trainer-gpu", "TEXT", "train on the GPUs whose name holds this (the first type)", NULL},
    {"--judge-gpus", "N", "set the last ones aside for a judge or reward model", NULL},
    {"--judge-tp", "T", "GPUs in each copy of it (1)", NULL},
    {"--model", "FILE|DIR", "a Hugging Face config.json, or its directory", "The model"},
    {"--model-path", "NAME", "what launchers are to load (that directory)", NULL},
    {"--context", "TOKENS", "the longest prompt plus response (the model's, up to 32768)", NULL},
    {"--sequences", "N", "how many that long an engine must cache at once (1)", NULL},
    {"--memory-utilization", "X", "an engine's share of GPU memory (0.9; colocated 0.6)", NULL},
    {"--emit", "FORM", "verl, slime, trinity, torchrun, vllm, sglang, ray or compose",
     "The output"},
    {"--only-node", "NODE", "only this node's commands: a name, address or index", NULL},
    {"--base-port", "PORT", "each node's ports count from here (29500)", NULL},
};

enum { OPTION_COUNT = RY_COUNT(options) };

struct command {
    const char *values[OPTION_COUNT];
    struct ry_plan_command rest;
};

static void print_help(void)
{
    fputs("Usage: rollyard plan --nodes N --gpus-per-node G --batch-size B --repeat-times R "
          "[FLAG]...\n\n"
          "Splits GPUs between trainers and inference engines, and gives each process its devices, "
          "ranks\n"
          "and ports. If nothing fits it says why, and exits with status 1. Defaults are in "
          "brackets.\n",
          stdout);
    for (const struct option *option = options; option < options + OPTION_COUNT; option++) {
        if (option->heading)
            printf("\n%s:\n", option->heading);
        printf("  %s %-*s%s\n", option->flag, 25 - (int)strlen(option->flag), option->placeholder,
               option->help);
    }
    fputs("  --json                    every worker, with its environment\n\n"
          "Sharing a cluster:\n"
          "  --url URL                 ask this manager or placement service\n"
          "  --reserve NAME            hold the plan's GPUs there; see `rollyard reservations`\n"
          "  --lease TIME              for this long, unless renewed (1h)\n"
          "  --dry-run                 only show what it would hold\n\n"
          "Examples:\n"
          "  rollyard plan --nodes 4 --gpus-per-node 8 --batch-size 96 --repeat-times 8 --tp 2\n"
          "  rollyard plan --gpus-per-node 8 --gpu-memory 80GiB --model ~/Qwen3-32B --mode "
          "generate --emit vllm\n"
          "  rollyard plan --gpus-per-node 4 --batch-size 96 --repeat-times 8 --reserve run1 "
          "--lease 12h\n",
          stdout);
}

static bool read_command(int count, char **arguments, struct command *command,
                         struct ry_error *error)
{
    struct ry_flag flags[OPTION_COUNT + 6] = {
        [OPTION_COUNT] = {"--json", .is_on = &command->rest.prints_json},
        {"--dry-run", .is_on = &command->rest.is_dry_run},
        {"--url", .value = &command->rest.url},
        {"--reserve", .value = &command->rest.reserve},
        {"--lease", .value = &command->rest.lease},
    };

    for (size_t i = 0; i < OPTION_COUNT; i++)
        flags[i] = (struct ry_flag){options[i].flag, .value = &command->values[i]};
    struct ry_arguments given = ry_read_command_line("plan", count, arguments, flags, print_help);

    if (!ry_has_no_operands(&given, error))
        return false;
    if (command->rest.is_dry_run && !command->rest.reserve)
        return ry_fail(error, "--dry-run goes with --reserve");
    return !command->rest.lease || command->rest.reserve ||
           ry_fail(error, "--lease goes with --reserve");
}

static bool is_option(struct ry_str key)
{
    for (unsigned i = 0; i < ry__plan_request__descriptor.n_fields; i++)
        if (ry_str_is(key, ry__plan_request__descriptor.fields[i].name))
            return true;
    return ry_str_is(key, "lease");
}

void ry_print_plan_warning(const char *text)
{
    fprintf(stderr, "rollyard: warning: %s\n", ry_with_flags(text, is_option).message);
}

int ry_report_plan_failure(const char *command, unsigned status, const struct ry_error *error)
{
    struct ry_error shown = ry_with_flags(error->message, is_option);

    return status == 400 ? ry_report_usage(command, &shown) : ry_report_failure(&shown);
}

static bool set_text(json_t *request, const char *key, struct ry_str text, const char *source,
                     struct ry_error *error)
{
    return (!memchr(text.data, '\0', text.size) &&
            json_object_set_new(request, key, json_stringn(text.data, text.size)) == 0) ||
           ry_fail(error, "%s is not UTF-8 text", source);
}

static bool attach_file(json_t *request, const char *key, const char *path, struct ry_error *error)
{
    struct ry_buffer text = {0};
    bool is_read = ry_input_read_file(path, RY_LARGEST_PLAN_INPUT, &text, error) &&
                   set_text(request, key, ry_buffer_text(&text), path, error);

    ry_buffer_free(&text);
    return is_read;
}

static bool attach_model(json_t *request, const char *given, struct ry_error *error)
{
    char path[PATH_MAX];
    char directory[PATH_MAX];
    struct stat status;
    bool exists = stat(given, &status) == 0;

    if (!exists && strcmp(given, "-") != 0)
        return ry_fail(
            error, "there is no %s; --model takes a config.json on this machine, or its directory",
            given);
    snprintf(path, sizeof path, exists && S_ISDIR(status.st_mode) ? "%s/config.json" : "%s", given);
    if (!attach_file(request, "model", path, error))
        return false;

    /* The directory's real path, not the file's, which in a Hugging Face cache is a link. */
    if (json_object_get(request, "model_path") || strcmp(basename(path), "config.json") != 0 ||
        !realpath(dirname(path), directory))
        return true;
    return set_text(request, "model_path", ry_str_of(directory), directory, error);
}

static bool set_options(json_t *request, const struct command *command, struct ry_error *error)
{
    for (size_t i = 0; i < OPTION_COUNT; i++) {
        const char *value = command->values[i];
        char key[32];

        snprintf(key, sizeof key, "%s", options[i].flag + 2);
        for (char *hyphen = key; (hyphen = strchr(hyphen, '-'));)
            *hyphen = '_';
        if (value && !(strcmp(key, "inventory") == 0 ? attach_file(request, key, value, error)
                       : strcmp(key, "model") == 0
                           ? attach_model(request, value, error)
                           : set_text(request, key, ry_str_of(value), options[i].flag, error)))
            return false;
    }
    const char *emit = json_string_value(json_object_get(request, "emit"));

    return command->rest.prints_json || (emit && *emit) ||
           set_text(request, "emit", RY_STR("table"), "", error);
}

static int plan_here(json_t *request, const struct ry_plan_command *command)
{
    struct ry_arena arena = {0};
    struct ry_buffer json = {0};
    struct ry_error error;
    Ry__Plan plan;
    enum ry_code code = ry_plan_locally(request, &plan, &arena, &error);

    if (!code && command->prints_json) {
        ry_message_write_json(&json, &plan.base);
        ry_buffer_append_char(&json, '\n');
        code = json.failed ? ry_refuse(&error, RY_INTERNAL, "out of memory") : RY_OK;
    }
    if (!code) {
        struct ry_str text = command->prints_json ? ry_buffer_text(&json) : ry_str_of(plan.launch);

        fwrite(text.data, 1, text.size, stdout);
        fflush(stdout);
        for (size_t i = 0; i < plan.n_warnings; i++)
            ry_print_plan_warning(plan.warnings[i]);
    }
    ry_buffer_free(&json);
    ry_arena_free(&arena);
    return code ? ry_report_plan_failure("plan", ry_code_http_status(code), &error) : RY_EXIT_OK;
}

int ry_command_plan(int count, char **arguments)
{
    struct command command = {0};
    struct ry_error error;

    if (!read_command(count, arguments, &command, &error))
        return ry_report_usage("plan", &error);
    bool is_remote = command.rest.url || command.rest.reserve;

    if (is_remote && !ry_plan_remotely)
        ry_hand_over("plan", count, arguments);
    json_t *request = json_object();
    int status = set_options(request, &command, &error)
                     ? (is_remote ? ry_plan_remotely : plan_here)(request, &command.rest)
                     : ry_report_failure(&error);

    json_decref(request);
    return status;
}
