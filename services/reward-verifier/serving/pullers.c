#include "reward-verifier/serving/pullers.h"

#include "common/base/clock.h"
#include "common/base/thread.h"
#include "common/rpc/client.h"
#include "reward-verifier/sandbox/sandbox.h"
#include "reward-verifier/serving/session_puller.h"
#include "reward-verifier/serving/shared_cache.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_SLOTS = RY_MOST_LANE_WORKERS, MOST_SOURCES = 64 };

/* Rows can cost a thousand times what was expected. Work that long would break the CPU limit,
 * outlast its lease and hold up small requests. */
static const double LONGEST_WORK = 0.05;

/* While programs rest, other threads move to their CPUs, and are held up when they start again. So
 * they rest seldom. */
static const double SHORTEST_CODE_REST = 0.25;

/* The cache of shared parts. A prompt's samples may finish many minutes apart. */
enum { LARGEST_CACHE = 512 * 1024 * 1024, QUOTA_PER_CACHE_BYTE = 8 };
static const double LONGEST_UNUSED = 1800;

static const double RENEW_PERIOD = 0.1;
static const double RENEW_TIMEOUT = 2;
static const double PULL_TIMEOUT = 10;
static const double RETRY_PAUSE = 0.05;
static const double REFUSAL_PAUSE = 1;
static const double LONGEST_UNREACHED = 3;
static const double LONGEST_UNLISTED = 10;

struct puller {
    struct source *source;
    enum ry_lane lane;
    unsigned index;
    pthread_t thread;
};

/* What a thread of a costly lane is doing. It lives on that thread's stack. */
struct activity {
    enum ry_lane lane;
    const Ry__Work *work; /* NULL while it waits for the CPU limit. */
    struct ry_link link;
};

/* A dispatcher, and the threads that pull from it. */
struct source {
    struct ry_pullers *pool;
    struct source *next;
    struct ry_rpc_client *client;
    struct ry_session_puller *sessions; /* NULL unless it is a manager, and code may run here. */
    struct ry_ticker renewer;
    pthread_mutex_t activity_lock;
    struct ry_link activities;
    pthread_mutex_t fetch_lock; /* So that threads that lack the same part fetch it once. */
    atomic_uint_least64_t backlog;
    atomic_bool is_refused;

    /* Under the pool's lock. */
    double listed_at;
    double reached_at;
    bool is_unreached;
    bool is_retired;
    unsigned running;
    unsigned started[RY_LANE_COUNT];
    struct puller pullers[RY_LANE_COUNT][MOST_SLOTS + 1];
};

struct ry_pullers {
    struct ry_service *service;
    struct ry_scoring_context *context;
    struct source *own;
    struct ry_shared_cache cache;

    pthread_mutex_t lock;
    pthread_cond_t slot_freed;
    pthread_cond_t changed;
    struct source *managers;
    unsigned size;
    unsigned busy;
    unsigned pullers[RY_LANE_COUNT]; /* For each source. */
    bool is_draining;
};

static bool is_wanted(const struct puller *puller)
{
    return !puller->source->is_retired &&
           puller->index < puller->source->pool->pullers[puller->lane];
}

static bool is_still_wanted(const struct puller *puller)
{
    struct ry_pullers *pool = puller->source->pool;

    pthread_mutex_lock(&pool->lock);
    bool is = is_wanted(puller);

    pthread_mutex_unlock(&pool->lock);
    return is;
}

/* A judge takes no CPU here. */
static bool has_children(const struct puller *puller)
{
    return puller->lane == RY_LANE_CODE || puller->lane == RY_LANE_PYTHON;
}

static bool may_ask(struct puller *puller)
{
    struct ry_governor *governor = &puller->source->pool->service->governor;

    if (!is_still_wanted(puller))
        return false;
    if (!has_children(puller))
        return !ry_governor_is_in_debt(governor);
    return ry_governor_children_debt(governor) <=
           (puller->lane == RY_LANE_CODE ? SHORTEST_CODE_REST : 0);
}

static void add_chunks(Ry__Activity *activity, const Ry__Work *work, struct ry_arena *arena)
{
    for (size_t i = 0; work && i < work->n_chunks; i++) {
        uint64_t *ids = ry_arena_grow(arena, activity->chunks, activity->n_chunks, sizeof *ids);

        if (!ids)
            return;
        ids[activity->n_chunks++] = work->chunks[i]->id;
        activity->chunks = ids;
    }
}

/* Tells the dispatcher that the costly lanes are still at work. So a row may take longer than a
 * lease, and rows that wait behind it do not time out. A failure needs no handling: the leases then
 * run out, and others get the rows. */
