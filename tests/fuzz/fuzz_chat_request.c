/* An agent's request to the gateway, in either API. */
#include "rollout-manager/chat/request.h"
#include "tests/fuzz/fuzz.h"

#include <jansson.h>

/* Jansson is the second opinion. It alone refuses huge numbers, and NUL in a key. */
static void check_strict(struct ry_str json)
{
    json_error_t error;
    json_t *tree = json_loadb(json.data, json.size, JSON_ALLOW_NUL, &error);

    require(tree || json_error_code(&error) == json_error_numeric_overflow ||
                json_error_code(&error) == json_error_null_byte_in_key,
            "engines get strict JSON");
    require(!memchr(json.data, '\n', json.size), "it is on one line");
    json_decref(tree);
}

static void check_message(const struct ry_chat_message *message)
{
    struct ry_buffer written = {0};
    struct ry_arena arena = {0};
    struct ry_chat_message again;

    ry_chat_message_write(&written, message);
    check_strict(ry_buffer_text(&written));
    require(ry_chat_message_read(ry_buffer_text(&written), &arena, &again), "it is read back");
    require(ry_chat_message_hash(1, &again) == ry_chat_message_hash(1, message) &&
                ry_chat_reasoning_hash(&again) == ry_chat_reasoning_hash(message),
            "its hashes are the same");
    require(ry_str_equal(again.text, message->text) &&
                ry_str_equal(again.reasoning, message->reasoning) &&
                ry_str_equal(again.call_id, message->call_id) &&
                ry_str_equal(again.call_name, message->call_name),
            "its texts are the same");
    for (size_t i = 0; i < again.call_count; i++)
        check_strict(again.calls[i].arguments);
    ry_arena_free(&arena);
    ry_buffer_free(&written);
}

static void check_request(const struct ry_chat_request *request)
{
    struct ry_buffer options = {0};

    require(request->messages[request->message_count - 1].role != RY_ROLE_ASSISTANT,
            "it is the assistant's turn");
    for (size_t i = 0; i < request->message_count; i++)
        check_message(&request->messages[i]);
    if (request->tools.size)
        check_strict(request->tools);
    if (request->stop.size)
        check_strict(request->stop);
    ry_buffer_format(&options, "{\"a\": 1%.*s}", RY_STR_ARG(request->templating));
    check_strict(ry_buffer_text(&options));
    ry_buffer_free(&options);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ry_str body = {(const char *)data, size};

    for (enum ry_chat_api api = RY_OPENAI_CHAT; api <= RY_ANTHROPIC_MESSAGES; api++) {
        struct ry_chat_request request = {0};
        struct ry_error error = {0};

        if (ry_chat_request_read(&request, api, body, &error))
            check_request(&request);
        else
            require(*error.message, "a refusal says why");
        ry_chat_request_free(&request);
    }
    return 0;
}
