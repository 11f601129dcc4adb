#include "rollout-manager/rollouts/prompt.h"

#include "common/json/json_write.h"
#include "common/rows/json_row.h"
#include "rollout-manager/inference/dialects/reply_parser.h"

#define TOOLS_KEY "\"tools\": "

static bool check_messages(struct ry_json_value list, struct ry_error *error)
{
    struct ry_json_value role = {0};

    RY_JSON_FOR_EACH (items, list.text)
        if ((role = ry_json_member(items.value, "role")).type != RY_JSON_STRING)
            return ry_fail(
                error,
                "the prompt is a list, but neither of token ids nor of messages with a role");
    if (role.type == RY_JSON_NULL)
        return ry_fail(error, "the prompt is an empty list");
    return !ry_str_equal_nocase(role.text, RY_STR("\"assistant\"")) ||
           ry_fail(error, "the prompt's last message is the assistant's, which may give the answer "
                          "away; remove it");
}

static bool is_blank(struct ry_json_value text, struct ry_arena *arena)
{
    struct ry_str decoded;

    return text.type == RY_JSON_STRING && ry_json_decode(ry_scanner(), text, arena, &decoded) &&
           !ry_str_trim(decoded).size;
}

/* As pandas leaves a conversation in a CSV cell. The model would be shown the brackets. */
static bool spells_messages(struct ry_str text)
{
    size_t list = ry_str_skip(text, 0, ry_is_space);
    size_t object = ry_str_skip(text, list + 1, ry_is_space);
    size_t quote = ry_str_skip(text, object + 1, ry_is_space);

    return ry_str_at(text, list) == '[' && ry_str_at(text, object) == '{' &&
           (ry_str_has_at(text, quote + 1, "role") || ry_str_has_at(text, quote + 1, "content")) &&
           ry_str_ends_with(ry_str_trim(text), "]");
}

static bool read_content(struct ry_prompt *prompt, struct ry_json_value content,
                         struct ry_arena *arena, struct ry_error *error)
{
    struct ry_number_list ids = {0};
    struct ry_str text;

    if (content.type == RY_JSON_STRING && !ry_json_decode(ry_scanner(), content, arena, &text))
        return ry_fail(error, "the prompt has an unknown escape (write a backslash as \\\\)");
    if (content.type == RY_JSON_STRING && spells_messages(text))
        return ry_fail(error, "the prompt is a list of messages that was saved as text; save the "
                              "rows as JSON Lines, with the list as a list");
    if (content.type == RY_JSON_STRING)
        return !is_blank(content, arena) || ry_fail(error, "the prompt is empty");
    if (content.type != RY_JSON_ARRAY)
        return ry_fail(error,
                       "the prompt must be a text, a list of messages or a list of token ids");
    bool has_ids = ry_read_token_ids(content, &ids) && ids.count;

    if (has_ids)
        ry_buffer_append(&prompt->token_ids, ry_buffer_text(&ids.json));
    ry_buffer_free(&ids.json);
    return has_ids || check_messages(content, error);
}

static bool check_gold(struct ry_json_value gold, struct ry_arena *arena, struct ry_error *error)
{
    struct ry_str text;

    if (gold.type == RY_JSON_STRING && !ry_json_decode(ry_scanner(), gold, arena, &text))
        return ry_fail(error, "the gold answer has an unknown escape (write a backslash as \\\\)");
    return (gold.type != RY_JSON_NULL && !is_blank(gold, arena)) ||
           ry_fail(error, "the gold answer is empty, null or NaN");
}

static bool has_items(struct ry_json_value list)
{
    return list.type == RY_JSON_ARRAY &&
           ry_str_at(list.text, ry_str_skip(list.text, 1, ry_is_space)) != ']';
}

