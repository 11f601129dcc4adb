/* A session's task is a list, a call or a deletion. It waits in its server's queue for one of
 * `concurrency` places, and keeps that place through its steps, each of which is one HTTP request:
 *
 *     [INITIALIZE, CONFIRM]  LIST...
 *     [INITIALIZE, CONFIRM]  CALL  [CANCEL, CHECK]      the last two after the call's deadline
 *
 * `initialize` is tried first even where a server has the revision without sessions too, as only a
 * session keeps one episode's state from another's.
 *
 * A call that passes its deadline is the model's doing only if the server works. So the server must
 * then list its tools, and it must not be letting different calls hang while none succeeds. */
#include "rollout-manager/tools/mcp_client.h"

#include "common/base/clock.h"
#include "common/base/list.h"
#include "common/base/values.h"
#include "common/http/curl.h"
#include "common/json/json_write.h"
#include "common/net/credential.h"
#include "rollout-manager/inference/transport.h"
#include "rollout-manager/tools/mcp_reply.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

enum {
    HUNG_CALLS_OF_AN_OUTAGE = 8,
    MOST_PAGES = 1024,
    LARGEST_LIST = 4 * 1024 * 1024,
    MOST_RESPONSES = 16, /* To the server's own requests, during one of ours. */
    LONGEST_SESSION_ID = 4096,
    LARGEST_REFUSAL = 1024 * 1024,
    LONGEST_QUOTE = 200,
};

enum { METHOD_NOT_FOUND = -32601, INVALID_PARAMS = -32602 };

static const double STEP_SECONDS = 5;  /* The least time limit for any step but a call. */
static const double CALL_PATIENCE = 5; /* For a server that is being restarted. */
static const double RETRY_SECONDS = 0.25;
static const double LINGER_SECONDS = 0.1; /* For a stream to end, so that its connection is kept. */
static const double FAREWELL_SECONDS = 2;

enum step { INITIALIZE, CONFIRM, LIST, CALL, CANCEL, CHECK, DELETE, RESPOND };

static const char *const step_names[] = {
    [INITIALIZE] = "initialize",
    [CONFIRM] = "notifications/initialized",
    [LIST] = "tools/list",
    [CALL] = "tools/call",
    [CANCEL] = "notifications/cancelled",
    [CHECK] = "tools/list, after a call had passed its deadline",
    [DELETE] = "DELETE",
    [RESPOND] = "a response",
};

struct server {
    struct ry_mcp_client *client;
    struct ry_str name;
    const char *url;
    const char *key;
    bool is_sessionless; /* When its tools were last listed. */

    struct ry_link queue;
    size_t places_taken;

    /* Hashes of the different calls that were sent after the last success, and have hung. */
    double succeeded_at;
    uint64_t hung[HUNG_CALLS_OF_AN_OUTAGE];
    size_t hung_count;
    double outage_from, outage_until; /* The last time that they were too many. */
};

struct ry_mcp_client {
    struct ry_transport *transport;
    struct ry_arena arena;
    size_t concurrency;
    struct ry_link active; /* Sessions with a place. */
    double due;            /* No later than the earliest of theirs. */
    size_t server_count;
    struct server servers[RY_MOST_TOOL_SERVERS];
};

struct ry_mcp_session {
    struct server *server;
    ry_mcp_done *done; /* NULL once it is closed. */
    void *owner;
    const struct ry_mcp_revision *revision; /* NULL before the handshake. */
    struct ry_buffer id;
    uint64_t requests;
    double hung_call_sent_at; /* Of the last one; 0 for none. */
    enum ry_mcp_ending ending;

    enum step task;
    struct ry_link link;
    bool has_place;
    double timeout;
    double patience;
    struct ry_mcp_tool_call call;
    struct ry_buffer text;   /* What `done` will get. */
    struct ry_buffer cursor; /* Of the next page. */
    size_t pages;
    struct ry_buffer refusal; /* Of `initialize`, while the other revision is tried. */

    enum step step;
    double began_at;
    double due; /* To be given up if it is on its way, and otherwise to be sent. */
    size_t responses;
    struct ry_exchange exchange;
    struct curl_slist *headers;
    struct ry_mcp_reply reply;
};

static void set_due(struct ry_mcp_session *session, double due)
{
    struct ry_mcp_client *client = session->server->client;

    session->due = due;
    client->due = fmin(client->due, due);
}