static void renew(void *opaque)
{
    struct source *source = opaque;
    Ry__Activity activity = RY__ACTIVITY__INIT;
    struct ry_arena arena = {0};
    struct ry_error error;
    enum ry_code code;

    pthread_mutex_lock(&source->activity_lock);
    RY_EACH (const struct activity, entry, &source->activities, link) {
        activity.lanes |= ry_lane_bit(entry->lane);
        add_chunks(&activity, entry->work, &arena);
    }
    pthread_mutex_unlock(&source->activity_lock);
    if (activity.lanes)
        ry_rpc_call(source->client,
                    (struct ry_rpc_request){"Renew", &activity.base, RENEW_TIMEOUT, NULL}, &arena,
                    &code, &error);
    ry_arena_free(&arena);
}

static void begin_activity(struct source *source, struct activity *entry)
{
    pthread_mutex_lock(&source->activity_lock);
    ry_list_append(&source->activities, &entry->link);
    pthread_mutex_unlock(&source->activity_lock);
}

static void end_activity(struct source *source, struct activity *entry)
{
    pthread_mutex_lock(&source->activity_lock);
    ry_link_remove(&entry->link);
    pthread_mutex_unlock(&source->activity_lock);
}

static void pace_children(struct puller *puller)
{
    struct source *source = puller->source;
    struct activity entry = {.lane = puller->lane};

    begin_activity(source, &entry);
    while (is_still_wanted(puller) && ry_governor_children_nap(&source->pool->service->governor))
        continue;
    end_activity(source, &entry);
}

/* False when the thread is to end. */
static bool await_turn(struct puller *puller)
{
    struct ry_pullers *pool = puller->source->pool;

    if (has_children(puller))
        pace_children(puller);
    else
        ry_governor_pace(&pool->service->governor);
    pthread_mutex_lock(&pool->lock);
    while (!is_wanted(puller) && !puller->source->is_retired)
        pthread_cond_wait(&pool->changed, &pool->lock);
    bool goes_on = is_wanted(puller);

    pthread_mutex_unlock(&pool->lock);
    return goes_on;
}

/* A reference to the shared part of the chunk's record, or NULL. */
static struct ry_blob *get_shared(struct source *source, const Ry__Chunk *chunk, size_t record)
{
    struct ry_shared_cache *cache = &source->pool->cache;
    uint64_t key = chunk->records[record]->shared_key;
    struct ry_blob *shared = ry_shared_cache_find(cache, key);
    Ry__SharedRequest request = RY__SHARED_REQUEST__INIT;
    struct ry_arena arena = {0};
    struct ry_error error;
    enum ry_code code;

    if (shared)
        return shared;
    request.chunk = chunk->id;
    request.record = record;
    pthread_mutex_lock(&source->fetch_lock);
    if (!(shared = ry_shared_cache_find(cache, key))) {
        const Ry__Document *reply =
            ry_rpc_call(source->client,
                        (struct ry_rpc_request){
                            .method = "GetShared", .input = &request.base, .timeout = PULL_TIMEOUT},
                        &arena, &code, &error);

        shared = reply ? ry_shared_cache_add(cache, key, ry_bytes_text(reply->json)) : NULL;
    }
    pthread_mutex_unlock(&source->fetch_lock);
    ry_arena_free(&arena);
    return shared;
}

/* Gives each record the part that its key names, in `arena`, or nothing if that cannot be had. */
static void fill_shared(struct source *source, const Ry__Work *work, struct ry_arena *arena)
{
    for (size_t i = 0; i < work->n_chunks; i++) {
        const Ry__Chunk *chunk = work->chunks[i];

        for (size_t k = 0; chunk->is_of_job && k < chunk->n_records; k++) {
            Ry__Record *record = chunk->records[k];

            if (!record->shared_key)
                continue;
            /* Its rows are errors whatever their gold, and the fetch may be what keeps failing. */
            struct ry_blob *shared = chunk->is_abandoned
                                         ? ry_blob_new(RY_STR("{\"ground_truth\": \"unread\"}"))
                                         : get_shared(source, chunk, k);

            record->shared = ry_message_bytes(ry_arena_copy(arena, ry_blob_text(shared)));
            ry_blob_release(shared);
            if (!record->shared.len)
                break;
        }
    }
}

/* Such a chunk gets no result: either it is no longer leased, or its lease will be lost. */
static bool lacks_shared(const Ry__Chunk *chunk)
{
    for (size_t i = 0; chunk->is_of_job && i < chunk->n_records; i++)
        if (chunk->records[i]->shared_key && !chunk->records[i]->shared.len)
            return true;
    return false;
}

