/* One thread waits at the manager for runs, and alone has the sessions. Another reports results as
 * they come. Both tell the manager how many sessions it may send. */
#include "reward-verifier/serving/session_puller.h"

#include "common/base/clock.h"
#include "common/base/hash_table.h"
#include "common/base/list.h"
#include "common/base/thread.h"
#include "proto/rollout_manager.pb-c.h"

#include <math.h>
#include <stdlib.h>

enum { REPORT_BYTES = 8 << 20 };

static const double CALL_TIMEOUT = 10;
static const double RETRY_PAUSE = 0.05;
static const double REFUSAL_PAUSE = 5;

struct session {
    uint64_t id;
    struct ry_session_puller *puller;
    struct ry_pooled_session *pooled;
    atomic_bool is_running;
    UT_hash_handle hh;
};

struct result {
    struct ry_link link;
    uint64_t session;
    bool is_outage;
    size_t size;
    char text[];
};

struct ry_session_puller {
    struct ry_session_puller_config config;
    pthread_t pulling, reporting;
    struct session *sessions;
    _Atomic uint64_t sequence;
    _Atomic uint64_t taken; /* Sessions, under this lease. */
    _Atomic double ends_at; /* Infinite until the drain. */
    atomic_bool is_over;

    pthread_mutex_t lock; /* The pool calls in with its own held, so never call it with this. */
    pthread_cond_t changed;
    uint64_t lease; /* 0 for none. */
    bool has_lost_result;
    bool has_ended;
    struct ry_link results;
};

static void free_results(struct ry_link *results)
{
    for (struct ry_link *link; (link = ry_list_take(results));)
        free(RY_OWNER(link, struct result, link));
}

static void add_result(struct ry_session_puller *puller, uint64_t session, bool is_outage,
                       struct ry_str text)
{
    struct result *result = malloc(sizeof *result + text.size);

    pthread_mutex_lock(&puller->lock);
    if (result) {
        *result = (struct result){.session = session, .is_outage = is_outage, .size = text.size};
        memcpy(result->text, text.data, text.size);
        ry_list_append(&puller->results, &result->link);
        pthread_cond_broadcast(&puller->changed);
    } else {
        puller->has_lost_result = true;
    }
    pthread_mutex_unlock(&puller->lock);
}

static void take_result(void *owner, bool is_outage, struct ry_str text)
{
    struct session *session = owner;

    session->is_running = false;
    add_result(session->puller, session->id, is_outage, text);
}

static Ry__SessionOffer make_offer(struct ry_session_puller *puller, uint64_t lease)
{
    Ry__SessionOffer offer = RY__SESSION_OFFER__INIT;

    offer.verifier = ry_message_text(puller->config.verifier);
    offer.lease = lease;
    offer.sequence = ++puller->sequence;
    offer.is_draining = isfinite(puller->ends_at);
    offer.longest_timeout = puller->config.longest_timeout;
    /* In this order, a session that is being taken may count as neither, but never as both. */
    offer.most_sessions = puller->taken;
    struct ry_session_load load = ry_session_pool_load(puller->config.pool);

    offer.free_places = load.free_places;
    if (!offer.is_draining)
        offer.most_sessions += load.room;
    return offer;
}

static struct session *find_session(struct ry_session_puller *puller, uint64_t id)
{
    struct session *session;

    HASH_FIND(hh, puller->sessions, &id, sizeof id, session);
    return session;
}

static struct session *open_session(struct ry_session_puller *puller, uint64_t id)
{
    struct session *session = calloc(1, sizeof *session);

    if (session && (session->pooled = ry_session_pool_open(puller->config.pool))) {
        session->id = id;
        session->puller = puller;
        HASH_ADD(hh, puller->sessions, id, sizeof id, session);
        if (RY_HASH_WAS_ADDED(session))
            return session;
        ry_session_pool_close(session->pooled);
    }
    free(session);
    return NULL;
}

static void free_session(struct session *session)
{
    ry_session_pool_close(session->pooled);
    free(session);
}

static void start_run(struct ry_session_puller *puller, const Ry__SessionRun *run)
{
    struct ry_cell cell = {ry_bytes_text(run->code), run->timeout, run->most_output};
    struct session *session = find_session(puller, run->session);

    if (!session && run->is_first)
        session = open_session(puller, run->session);
    if (session && !atomic_exchange(&session->is_running, true))
        ry_session_pool_run(session->pooled, &cell, take_result, session);
    else
        add_result(puller, run->session, true,
                   run->is_first ? RY_STR("out of memory") : RY_STR("it has no such idle session"));
    puller->taken += run->is_first != 0;
}

static void take_work(struct ry_session_puller *puller, const Ry__SessionWork *work)
{
    for (size_t i = 0; i < work->n_closed_sessions; i++) {
        struct session *session = find_session(puller, work->closed_sessions[i]);

        if (session) {
            HASH_DEL(puller->sessions, session);
            free_session(session);
        }
    }
    for (size_t i = 0; i < work->n_runs; i++)
        start_run(puller, work->runs[i]);
}

static void give_up_lease(struct ry_session_puller *puller, const char *reason)
{
    struct session *session = puller->sessions;

    if (session)
        RY_LOG(puller->config.log, RY_WARNING, "closing a manager's python sessions",
               ry_log_text("manager", ry_rpc_client_url(puller->config.client)),
               ry_log_number("sessions", HASH_COUNT(puller->sessions)),
               ry_log_text("reason", reason));
    HASH_CLEAR(hh, puller->sessions);
    for (struct session *next; session; session = next) {
        next = session->hh.next;
        free_session(session);
    }
    puller->taken = 0;
    pthread_mutex_lock(&puller->lock);
    puller->lease = 0;
    puller->has_lost_result = false;
    free_results(&puller->results);
    pthread_mutex_unlock(&puller->lock);
}

