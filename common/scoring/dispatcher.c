#include "common/scoring/dispatcher.h"

#include "common/base/clock.h"
#include "common/base/random.h"
#include "common/base/thread.h"
#include "common/telemetry/metrics.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_PULLS = 16384, MOST_WORKERS = 4096, MOST_CHUNKS_AT_ONCE = 64 };

/* A larger shared part is worth a round trip, so that it is sent to a verifier only once. */
enum { LARGEST_INLINE_PART = 32 * 1024 };

static const double TICK_PERIOD = 0.05;

/* Short, so that a frozen verifier's pulls are soon gone, and a draining one's soon answered. */
static const double LONGEST_PULL = 0.5;
static const double LONGEST_ABSENCE = 5;

/* Small requests share a reply, up to about the cost of the round trip. */
static const double SHARED_SECONDS = 0.0005;

/* Lives in its call's arena. */
struct pull {
    struct ry_link link;
    struct ry_rpc_call *call;
    uint32_t worker;
    enum ry_lane lane;
    double asked_at;
};

struct worker {
    uint32_t id;
    double seen_at;
    bool allows_code;
};

struct ry_dispatcher {
    Ry__Dispatcher_Service service;
    struct ry_rpc_server *server;
    const struct ry_log *log;
    struct ry_ticker ticker;

    pthread_mutex_t lock;
    struct ry_queue queue;
    struct ry_link pulls[RY_LANE_COUNT]; /* Oldest first. */
    size_t pull_count;
    struct worker workers[MOST_WORKERS];
    size_t worker_count;
    struct ry_result_totals results;
    uint64_t abandoned_rows;
    uint64_t fetched_bytes;
    ry_question_taker *take_question;
    void *question_context;
    bool is_closed;

    pthread_mutex_t session_lock; /* Apart, so that no row waits for a session. */
    const struct ry_session_handlers *session_handlers;
    void *session_context;
};

/* The key is random, as verifiers keep parts from other managers and from earlier runs. */
static void add_shared(Ry__Record *record, struct ry_blob *shared)
{
    if (ry_blob_text(shared).size <= LARGEST_INLINE_PART) {
        record->shared = ry_message_bytes(ry_blob_text(shared));
        return;
    }
    while (!shared->key)
        shared->key = ry_random();
    record->shared_key = shared->key;
}

static void add_chunk(Ry__Work *work, const struct ry_chunk *chunk, struct ry_arena *arena)
{
    const struct ry_batch *batch = &chunk->queued->batch;
    const struct ry_record *records = batch->records + chunk->first;
    Ry__Chunk *message =
        ry_message_add(&ry__chunk__descriptor, &work->chunks, &work->n_chunks, arena);

    if (!message)
        return;
    message->id = chunk->id;
    message->request_id = ry_message_text(chunk->submission->request_id);
    message->scoring = (Ry__Scoring *)chunk->submission->scoring;
    message->text = ry_message_bytes(ry_chunk_text(chunk));
    message->first_index = batch->first_index + chunk->first;
    message->is_abandoned = ry_chunk_is_abandoned(chunk);
    message->is_of_job = chunk->submission->is_job;
    for (size_t i = 0; i < chunk->count; i++) {
        Ry__Record *record =
            ry_message_add(&ry__record__descriptor, &message->records, &message->n_records, arena);

        if (!record)
            return;
        record->start = records[i].start - records[0].start;
        record->size = records[i].size;
        record->line = records[i].line;
        record->problem = ry_message_text(records[i].problem ? records[i].problem : "");
        if (batch->shared)
            add_shared(record, batch->shared[chunk->first + i]);
    }
}

static void answer_pull(struct ry_dispatcher *dispatcher, struct pull *pull, Ry__Work *work)
{
    ry_link_remove(&pull->link);
    dispatcher->pull_count--;
    work->backlog = dispatcher->queue.waiting_rows;
    work->lanes = ry_queue_served_lanes(&dispatcher->queue, ry_now());
    ry_rpc_reply(pull->call, &work->base);
}

static void dismiss(struct ry_dispatcher *dispatcher, struct pull *pull)
{
    Ry__Work nothing = RY__WORK__INIT;

    answer_pull(dispatcher, pull, &nothing);
}

