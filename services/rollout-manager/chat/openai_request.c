/* Reads OpenAI's chat completions, whose messages are also the form that is stored. */
#include "rollout-manager/chat/request_draft.h"

enum { PART_TYPE, PART_TEXT, PART_REFUSAL, PART_THINKING };

static const struct ry_field_rule part_rules[] = {
    [PART_TYPE] = {"type", RY_TAKES_TEXT | RY_REQUIRED, NULL},
    [PART_TEXT] = {"text", RY_TAKES_TEXT, NULL},
    [PART_REFUSAL] = {"refusal", RY_TAKES_TEXT, NULL},
    [PART_THINKING] = {"thinking", RY_TAKES_TEXT, NULL},
};

static bool read_parts(struct ry_field_reader *reader, const struct ry_chat_field *content,
                       struct ry_chat_message *message)
{
    struct ry_chat_field part[RY_COUNT(part_rules)];
    struct ry_field_walk walk = ry_field_walk(content);
    struct ry_text_parts texts = {0};
    struct ry_text_parts thoughts = {0};
    bool is_reply = message->role == RY_ROLE_ASSISTANT;

    while (ry_fields_next(reader, &walk, RY_SOME_FIELDS(part_rules), part)) {
        const struct ry_chat_field *type = &part[PART_TYPE];
        struct ry_str text;

        if (ry_field_is(type, "text") || ry_field_is(type, "input_text") ||
            ry_field_is(type, "output_text")) {
            if (ry_field_required_text(reader, &part[PART_TEXT], &text))
                ry_text_parts_add(&texts, text, ry_part_separator(message->role));
        } else if (is_reply && ry_field_is(type, "refusal")) {
            if (ry_field_required_text(reader, &part[PART_REFUSAL], &text))
                ry_text_parts_add(&texts, text, "");
        } else if (is_reply && ry_field_is(type, "thinking")) {
            if (ry_field_required_text(reader, &part[PART_THINKING], &text))
                ry_text_parts_add(&thoughts, text, "");
        } else {
            ry_field_unsupported(reader, type, "only text is");
        }
    }
    message->text = ry_text_parts_take(&texts, reader->arena);
    message->reasoning = ry_text_parts_take(&thoughts, reader->arena);
    return !reader->has_failed;
}

static bool check_function_type(struct ry_field_reader *reader, const struct ry_chat_field *type)
{
    return !ry_field_is_given(type) || ry_field_is(type, "function") ||
           ry_field_unsupported(reader, type, "only \"function\" is");
}

static bool require_object(struct ry_field_reader *reader, const struct ry_chat_field *field)
{
    return ry_field_is_given(field) ||
           ry_field_refuse(reader, field, "is missing, and must be an object");
}

static bool read_calls(struct ry_field_reader *reader, const struct ry_chat_field *list,
                       struct ry_chat_message *message)
{
    enum { TYPE, ID, FUNCTION };
    enum { NAME, ARGUMENTS };
    static const struct ry_field_rule call_rules[] = {
        [TYPE] = {"type", RY_TAKES_TEXT, NULL},
        [ID] = {"id", RY_TAKES_TEXT, NULL},
        [FUNCTION] = {"function", RY_TAKES_OBJECT, NULL},
    };
    static const struct ry_field_rule function_rules[] = {
        [NAME] = {"name", RY_TAKES_TEXT, NULL},
        [ARGUMENTS] = {"arguments", RY_TAKES_TEXT | RY_TAKES_OBJECT, NULL},
    };
    struct ry_chat_field call[RY_COUNT(call_rules)];
    struct ry_chat_field function[RY_COUNT(function_rules)];
    struct ry_field_walk walk = ry_field_walk(list);

    while (ry_fields_next(reader, &walk, RY_SOME_FIELDS(call_rules), call))
        if (check_function_type(reader, &call[TYPE]) && require_object(reader, &call[FUNCTION]) &&
            ry_fields_read(reader, &call[FUNCTION], RY_SOME_FIELDS(function_rules), function))
            ry_draft_call(reader, message, &call[ID], &function[NAME], &function[ARGUMENTS]);
    return !reader->has_failed;
}

enum {
    MESSAGE_ROLE,
    MESSAGE_CONTENT,
    MESSAGE_CALLS,
    MESSAGE_CALL_ID,
    MESSAGE_NAME,
    MESSAGE_REASONING_CONTENT,
    MESSAGE_REASONING,
};