static void take_place(struct ry_mcp_session *session)
{
    session->has_place = true;
    session->server->places_taken++;
    ry_list_append(&session->server->client->active, &session->link);
}

/* It leaves the request, which may be sent again. */
static void end_exchange(struct ry_mcp_session *session)
{
    ry_transport_cancel(session->server->client->transport, &session->exchange);
    ry_buffer_free(&session->exchange.reply);
    ry_buffer_free(&session->exchange.header);
    session->exchange = (struct ry_exchange){.request = session->exchange.request};
    curl_slist_free_all(session->headers);
    session->headers = NULL;
    ry_mcp_reply_free(&session->reply);
}

static void end_task(struct ry_mcp_session *session)
{
    end_exchange(session);
    ry_link_remove(&session->link);
    session->server->places_taken -= session->has_place;
    session->has_place = false;
    ry_buffer_free(&session->exchange.request);
    ry_buffer_free(&session->text);
    ry_buffer_free(&session->cursor);
    ry_buffer_free(&session->refusal);
}

static void free_session(struct ry_mcp_session *session)
{
    end_task(session);
    ry_buffer_free(&session->id);
    free(session);
}

static void finish(struct ry_mcp_session *session, bool is_outage, struct ry_str text)
{
    if (!session->done) {
        free_session(session);
        return;
    }
    session->done(session->owner, is_outage, text);
    end_task(session);
}

static void deliver_text(struct ry_mcp_session *session)
{
    finish(session, session->text.failed,
           session->text.failed ? RY_STR("out of memory") : ry_buffer_text(&session->text));
}

static void fail(struct ry_mcp_session *session, const char *cause)
{
    struct ry_error error;

    ry_fail(&error, "the tool server %.*s failed at %s: %s%s%.*s",
            RY_STR_ARG(session->server->name), step_names[session->step], cause,
            session->refusal.size ? "; before that, at initialize: " : "",
            RY_STR_ARG(ry_buffer_text(&session->refusal)));
    finish(session, true, ry_str_of(error.message));
}

/* Those in the queue would each wait in turn, only to learn the same; but one with a longer timeout
 * may yet be answered. A deletion and a call say nothing about each other. */
static void fail_with_queue(struct ry_mcp_session *session, const char *cause)
{
    RY_EACH (struct ry_mcp_session, waiting, &session->server->queue, link) {
        if ((waiting->task == DELETE) != (session->task == DELETE) ||
            (waiting->timeout > session->timeout && !session->exchange.was_unreachable))
            continue;
        waiting->step = session->step;
        fail(waiting, cause);
    }
    fail(session, cause);
}

static void begin_step(struct ry_mcp_session *session, enum step step)
{
    struct ry_buffer *out = &session->exchange.request;

    end_exchange(session);
    ry_buffer_clear(out);
    if (step == INITIALIZE)
        ry_mcp_write_initialize(out, ++session->requests);
    else if (step == CONFIRM)
        ry_mcp_write_initialized(out);
    else if (step == LIST || step == CHECK)
        ry_mcp_write_list(out, session->revision, ++session->requests,
                          ry_buffer_text(&session->cursor));
    else if (step == CALL)
        ry_mcp_write_call(out, session->revision, ++session->requests, &session->call);
    else if (step == CANCEL)
        ry_mcp_write_cancelled(out, session->requests);
    session->step = step;
    session->began_at = ry_now();
    set_due(session, 0);
}

/* The response needs a request of its own while the call's stream stays open, and cannot queue
 * behind calls that may all be waiting for one. */
static void respond(void *opaque, struct ry_str their_id, bool is_ping)
{
    struct ry_mcp_session *session = opaque;
    struct ry_mcp_session *twin;

    if (!session->id.size || session->responses++ >= MOST_RESPONSES ||
        !(twin = calloc(1, sizeof *twin)))
        return;
    *twin =
        (struct ry_mcp_session){session->server, .revision = session->revision, .task = RESPOND};
    ry_buffer_append(&twin->id, ry_buffer_text(&session->id));
    take_place(twin);
    begin_step(twin, RESPOND);
    ry_mcp_write_response(&twin->exchange.request, their_id, is_ping);
}

/* A server may quote the request's key. */
static void write_quote(struct ry_buffer *out, const struct server *server, struct ry_str text)
{
    if (text.size && (!server->key || ry_str_find(text, 0, server->key) == RY_NOT_FOUND)) {
        ry_buffer_append(out, RY_STR(": "));
        ry_buffer_append_printable(out, ry_str_clip(text, LONGEST_QUOTE));
    }
}

