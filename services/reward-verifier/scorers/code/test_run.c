#include "reward-verifier/scorers/code/test_run.h"

#include "common/json/json_texts.h"
#include "common/json/json_write.h"
#include "reward-verifier/core/questions.h"
#include "reward-verifier/core/scorer.h"
#include "reward-verifier/scorers/code/compare.h"

enum {
    SPARE_OUTPUT = 4 << 20,
    OUTPUT_PER_EXPECTED_BYTE = 4,
    LONGEST_DETAIL = 60,
    LONGEST_QUOTE = 200,
};

/* The harness times the program's own code. A program can tamper with that, so the sandbox stops it
 * at the most that the harness could have needed besides: to start, and for each byte of JSON. */
static const double HARNESS_SECONDS = 0.1;
static const double HARNESS_SECONDS_PER_BYTE = 5e-7;

/* Choosing among a response's blocks is the harness's work, and has time of its own. */
static const double ASSEMBLY_SECONDS = 10;

/* A report's first letter. A program can forge its own, so PASSED and BAD_TEST are believed only
 * from a process that runs none of it; to forge a VALUE is no more than to return it. */
enum report {
    PASSED = 'P',
    BAD_TEST = 'B',  /* Then why. */
    VALUE = 'V',     /* Then its JSON. */
    WRONG = 'W',     /* Then perhaps where. */
    EXCEPTION = 'E', /* Then its type. */
    SYNTAX_ERROR = 'S',
    NO_MEMORY = 'M',
    NO_TIME = 'T',
    EXITED = 'X',
};

static struct ry_str finish_task(struct ry_buffer *out, const struct ry_test_run *run,
                                 struct ry_arena *arena)
{
    ry_json_put_string(out, "name", run->suite->name);
    ry_json_put_string(out, "prompt", run->prompt);
    ry_buffer_append_char(out, '}');
    return ry_arena_take(arena, out);
}

static struct ry_str program_task(const struct ry_test_run *run, struct ry_arena *arena)
{
    bool is_call = run->suite->kind == RY_SUITE_CALLS;
    struct ry_buffer out = {0};

    ry_buffer_append(&out, is_call ? RY_STR("F{") : RY_STR("T{"));
    ry_json_put_bool(&out, "has_usual_names", is_call || run->follows_verl);
    ry_json_put_real(&out, "seconds", run->cpu_seconds);
    ry_json_put_string(&out, "code", run->code);
    ry_json_put_string(&out, "preamble", run->preamble);
    return finish_task(&out, run, arena);
}

/* Of the tests in [from, to). */
static void write_tests(struct ry_buffer *out, const struct ry_suite *suite, size_t from, size_t to)
{
    ry_json_open(out, "tests", '[');
    for (size_t i = from; i < to; i++) {
        ry_json_item(out);
        ry_json_write_string(out, suite->tests[i].given);
    }
    ry_buffer_append_char(out, ']');
    ry_json_put_string(out, "setup", suite->setup);
}

/* The first test's examiner checks them all, so a broken one is an error for every program. */
static struct ry_str examiner_task(const struct ry_test_run *run, size_t index,
                                   struct ry_arena *arena)
{
    struct ry_buffer out = {0};

    ry_buffer_append_char(&out, '{');
    ry_json_put_bool(&out, "is_first", index == 0);
    write_tests(&out, run->suite, index, index ? index + 1 : run->suite->count);
    return finish_task(&out, run, arena);
}

static void write_texts(struct ry_buffer *out, const char *key, const struct ry_str *texts,
                        size_t count)
{
    ry_json_open(out, key, '[');
    for (size_t i = 0; i < count; i++) {
        ry_json_item(out);
        ry_json_write_string(out, texts[i]);
    }
    ry_buffer_append_char(out, ']');
}