/* It goes on waiting if there is nothing for it. */
static void serve_pull(struct ry_dispatcher *dispatcher, struct pull *pull, double now)
{
    Ry__Work work = RY__WORK__INIT;
    const struct ry_chunk *chunk;
    double seconds = 0;
    size_t bytes = 0;

    /* A reply's results come back together, so a job's costly row has a reply to itself. */
    bool goes_alone =
        pull->lane != RY_LANE_QUICK && dispatcher->queue.lanes[pull->lane].waiting_job_rows;
    size_t most = goes_alone ? 1 : MOST_CHUNKS_AT_ONCE;

    for (size_t count = 0; count < most && seconds < SHARED_SECONDS && bytes < RY_CHUNK_BYTES / 2 &&
                           (chunk = ry_queue_lease(&dispatcher->queue, pull->lane, pull->worker,
                                                   pull->asked_at, now));
         count++) {
        add_chunk(&work, chunk, ry_rpc_arena(pull->call));
        seconds += chunk->expected_seconds;
        bytes += ry_chunk_size(chunk);
    }
    if (work.n_chunks)
        answer_pull(dispatcher, pull, &work);
}

/* With no rows waiting there can still be stragglers to copy, which the ticks look for. */
static void serve_pulls(struct ry_dispatcher *dispatcher, bool seeks_stragglers)
{
    double now = ry_now();

    for (enum ry_lane lane = 0; lane < RY_LANE_COUNT; lane++) {
        RY_EACH (struct pull, pull, &dispatcher->pulls[lane], link) {
            if (!dispatcher->queue.lanes[lane].waiting_rows && !seeks_stragglers)
                break;
            serve_pull(dispatcher, pull, now);
        }
    }
}

/* Those of `worker`, and those that came before `oldest` or whose caller will soon give up. */
static void dismiss_pulls(struct ry_dispatcher *dispatcher, uint32_t worker, double oldest)
{
    double soon = ry_now() + 2 * TICK_PERIOD;

    for (enum ry_lane lane = 0; lane < RY_LANE_COUNT; lane++)
        RY_EACH (struct pull, pull, &dispatcher->pulls[lane], link)
            if (pull->worker == worker || pull->asked_at < oldest ||
                ry_rpc_deadline(pull->call) < soon)
                dismiss(dispatcher, pull);
}

static void see_worker(struct ry_dispatcher *dispatcher, uint32_t id,
                       const Ry__PullRequest *request, double now)
{
    size_t index = 0;

    while (index < dispatcher->worker_count && dispatcher->workers[index].id != id)
        index++;
    if (index == MOST_WORKERS)
        return;
    if (index == dispatcher->worker_count) {
        dispatcher->worker_count++;
        RY_LOG(dispatcher->log, RY_DEBUG, "a verifier asks for work",
               ry_log_text("verifier", request->verifier));
    }
    dispatcher->workers[index] = (struct worker){id, now, request->allows_code};
}

static void forget_workers(struct ry_dispatcher *dispatcher, uint32_t id, double oldest)
{
    for (size_t i = dispatcher->worker_count; i-- > 0;)
        if (dispatcher->workers[i].id == id || dispatcher->workers[i].seen_at < oldest)
            dispatcher->workers[i] = dispatcher->workers[--dispatcher->worker_count];
}

static void take_result(struct ry_dispatcher *dispatcher, const Ry__ChunkResult *result, double now)
{
    struct ry_submission *submission = ry_queue_complete(&dispatcher->queue, result, now);

    if (!submission)
        return;
    for (size_t i = 0; i < ry_min(result->n_status_counts, RY_STATUS_COUNT); i++)
        dispatcher->results.rows[i] += result->status_counts[i];
    dispatcher->results.unrewarded_rows += result->unrewarded_rows;
    if (isfinite(dispatcher->results.reward_sum + result->reward_sum))
        dispatcher->results.reward_sum += result->reward_sum;
    submission->wake(submission->owner);
}

static void handle_pull(Ry__Dispatcher_Service *service, const Ry__PullRequest *request,
                        Ry__Work_Closure reply, void *call)
{
    struct ry_dispatcher *dispatcher = RY_OWNER(service, struct ry_dispatcher, service);
    struct pull *pull = ry_arena_alloc(ry_rpc_arena(call), sizeof *pull);
    double now = ry_now();

    (void)reply;
    pthread_mutex_lock(&dispatcher->lock);
    for (size_t i = 0; i < request->n_results; i++)
        take_result(dispatcher, request->results[i], now);
    if (request->lane >= RY_LANE_COUNT) {
        ry_rpc_refuse(call, RY_INVALID_ARGUMENT, "this manager has no such lane");
    } else if (!pull || dispatcher->is_closed || dispatcher->pull_count == MOST_PULLS) {
        ry_rpc_refuse(call, RY_UNAVAILABLE, "no more pulls are taken now");
    } else {
        *pull = (struct pull){
            .call = call, .worker = ry_rpc_peer(call), .lane = request->lane, .asked_at = now};
        ry_list_append(&dispatcher->pulls[pull->lane], &pull->link);
        dispatcher->pull_count++;
        see_worker(dispatcher, pull->worker, request, now);
        if (request->wants_work)
            serve_pull(dispatcher, pull, now);
        else
            dismiss(dispatcher, pull);
    }
    serve_pulls(dispatcher, false);
    pthread_mutex_unlock(&dispatcher->lock);
}

