#include "common/base/values.h"
#include "common/json/json_texts.h"
#include "reward-verifier/core/graded_text.h"
#include "reward-verifier/core/scorer_set.h"
#include "reward-verifier/scorers/code/blocks.h"
#include "reward-verifier/scorers/code/test_run.h"
#include "reward-verifier/scorers/profiles/profiles.h"
#include "reward-verifier/scorers/scorers.h"

#include <stdlib.h>

enum {
    USUAL_SECONDS = 5,
    USUAL_MEMORY = 1 << 30,
    LONGEST_KEY = 60,
    VERL_STREAM_SECONDS = 10,
    VERL_STREAM_TESTS = 10,
    FIRST_VERL_OPTION = 4, /* verl's rule is fixed, so it takes only the limits. */
};

/* A limit is NaN where no option gave it. */
struct settings {
    const struct ry_facilities *facilities;
    bool follows_verl;
    bool is_partial;
    bool require_think_end;
    double cpu_seconds;
    double memory_bytes;
    double most_tests;
    double tolerance;
};

static bool open_code(void *state, const struct ry_scorer *scorer, struct ry_scorer_set *set,
                      struct ry_error *error)
{
    struct settings *settings = state;

    (void)error;
    settings->facilities = set->facilities;
    settings->follows_verl = scorer == &ry_verl_code_scorer;
    return true;
}

/* verl tries all the tests, and then the first ten one by one. That second round forgets fn_name,
 * so calls earn all or nothing; for streams it alone decides the reward. */
static void follow_verl(struct settings *settings, enum ry_suite_kind kind)
{
    if (kind != RY_SUITE_STREAMS)
        return;
    settings->is_partial = true;
    settings->most_tests = VERL_STREAM_TESTS;
    if (isnan(settings->cpu_seconds))
        settings->cpu_seconds =
            fmin(VERL_STREAM_SECONDS, settings->facilities->settings.code_max_time);
}

static const char *set_limits(const struct settings *settings, struct ry_test_run *run,
                              struct ry_arena *arena)
{
    const struct ry_facility_settings *most = &settings->facilities->settings;

    if (settings->cpu_seconds > most->code_max_time)
        return ry_arena_format(arena, "time_limit is above the operator's --code-max-time of %gs",
                               most->code_max_time);
    if (settings->memory_bytes > most->code_max_memory)
        return ry_arena_format(arena,
                               "memory_limit is above the operator's --code-max-memory of %s",
                               ry_size_words(most->code_max_memory).text);
    run->cpu_seconds = settings->cpu_seconds > 0 ? settings->cpu_seconds
                                                 : fmin(USUAL_SECONDS, most->code_max_time);
    run->memory_bytes = settings->memory_bytes > 0 ? settings->memory_bytes
                                                   : fmin(USUAL_MEMORY, most->code_max_memory);
    return NULL;
}

static struct ry_str code_for_verl(struct ry_str response)
{
    size_t fence = ry_str_find_last(response, "```python");
    size_t start = fence == RY_NOT_FOUND ? 0 : fence + strlen("```python");

    return ry_str_slice(response, start, ry_str_find(response, start, "```"));
}

static struct ry_str prompt_code(const struct ry_row *row, const struct ry_suite *suite,
                                 struct ry_arena *arena)
{
    struct ry_str code = RY_STR("");

    if (ry_str_at(row->prompt, 0) == '"')
        code = ry_prompt_code(
            ry_json_as_text((struct ry_json_value){RY_JSON_STRING, row->prompt}, arena));
    return code.size ? code : ry_prompt_code(suite->prompt);
}

static struct ry_str tally(size_t passed, size_t total, struct ry_arena *arena)
{
    return ry_str_of(ry_arena_format(arena, "{\"passed\": %zu, \"total\": %zu}", passed, total));
}

static struct ry_result run_tests(const struct ry_test_run *run, bool is_partial,
                                  struct ry_arena *arena, struct ry_buffer *explanation)
{
    size_t total = run->suite->count;
    size_t passed = 0;
    const char *reason = NULL;
    struct ry_arena scratch = {0};
    enum ry_test_verdict verdict = RY_TEST_PASSED;

    for (size_t i = 0;
         i < total && (verdict == RY_TEST_PASSED || (verdict == RY_TEST_FAILED && is_partial));
         i++) {
        struct ry_error why;

        ry_arena_reset(&scratch);
        verdict = ry_test_run_one(run, i, &scratch, &why, reason ? NULL : explanation);
        if (verdict == RY_TEST_PASSED)
            passed++;
        else if (!reason || verdict == RY_TEST_ERROR || verdict == RY_TEST_NOT_RUN)
            reason = ry_arena_format(arena, "%s", why.message);
    }
    ry_arena_free(&scratch);
    if (verdict == RY_TEST_NOT_RUN)
        return ry_result_outage(reason);
    if (verdict == RY_TEST_ERROR || arena->failed)
        return ry_result_error(arena->failed ? "out of memory" : reason);
    struct ry_result result = {.status = RY_CORRECT,
                               .reward = 1,
                               .extracted = ry_str_trim(run->code),
                               .reason = "every test passed",
                               .extras = tally(passed, total, arena)};