static struct ry_str assembly_task(const struct ry_test_run *run,
                                   const struct ry_code_blocks *blocks, struct ry_arena *arena)
{
    const struct ry_suite *suite = run->suite;
    struct ry_str questions[RY_MOST_CODE_BLOCKS];
    struct ry_buffer out = {0};

    for (size_t i = 0; i < blocks->count; i++)
        questions[i] = ry_str_from(blocks->leads[i], ry_next_question(blocks->leads[i], 0));
    ry_buffer_append(&out, RY_STR("A{"));
    ry_json_put_bool(&out, "has_streams", suite->kind == RY_SUITE_STREAMS);
    write_texts(&out, "blocks", blocks->texts, blocks->count);
    write_texts(&out, "leads", blocks->leads, blocks->count);
    write_texts(&out, "questions", questions, blocks->count);
    write_tests(&out, suite, 0, suite->kind == RY_SUITE_ASSERTS ? suite->count : 0);
    return finish_task(&out, run, arena);
}

static enum ry_test_verdict bad_test(struct ry_str report, struct ry_error *why)
{
    ry_fail(why, "%.*s", RY_STR_ARG(ry_str_clip(ry_str_from(report, 1), LONGEST_QUOTE)));
    return RY_TEST_ERROR;
}

enum ry_test_verdict ry_test_run_assemble(struct ry_test_run *run,
                                          const struct ry_code_blocks *blocks,
                                          struct ry_arena *arena, struct ry_error *why)
{
    struct ry_sandbox_outcome outcome;

    /* An examiner checks the prompt itself. */
    if (blocks->count == 1 && (!run->prompt.size || run->suite->kind == RY_SUITE_ASSERTS)) {
        run->code = blocks->texts[0];
        run->preamble = run->prompt;
        return RY_TEST_PASSED;
    }
    struct ry_sandbox_job job = {
        .program = assembly_task(run, blocks, arena),
        .cpu_seconds = run->cpu_seconds,
        .harness_seconds = ASSEMBLY_SECONDS,
        .memory_bytes = run->memory_bytes,
    };

    job.output_bytes = SPARE_OUTPUT + OUTPUT_PER_EXPECTED_BYTE * job.program.size;
    ry_fail(why, "out of memory");
    if (arena->failed || !ry_sandbox_run(run->sandbox, &job, arena, &outcome, why))
        return RY_TEST_NOT_RUN;
    if (ry_str_at(outcome.report, 0) == BAD_TEST)
        return bad_test(outcome.report, why);

    /* Only a response can make this fail, so it must not be an error. */
    if (outcome.ending != RY_SANDBOX_EXITED || ry_str_at(outcome.report, 0) != VALUE) {
        ry_fail(why, "syntax error: the code is too large or too deep to parse");
        return RY_TEST_CANNOT_PASS;
    }
    struct ry_str texts = ry_str_from(outcome.report, 1);
    size_t end = ry_str_search(texts, 0, (struct ry_str){"", 1});

    run->preamble = ry_str_slice(texts, 0, end);
    run->code = ry_str_from(texts, run->preamble.size + 1);
    return RY_TEST_PASSED;
}

static bool is_expected_value(const struct ry_test_run *run, struct ry_str value,
                              struct ry_str expected, struct ry_arena *arena)
{
    struct ry_json_value first;

    return ry_same_value(value, expected, run->tolerance, arena) ||
           ((run->suite->may_be_wrapped || run->follows_verl) && ry_json_first(expected, &first) &&
            ry_same_value(value, first.text, run->tolerance, arena));
}

static bool is_plain(char c)
{
    return ry_is_alnum(c) || c == '_' || c == ' ';
}

static enum ry_test_verdict failed(struct ry_error *why, const char *kind, size_t index,
                                   struct ry_str detail)
{
    detail = ry_str_slice(detail, 0, ry_min(ry_str_skip(detail, 0, is_plain), LONGEST_DETAIL));
    ry_fail(why, "%s in test %zu%s%.*s", kind, index + 1, detail.size ? ": " : "",
            RY_STR_ARG(detail));
    return RY_TEST_FAILED;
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

static enum ry_test_verdict judge_streams(const struct ry_test_run *run, size_t index,
                                          const struct ry_sandbox_outcome *outcome,
                                          struct ry_arena *arena, struct ry_error *why)
{
    struct ry_str expected = run->suite->tests[index].expected;

