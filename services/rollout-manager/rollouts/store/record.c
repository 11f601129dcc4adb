/* A sample as a line of a shard. With its advantage and prompt added, that is the row users get. */
#include "common/json/json_write.h"
#include "rollout-manager/rollouts/run/sample.h"

static void put(struct ry_buffer *out, const char *before, struct ry_str json, const char *after)
{
    ry_buffer_append(out, ry_str_of(before));
    ry_buffer_append(out, json);
    ry_buffer_append(out, ry_str_of(after));
}

static void put_unless_empty(struct ry_buffer *out, const char *before,
                             const struct ry_buffer *json, const char *after)
{
    out->failed |= json->failed;
    if (json->size)
        put(out, before, ry_buffer_text(json), after);
}

static void put_number(struct ry_buffer *out, const char *before, uint64_t number)
{
    ry_buffer_append(out, ry_str_of(before));
    ry_buffer_append_number(out, number);
}

static void put_text(struct ry_buffer *out, const char *before, const char *text)
{
    if (!text || !*text)
        return;
    ry_buffer_append(out, ry_str_of(before));
    ry_json_write_string(out, ry_str_of(text));
}

/* PROMPT_ID/SAMPLE, as text whatever the prompt's id is. */
static void write_id(struct ry_buffer *out, const struct ry_sample *sample)
{
    struct ry_str id = ry_buffer_text(&sample->group->prompt.id);

    ry_buffer_append(out, RY_STR("{\"id\": "));
    if (ry_str_at(id, 0) == '"')
        ry_buffer_append(out, id);
    else
        ry_json_write_string(out, id);
    out->size -= !out->failed;
    put_number(out, "/", ry_sample_index(sample));
    ry_buffer_append_char(out, '"');
}

static void write_result(struct ry_buffer *out, const struct ry_run *run,
                         const struct ry_sample_facts *facts, const struct ry_scored_line *result)
{
    ry_buffer_append(out, RY_STR(", \"reward\": "));
    ry_json_write_real(out, ry_has_reward(facts) ? facts->reward : NAN);
    put_text(out, ", \"status\": ", ry_status_name(result->status));
    put(out, ", \"extracted\": ", result->extracted, "");
    put(out, ", \"reason\": ", result->reason, "");
    if (result->parts.size)
        put(out, ", \"parts\": ", result->parts, "");
    if (result->extras.size)
        put(out, ", \"extras\": ", result->extras, "");
    if (run->settings->overlong_buffer && ry_has_reward(facts)) {
        ry_buffer_append(out, RY_STR(", \"score\": "));
        ry_json_write_real(out, facts->score);
    }
}

void ry_record_write(struct ry_buffer *out, const struct ry_run *run,
                     const struct ry_sample *sample, const struct ry_scored_line *result)
{
    const struct ry_generation *generation = &sample->generation;
    const struct ry_prompt *prompt = &sample->group->prompt;
    const struct ry_sample_facts *facts = ry_sample_facts(sample);
    const json_t *engine = json_array_get(run->engines.recorded, (size_t)facts->engine - 1);

    write_id(out, sample);
    if (result)
        write_result(out, run, facts, result);
    put(out, ", \"prompt_id\": ", ry_buffer_text(&prompt->id), "");
    put_number(out, ", \"sample\": ", ry_sample_index(sample));
    if (ry_sample_prompt_ending(sample).size)
        put(out, ", \"prompt_ending\": ", ry_sample_prompt_ending(sample), "");
    put(out, ", \"response\": \"", ry_buffer_text(&generation->text), "\"");
    put_unless_empty(out, ", \"reasoning\": \"", &generation->reasoning, "\"");
    put_unless_empty(out, ", \"tool_calls\": [", &generation->tool_calls, "]");
    put_text(out, ", \"finish_reason\": ", generation->finish_reason);
    if (ry_generation_tokens(generation))
        put_number(out, ", \"tokens\": ", ry_generation_tokens(generation));
    put_unless_empty(out, ", \"token_ids\": [", &generation->token_ids.json, "]");
    put_unless_empty(out, ", \"logprobs\": [", &generation->logprobs.json, "]");
    put_text(out,
             ", \"logprobs_kind\": ", generation->logprobs.count ? sample->logprobs_kind : NULL);
    put(out, ", \"weight_versions\": [", ry_buffer_text(&sample->versions.json), "]");
    put(out, ", \"version_starts\": [", ry_buffer_text(&sample->version_starts.json), "]");
    put_number(out, ", \"seed\": ",
               ry_sample_seed(run->settings, prompt->number, ry_sample_index(sample), 0));
    put_text(out, ", \"engine\": ", json_string_value(json_object_get(engine, "url")));
    put_text(out, ", \"model\": ", json_string_value(json_object_get(engine, "model")));
    put_unless_empty(out, ", \"engine_fields\": {", &generation->engine_fields, "}");
    ry_buffer_append(out, RY_STR("}\n"));
    out->failed |= generation->text.failed || sample->versions.json.failed ||
                   sample->version_starts.json.failed;
}

static void read_list(struct ry_str inside, struct ry_number_list *list)
{
    ry_buffer_append(&list->json, inside);
    list->count = ry_number_list_count(inside);
}

static void read_member(struct ry_str key, struct ry_json_value value, struct ry_sample *sample)
{
    static const char *const kinds[] = {"raw", "processed", "unknown"};
    struct ry_generation *generation = &sample->generation;
    struct ry_str inside = ry_json_string_body(value);

    if (ry_str_is(key, "response"))
        ry_buffer_append(&generation->text, inside);
    else if (ry_str_is(key, "reasoning"))
        ry_buffer_append(&generation->reasoning, inside);
    else if (ry_str_is(key, "prompt_ending") && !sample->group->ending.size)
        ry_buffer_append(&sample->group->ending, value.text);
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
    else if (ry_str_is(key, "weight_versions"))
        read_list(inside, &sample->versions);
    else if (ry_str_is(key, "version_starts"))
        read_list(inside, &sample->version_starts);
    for (size_t i = 0; ry_str_is(key, "logprobs_kind") && i < RY_COUNT(kinds); i++)
        if (ry_str_is(inside, kinds[i]))
            sample->logprobs_kind = kinds[i];
}

/* The record is our own, and its checksum has held. */
bool ry_record_read_partial(struct ry_str record, struct ry_sample *sample)
{
    struct ry_json_cursor cursor = ry_json_cursor(record);
    struct ry_json_items members = ry_json_enter(&cursor);

    while (ry_json_next(&cursor, &members))
        read_member(ry_json_string_body(members.key), members.value, sample);
    return !cursor.problem && !sample->group->ending.failed &&
           !ry_generation_lacks_memory(&sample->generation);
}
