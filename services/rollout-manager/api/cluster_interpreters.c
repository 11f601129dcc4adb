/* A verifier holds all of its sessions under one lease, which ends when its connection does, when
 * it falls silent, or when it asks for another. Nothing is sent twice, so no code runs twice in one
 * session. A session's first run waits here until a verifier offers room, and its later runs go to
 * that verifier. Until a run has been answered there is no state to lose, and a session whose
 * verifier fails it is given out again. */
#include "rollout-manager/api/cluster_interpreters.h"

#include "common/base/clock.h"
#include "common/base/hash_table.h"
#include "common/base/random.h"
#include "common/base/thread.h"
#include "common/service/name.h"
#include "common/telemetry/metrics.h"

#include <assert.h>
#include <stdlib.h>

enum { MOST_LEASES = 4096, MOST_STARTS = 3, WORK_BYTES = 8 << 20 };

static const double TICK_PERIOD = 0.1;
static const double LONGEST_PULL = 0.5;

struct lease {
    size_t index; /* Among all. */
    uint64_t id;
    uint32_t peer;
    char verifier[RY_LONGEST_NAME + 1];
    struct ry_rpc_call *pull; /* NULL unless one waits. */
    double seen_at;           /* When its pull last came, or was answered. */

    uint64_t sequence; /* Of the offer that the next four are from. */
    uint64_t most_sessions;
    bool is_draining;
    double longest_timeout;
    int64_t free_places;

    uint64_t given_sessions;
    size_t open_sessions;
    struct ry_link due;      /* Sessions with a run to send. */
    struct ry_link others;   /* Running or idle. */
    struct ry_buffer closed; /* Ids to send. */
};

enum state { UNPLACED, AWAITS_VERIFIER, DUE, RUNNING, IDLE };

struct session {
    struct ry_session_leases *leases;
    enum state state;
    struct ry_link link;
    struct lease *lease; /* From DUE on; and it is then in the table, under a new id each time. */
    uint64_t id;
    UT_hash_handle hh;
    unsigned starts;
    bool has_state;
    double waits_since;
    struct ry_error loss; /* Empty unless it is lost. */

    struct ry_interpreter_order order; /* Its `done` is NULL unless a run is to be answered. */
    struct ry_buffer code;
};

struct ry_session_leases {
    struct ry_dispatcher *dispatcher;
    const struct ry_score_settings *settings;
    const struct ry_log *log;
    struct ry_ticker ticker;

    pthread_mutex_t lock;
    struct lease *all[MOST_LEASES]; /* Visited from the last, so that any may end meanwhile. */
    size_t count;
    struct session *placed;
    struct ry_link waiting; /* Oldest first. */
    uint64_t last_id;
    double offered_at; /* When a verifier that was not draining last had a lease. */
    uint64_t lost_sessions;
};

static void move(struct session *session, enum state state, struct ry_link *list)
{
    session->state = state;
    ry_link_remove(&session->link);
    if (list)
        ry_list_append(list, &session->link);
}

static void answer(struct session *session, bool is_outage, struct ry_str text)
{
    if (session->order.done)
        session->order.done(session->order.owner, is_outage, text);
    session->order.done = NULL;
    ry_buffer_free(&session->code);
}

static void unplace(struct session *session)
{
    struct lease *lease = session->lease;

    if (lease) {
        if (session->state == DUE && !session->has_state)
            lease->given_sessions--;
        else
            ry_buffer_append(&lease->closed,
                             (struct ry_str){(const char *)&session->id, sizeof session->id});
        lease->open_sessions--;
        HASH_DEL(session->leases->placed, session);
    }
    session->lease = NULL;
    move(session, UNPLACED, NULL);
}

static void await_verifier(struct session *session)
{
    session->waits_since = ry_now();
    move(session, AWAITS_VERIFIER, &session->leases->waiting);
}

static void lose(struct session *session, const struct ry_error *reason)
{
    unplace(session);
    session->loss = *reason;
    session->leases->lost_sessions++;
    answer(session, true, ry_str_of(session->loss.message));
}

static void lose_or_restart(struct session *session, struct ry_str cause)
{
    struct ry_error reason;

    if (!session->has_state && session->starts < MOST_STARTS) {
        unplace(session);
        await_verifier(session);
        return;
    }
    ry_fail(&reason, "the python session on %s is lost: %.*s", session->lease->verifier,
            RY_STR_ARG(ry_str_clip(cause, sizeof reason.message / 2)));
    lose(session, &reason);
}

