#include "common/scoring/score_routes.h"

#include "common/base/clock.h"
#include "common/rows/json_split.h"
#include "common/rows/scored.h"
#include "common/scoring/trainer_urls/reward_url.h"
#include "common/telemetry/metrics.h"

#include <math.h>
#include <stdlib.h>

enum {
    ROW_WEIGHT = 256, /* What a row's record and result take, beside its text. */
    LEAST_ROOM = 8 * 1024 * 1024,
    SEGMENT_BYTES = RY_CHUNK_BYTES - 64 * 1024, /* With the piece that ends it, still one chunk. */
    STREAM_WINDOW = 16 * 1024 * 1024,
    LARGEST_CHECKED_STREAM = 1024 * 1024,
    SHORTCUT_ROWS = 4,
    SHORTCUT_BYTES = 128 * 1024,
};

static const double LONGEST_GATHERING = 0.05;
static const double LONGEST_WAIT_FOR_ROOM = 8; /* verl waits at least 10 s for a reply. */

struct client {
    struct ry_score_routes *routes;
    struct ry_http_call *call;
    bool is_stream;
    bool is_uploaded;
    bool has_given_up;
    bool is_turned_away; /* Its body is dropped, and its refusal is put off. */
    struct ry_score_request request;
    struct ry_reward_url url; /* Without a trainer for /v1/score. */
    struct ry_json_splitter splitter;
    struct ry_batch batch; /* What has come in, but is not yet in the submission. */
    struct ry_submission submission;
    struct ry_submission_progress progress;
    uint64_t rows; /* In the submission. */
    size_t held;
    double started;
    double submitted_at;
    struct ry_error error;
};

static bool refuse(struct client *client, enum ry_code code)
{
    return ry_http_refuse(client->call, ry_code_http_status(code), "%s", client->error.message);
}

static void refuse_as_full(struct client *client)
{
    client->call->retry_after = 1;
    ry_http_refuse(client->call, 429,
                   "the queue is full: requests in progress may hold %s; try again",
                   ry_size_words((double)client->routes->room).text);
}

/* verl makes three attempts within seconds, so it is refused only once another could succeed. */
static void turn_away(struct client *client)
{
    if (client->url.trainer != RY_SANDBOX_FUSION) {
        refuse_as_full(client);
        return;
    }
    client->is_turned_away = true;
    ry_batch_free(&client->batch);
    client->routes->held -= client->held;
    client->held = 0;
}

static bool refuse_when_due(struct client *client)
{
    if (client->routes->held + client->call->announced_size <= client->routes->room ||
        ry_now() - client->started > LONGEST_WAIT_FOR_ROOM)
        refuse_as_full(client);
    return client->call->status != 0;
}

/* Updates the account of this client's memory, and returns whether the queue is overfull. */
static bool account(struct client *client)
{
    size_t held = client->batch.text.size + client->progress.open_bytes + ROW_WEIGHT * client->rows;

    client->routes->held += held - client->held;
    client->held = held;
    return client->routes->held > client->routes->room;
}

static bool names_json_lines(const char *content_type)
{
    return content_type &&
           (strcasestr(content_type, "ndjson") || strcasestr(content_type, "jsonl") ||
            strcasestr(content_type, "json-lines"));
}

static bool read_parameter(void *opaque, const char *key, struct ry_str value)
{
    struct client *client = opaque;
    bool is_read =
        client->url.trainer
            ? ry_reward_url_read_parameter(&client->url, key, value, &client->error)
            : ry_score_request_read_parameter(&client->request, key, value, &client->error);

    return is_read || !refuse(client, RY_INVALID_ARGUMENT);
}

static void wake(void *call)
{
    ry_http_wake(call);
}

static void begin(struct ry_http_call *call, enum ry_trainer trainer)
{
    struct ry_score_routes *routes = call->context;
    struct client *client = call->state = calloc(1, sizeof *client);

    if (!client) {
        ry_http_refuse(call, 500, "out of memory");
        return;
    }
    client->routes = routes;
    client->call = call;
    client->url = (struct ry_reward_url){trainer, .request = &client->request};
    client->is_stream = !trainer && names_json_lines(ry_http_header(call, "Content-Type"));
    client->splitter = (struct ry_json_splitter){.line = 1, .newline = '\n'};
    client->started = client->submitted_at = ry_now();
    ry_score_request_init(&client->request, routes->routes_option);
    ry_submission_init(&client->submission, &client->request.scoring, call->request_id, wake, call);
    if (trainer && !ry_reward_url_init(&client->url, call->path_rest, &client->error))
        refuse(client, RY_INVALID_ARGUMENT);
    else
        ry_http_query(call, read_parameter, client);
    call->max_body =
        client->is_stream ? SIZE_MAX : ry_min((size_t)routes->settings->max_body, routes->room);
    uint64_t expected = client->is_stream ? 1 : call->announced_size;

    if (!call->status && expected <= call->max_body && routes->held + expected > routes->room)
        turn_away(client);
}