    if (passed < total) {
        result.status = is_partial && passed ? RY_PARTIAL : RY_INCORRECT;
        result.reward = is_partial ? (double)passed / (double)total : 0;
        result.reason = reason;
    }
    return result;
}

static struct ry_result without_a_run(struct ry_result result, const struct ry_suite *suite,
                                      struct ry_arena *arena)
{
    result.extras = tally(0, suite->count, arena);
    return result;
}

static struct ry_result score_solution(const struct settings *settings, const struct ry_row *row,
                                       struct ry_test_run *run, struct ry_arena *arena,
                                       struct ry_buffer *explanation)
{
    const struct ry_suite *suite = run->suite;
    struct ry_graded_text reply = ry_find_graded_text(row, settings->require_think_end, arena);
    struct ry_code_blocks blocks;
    struct ry_error why;

    if (suite->unsupported_key.size)
        return ry_result_error(
            ry_arena_format(arena,
                            "the gold's key \"%.*s\" is not supported with these tests; remove it "
                            "to grade without it",
                            RY_STR_ARG(ry_str_clip(suite->unsupported_key, LONGEST_KEY))));
    run->prompt = prompt_code(row, suite, arena);
    if (reply.problem || !ry_find_code(reply.text, run->prompt, arena, &blocks))
        return without_a_run(ry_result_no_answer(reply.problem ? reply.problem : "no Python code"),
                             suite, arena);
    enum ry_test_verdict verdict = ry_test_run_assemble(run, &blocks, arena, &why);

    if (verdict == RY_TEST_PASSED)
        return run_tests(run, settings->is_partial, arena, explanation);
    const char *reason = ry_arena_format(arena, "%s", why.message);

    if (verdict == RY_TEST_NOT_RUN)
        return ry_result_outage(reason);
    if (verdict == RY_TEST_ERROR)
        return ry_result_error(reason);
    return without_a_run((struct ry_result){.status = RY_INCORRECT, .reason = reason}, suite,
                         arena);
}

static struct ry_result score(void *state, const struct ry_row *row, struct ry_arena *arena,
                              struct ry_buffer *explanation)
{
    struct settings settings = *(const struct settings *)state;
    struct ry_suite suite;
    struct ry_test_run run = {.sandbox = ry_facility_state(settings.facilities, RY_LANE_CODE),
                              .suite = &suite,
                              .prompt = RY_STR(""),
                              .preamble = RY_STR(""),
                              .tolerance = settings.tolerance,
                              .follows_verl = settings.follows_verl};

    if (row->gold_count != 1)
        return ry_result_error("the gold is a list; give tests as {\"test\": [...]}");
    const char *problem = ry_suite_read(row->golds[0], arena, &suite);

    if (!problem && settings.follows_verl)
        follow_verl(&settings, suite.kind);
    if (problem || (problem = set_limits(&settings, &run, arena)))
        return ry_result_error(problem);
    if (settings.most_tests > 0)
        suite.count = ry_min(suite.count, (size_t)settings.most_tests);
    if (!settings.follows_verl)
        return score_solution(&settings, row, &run, arena, explanation);
    run.code = code_for_verl(row->response);
    return run_tests(&run, settings.is_partial, arena, explanation);
}

#define AT(member) offsetof(struct settings, member)

static const struct ry_option options[] = {
    {"partial", NULL, RY_OPTION_SWITCH, AT(is_partial),
     .help = "reward the share of tests that pass, not all or nothing"},
    {"max_tests", "N", RY_OPTION_WHOLE, AT(most_tests), .help = "run only the first N tests",
     .least = 1, .bound = 1e9},
    {"float_tol", "X", RY_OPTION_NUMBER, AT(tolerance),
     .help = "accept a printed or returned number this close", .fallback = "0", .bound = 1},
    RY_THINK_END_OPTION(struct settings),
    [FIRST_VERL_OPTION] = {"time_limit", "TIME", RY_OPTION_TIME, AT(cpu_seconds),
                           .help = "CPU time for each test (default 5s)"},
    {"memory_limit", "SIZE", RY_OPTION_SIZE, AT(memory_bytes),
     .help = "memory for each test (default 1GiB)", .least = 64 << 20},
    {0},
};

const struct ry_scorer ry_code_scorer = {
    .name = "code",
    .summary = "the response's Python passes the gold's tests; needs --allow-code",
    .state_size = sizeof(struct settings),
    .options = options,
    .lane = RY_LANE_CODE,
    .open = open_code,
    .score = score,
};

const struct ry_scorer ry_verl_code_scorer = {
    .name = "verl-code",
    .version = RY_VERL_VERSION,
    .summary = "verl's rule for apps, taco, codecontests and codeforces",
    .state_size = sizeof(struct settings),
    .options = options + FIRST_VERL_OPTION,
    .lane = RY_LANE_CODE,
    .open = open_code,
    .score = score,
};