/* CSV, and many data sets, hold the list as text. Leaves `tools` a list, or null. */
static bool read_tools(struct ry_json_value *tools, struct ry_arena *arena, struct ry_error *error)
{
    struct ry_str text;

    if (tools->type == RY_JSON_STRING && ry_json_decode(ry_scanner(), *tools, arena, &text)) {
        struct ry_json_cursor cursor = ry_json_cursor(ry_str_trim(text));
        struct ry_json_value inside = {.type = RY_JSON_NULL};

        if (!cursor.text.size ||
            (ry_json_read_value(&cursor, &inside) && cursor.at == cursor.text.size))
            *tools = inside;
    }
    return tools->type == RY_JSON_NULL || tools->type == RY_JSON_ARRAY ||
           ry_fail(error, "the row's tools must be a JSON list");
}

/* image, Images, image_2, video_path, audio_urls. */
static bool names_media(struct ry_str name)
{
    static const char *const kinds[] = {"image", "video", "audio"};
    static const char *const endings[] = {"", "s", "_url", "_urls", "_path", "_paths"};
    struct ry_str ending = ry_str_from(name, strlen(kinds[0]));
    bool is_kind = false;
    bool is_ending = ry_str_is_digits(ry_str_from(ending, ry_str_at(ending, 0) == '_'));

    for (size_t i = 0; i < RY_COUNT(kinds); i++)
        is_kind |=
            ry_str_equal_nocase(ry_str_slice(name, 0, strlen(kinds[i])), ry_str_of(kinds[i]));
    for (size_t i = 0; i < RY_COUNT(endings); i++)
        is_ending |= ry_str_equal_nocase(ending, ry_str_of(endings[i]));
    return is_kind && is_ending;
}

/* Not an empty list or text, which in CSV is "[]", nor a count or a flag. */
static bool holds_media(struct ry_json_value value)
{
    return value.type != RY_JSON_NULL && value.type != RY_JSON_NUMBER &&
           value.type != RY_JSON_BOOLEAN &&
           ry_str_skip_any(value.text, 0, "[]{}\", \t\r\n") < value.text.size;
}

/* verl and TRL keep media beside the prompt, for a processor that only the trainer has. */
static bool check_media_columns(struct ry_json_value row, struct ry_error *error)
{
    RY_JSON_FOR_EACH (members, row.text) {
        struct ry_str name = ry_json_string_body(members.key);

        if (names_media(name) && holds_media(members.value))
            return ry_fail(
                error,
                "the row's %.*s cannot be sent; make media parts of the prompt's messages "
                "and use engines of the kind chat, or rename a column that is not for the model",
                RY_STR_ARG(name));
    }
    return true;
}

static void write_value(struct ry_buffer *out, struct ry_json_value value)
{
    ry_json_write_value(out, value.type == RY_JSON_NULL ? RY_STR("null") : value.text);
}

static void write_member(struct ry_buffer *out, const char *key, struct ry_json_value value)
{
    if (value.type == RY_JSON_NULL)
        return;
    ry_json_key(out, key);
    write_value(out, value);
}

static void read_source(struct ry_prompt *prompt, struct ry_json_value value,
                        struct ry_arena *arena)
{
    struct ry_str text = value.text;

    if (value.type != RY_JSON_NULL &&
        (value.type != RY_JSON_STRING || ry_json_decode(ry_scanner(), value, arena, &text)))
        ry_buffer_append(&prompt->source, text);
}

/* A client that has read the user's file knows the real line and cause. */
static bool read_stated_problem(struct ry_prompt *prompt, struct ry_json_value row,
                                struct ry_arena *arena)
{
    struct ry_json_value stated = ry_json_member(row, "unusable");
    struct ry_str text;

    if (stated.type == RY_JSON_STRING && ry_json_decode(ry_scanner(), stated, arena, &text))
        ry_buffer_append(&prompt->problem, ry_str_clip(text, sizeof(struct ry_error)));
    return prompt->problem.size > 0;
}

void ry_prompt_read(struct ry_prompt *prompt, const struct ry_batch *batch, size_t index,
                    struct ry_arena *arena)
{
    const struct ry_record *record = &batch->records[index];
    struct ry_json_value row = {
        RY_JSON_OBJECT, ry_str_trim(ry_str_slice(ry_buffer_text(&batch->text), record->start,
                                                 record->start + record->size))};
    struct ry_json_value fields[RY_FIELD_COUNT];
    struct ry_column_names names = batch->names;
    struct ry_error problem;

