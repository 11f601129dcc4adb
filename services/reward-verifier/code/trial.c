#include "reward-verifier/code/trial.h"

#include "common/rows/json_write.h"
#include "reward-verifier/code/compare.h"
#include "reward-verifier/json_texts.h"
#include "reward-verifier/scorer.h"

enum {
    SPARE_OUTPUT = 4 << 20,
    OUTPUT_PER_EXPECTED_BYTE = 4,
    LONGEST_DETAIL = 60,
    LONGEST_QUOTE = 200,
};

/* A report's first letter. A program can forge its own, so only an examiner's PASSED and BAD_TEST
 * are believed; to forge a VALUE is no more than to return it. */
enum report {
    PASSED = 'P',
    BAD_TEST = 'B',  /* Then why. */
    VALUE = 'V',     /* Then its JSON. */
    WRONG = 'W',     /* Then perhaps where. */
    EXCEPTION = 'E', /* Then its type. */
    SYNTAX_ERROR = 'S',
    NO_MEMORY = 'M',
    EXITED = 'X',
};

static void write_member(struct ry_buffer *out, const char *key, struct ry_str text)
{
    ry_buffer_format(out, ",\"%s\":", key);
    ry_json_write_string(out, text);
}

static struct ry_str finish_task(struct ry_buffer *out, const struct ry_trial *trial,
                                 struct ry_arena *arena)
{
    write_member(out, "name", trial->suite->name);
    write_member(out, "prompt", trial->prompt);
    ry_buffer_append_char(out, '}');
    return ry_arena_take(arena, out);
}

static struct ry_str program_task(const struct ry_trial *trial, struct ry_arena *arena)
{
    bool is_call = trial->suite->kind == RY_SUITE_CALLS;
    struct ry_buffer out = {0};

    ry_buffer_format(&out, "%c{\"has_usual_names\":%s", is_call ? 'F' : 'T',
                     is_call || trial->follows_verl ? "true" : "false");
    write_member(&out, "code", trial->code);
    return finish_task(&out, trial, arena);
}

/* The first test's examiner compiles them all, so a broken one is an error for every program. */
static struct ry_str examiner_task(const struct ry_trial *trial, size_t index,
                                   struct ry_arena *arena)
{
    const struct ry_suite *suite = trial->suite;
    struct ry_buffer out = {0};

    ry_buffer_append(&out, RY_STR("{\"later_tests\":["));
    for (size_t i = 1; index == 0 && i < suite->count; i++) {
        ry_buffer_append(&out, i > 1 ? RY_STR(",") : RY_STR(""));
        ry_json_write_string(&out, suite->tests[i].given);
    }
    ry_buffer_append_char(&out, ']');
    write_member(&out, "setup", suite->setup);
    write_member(&out, "test", suite->tests[index].given);
    return finish_task(&out, trial, arena);
}

static bool is_expected_value(const struct ry_trial *trial, struct ry_str value,
                              struct ry_str expected, struct ry_arena *arena)
{
    struct ry_json_value first;

    return ry_same_value(value, expected, trial->tolerance, arena) ||
           ((trial->suite->may_be_wrapped || trial->follows_verl) &&
            ry_json_first(expected, &first) &&
            ry_same_value(value, first.text, trial->tolerance, arena));
}

static bool is_plain(char c)
{
    return ry_is_alnum(c) || c == '_' || c == ' ';
}

static enum ry_trial_verdict failed(struct ry_error *why, const char *kind, size_t index,
                                    struct ry_str detail)
{
    detail = ry_str_slice(detail, 0, ry_min(ry_str_skip(detail, 0, is_plain), LONGEST_DETAIL));
    ry_fail(why, "%s in test %zu%s%.*s", kind, index + 1, detail.size ? ": " : "",
            RY_STR_ARG(detail));
    return RY_TRIAL_FAILED;
}

static const char *limit_met(enum ry_sandbox_ending ending)
{
    switch (ending) {
    case RY_SANDBOX_OUT_OF_CPU:
    case RY_SANDBOX_OUT_OF_WALL_TIME:
        return "time limit";
    case RY_SANDBOX_OUT_OF_MEMORY:
        return "memory limit";
    case RY_SANDBOX_OUT_OF_OUTPUT:
        return "output limit";
    default:
        return NULL;
    }
}

static enum ry_trial_verdict judge_streams(const struct ry_trial *trial, size_t index,
                                           const struct ry_sandbox_outcome *outcome,
                                           struct ry_arena *arena, struct ry_error *why)
{
    struct ry_str expected = trial->suite->tests[index].expected;

