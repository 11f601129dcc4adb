/* What can be asked of the pool: engines in and out, and a pause for new weights. */
#include "rollout-manager/rollouts/state.h"

static void remove_at(struct ry_generator *generator, size_t index)
{
    struct ry_engine_pool *pool = &generator->pool;

    for (struct ry_rollout *job = NULL; (job = ry_generator_next_running(generator, job));)
        ry_run_forget_engine(job->run, pool->engines[index]);
    ry_engine_free(pool->engines[index]);
    for (pool->count--; index < pool->count; index++)
        pool->engines[index] = pool->engines[index + 1];
    pool->changes++;
}

static enum ry_code add(struct ry_generator *generator, const struct ry_engine_spec *spec,
                        bool replaces, struct ry_error *error)
{
    struct ry_engine_pool *pool = &generator->pool;
    size_t index = ry_engine_pool_find(pool, spec->url);

    if (index != RY_NOT_FOUND && (!replaces || ry_engine_matches(pool->engines[index], spec)))
        return replaces ? RY_OK
                        : ry_refuse(error, RY_ALREADY_EXISTS, "%s is in the pool", spec->url);
    if (index == RY_NOT_FOUND && pool->count == RY_MOST_ENGINES)
        return ry_refuse(error, RY_FAILED_PRECONDITION, "the pool has %d engines already",
                         RY_MOST_ENGINES);
    struct ry_engine *engine = ry_engine_new(spec, pool->transport, generator->config.log, error);

    if (!engine)
        return RY_INTERNAL;
    if (index != RY_NOT_FOUND)
        remove_at(generator, index);
    pool->engines[pool->count++] = engine;
    pool->changes++;
    return RY_OK;
}

enum ry_code ry_generator_add_engine(struct ry_generator *generator,
                                     const struct ry_engine_spec *spec, bool replaces,
                                     struct ry_error *error)
{
    ry_generator_enter(generator);
    enum ry_code code = add(generator, spec, replaces, error);

    ry_generator_leave(generator);
    return code;
}

bool ry_generator_remove_engine(struct ry_generator *generator, const char *url)
{
    ry_generator_enter(generator);
    size_t index = ry_engine_pool_find(&generator->pool, url);

    if (index != RY_NOT_FOUND)
        remove_at(generator, index);
    ry_generator_leave(generator);
    return index != RY_NOT_FOUND;
}

void ry_generator_pause(struct ry_generator *generator, bool lets_requests_finish)
{
    ry_generator_enter(generator);
    generator->pool.is_paused = true;
    for (struct ry_rollout *job = NULL;
         !lets_requests_finish && (job = ry_generator_next_running(generator, job));)
        ry_run_take_back(job->run, NULL);
    ry_generator_leave(generator);
}

bool ry_generator_is_pausing(struct ry_generator *generator)
{
    bool is_busy = false;

    pthread_mutex_lock(&generator->lock);
    for (size_t i = 0; i < generator->pool.count; i++)
        is_busy |= generator->pool.engines[i]->breaker.in_flight ||
                   ry_aborts_are_pending(generator->pool.engines[i]);
    is_busy &= generator->pool.is_paused;
    pthread_mutex_unlock(&generator->lock);
    return is_busy;
}

void ry_generator_resume(struct ry_generator *generator, const int64_t *weight_version)
{
    struct ry_engine_pool *pool = &generator->pool;

    ry_generator_enter(generator);
    if (weight_version && *weight_version != pool->weight_version) {
        if (*weight_version < pool->weight_version)
            RY_LOG(generator->config.log, RY_WARNING,
                   "the weights went back, so undelivered samples of newer ones are made again",
                   ry_log_number("from", (double)pool->weight_version),
                   ry_log_number("to", (double)*weight_version));
        pool->weight_version = *weight_version;
        for (struct ry_rollout *job = NULL; (job = ry_generator_next_running(generator, job));)
            ry_run_change_version(job->run);
    }

    /* An engine that was away for its update need not sit out its back-off. */
    for (size_t i = 0; pool->is_paused && i < pool->count; i++)
        pool->engines[i]->breaker.rests_until = pool->engines[i]->breaker.rests = 0;
    pool->is_paused = false;
    ry_generator_leave(generator);
}

json_t *ry_generator_pool_json(struct ry_generator *generator)
{
    const struct ry_engine_pool *pool = &generator->pool;
    json_t *engines = json_array();

    pthread_mutex_lock(&generator->lock);
    for (size_t i = 0; i < pool->count; i++)
        json_array_append_new(engines, ry_engine_json(pool->engines[i]));
    json_t *json = json_pack("{so sb sI}", "engines", engines, "paused", pool->is_paused,
                             "weight_version", (json_int_t)pool->weight_version);

    pthread_mutex_unlock(&generator->lock);
    return json;
}