static void end_lease(struct ry_session_leases *leases, struct lease *lease, const char *cause)
{
    if (lease->open_sessions)
        RY_LOG(leases->log, RY_WARNING, "python sessions lost their verifier",
               ry_log_text("verifier", lease->verifier),
               ry_log_number("sessions", (double)lease->open_sessions),
               ry_log_text("reason", cause));
    RY_EACH (struct session, session, &lease->others, link)
        lose_or_restart(session, ry_str_of(cause));
    RY_EACH (struct session, session, &lease->due, link)
        lose_or_restart(session, ry_str_of(cause));
    if (lease->pull)
        ry_rpc_refuse(lease->pull, RY_UNAVAILABLE, cause);
    leases->all[lease->index] = leases->all[--leases->count];
    leases->all[lease->index]->index = lease->index;
    ry_buffer_free(&lease->closed);
    free(lease);
}

static void answer_pull(struct lease *lease)
{
    Ry__SessionWork work = RY__SESSION_WORK__INIT;
    size_t bytes = 0;

    work.lease = lease->id;
    work.closed_sessions = (void *)lease->closed.data;
    work.n_closed_sessions = lease->closed.size / sizeof(uint64_t);
    RY_EACH (struct session, session, &lease->due, link) {
        Ry__SessionRun *run = bytes < WORK_BYTES
                                  ? ry_message_add(&ry__session_run__descriptor, &work.runs,
                                                   &work.n_runs, ry_rpc_arena(lease->pull))
                                  : NULL;

        if (!run)
            break;
        run->session = session->id;
        run->is_first = !session->has_state;
        run->code = ry_message_bytes(ry_buffer_text(&session->code));
        run->timeout = session->order.timeout;
        run->most_output = session->order.most_output;
        bytes += session->code.size;
        session->starts += !session->has_state;
        move(session, RUNNING, &lease->others);
    }
    ry_rpc_reply(lease->pull, &work.base);
    ry_buffer_clear(&lease->closed);
    lease->pull = NULL;
    lease->seen_at = ry_now();
}

static uint64_t room_of(const struct lease *lease)
{
    return lease->is_draining || lease->most_sessions < lease->given_sessions
               ? 0
               : lease->most_sessions - lease->given_sessions;
}

/* Room stands for idle CPUs, and few sessions for free memory. NULL if none has room. */
static struct lease *choose_lease(struct ry_session_leases *leases)
{
    struct lease *best = NULL;

    for (size_t i = leases->count; i-- > 0;) {
        struct lease *lease = leases->all[i];

        if (room_of(lease) &&
            (!best || room_of(lease) > room_of(best) ||
             (room_of(lease) == room_of(best) && lease->open_sessions < best->open_sessions)))
            best = lease;
    }
    return best;
}

static void place(struct session *session, struct lease *lease)
{
    session->id = ++session->leases->last_id;
    HASH_ADD(hh, session->leases->placed, id, sizeof session->id, session);
    if (!RY_HASH_WAS_ADDED(session)) {
        lose(session, &(struct ry_error){"out of memory"});
        return;
    }
    session->lease = lease;
    lease->given_sessions++;
    lease->open_sessions++;
    move(session, DUE, &lease->due);
}

/* Every change ends with this. */
static void send_and_unlock(struct ry_session_leases *leases)
{
    RY_EACH (struct session, session, &leases->waiting, link) {
        struct lease *lease = choose_lease(leases);

        if (!lease)
            break;
        place(session, lease);
    }
    for (size_t i = leases->count; i-- > 0;) {
        struct lease *lease = leases->all[i];

        if (lease->closed.failed)
            end_lease(leases, lease, "the manager is out of memory");
        else if (lease->pull && (lease->closed.size || !ry_link_is_alone(&lease->due)))
            answer_pull(lease);
    }
    pthread_mutex_unlock(&leases->lock);
}

static void end_leases_of(struct ry_session_leases *leases, uint32_t peer, const char *cause)
{
    for (size_t i = leases->count; i-- > 0;)
        if (leases->all[i]->peer == peer)
            end_lease(leases, leases->all[i], cause);
}

static struct lease *new_lease(struct ry_session_leases *leases, const char *verifier,
                               uint32_t peer)
{
    end_leases_of(leases, peer, "the verifier lost touch with this manager");
    struct lease *lease = leases->count < MOST_LEASES ? calloc(1, sizeof *lease) : NULL;

    if (!lease)
        return NULL;
    lease->id = ry_random() | 1; /* So that none from before a restart is known. */
    lease->peer = peer;
    snprintf(lease->verifier, sizeof lease->verifier, "%s", verifier);
    ry_link_init(&lease->due);
    ry_link_init(&lease->others);
    lease->index = leases->count++;
    leases->all[lease->index] = lease;
    return lease;
}