    if (names.needs != RY_NEEDS_ONLY_PROMPTS)
        names.needs = RY_NEEDS_PROMPTS;
    ry_prompt_clear(prompt);
    prompt->number = batch->first_index + index;
    bool is_object = ry_fields_from_json(row.text, &names, arena, fields, &problem);
    bool lacks_gold = names.needs == RY_NEEDS_ONLY_PROMPTS && !fields[RY_FIELD_GOLD].type;
    bool is_good = !ry_is_utf8(row.text) ? ry_fail(&problem, RY_NOT_UTF8)
                   : record->problem
                       ? ry_fail(&problem, "%s", record->problem)
                       : is_object &&
                             (lacks_gold || check_gold(fields[RY_FIELD_GOLD], arena, &problem)) &&
                             read_content(prompt, fields[RY_FIELD_PROMPT], arena, &problem) &&
                             read_tools(&fields[RY_FIELD_TOOLS], arena, &problem) &&
                             check_media_columns(row, &problem);

    if (fields[RY_FIELD_ID].type == RY_JSON_NULL)
        ry_buffer_append_number(&prompt->id, prompt->number);
    else
        write_value(&prompt->id, fields[RY_FIELD_ID]);
    write_value(&prompt->content, fields[RY_FIELD_PROMPT]);
    if (is_good && has_items(fields[RY_FIELD_TOOLS]))
        write_member(&prompt->grading, "tools", fields[RY_FIELD_TOOLS]);
    ry_json_key(&prompt->grading, "ground_truth");
    write_value(&prompt->grading, fields[RY_FIELD_GOLD]);
    write_member(&prompt->grading, "scorer", fields[RY_FIELD_SCORER]);
    if (is_good) {
        write_member(&prompt->grading, "data_source", fields[RY_FIELD_DATA_SOURCE]);
        read_source(prompt, fields[RY_FIELD_DATA_SOURCE], arena);
        write_member(&prompt->grading, "extra_info", fields[RY_FIELD_EXTRA_INFO]);
        /* A list is a question's choices, which no scorer reads. */
        if (fields[RY_FIELD_OPTIONS].type != RY_JSON_ARRAY)
            write_member(&prompt->grading, "options", fields[RY_FIELD_OPTIONS]);
    } else if (!is_object || !read_stated_problem(prompt, row, arena)) {
        ry_batch_write_place(&prompt->problem, batch, index);
        ry_buffer_format(&prompt->problem, ": %s", problem.message);
    }
    prompt->problem.failed |= arena->failed;
    ry_arena_reset(arena);
}

bool ry_prompt_columns_read(json_t *columns, struct ry_column_names *names, struct ry_error *error)
{
    const char **of = names->of;

    return !columns ||
           json_unpack(columns, "{s?s s?s s?s s?s s?s !}", "prompt", &of[RY_FIELD_PROMPT],
                       "ground_truth", &of[RY_FIELD_GOLD], "id", &of[RY_FIELD_ID], "scorer",
                       &of[RY_FIELD_SCORER], "options", &of[RY_FIELD_OPTIONS]) == 0 ||
           ry_fail(error, "`columns` may name the prompt, ground_truth, id, scorer and options");
}

bool ry_prompt_lacks_memory(const struct ry_prompt *prompt)
{
    return prompt->id.failed || prompt->content.failed || prompt->grading.failed ||
           prompt->problem.failed || prompt->source.failed || prompt->token_ids.failed;
}

uint64_t ry_prompt_hash(uint64_t hash, const struct ry_prompt *prompt)
{
    const struct ry_buffer *parts[] = {&prompt->id, &prompt->content, &prompt->grading};

    for (size_t i = 0; i < RY_COUNT(parts); i++)
        hash = ry_hash_mix(ry_hash_text(hash, ry_buffer_text(parts[i])), parts[i]->size);
    return hash;
}

static bool starts_with_system(struct ry_str messages)
{
    struct ry_json_cursor cursor = ry_json_cursor(messages);
    struct ry_json_items items = ry_json_enter(&cursor);

    return ry_json_next(&cursor, &items) &&
           ry_str_is(ry_json_member(items.value, "role").text, "\"system\"");
}

