/* A stream is replayed from the finished turn, so each text is one event. */
#include "rollout-manager/chat/answer.h"

#include "common/base/clock.h"
#include "common/json/json_write.h"
#include "rollout-manager/chat/strict_json.h"

#include <inttypes.h>

static void append(struct ry_buffer *out, const char *text)
{
    ry_buffer_append(out, ry_str_of(text));
}

static void put_id(struct ry_buffer *out, const char *key, const char *prefix, uint64_t id)
{
    ry_json_key(out, key);
    ry_buffer_format(out, "\"%s%016" PRIx64 "\"", prefix, id);
}

static void put_count(struct ry_buffer *out, const char *key, size_t count)
{
    ry_json_put_integer(out, key, (int64_t)count);
}

/* OpenAI. */

struct completion {
    struct ry_buffer *out;
    const struct ry_chat_request *request;
    const struct ry_chat_answer *answer;
    int64_t created;
};

/* Leaves the list of choices open. */
static void open_completion(const struct completion *completion)
{
    struct ry_buffer *out = completion->out;
    bool is_chunk = completion->request->is_streamed;

    append(out, is_chunk ? "data: {" : "{");
    put_id(out, "id", "chatcmpl-", completion->answer->id);
    ry_json_put_text(out, "object", is_chunk ? "chat.completion.chunk" : "chat.completion");
    ry_json_put_integer(out, "created", completion->created);
    ry_json_put_string(out, "model", completion->request->model);
    ry_json_open(out, "choices", '[');
}

/* Closes the message or the delta, and the list of choices. */
static void close_choice(struct ry_buffer *out, const char *finish_reason)
{
    append(out, "}, \"logprobs\": null");
    ry_json_put_text(out, "finish_reason", finish_reason);
    append(out, "}]");
}

static const char *finish_reason(const struct ry_chat_answer *answer)
{
    if (answer->is_cut)
        return "length";
    return answer->message.call_count ? "tool_calls" : "stop";
}

static void put_content(struct ry_buffer *out, const struct ry_chat_message *message)
{
    if (message->call_count && !message->text.size)
        ry_json_put_text(out, "content", NULL);
    else
        ry_json_put_string(out, "content", message->text);
}

static void put_completion_usage(struct ry_buffer *out, const struct ry_chat_answer *answer)
{
    ry_json_open(out, "usage", '{');
    put_count(out, "prompt_tokens", answer->prompt_tokens);
    put_count(out, "completion_tokens", answer->reply_tokens);
    put_count(out, "total_tokens", answer->prompt_tokens + answer->reply_tokens);
    append(out, "}");
}

static void write_completion(const struct completion *completion)
{
    struct ry_buffer *out = completion->out;
    const struct ry_chat_message *message = &completion->answer->message;

    open_completion(completion);
    append(out, "{\"index\": 0, \"message\": {\"role\": \"assistant\"");
    put_content(out, message);
    if (message->reasoning.size)
        ry_json_put_string(out, "reasoning_content", message->reasoning);
    for (size_t i = 0; i < message->call_count; i++) {
        append(out, i ? ", {" : ", \"tool_calls\": [{");
        ry_tool_call_put(out, &message->calls[i]);
        append(out, i + 1 < message->call_count ? "}" : "}]");
    }
    close_choice(out, finish_reason(completion->answer));
    put_completion_usage(out, completion->answer);
    append(out, "}");
}

static void open_delta(const struct completion *completion)
{
    open_completion(completion);
    append(completion->out, "{\"index\": 0, \"delta\": {");
}

static void close_delta(struct ry_buffer *out, const char *reason)
{
    close_choice(out, reason);
    append(out, "}\n\n");
}

static void write_chunks(const struct completion *completion)
{
    struct ry_buffer *out = completion->out;
    const struct ry_chat_message *message = &completion->answer->message;

    /* Some frameworks look at only one kind of member in each chunk. */
    open_delta(completion);
    ry_json_put_text(out, "role", "assistant");
    if (message->reasoning.size) {
        ry_json_put_string(out, "reasoning_content", message->reasoning);
        close_delta(out, NULL);
        open_delta(completion);
    }
    put_content(out, message);
    close_delta(out, NULL);
    for (size_t i = 0; i < message->call_count; i++) {
        open_delta(completion);
        append(out, "\"tool_calls\": [{");
        put_count(out, "index", i);
        ry_tool_call_put(out, &message->calls[i]);
        append(out, "}]");
        close_delta(out, NULL);
    }
    open_delta(completion);
    close_delta(out, finish_reason(completion->answer));
    if (completion->request->streams_usage) {
        open_completion(completion);
        append(out, "]");
        put_completion_usage(out, completion->answer);
        append(out, "}\n\n");
    }
    append(out, "data: [DONE]\n\n");
}

