/* The command lines of `rollyard selfplay` and `rollyard arena`. */
#include "clients/cli/cluster/jobs/setting_flags.h"
#include "clients/cli/cluster/selfplay/job.h"
#include "common/base/values.h"

enum { OTHER_FLAGS = 6 };

#define MODEL_HELP                                                                                 \
    "A model is an ONNX file, or `uniform` (no network), or `simulated[:2ms+10us]`, which takes "  \
    "as\n"                                                                                         \
    "long as a GPU would. A flag with ... may be repeated.\n\n"

static const char SELFPLAY_HELP[] =
    "Usage: rollyard selfplay --game NAME --model NET.onnx (--games N | --chunks N) -o DIR "
    "[FLAG]...\n"
    "       rollyard selfplay --game NAME --describe\n\n"
    "Plays a network against itself, many games at once, and writes DIR/data.zarr, summary.json\n"
    "and, for chess, games.pgn. After any interruption the same command goes on where it "
    "was.\n" MODEL_HELP "  -o, --output DIR          the job's directory\n"
    "  --describe                print the shapes that a network for the game must have\n";

static const char ARENA_HELP[] =
    "Usage: rollyard arena --game NAME --model NET.onnx --rival NET.onnx [FLAG]...\n\n"
    "Plays two networks against each other in pairs of games with the colours swapped, and "
    "reports\n"
    "the model's score and Elo over the rival, with a 95% interval.\n" MODEL_HELP
    "  -o, --output DIR          keep the games, so that the same command can go on\n";

static const char SELFPLAY_EXAMPLES[] =
    "  rollyard selfplay --game connect4 --model uniform --games 100 --simulations 200 -o out\n"
    "  rollyard selfplay --game chess --model net.onnx --chunks 640 --parallel-games 64 --gpu 0 "
    "-o out\n";

static const char ARENA_EXAMPLES[] =
    "  rollyard arena --game connect4 --model new.onnx --rival old.onnx --games 200 --json\n";

bool ry_is_selfplay_option(struct ry_str key)
{
    return ry_setting_table_has(&ry_selfplay_setting_table, key) || ry_str_is(key, "replay_lost");
}

void ry_selfplay_print_help(const struct ry_selfplay_command *command)
{
    fputs(command->is_match ? ARENA_HELP : SELFPLAY_HELP, stdout);
    fputs("  --json                    print the summary as JSON\n"
          "  --url URL                 run on a manager, to which the models are sent\n"
          "  --replay-lost             play again the games of a missing or damaged shard\n\n",
          stdout);
    for (size_t i = 0; i < ry_selfplay_setting_table.count; i++) {
        const struct ry_job_setting *own = &ry_selfplay_setting_table.rows[i];
        struct ry_job_setting row = command->is_match ? ry_setting_in_match(own) : *own;

        if (strcmp(row.key, command->is_match ? "chunks" : "rival") != 0)
            ry_print_job_setting(&row);
    }
    printf("\nExamples:\n%s", command->is_match ? ARENA_EXAMPLES : SELFPLAY_EXAMPLES);
}

static bool read_switch(const char *flag, const char *text, bool *value, struct ry_error *error)
{
    return !text || ry_read_switch(text, value) || ry_fail(error, "%s takes no value", flag);
}

static bool check(const struct ry_selfplay_command *command, struct ry_error *error)
{
    const char *directory = command->job.directory;

    if (command->wants_shapes)
        return json_object_get(command->settings, "game") ||
               ry_fail(error, "--describe needs --game NAME");
    if (command->is_match != (json_object_get(command->settings, "rival") != NULL))
        return ry_fail(error, command->is_match ? "arena needs --rival, a network to play against"
                                                : "--rival is a flag of `rollyard arena`");
    if (command->job.url && json_object_get(command->settings, "gpu"))
        return ry_fail(error, "--gpu cannot go with --url: a manager uses the GPU of its quota");
    return (directory ? *directory && strcmp(directory, "-") != 0 : command->is_match) ||
           ry_fail(error, "%s needs -o DIR, a directory for the job", command->job.name);
}

bool ry_selfplay_command_read(int count, char **arguments, struct ry_selfplay_command *command,
                              struct ry_error *error)
{
    const char *json = NULL, *replay = NULL, *describe = NULL;
    struct ry_setting_flags given = {.table = &ry_selfplay_setting_table};
    struct ry_flag flags[RY_MOST_JOB_SETTINGS + OTHER_FLAGS] = {
        {"--output", "-o", .value = &command->job.directory},
        {"--url", .value = &command->job.url},
        {"--json", .value = &json, .is_switch = true},
        {"--replay-lost", .value = &replay, .is_switch = true},
        {command->is_match ? NULL : "--describe", .value = &describe, .is_switch = true},
    };
    struct ry_arguments rest;

    ry_setting_flags_add(&given, flags);
    if (!ry_read_arguments(count, arguments, flags, &rest, error))
        return false;
    if ((command->wants_help = rest.wants_help))
        return true;
    if (rest.operands.count)
        return ry_fail(error, "%s takes only flags, but got \"%s\"", command->job.name,
                       rest.operands.items[0]);
    return read_switch("--json", json, &command->prints_json, error) &&
           read_switch("--replay-lost", replay, &command->replays_lost, error) &&
           read_switch("--describe", describe, &command->wants_shapes, error) &&
           (command->settings = ry_setting_flags_json(&given, error)) && check(command, error);
}
