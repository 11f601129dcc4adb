#include "rollout-manager/chat/request_draft.h"

#include "common/json/json_texts.h"
#include "common/json/json_write.h"
#include "rollout-manager/chat/content_hash.h"
#include "rollout-manager/chat/strict_json.h"

void ry_text_parts_add(struct ry_text_parts *parts, struct ry_str part, const char *separator)
{
    if (!part.size)
        return;
    if (!parts->first.size) {
        parts->first = part;
        return;
    }
    if (!parts->joined.size)
        ry_buffer_append(&parts->joined, parts->first);
    ry_buffer_append(&parts->joined, ry_str_of(separator));
    ry_buffer_append(&parts->joined, part);
}

struct ry_str ry_text_parts_take(struct ry_text_parts *parts, struct ry_arena *arena)
{
    struct ry_str joined = ry_arena_take(arena, &parts->joined);

    return joined.size || !parts->first.size ? joined : parts->first;
}

/* A new line, as in vLLM. But a reply's parts are pieces of one text. */
const char *ry_part_separator(enum ry_chat_role role)
{
    return role == RY_ROLE_ASSISTANT ? "" : "\n";
}

static bool read_tool_name(struct ry_field_reader *reader, const struct ry_chat_field *field,
                           struct ry_str *name)
{
    return ry_field_required_text(reader, field, name) &&
           (ry_is_tool_name(*name) ||
            ry_field_refuse(reader, field, "must be 1 to %d letters, digits or any of _.:/-",
                            RY_LONGEST_TOOL_NAME));
}

static bool read_arguments(struct ry_field_reader *reader, const struct ry_chat_field *field,
                           struct ry_str *arguments)
{
    struct ry_json_value value = field->value;

    if (value.type != RY_JSON_OBJECT) {
        struct ry_str text;

        if (!ry_field_text(reader, field, &text))
            return false;
        if (!ry_json_read_whole(ry_str_trim(text).size ? text : RY_STR("{}"), &value) ||
            value.type != RY_JSON_OBJECT)
            return ry_field_refuse(reader, field, "must hold a JSON object");
    }
    *arguments = value.text;
    return true;
}

bool ry_draft_call(struct ry_field_reader *reader, struct ry_chat_message *message,
                   const struct ry_chat_field *id, const struct ry_chat_field *name,
                   const struct ry_chat_field *arguments)
{
    struct ry_tool_call call;

    if (message->role != RY_ROLE_ASSISTANT)
        return ry_field_refuse(reader, id->parent, "only the assistant calls tools");
    if (message->call_count == RY_MOST_MESSAGE_CALLS)
        return ry_field_refuse(reader, id->parent, "a message may have at most %d tool calls",
                               RY_MOST_MESSAGE_CALLS);
    if (!ry_field_text(reader, id, &call.id) || !read_tool_name(reader, name, &call.name) ||
        !read_arguments(reader, arguments, &call.arguments))
        return false;
    struct ry_tool_call *calls =
        ry_arena_grow(reader->arena, (void *)message->calls, message->call_count, sizeof call);

    if (!calls)
        return ry_field_refuse(reader, id->parent, "out of memory");
    calls[message->call_count++] = call;
    message->calls = calls;
    return true;
}

bool ry_draft_message(struct ry_request_draft *draft, const struct ry_chat_field *place,
                      struct ry_chat_message message)
{
    if (draft->message_count == RY_MOST_CHAT_MESSAGES)
        return ry_field_refuse(&draft->reader, place, "a request may have at most %d messages",
                               RY_MOST_CHAT_MESSAGES);
    if (message.role == RY_ROLE_ASSISTANT) {
        draft->open_calls = message.calls;
        draft->open_call_count = message.call_count;
    }
    for (size_t i = 0; message.call_id.size && i < draft->open_call_count; i++) {
        if (ry_str_equal(draft->open_calls[i].id, message.call_id)) {
            message.call_name = draft->open_calls[i].name;
            break;
        }
    }
    draft->messages =
        ry_arena_grow(draft->reader.arena, draft->messages, draft->message_count, sizeof message);
    if (!draft->messages)
        return ry_field_refuse(&draft->reader, place, "out of memory");
    draft->messages[draft->message_count++] = message;
    return true;
}

static void put_given(struct ry_request_draft *draft, const char *key,
                      const struct ry_chat_field *field)
{
    draft->hash = ry_hash_mix(draft->hash, ry_json_content_hash(field->value.text));
    if (!ry_field_is_given(field))
        return;
    ry_json_key(&draft->tools, key);
    ry_json_append_strict(&draft->tools, field->value.text);
}

bool ry_draft_tool(struct ry_request_draft *draft, const struct ry_chat_field *name,
                   const struct ry_chat_field *description, const struct ry_chat_field *schema)
{
    struct ry_buffer *out = &draft->tools;
    struct ry_str text;

    if (draft->tool_count == RY_MOST_CHAT_TOOLS)
        return ry_field_refuse(&draft->reader, name->parent, "a request may have at most %d tools",
                               RY_MOST_CHAT_TOOLS);
    if (!read_tool_name(&draft->reader, name, &text))
        return false;
    ry_buffer_append(out, draft->tool_count++ ? RY_STR(", ") : RY_STR("["));
    ry_buffer_append(out, RY_STR("{\"type\": \"function\", \"function\": {"));
    ry_json_put_string(out, "name", text);
    draft->hash = ry_hash_mix(draft->hash, ry_content_hash(text));
    put_given(draft, "description", description);
    put_given(draft, "parameters", schema);
    ry_buffer_append(out, RY_STR("}}"));
    return true;
}

