#include "rollout-manager/chat/request.h"

#include "common/base/encoding.h"
#include "rollout-manager/chat/request_draft.h"

enum { SPARE_BYTES = 4096 };

static bool finish(struct ry_request_draft *draft, struct ry_error *error)
{
    size_t count = draft->message_count;
    uint64_t hash = draft->hash;

    if (!count)
        return ry_fail(error, "messages: must have at least one message");
    if (draft->messages[count - 1].role == RY_ROLE_ASSISTANT)
        return ry_fail(error, "messages: the last must not be the assistant's, as a reply cannot "
                              "be prefilled or continued");
    for (size_t i = 0; i < count; i++)
        hash = draft->messages[i].hash = ry_chat_message_hash(hash, &draft->messages[i]);
    draft->request->messages = draft->messages;
    draft->request->message_count = count;
    return true;
}

bool ry_chat_request_read(struct ry_chat_request *request, enum ry_chat_api api, struct ry_str body,
                          struct ry_error *error)
{
    struct ry_request_draft draft = {
        .reader = {.arena = &request->arena, .error = error},
        .request = request,
        .hash = RY_HASH_SEED,
    };
    const struct ry_chat_field document = {.value = {RY_JSON_OBJECT, body}};

    *request = (struct ry_chat_request){
        .api = api, .templating = RY_STR(""), .stop = RY_STR(""), .model = RY_STR("")};
    ry_arena_expect(&request->arena, body.size + body.size / 4 + SPARE_BYTES);
    if (!ry_is_utf8(body))
        return ry_fail(error, "the request is not UTF-8");
    bool is_read = api == RY_OPENAI_CHAT ? ry_openai_request_read(&draft, &document)
                                         : ry_anthropic_request_read(&draft, &document);

    if (draft.tool_count)
        ry_buffer_append_char(&draft.tools, ']');
    request->tools = ry_arena_take(&request->arena, &draft.tools);
    if (request->arena.failed)
        return ry_fail(error, "out of memory");
    return is_read && finish(&draft, error);
}

void ry_chat_request_free(struct ry_chat_request *request)
{
    ry_arena_free(&request->arena);
    *request = (struct ry_chat_request){0};
}
