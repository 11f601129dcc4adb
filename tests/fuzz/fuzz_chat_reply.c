/* A model's text in each format of tool calls, answered in each API and echoed by the agent. The
 * input is the text, and after bytes of 1 the end of the prompt and a tool's properties. */
#include "rollout-manager/chat/answer.h"
#include "rollout-manager/chat/call_reader.h"
#include "rollout-manager/chat/reply_text.h"
#include "tests/fuzz/fuzz.h"

#include <jansson.h>

static struct ry_str take_part(struct ry_str *input)
{
    struct ry_str part = ry_str_slice(*input, 0, ry_str_find(*input, 0, "\1"));

    *input = ry_str_from(*input, part.size + 1);
    return part;
}

/* As an SDK would: parsed, and written again with other escapes and in another order. */
static char *echo_of(enum ry_chat_api api, struct ry_str answer)
{
    json_error_t error;
    json_t *tree =
        json_loadb(answer.data, answer.size,
                   JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &error);

    if (!tree) {
        require(json_error_code(&error) == json_error_null_byte_in_key, "an answer is strict JSON");
        return NULL;
    }
    json_t *choice = json_array_get(json_object_get(tree, "choices"), 0);
    json_t *request = json_pack("{s:[O,{s:s,s:s}]}", "messages",
                                api == RY_OPENAI_CHAT ? json_object_get(choice, "message") : tree,
                                "role", "user", "content", "");
    char *echo = json_dumps(request, JSON_SORT_KEYS | JSON_ENSURE_ASCII | JSON_INDENT(1));

    json_decref(request);
    json_decref(tree);
    return echo;
}

static void check_echo(enum ry_chat_api api, const struct ry_chat_message *reply)
{
    struct ry_chat_request request = {.api = api};
    struct ry_buffer answer = {0};
    struct ry_error error;

    ry_chat_answer_write(&answer, &request, &(struct ry_chat_answer){.message = *reply});
    char *echo = echo_of(api, ry_buffer_text(&answer));

    if (echo) {
        require(ry_chat_request_read(&request, api, ry_str_of(echo), &error), error.message);
        require(ry_chat_message_hash(1, request.messages) == ry_chat_message_hash(1, reply) &&
                    ry_chat_reasoning_hash(request.messages) == ry_chat_reasoning_hash(reply),
                "an echo has the reply's hashes");
    }
    free(echo);
    ry_chat_request_free(&request);
    ry_buffer_free(&answer);
}

static void read_request(struct ry_chat_request *request, struct ry_buffer *body,
                         struct ry_str properties)
{
    struct ry_error error;

    ry_buffer_format(body,
                     "{\"messages\": [{\"role\": \"user\", \"content\": \"\"}], \"tools\": [{"
                     "\"function\": {\"name\": \"f\", \"parameters\": {\"properties\": {%.*s}}}}]}",
                     RY_STR_ARG(properties));
    if (!ry_chat_request_read(request, RY_OPENAI_CHAT, ry_buffer_text(body), &error))
        request->tools = RY_STR("[]");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ry_str input = {(const char *)data, size};
    struct ry_str text = take_part(&input);
    struct ry_reply_reading reading = {.prompt_ending = take_part(&input),
                                       .splits_thinking = size % 4};
    struct ry_chat_request request = {0};
    struct ry_buffer body = {0};
    struct ry_arena arena = {0};

    read_request(&request, &body, input);
    ry_call_format_of(text, "f");
    for (size_t i = 0; i < ry_call_format_count; i++) {
        struct ry_chat_message reply;

        reading.format = &ry_call_formats[i];
        ry_reply_text_read(text, &reading, &request, &arena, &reply);
        /* Without a call, every format reads the same. */
        if (i && !reply.call_count)
            continue;
        check_echo(RY_OPENAI_CHAT, &reply);
        check_echo(RY_ANTHROPIC_MESSAGES, &reply);
    }
    ry_arena_free(&arena);
    ry_chat_request_free(&request);
    ry_buffer_free(&body);
    return 0;
}