/* SDKs echo their own objects, with members that no template reads. So unknown keys are skipped. */
static const struct ry_field_rule message_rules[] = {
    [MESSAGE_ROLE] = {"role", RY_TAKES_TEXT | RY_REQUIRED, NULL},
    [MESSAGE_CONTENT] = {"content", RY_TAKES_TEXT | RY_TAKES_LIST, NULL},
    [MESSAGE_CALLS] = {"tool_calls", RY_TAKES_LIST, NULL},
    [MESSAGE_CALL_ID] = {"tool_call_id", RY_TAKES_TEXT, NULL},
    [MESSAGE_NAME] = {"name", RY_TAKES_TEXT, NULL},
    [MESSAGE_REASONING_CONTENT] = {"reasoning_content", RY_TAKES_TEXT, NULL},
    [MESSAGE_REASONING] = {"reasoning", RY_TAKES_TEXT, NULL},
    {"audio", 0, "only text is"},
    {"function_call", 0, "use tool_calls"},
};

static bool read_role(struct ry_field_reader *reader, const struct ry_chat_field *field,
                      enum ry_chat_role *role)
{
    for (*role = RY_ROLE_TOOL; *role > RY_ROLE_SYSTEM; (*role)--)
        if (ry_field_is(field, ry_chat_role_names[*role]))
            return true;
    return ry_field_is(field, "system") || ry_field_is(field, "developer") ||
           ry_field_unsupported(reader, field,
                                "a role is system, developer, user, assistant or tool");
}

static bool read_reasoning(struct ry_field_reader *reader, const struct ry_chat_field *fields,
                           struct ry_chat_message *message)
{
    for (size_t i = MESSAGE_REASONING_CONTENT; i <= MESSAGE_REASONING; i++)
        if (!message->reasoning.size && !ry_field_text(reader, &fields[i], &message->reasoning))
            return false;
    return true;
}

static bool read_answered_call(struct ry_field_reader *reader, const struct ry_chat_field *fields,
                               struct ry_chat_message *message)
{
    struct ry_str name;

    if (!ry_field_text(reader, &fields[MESSAGE_CALL_ID], &message->call_id) ||
        !ry_field_text(reader, &fields[MESSAGE_NAME], &name))
        return false;
    if (ry_is_tool_name(name))
        message->call_name = name;
    return true;
}

static bool read_message(struct ry_field_reader *reader, const struct ry_chat_field *fields,
                         struct ry_chat_message *message)
{
    const struct ry_chat_field *content = &fields[MESSAGE_CONTENT];

    *message = RY_EMPTY_CHAT_MESSAGE(RY_ROLE_SYSTEM);
    if (!read_role(reader, &fields[MESSAGE_ROLE], &message->role))
        return false;
    if (!content->value.text.size && message->role != RY_ROLE_ASSISTANT)
        return ry_field_refuse(reader, content, "is missing");
    if (content->value.type == RY_JSON_ARRAY ? !read_parts(reader, content, message)
                                             : !ry_field_text(reader, content, &message->text))
        return false;
    return read_calls(reader, &fields[MESSAGE_CALLS], message) &&
           (message->role != RY_ROLE_ASSISTANT || read_reasoning(reader, fields, message)) &&
           (message->role != RY_ROLE_TOOL || read_answered_call(reader, fields, message));
}

bool ry_chat_message_read(struct ry_str json, struct ry_arena *arena,
                          struct ry_chat_message *message)
{
    struct ry_error error;
    struct ry_field_reader reader = {.arena = arena, .error = &error};
    const struct ry_chat_field document = {.value = {RY_JSON_OBJECT, json}};
    struct ry_chat_field fields[RY_COUNT(message_rules)];

    return ry_fields_read(&reader, &document, RY_SOME_FIELDS(message_rules), fields) &&
           read_message(&reader, fields, message) && !arena->failed;
}

static bool read_messages(struct ry_request_draft *draft, const struct ry_chat_field *list)
{
    struct ry_chat_field fields[RY_COUNT(message_rules)];
    struct ry_field_walk walk = ry_field_walk(list);
    struct ry_chat_message message;

    while (ry_fields_next(&draft->reader, &walk, RY_SOME_FIELDS(message_rules), fields))
        if (read_message(&draft->reader, fields, &message))
            ry_draft_message(draft, &walk.element, message);
    return !draft->reader.has_failed;
}

