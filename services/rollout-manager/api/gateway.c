/* The routes only read requests and write answers, on the server's threads. The job decides. */
#include "rollout-manager/api/gateway.h"

#include "common/base/clock.h"
#include "common/base/values.h"
#include "common/json/json_texts.h"
#include "common/json/json_write.h"
#include "common/net/credential.h"
#include "rollout-manager/api/requests.h"
#include "rollout-manager/chat/answer.h"
#include "rollout-manager/rollouts/rollouts.h"

#include <errno.h>
#include <fcntl.h>
#include <gnutls/crypto.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define JSON "application/json"
#define EVENTS "text/event-stream"
#define SECRET_FILE "episodes.key"

enum { KEY_BYTES = 16, LARGEST_REQUEST = 32 * 1024 * 1024, LONGEST_HOST = 260 };

/* A stream begins only after this, so that a quick refusal still has its status. */
static const double KEEP_ALIVE_PERIOD = 10;
static const double LONGEST_LEASE_WAIT = 300;
static const double LEASE_GRACE = 1;
static const double SHORTEST_TTL = 0.1;
static const double LONGEST_TTL = 86400;

struct exchange {
    struct ry_episode_call *call;
    bool is_posted;
    double alive_at;
};

struct key {
    char text[sizeof "ry-" + 2 * (size_t)KEY_BYTES];
};

/* A key is checked before a body is read, without asking the job, and is stored nowhere. */
static struct key key_of(const struct ry_gateway *gateway, struct ry_str id)
{
    static const char digits[] = "0123456789abcdef";
    unsigned char digest[32];
    struct key key = {"ry-"};

    if (gnutls_hmac_fast(GNUTLS_MAC_SHA256, gateway->secret, sizeof gateway->secret, id.data,
                         id.size, digest) != 0)
        abort();
    for (size_t i = 0; i < KEY_BYTES; i++) {
        key.text[3 + 2 * i] = digits[digest[i] >> 4];
        key.text[4 + 2 * i] = digits[digest[i] & 15];
    }
    return key;
}

static struct ry_str id_in_path(const struct ry_http_call *http)
{
    return (struct ry_str){http->path_rest, strcspn(http->path_rest, "/")};
}

static bool has_left(void *http)
{
    return ry_http_has_client_left(http);
}

/* NULL after a refusal. It takes the body. */
static struct exchange *begin_exchange(struct ry_http_call *http, enum ry_episode_call_kind kind)
{
    struct exchange *exchange = http->state = calloc(1, sizeof *exchange);
    struct ry_episode_call *call = exchange ? ry_episode_call_new(kind, ry_wake_call, http) : NULL;

    if (!call) {
        ry_http_refuse(http, 500, "out of memory");
        return NULL;
    }
    *exchange = (struct exchange){.call = call, .alive_at = ry_now()};
    call->has_left = has_left;
    call->body = http->body;
    http->body = (struct ry_buffer){0};
    if (kind == RY_LEASE || kind == RY_RENEW
            ? id_in_path(http).size <= RY_LONGEST_NAME &&
                  memcpy(call->job, http->path_rest, id_in_path(http).size)
            : ry_episode_id_read(id_in_path(http), call->job, &call->episode))
        return exchange;
    ry_http_refuse(http, 404, "there is no such %s", kind == RY_FINISH ? "episode" : "job");
    return NULL;
}

static void end_exchange(struct ry_http_call *http)
{
    ry_episode_call_release(((struct exchange *)http->state)->call);
    free(http->state);
}

static bool is_answered(struct ry_http_call *http, struct exchange *exchange, double sleeps_until)
{
    if (!exchange->is_posted)
        exchange->is_posted =
            ry_rollouts_post(((struct ry_gateway *)http->context)->rollouts, exchange->call);
    http->sleeps_until = exchange->is_posted ? sleeps_until : 0;
    return exchange->is_posted && ry_episode_call_is_answered(exchange->call);
}

