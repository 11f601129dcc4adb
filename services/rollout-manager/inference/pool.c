#include "common/base/clock.h"
#include "common/os/files.h"
#include "common/telemetry/metrics.h"
#include "rollout-manager/inference/pool_state.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

enum { BYTES_A_REQUEST = 64 * 1024 }; /* libcurl's buffers, and a reply on its way. */

static const char MEMORY_LIMIT[] = "the memory quota holds it back";
static const double BUSY_PERIOD = 0.05;
static const double IDLE_PERIOD = 0.25;
static const double NOTABLE_NAP = 0.004;
static const double LIMIT_MEMORY = 1;

static void note_limit(struct ry_engine_pool *pool, const char *limit)
{
    pool->limit = limit;
    pool->limited_at = ry_now();
}

const char *ry_engine_pool_limit(const struct ry_engine_pool *pool)
{
    return pool->limit && ry_now() - pool->limited_at < LIMIT_MEMORY ? pool->limit : NULL;
}

/* How many more requests the quota allows. Something always goes on. */
static size_t allowance(struct ry_engine_pool *pool, const char **limit)
{
    size_t in_flight = 0, bytes = 0;
    bool will_free_memory = false;

    EACH_CLIENT (client, pool) {
        if (client->report.lacks_memory)
            note_limit(pool, MEMORY_LIMIT);
        in_flight += client->in_flight;
        bytes += client->bytes + client->report.bytes + client->in_flight * BYTES_A_REQUEST;
        will_free_memory |= client->in_flight || client->report.bytes;
    }
    size_t by_memory = (pool->room - ry_min(pool->room, bytes)) / BYTES_A_REQUEST;
    size_t by_files = pool->most_in_flight - ry_min(pool->most_in_flight, in_flight);

    *limit = by_memory < by_files ? MEMORY_LIMIT : "the limit on open files holds it back";
    return ry_max(ry_min(by_memory, by_files), !will_free_memory);
}

/* Clients take turns, request by request. */
static void dispatch(struct ry_engine_pool *pool, double now)
{
    const char *limit;
    size_t allowed = allowance(pool, &limit);
    struct ry_client_load *last_served = NULL;

    for (bool has_sent = true; has_sent;) {
        has_sent = false;
        EACH_CLIENT (client, pool) {
            if (!ry_client_has_ready_request(client))
                continue;
            if (!allowed) {
                note_limit(pool, limit);
            } else if (ry_client_dispatch_one(client, now)) {
                has_sent = true;
                last_served = client;
                allowed--;
            }
        }
    }
    if (last_served) {
        ry_link_remove(&last_served->link);
        ry_list_append(&pool->clients, &last_served->link);
    }
}

/* Returns how long the thread may wait. */
static double take_turn(struct ry_engine_pool *pool)
{
    ry_transport_work(pool->transport);
    double now = ry_now();
    bool is_tick = now >= pool->watch_at;

    if (is_tick)
        pool->watch_at = now + BUSY_PERIOD;
    for (size_t i = 0; is_tick && i < pool->count; i++)
        ry_engine_watch(pool->engines[i], now);
    ry_engine_pool_follow_targets(pool);
    EACH_CLIENT (client, pool)
        ry_client_begin_turn(client, is_tick, now);
    dispatch(pool, now);
    EACH_CLIENT (client, pool)
        ry_client_end_turn(client, is_tick, now);
    ry_engine_pool_wake_waiters(pool);
    return ry_transport_next_wait(pool->transport,
                                  ry_link_is_alone(&pool->clients) ? IDLE_PERIOD : BUSY_PERIOD);
}

static bool naps_for_quota(struct ry_governor *governor)
{
    if (!governor || !ry_governor_is_in_debt(governor))
        return false;
    double before = ry_now();

    ry_governor_pace(governor);
    return ry_now() - before > NOTABLE_NAP;
}