static void begin_score(struct ry_http_call *call)
{
    begin(call, RY_NO_TRAINER);
}

static void begin_slime(struct ry_http_call *call)
{
    begin(call, RY_SLIME);
}

static void begin_openrlhf(struct ry_http_call *call)
{
    begin(call, RY_OPENRLHF);
}

static void begin_run_code(struct ry_http_call *call)
{
    begin(call, RY_SANDBOX_FUSION);
}

/* Why the client can wait no longer, if it cannot. */
static enum ry_code check_progress(struct client *client)
{
    const struct ry_submission_progress *progress = &client->progress;
    double timeout = client->request.timeout;
    double limit = timeout > 0 ? timeout : client->routes->settings->max_wait;

    if (progress->code)
        return ry_refuse(&client->error, progress->code, "%s", client->submission.refusal.message);
    if (!progress->open_rows ||
        ry_now() - (timeout > 0 ? client->started : progress->progress_at) < limit)
        return RY_OK;
    if (!ry_dispatcher_load(client->routes->dispatcher).verifiers)
        return ry_refuse(&client->error, RY_UNAVAILABLE,
                         "no reward-verifier is connected, and none came in %g s; see /health",
                         limit);
    return ry_refuse(&client->error, RY_DEADLINE_EXCEEDED,
                     timeout > 0 ? "the request's timeout of %g s ran out; see /health"
                                 : "no row of the request was scored for %g s; see /health",
                     limit);
}

static void write_error_rows(struct client *client, struct ry_batch batch, size_t first,
                             size_t count)
{
    struct ry_scored_batch scored = {0};
    struct ry_arena arena = {0};

    batch.names = ry_scoring_column_names(&client->request.scoring);
    for (size_t i = first; i < first + count; i++) {
        struct ry_row row;
        struct ry_error unreadable;
        bool is_readable = ry_batch_row(&batch, i, NULL, &arena, &row, &unreadable);

        ry_scored_add(&scored, &batch, i, &row,
                      ry_result_error(is_readable ? client->error.message : unreadable.message));
        ry_arena_reset(&arena);
    }
    ry_buffer_append(&client->call->reply, ry_buffer_text(&scored.json_lines));
    client->call->reply.failed |= scored.json_lines.failed || scored.arena.failed;
    ry_scored_free(&scored);
    ry_arena_free(&arena);
}

/* Finished rows may have been costly, so they are kept. The others become `error` rows, as do any
 * that are still to come. With none finished it refuses, and returns false; likewise for a trainer,
 * which will ask again. */
static bool give_up(struct client *client, enum ry_code code)
{
    ry_dispatcher_remove(client->routes->dispatcher, &client->submission);
    if (!client->submission.done_rows || client->url.trainer)
        return !refuse(client, code);
    RY_LOG(&client->routes->service->log, RY_WARNING, "answering with error rows",
           ry_log_text("request_id", client->call->request_id),
           ry_log_text("reason", client->error.message));
    for (const struct ry_chunk *chunk = client->submission.first; chunk; chunk = chunk->next) {
        if (chunk->state == RY_CHUNK_DONE)
            ry_buffer_append(&client->call->reply, ry_buffer_text(&chunk->results));
        else
            write_error_rows(client, chunk->queued->batch, chunk->first, chunk->count);
    }
    ry_submission_free(&client->submission);
    ry_submission_init(&client->submission, &client->request.scoring, client->call->request_id,
                       wake, client->call);
    client->progress = (struct ry_submission_progress){0};
    return client->has_given_up = true;
}

static bool submit(struct client *client)
{
    client->batch.first_index = client->rows;
    client->rows += client->batch.count;
    client->submitted_at = ry_now();
    if (client->has_given_up) {
        write_error_rows(client, client->batch, 0, client->batch.count);
        client->batch.count = 0;
    }
    return !client->batch.text.failed &&
           ry_dispatcher_add(client->routes->dispatcher, &client->submission, &client->batch);
}