static struct lease *find_lease(struct ry_session_leases *leases, uint64_t id, uint32_t peer)
{
    for (size_t i = leases->count; i-- > 0;)
        if (leases->all[i]->id == id && leases->all[i]->peer == peer)
            return leases->all[i];
    return NULL;
}

static void take_offer(struct lease *lease, const Ry__SessionOffer *offer)
{
    if (offer->sequence < lease->sequence)
        return;
    lease->sequence = offer->sequence;
    lease->most_sessions = offer->most_sessions;
    lease->is_draining = offer->is_draining;
    lease->longest_timeout = offer->longest_timeout;
    lease->free_places = offer->free_places;
}

static void handle_pull(void *context, const Ry__SessionOffer *offer, struct ry_rpc_call *call)
{
    struct ry_session_leases *leases = context;

    pthread_mutex_lock(&leases->lock);
    struct lease *lease = offer->lease ? find_lease(leases, offer->lease, ry_rpc_peer(call))
                                       : new_lease(leases, offer->verifier, ry_rpc_peer(call));

    if (lease && !lease->pull) {
        take_offer(lease, offer);
        lease->pull = call;
        lease->seen_at = ry_now();
    } else {
        ry_rpc_refuse(call, RY_UNAVAILABLE, "the manager has no such lease of sessions");
    }
    send_and_unlock(leases);
}

static void take_result(struct ry_session_leases *leases, const struct lease *lease,
                        const Ry__SessionResult *result)
{
    struct session *session;

    HASH_FIND(hh, leases->placed, &result->session, sizeof result->session, session);
    if (!session || session->lease != lease || session->state != RUNNING)
        return;
    if (result->is_outage) {
        lose_or_restart(session, ry_bytes_text(result->text));
        return;
    }
    session->has_state = true;
    session->state = IDLE;
    answer(session, false, ry_str_clip(ry_bytes_text(result->text), session->order.most_output));
}

static void handle_report(void *context, const Ry__SessionReport *report, struct ry_rpc_call *call)
{
    struct ry_session_leases *leases = context;
    Ry__Empty empty = RY__EMPTY__INIT;

    pthread_mutex_lock(&leases->lock);
    struct lease *lease =
        report->offer ? find_lease(leases, report->offer->lease, ry_rpc_peer(call)) : NULL;

    if (lease) {
        take_offer(lease, report->offer);
        for (size_t i = 0; i < report->n_results; i++)
            take_result(leases, lease, report->results[i]);
        ry_rpc_reply(call, &empty.base);
    } else {
        ry_rpc_refuse(call, RY_UNAVAILABLE, "the manager has no such lease of sessions");
    }
    send_and_unlock(leases);
}

static void handle_disconnect(void *context, uint32_t peer)
{
    struct ry_session_leases *leases = context;

    pthread_mutex_lock(&leases->lock);
    end_leases_of(leases, peer, "the verifier has gone");
    send_and_unlock(leases);
}

/* A session waits for any time behind others, but not for a verifier that never comes. */
static void expire_waits(struct ry_session_leases *leases, double now)
{
    double patience = leases->settings->max_wait;
    struct ry_error reason;

    if (now - leases->offered_at <= patience)
        return;
    ry_fail(&reason, "no reward-verifier with --allow-code has answered for %g s; see /health",
            patience);
    RY_EACH (struct session, session, &leases->waiting, link)
        if (now - session->waits_since > patience)
            lose(session, &reason);
}

static void tick(void *context)
{
    struct ry_session_leases *leases = context;

    pthread_mutex_lock(&leases->lock);
    double now = ry_now();

    for (size_t i = leases->count; i-- > 0;) {
        struct lease *lease = leases->all[i];

        if (!lease->is_draining)
            leases->offered_at = now;
        if (lease->pull && now - lease->seen_at > LONGEST_PULL)
            answer_pull(lease);
        else if (!lease->pull && now - lease->seen_at > leases->settings->lease)
            end_lease(leases, lease, "the verifier has fallen silent");
    }
    expire_waits(leases, now);
    send_and_unlock(leases);
}

