#include "common/base/arena.h"
#include "common/base/base64.h"
#include "common/base/values.h"
#include "common/json/json_write.h"
#include "common/rows/batch.h"
#include "common/scoring/trainer_urls/code_run.h"
#include "reward-verifier/core/scorer_set.h"
#include "reward-verifier/sandbox/sandbox.h"
#include "reward-verifier/scorers/scorers.h"

#include <signal.h>

enum { MOST_OUTPUT = 16 * 1024 * 1024, OUTPUT_OF_A_FLOOD = 64 * 1024 };

static bool open_runner(void *state, const struct ry_scorer *scorer, struct ry_scorer_set *set,
                        struct ry_error *error)
{
    (void)scorer;
    (void)error;
    *(struct ry_facilities **)state = set->facilities;
    return true;
}

/* Has the harness run a source as `python main.py` would: as __main__, with a traceback on standard
 * error, and with Python's exit code. */
static struct ry_str script_program(struct ry_str source, struct ry_arena *arena)
{
    struct ry_buffer argument = {0};

    ry_buffer_append_char(&argument, 'S');
    ry_buffer_append(&argument, source);
    return ry_arena_take(arena, &argument);
}

static struct ry_sandbox_job job_of(const struct ry_code_run *run,
                                    const struct ry_facility_settings *most, struct ry_arena *arena)
{
    struct ry_sandbox_file *files = ry_arena_array(arena, run->file_count + 1, sizeof *files);

    for (size_t i = 0; files && i < run->file_count; i++)
        files[i] = (struct ry_sandbox_file){run->files[i].path, run->files[i].bytes};
    return (struct ry_sandbox_job){
        .program = script_program(run->code, arena),
        .input = run->input,
        .files = files,
        .file_count = run->file_count,
        .fetched_paths = run->fetched_paths,
        .fetched_count = run->fetched_count,
        .cpu_seconds = fmin(run->run_seconds, most->code_max_time),
        .memory_bytes =
            fmin(run->memory_bytes != 0 ? run->memory_bytes : INFINITY, most->code_max_memory),
        .output_bytes = MOST_OUTPUT,
    };
}

static const char *limit_met(const struct ry_sandbox_job *job, enum ry_sandbox_ending ending,
                             struct ry_arena *arena)
{
    switch (ending) {
    case RY_SANDBOX_OUT_OF_CPU:
        return ry_arena_format(arena, "time limit: %g s of CPU time", job->cpu_seconds);
    case RY_SANDBOX_OUT_OF_WALL_TIME:
        return "time limit: it slept or was blocked for too long";
    case RY_SANDBOX_OUT_OF_MEMORY:
        return ry_arena_format(arena, "memory limit: %s", ry_size_words(job->memory_bytes).text);
    case RY_SANDBOX_OUT_OF_OUTPUT:
        return "output limit: it printed or wrote too much";
    default:
        return "";
    }
}

static bool has_succeeded(const struct ry_sandbox_outcome *outcome)
{
    return outcome->ending == RY_SANDBOX_EXITED && outcome->code == 0;
}

static void write_run_result(struct ry_buffer *out, const struct ry_sandbox_outcome *outcome)
{
    enum ry_sandbox_ending ending = outcome->ending;
    size_t shown = ending == RY_SANDBOX_OUT_OF_OUTPUT ? OUTPUT_OF_A_FLOOD : MOST_OUTPUT;
    bool is_late = ending == RY_SANDBOX_OUT_OF_CPU || ending == RY_SANDBOX_OUT_OF_WALL_TIME;

    ry_json_open(out, "run_result", '{');
    ry_json_put_text(out, "status", is_late ? "TimeLimitExceeded" : "Finished");
    if (is_late)
        ry_json_put_text(out, "return_code", NULL);
    else
        ry_json_put_integer(out, "return_code",
                            ending == RY_SANDBOX_EXITED      ? outcome->code
                            : ending == RY_SANDBOX_SIGNALLED ? -outcome->code
                                                             : -SIGKILL);
    ry_json_put_real(out, "execution_time", outcome->cpu_seconds);
    ry_json_put_string(out, "stdout", ry_str_clip(outcome->output, shown));
    ry_json_put_string(out, "stderr", ry_str_clip(outcome->errors, shown));
    ry_buffer_append_char(out, '}');
}

static void write_files(struct ry_buffer *out, const struct ry_code_run *run,
                        const struct ry_sandbox_outcome *outcome)
{
    ry_json_open(out, "files", '{');
    for (size_t asked = 0; asked < run->fetched_count && out->size <= RY_MAX_ROW_SIZE; asked++) {
        for (size_t i = 0; i < outcome->fetched_count; i++) {
            if (!ry_str_equal(outcome->fetched[i].path, run->fetched_paths[asked]))
                continue;
            ry_json_name(out, run->fetched_names[asked]);
            ry_buffer_append_char(out, '"');
            ry_base64_encode(out, outcome->fetched[i].bytes);
            ry_buffer_append_char(out, '"');
            break;
        }
    }
    ry_buffer_append_char(out, '}');
}

static void write_reply(struct ry_buffer *out, const struct ry_code_run *run,
                        const struct ry_sandbox_outcome *outcome, const char *message)
{
    ry_buffer_append_char(out, '{');
    ry_json_put_text(out, "status", has_succeeded(outcome) ? "Success" : "Failed");
    ry_json_put_text(out, "message", message);
    ry_json_put_text(out, "compile_result", NULL);
    write_run_result(out, outcome);
    ry_json_put_text(out, "executor_pod_name", NULL);
    write_files(out, run, outcome);
    ry_buffer_append_char(out, '}');
}

static struct ry_result score(void *state, const struct ry_row *row, struct ry_arena *arena,
                              struct ry_buffer *explanation)
{
    const struct ry_facilities *facilities = *(struct ry_facilities **)state;
    struct ry_error error = {"out of memory"};
    struct ry_sandbox_outcome outcome;
    struct ry_buffer reply = {0};
    struct ry_code_run run;

    (void)explanation;
    if (!ry_code_run_read(row->golds[0], arena, &run, &error))
        return ry_result_error(ry_arena_format(arena, "%s", error.message));
    struct ry_sandbox_job job = job_of(&run, &facilities->settings, arena);

    if (arena->failed ||
        !ry_sandbox_run(ry_facility_state(facilities, RY_LANE_CODE), &job, arena, &outcome, &error))
        return ry_result_error(ry_arena_format(arena, "%s", error.message));
    write_reply(&reply, &run, &outcome, limit_met(&job, outcome.ending, arena));

    /* Escapes can make it too large for a message between services. */
    if (reply.size > RY_MAX_ROW_SIZE) {
        outcome.ending = RY_SANDBOX_OUT_OF_OUTPUT;
        outcome.fetched_count = 0;
        ry_buffer_clear(&reply);
        write_reply(&reply, &run, &outcome, limit_met(&job, outcome.ending, arena));
    }
    return (struct ry_result){.status = has_succeeded(&outcome) ? RY_CORRECT : RY_INCORRECT,
                              .reward = has_succeeded(&outcome),
                              .reason = "the program ran",
                              .extras = ry_arena_take(arena, &reply)};
}

const struct ry_scorer ry_run_code_scorer = {
    .name = RY_CODE_RUN_SCORER,
    .lane = RY_LANE_CODE,
    .state_size = sizeof(struct ry_facilities *),
    .open = open_runner,
    .score = score,
};