    if (outcome->code && !trial->follows_verl)
        return failed(why, "exception", index,
                      ry_str_of(ry_arena_format(arena, "exit code %d", outcome->code)));
    if (trial->follows_verl ? ry_same_output_for_verl(outcome->output, expected)
                            : ry_same_output(outcome->output, expected, trial->tolerance))
        return RY_TRIAL_PASSED;
    return failed(why, "wrong output", index, RY_STR(""));
}

static enum ry_trial_verdict judge(const struct ry_trial *trial, size_t index,
                                   const struct ry_sandbox_outcome *outcome, struct ry_arena *arena,
                                   struct ry_error *why)
{
    enum ry_suite_kind kind = trial->suite->kind;
    char report = ry_str_at(outcome->report, 0);
    struct ry_str detail = ry_str_from(outcome->report, 1);
    const char *limit = limit_met(outcome->ending);

    if (kind == RY_SUITE_ASSERTS && report == BAD_TEST) {
        ry_fail(why, "a test of the gold %.*s", RY_STR_ARG(ry_str_clip(detail, LONGEST_QUOTE)));
        return RY_TRIAL_ERROR;
    }
    if (limit || report == NO_MEMORY)
        return failed(why, limit ? limit : "memory limit", index, RY_STR(""));
    if (report == SYNTAX_ERROR) {
        ry_fail(why, "syntax error");
        return RY_TRIAL_CANNOT_PASS;
    }
    if (report == EXCEPTION || report == WRONG)
        return failed(why, report == WRONG ? "wrong output" : "exception", index, detail);
    if (outcome->ending == RY_SANDBOX_SIGNALLED)
        return failed(why, "crash", index, RY_STR(""));
    if (kind == RY_SUITE_STREAMS)
        return judge_streams(trial, index, outcome, arena, why);
    if (report != (kind == RY_SUITE_CALLS ? VALUE : PASSED))
        return failed(why, "early exit", index, RY_STR(""));
    if (kind == RY_SUITE_ASSERTS ||
        is_expected_value(trial, detail, trial->suite->tests[index].expected, arena))
        return RY_TRIAL_PASSED;
    return failed(why, "wrong output", index, RY_STR(""));
}

static void explain(struct ry_buffer *explanation, const struct ry_trial *trial, size_t index,
                    const struct ry_sandbox_outcome *outcome)
{
    const struct ry_code_test *test = &trial->suite->tests[index];

    ry_explain(explanation, "failed test", ry_str_clip(test->given, LONGEST_QUOTE));
    if (trial->suite->kind == RY_SUITE_ASSERTS)
        return;
    ry_explain(explanation, "expected", ry_str_clip(test->expected, LONGEST_QUOTE));
    if (trial->suite->kind == RY_SUITE_STREAMS)
        ry_explain(explanation, "printed", ry_str_clip(outcome->output, LONGEST_QUOTE));
    else if (ry_str_at(outcome->report, 0) == VALUE)
        ry_explain(explanation, "returned", ry_str_slice(outcome->report, 1, LONGEST_QUOTE));
}

enum ry_trial_verdict ry_trial_run(const struct ry_trial *trial, size_t index,
                                   struct ry_arena *scratch, struct ry_error *why,
                                   struct ry_buffer *explanation)
{
    const struct ry_code_test *test = &trial->suite->tests[index];
    struct ry_sandbox_outcome outcome;
    struct ry_sandbox_job job = {
        .program = program_task(trial, scratch),
        .cpu_seconds = trial->cpu_seconds,
        .memory_bytes = trial->memory_bytes,
        .output_bytes = SPARE_OUTPUT + OUTPUT_PER_EXPECTED_BYTE * test->expected.size,
    };

    if (trial->suite->kind == RY_SUITE_ASSERTS)
        job.examiner = examiner_task(trial, index, scratch);
    else
        job.input = test->given;
    if (!scratch->failed && !ry_sandbox_run(trial->sandbox, &job, scratch, &outcome, why))
        return RY_TRIAL_ERROR;
    enum ry_trial_verdict verdict =
        scratch->failed ? RY_TRIAL_ERROR : judge(trial, index, &outcome, scratch, why);

    if (scratch->failed) {
        ry_fail(why, "out of memory");
        return RY_TRIAL_ERROR;
    }
    if (verdict == RY_TRIAL_FAILED && explanation)
        explain(explanation, trial, index, &outcome);
    return verdict;
}
