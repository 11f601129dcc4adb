#include "rollout-manager/chat/message.h"

#include "common/json/json_write.h"
#include "rollout-manager/chat/content_hash.h"
#include "rollout-manager/chat/strict_json.h"
#include "rollout-manager/chat/thinking.h"

const char *const ry_chat_role_names[] = {[RY_ROLE_SYSTEM] = "system",
                                          [RY_ROLE_USER] = "user",
                                          [RY_ROLE_ASSISTANT] = "assistant",
                                          [RY_ROLE_TOOL] = "tool"};

bool ry_is_tool_name_character(char c)
{
    return ry_is_alnum(c) || ry_is_one_of(c, "_.:/-");
}

bool ry_is_tool_name(struct ry_str name)
{
    return name.size && name.size <= RY_LONGEST_TOOL_NAME &&
           ry_str_skip(name, 0, ry_is_tool_name_character) == name.size;
}

/* Some frameworks echo the reasoning between marks at the start of the text. */
static struct ry_str without_thinking(struct ry_str text)
{
    for (struct ry_thinking thinking; (thinking = ry_leading_thinking(text, 0)).is_closed;)
        text = thinking.after;
    return ry_str_trim(text);
}

uint64_t ry_chat_message_hash(uint64_t previous, const struct ry_chat_message *message)
{
    bool is_reply = message->role == RY_ROLE_ASSISTANT;
    struct ry_str text = is_reply ? without_thinking(message->text) : message->text;
    uint64_t hash = ry_hash_mix(previous, message->call_count << 2 | message->role);

    hash = ry_hash_mix(hash, ry_content_hash(text));
    for (size_t i = 0; i < message->call_count; i++) {
        hash = ry_hash_mix(hash, ry_content_hash(message->calls[i].name));
        hash = ry_hash_mix(hash, ry_arguments_hash(message->calls[i].arguments));
    }
    return hash;
}

uint64_t ry_chat_reasoning_hash(const struct ry_chat_message *message)
{
    struct ry_str reasoning = ry_str_trim(message->reasoning);

    if (!reasoning.size && message->role == RY_ROLE_ASSISTANT)
        reasoning = ry_str_trim(ry_leading_thinking(message->text, 0).inside);
    return reasoning.size ? ry_content_hash(reasoning) | 1 : 0;
}

void ry_tool_call_put(struct ry_buffer *out, const struct ry_tool_call *call)
{
    struct ry_buffer arguments = {0};

    ry_json_append_strict(&arguments, call->arguments);
    ry_json_put_string(out, "id", call->id);
    ry_json_put_text(out, "type", "function");
    ry_json_open(out, "function", '{');
    ry_json_put_string(out, "name", call->name);
    ry_json_put_string(out, "arguments", ry_buffer_text(&arguments));
    ry_buffer_append_char(out, '}');
    out->failed |= arguments.failed;
    ry_buffer_free(&arguments);
}

static void open_message(struct ry_buffer *out, const struct ry_chat_message *message)
{
    ry_buffer_append_char(out, '{');
    ry_json_put_text(out, "role", ry_chat_role_names[message->role]);
    /* Never null, which many templates would print or fail on. */
    ry_json_put_string(out, "content", message->text);
    if (message->reasoning.size)
        ry_json_put_string(out, "reasoning_content", message->reasoning);
    if (message->call_count) {
        ry_json_open(out, "tool_calls", '[');
        for (size_t i = 0; i < message->call_count; i++) {
            ry_json_item(out);
            ry_buffer_append_char(out, '{');
            ry_tool_call_put(out, &message->calls[i]);
            ry_buffer_append_char(out, '}');
        }
        ry_buffer_append_char(out, ']');
    }
    if (message->role == RY_ROLE_TOOL)
        ry_json_put_string(out, "tool_call_id", message->call_id);
    if (message->call_name.size)
        ry_json_put_string(out, "name", message->call_name);
}

void ry_chat_message_write(struct ry_buffer *out, const struct ry_chat_message *message)
{
    open_message(out, message);
    ry_buffer_append_char(out, '}');
}

void ry_chat_message_write_for_engine(struct ry_buffer *out, const struct ry_chat_message *message)
{
    open_message(out, message);
    if (message->reasoning.size)
        ry_json_put_string(out, "reasoning", message->reasoning);
    ry_buffer_append_char(out, '}');
}
