#include "reward-verifier/scorers/judge/chat.h"

#include "common/base/random.h"
#include "common/http/api_url.h"
#include "common/http/refusal.h"
#include "common/http/session.h"
#include "common/json/json_texts.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { LARGEST_REPLY = 1024 * 1024, MOST_TRIES = 4, PAUSE_GROWTH = 3, JITTER_STEPS = 1000 };

static const double FIRST_PAUSE = 0.1;
static const double SHORTEST_TIMEOUT = 0.001;

struct ry_chat {
    const struct ry_facility_settings *settings;
    struct ry_api_url api;
    _Atomic(char *) listed_model; /* Owned. Set once. */
    atomic_bool refuses_schema;

    pthread_mutex_t lock;
    struct ry_http_session *idle[RY_MOST_LANE_WORKERS];
    size_t idle_count;
};

/* One question's use of one connection. The members from `answer` on are of its last request. */
struct call {
    struct ry_chat *chat;
    struct ry_http_session *session;
    double deadline;
    struct ry_arena arena;

    struct ry_http_answer answer;
    enum ry_call_outcome outcome;
    struct ry_error problem;
};

struct ry_chat *ry_chat_new(const struct ry_facility_settings *settings, struct ry_error *error)
{
    struct ry_api_url api = {0};

    if (!ry_api_url_read(settings->judge_url, "the judge", &api, error))
        return NULL;
    struct ry_chat *chat = ry_allocate(sizeof *chat, error);

    if (!chat)
        return NULL;
    ry_curl_start();
    chat->settings = settings;
    chat->api = api;
    pthread_mutex_init(&chat->lock, NULL);
    return chat;
}

static struct ry_http_session *take_connection(struct ry_chat *chat)
{
    pthread_mutex_lock(&chat->lock);
    struct ry_http_session *session = chat->idle_count ? chat->idle[--chat->idle_count] : NULL;

    pthread_mutex_unlock(&chat->lock);
    return session ? session : ry_http_session_new(chat->settings->judge_key, LARGEST_REPLY);
}

static void keep_connection(struct ry_chat *chat, struct ry_http_session *session)
{
    pthread_mutex_lock(&chat->lock);
    bool has_room = chat->idle_count < RY_COUNT(chat->idle);

    if (has_room)
        chat->idle[chat->idle_count++] = session;
    pthread_mutex_unlock(&chat->lock);
    if (!has_room)
        ry_http_session_free(session);
}

static enum ry_call_outcome read_fault(struct call *call, CURLcode fault)
{
    if (fault == CURLE_WRITE_ERROR) {
        ry_fail(&call->problem, "its reply is larger than 1 MiB");
        return RY_REJECTED;
    }
    if (fault == CURLE_OPERATION_TIMEDOUT && ry_now() + FIRST_PAUSE > call->deadline) {
        ry_fail(&call->problem, "it did not answer within --judge-timeout, %g s",
                call->chat->settings->judge_timeout);
        return RY_TIMED_OUT;
    }
    ry_fail(&call->problem, "%s", curl_easy_strerror(fault));
    return RY_UNREACHABLE;
}

/* Any other status is the server's or the account's trouble, whatever words its message has. */
static bool may_be_for_the_text(unsigned status)
{
    return status == 400 || status == 413 || status == 422;
}

/* Servers repeat a key that they refuse, in whole or in part, so such words are dropped. */
static enum ry_call_outcome read_refusal(struct call *call)
{
    const char *key = call->chat->settings->judge_key;
    struct ry_str body = call->answer.body;
    enum ry_call_outcome outcome = ry_reply_classify(call->answer.status, body, &call->problem);

    if (outcome == RY_OVERFLOWED && !may_be_for_the_text(call->answer.status))
        outcome = ry_refusal_outcome(call->answer.status, RY_STR(""));
    if (call->answer.status == 401 || call->answer.status == 403)
        ry_fail(&call->problem, "it answered %u; check ROLLYARD_JUDGE_KEY", call->answer.status);
    else if (call->answer.status / 100 == 3)
        ry_fail(&call->problem, "it answered %u, and redirects are not followed",
                call->answer.status);
    else if (key &&
             (ry_str_find(body, 0, key) != RY_NOT_FOUND || strstr(call->problem.message, key)))
        ry_fail(&call->problem, "it answered %u", call->answer.status);
    return outcome;
}

static enum ry_call_outcome try_once(struct call *call, struct ry_http_request request)
{
    request.timeout = fmax(call->deadline - ry_now(), SHORTEST_TIMEOUT);
    CURLcode fault =
        ry_http_exchange(call->session, call->chat->api.root, &request, &call->answer, NULL);

    if (fault)
        return read_fault(call, fault);
    return call->answer.status == 200 ? RY_GENERATED : read_refusal(call);
}

/* False if the next try would come after the deadline. */
static bool pause_for(const struct call *call, double least)
{
    double jitter = (double)(ry_random() % JITTER_STEPS) / JITTER_STEPS;
    double seconds = fmax(least, call->answer.retry_after) + least * jitter;

    if (ry_now() + seconds >= call->deadline)
        return false;
    ry_sleep(seconds);
    return true;
}