static bool check(void *context, double timeout, struct ry_error *error)
{
    struct ry_session_leases *leases = context;
    struct ry_dispatcher_load load = ry_dispatcher_load(leases->dispatcher);
    bool ok = !load.verifiers || load.code_verifiers ||
              ry_fail(error, "the tool python runs the model's code, which needs a reward-verifier "
                             "with --allow-code");

    pthread_mutex_lock(&leases->lock);
    for (size_t i = leases->count; i-- > 0;) {
        const struct lease *lease = leases->all[i];

        if (timeout > lease->longest_timeout && !lease->is_draining)
            ok = ry_fail(error, "a tool_timeout of %g s is above the %g s of --code-max-time on %s",
                         timeout, lease->longest_timeout, lease->verifier);
    }
    pthread_mutex_unlock(&leases->lock);
    return ok;
}

static void *open_session(void *leases)
{
    struct session *session = calloc(1, sizeof *session);

    if (!session)
        return NULL;
    session->leases = leases;
    ry_link_init(&session->link);
    return session;
}

static void run(void *state, const struct ry_interpreter_order *order)
{
    struct session *session = state;

    pthread_mutex_lock(&session->leases->lock);
    assert(!session->order.done);
    session->order = *order;
    ry_buffer_append(&session->code, order->code);
    if (*session->loss.message)
        answer(session, true, ry_str_of(session->loss.message));
    else if (session->code.failed)
        lose(session, &(struct ry_error){"out of memory"});
    else if (session->lease)
        move(session, DUE, &session->lease->due);
    else
        await_verifier(session);
    send_and_unlock(session->leases);
}

/* False without verifiers, as no close would then help. */
static bool are_all_full(const struct ry_session_leases *leases)
{
    for (size_t i = leases->count; i-- > 0;)
        if (!leases->all[i]->is_draining && leases->all[i]->free_places > 0)
            return false;
    return leases->count > 0;
}

static bool lacks_place(void *state)
{
    struct session *session = state;

    pthread_mutex_lock(&session->leases->lock);
    bool lacks = session->state == AWAITS_VERIFIER
                     ? are_all_full(session->leases)
                     : session->state == RUNNING && session->lease->free_places < 0;

    pthread_mutex_unlock(&session->leases->lock);
    return lacks;
}

static void close_session(void *state)
{
    struct session *session = state;

    pthread_mutex_lock(&session->leases->lock);
    unplace(session);
    send_and_unlock(session->leases);
    ry_buffer_free(&session->code);
    free(session);
}

struct ry_session_leases *ry_session_leases_start(struct ry_dispatcher *dispatcher,
                                                  const struct ry_score_settings *settings,
                                                  const struct ry_log *log, struct ry_error *error)
{
    static const struct ry_session_handlers handlers = {handle_pull, handle_report,
                                                        handle_disconnect};
    struct ry_session_leases *leases = ry_allocate(sizeof *leases, error);

    if (!leases)
        return NULL;
    *leases =
        (struct ry_session_leases){.dispatcher = dispatcher, .settings = settings, .log = log};
    pthread_mutex_init(&leases->lock, NULL);
    ry_link_init(&leases->waiting);
    ry_ticker_init(&leases->ticker, tick, leases, TICK_PERIOD);
    if (!ry_ticker_start(&leases->ticker, error)) {
        free(leases);
        return NULL;
    }
    ry_dispatcher_pass_sessions(dispatcher, &handlers, leases);
    return leases;
}

struct ry_interpreter_source ry_cluster_interpreters(struct ry_session_leases *leases)
{
    return (struct ry_interpreter_source){.check = check,
                                          .open = open_session,
                                          .run = run,
                                          .lacks_place = lacks_place,
                                          .close = close_session,
                                          .context = leases};
}

void ry_session_leases_write_metrics(struct ry_session_leases *leases, struct ry_buffer *out)
{
    pthread_mutex_lock(&leases->lock);
    ry_metric(out, "leased_python_sessions", "Sessions of the python tool that verifiers hold.",
              HASH_COUNT(leases->placed));
    ry_metric(out, "waiting_python_sessions", "Sessions that wait for room on a verifier.",
              (double)ry_list_length(&leases->waiting));
    ry_metric(out, "lost_python_sessions_total", "Sessions that ended in an outage.",
              (double)leases->lost_sessions);
    pthread_mutex_unlock(&leases->lock);
}

void ry_session_leases_stop(struct ry_session_leases *leases)
{
    if (!leases)
        return;
    ry_dispatcher_pass_sessions(leases->dispatcher, NULL, NULL);
    ry_ticker_stop(&leases->ticker);
    assert(!leases->placed && ry_link_is_alone(&leases->waiting));
    while (leases->count)
        end_lease(leases, leases->all[leases->count - 1], "the manager is stopping");
    pthread_mutex_destroy(&leases->lock);
    free(leases);
}
