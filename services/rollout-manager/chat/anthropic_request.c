/* Reads Anthropic's Messages. A user's message there can hold several tools' results, each of which
 * becomes a message of its own. */
#include "rollout-manager/chat/request_draft.h"

enum {
    BLOCK_TYPE,
    BLOCK_TEXT,
    BLOCK_THINKING,
    BLOCK_ID,
    BLOCK_NAME,
    BLOCK_INPUT,
    BLOCK_CALL_ID,
    BLOCK_CONTENT,
};

/* SDKs echo their own objects, with members that no template reads. So unknown keys are skipped. */
static const struct ry_field_rule block_rules[] = {
    [BLOCK_TYPE] = {"type", RY_TAKES_TEXT | RY_REQUIRED, NULL},
    [BLOCK_TEXT] = {"text", RY_TAKES_TEXT, NULL},
    [BLOCK_THINKING] = {"thinking", RY_TAKES_TEXT, NULL},
    [BLOCK_ID] = {"id", RY_TAKES_TEXT, NULL},
    [BLOCK_NAME] = {"name", RY_TAKES_TEXT, NULL},
    [BLOCK_INPUT] = {"input", RY_TAKES_OBJECT, NULL},
    [BLOCK_CALL_ID] = {"tool_use_id", RY_TAKES_TEXT, NULL},
    [BLOCK_CONTENT] = {"content", RY_TAKES_TEXT | RY_TAKES_LIST | RY_TAKES_OBJECT, NULL},
};

/* Claude Code starts its system prompt with a block for Anthropic's billing, which can differ in
 * every request and so would make each a new conversation. */
static bool is_billing_header(enum ry_chat_role role, struct ry_str text)
{
    return role == RY_ROLE_SYSTEM && ry_str_has_at(text, 0, "x-anthropic-billing-header:") &&
           !memchr(text.data, '\n', ry_str_trim(text).size);
}

/* A string, or a list of text blocks. */
static bool read_text(struct ry_field_reader *reader, const struct ry_chat_field *content,
                      struct ry_chat_message *message)
{
    struct ry_chat_field block[RY_COUNT(block_rules)];
    struct ry_field_walk walk = ry_field_walk(content);
    struct ry_text_parts texts = {0};
    struct ry_str text;

    if (content->value.type != RY_JSON_ARRAY)
        return ry_field_text(reader, content, &message->text);
    while (ry_fields_next(reader, &walk, RY_SOME_FIELDS(block_rules), block)) {
        if (!ry_field_is(&block[BLOCK_TYPE], "text"))
            ry_field_unsupported(reader, &block[BLOCK_TYPE], "only text is");
        else if (ry_field_required_text(reader, &block[BLOCK_TEXT], &text) &&
                 !is_billing_header(message->role, text))
            ry_text_parts_add(&texts, text, ry_part_separator(message->role));
    }
    message->text = ry_text_parts_take(&texts, reader->arena);
    return !reader->has_failed;
}

static bool read_result(struct ry_request_draft *draft, const struct ry_chat_field *block)
{
    struct ry_chat_message result = RY_EMPTY_CHAT_MESSAGE(RY_ROLE_TOOL);

    return ry_field_required_text(&draft->reader, &block[BLOCK_CALL_ID], &result.call_id) &&
           read_text(&draft->reader, &block[BLOCK_CONTENT], &result) &&
           ry_draft_message(draft, block->parent, result);
}

static bool read_blocks(struct ry_request_draft *draft, const struct ry_chat_field *content,
                        struct ry_chat_message *message)
{
    struct ry_field_reader *reader = &draft->reader;
    struct ry_chat_field block[RY_COUNT(block_rules)];
    struct ry_field_walk walk = ry_field_walk(content);
    struct ry_text_parts texts = {0};
    struct ry_text_parts thoughts = {0};
    bool is_reply = message->role == RY_ROLE_ASSISTANT;

    while (ry_fields_next(reader, &walk, RY_SOME_FIELDS(block_rules), block)) {
        const struct ry_chat_field *type = &block[BLOCK_TYPE];
        struct ry_str text;

        if (ry_field_is(type, "text")) {
            if (ry_field_required_text(reader, &block[BLOCK_TEXT], &text))
                ry_text_parts_add(&texts, text, ry_part_separator(message->role));
        } else if (is_reply && ry_field_is(type, "thinking")) {
            if (ry_field_required_text(reader, &block[BLOCK_THINKING], &text))
                ry_text_parts_add(&thoughts, text, "");
        } else if (is_reply && ry_field_is(type, "tool_use")) {
            ry_draft_call(reader, message, &block[BLOCK_ID], &block[BLOCK_NAME],
                          &block[BLOCK_INPUT]);
        } else if (!is_reply && ry_field_is(type, "tool_result")) {
            read_result(draft, block);
        } else if (!is_reply || !ry_field_is(type, "redacted_thinking")) {
            ry_field_unsupported(reader, type,
                                 is_reply ? "the assistant's blocks are text, thinking and tool_use"
                                          : "the user's blocks are text and tool_result");
        }
    }
    message->text = ry_text_parts_take(&texts, reader->arena);
    message->reasoning = ry_text_parts_take(&thoughts, reader->arena);
    return !reader->has_failed;
}