static bool has_error(const struct ry_mcp_reply *reply)
{
    return reply->state == RY_MCP_ERROR || reply->state == RY_MCP_STRAY_ERROR;
}

/* Why a reply is not the one that was wanted. */
static void describe_reply(const struct ry_mcp_session *session, struct ry_buffer *out)
{
    const struct ry_exchange *exchange = &session->exchange;
    const struct ry_mcp_reply *reply = &session->reply;
    struct ry_buffer message = {0};

    if (exchange->status >= 300)
        ry_buffer_format(out, "HTTP %u%s", exchange->status,
                         exchange->status < 400    ? ", a redirect; give the URL that it leads to"
                         : exchange->status == 401 ? ", so it needs the right --tool-key"
                         : exchange->status == 404 && session->id.size
                             ? ", so it has lost the episode's session"
                             : "");
    else
        ry_buffer_format(out, "%s",
                         has_error(reply)                   ? "an error"
                         : reply->state == RY_MCP_TOO_LARGE ? "its reply is too large"
                         : reply->state == RY_MCP_NO_MEMORY ? "no memory for its reply"
                         : exchange->problem                ? exchange->problem
                                                            : "its reply is not MCP");
    if (has_error(reply) && ry_mcp_text_write(&message, reply->value, "message"))
        write_quote(out, session->server, ry_buffer_text(&message));
    else
        write_quote(out, session->server, ry_str_trim(ry_buffer_text(&exchange->reply)));
    ry_buffer_free(&message);
}

static void fail_on_reply(struct ry_mcp_session *session)
{
    struct ry_buffer text = {0};
    struct ry_error cause;

    describe_reply(session, &text);
    ry_fail(&cause, "%.*s", RY_STR_ARG(ry_buffer_text(&text)));
    ry_buffer_free(&text);
    (session->exchange.was_unreachable ? fail_with_queue : fail)(session, cause.message);
}

static bool has_result(const struct ry_mcp_session *session)
{
    return session->exchange.status == 200 && session->reply.state == RY_MCP_RESULT;
}

static void take_handshake(struct ry_mcp_session *session)
{
    unsigned status = session->exchange.status;
    struct ry_str id = ry_buffer_text(&session->exchange.header);

    if (session->task == LIST &&
        (status == 400 || status == 404 || (status == 200 && has_error(&session->reply)))) {
        describe_reply(session, &session->refusal);
        session->revision = &ry_mcp_sessionless_revision;
        begin_step(session, LIST);
    } else if (!has_result(session)) {
        fail_on_reply(session);
    } else if (id.size > LONGEST_SESSION_ID || ry_str_skip(id, 0, ry_is_visible) < id.size) {
        fail(session, "its session id is not visible ASCII, or is too long");
    } else {
        session->id = session->exchange.header;
        session->exchange.header = (struct ry_buffer){0};
        session->revision =
            ry_mcp_handshake_revision(ry_json_member(session->reply.value, "protocolVersion").text);
        if (session->id.failed)
            fail(session, "no memory for its session id");
        else if (!session->revision)
            fail(session, "it names no revision of MCP that Rollyard knows");
        else
            begin_step(session, CONFIRM);
    }
}

static void take_page(struct ry_mcp_session *session)
{
    struct ry_json_value tools = ry_json_member(session->reply.value, "tools");
    struct ry_json_value cursor = ry_json_member(session->reply.value, "nextCursor");

    if (!has_result(session) || tools.type != RY_JSON_ARRAY) {
        fail_on_reply(session);
        return;
    }
    RY_JSON_FOR_EACH (tool, tools.text) {
        ry_json_item(&session->text);
        ry_json_write_value(&session->text, tool.value.text);
    }
    ry_buffer_clear(&session->cursor);
    if (session->text.size > LARGEST_LIST || ++session->pages > MOST_PAGES) {
        fail(session, "its list is over 4 MiB, or has over 1024 pages");
    } else if (cursor.type == RY_JSON_STRING && ry_json_string_body(cursor).size) {
        ry_buffer_append(&session->cursor, cursor.text);
        begin_step(session, LIST);
    } else {
        session->server->is_sessionless = !session->revision->has_handshake;
        ry_buffer_append_char(&session->text, ']');
        deliver_text(session);
    }
}

/* Servers report a tool's exception, bad arguments and an unknown tool under many codes, but as the
 * answer to that request. A fault of the session or the protocol has an HTTP status of its own. */
