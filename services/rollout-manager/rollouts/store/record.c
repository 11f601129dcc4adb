#include "rollout-manager/rollouts/store/record.h"

#include "common/json/json_write.h"
#include "rollout-manager/inference/dialects/reply_parser.h"
#include "rollout-manager/rollouts/store/sequences.h"

#include <stdlib.h>

static const char *const EPISODE_KEYS[] = {"attempt", "limit", "messages", "has_cut_reply",
                                           "agent_tools"};
static const char *const LOGPROBS_KINDS[] = {"raw", "processed", "unknown"};

/* A generation keeps the insides of JSON values, so that more can be added to them. */
static void put_inside(struct ry_buffer *out, const char *key, const char ends[2],
                       const struct ry_buffer *inside)
{
    ry_json_open(out, key, ends[0]);
    ry_buffer_append(out, ry_buffer_text(inside));
    ry_buffer_append_char(out, ends[1]);
}

static void put_unless_empty(struct ry_buffer *out, const char *key, const char ends[2],
                             const struct ry_buffer *inside)
{
    if (inside->size)
        put_inside(out, key, ends, inside);
}

static void put_name(struct ry_buffer *out, const char *key, const char *name)
{
    if (name && *name)
        ry_json_put_text(out, key, name);
}

static void put_prompt_ending(struct ry_buffer *out, const struct ry_sample *sample)
{
    if (sample->prompt_ending.size)
        ry_json_put_raw(out, "prompt_ending", ry_buffer_text(&sample->prompt_ending));
}

/* PROMPT_ID/SAMPLE, as text whatever the prompt's id is. */
static void put_id(struct ry_buffer *out, const struct ry_record_fields *fields)
{
    if (ry_str_at(fields->prompt_id, 0) == '"')
        ry_json_put_raw(out, "id", fields->prompt_id);
    else
        ry_json_put_string(out, "id", fields->prompt_id);
    out->size -= !out->failed;
    ry_buffer_append_char(out, '/');
    ry_buffer_append_number(out, fields->index);
    ry_buffer_append_char(out, '"');
}

static void put_segments(struct ry_buffer *out, const struct ry_sample *sample, bool are_starts)
{
    ry_json_open(out, are_starts ? "version_starts" : "weight_versions", '[');
    for (size_t i = 0; i < ry_segment_count(sample); i++) {
        const struct ry_segment *segment = ry_segment_at(sample, i);

        ry_json_item(out);
        ry_buffer_append_number(out,
                                are_starts ? segment->first_token : (uint64_t)segment->version);
    }
    ry_buffer_append_char(out, ']');
}

/* The tree comes last, so that an export can cut it off. */
static void put_episode(struct ry_buffer *out, const struct ry_sample *sample)
{
    ry_json_put_integer(out, "turns", (int64_t)sample->turns);
    ry_json_item(out);
    ry_buffer_append(out, ry_buffer_text(&sample->episode));
    ry_json_put_raw(out, "turn_tree", ry_buffer_text(&sample->turn_tree));
}

void ry_record_write(struct ry_buffer *out, const struct ry_record_fields *fields)
{
    const struct ry_sample *sample = fields->sample;
    const struct ry_generation *generation = &sample->generation;

    ry_buffer_append_char(out, '{');
    put_id(out, fields);
    if (fields->result)
        ry_result_write_members(out, fields->result);
    if (fields->score)
        ry_json_put_real(out, "score", *fields->score);
    ry_json_put_raw(out, "prompt_id", fields->prompt_id);
    ry_json_put_integer(out, "sample", (int64_t)fields->index);
    put_prompt_ending(out, sample);
    put_inside(out, "response", "\"\"", &generation->text);
    put_unless_empty(out, "reasoning", "\"\"", &generation->reasoning);
    put_unless_empty(out, "tool_calls", "[]", &generation->tool_calls);
    put_name(out, "finish_reason", generation->finish_reason);
    if (ry_generation_tokens(generation))
        ry_json_put_integer(out, "tokens", (int64_t)ry_generation_tokens(generation));
    put_unless_empty(out, "token_ids", "[]", &generation->token_ids.json);
    put_unless_empty(out, "logprobs", "[]", &generation->logprobs.json);
    put_name(out, "logprobs_kind", generation->logprobs.count ? sample->logprobs_kind : NULL);
    put_segments(out, sample, false);
    put_segments(out, sample, true);
    if (fields->seed >= 0)
        ry_json_put_integer(out, "seed", fields->seed);
    put_name(out, "engine", sample->engine);
    put_name(out, "model", sample->model);
    put_unless_empty(out, "engine_fields", "{}", &generation->engine_fields);
    if (sample->turn_tree.size)
        put_episode(out, sample);
    ry_buffer_append(out, RY_STR("}\n"));
    out->failed |= ry_sample_lacks_memory(sample);
}