/* Anthropic. */

/* Leaves the list of blocks open. */
static void open_message(struct ry_buffer *out, const struct ry_chat_request *request,
                         const struct ry_chat_answer *answer)
{
    append(out, "{\"type\": \"message\", \"role\": \"assistant\"");
    put_id(out, "id", "msg_", answer->id);
    ry_json_put_string(out, "model", request->model);
    ry_json_open(out, "content", '[');
}

static void put_stop_reason(struct ry_buffer *out, const struct ry_chat_answer *answer)
{
    const char *reason = answer && answer->message.call_count ? "tool_use" : "end_turn";

    if (answer && answer->is_cut)
        reason = "max_tokens";
    ry_json_put_text(out, "stop_reason", answer ? reason : NULL);
    ry_json_put_text(out, "stop_sequence", NULL);
}

static void put_message_usage(struct ry_buffer *out, size_t input, size_t output)
{
    ry_json_open(out, "usage", '{');
    put_count(out, "input_tokens", input);
    put_count(out, "output_tokens", output);
    append(out, "}");
}

/* Nothing checks it, but frameworks echo only thinking that has one. */
static void put_signature(struct ry_buffer *out, const struct ry_chat_answer *answer)
{
    put_id(out, "signature", "", answer->id);
}

/* Even an empty reply has one, as many agents take the first block without looking. */
static bool has_text_block(const struct ry_chat_message *message)
{
    return message->text.size || !message->call_count;
}

static void open_typed(struct ry_buffer *out, const char *type)
{
    append(out, "{");
    ry_json_put_text(out, "type", type);
}

static void open_tool_use(struct ry_buffer *out, const struct ry_tool_call *call)
{
    open_typed(out, "tool_use");
    ry_json_put_string(out, "id", call->id);
    ry_json_put_string(out, "name", call->name);
    ry_json_key(out, "input");
}

static void write_message(struct ry_buffer *out, const struct ry_chat_request *request,
                          const struct ry_chat_answer *answer)
{
    const struct ry_chat_message *message = &answer->message;

    open_message(out, request, answer);
    if (message->reasoning.size) {
        open_typed(out, "thinking");
        ry_json_put_string(out, "thinking", message->reasoning);
        put_signature(out, answer);
        append(out, "}");
    }
    if (has_text_block(message)) {
        ry_json_item(out);
        open_typed(out, "text");
        ry_json_put_string(out, "text", message->text);
        append(out, "}");
    }
    for (size_t i = 0; i < message->call_count; i++) {
        ry_json_item(out);
        open_tool_use(out, &message->calls[i]);
        ry_json_append_strict(out, message->calls[i].arguments);
        append(out, "}");
    }
    append(out, "]");
    put_stop_reason(out, answer);
    put_message_usage(out, answer->prompt_tokens, answer->reply_tokens);
    append(out, "}");
}

static void open_event(struct ry_buffer *out, const char *type)
{
    append(out, "event: ");
    append(out, type);
    append(out, "\ndata: ");
    open_typed(out, type);
}

static void close_event(struct ry_buffer *out)
{
    append(out, "}\n\n");
}

static void open_block_start(struct ry_buffer *out, size_t index)
{
    open_event(out, "content_block_start");
    put_count(out, "index", index);
    ry_json_key(out, "content_block");
}

/* Ends the event before it, whose block or delta is still open. */
static void next_block_event(struct ry_buffer *out, const char *type, size_t index)
{
    append(out, "}");
    close_event(out);
    open_event(out, type);
    put_count(out, "index", index);
}

static void next_block_delta(struct ry_buffer *out, size_t index, const char *type)
{
    next_block_event(out, "content_block_delta", index);
    ry_json_key(out, "delta");
    open_typed(out, type);
}

static void stop_block(struct ry_buffer *out, size_t index)
{
    next_block_event(out, "content_block_stop", index);
    close_event(out);
}