bool ry_draft_model(struct ry_request_draft *draft, const struct ry_chat_field *model)
{
    return ry_field_text(&draft->reader, model, &draft->request->model) &&
           (draft->request->model.size <= RY_LONGEST_CHAT_MODEL ||
            ry_field_refuse(&draft->reader, model, "may have at most %d bytes",
                            RY_LONGEST_CHAT_MODEL));
}

static bool put_stop(struct ry_field_reader *reader, struct ry_buffer *out,
                     const struct ry_chat_field *stop)
{
    struct ry_str text;

    if (stop->index == RY_MOST_CHAT_STOPS)
        return ry_field_refuse(reader, stop, "a request may have at most %d stop texts",
                               RY_MOST_CHAT_STOPS);
    if (!ry_field_required_text(reader, stop, &text))
        return false;
    if (!text.size || text.size > RY_LONGEST_CHAT_STOP)
        return ry_field_refuse(reader, stop, "must have 1 to %d bytes", RY_LONGEST_CHAT_STOP);
    ry_buffer_append(out, out->size ? RY_STR(", ") : RY_STR("["));
    ry_json_write_string(out, text);
    return true;
}

bool ry_draft_stops(struct ry_request_draft *draft, const struct ry_chat_field *stops)
{
    struct ry_field_reader *reader = &draft->reader;
    struct ry_field_walk walk = ry_field_walk(stops);
    struct ry_buffer out = {0};

    if (stops->value.type == RY_JSON_STRING)
        put_stop(reader, &out, stops);
    for (; !reader->has_failed && ry_json_next(&walk.cursor, &walk.items); walk.element.index++) {
        walk.element.value = walk.items.value;
        put_stop(reader, &out, &walk.element);
    }
    if (out.size)
        ry_buffer_append_char(&out, ']');
    draft->request->stop = ry_arena_take(reader->arena, &out);
    return !reader->has_failed;
}

static bool is_identifier_character(char c)
{
    return ry_is_alnum(c) || c == '_';
}

/* Engines pass the options to apply_chat_template, where these are no variables of the template:
 * they would replace it or the conversation, or change how its text becomes ids. */
static bool is_template_variable(struct ry_str key)
{
    static const char *const reserved[] = {"chat_template",
                                           "conversation",
                                           "messages",
                                           "tools",
                                           "add_generation_prompt",
                                           "continue_final_message",
                                           "tokenize",
                                           "truncation",
                                           "max_length",
                                           "padding",
                                           "tokenizer_kwargs",
                                           "processor_kwargs"};

    for (size_t i = 0; i < RY_COUNT(reserved); i++)
        if (ry_str_is(key, reserved[i]))
            return false;
    return key.size && ry_str_skip(key, 0, is_identifier_character) == key.size &&
           !ry_str_has_at(key, 0, "return_");
}

static bool check_options(struct ry_field_reader *reader, const struct ry_chat_field *options)
{
    if (options->value.text.size > RY_LONGEST_TEMPLATE_OPTIONS)
        return ry_field_refuse(reader, options, "may have at most %d bytes",
                               RY_LONGEST_TEMPLATE_OPTIONS);
    if (!ry_json_is_portable(options->value.text, reader->arena))
        return ry_field_refuse(reader, options, "must be strict JSON, with no key given twice");
    RY_JSON_FOR_EACH (option, options->value.text)
        if (!is_template_variable(ry_json_string_body(option.key)))
            return ry_field_unsupported(
                reader, &(struct ry_chat_field){option.key, options->parent, options->key, 0},
                "an agent may set only the template's own variables");
    return true;
}

/* The effort becomes an option too, as only those reach every engine's route for rendering. */
bool ry_draft_templating(struct ry_request_draft *draft, const struct ry_chat_field *options,
                         const struct ry_chat_field *effort)
{
    static const char KEY[] = ", \"chat_template_kwargs\": ";
    enum { LONGEST_EFFORT = 32 };
    bool has_effort = effort && ry_field_is_given(effort);
    struct ry_buffer out = {0};
    size_t count = has_effort;

    if (ry_field_is_given(options) && !check_options(&draft->reader, options))
        return false;
    if (has_effort && effort->value.text.size > LONGEST_EFFORT)
        return ry_field_unsupported(&draft->reader, effort, "it is a word such as low or high");
    if (!has_effort && !ry_field_is_given(options))
        return true;
    ry_buffer_format(&out, "%s{", KEY);
    RY_JSON_FOR_EACH (option, ry_field_is_given(options) ? options->value.text : RY_STR("{}")) {
        if (has_effort && ry_str_is(ry_json_string_body(option.key), "reasoning_effort"))
            continue;
        ry_json_name(&out, ry_json_string_body(option.key));
        ry_json_write_value(&out, option.value.text);
        count++;
    }
    if (has_effort) {
        ry_json_key(&out, "reasoning_effort");
        ry_json_write_value(&out, effort->value.text);
    }
    ry_buffer_append_char(&out, '}');
    size_t options_end = out.size;

    /* llama.cpp reads it only among the options, and vLLM for some models only beside them. */
    if (has_effort) {
        ry_json_key(&out, "reasoning_effort");
        ry_json_write_value(&out, effort->value.text);
    }
    struct ry_str members = ry_arena_take(draft->reader.arena, &out);

    if (count) {
        draft->request->templating = members;
        draft->hash = ry_hash_mix(
            draft->hash, ry_json_content_hash(ry_str_slice(members, sizeof KEY - 1, options_end)));
    }
    return true;
}