static bool read_tools(struct ry_request_draft *draft, const struct ry_chat_field *list)
{
    enum { TYPE, FUNCTION };
    enum { NAME, DESCRIPTION, PARAMETERS };
    static const struct ry_field_rule tool_rules[] = {
        [TYPE] = {"type", RY_TAKES_TEXT, NULL},
        [FUNCTION] = {"function", RY_TAKES_OBJECT, NULL},
    };
    static const struct ry_field_rule function_rules[] = {
        [NAME] = {"name", RY_TAKES_TEXT, NULL},
        [DESCRIPTION] = {"description", RY_TAKES_TEXT, NULL},
        [PARAMETERS] = {"parameters", RY_TAKES_OBJECT, NULL},
        {"strict", RY_TAKES_BOOLEAN, NULL},
        {"cache_control", RY_TAKES_OBJECT, NULL},
    };
    struct ry_field_reader *reader = &draft->reader;
    struct ry_chat_field tool[RY_COUNT(tool_rules)];
    struct ry_chat_field function[RY_COUNT(function_rules)];
    struct ry_field_walk walk = ry_field_walk(list);

    while (ry_fields_next(reader, &walk, RY_SOME_FIELDS(tool_rules), tool))
        if (check_function_type(reader, &tool[TYPE]) && require_object(reader, &tool[FUNCTION]) &&
            ry_fields_read(reader, &tool[FUNCTION], RY_ALL_FIELDS(function_rules), function))
            ry_draft_tool(draft, &function[NAME], &function[DESCRIPTION], &function[PARAMETERS]);
    return !reader->has_failed;
}

static bool read_tool_choice(struct ry_request_draft *draft, const struct ry_chat_field *choice)
{
    draft->request->forbids_calls = ry_field_is(choice, "none");
    return choice->value.type != RY_JSON_STRING || draft->request->forbids_calls ||
           ry_field_is(choice, "auto") || ry_field_is(choice, "required") ||
           ry_field_unsupported(&draft->reader, choice, "it is none, auto, required or an object");
}

static bool read_stream_options(struct ry_request_draft *draft, const struct ry_chat_field *options)
{
    static const struct ry_field_rule rules[] = {
        {"include_usage", RY_TAKES_BOOLEAN, NULL},
        {"include_obfuscation", RY_TAKES_BOOLEAN, NULL},
        {"continuous_usage_stats", RY_TAKES_BOOLEAN, NULL},
    };
    struct ry_chat_field fields[RY_COUNT(rules)];

    if (!ry_fields_read(&draft->reader, options, RY_ALL_FIELDS(rules), fields))
        return false;
    draft->request->streams_usage = ry_field_is_true(&fields[0]);
    return true;
}

static bool check_choice_count(struct ry_field_reader *reader, const struct ry_chat_field *count)
{
    return !ry_field_is_given(count) || ry_str_is(count->value.text, "1") ||
           ry_field_unsupported(reader, count, "a request gets one reply");
}

static bool check_format(struct ry_field_reader *reader, const struct ry_chat_field *format)
{
    static const struct ry_field_rule rules[] = {{"type", RY_TAKES_TEXT | RY_REQUIRED, NULL}};
    struct ry_chat_field type;

    return !ry_field_is_given(format) ||
           (ry_fields_read(reader, format, RY_SOME_FIELDS(rules), &type) &&
            (ry_field_is(&type, "text") ||
             ry_field_unsupported(reader, &type, RY_NO_CONSTRAINED_OUTPUT)));
}

static bool check_modalities(struct ry_field_reader *reader, const struct ry_chat_field *list)
{
    for (struct ry_field_walk walk = ry_field_walk(list); ry_json_next(&walk.cursor, &walk.items);
         walk.element.index++) {
        walk.element.value = walk.items.value;
        if (!ry_field_is(&walk.element, "text"))
            return ry_field_unsupported(reader, &walk.element, "only text is");
    }
    return true;
}

enum {
    MESSAGES,
    MODEL,
    TOOLS,
    TOOL_CHOICE,
    STOP,
    STREAM,
    STREAM_OPTIONS,
    TEMPLATE_OPTIONS,
    REASONING_EFFORT,
    CHOICE_COUNT,
    RESPONSE_FORMAT,
    MODALITIES,
};