/* The SDKs repeat a request after 408, 409, 429 and 5xx, and after nothing else. */
static const struct {
    unsigned status;
    const char *code;
} REFUSALS[] = {
    [RY_EPISODE_NO_JOB] = {404, "not_found"},
    [RY_EPISODE_NO_AGENT] = {409, "no_episodes"},
    [RY_EPISODE_GONE] = {410, "episode_over"},
    [RY_EPISODE_INVALID] = {400, "invalid_request"},
    [RY_EPISODE_OUT_OF_TURNS] = {400, "max_turns_exceeded"},
    [RY_EPISODE_OUT_OF_TOKENS] = {400, "max_tokens_exceeded"},
    [RY_EPISODE_OUT_OF_CONTEXT] = {400, "context_length_exceeded"},
    [RY_EPISODE_ENGINE_FAILED] = {502, "engine_failed"},
    [RY_EPISODE_TRY_AGAIN] = {503, "unavailable"},
};

/* The launcher's routes. */

static bool refuse(struct ry_http_call *http, const struct ry_episode_call *call)
{
    http->retry_after = call->outcome == RY_EPISODE_TRY_AGAIN;
    return ry_http_refuse(http, REFUSALS[call->outcome].status, "%s", call->problem.message);
}

static bool is_host(const char *text)
{
    return text && ry_is_visible_word(text, LONGEST_HOST) && !strpbrk(text, "/?#@\\\"");
}

static bool read_lease(struct ry_http_call *http, struct ry_episode_call *call)
{
    const char *ttl = ry_http_parameter(http, "ttl").data;
    struct ry_str body = ry_str_trim(ry_buffer_text(&call->body));
    double wait;

    if (!ry_read_wait_of(http, LONGEST_LEASE_WAIT, &wait))
        return false;
    call->deadline = ry_now() + wait;
    if (ttl && !(ry_read_duration(ttl, &call->ttl) && call->ttl >= SHORTEST_TTL &&
                 call->ttl <= LONGEST_TTL))
        return !ry_http_refuse(http, 400, "ttl must be a time from %g to %g s", SHORTEST_TTL,
                               LONGEST_TTL);
    if (body.size && !ry_str_is(body, "{}"))
        return !ry_http_refuse(http, 400, "this route takes no body");
    return is_host(ry_http_header(http, "Host")) ||
           !ry_http_refuse(http, 400, "the Host header is needed, for the episode's base URL");
}

/* The agent is sent the way that its launcher came. */
static bool write_lease(struct ry_http_call *http, const struct ry_episode_call *call)
{
    const struct ry_gateway *gateway = http->context;
    const char *forwarded = ry_http_header(http, "X-Forwarded-Proto");
    bool is_https = gateway->is_https || (forwarded && strcmp(forwarded, "https") == 0);
    struct ry_episode_id id = ry_episode_id_of(call->job, call->episode);
    struct ry_buffer *out = &http->reply;

    ry_buffer_append(out, ry_str_slice(ry_buffer_text(&call->answer), 0, call->answer.size - 1));
    ry_json_key(out, "base_url");
    ry_buffer_format(out, "\"http%s://%s/v1/episodes/%s\"", is_https ? "s" : "",
                     ry_http_header(http, "Host"), id.text);
    ry_json_put_text(out, "api_key", key_of(gateway, ry_str_of(id.text)).text);
    ry_buffer_append(out, RY_STR("}\n"));
    return ry_http_reply(http, 200, JSON);
}

static bool lease(struct ry_http_call *http)
{
    struct exchange *exchange = http->state;

    if (!exchange &&
        !((exchange = begin_exchange(http, RY_LEASE)) && read_lease(http, exchange->call)))
        return true;
    struct ry_episode_call *call = exchange->call;

    if (!is_answered(http, exchange, call->deadline + LEASE_GRACE))
        return ry_now() >= call->deadline + LEASE_GRACE && ry_episode_call_withdraw(call) &&
               ry_http_reply(http, 204, JSON);
    if (call->outcome == RY_EPISODE_NONE_DUE || call->outcome == RY_EPISODE_JOB_OVER)
        return ry_http_reply(http, 204, JSON);
    return call->outcome ? refuse(http, call) : write_lease(http, call);
}