    if (outcome->code && !run->follows_verl)
        return failed(why, "exception", index,
                      ry_str_of(ry_arena_format(arena, "exit code %d", outcome->code)));
    if (run->follows_verl ? ry_same_output_for_verl(outcome->output, expected)
                          : ry_same_output(outcome->output, expected, run->tolerance))
        return RY_TEST_PASSED;
    return failed(why, "wrong output", index, RY_STR(""));
}

static enum ry_test_verdict judge(const struct ry_test_run *run, size_t index,
                                  const struct ry_sandbox_outcome *outcome, struct ry_arena *arena,
                                  struct ry_error *why)
{
    enum ry_suite_kind kind = run->suite->kind;
    char report = ry_str_at(outcome->report, 0);
    struct ry_str detail = ry_str_from(outcome->report, 1);
    const char *limit = report == NO_TIME ? "time limit" : limit_met(outcome->ending);

    if (kind == RY_SUITE_ASSERTS && report == BAD_TEST)
        return bad_test(outcome->report, why);
    if (limit || report == NO_MEMORY)
        return failed(why, limit ? limit : "memory limit", index, RY_STR(""));
    if (report == SYNTAX_ERROR) {
        ry_fail(why, "syntax error");
        return RY_TEST_CANNOT_PASS;
    }
    if (report == EXCEPTION || report == WRONG)
        return failed(why, report == WRONG ? "wrong output" : "exception", index, detail);
    if (outcome->ending == RY_SANDBOX_SIGNALLED)
        return failed(why, "crash", index, RY_STR(""));
    if (kind == RY_SUITE_STREAMS)
        return judge_streams(run, index, outcome, arena, why);
    if (report != (kind == RY_SUITE_CALLS ? VALUE : PASSED))
        return failed(why, "early exit", index, RY_STR(""));
    if (kind == RY_SUITE_ASSERTS ||
        is_expected_value(run, detail, run->suite->tests[index].expected, arena))
        return RY_TEST_PASSED;
    return failed(why, "wrong output", index, RY_STR(""));
}

static void explain(struct ry_buffer *explanation, const struct ry_test_run *run, size_t index,
                    const struct ry_sandbox_outcome *outcome)
{
    const struct ry_code_test *test = &run->suite->tests[index];

    ry_explain(explanation, "failed test", ry_str_clip(test->given, LONGEST_QUOTE));
    if (run->suite->kind == RY_SUITE_ASSERTS)
        return;
    ry_explain(explanation, "expected", ry_str_clip(test->expected, LONGEST_QUOTE));
    if (run->suite->kind == RY_SUITE_STREAMS)
        ry_explain(explanation, "printed", ry_str_clip(outcome->output, LONGEST_QUOTE));
    else if (ry_str_at(outcome->report, 0) == VALUE)
        ry_explain(explanation, "returned", ry_str_slice(outcome->report, 1, LONGEST_QUOTE));
}

enum ry_test_verdict ry_test_run_one(const struct ry_test_run *run, size_t index,
                                     struct ry_arena *scratch, struct ry_error *why,
                                     struct ry_buffer *explanation)
{
    const struct ry_code_test *test = &run->suite->tests[index];
    struct ry_sandbox_outcome outcome;
    struct ry_sandbox_job job = {
        .program = program_task(run, scratch),
        .cpu_seconds = run->cpu_seconds,
        .harness_seconds = HARNESS_SECONDS,
        .memory_bytes = run->memory_bytes,
        .output_bytes = SPARE_OUTPUT + OUTPUT_PER_EXPECTED_BYTE * test->expected.size,
    };

    if (run->suite->kind == RY_SUITE_CALLS)
        job.harness_seconds +=
            HARNESS_SECONDS_PER_BYTE * (double)(test->given.size + test->expected.size);
    if (run->suite->kind == RY_SUITE_ASSERTS)
        job.examiner = examiner_task(run, index, scratch);
    else
        job.input = test->given;
    if (!scratch->failed && !ry_sandbox_run(run->sandbox, &job, scratch, &outcome, why))
        return RY_TEST_ERROR;
    enum ry_test_verdict verdict =
        scratch->failed ? RY_TEST_ERROR : judge(run, index, &outcome, scratch, why);

    if (scratch->failed) {
        ry_fail(why, "out of memory");
        return RY_TEST_ERROR;
    }
    if (verdict == RY_TEST_FAILED && explanation)
        explain(explanation, run, index, &outcome);
    return verdict;
}
