/* Which of the pool's engines a run may use, and why none will do. */
#include "rollout-manager/rollouts/run/sample.h"

#include <math.h>

/* How long others wait for a new engine's first answer, lest they take all of a small job. */
static const double LONGEST_SETTLING = 2;

/* An address that has never answered is more likely wrong than slow. */
static const double PATIENCE_FOR_STRANGERS = 10;
static const double PATIENCE_WHEN_BARRED = 1;

static bool is_named(const struct ry_run *run, const struct ry_engine *engine)
{
    const json_t *names = run->settings->engines;

    for (size_t i = 0; i < json_array_size(names); i++)
        if (strcmp(json_string_value(json_array_get(names, i)), engine->spec.url) == 0)
            return true;
    return !names;
}

static void match_names(struct ry_run *run)
{
    const struct ry_engine_pool *pool = run->config.pool;
    const json_t *names = run->settings->engines;

    run->engines.are_some_missing = false;
    for (size_t i = 0; i < pool->count; i++)
        run->engines.is_named[i] = !names;
    for (size_t i = 0; i < json_array_size(names); i++) {
        size_t index = ry_engine_pool_find(pool, json_string_value(json_array_get(names, i)));

        if (index == RY_NOT_FOUND)
            run->engines.are_some_missing = true;
        else
            run->engines.is_named[index] = true;
    }
    run->engines.pool_changes = pool->changes;
}

void ry_run_engines_refresh(struct ry_run *run, double now)
{
    const struct ry_engine_pool *pool = run->config.pool;
    struct ry_run_engines *view = &run->engines;
    bool had_exact = view->has_exact;

    if (view->pool_changes != pool->changes)
        match_names(run);
    ry_run_model_refresh(run);
    view->has_exact = view->are_busy = false;
    view->free_slots = 0;

    /* A new job's engines join the pool one by one, once it has been accepted. */
    view->is_settling =
        view->are_some_missing && !view->earlier_count && now - run->opened_at < LONGEST_SETTLING;
    for (size_t i = 0; i < pool->count; i++) {
        const struct ry_engine *engine = pool->engines[i];
        const struct ry_breaker *breaker = &engine->breaker;

        bool is_usable = view->is_named[i] && breaker->state != RY_BREAKER_TRIP &&
                         !ry_run_model_excludes(run, engine);

        view->usable[i] = is_usable ? breaker : NULL;
        view->exact[i] = is_usable && ry_is_token_exact(engine->dialect) ? breaker : NULL;
        view->has_exact |= view->exact[i] != NULL;
        view->are_busy |= is_usable && breaker->in_flight;
        view->is_settling |= view->is_named[i] && !engine->is_known && !*engine->problem.message &&
                             now - fmax(engine->probed_at, run->opened_at) < LONGEST_SETTLING &&
                             !run->load.in_flight;
        if (is_usable)
            view->free_slots += (size_t)fmax(0, breaker->window - (double)breaker->in_flight);
    }
    for (struct ry_link *at = run->groups.next; had_exact != view->has_exact && at != &run->groups;
         at = at->next) {
        struct ry_live_group *group = RY_OWNER(at, struct ry_live_group, link);

        if (!ry_link_is_alone(&group->waiting))
            ry_group_enqueue(run, group);
    }
}

/* How long an engine that gives the run nothing is worth waiting for. */
static double worth_waiting(const struct ry_run *run, const struct ry_engine *engine,
                            double patience)
{
    enum ry_model_name name = run->engines.model_name;
    bool awaits_another =
        run->settings->model && (name == RY_NAME_LISTED || name == RY_NAME_IN_DOUBT);

    if (ry_run_model_excludes(run, engine))
        return awaits_another ? patience : PATIENCE_WHEN_BARRED;
    if (engine->is_barred)
        return PATIENCE_WHEN_BARRED;
    return engine->was_reached || run->settings->patience > 0 || !run->config.is_command
               ? patience
               : PATIENCE_FOR_STRANGERS;
}

static void explain_one(const struct ry_run *run, const struct ry_engine *engine,
                        struct ry_error *reason)
{
    const char *problem =
        *engine->problem.message ? engine->problem.message : "it has not answered yet";

    if (ry_run_model_excludes(run, engine))
        ry_run_model_explain(run, engine, reason);
    else if (run->settings->model && run->engines.model_name == RY_NAME_IN_DOUBT)
        ry_fail(reason, "%s, which may be the one that serves \"%s\": %s", engine->spec.url,
                run->settings->model, problem);
    else
        ry_fail(reason, "%s: %s", engine->spec.url, problem);
}

double ry_run_engines_explain(const struct ry_run *run, double patience, struct ry_error *reason)
{
    const struct ry_engine_pool *pool = run->config.pool;
    const struct ry_engine *best = NULL;

    /* The one to tell of has the model, if any has, and is the likeliest to recover. */
    for (size_t i = 0; i < pool->count; i++) {
        const struct ry_engine *engine = pool->engines[i];

        if (!is_named(run, engine))
            continue;
        int lead = best ? ry_run_model_excludes(run, best) - ry_run_model_excludes(run, engine) : 1;

        if (lead > 0 ||
            (!lead && worth_waiting(run, engine, INFINITY) > worth_waiting(run, best, INFINITY)))
            best = engine;
    }
    if (best) {
        explain_one(run, best, reason);
        return fmin(worth_waiting(run, best, patience), patience);
    }
    ry_fail(reason, run->settings->engines ? "none of the job's engines is in the pool"
                                           : "the pool is empty; add an engine");
    return patience;
}