static bool read_message(struct ry_request_draft *draft, const struct ry_chat_field *role,
                         const struct ry_chat_field *content)
{
    struct ry_chat_message message = RY_EMPTY_CHAT_MESSAGE(RY_ROLE_USER);
    size_t count_before = draft->message_count;

    if (ry_field_is(role, "assistant"))
        message.role = RY_ROLE_ASSISTANT;
    else if (!ry_field_is(role, "user"))
        return ry_field_unsupported(&draft->reader, role, "a role is user, assistant or system");
    if (content->value.type == RY_JSON_ARRAY ? !read_blocks(draft, content, &message)
                                             : !read_text(&draft->reader, content, &message))
        return false;
    bool had_only_results = draft->message_count > count_before && !message.text.size;

    return had_only_results || ry_draft_message(draft, role->parent, message);
}

static void read_system_text(struct ry_field_reader *reader, const struct ry_chat_field *content,
                             struct ry_text_parts *texts)
{
    struct ry_chat_message message = RY_EMPTY_CHAT_MESSAGE(RY_ROLE_SYSTEM);

    if (read_text(reader, content, &message))
        ry_text_parts_add(texts, message.text, "\n\n");
}

/* Claude Code sends system messages in the middle of a conversation, where many templates refuse or
 * move them. So their text joins the message before it, unless that is a reply. Empties `texts`. */
static void add_system_texts(struct ry_request_draft *draft, const struct ry_chat_field *place,
                             struct ry_text_parts *texts)
{
    struct ry_chat_message *last =
        draft->message_count ? &draft->messages[draft->message_count - 1] : NULL;
    struct ry_chat_message message = RY_EMPTY_CHAT_MESSAGE(last ? RY_ROLE_USER : RY_ROLE_SYSTEM);
    struct ry_text_parts joined = {0};

    message.text = ry_text_parts_take(texts, draft->reader.arena);
    *texts = (struct ry_text_parts){0};
    if (!message.text.size || draft->reader.has_failed)
        return;
    if (!last || last->role == RY_ROLE_ASSISTANT) {
        ry_draft_message(draft, place, message);
        return;
    }
    ry_text_parts_add(&joined, last->text, "");
    ry_text_parts_add(&joined, message.text, "\n\n");
    last->text = ry_text_parts_take(&joined, draft->reader.arena);
}

static bool read_messages(struct ry_request_draft *draft, const struct ry_chat_field *system,
                          const struct ry_chat_field *list)
{
    enum { ROLE, CONTENT };
    static const struct ry_field_rule rules[] = {
        [ROLE] = {"role", RY_TAKES_TEXT | RY_REQUIRED, NULL},
        [CONTENT] = {"content", RY_TAKES_TEXT | RY_TAKES_LIST | RY_REQUIRED, NULL},
    };
    struct ry_chat_field fields[RY_COUNT(rules)];
    struct ry_field_walk walk = ry_field_walk(list);
    struct ry_text_parts system_texts = {0};

    read_system_text(&draft->reader, system, &system_texts);
    while (ry_fields_next(&draft->reader, &walk, RY_SOME_FIELDS(rules), fields)) {
        if (ry_field_is(&fields[ROLE], "system")) {
            read_system_text(&draft->reader, &fields[CONTENT], &system_texts);
            continue;
        }
        add_system_texts(draft, &walk.element, &system_texts);
        if (!draft->reader.has_failed)
            read_message(draft, &fields[ROLE], &fields[CONTENT]);
    }
    add_system_texts(draft, list, &system_texts);
    return !draft->reader.has_failed &&
           (walk.items.started ||
            ry_field_refuse(&draft->reader, list, "must have at least one message"));
}

static bool read_tools(struct ry_request_draft *draft, const struct ry_chat_field *list)
{
    enum { TYPE, NAME, DESCRIPTION, SCHEMA };
    static const struct ry_field_rule rules[] = {
        [TYPE] = {"type", RY_TAKES_TEXT, NULL},
        [NAME] = {"name", RY_TAKES_TEXT, NULL},
        [DESCRIPTION] = {"description", RY_TAKES_TEXT, NULL},
        [SCHEMA] = {"input_schema", RY_TAKES_OBJECT, NULL},
    };
    struct ry_chat_field tool[RY_COUNT(rules)];
    struct ry_field_walk walk = ry_field_walk(list);

    while (ry_fields_next(&draft->reader, &walk, RY_SOME_FIELDS(rules), tool)) {
        if (ry_field_is_given(&tool[TYPE]) && !ry_field_is(&tool[TYPE], "custom"))
            ry_field_unsupported(&draft->reader, &tool[TYPE], RY_NO_SERVER_TOOLS);
        else if (!ry_field_is_given(&tool[SCHEMA]))
            ry_field_refuse(&draft->reader, &tool[SCHEMA], "is missing, and must be an object");
        else
            ry_draft_tool(draft, &tool[NAME], &tool[DESCRIPTION], &tool[SCHEMA]);
    }
    return !draft->reader.has_failed;
}