static void handle_renew(Ry__Dispatcher_Service *service, const Ry__Activity *activity,
                         Ry__Empty_Closure reply, void *call)
{
    struct ry_dispatcher *dispatcher = RY_OWNER(service, struct ry_dispatcher, service);
    Ry__Empty empty = RY__EMPTY__INIT;

    pthread_mutex_lock(&dispatcher->lock);
    ry_queue_renew(&dispatcher->queue, ry_rpc_peer(call), activity, ry_now());
    pthread_mutex_unlock(&dispatcher->lock);
    reply(&empty, call);
}

static void handle_get_shared(Ry__Dispatcher_Service *service, const Ry__SharedRequest *request,
                              Ry__Document_Closure reply, void *call)
{
    struct ry_dispatcher *dispatcher = RY_OWNER(service, struct ry_dispatcher, service);
    Ry__Document document = RY__DOCUMENT__INIT;

    pthread_mutex_lock(&dispatcher->lock);
    struct ry_blob *shared = ry_queue_shared(&dispatcher->queue, request->chunk, request->record);

    if (shared)
        dispatcher->fetched_bytes += ry_blob_retain(shared)->size;
    pthread_mutex_unlock(&dispatcher->lock);
    document.json = ry_message_bytes(ry_blob_text(shared));
    if (shared)
        reply(&document, call);
    else
        ry_rpc_refuse(call, RY_ABSENT, "no such row is leased");
    ry_blob_release(shared);
}

static void handle_try(Ry__Dispatcher_Service *service, const Ry__Document *trial,
                       Ry__Document_Closure reply, void *call)
{
    struct ry_dispatcher *dispatcher = RY_OWNER(service, struct ry_dispatcher, service);

    (void)reply;
    pthread_mutex_lock(&dispatcher->lock);
    if (dispatcher->take_question)
        dispatcher->take_question(dispatcher->question_context, trial, call);
    else
        ry_rpc_refuse(call, RY_UNAVAILABLE, "no manager answers here now");
    pthread_mutex_unlock(&dispatcher->lock);
}

static void handle_get_overview(Ry__Dispatcher_Service *service, const Ry__Empty *nothing,
                                Ry__Document_Closure reply, void *call)
{
    (void)nothing;
    handle_try(service, NULL, reply, call);
}

static void handle_pull_runs(Ry__Dispatcher_Service *service, const Ry__SessionOffer *offer,
                             Ry__SessionWork_Closure reply, void *call)
{
    struct ry_dispatcher *dispatcher = RY_OWNER(service, struct ry_dispatcher, service);

    (void)reply;
    pthread_mutex_lock(&dispatcher->session_lock);
    if (dispatcher->session_handlers)
        dispatcher->session_handlers->pull(dispatcher->session_context, offer, call);
    else
        ry_rpc_refuse(call, RY_UNAVAILABLE, "no manager answers here now");
    pthread_mutex_unlock(&dispatcher->session_lock);
}

static void handle_report_runs(Ry__Dispatcher_Service *service, const Ry__SessionReport *report,
                               Ry__Empty_Closure reply, void *call)
{
    struct ry_dispatcher *dispatcher = RY_OWNER(service, struct ry_dispatcher, service);

    (void)reply;
    pthread_mutex_lock(&dispatcher->session_lock);
    if (dispatcher->session_handlers)
        dispatcher->session_handlers->report(dispatcher->session_context, report, call);
    else
        ry_rpc_refuse(call, RY_UNAVAILABLE, "no manager answers here now");
    pthread_mutex_unlock(&dispatcher->session_lock);
}

static void handle_disconnect(ProtobufCService *service, uint32_t worker)
{
    struct ry_dispatcher *dispatcher = RY_OWNER(service, struct ry_dispatcher, service);

    pthread_mutex_lock(&dispatcher->lock);
    forget_workers(dispatcher, worker, -INFINITY);
    dismiss_pulls(dispatcher, worker, -INFINITY);
    ry_queue_lose_worker(&dispatcher->queue, worker, ry_now());
    serve_pulls(dispatcher, false);
    pthread_mutex_unlock(&dispatcher->lock);
    pthread_mutex_lock(&dispatcher->session_lock);
    if (dispatcher->session_handlers)
        dispatcher->session_handlers->disconnect(dispatcher->session_context, worker);
    pthread_mutex_unlock(&dispatcher->session_lock);
}