static bool relay(struct ry_http_call *http, enum ry_episode_call_kind kind)
{
    struct exchange *exchange = http->state ? http->state : begin_exchange(http, kind);
    const char *again = ry_http_parameter(http, "again").data;

    if (!exchange)
        return true;
    if (!exchange->is_posted && again && !ry_read_switch(again, &exchange->call->is_retry))
        return ry_http_refuse(http, 400, "again must be true or false");
    if (!is_answered(http, exchange, ry_now() + KEEP_ALIVE_PERIOD))
        return false;
    if (exchange->call->outcome)
        return refuse(http, exchange->call);
    ry_buffer_append(&http->reply,
                     kind == RY_RENEW ? ry_buffer_text(&exchange->call->answer) : RY_STR("{}"));
    ry_buffer_append_char(&http->reply, '\n');
    return ry_http_reply(http, 200, JSON);
}

static bool finish(struct ry_http_call *http)
{
    return relay(http, RY_FINISH);
}

static bool renew(struct ry_http_call *http)
{
    return relay(http, RY_RENEW);
}

/* The agent's routes. */

static enum ry_chat_api api_of(const struct ry_http_call *http)
{
    return http->route_name ? RY_ANTHROPIC_MESSAGES : RY_OPENAI_CHAT;
}

static bool refuse_agent(struct ry_http_call *http, unsigned status, const char *code,
                         const char *message)
{
    bool has_stream = http->status != 0;

    ry_chat_refusal_write(&http->reply, api_of(http), status, code, message, has_stream);
    return has_stream || ry_http_reply(http, status, JSON);
}

static void check_key(struct ry_http_call *http)
{
    struct key key = key_of(http->context, id_in_path(http));
    const char *bearer = ry_http_header(http, "Authorization");
    const char *own = ry_http_header(http, "X-Api-Key");
    struct ry_str offered = ry_str_of(bearer ? bearer : "");

    if (!(ry_str_equal_nocase(ry_str_slice(offered, 0, strlen("Bearer ")), RY_STR("Bearer ")) &&
          ry_token_admits(key.text, ry_str_trim(ry_str_from(offered, strlen("Bearer "))))) &&
        !(own && ry_token_admits(key.text, ry_str_of(own))))
        refuse_agent(http, 401, "invalid_api_key", "the API key is not this episode's");
}

/* An agent may hide a refusal behind an answer, so the episode must know of it too. */
static bool read_turn(struct ry_http_call *http, struct ry_episode_call *call)
{
    const char *retries = ry_http_header(http, "X-Stainless-Retry-Count");
    struct ry_str body = ry_buffer_text(&call->body);

    call->is_retry = retries && strtol(retries, NULL, 10) > 0;
    if (ry_chat_request_read(&call->chat, api_of(http), body, &call->problem))
        return true;
    call->chat.message_count = 0;
    call->chat.is_streamed = false;
    /* What is not even JSON comes from no SDK. */
    return ry_json_read_whole(body, &(struct ry_json_value){0}) ||
           !refuse_agent(http, 400, REFUSALS[RY_EPISODE_INVALID].code, call->problem.message);
}

static bool write_turn(struct ry_http_call *http, const struct ry_episode_call *call)
{
    struct ry_chat_answer answer = {.id = call->turn.id,
                                    .is_cut = call->turn.is_cut,
                                    .prompt_tokens = call->turn.prompt_tokens,
                                    .reply_tokens = call->turn.reply_tokens};
    struct ry_arena arena = {0};
    bool is_read = ry_chat_message_read(ry_buffer_text(&call->answer), &arena, &answer.message);

    if (is_read)
        ry_chat_answer_write(&http->reply, &call->chat, &answer);
    ry_arena_free(&arena);
    if (!is_read)
        return refuse_agent(http, 503, REFUSALS[RY_EPISODE_TRY_AGAIN].code, "out of memory");
    return http->status || ry_http_reply(http, 200, call->chat.is_streamed ? EVENTS : JSON);
}

static bool take_turn(struct ry_http_call *http)
{
    struct exchange *exchange = http->state;

    if (!exchange &&
        !((exchange = begin_exchange(http, RY_TURN)) && read_turn(http, exchange->call)))
        return true;
    const struct ry_episode_call *call = exchange->call;

    if (ry_now() >= exchange->alive_at + KEEP_ALIVE_PERIOD) {
        exchange->alive_at = ry_now();
        if (call->chat.is_streamed) {
            ry_chat_keep_alive_write(&http->reply, api_of(http));
            ry_http_reply(http, 200, EVENTS);
        }
    }
    if (!is_answered(http, exchange, exchange->alive_at + KEEP_ALIVE_PERIOD))
        return false;
    if (!call->outcome)
        return write_turn(http, call);
    enum ry_episode_outcome outcome =
        call->outcome == RY_EPISODE_NO_JOB || call->outcome == RY_EPISODE_NO_AGENT ? RY_EPISODE_GONE
                                                                                   : call->outcome;

    http->retry_after = outcome == RY_EPISODE_TRY_AGAIN;
    return refuse_agent(http, REFUSALS[outcome].status, REFUSALS[outcome].code,
                        call->problem.message);
}