bool ry_prompt_write_messages(struct ry_buffer *out, const struct ry_prompt *prompt,
                              const struct ry_rollout_settings *settings)
{
    struct ry_str content = ry_buffer_text(&prompt->content);
    bool is_text = ry_str_at(content, 0) == '"';

    if (is_text ? settings->is_raw : !ry_str_has_at(content, 0, "[{"))
        return false;
    ry_buffer_append_char(out, '[');
    if (settings->system && (is_text || !starts_with_system(content))) {
        ry_buffer_append(out, RY_STR("{\"role\":\"system\",\"content\":"));
        ry_json_write_string(out, ry_str_of(settings->system));
        ry_buffer_append(out, RY_STR("},"));
    }
    ry_buffer_append(out, is_text ? RY_STR("{\"role\":\"user\",\"content\":") : RY_STR(""));
    ry_buffer_append(out, ry_str_from(content, !is_text));
    ry_buffer_append(out, is_text ? RY_STR("}]") : RY_STR(""));
    return true;
}

void ry_prompt_write_members(struct ry_buffer *out, const struct ry_prompt *prompt)
{
    ry_json_put_raw(out, "prompt", ry_buffer_text(&prompt->content));
    ry_json_item(out);
    ry_buffer_append(out, ry_buffer_text(&prompt->grading));
}

void ry_prompt_write_for_agent(struct ry_buffer *out, const struct ry_prompt *prompt,
                               struct ry_str members, struct ry_str messages)
{
    static const char *const keys[] = {"prompt", "extra_info", "data_source", "tools"};

    ry_json_put_raw(out, "prompt_id", ry_buffer_text(&prompt->id));
    ry_json_put_raw(out, "messages", messages);
    for (size_t i = 0; i < RY_COUNT(keys); i++)
        ry_json_put_raw(
            out, keys[i],
            ry_json_member((struct ry_json_value){RY_JSON_OBJECT, members}, keys[i]).text);
}

bool ry_prompt_has_gold(struct ry_str members)
{
    return ry_json_member((struct ry_json_value){RY_JSON_OBJECT, members}, "ground_truth").type !=
           RY_JSON_NULL;
}

struct ry_str ry_prompt_tools(const struct ry_prompt *prompt)
{
    struct ry_str members = ry_buffer_text(&prompt->grading);
    struct ry_json_cursor cursor = ry_json_cursor(ry_str_from(members, strlen(TOOLS_KEY)));
    struct ry_json_value tools;

    return ry_str_has_at(members, 0, TOOLS_KEY) && ry_json_read_value(&cursor, &tools) ? tools.text
                                                                                       : RY_STR("");
}

static bool has_media_part(struct ry_json_value content)
{
    if (content.type == RY_JSON_OBJECT) {
        struct ry_json_value type = ry_json_member(content, "type");

        if (type.type == RY_JSON_NULL)
            return ry_json_member(content, "text").type != RY_JSON_STRING;
        return !ry_str_ends_with(type.text, "text\"") && !ry_str_is(type.text, "\"thinking\"");
    }
    if (content.type != RY_JSON_ARRAY)
        return false;
    RY_JSON_FOR_EACH (parts, content.text)
        if (has_media_part(parts.value))
            return true;
    return false;
}

bool ry_prompt_has_media(const struct ry_prompt *prompt)
{
    if (!ry_str_has_at(ry_buffer_text(&prompt->content), 0, "[{"))
        return false;
    RY_JSON_FOR_EACH (messages, ry_buffer_text(&prompt->content))
        if (has_media_part(ry_json_member(messages.value, "content")))
            return true;
    return false;
}

static void apply(struct ry_prompt *prompt, void (*change)(struct ry_buffer *))
{
    change(&prompt->id);
    change(&prompt->content);
    change(&prompt->grading);
    change(&prompt->problem);
    change(&prompt->source);
    change(&prompt->token_ids);
}

void ry_prompt_clear(struct ry_prompt *prompt)
{
    apply(prompt, ry_buffer_clear);
}

void ry_prompt_free(struct ry_prompt *prompt)
{
    apply(prompt, ry_buffer_free);
}