static void *drive(void *opaque)
{
    struct ry_engine_pool *pool = opaque;

    ry_fair_lock(&pool->lock);
    while (!pool->is_stopping) {
        double wait = take_turn(pool);

        ry_fair_unlock(&pool->lock);
        bool has_napped = naps_for_quota(pool->governor);

        ry_transport_wait(pool->transport, has_napped ? 0 : wait);
        ry_fair_lock(&pool->lock);
        if (has_napped)
            note_limit(pool, "the CPU quota holds it back");
    }
    ry_fair_unlock(&pool->lock);
    return NULL;
}

void ry_engine_pool_leave(struct ry_engine_pool *pool)
{
    pool->watch_at = 0;
    ry_fair_unlock(&pool->lock);
    ry_transport_wake(pool->transport);
}

struct ry_engine_pool *ry_engine_pool_start(const struct ry_log *log, struct ry_governor *governor,
                                            struct ry_error *error)
{
    struct ry_engine_pool *pool = ry_allocate(sizeof *pool, error);

    if (!pool)
        return NULL;
    *pool = (struct ry_engine_pool){.log = log,
                                    .governor = governor,
                                    .lock = RY_FAIR_MUTEX,
                                    .transport = ry_transport_new(error),
                                    .targets = ry_targets_new(),
                                    .saved_changes = UINT64_MAX,
                                    .room = SIZE_MAX,
                                    .most_in_flight = ry_raise_file_limit() / 2};
    ry_link_init(&pool->clients);
    ry_link_init(&pool->waiters);
    if (pool->transport && (pool->targets || ry_fail(error, "out of memory")) &&
        ry_thread_start(&pool->thread, drive, pool, error))
        return pool;
    ry_targets_free(pool->targets);
    ry_transport_free(pool->transport);
    free(pool);
    return NULL;
}

void ry_engine_pool_stop(struct ry_engine_pool *pool)
{
    if (!pool)
        return;
    ry_fair_lock(&pool->lock);
    assert(ry_link_is_alone(&pool->clients));
    pool->is_stopping = true;
    ry_engine_pool_leave(pool);
    pthread_join(pool->thread, NULL);
    for (size_t i = 0; i < pool->count; i++)
        ry_engine_free(pool->engines[i]);
    ry_targets_free(pool->targets);
    ry_reply_piece_free(&pool->scratch);
    ry_transport_free(pool->transport);
    free(pool);
}

void ry_engine_pool_set_room(struct ry_engine_pool *pool, size_t bytes)
{
    ry_fair_lock(&pool->lock);
    pool->room = bytes;
    ry_fair_unlock(&pool->lock);
}

size_t ry_engine_pool_find(const struct ry_engine_pool *pool, const char *url)
{
    for (size_t i = 0; i < pool->count; i++)
        if (strcmp(pool->engines[i]->spec.url, url) == 0)
            return i;
    return RY_NOT_FOUND;
}

static void remove_at(struct ry_engine_pool *pool, size_t index)
{
    EACH_CLIENT (client, pool)
        ry_client_forget_engine(client, pool->engines[index]);
    ry_wake_all(&pool->waiters);
    pool->engines[index]->own->facts.is_present = false;
    pool->engines[index]->own->facts.dialect = NULL;
    ry_engine_free(pool->engines[index]);
    for (pool->count--; index < pool->count; index++)
        pool->engines[index] = pool->engines[index + 1];
    pool->changes++;
}

static enum ry_code add(struct ry_engine_pool *pool, const struct ry_engine_spec *spec,
                        bool replaces, struct ry_error *error)
{
    size_t index = ry_engine_pool_find(pool, spec->url);

    if (index != RY_NOT_FOUND && (!replaces || ry_engine_matches(pool->engines[index], spec)))
        return replaces ? RY_OK
                        : ry_refuse(error, RY_ALREADY_EXISTS, "%s is in the pool", spec->url);
    if (index == RY_NOT_FOUND && pool->count == RY_MOST_ENGINES)
        return ry_refuse(error, RY_FAILED_PRECONDITION, "the pool has %d engines already",
                         RY_MOST_ENGINES);
    struct ry_target *own = ry_targets_add(pool->targets, spec->url, "", error);
    struct ry_engine *engine = own ? ry_engine_new(spec, pool->transport, pool->log, error) : NULL;

    if (!engine)
        return RY_INTERNAL;
    if (index != RY_NOT_FOUND)
        remove_at(pool, index);
    engine->own = own;
    engine->has_new_model = own->facts.is_present = true;
    pool->engines[pool->count++] = engine;
    pool->changes++;
    ry_engine_pool_follow_targets(pool);
    return RY_OK;
}