static void log_loss(void *opaque, const struct ry_chunk *chunk)
{
    struct ry_dispatcher *dispatcher = opaque;
    const struct ry_batch *batch = &chunk->queued->batch;
    bool is_abandoned = chunk->losses == RY_LOSSES_TO_ABANDON;

    dispatcher->abandoned_rows += is_abandoned;
    RY_LOG(dispatcher->log, is_abandoned ? RY_FAILURE : RY_WARNING,
           is_abandoned ? "a row keeps killing or hanging verifiers, and becomes an error"
                        : "rows lost their verifier, and go out again",
           ry_log_text("request_id", chunk->submission->request_id),
           ry_log_number("line", (double)batch->records[chunk->first].line),
           ry_log_number("rows", (double)chunk->count), ry_log_number("losses", chunk->losses));
}

static void tick(void *opaque)
{
    struct ry_dispatcher *dispatcher = opaque;
    double now = ry_now();

    pthread_mutex_lock(&dispatcher->lock);
    forget_workers(dispatcher, 0, now - LONGEST_ABSENCE);
    dismiss_pulls(dispatcher, 0, now - LONGEST_PULL);
    ry_queue_expire(&dispatcher->queue, now);
    serve_pulls(dispatcher, !ry_link_is_alone(&dispatcher->queue.leased));
    pthread_mutex_unlock(&dispatcher->lock);
}

struct ry_dispatcher *ry_dispatcher_start(struct ry_rpc_server_config rpc, double lease_seconds,
                                          struct ry_error *error)
{
    struct ry_dispatcher *dispatcher = ry_allocate(sizeof *dispatcher, error);

    if (!dispatcher)
        return NULL;
    dispatcher->service = (Ry__Dispatcher_Service)RY__DISPATCHER__INIT(handle_);
    dispatcher->log = rpc.log;
    pthread_mutex_init(&dispatcher->lock, NULL);
    pthread_mutex_init(&dispatcher->session_lock, NULL);
    for (enum ry_lane lane = 0; lane < RY_LANE_COUNT; lane++)
        ry_link_init(&dispatcher->pulls[lane]);
    ry_queue_init(&dispatcher->queue, lease_seconds, ry_random());
    dispatcher->queue.on_loss = log_loss;
    dispatcher->queue.context = dispatcher;
    ry_ticker_init(&dispatcher->ticker, tick, dispatcher, TICK_PERIOD);
    rpc.service = &dispatcher->service.base;
    rpc.max_request = RY_MAX_MESSAGE_SIZE;
    rpc.threads = 2;
    rpc.on_disconnect = handle_disconnect;
    if ((dispatcher->server = ry_rpc_server_start(&rpc, error)) &&
        ry_ticker_start(&dispatcher->ticker, error))
        return dispatcher;
    ry_dispatcher_free(dispatcher);
    return NULL;
}

unsigned ry_dispatcher_port(const struct ry_dispatcher *dispatcher)
{
    return ry_rpc_server_port(dispatcher->server);
}

void ry_dispatcher_pass_questions(struct ry_dispatcher *dispatcher, ry_question_taker *take,
                                  void *context)
{
    pthread_mutex_lock(&dispatcher->lock);
    dispatcher->take_question = take;
    dispatcher->question_context = context;
    pthread_mutex_unlock(&dispatcher->lock);
}

void ry_dispatcher_pass_sessions(struct ry_dispatcher *dispatcher,
                                 const struct ry_session_handlers *handlers, void *context)
{
    pthread_mutex_lock(&dispatcher->session_lock);
    dispatcher->session_handlers = handlers;
    dispatcher->session_context = context;
    pthread_mutex_unlock(&dispatcher->session_lock);
}

bool ry_dispatcher_add(struct ry_dispatcher *dispatcher, struct ry_submission *submission,
                       struct ry_batch *batch)
{
    pthread_mutex_lock(&dispatcher->lock);
    bool is_added = ry_queue_add(&dispatcher->queue, submission, batch, ry_now());

    serve_pulls(dispatcher, false);
    pthread_mutex_unlock(&dispatcher->lock);
    return is_added;
}