static void write_block_events(struct ry_buffer *out, const struct ry_chat_answer *answer)
{
    const struct ry_chat_message *message = &answer->message;
    size_t index = 0;

    if (message->reasoning.size) {
        open_block_start(out, index);
        append(out, "{\"type\": \"thinking\", \"thinking\": \"\", \"signature\": \"\"");
        next_block_delta(out, index, "thinking_delta");
        ry_json_put_string(out, "thinking", message->reasoning);
        next_block_delta(out, index, "signature_delta");
        put_signature(out, answer);
        stop_block(out, index++);
    }
    if (has_text_block(message)) {
        open_block_start(out, index);
        append(out, "{\"type\": \"text\", \"text\": \"\"");
        next_block_delta(out, index, "text_delta");
        ry_json_put_string(out, "text", message->text);
        stop_block(out, index++);
    }
    for (size_t i = 0; i < message->call_count; i++) {
        open_block_start(out, index);
        open_tool_use(out, &message->calls[i]);
        append(out, "{}");
        next_block_delta(out, index, "input_json_delta");
        ry_json_put_string(out, "partial_json", message->calls[i].arguments);
        stop_block(out, index++);
    }
}

static void write_events(struct ry_buffer *out, const struct ry_chat_request *request,
                         const struct ry_chat_answer *answer)
{
    open_event(out, "message_start");
    ry_json_key(out, "message");
    open_message(out, request, answer);
    append(out, "]");
    put_stop_reason(out, NULL);
    put_message_usage(out, answer->prompt_tokens, 0);
    append(out, "}");
    close_event(out);

    write_block_events(out, answer);

    open_event(out, "message_delta");
    ry_json_open(out, "delta", '{');
    put_stop_reason(out, answer);
    append(out, "}");
    put_message_usage(out, answer->prompt_tokens, answer->reply_tokens);
    close_event(out);
    open_event(out, "message_stop");
    close_event(out);
}

void ry_chat_answer_write(struct ry_buffer *out, const struct ry_chat_request *request,
                          const struct ry_chat_answer *answer)
{
    if (request->api == RY_ANTHROPIC_MESSAGES) {
        (request->is_streamed ? write_events : write_message)(out, request, answer);
        return;
    }
    struct completion completion = {out, request, answer,
                                    (int64_t)ry_clock_seconds(CLOCK_REALTIME)};

    (request->is_streamed ? write_chunks : write_completion)(&completion);
}

void ry_chat_keep_alive_write(struct ry_buffer *out, enum ry_chat_api api)
{
    if (api == RY_OPENAI_CHAT) {
        append(out, ": keep-alive\n\n");
        return;
    }
    open_event(out, "ping");
    close_event(out);
}

/* Anthropic's names, which OpenAI's clients only show. */
static const char *error_type(unsigned status)
{
    switch (status) {
    case 401:
        return "authentication_error";
    case 403:
        return "permission_error";
    case 404:
        return "not_found_error";
    case 413:
        return "request_too_large";
    case 429:
        return "rate_limit_error";
    case 503:
        return "overloaded_error";
    default:
        return status < 500 ? "invalid_request_error" : "api_error";
    }
}

void ry_chat_refusal_write(struct ry_buffer *out, enum ry_chat_api api, unsigned status,
                           const char *code, const char *message, bool as_event)
{
    if (api == RY_OPENAI_CHAT)
        append(out, as_event ? "data: {" : "{");
    else
        (as_event ? open_event : open_typed)(out, "error");
    ry_json_open(out, "error", '{');
    ry_json_put_text(out, "type", error_type(status));
    ry_json_put_text(out, "message", message);
    ry_json_put_text(out, "code", code);
    if (api == RY_OPENAI_CHAT)
        ry_json_put_text(out, "param", NULL);
    append(out, as_event ? "}}\n\n" : "}}");
}

void ry_chat_models_write(struct ry_buffer *out, const char *model)
{
    append(out, "{\"object\": \"list\", \"has_more\": false");
    ry_json_put_text(out, "first_id", model);
    ry_json_put_text(out, "last_id", model);
    append(out, ", \"data\": [{");
    ry_json_put_text(out, "id", model);
    ry_json_put_text(out, "display_name", model);
    append(out, ", \"object\": \"model\", \"type\": \"model\", \"owned_by\": \"rollyard\", "
                "\"lifecycle\": \"active\", \"created\": 0, "
                "\"created_at\": \"1970-01-01T00:00:00Z\"}]}");
}