static void score_chunks(struct puller *puller, const Ry__Work *work, unsigned deferred_lanes,
                         Ry__PullRequest *request, struct ry_arena *arena)
{
    struct ry_pullers *pool = puller->source->pool;
    struct ry_chunk_policy policy = {puller->lane, deferred_lanes, ry_now() + LONGEST_WORK};

    for (size_t i = 0; i < work->n_chunks; i++) {
        if (lacks_shared(work->chunks[i]))
            continue;
        Ry__ChunkResult *result = ry_message_add(&ry__chunk_result__descriptor, &request->results,
                                                 &request->n_results, arena);

        RY_LOG(&pool->service->log, RY_DEBUG, "scoring",
               ry_log_text("request_id", work->chunks[i]->request_id),
               ry_log_text("lane", ry_lane_name(puller->lane)),
               ry_log_number("rows", (double)work->chunks[i]->n_records));
        if (result)
            ry_score_chunk(work->chunks[i], policy, pool->context, arena, result);
    }
}

static void score_quick(struct puller *puller, const Ry__Work *work, Ry__PullRequest *request,
                        struct ry_arena *arena)
{
    struct ry_pullers *pool = puller->source->pool;

    fill_shared(puller->source, work, arena); /* Without a slot, as a manager may be frozen. */
    pthread_mutex_lock(&pool->lock);
    while (pool->busy >= pool->size)
        pthread_cond_wait(&pool->slot_freed, &pool->lock);
    pool->busy++;
    pthread_mutex_unlock(&pool->lock);
    score_chunks(puller, work, work->lanes | pool->context->facilities->lanes, request, arena);
    pthread_mutex_lock(&pool->lock);
    pool->busy--;
    pthread_cond_signal(&pool->slot_freed);
    pthread_mutex_unlock(&pool->lock);
}

/* The lane's semaphore stands in for the slots. */
static void score_costly(struct puller *puller, const Ry__Work *work, Ry__PullRequest *request,
                         struct ry_arena *arena)
{
    struct source *source = puller->source;
    struct activity entry = {.lane = puller->lane, .work = work};

    begin_activity(source, &entry);
    fill_shared(source, work, arena); /* A large gold may take longer than a lease to come. */
    score_chunks(puller, work, 0, request, arena);
    end_activity(source, &entry);
    ry_governor_charge_children(&source->pool->service->governor,
                                ry_facilities_child_seconds(source->pool->context->facilities));
}

static void note_failure(struct source *source, enum ry_code code, const struct ry_error *error)
{
    bool is_refused = code != RY_UNAVAILABLE && code != RY_DEADLINE_EXCEEDED;

    if (is_refused && !atomic_exchange(&source->is_refused, true))
        RY_LOG(&source->pool->service->log, RY_FAILURE, "a manager refuses this verifier",
               ry_log_text("manager", ry_rpc_client_url(source->client)),
               ry_log_text("reason", error->message));
    source->backlog = 0;
    ry_sleep(is_refused ? REFUSAL_PAUSE : RETRY_PAUSE);
}

/* Each call hands in the last results and asks for more. Results that fail to arrive are dropped:
 * the dispatcher hands those rows out again. */
static void pull_while_allowed(struct puller *puller, struct ry_arena *incoming,
                               struct ry_arena *outgoing)
{
    struct source *source = puller->source;
    Ry__PullRequest request = RY__PULL_REQUEST__INIT;

    request.verifier = ry_message_text(source->pool->service->settings.id);
    request.lane = puller->lane;
    request.wants_work = true;
    request.allows_code = source->pool->context->facilities->settings.allows_code;
    do {
        struct ry_error error;
        enum ry_code code;

        ry_arena_reset(incoming);
        Ry__Work *work = ry_rpc_call(
            source->client, (struct ry_rpc_request){"Pull", &request.base, PULL_TIMEOUT, NULL},
            incoming, &code, &error);

        if (!work) {
            note_failure(source, code, &error);
            return;
        }
        source->backlog = work->backlog;
        source->is_refused = false;
        request.n_results = 0;
        ry_arena_reset(outgoing);
        if (work->n_chunks)
            (puller->lane == RY_LANE_QUICK ? score_quick : score_costly)(puller, work, &request,
                                                                         outgoing);
        request.wants_work = may_ask(puller);
    } while (request.n_results);
}

