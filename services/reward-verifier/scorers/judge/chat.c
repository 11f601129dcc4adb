#include "reward-verifier/scorers/judge/chat.h"

#include "common/base/random.h"
#include "common/http/api_url.h"
#include "common/http/curl.h"
#include "common/http/refusal.h"
#include "common/json/json_texts.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { LARGEST_REPLY = 1024 * 1024, MOST_TRIES = 4, PAUSE_GROWTH = 3, JITTER_STEPS = 1000 };

static const double FIRST_PAUSE = 0.1;
static const double LONGEST_WAIT = 1e6; /* Its milliseconds fit in any long. */

struct ry_chat {
    const struct ry_facility_settings *settings;
    struct ry_api_url api;
    struct curl_slist *headers;
    _Atomic(char *) listed_model; /* Owned. Set once. */
    atomic_bool refuses_schema;

    pthread_mutex_t lock;
    CURL *idle[RY_MOST_LANE_WORKERS];
    size_t idle_count;
};

/* One question's use of one connection. The members from `status` on are of its last request. */
struct call {
    struct ry_chat *chat;
    CURL *curl;
    double deadline;
    struct ry_arena arena;

    long status; /* 0 if no whole answer came. */
    enum ry_call_outcome outcome;
    struct ry_buffer reply;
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
    if ((chat->headers = ry_curl_json_headers(settings->judge_key)))
        return chat;
    ry_fail(error, "out of memory");
    ry_chat_free(chat);
    return NULL;
}

static CURL *take_connection(struct ry_chat *chat)
{
    pthread_mutex_lock(&chat->lock);
    CURL *curl = chat->idle_count ? chat->idle[--chat->idle_count] : NULL;

    pthread_mutex_unlock(&chat->lock);
    return curl ? curl : ry_curl_new();
}

static void keep_connection(struct ry_chat *chat, CURL *curl)
{
    pthread_mutex_lock(&chat->lock);
    bool has_room = chat->idle_count < RY_COUNT(chat->idle);

    if (has_room)
        chat->idle[chat->idle_count++] = curl;
    pthread_mutex_unlock(&chat->lock);
    if (!has_room)
        curl_easy_cleanup(curl);
}

static size_t collect(char *bytes, size_t size, size_t count, void *opaque)
{
    struct ry_buffer *reply = opaque;

    ry_buffer_append(reply, (struct ry_str){bytes, size * count});
    return reply->failed || reply->size > LARGEST_REPLY ? 0 : size * count;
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
static bool may_be_for_the_text(long status)
{
    return status == 400 || status == 413 || status == 422;
}

/* Servers repeat a key that they refuse, in whole or in part, so such words are dropped. */
static enum ry_call_outcome read_refusal(struct call *call)
{
    const char *key = call->chat->settings->judge_key;
    struct ry_str body = ry_buffer_text(&call->reply);
    enum ry_call_outcome outcome = ry_reply_classify((unsigned)call->status, body, &call->problem);

    if (outcome == RY_OVERFLOWED && !may_be_for_the_text(call->status))
        outcome = ry_refusal_outcome((unsigned)call->status, RY_STR(""));
    if (call->status == 401 || call->status == 403)
        ry_fail(&call->problem, "it answered %ld; check ROLLYARD_JUDGE_KEY", call->status);
    else if (call->status / 100 == 3)
        ry_fail(&call->problem, "it answered %ld, and redirects are not followed", call->status);
    else if (key &&
             (ry_str_find(body, 0, key) != RY_NOT_FOUND || strstr(call->problem.message, key)))
        ry_fail(&call->problem, "it answered %ld", call->status);
    return outcome;
}

/* An empty body makes it a GET. */
static enum ry_call_outcome try_once(struct call *call, const char *url, struct ry_str body)
{
    CURL *curl = call->curl;
    double seconds = fmin(call->deadline - ry_now(), LONGEST_WAIT);

    call->status = 0;
    ry_buffer_clear(&call->reply);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, call->chat->headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &call->reply);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)fmax(1, seconds * 1000));
    curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
    if (body.size) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.size);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.data);
    }
    CURLcode fault = curl_easy_setopt(curl, CURLOPT_URL, url);

    if (fault || (fault = curl_easy_perform(curl)))
        return read_fault(call, fault);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &call->status);
    return call->status == 200 ? RY_GENERATED : read_refusal(call);
}

/* False if the next try would come after the deadline. */
static bool pause_for(const struct call *call, double least)
{
    curl_off_t retry_after = 0;
    double jitter = (double)(ry_random() % JITTER_STEPS) / JITTER_STEPS;

    if (call->status)
        curl_easy_getinfo(call->curl, CURLINFO_RETRY_AFTER, &retry_after);
    double seconds = fmax(least, (double)retry_after) + least * jitter;

    if (ry_now() + seconds >= call->deadline)
        return false;
    ry_sleep(seconds);
    return true;
}

static bool request(struct call *call, const char *route, struct ry_str body)
{
    const struct ry_api_url *api = &call->chat->api;
    const char *url =
        ry_arena_format(&call->arena, "%s%s%s", api->root, api->is_bare ? "" : "/v1", route);
    double pause = FIRST_PAUSE;

    for (int tries = 1;; tries++) {
        call->outcome = try_once(call, url, body);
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
    struct ry_json_value list =
        ry_json_member(ry_json_object_in(ry_buffer_text(&call->reply)), "data");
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

    return call->outcome == RY_REJECTED && may_be_for_the_text(call->status) &&
           ry_refusal_mentions(ry_buffer_text(&call->reply), phrases);
}

static bool may_dislike_schema(const struct call *call)
{
    static const char *const phrases[] = {"response format", "schema", "grammar", NULL};

    return call->status && call->outcome != RY_OVERFLOWED && !was_filtered(call) &&
           (call->outcome == RY_REJECTED ||
            ry_refusal_mentions(ry_buffer_text(&call->reply), phrases));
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
        return ry_ruling_of_reply(question, ry_buffer_text(&call->reply),
                                  chat->settings->judge_key);
    if (question->is_control)
        return failure(call);
    if (call->outcome == RY_OVERFLOWED)
        return RY_RULING_TOO_LONG;
    return was_filtered(call) ? RY_RULING_FILTERED : failure(call);
}

struct ry_ruling ry_chat_ask(struct ry_chat *chat, const struct ry_question *question)
{
    struct call call = {chat, take_connection(chat), ry_now() + chat->settings->judge_timeout,
                        .problem = {"out of memory"}};

    if (!call.curl)
        return failure(&call);
    struct ry_ruling ruling = ask(&call, question);

    keep_connection(chat, call.curl);
    ry_buffer_free(&call.reply);
    ry_arena_free(&call.arena);
    return ruling;
}

void ry_chat_free(struct ry_chat *chat)
{
    if (!chat)
        return;
    for (size_t i = 0; i < chat->idle_count; i++)
        curl_easy_cleanup(chat->idle[i]);
    curl_slist_free_all(chat->headers);
    pthread_mutex_destroy(&chat->lock);
    free(chat->listed_model);
    free(chat);
}