static bool read_tool_choice(struct ry_request_draft *draft, const struct ry_chat_field *choice)
{
    static const struct ry_field_rule rules[] = {
        {"type", RY_TAKES_TEXT | RY_REQUIRED, NULL},
        {"name", RY_TAKES_TEXT, NULL},
        {"disable_parallel_tool_use", RY_TAKES_BOOLEAN, NULL},
    };
    struct ry_chat_field fields[RY_COUNT(rules)];
    const struct ry_chat_field *type = &fields[0];

    if (!ry_fields_read(&draft->reader, choice, RY_ALL_FIELDS(rules), fields))
        return false;
    draft->request->forbids_calls = ry_field_is(type, "none");
    return !ry_field_is_given(choice) || draft->request->forbids_calls ||
           ry_field_is(type, "auto") || ry_field_is(type, "any") || ry_field_is(type, "tool") ||
           ry_field_unsupported(&draft->reader, type, "it is none, auto, any or tool");
}

static bool check_output(struct ry_field_reader *reader, const struct ry_chat_field *config)
{
    static const struct ry_field_rule rules[] = {
        {"effort", RY_TAKES_TEXT, NULL},
        {"task_budget", RY_TAKES_OBJECT, NULL},
        {"format", 0, RY_NO_CONSTRAINED_OUTPUT},
    };
    struct ry_chat_field fields[RY_COUNT(rules)];

    return ry_fields_read(reader, config, RY_ALL_FIELDS(rules), fields);
}

enum { MESSAGES, SYSTEM, MODEL, TOOLS, TOOL_CHOICE, STOPS, STREAM, TEMPLATE_OPTIONS, OUTPUT };

static const struct ry_field_rule request_rules[] = {
    [MESSAGES] = {"messages", RY_TAKES_LIST | RY_REQUIRED, NULL},
    [SYSTEM] = {"system", RY_TAKES_TEXT | RY_TAKES_LIST, NULL},
    [MODEL] = {"model", RY_TAKES_TEXT, NULL},
    [TOOLS] = {"tools", RY_TAKES_LIST, NULL},
    [TOOL_CHOICE] = {"tool_choice", RY_TAKES_OBJECT, NULL},
    [STOPS] = {"stop_sequences", RY_TAKES_LIST, NULL},
    [STREAM] = {"stream", RY_TAKES_BOOLEAN, NULL},
    [TEMPLATE_OPTIONS] = {"chat_template_kwargs", RY_TAKES_OBJECT, NULL},
    [OUTPUT] = {"output_config", RY_TAKES_OBJECT, NULL},

    /* Sampling, where the job's settings win. */
    {"max_tokens", RY_TAKES_NUMBER, NULL},
    {"temperature", RY_TAKES_NUMBER, NULL},
    {"top_p", RY_TAKES_NUMBER, NULL},
    {"top_k", RY_TAKES_NUMBER, NULL},
    {"thinking", RY_TAKES_OBJECT, NULL},

    /* Claude Code sends it with every request. The job says what stays in the context. */
    {"context_management", RY_TAKES_OBJECT, NULL},

    /* What would not change the reply. */
    {"metadata", RY_TAKES_OBJECT, NULL},
    {"cache_control", RY_TAKES_OBJECT, NULL},
    {"diagnostics", RY_TAKES_OBJECT, NULL},
    {"service_tier", RY_TAKES_TEXT, NULL},
    {"speed", RY_TAKES_TEXT, NULL},
    {"inference_geo", RY_TAKES_TEXT, NULL},
    {"user_profile_id", RY_TAKES_TEXT, NULL},

    {"container", 0, RY_NO_SERVER_TOOLS},
    {"mcp_servers", 0, RY_NO_SERVER_TOOLS},
    {"output_format", 0, RY_NO_CONSTRAINED_OUTPUT},
    {"chat_template", 0, "the engine's own template renders every turn"},
};

bool ry_anthropic_request_read(struct ry_request_draft *draft, const struct ry_chat_field *body)
{
    struct ry_chat_field fields[RY_COUNT(request_rules)];

    if (!ry_fields_read(&draft->reader, body, RY_ALL_FIELDS(request_rules), fields))
        return false;
    draft->request->is_streamed = ry_field_is_true(&fields[STREAM]);
    draft->request->streams_usage = true;
    return check_output(&draft->reader, &fields[OUTPUT]) && ry_draft_model(draft, &fields[MODEL]) &&
           ry_draft_stops(draft, &fields[STOPS]) && read_tool_choice(draft, &fields[TOOL_CHOICE]) &&
           read_tools(draft, &fields[TOOLS]) &&
           ry_draft_templating(draft, &fields[TEMPLATE_OPTIONS], NULL) &&
           read_messages(draft, &fields[SYSTEM], &fields[MESSAGES]);
}