struct ry_submission_progress ry_dispatcher_poll(struct ry_dispatcher *dispatcher,
                                                 struct ry_submission *submission,
                                                 struct ry_buffer *out)
{
    pthread_mutex_lock(&dispatcher->lock);
    struct ry_submission_progress progress = {
        .open_rows = submission->open_rows,
        .open_bytes = submission->open_bytes,
        .done_rows = submission->done_rows,
        .progress_at = ry_queue_progress_at(&dispatcher->queue, submission),
        .unattended_seconds = ry_queue_unattended_seconds(&dispatcher->queue, submission, ry_now()),
        .code = submission->code};

    if (out)
        ry_submission_collect(submission, out);
    pthread_mutex_unlock(&dispatcher->lock);
    return progress;
}

struct ry_result_list ry_dispatcher_take_results(struct ry_dispatcher *dispatcher,
                                                 struct ry_submission *submission)
{
    pthread_mutex_lock(&dispatcher->lock);
    struct ry_result_list results = ry_submission_take_results(submission);

    pthread_mutex_unlock(&dispatcher->lock);
    return results;
}

void ry_dispatcher_remove(struct ry_dispatcher *dispatcher, struct ry_submission *submission)
{
    pthread_mutex_lock(&dispatcher->lock);
    ry_queue_remove(&dispatcher->queue, submission);
    pthread_mutex_unlock(&dispatcher->lock);
}

struct ry_dispatcher_load ry_dispatcher_load(struct ry_dispatcher *dispatcher)
{
    pthread_mutex_lock(&dispatcher->lock);
    struct ry_dispatcher_load load = {dispatcher->worker_count, dispatcher->queue.waiting_rows,
                                      .results = dispatcher->results};

    for (enum ry_lane lane = 0; lane < RY_LANE_COUNT; lane++)
        load.waiting_by_lane[lane] = dispatcher->queue.lanes[lane].waiting_rows;
    for (size_t i = 0; i < dispatcher->worker_count; i++)
        load.code_verifiers += dispatcher->workers[i].allows_code;
    pthread_mutex_unlock(&dispatcher->lock);
    return load;
}

void ry_dispatcher_write_metrics(struct ry_dispatcher *dispatcher, struct ry_buffer *out)
{
    pthread_mutex_lock(&dispatcher->lock);
    ry_metric(out, "verifiers", "Verifiers that ask for work.", (double)dispatcher->worker_count);
    ry_metric_heading(out, "results_total", "Results that verifiers gave, each row once.");
    for (enum ry_status status = 0; status < RY_STATUS_COUNT; status++)
        ry_metric_sample(out, "results_total", "status", ry_status_name(status),
                         (double)dispatcher->results.rows[status]);
    ry_metric(out, "unrewarded_rows_total",
              "Results, other than errors, with a reward of 0 or less.",
              (double)dispatcher->results.unrewarded_rows);
    ry_metric(out, "summed_reward", "All results' rewards added up. Negative ones make it fall.",
              dispatcher->results.reward_sum);
    ry_metric_heading(out, "waiting_rows", "Rows that wait for a verifier, by lane.");
    for (enum ry_lane lane = 0; lane < RY_LANE_COUNT; lane++)
        ry_metric_sample(out, "waiting_rows", "lane", ry_lane_name(lane),
                         (double)dispatcher->queue.lanes[lane].waiting_rows);
    ry_metric(out, "leased_chunks", "Chunks that verifiers hold.",
              (double)ry_list_length(&dispatcher->queue.leased));
    ry_metric(out, "lost_leases_total", "Chunks whose verifier died or fell silent.",
              (double)dispatcher->queue.lost_leases);
    ry_metric(out, "second_copies_total", "Slow chunks that were also given to another verifier.",
              (double)dispatcher->queue.second_copies);
    ry_metric(out, "abandoned_rows_total",
              "Rows that became errors as they kept killing verifiers.",
              (double)dispatcher->abandoned_rows);
    ry_metric(out, "fetched_gold_bytes_total",
              "Bytes of jobs' large golds and prompts that verifiers fetched.",
              (double)dispatcher->fetched_bytes);
    pthread_mutex_unlock(&dispatcher->lock);
}

void ry_dispatcher_close(struct ry_dispatcher *dispatcher)
{
    pthread_mutex_lock(&dispatcher->lock);
    dispatcher->is_closed = true;
    dismiss_pulls(dispatcher, 0, INFINITY);
    pthread_mutex_unlock(&dispatcher->lock);
}

void ry_dispatcher_free(struct ry_dispatcher *dispatcher)
{
    if (!dispatcher)
        return;
    ry_ticker_stop(&dispatcher->ticker);
    ry_dispatcher_close(dispatcher);
    ry_rpc_server_stop(dispatcher->server);
    free(dispatcher);
}