enum ry_code ry_engine_pool_add(struct ry_engine_pool *pool, const struct ry_engine_spec *spec,
                                bool replaces, struct ry_error *error)
{
    ry_fair_lock(&pool->lock);
    enum ry_code code = add(pool, spec, replaces, error);

    ry_engine_pool_leave(pool);
    return code;
}

bool ry_engine_pool_remove(struct ry_engine_pool *pool, const char *url)
{
    ry_fair_lock(&pool->lock);
    size_t index = ry_engine_pool_find(pool, url);

    if (index != RY_NOT_FOUND)
        remove_at(pool, index);
    ry_engine_pool_leave(pool);
    return index != RY_NOT_FOUND;
}

json_t *ry_engine_pool_json(struct ry_engine_pool *pool, struct ry_engine_scope scope)
{
    struct ry_engine *selected[RY_MOST_ENGINES];
    json_t *engines = json_array();

    ry_fair_lock(&pool->lock);
    size_t count = ry_engine_pool_select(pool, scope, selected);
    struct ry_scope_state state = ry_targets_state(pool->targets, scope);

    for (size_t i = 0; i < count; i++)
        json_array_append_new(engines, ry_engine_json(selected[i]));
    ry_fair_unlock(&pool->lock);
    return json_pack("{so sb sI}", "engines", engines, "paused", state.is_paused, "weight_version",
                     (json_int_t)state.version);
}

static void write_engine_metrics(const struct ry_engine_pool *pool, struct ry_buffer *out)
{
    static const char *const metrics[][2] = {
        {"engine_up", "1 while an engine is given work."},
        {"engine_has_weights", "0 while an engine loads its weights, lacks them or sleeps."},
        {"engine_weight_version", "The version that an engine should have."},
        {"engine_paused", "1 while an engine is paused or asleep."},
        {"engine_in_flight", "Samples that an engine holds."},
        {"engine_samples_total", "Samples that an engine has finished."},
        {"engine_tokens_total", "Tokens that an engine has generated."},
        {"engine_failures_total", "Requests that an engine has refused or failed."},
    };

    for (size_t metric = 0; metric < RY_COUNT(metrics); metric++) {
        ry_metric_heading(out, metrics[metric][0], metrics[metric][1]);
        for (size_t i = 0; i < pool->count; i++) {
            const struct ry_engine *engine = pool->engines[i];
            uint64_t values[] = {engine->breaker.state != RY_BREAKER_TRIPPED,
                                 !ry_updater_needs_engine(engine),
                                 (uint64_t)engine->target->weights.version,
                                 engine->is_paused || engine->target->is_asleep,
                                 engine->breaker.in_flight,
                                 engine->samples,
                                 engine->tokens,
                                 engine->failures};

            ry_metric_sample(out, metrics[metric][0], "engine", engine->spec.url,
                             (double)values[metric]);
        }
    }
}

void ry_engine_pool_write_metrics(struct ry_engine_pool *pool, struct ry_buffer *out)
{
    ry_fair_lock(&pool->lock);
    ry_metric(out, "rollouts_held_back", "1 while the manager's own limits slow generation.",
              !ry_link_is_alone(&pool->clients) && ry_engine_pool_limit(pool));
    ry_metric(out, "weight_version", "The newest that an engine is said to serve.",
              (double)ry_targets_state(pool->targets, (struct ry_engine_scope){0}).version);
    write_engine_metrics(pool, out);
    ry_fair_unlock(&pool->lock);
}
