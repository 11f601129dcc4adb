#include "rollout-manager/episodes/call.h"

#include "common/json/json_scan.h"
#include "common/json/json_write.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { NUMBER_DIGITS = 16 };

struct ry_episode_id ry_episode_id_of(const char *job, uint64_t number)
{
    struct ry_episode_id id;

    snprintf(id.text, sizeof id.text, "%.*s.%016" PRIx64, RY_LONGEST_NAME, job, number);
    return id;
}

bool ry_episode_id_read(struct ry_str id, char job[RY_LONGEST_NAME + 1], uint64_t *number)
{
    size_t dot = id.size - NUMBER_DIGITS - 1;

    if (!dot || dot > RY_LONGEST_NAME || id.data[dot] != '.' || memchr(id.data, '\0', dot) ||
        ry_str_skip_any(id, dot + 1, "0123456789abcdef") < id.size)
        return false;
    memcpy(job, id.data, dot);
    job[dot] = '\0';
    *number = 0;
    for (size_t i = dot + 1; i < id.size; i++)
        *number = *number << 4 |
                  (uint64_t)(ry_is_digit(id.data[i]) ? id.data[i] - '0' : id.data[i] - 'a' + 10);
    return true;
}

struct ry_episode_call *ry_episode_call_new(enum ry_episode_call_kind kind,
                                            void (*wake)(void *owner), void *owner)
{
    struct ry_episode_call *call = malloc(sizeof *call);

    if (!call)
        return NULL;
    *call = (struct ry_episode_call){.kind = kind, .references = 1, .wake = wake, .owner = owner};
    ry_link_init(&call->link);
    pthread_mutex_init(&call->lock, NULL);
    return call;
}

/* With the lock, which it gives back. */
static void drop_reference(struct ry_episode_call *call)
{
    bool is_last = --call->references == 0;

    pthread_mutex_unlock(&call->lock);
    if (!is_last)
        return;
    pthread_mutex_destroy(&call->lock);
    ry_chat_request_free(&call->chat);
    ry_buffer_free(&call->body);
    ry_buffer_free(&call->answer);
    free(call);
}

bool ry_episode_call_is_answered(struct ry_episode_call *call)
{
    pthread_mutex_lock(&call->lock);
    bool is_answered = call->state == RY_CALL_ANSWERED;

    pthread_mutex_unlock(&call->lock);
    return is_answered;
}

bool ry_episode_call_withdraw(struct ry_episode_call *call)
{
    pthread_mutex_lock(&call->lock);
    bool is_open = call->state == RY_CALL_OPEN;

    call->is_abandoned |= is_open;
    pthread_mutex_unlock(&call->lock);
    return is_open;
}

void ry_episode_call_release(struct ry_episode_call *call)
{
    if (!call)
        return;
    pthread_mutex_lock(&call->lock);
    call->is_abandoned = true;
    drop_reference(call);
}

void ry_episode_call_retain(struct ry_episode_call *call)
{
    pthread_mutex_lock(&call->lock);
    call->references++;
    pthread_mutex_unlock(&call->lock);
}

bool ry_episode_call_is_abandoned(struct ry_episode_call *call)
{
    pthread_mutex_lock(&call->lock);
    bool is_abandoned = call->is_abandoned;

    pthread_mutex_unlock(&call->lock);
    return is_abandoned;
}

static bool is_awaited(const struct ry_episode_call *call)
{
    return !call->is_abandoned && !(call->has_left && call->has_left(call->owner));
}

bool ry_episode_call_is_awaited(struct ry_episode_call *call)
{
    pthread_mutex_lock(&call->lock);
    bool is_wanted = is_awaited(call);

    pthread_mutex_unlock(&call->lock);
    return is_wanted;
}

bool ry_episode_call_claim(struct ry_episode_call *call)
{
    pthread_mutex_lock(&call->lock);
    bool is_wanted = is_awaited(call);

    if (is_wanted)
        call->state = RY_CALL_CLAIMED;
    pthread_mutex_unlock(&call->lock);
    return is_wanted;
}

void ry_episode_call_answer(struct ry_episode_call *call)
{
    ry_link_remove(&call->link);
    if (call->answer.failed) {
        call->outcome = RY_EPISODE_TRY_AGAIN;
        ry_fail(&call->problem, "out of memory");
    }
    pthread_mutex_lock(&call->lock);
    call->state = RY_CALL_ANSWERED;
    if (!call->is_abandoned)
        call->wake(call->owner);
    drop_reference(call);
}

void ry_episode_call_refuse(struct ry_episode_call *call, enum ry_episode_outcome outcome,
                            const char *problem)
{
    call->outcome = outcome;
    ry_fail(&call->problem, "%s", problem);
    ry_episode_call_answer(call);
}

static bool read_renewal(struct ry_str body, struct ry_json_value *ids)
{
    struct ry_json_cursor cursor = ry_json_cursor(body);
    struct ry_json_value object;

    if (!ry_json_read_value(&cursor, &object) || object.type != RY_JSON_OBJECT ||
        !ry_json_finish(&cursor, &(struct ry_error){0}))
        return false;
    RY_JSON_FOR_EACH (members, object.text) {
        if (ids->type || !ry_str_is(members.key.text, "\"episodes\""))
            return false;
        *ids = members.value;
    }
    return ids->type == RY_JSON_ARRAY;
}

void ry_episode_call_renew(struct ry_episode_call *call,
                           bool (*renew)(void *owner, uint64_t number), void *owner)
{
    struct ry_json_value ids = {0};
    bool is_read = read_renewal(ry_buffer_text(&call->body), &ids);
    char job[RY_LONGEST_NAME + 1];
    uint64_t number;

    ry_buffer_append(&call->answer, RY_STR("{\"ended\": ["));
    RY_JSON_FOR_EACH (items, is_read ? ids.text : RY_STR("[]")) {
        is_read = is_read && items.value.type == RY_JSON_STRING &&
                  ry_episode_id_read(ry_json_string_body(items.value), job, &number) &&
                  strcmp(job, call->job) == 0;
        if (is_read && !renew(owner, number)) {
            ry_json_item(&call->answer);
            ry_buffer_append(&call->answer, items.value.text);
        }
    }
    ry_buffer_append(&call->answer, RY_STR("]}"));
    if (is_read)
        ry_episode_call_answer(call);
    else
        ry_episode_call_refuse(call, RY_EPISODE_INVALID,
                               "expected {\"episodes\": [ID...]}, with ids of this job's episodes");
}