static void *pull(void *opaque)
{
    struct puller *puller = opaque;
    struct source *source = puller->source;
    struct ry_arena incoming = {0};
    struct ry_arena outgoing = {0};

    while (await_turn(puller))
        pull_while_allowed(puller, &incoming, &outgoing);
    ry_arena_free(&incoming);
    ry_arena_free(&outgoing);
    pthread_mutex_lock(&source->pool->lock);
    source->running--;
    pthread_mutex_unlock(&source->pool->lock);
    return NULL;
}

static struct ry_session_pool *session_pool(const struct ry_pullers *pool)
{
    return ry_sandbox_sessions(ry_facility_state(pool->context->facilities, RY_LANE_CODE));
}

/* Sessions rest for any debt, so under a CPU limit they give way to rows. */
static void pace_session(void *opaque)
{
    struct ry_pullers *pool = opaque;
    struct ry_governor *governor = &pool->service->governor;

    ry_governor_charge_children(governor, ry_facilities_child_seconds(pool->context->facilities));
    while (ry_governor_children_nap(governor))
        continue;
}

static void tend_sessions(struct source *source)
{
    struct ry_service *service = source->pool->service;
    struct ry_session_puller_config config = {
        .client = source->client,
        .pool = session_pool(source->pool),
        .verifier = service->settings.id,
        .longest_timeout = source->pool->context->facilities->settings.code_max_time,
        .log = &service->log,
    };
    struct ry_error ignored;

    if (source->sessions && source->is_retired)
        ry_session_puller_drain(source->sessions, 0);
    else if (config.pool && !source->sessions && !source->is_retired)
        source->sessions = ry_session_puller_start(&config, &ignored);
}

/* A thread that cannot be started now is tried again at the next heartbeat. */
static void staff(struct source *source)
{
    for (enum ry_lane lane = 0; lane < RY_LANE_COUNT && !source->is_retired; lane++) {
        for (unsigned *started = &source->started[lane]; *started < source->pool->pullers[lane];
             ++*started) {
            struct puller *puller = &source->pullers[lane][*started];

            *puller = (struct puller){.source = source, .lane = lane, .index = *started};
            if (!ry_thread_start(&puller->thread, pull, puller, NULL))
                return;
            source->running++;
        }
    }
}

static struct source *new_source(struct ry_pullers *pool, const char *url, struct ry_error *error)
{
    struct source *source = ry_allocate(sizeof *source, error);

    if (!source)
        return NULL;
    source->pool = pool;
    pthread_mutex_init(&source->fetch_lock, NULL);
    pthread_mutex_init(&source->activity_lock, NULL);
    ry_link_init(&source->activities);
    source->reached_at = ry_now();
    source->client =
        ry_rpc_client_new(&ry__dispatcher__descriptor, url, pool->service->settings.token, error);
    ry_ticker_init(&source->renewer, renew, source, RENEW_PERIOD);
    if (source->client &&
        (!pool->context->facilities->lanes || ry_ticker_start(&source->renewer, error)))
        return source;
    ry_rpc_client_free(source->client);
    free(source);
    return NULL;
}

/* Of a retired source. The pool's lock may be held only if none of its threads is running. */
static void free_source(struct source *source)
{
    for (enum ry_lane lane = 0; lane < RY_LANE_COUNT; lane++)
        for (unsigned i = 0; i < source->started[lane]; i++)
            pthread_join(source->pullers[lane][i].thread, NULL);
    ry_session_puller_stop(source->sessions);
    ry_ticker_stop(&source->renewer);
    ry_rpc_client_free(source->client);
    free(source);
}

struct ry_pullers *ry_pullers_new(struct ry_service *service, const char *own_url,
                                  struct ry_scoring_context *context, struct ry_error *error)
{
    struct ry_pullers *pool = ry_allocate(sizeof *pool, error);

    if (!pool)
        return NULL;
    *pool = (struct ry_pullers){.service = service, .context = context, .size = 1};
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->slot_freed, NULL);
    pthread_cond_init(&pool->changed, NULL);
    ry_shared_cache_init(&pool->cache);
    if (!(pool->own = new_source(pool, own_url, error))) {
        free(pool);
        return NULL;
    }
    if (session_pool(pool))
        ry_session_pool_set_pace(session_pool(pool), pace_session, pool);
    return pool;
}

static void list_manager(struct ry_pullers *pool, const char *url, double now)
{
    struct source **at = &pool->managers;
    struct ry_error error;
    size_t count = 0;

    for (; *at && ((*at)->is_retired || strcmp(ry_rpc_client_url((*at)->client), url) != 0);
         count++)
        at = &(*at)->next;
    if (!*at && count < MOST_SOURCES) {
        if ((*at = new_source(pool, url, &error)))
            RY_LOG(&pool->service->log, RY_INFO, "working for a manager",
                   ry_log_text("manager", url));
        else
            RY_LOG(&pool->service->log, RY_FAILURE, "cannot dial a manager",
                   ry_log_text("reason", error.message));
    }
    if (*at)
        (*at)->listed_at = now;
}