/* An empty body makes it a GET. */
static bool request(struct call *call, const char *route, struct ry_str body)
{
    struct ry_http_request sent = {
        .method = body.size ? "POST" : "GET",
        .path = ry_arena_format(&call->arena, "%s%s", call->chat->api.is_bare ? "" : "/v1", route),
        .body = body,
    };
    double pause = FIRST_PAUSE;

    for (int tries = 1;; tries++) {
        call->outcome = try_once(call, sent);
        bool may_pass = call->outcome == RY_OVERLOADED || call->outcome == RY_BROKEN ||
                        call->outcome == RY_UNREACHABLE;

        if (!may_pass || tries == MOST_TRIES || !pause_for(call, pause))
            return call->outcome == RY_GENERATED;
        pause *= PAUSE_GROWTH;
    }
}

static bool learn_model(struct call *call)
{
    if (!request(call, "/models", RY_STR("")))
        return false;
    struct ry_json_value list = ry_json_member(ry_json_object_in(call->answer.body), "data");
    struct ry_texts models = ry_json_as_texts(list, &call->arena);
    struct ry_json_value id =
        ry_json_member(ry_json_object_in(models.count ? models.items[0] : RY_STR("")), "id");

    if (models.count != 1 || id.type != RY_JSON_STRING)
        return ry_fail(&call->problem,
                       "it does not list just one model; name it with --judge-model");
    struct ry_str name = ry_json_as_text(id, &call->arena);
    char *model = strndup(name.data, name.size);
    char *none = NULL;

    if (!model)
        return ry_fail(&call->problem, "out of memory");
    if (!atomic_compare_exchange_strong(&call->chat->listed_model, &none, model))
        free(model);
    return true;
}

static bool post(struct call *call, const struct ry_question *question, bool has_schema)
{
    const char *named = call->chat->settings->judge_model;
    struct ry_buffer body = {0};

    ry_question_write(&body, question, ry_str_of(named ? named : call->chat->listed_model),
                      has_schema);
    bool is_answered = body.failed ? ry_fail(&call->problem, "out of memory")
                                   : request(call, "/chat/completions", ry_buffer_text(&body));

    ry_buffer_free(&body);
    return is_answered;
}

static bool was_filtered(const struct call *call)
{
    static const char *const phrases[] = {"content filter",
                                          "content management policy",
                                          "content policy",
                                          "usage policy",
                                          "inappropriate content",
                                          "content exists risk",
                                          NULL};

    return call->outcome == RY_REJECTED && may_be_for_the_text(call->answer.status) &&
           ry_refusal_mentions(call->answer.body, phrases);
}

static bool may_dislike_schema(const struct call *call)
{
    static const char *const phrases[] = {"response format", "schema", "grammar", NULL};

    return call->answer.status && call->outcome != RY_OVERFLOWED && !was_filtered(call) &&
           (call->outcome == RY_REJECTED || ry_refusal_mentions(call->answer.body, phrases));
}

static struct ry_ruling failure(const struct call *call)
{
    struct ry_ruling ruling = {.status = RY_ERROR};

    ry_fail(&ruling.reason, "the judge at %s failed: %s", call->chat->api.root,
            call->problem.message);
    return ruling;
}

static struct ry_ruling ask(struct call *call, const struct ry_question *question)
{
    struct ry_chat *chat = call->chat;

    if (!chat->settings->judge_model && !chat->listed_model && !learn_model(call))
        return failure(call);
    bool has_schema = !chat->refuses_schema;
    bool is_answered = post(call, question, has_schema);

    /* Only an answer without the schema proves that it was the cause. */
    if (!is_answered && has_schema && may_dislike_schema(call) &&
        (is_answered = post(call, question, false)))
        chat->refuses_schema = true;
    if (is_answered)
        return ry_ruling_of_reply(question, call->answer.body, chat->settings->judge_key);
    if (question->is_control)
        return failure(call);
    if (call->outcome == RY_OVERFLOWED)
        return RY_RULING_TOO_LONG;
    return was_filtered(call) ? RY_RULING_FILTERED : failure(call);
}

struct ry_ruling ry_chat_ask(struct ry_chat *chat, const struct ry_question *question)
{
    struct call call = {.chat = chat,
                        .session = take_connection(chat),
                        .deadline = ry_now() + chat->settings->judge_timeout,
                        .problem = {"out of memory"}};

    if (!call.session)
        return failure(&call);
    struct ry_ruling ruling = ask(&call, question);

    keep_connection(chat, call.session);
    ry_arena_free(&call.arena);
    return ruling;
}

void ry_chat_free(struct ry_chat *chat)
{
    if (!chat)
        return;
    for (size_t i = 0; i < chat->idle_count; i++)
        ry_http_session_free(chat->idle[i]);
    pthread_mutex_destroy(&chat->lock);
    free(chat->listed_model);
    free(chat);
}
