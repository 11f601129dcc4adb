#include "reward-verifier/core/failure_rate.h"
#include "reward-verifier/core/scorer_set.h"
#include "reward-verifier/scorers/functions/workers.h"
#include "reward-verifier/scorers/scorers.h"

#include <stdlib.h>

struct functions {
    struct ry_arena arena;
    struct ry_function_list list;
    struct ry_reward_workers *workers;
    struct ry_failure_rate rates[RY_MOST_FUNCTIONS];
    struct ry_scorer scorers[RY_MOST_FUNCTIONS];
};

struct open_function {
    struct functions *functions;
    size_t index;
    double lowest; /* NaN unless the user has stated it. */
    bool failures_earn_lowest;
};

const struct ry_option ry_reward_function_options[] = {
    {"lowest", "REWARD", RY_OPTION_NUMBER, offsetof(struct open_function, lowest),
     .help = "the function's lowest reward, for on_error=lowest", .least = -1e9, .bound = 1e9},
    {0},
};

static bool open_function(void *state, const struct ry_scorer *scorer, struct ry_scorer_set *set,
                          struct ry_error *error)
{
    struct open_function *function = state;

    (void)error;
    function->functions = ry_facility_state(set->facilities, RY_LANE_PYTHON);
    function->index = (size_t)(scorer - function->functions->scorers);
    function->failures_earn_lowest = set->general.on_error == RY_ON_ERROR_LOWEST;
    return true;
}

static struct ry_result result_of_call(struct ry_function_call call, const char *name,
                                       struct ry_arena *arena)
{
    enum ry_status short_of_full = call.score > 0 ? RY_PARTIAL : RY_INCORRECT;

    if (call.outcome == RY_FUNCTION_CALL_RETURNED)
        return (struct ry_result){.status = call.score >= 1 ? RY_CORRECT : short_of_full,
                                  .reward = call.score,
                                  .reason = "the function's score",
                                  .extras = call.extras};
    if (call.outcome == RY_FUNCTION_CALL_NOT_MADE)
        return ry_result_outage(call.failure);
    struct ry_result result =
        ry_result_error(ry_arena_format(arena, "the function %s failed: %s", name, call.failure));

    result.is_failed_call = true;
    return result;
}

static struct ry_result score(void *state, const struct ry_row *row, struct ry_arena *arena,
                              struct ry_buffer *explanation)
{
    const struct open_function *function = state;
    struct functions *functions = function->functions;
    const struct ry_scorer *scorer = &functions->scorers[function->index];
    struct ry_buffer message = {0};

    if (explanation)
        ry_explain(explanation, "function", ry_str_of(scorer->summary));
    ry_function_call_write(&message, function->index, row);
    struct ry_str request = ry_arena_take(arena, &message);

    if (arena->failed)
        return ry_result_error("out of memory");
    struct ry_function_call call =
        ry_reward_workers_call(functions->workers, function->index, request, arena);

    /* Or a response would gain by making the function fail. */
    if (call.outcome == RY_FUNCTION_CALL_RETURNED && function->failures_earn_lowest &&
        call.score < function->lowest)
        call = (struct ry_function_call){
            .outcome = RY_FUNCTION_CALL_RAISED,
            .failure = ry_arena_format(arena, "it returned %g, which is below the option lowest=%g",
                                       call.score, function->lowest)};
    struct ry_result result = result_of_call(call, scorer->name, arena);

    ry_failure_rate_record(&functions->rates[function->index],
                           result.status == RY_ERROR ? result.reason : NULL);
    return result;
}

static double lowest_for(void *state, const struct ry_row *row)
{
    (void)row;
    return ((const struct open_function *)state)->lowest;
}

static bool is_wanted(const struct ry_facility_settings *settings)
{
    return settings->rewards && *settings->rewards;
}

static void stop(void *state)
{
    struct functions *functions = state;

    ry_reward_workers_stop(functions->workers);
    ry_arena_free(&functions->arena);
    free(functions);
}

static void add_scorer(struct functions *functions, size_t index)
{
    const struct ry_reward_function *function = &functions->list.items[index];

    functions->rates[index] = RY_FAILURE_RATE_INIT;
    functions->scorers[index] = (struct ry_scorer){
        .name = function->scorer,
        .summary = ry_arena_format(&functions->arena, "%s:%s", function->file, function->name),
        .lane = RY_LANE_PYTHON,
        .state_size = sizeof(struct open_function),
        .options = ry_reward_function_options,
        .open = open_function,
        .score = score,
        .lowest_for = lowest_for,
    };
}

static void *start(const struct ry_facility_settings *settings, struct ry_error *error)
{
    struct functions *functions = ry_allocate(sizeof *functions, error);

    if (!functions)
        return NULL;
    if (ry_function_list_read(&functions->list, ry_str_of(settings->rewards), &functions->arena,
                              error))
        functions->workers = ry_reward_workers_start(&functions->list, settings, error);
    if (!functions->workers) {
        stop(functions);
        return NULL;
    }
    for (size_t i = 0; i < functions->list.count; i++)
        add_scorer(functions, i);
    return functions;
}

static unsigned resize(void *state, struct ry_allowance allowance)
{
    return ry_reward_workers_resize(((struct functions *)state)->workers, allowance);
}

static void report(void *state, struct ry_facility_report *report)
{
    struct functions *functions = state;

    ry_reward_workers_report(functions->workers, report);
    for (size_t i = 0; i < functions->list.count; i++)
        ry_failure_rate_report(&functions->rates[i], report);
}

static const struct ry_scorer *scorers(void *state, size_t *count)
{
    const struct functions *functions = state;

    *count = functions->list.count;
    return functions->scorers;
}

const struct ry_facility_type ry_functions_facility = {
    .lane = RY_LANE_PYTHON,
    .is_wanted = is_wanted,
    .start = start,
    .resize = resize,
    .report = report,
    .scorers = scorers,
    .stop = stop,
};