static bool is_tool_error(const struct ry_mcp_session *session)
{
    double code = 0;

    if (session->reply.state != RY_MCP_ERROR)
        return false;
    ry_str_read_number(ry_json_member(session->reply.value, "code").text, &code);
    return session->exchange.status == 200
               ? code != METHOD_NOT_FOUND
               : session->exchange.status == 400 && code == INVALID_PARAMS;
}

static void take_result(struct ry_mcp_session *session)
{
    struct ry_json_value result = session->reply.value;
    struct ry_json_value type = ry_json_member(result, "resultType");

    if (type.type != RY_JSON_NULL && !ry_str_is(type.text, "\"complete\"")) {
        fail(session, "a tool asks for input from a user, which an episode does not have");
    } else if (!ry_mcp_result_write(&session->text, result)) {
        fail_on_reply(session);
    } else {
        /* A server whose tools all hang may still refuse bad arguments. */
        if (!ry_str_is(ry_json_member(result, "isError").text, "true")) {
            session->ending = RY_MCP_CALL_SUCCEEDED;
            session->server->succeeded_at = ry_now();
            session->server->hung_count = 0;
        }
        deliver_text(session);
    }
}

static void take_call_reply(struct ry_mcp_session *session)
{
    struct ry_buffer *text = &session->text;

    if (has_result(session)) {
        take_result(session);
        return;
    }
    if (is_tool_error(session)) {
        ry_buffer_append(text, RY_STR("Error: "));
        ry_mcp_text_write(text, session->reply.value, "message");
    } else if (session->exchange.status == 413) {
        ry_buffer_append(text, RY_STR("Error: the arguments are too large"));
    } else if (session->reply.state == RY_MCP_TOO_LARGE) {
        ry_buffer_format(text, "Error: the result is over %s",
                         ry_size_words(RY_LARGEST_MCP_MESSAGE).text);
    } else {
        fail_on_reply(session);
        return;
    }
    deliver_text(session);
}

/* The same call hanging again is no news: it may be one that always does. */
static void count_hung_call(struct ry_mcp_session *session)
{
    struct server *server = session->server;
    uint64_t hash =
        ry_hash_text(ry_hash_text(RY_HASH_SEED, session->call.name), session->call.arguments);
    size_t index = 0;

    session->hung_call_sent_at = session->exchange.sent_at;
    if (session->exchange.sent_at < server->succeeded_at)
        return;
    while (index < server->hung_count && server->hung[index] != hash)
        index++;
    if (index == server->hung_count && index < HUNG_CALLS_OF_AN_OUTAGE)
        server->hung[server->hung_count++] = hash;
    if (server->hung_count == HUNG_CALLS_OF_AN_OUTAGE) {
        server->outage_from = server->succeeded_at;
        server->outage_until = ry_now();
    }
}

#define ALL_CALLS_HANG                                                                             \
    "%d different calls have passed their deadline, and none has succeeded meanwhile"

static bool hung_in_outage(const struct ry_mcp_session *session)
{
    return session->hung_call_sent_at > session->server->outage_from &&
           session->hung_call_sent_at <= session->server->outage_until;
}

bool ry_mcp_session_check(const struct ry_mcp_session *session, struct ry_error *error)
{
    return !hung_in_outage(session) ||
           ry_fail(error, "the tool server %.*s failed at %s: " ALL_CALLS_HANG,
                   RY_STR_ARG(session->server->name), step_names[CALL], HUNG_CALLS_OF_AN_OUTAGE);
}

static void take_check(struct ry_mcp_session *session)
{
    struct ry_error cause;

    if (!has_result(session)) {
        fail_on_reply(session);
    } else if (hung_in_outage(session)) {
        session->step = CALL;
        ry_fail(&cause, ALL_CALLS_HANG, HUNG_CALLS_OF_AN_OUTAGE);
        fail_with_queue(session, cause.message);
    } else {
        session->ending = RY_MCP_CALL_TIMED_OUT;
        ry_buffer_format(&session->text, "Error: the call timed out after %g s", session->timeout);
        deliver_text(session);
    }
}