/* A comma or a bracket always follows, and ends the number. */
static int64_t number_of(struct ry_json_value value)
{
    return value.type == RY_JSON_NUMBER ? strtoll(value.text.data, NULL, 10) : 0;
}

/* `count` for none. */
static size_t index_among(struct ry_json_value name, const char *const *names, size_t count)
{
    size_t index = 0;

    while (index < count && !ry_str_is(ry_json_string_body(name), names[index]))
        index++;
    return index;
}

static bool read_segments(struct ry_json_value versions, struct ry_json_value starts,
                          struct ry_sample *sample)
{
    if (versions.type != RY_JSON_ARRAY || starts.type != RY_JSON_ARRAY)
        return false;
    struct ry_json_cursor at_version = ry_json_cursor(versions.text);
    struct ry_json_cursor at_start = ry_json_cursor(starts.text);
    struct ry_json_items version = ry_json_enter(&at_version), start = ry_json_enter(&at_start);

    while (ry_json_next(&at_version, &version) && ry_json_next(&at_start, &start))
        ry_sample_add_segment(
            sample, (struct ry_segment){(size_t)number_of(start.value), number_of(version.value)});
    return true;
}

static void read_list(struct ry_str inside, struct ry_number_list *list)
{
    ry_buffer_append(&list->json, inside);
    list->count = ry_number_list_count(inside);
}

static void read_member(struct ry_str key, struct ry_json_value value, struct ry_sample *sample)
{
    struct ry_generation *generation = &sample->generation;
    struct ry_str inside = ry_json_string_body(value);
    size_t kind = index_among(value, LOGPROBS_KINDS, RY_COUNT(LOGPROBS_KINDS));

    if (ry_str_is(key, "response"))
        ry_buffer_append(&generation->text, inside);
    else if (ry_str_is(key, "reasoning"))
        ry_buffer_append(&generation->reasoning, inside);
    else if (ry_str_is(key, "prompt_ending"))
        ry_buffer_append(&sample->prompt_ending, value.text);
    else if (ry_str_is(key, "tool_calls"))
        ry_buffer_append(&generation->tool_calls, inside);
    else if (ry_str_is(key, "engine_fields"))
        ry_buffer_append(&generation->engine_fields, inside);
    else if (ry_str_is(key, "finish_reason") && inside.size < sizeof generation->finish_reason)
        memcpy(generation->finish_reason, inside.data, inside.size);
    else if (ry_str_is(key, "tokens"))
        generation->counted_tokens = ry_json_count(value);
    else if (ry_str_is(key, "token_ids"))
        read_list(inside, &generation->token_ids);
    else if (ry_str_is(key, "logprobs"))
        read_list(inside, &generation->logprobs);
    else if (ry_str_is(key, "logprobs_kind") && kind < RY_COUNT(LOGPROBS_KINDS))
        sample->logprobs_kind = LOGPROBS_KINDS[kind];
    else if (ry_str_is(key, "turns"))
        sample->turns = ry_json_count(value);
    else if (ry_str_is(key, "turn_tree"))
        ry_buffer_append(&sample->turn_tree, value.text);
    for (size_t i = 0; i < RY_COUNT(EPISODE_KEYS); i++)
        if (ry_str_is(key, EPISODE_KEYS[i]))
            ry_json_put_raw(&sample->episode, EPISODE_KEYS[i], value.text);
}

