#include "rollout-manager/jobs/prompt.h"

#include "common/rows/json_row.h"
#include "common/rows/json_write.h"
#include "rollout-manager/engines/piece.h"

#include <inttypes.h>

static bool check_messages(struct ry_json_value list, struct ry_error *error)
{
    struct ry_json_cursor cursor = ry_json_cursor(list.text);
    struct ry_json_items items = ry_json_enter(&cursor);
    struct ry_json_value role = {0};

    while (ry_json_next(&cursor, &items))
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

static void write_value(struct ry_buffer *out, struct ry_json_value value)
{
    ry_json_write_value(out, value.type == RY_JSON_NULL ? RY_STR("null") : value.text);
}

static void write_member(struct ry_buffer *out, const char *key, struct ry_json_value value)
{
    if (value.type == RY_JSON_NULL)
        return;
    ry_buffer_format(out, ", \"%s\": ", key);
    write_value(out, value);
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

    names.needs = RY_NEEDS_PROMPTS;
    ry_prompt_clear(prompt);
    prompt->number = batch->first_index + index;
    bool is_object = ry_fields_from_json(row.text, &names, arena, fields, &problem);
    bool is_good = record->problem
                       ? ry_fail(&problem, "%s", record->problem)
                       : is_object && check_gold(fields[RY_FIELD_GOLD], arena, &problem) &&
                             read_content(prompt, fields[RY_FIELD_PROMPT], arena, &problem);

    if (fields[RY_FIELD_ID].type == RY_JSON_NULL)
        ry_buffer_append_number(&prompt->id, prompt->number);
    else
        write_value(&prompt->id, fields[RY_FIELD_ID]);
    write_value(&prompt->content, fields[RY_FIELD_PROMPT]);
    ry_buffer_append(&prompt->grading, RY_STR("\"ground_truth\": "));
    write_value(&prompt->grading, fields[RY_FIELD_GOLD]);
    write_member(&prompt->grading, "scorer", fields[RY_FIELD_SCORER]);
    if (is_good) {
        write_member(&prompt->grading, "data_source", fields[RY_FIELD_DATA_SOURCE]);
        write_member(&prompt->grading, "extra_info", fields[RY_FIELD_EXTRA_INFO]);
    } else if (!is_object || !read_stated_problem(prompt, row, arena)) {
        ry_buffer_format(&prompt->problem, "line %" PRIu64 ": %s", record->line, problem.message);
    }
    prompt->problem.failed |= arena->failed;
    ry_arena_reset(arena);
}

bool ry_prompt_lacks_memory(const struct ry_prompt *prompt)
{
    return prompt->id.failed || prompt->content.failed || prompt->grading.failed ||
           prompt->problem.failed || prompt->token_ids.failed;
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

static void apply(struct ry_prompt *prompt, void (*change)(struct ry_buffer *))
{
    change(&prompt->id);
    change(&prompt->content);
    change(&prompt->grading);
    change(&prompt->problem);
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
