#include "reward-verifier/functions/functions.h"

#include "reward-verifier/functions/caller.h"
#include "reward-verifier/scorer_set.h"

#include <stdlib.h>

static const double LARGEST_LOWEST = 1e9;

struct functions {
    struct ry_arena arena;
    struct ry_function_list list;
    struct ry_reward_workers *workers;
    struct ry_caller *callers[RY_MOST_FUNCTIONS];
    struct ry_scorer scorers[RY_MOST_FUNCTIONS];
};

struct open_function {
    struct ry_caller *caller;
    const char *summary;
    double lowest;
};

static void *open_function(const struct ry_scorer *scorer, struct ry_scorer_set *set,
                           struct ry_error *error)
{
    const struct functions *functions = ry_facility_state(set->facilities, RY_LANE_PYTHON);
    struct open_function *function = ry_allocate(sizeof *function, error);

    if (!function || !ry_option_number(&set->options, "lowest", -LARGEST_LOWEST, LARGEST_LOWEST,
                                       &function->lowest, error)) {
        free(function);
        return NULL;
    }
    function->caller = functions->callers[scorer - functions->scorers];
    function->summary = scorer->summary;
    return function;
}

static struct ry_result score(void *state, const struct ry_row *row, struct ry_arena *arena,
                              struct ry_buffer *explanation)
{
    const struct open_function *function = state;
    struct ry_result result = ry_caller_score(function->caller, row, arena);

    if (explanation)
        ry_explain(explanation, "function", ry_str_of(function->summary));
    if (result.status == RY_UNDECIDED)
        result.reward = function->lowest;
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
    for (size_t i = 0; i < functions->list.count; i++)
        ry_caller_free(functions->callers[i]);
    ry_arena_free(&functions->arena);
    free(functions);
}

static bool add_scorer(struct functions *functions, size_t index, double timeout,
                       struct ry_error *error)
{
    const struct ry_function *function = &functions->list.items[index];

    functions->scorers[index] = (struct ry_scorer){
        .name = function->scorer,
        .summary = ry_arena_format(&functions->arena, "%s:%s", function->file, function->name),
        .lane = RY_LANE_PYTHON,
        .open = open_function,
        .score = score,
        .lowest_for = lowest_for,
        .close = free,
    };
    functions->callers[index] =
        ry_caller_new(functions->workers, index, function->scorer, timeout, error);
    return functions->callers[index] != NULL;
}

static void *start(const struct ry_facility_settings *settings, struct ry_error *error)
{
    struct functions *functions = ry_allocate(sizeof *functions, error);

    if (!functions)
        return NULL;
    if (ry_function_list_read(&functions->list, ry_str_of(settings->rewards), &functions->arena,
                              error))
        functions->workers = ry_reward_workers_start(&functions->list, settings, error);
    bool is_started = functions->workers != NULL;

    for (size_t i = 0; is_started && i < functions->list.count; i++)
        is_started = add_scorer(functions, i, settings->reward_timeout, error);
    if (is_started)
        return functions;
    stop(functions);
    return NULL;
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
        ry_caller_report(functions->callers[i], report);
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