/* When to send the request again, or 0. A call must surely not have been carried out. */
static double time_to_retry(const struct ry_mcp_session *session)
{
    const struct ry_exchange *exchange = &session->exchange;
    bool was_turned_away = exchange->was_unreachable || exchange->status == 429;
    bool may_pass = !exchange->status || exchange->status == 503;
    double time = ry_now() + fmax(RETRY_SECONDS, exchange->retry_after);
    double patience =
        exchange->status == 429 ? fmax(session->patience, session->timeout) : session->patience;

    return (was_turned_away || (may_pass && session->step != CALL)) &&
                   time < session->began_at + patience
               ? time
               : 0;
}

static void take_reply(struct ry_exchange *exchange)
{
    struct ry_mcp_session *session = RY_OWNER(exchange, struct ry_mcp_session, exchange);
    double retry = time_to_retry(session);

    ry_mcp_reply_add(&session->reply, ry_buffer_text(&exchange->reply));
    ry_mcp_reply_end(&session->reply);
    if (retry > 0) {
        end_exchange(session);
        set_due(session, retry);
    } else if (session->step == INITIALIZE) {
        take_handshake(session);
    } else if (session->step == CONFIRM && exchange->status / 100 == 2) {
        begin_step(session, session->task);
    } else if (session->step == LIST) {
        take_page(session);
    } else if (session->step == CALL) {
        take_call_reply(session);
    } else if (session->step == CANCEL) {
        begin_step(session, CHECK);
    } else if (session->step == CHECK) {
        take_check(session);
    } else {
        /* A closed session has no one to tell, and just ends. */
        fail_on_reply(session);
    }
}

static bool take_bytes(struct ry_exchange *exchange)
{
    struct ry_mcp_session *session = RY_OWNER(exchange, struct ry_mcp_session, exchange);

    ry_mcp_reply_add(&session->reply, ry_buffer_text(&exchange->reply));
    exchange->reply.size = 0;
    if (session->reply.state != RY_MCP_INCOMPLETE)
        set_due(session, fmin(session->due, ry_now() + LINGER_SECONDS));
    return true;
}

static double time_limit(const struct ry_mcp_session *session)
{
    return session->step == CALL ? session->timeout : fmax(session->timeout, STEP_SECONDS);
}

static void send_request(struct ry_mcp_session *session)
{
    const struct server *server = session->server;

    session->exchange = (struct ry_exchange){.request = session->exchange.request,
                                             .largest_reply = LARGEST_REFUSAL,
                                             .on_data = take_bytes,
                                             .on_end = take_reply,
                                             .method = session->step == DELETE ? "DELETE" : NULL,
                                             .header_name = "Mcp-Session-Id",
                                             .is_sent_once = session->step == CALL};
    session->reply =
        (struct ry_mcp_reply){session->requests, .on_request = respond, .owner = session};
    session->responses = 0;
    session->headers = ry_mcp_headers(server->key, session->revision, ry_buffer_text(&session->id),
                                      session->step == CALL ? &session->call : NULL);
    set_due(session, ry_now() + time_limit(session));
    if (!session->headers || !ry_transport_start(server->client->transport, &session->exchange,
                                                 server->url, session->headers))
        fail(session, "no memory for the request");
}

static void pass_deadline(struct ry_mcp_session *session)
{
    double now = ry_now();
    /* The time to connect is not the tool's, and libcurl limits it. */
    double start = session->exchange.sent_at > 0 ? session->exchange.sent_at : now;
    struct ry_error cause;

    if (session->reply.state != RY_MCP_INCOMPLETE) {
        take_reply(&session->exchange);
    } else if (now < start + time_limit(session)) {
        set_due(session, start + time_limit(session));
    } else if (session->step == CALL) {
        count_hung_call(session);
        /* Without a session, to close the connection is to cancel. */
        begin_step(session, session->id.size ? CANCEL : CHECK);
    } else {
        ry_fail(&cause, "no answer in %g s", time_limit(session));
        fail_with_queue(session, cause.message);
    }
}

static void admit(struct server *server)
{
    while (server->places_taken < server->client->concurrency &&
           !ry_link_is_alone(&server->queue)) {
        struct ry_mcp_session *session =
            RY_OWNER(ry_list_take(&server->queue), struct ry_mcp_session, link);

        take_place(session);
        if (!session->revision && session->task == CALL && server->is_sessionless)
            session->revision = &ry_mcp_sessionless_revision;
        begin_step(session,
                   session->revision || session->task == DELETE ? session->task : INITIALIZE);
    }
}

static void take_due_steps(struct ry_mcp_client *client, double now)
{
    if (now < client->due)
        return;
    client->due = INFINITY;
    RY_EACH (struct ry_mcp_session, session, &client->active, link) {
        if (now < session->due)
            set_due(session, session->due);
        else if (session->exchange.curl)
            pass_deadline(session);
        else
            send_request(session);
    }
}