/* Agents try these two. Without a route, a manager with a token would blame their key. */
static bool refuse_responses(struct ry_http_call *http)
{
    return refuse_agent(http, 404, "not_found",
                        "the gateway has no Responses API; have the agent use chat completions, as "
                        "with set_default_openai_api(\"chat_completions\") in OpenAI's Agents SDK");
}

static bool refuse_counting(struct ry_http_call *http)
{
    return refuse_agent(http, 404, "not_found",
                        "the gateway counts no tokens ahead; each reply has its usage");
}

static bool list_models(struct ry_http_call *http)
{
    ry_chat_models_write(&http->reply, RY_POLICY_MODEL);
    return ry_http_reply(http, 200, JSON);
}

/* A file that a crash has left short was never used. */
static bool keep_secret(struct ry_gateway *gateway, const char *directory, struct ry_error *error)
{
    struct ry_path path = ry_path_in(directory, SECRET_FILE);
    int file = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    unsigned char kept[sizeof gateway->secret];
    ssize_t size = file < 0 ? -1 : read(file, kept, sizeof kept);
    bool is_kept = size == sizeof kept;

    if (is_kept) {
        memcpy(gateway->secret, kept, sizeof kept);
    } else if (size >= 0) {
        is_kept = pwrite(file, gateway->secret, sizeof kept, 0) == sizeof kept && fsync(file) == 0;
        ry_sync_directory(directory);
    }
    if (!is_kept)
        ry_fail_errno(error, "cannot use %s", path.text);
    if (file >= 0)
        close(file);
    return is_kept;
}

/* They are public, as they take the episode's key in place of the token. Claude's clients add the
 * parameter. */
#define FOR_TURNS                                                                                  \
    "beta", .is_public = true, .is_work = true, .max_body = LARGEST_REQUEST, .begin = check_key,   \
            .respond = take_turn, .end = end_exchange

bool ry_gateway_open(struct ry_gateway *gateway, struct ry_http_server *server,
                     const char *directory, struct ry_error *error)
{
    /* Anthropic's SDK adds /v1 to a base URL, and so do some frameworks for OpenAI's route. */
    static const struct ry_http_route routes[] = {
        {"POST", "/v1/episodes/*/chat/completions", FOR_TURNS},
        {"POST", "/v1/episodes/*/v1/chat/completions", FOR_TURNS},
        {"POST", "/v1/episodes/*/v1/messages", FOR_TURNS, .name = "anthropic"},
        {"POST", "/v1/episodes/*/responses", .is_public = true, .max_body = LARGEST_REQUEST,
         .begin = check_key, .respond = refuse_responses},
        {"POST", "/v1/episodes/*/v1/messages/count_tokens", "beta", .is_public = true,
         .max_body = LARGEST_REQUEST, .name = "anthropic", .begin = check_key,
         .respond = refuse_counting},
        {"GET", "/v1/episodes/*/models", .is_public = true, .begin = check_key,
         .respond = list_models},
        {"POST", "/v1/episodes/*/finish", "again", .max_body = LARGEST_REQUEST, .respond = finish,
         .end = end_exchange},
        {"POST", "/v1/rollouts/*/episodes", "wait ttl", .respond = lease, .end = end_exchange},
        {"POST", "/v1/rollouts/*/renew", .max_body = LARGEST_REQUEST, .respond = renew,
         .end = end_exchange},
        {0},
    };

    if (gnutls_rnd(GNUTLS_RND_KEY, gateway->secret, sizeof gateway->secret) != 0)
        return ry_fail(error, "the system gives no random numbers");
    ry_http_server_add(server, routes, gateway);
    return !directory || keep_secret(gateway, directory, error);
}