/* Hands on a stream's whole lines, and keeps the rest. */
static void submit_lines(struct client *client)
{
    size_t used = ry_split_json_lines(&client->splitter, &client->batch, false);
    struct ry_buffer rest = {0};

    if (used >= SEGMENT_BYTES / 2)
        ry_buffer_reserve(&rest, RY_CHUNK_BYTES);
    ry_buffer_append(&rest, ry_str_from(ry_buffer_text(&client->batch.text), used));
    client->batch.text.size = used;
    if (rest.failed || !submit(client))
        ry_http_refuse(client->call, 500, "out of memory");
    ry_batch_free(&client->batch);
    client->batch.text = rest;
}

/* Options can be checked for use only before the first row is scored, and with the last one known.
 */
static bool is_gathered_whole(const struct client *client)
{
    return client->call->announced_size && client->call->announced_size <= LARGEST_CHECKED_STREAM &&
           client->request.scoring.n_options > client->request.service_option_count;
}

static bool receive_stream(struct client *client, struct ry_str bytes)
{
    struct ry_score_routes *routes = client->routes;
    size_t size = client->batch.text.size;
    bool is_due = !is_gathered_whole(client) &&
                  (size >= SEGMENT_BYTES || ry_now() - client->submitted_at > LONGEST_GATHERING);

    if ((is_due && memchr(bytes.data, '\n', bytes.size)) || size > RY_MAX_ROW_SIZE + RY_CHUNK_BYTES)
        submit_lines(client);
    client->progress = ry_dispatcher_poll(routes->dispatcher, &client->submission, NULL);
    bool is_overfull = account(client);
    enum ry_code code = check_progress(client);

    if (code)
        give_up(client, code);
    else if (client->held - client->progress.open_bytes > routes->room)
        ry_http_refuse(
            client->call, 413,
            "the stream's results, or one row, would take more than the queue's %s; split it",
            ry_size_words((double)routes->room).text);
    else if (is_overfull && !client->progress.open_rows && client->held < routes->held / 2)
        refuse_as_full(client);
    return !client->progress.open_rows ||
           (!is_overfull && client->progress.open_bytes < STREAM_WINDOW);
}

static bool receive(struct ry_http_call *call, struct ry_str bytes)
{
    struct client *client = call->state;

    if (client->is_turned_away)
        return true;
    if (!client->batch.text.data && !client->rows && ry_str_has_at(bytes, 0, "\x1F\x8B"))
        return ry_http_refuse(call, 415,
                              "the body is gzipped; unpack it, or use rollyard score --url");

    /* Pages that are never written cost nothing, so a false size does no harm. */
    if (!client->batch.text.data && !client->is_stream)
        ry_buffer_reserve(&client->batch.text, call->announced_size);
    ry_buffer_append(&client->batch.text, bytes);
    if (client->is_stream)
        return receive_stream(client, bytes);
    if (account(client))
        turn_away(client);
    return true;
}

static const char *reply_type(const struct client *client)
{
    return client->is_stream ? "application/x-ndjson" : "application/json";
}

#define LIST_OPENER "{\"results\": ["

static bool replies_with_list(const struct client *client)
{
    return !client->is_stream && !client->url.trainer;
}

/* `reply` holds the opener, if it is to be a list, and then every result's line. */
static bool finish(struct client *client)
{
    struct ry_buffer *reply = &client->call->reply;
    enum ry_code code = client->url.trainer
                            ? ry_reward_url_write_reply(&client->url, reply, &client->error)
                            : RY_OK;

    if (replies_with_list(client) && !reply->failed) {
        for (char *at = reply->data;
             (at = memchr(at, '\n', reply->size - (size_t)(at - reply->data)));)
            *at = ',';
        reply->size -= client->rows > 0;
        ry_buffer_append(reply, RY_STR("]}\n"));
    }
    client->routes->answered_rows += client->rows;
    if (code)
        return refuse(client, code);
    return client->call->status || ry_http_reply(client->call, 200, reply_type(client));
}

/* False if the rows need the queue after all. */
static bool take_shortcut(struct client *client)
{
    struct ry_score_routes *routes = client->routes;
    enum ry_code code = routes->shortcut(routes->context, &client->request.scoring, &client->batch,
                                         &client->call->reply, &client->error);

    if (code == RY_UNAVAILABLE)
        return false;
    client->rows = client->batch.count;
    return code ? refuse(client, code) : finish(client);
}