static void admit_all(struct ry_mcp_client *client)
{
    for (size_t i = 0; i < client->server_count; i++)
        admit(&client->servers[i]);
}

/* Deadlines are judged by the time before the wait, so no reply is late because this thread was. */
void ry_mcp_client_work(struct ry_mcp_client *client, double longest)
{
    double now = ry_now();

    admit_all(client);
    ry_transport_wait(client->transport,
                      ry_transport_next_wait(client->transport, fmin(longest, client->due - now)));
    ry_transport_work(client->transport);
    take_due_steps(client, now);
    admit_all(client);
}

void ry_mcp_client_wake(struct ry_mcp_client *client)
{
    ry_transport_wake(client->transport);
}

static const char *terminate(struct ry_arena *arena, struct ry_str text)
{
    return ry_arena_format(arena, "%.*s", RY_STR_ARG(text));
}

struct ry_mcp_client *ry_mcp_client_new(const struct ry_tool_settings *settings,
                                        struct ry_error *error)
{
    struct ry_mcp_client *client = ry_allocate(sizeof *client, error);

    if (!client)
        return NULL;
    client->concurrency = settings->concurrency;
    client->due = INFINITY;
    ry_link_init(&client->active);
    for (; client->server_count < settings->urls.count; client->server_count++) {
        const struct ry_named_value *url = &settings->urls.items[client->server_count];
        struct server *server = &client->servers[client->server_count];
        size_t key = ry_named_values_find(&settings->keys, url->name);

        *server = (struct server){client, url->name, .url = terminate(&client->arena, url->value)};
        if (key != RY_NOT_FOUND)
            server->key = terminate(&client->arena, settings->keys.items[key].value);
        ry_link_init(&server->queue);
    }
    if ((!client->arena.failed || ry_fail(error, "out of memory")) &&
        (client->transport = ry_transport_new(error)))
        return client;
    ry_mcp_client_free(client);
    return NULL;
}

void ry_mcp_client_free(struct ry_mcp_client *client)
{
    double deadline = ry_now() + FAREWELL_SECONDS;

    if (!client)
        return;
    admit_all(client);
    while (!ry_link_is_alone(&client->active) && ry_now() < deadline)
        ry_mcp_client_work(client, deadline - ry_now());
    RY_EACH (struct ry_mcp_session, session, &client->active, link)
        free_session(session);
    for (size_t i = 0; i < client->server_count; i++)
        RY_EACH (struct ry_mcp_session, session, &client->servers[i].queue, link)
            free_session(session);
    ry_transport_free(client->transport);
    ry_arena_free(&client->arena);
    free(client);
}

struct ry_mcp_session *ry_mcp_session_new(struct ry_mcp_client *client, size_t server,
                                          ry_mcp_done *done, void *owner)
{
    struct ry_mcp_session *session = calloc(1, sizeof *session);

    assert(server < client->server_count);
    if (!session)
        return NULL;
    *session = (struct ry_mcp_session){&client->servers[server], .done = done, .owner = owner};
    ry_link_init(&session->link);
    return session;
}

static void enqueue(struct ry_mcp_session *session, enum step task, double timeout, double patience)
{
    assert(ry_link_is_alone(&session->link));
    session->task = task;
    session->timeout = timeout;
    session->patience = patience;
    ry_list_append(&session->server->queue, &session->link);
}

void ry_mcp_list(struct ry_mcp_session *session, double timeout, double patience)
{
    session->pages = 0;
    ry_buffer_append_char(&session->text, '[');
    enqueue(session, LIST, timeout, patience);
}

void ry_mcp_call(struct ry_mcp_session *session, const struct ry_mcp_tool_call *call,
                 double timeout)
{
    session->call = *call;
    session->ending = RY_MCP_CALL_FAILED;
    enqueue(session, CALL, timeout, fmin(timeout, CALL_PATIENCE));
}

enum ry_mcp_ending ry_mcp_session_ending(const struct ry_mcp_session *session)
{
    return session->ending;
}

void ry_mcp_session_close(struct ry_mcp_session *session)
{
    if (!session)
        return;
    session->done = NULL;
    if (!session->id.size) {
        free_session(session);
        return;
    }
    end_task(session);
    enqueue(session, DELETE, 0, 0);
}