bool ry_record_read(struct ry_str record, struct ry_sample *sample)
{
    struct ry_json_cursor cursor = ry_json_cursor(record);
    struct ry_json_value versions = {0}, starts = {0};

    for (struct ry_json_items members = ry_json_enter(&cursor); ry_json_next(&cursor, &members);) {
        struct ry_str key = ry_json_string_body(members.key);

        if (ry_str_is(key, "weight_versions"))
            versions = members.value;
        else if (ry_str_is(key, "version_starts"))
            starts = members.value;
        else
            read_member(key, members.value, sample);
    }
    return !cursor.problem && read_segments(versions, starts, sample) &&
           !ry_sample_lacks_memory(sample);
}

void ry_record_reopen(struct ry_buffer *out)
{
    out->size -= ry_min(out->size, strlen("}\n"));
}

void ry_record_reopen_episode(struct ry_buffer *out, size_t start)
{
    struct ry_str record = ry_str_from(ry_buffer_text(out), start);
    /* The search stops at each byte like its first, and the tree is full of commas. */
    size_t tree = ry_str_find_last(record, "turn_tree\": [");
    struct ry_sample sample = {0};

    if (tree == RY_NOT_FOUND) {
        ry_record_reopen(out);
        return;
    }
    out->failed |= !ry_record_read(record, &sample);
    out->size = start + tree - strlen(", \"");
    ry_json_key(out, "sequences");
    out->failed |= !ry_sequences_write(out, &sample);
    ry_sample_free(&sample);
}

void ry_record_write_chat(struct ry_buffer *out, struct ry_str record)
{
    struct ry_json_value sample = {RY_JSON_OBJECT, record};
    struct ry_json_value tools = ry_json_member(sample, "agent_tools");

    if (ry_json_member(sample, "has_cut_reply").type)
        return;
    ry_buffer_append_char(out, '{');
    ry_json_put_raw(out, "messages", ry_json_member(sample, "messages").text);
    if (tools.type == RY_JSON_ARRAY)
        ry_json_put_raw(out, "tools", tools.text);
    ry_buffer_append(out, RY_STR("}\n"));
}

void ry_record_write_message(struct ry_buffer *out, struct ry_str record)
{
    struct ry_json_value sample = {RY_JSON_OBJECT, record};
    struct ry_json_value reasoning = ry_json_member(sample, "reasoning");
    struct ry_json_value tool_calls = ry_json_member(sample, "tool_calls");

    ry_buffer_append_char(out, '{');
    ry_json_put_text(out, "role", "assistant");
    ry_json_put_raw(out, "content", ry_json_member(sample, "response").text);
    if (reasoning.type == RY_JSON_STRING)
        ry_json_put_raw(out, "reasoning_content", reasoning.text);
    if (tool_calls.type == RY_JSON_ARRAY)
        ry_json_put_raw(out, "tool_calls", tool_calls.text);
    ry_buffer_append_char(out, '}');
}

json_t *ry_record_reason(struct ry_str record)
{
    json_t *row =
        json_loadb(record.data, record.size, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    json_t *reason = row ? json_pack("{sO? sO?}", "id", json_object_get(row, "id"), "reason",
                                     json_object_get(row, "reason"))
                         : NULL;

    json_decref(row);
    return reason;
}

/* Thinking that a chat server set apart is put back, so that a scorer sees the same text from every
 * kind of engine. The model has closed it if anything follows it. */
void ry_record_write_for_scorer(struct ry_buffer *out, const struct ry_sample *sample)
{
    const struct ry_generation *generation = &sample->generation;

    ry_buffer_append_char(out, '{');
    ry_json_key(out, "response");
    ry_buffer_append_char(out, '"');
    if (generation->reasoning.size) {
        ry_buffer_append(out, RY_STR("<think>"));
        ry_buffer_append(out, ry_buffer_text(&generation->reasoning));
        if (generation->text.size || generation->tool_calls.size)
            ry_buffer_append(out, RY_STR("</think>"));
    }
    ry_buffer_append(out, ry_buffer_text(&generation->text));
    ry_buffer_append_char(out, '"');
    put_unless_empty(out, "tool_calls", "[]", &generation->tool_calls);
    put_prompt_ending(out, sample);
    ry_buffer_append_char(out, '}');
}