/* True if that has settled the reply. */
static bool end_upload(struct client *client)
{
    struct ry_batch *batch = &client->batch;
    size_t most_rows = client->routes->room / ROW_WEIGHT;
    enum ry_code code = RY_OK;

    client->is_uploaded = true;
    if (client->is_stream)
        ry_split_json_lines(&client->splitter, batch, true);
    else if (!batch->text.failed)
        code = client->url.trainer
                   ? ry_reward_url_read_body(&client->url, batch, most_rows, &client->error)
                   : ry_score_request_read_body(&client->request, batch, most_rows, &client->error);
    if (code)
        return refuse(client, code);
    if (!client->is_stream || is_gathered_whole(client))
        ry_score_request_check_options(&client->request, batch);
    if (replies_with_list(client))
        ry_buffer_append(&client->call->reply, RY_STR(LIST_OPENER));
    if (client->routes->shortcut && !client->rows && !batch->text.failed &&
        batch->count <= SHORTCUT_ROWS && batch->text.size <= SHORTCUT_BYTES &&
        take_shortcut(client))
        return true;
    return !submit(client) && ry_http_refuse(client->call, 500, "out of memory");
}

static bool respond(struct ry_http_call *call)
{
    struct client *client = call->state;

    if (client->is_turned_away)
        return refuse_when_due(client);
    if (!client->is_uploaded && end_upload(client))
        return true;
    client->progress =
        ry_dispatcher_poll(client->routes->dispatcher, &client->submission, &call->reply);
    account(client);
    if (!client->progress.open_rows)
        return finish(client);
    enum ry_code code = check_progress(client);

    if (code)
        return !give_up(client, code) || finish(client);
    if (client->is_stream && call->reply.size && !call->status)
        ry_http_reply(call, 200, reply_type(client));
    return call->status > 200;
}

static void end(struct ry_http_call *call)
{
    struct client *client = call->state;

    if (client->submission.first)
        ry_dispatcher_remove(client->routes->dispatcher, &client->submission);
    ry_submission_free(&client->submission);
    client->routes->held -= client->held;
    ry_batch_free(&client->batch);
    ry_score_request_free(&client->request);
    ry_reward_url_free(&client->url);
    free(client);
}

bool ry_score_routes_open(struct ry_score_routes *routes, const char *url, struct ry_error *error)
{
    static const struct ry_http_route table[] = {
        {"POST", "/v1/score", .parameters = "scorer option... column... timeout", .is_work = true,
         .begin = begin_score, .receive = receive, .respond = respond, .end = end},
        {"POST", "/v1/slime/*", .parameters = "option... on_error data_source reward_key timeout",
         .is_work = true, .takes_url_token = true, .begin = begin_slime, .receive = receive,
         .respond = respond, .end = end},
        {"POST", "/v1/openrlhf/*", .parameters = "option... on_error data_source extra... timeout",
         .is_work = true, .takes_url_token = true, .begin = begin_openrlhf, .receive = receive,
         .respond = respond, .end = end},
        {"POST", "/run_code", .parameters = "timeout", .is_work = true, .takes_url_token = true,
         .asks_for_retries_with_504 = true, .begin = begin_run_code, .receive = receive,
         .respond = respond, .end = end},
        {0},
    };
    struct ry_rpc_server_config rpc = ry_service_rpc_config(routes->service);

    rpc.url = url;
    if (routes->settings->routes)
        routes->routes_option =
            ry_arena_format(&routes->service->arena, "routes=%s", routes->settings->routes);
    routes->dispatcher = ry_dispatcher_start(rpc, routes->settings->lease, error);
    ry_http_server_add(routes->service->http, table, routes);
    return routes->dispatcher != NULL;
}

/* The other half is for replies, copies in flight and the program itself. */
void ry_score_routes_resize(struct ry_score_routes *routes, const Ry__Quota *quota)
{
    routes->room = (size_t)fmin(routes->settings->max_queue,
                                fmax(LEAST_ROOM, (double)quota->memory_bytes / 2));
}

void ry_score_routes_write_metrics(struct ry_score_routes *routes, struct ry_buffer *out)
{
    ry_metric(out, "queue_bytes", "Memory that requests in progress hold.", (double)routes->held);
    ry_metric(out, "queue_limit_bytes", "Past this, requests get 429.", (double)routes->room);
}

void ry_score_routes_close(struct ry_score_routes *routes)
{
    ry_dispatcher_free(routes->dispatcher);
}