/* A verifier that silently does nothing would look just like an idle one. */
static void check_reach(struct source *source, double now)
{
    bool was_unreached = source->is_unreached;

    if (source->listed_at < now ||
        (ry_rpc_client_is_connected(source->client) && !source->is_refused))
        source->reached_at = now;
    source->is_unreached = now - source->reached_at > LONGEST_UNREACHED;
    if (source->is_unreached && !was_unreached)
        RY_LOG(&source->pool->service->log, RY_WARNING, "cannot reach a manager",
               ry_log_text("manager", ry_rpc_client_url(source->client)));
}

/* The quick lane has one thread more than there are slots, so that a slot is not idle for the round
 * trip. A costly row that waited like that might have been done elsewhere by then. */
static void resize(struct ry_pullers *pool, unsigned size)
{
    struct ry_facility *facilities = pool->context->facilities->of;

    pool->size = (unsigned)ry_max(1, ry_min(size, MOST_SLOTS));
    pool->pullers[RY_LANE_QUICK] = pool->size + 1;
    for (enum ry_lane lane = 0; lane < RY_LANE_COUNT; lane++)
        if (facilities[lane].state)
            pool->pullers[lane] = (unsigned)ry_min(facilities[lane].semaphore.width, MOST_SLOTS);
}

void ry_pullers_assign(struct ry_pullers *pool, unsigned size, uint64_t memory_bytes,
                       char *const *managers, size_t count)
{
    size_t room = memory_bytes ? memory_bytes / QUOTA_PER_CACHE_BYTE : LARGEST_CACHE;
    double now = ry_now();

    ry_shared_cache_trim(&pool->cache, ry_min(room, LARGEST_CACHE), now - LONGEST_UNUSED);
    pthread_mutex_lock(&pool->lock);
    resize(pool, size);
    for (size_t i = 0; i < count && !pool->is_draining; i++)
        list_manager(pool, managers[i], now);
    staff(pool->own);
    for (struct source **at = &pool->managers, *source; (source = *at);) {
        /* While the scheduler was away nothing was listed, so time alone proves nothing. */
        source->is_retired |= now - source->listed_at > LONGEST_UNLISTED &&
                              !ry_rpc_client_is_connected(source->client);
        ry_rpc_client_follow_address(source->client, NULL);
        check_reach(source, now);
        staff(source);
        tend_sessions(source);
        if (source->is_retired && !source->running && ry_session_puller_is_over(source->sessions)) {
            *at = source->next;
            free_source(source);
        } else {
            at = &source->next;
        }
    }
    pthread_cond_broadcast(&pool->changed);
    pthread_cond_broadcast(&pool->slot_freed);
    pthread_mutex_unlock(&pool->lock);
}

struct ry_pullers_load ry_pullers_load(struct ry_pullers *pool)
{
    pthread_mutex_lock(&pool->lock);
    struct ry_pullers_load load = {.size = pool->size};

    for (const struct source *source = pool->managers; source; source = source->next) {
        load.managers += ry_rpc_client_is_connected(source->client);
        load.backlog += source->backlog;
        load.unreached += source->is_unreached;
    }
    pthread_mutex_unlock(&pool->lock);
    return load;
}

static void retire_and_free(struct ry_pullers *pool, struct source **list, double patience)
{
    pthread_mutex_lock(&pool->lock);
    struct source *first = *list;

    *list = NULL;
    pool->is_draining = true;
    for (struct source *source = first; source; source = source->next) {
        source->is_retired = true;
        if (source->sessions)
            ry_session_puller_drain(source->sessions, ry_now() + patience);
    }
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
    for (struct source *source; (source = first);) {
        first = source->next;
        free_source(source);
    }
}

void ry_pullers_drain(struct ry_pullers *pool)
{
    retire_and_free(pool, &pool->managers, pool->service->settings.drain_timeout);
}

void ry_pullers_free(struct ry_pullers *pool)
{
    if (!pool)
        return;
    retire_and_free(pool, &pool->managers, 0);
    retire_and_free(pool, &pool->own, 0);
    if (session_pool(pool))
        ry_session_pool_await_closes(session_pool(pool));
    ry_shared_cache_trim(&pool->cache, 0, INFINITY);
    free(pool);
}