static enum ry_code pull_once(struct ry_session_puller *puller, struct ry_arena *arena,
                              struct ry_error *error)
{
    Ry__SessionOffer offer = make_offer(puller, puller->lease);
    struct ry_rpc_request request = {"PullRuns", &offer.base, CALL_TIMEOUT, NULL};
    enum ry_code code;
    const Ry__SessionWork *work = ry_rpc_call(puller->config.client, request, arena, &code, error);

    if (!work)
        return code;
    pthread_mutex_lock(&puller->lock);
    puller->lease = work->lease;
    bool has_lost_result = puller->has_lost_result;

    pthread_mutex_unlock(&puller->lock);
    if (has_lost_result)
        return ry_refuse(error, RY_UNAVAILABLE, "a result did not reach it");
    take_work(puller, work);
    return RY_OK;
}

static void pause_unless_draining(struct ry_session_puller *puller, double seconds)
{
    struct timespec until = ry_timespec(ry_now() + seconds);

    pthread_mutex_lock(&puller->lock);
    if (!isfinite(puller->ends_at))
        pthread_cond_clockwait(&puller->changed, &puller->lock, CLOCK_MONOTONIC, &until);
    pthread_mutex_unlock(&puller->lock);
}

static void stop_reporting(struct ry_session_puller *puller)
{
    pthread_mutex_lock(&puller->lock);
    puller->has_ended = true;
    pthread_cond_broadcast(&puller->changed);
    pthread_mutex_unlock(&puller->lock);
    pthread_join(puller->reporting, NULL);
}

static void *pull(void *opaque)
{
    struct ry_session_puller *puller = opaque;
    struct ry_arena arena = {0};
    struct ry_error error;

    while (!isfinite(puller->ends_at) || (puller->sessions && ry_now() < puller->ends_at)) {
        enum ry_code code = pull_once(puller, &arena, &error);

        ry_arena_reset(&arena);
        if (code) {
            give_up_lease(puller, error.message);
            pause_unless_draining(puller, code == RY_UNAVAILABLE || code == RY_DEADLINE_EXCEEDED
                                              ? RETRY_PAUSE
                                              : REFUSAL_PAUSE);
        }
    }
    give_up_lease(puller, "this verifier is stopping");
    stop_reporting(puller);
    puller->is_over = true;
    ry_arena_free(&arena);
    return NULL;
}

static bool send_report(struct ry_session_puller *puller, uint64_t lease, struct ry_link *results)
{
    Ry__SessionOffer offer = make_offer(puller, lease);
    Ry__SessionReport report = RY__SESSION_REPORT__INIT;
    struct ry_rpc_request request = {"ReportRuns", &report.base, CALL_TIMEOUT, NULL};
    struct ry_arena arena = {0};
    struct ry_error error;
    enum ry_code code;

    report.offer = &offer;
    RY_EACH (struct result, result, results, link) {
        Ry__SessionResult *message = ry_message_add(&ry__session_result__descriptor,
                                                    &report.results, &report.n_results, &arena);

        if (!message)
            break;
        message->session = result->session;
        message->is_outage = result->is_outage;
        message->text = ry_message_bytes((struct ry_str){result->text, result->size});
    }
    bool ok = !arena.failed && ry_rpc_call(puller->config.client, request, &arena, &code, &error);

    ry_arena_free(&arena);
    return ok;
}

static void *report(void *opaque)
{
    struct ry_session_puller *puller = opaque;

    pthread_mutex_lock(&puller->lock);
    while (!puller->has_ended) {
        uint64_t lease = puller->lease;
        struct ry_link results, *link;
        size_t bytes = 0;

        ry_link_init(&results);
        while (bytes < REPORT_BYTES && (link = ry_list_take(&puller->results))) {
            bytes += RY_OWNER(link, struct result, link)->size;
            ry_list_append(&results, link);
        }
        if (ry_link_is_alone(&results)) {
            pthread_cond_wait(&puller->changed, &puller->lock);
            continue;
        }
        pthread_mutex_unlock(&puller->lock);
        bool is_sent = send_report(puller, lease, &results);

        free_results(&results);
        pthread_mutex_lock(&puller->lock);
        puller->has_lost_result |= !is_sent && lease == puller->lease;
    }
    pthread_mutex_unlock(&puller->lock);
    return NULL;
}

struct ry_session_puller *ry_session_puller_start(const struct ry_session_puller_config *config,
                                                  struct ry_error *error)
{
    struct ry_session_puller *puller = ry_allocate(sizeof *puller, error);

    if (!puller)
        return NULL;
    puller->config = *config;
    puller->ends_at = INFINITY;
    pthread_mutex_init(&puller->lock, NULL);
    pthread_cond_init(&puller->changed, NULL);
    ry_link_init(&puller->results);
    if (ry_thread_start(&puller->reporting, report, puller, error)) {
        if (ry_thread_start(&puller->pulling, pull, puller, error))
            return puller;
        stop_reporting(puller);
    }
    free(puller);
    return NULL;
}

void ry_session_puller_drain(struct ry_session_puller *puller, double deadline)
{
    pthread_mutex_lock(&puller->lock);
    puller->ends_at = deadline;
    pthread_cond_broadcast(&puller->changed);
    pthread_mutex_unlock(&puller->lock);
}

bool ry_session_puller_is_over(const struct ry_session_puller *puller)
{
    return !puller || puller->is_over;
}

void ry_session_puller_stop(struct ry_session_puller *puller)
{
    if (!puller)
        return;
    if (!isfinite(puller->ends_at))
        ry_session_puller_drain(puller, 0);
    pthread_join(puller->pulling, NULL);
    free(puller);
}