static const struct ry_field_rule request_rules[] = {
    [MESSAGES] = {"messages", RY_TAKES_LIST | RY_REQUIRED, NULL},
    [MODEL] = {"model", RY_TAKES_TEXT, NULL},
    [TOOLS] = {"tools", RY_TAKES_LIST, NULL},
    [TOOL_CHOICE] = {"tool_choice", RY_TAKES_TEXT | RY_TAKES_OBJECT, NULL},
    [STOP] = {"stop", RY_TAKES_TEXT | RY_TAKES_LIST, NULL},
    [STREAM] = {"stream", RY_TAKES_BOOLEAN, NULL},
    [STREAM_OPTIONS] = {"stream_options", RY_TAKES_OBJECT, NULL},
    [TEMPLATE_OPTIONS] = {"chat_template_kwargs", RY_TAKES_OBJECT, NULL},
    [REASONING_EFFORT] = {"reasoning_effort", RY_TAKES_TEXT, NULL},
    [CHOICE_COUNT] = {"n", RY_TAKES_NUMBER, NULL},
    [RESPONSE_FORMAT] = {"response_format", RY_TAKES_OBJECT, NULL},
    [MODALITIES] = {"modalities", RY_TAKES_LIST, NULL},

    /* Sampling, where the job's settings win. */
    {"temperature", RY_TAKES_NUMBER, NULL},
    {"top_p", RY_TAKES_NUMBER, NULL},
    {"top_k", RY_TAKES_NUMBER, NULL},
    {"min_p", RY_TAKES_NUMBER, NULL},
    {"seed", RY_TAKES_NUMBER, NULL},
    {"max_tokens", RY_TAKES_NUMBER, NULL},
    {"max_completion_tokens", RY_TAKES_NUMBER, NULL},
    {"min_tokens", RY_TAKES_NUMBER, NULL},
    {"frequency_penalty", RY_TAKES_NUMBER, NULL},
    {"presence_penalty", RY_TAKES_NUMBER, NULL},
    {"repetition_penalty", RY_TAKES_NUMBER, NULL},
    {"logit_bias", RY_TAKES_OBJECT, NULL},
    {"parallel_tool_calls", RY_TAKES_BOOLEAN, NULL},
    {"thinking", RY_TAKES_OBJECT, NULL},
    {"thinking_token_budget", RY_TAKES_NUMBER, NULL},
    {"verbosity", RY_TAKES_TEXT, NULL},

    /* What would not change the reply. */
    {"user", RY_TAKES_TEXT, NULL},
    {"safety_identifier", RY_TAKES_TEXT, NULL},
    {"metadata", RY_TAKES_OBJECT, NULL},
    {"store", RY_TAKES_BOOLEAN, NULL},
    {"service_tier", RY_TAKES_TEXT, NULL},
    {"prediction", RY_TAKES_OBJECT, NULL},
    {"prompt_cache_key", RY_TAKES_TEXT, NULL},
    {"prompt_cache_options", RY_TAKES_OBJECT, NULL},
    {"prompt_cache_retention", RY_TAKES_TEXT, NULL},

    {"logprobs", 0, "the episode's sample has them"},
    {"top_logprobs", 0, "the episode's sample has the logprobs"},
    {"audio", 0, "only text is"},
    {"functions", 0, "use tools"},
    {"function_call", 0, "use tool_choice"},
    {"web_search_options", 0, RY_NO_SERVER_TOOLS},
    {"moderation", 0, "the gateway has no moderation model"},
    {"chat_template", 0, "the engine's own template renders every turn"},
};

bool ry_openai_request_read(struct ry_request_draft *draft, const struct ry_chat_field *body)
{
    struct ry_field_reader *reader = &draft->reader;
    struct ry_chat_field fields[RY_COUNT(request_rules)];

    if (!ry_fields_read(reader, body, RY_ALL_FIELDS(request_rules), fields))
        return false;
    draft->request->is_streamed = ry_field_is_true(&fields[STREAM]);
    return check_choice_count(reader, &fields[CHOICE_COUNT]) &&
           check_format(reader, &fields[RESPONSE_FORMAT]) &&
           check_modalities(reader, &fields[MODALITIES]) && ry_draft_model(draft, &fields[MODEL]) &&
           read_stream_options(draft, &fields[STREAM_OPTIONS]) &&
           ry_draft_stops(draft, &fields[STOP]) && read_tool_choice(draft, &fields[TOOL_CHOICE]) &&
           read_tools(draft, &fields[TOOLS]) &&
           ry_draft_templating(draft, &fields[TEMPLATE_OPTIONS], &fields[REASONING_EFFORT]) &&
           read_messages(draft, &fields[MESSAGES]);
}
