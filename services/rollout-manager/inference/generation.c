#include "rollout-manager/inference/generation.h"

void ry_number_list_add(struct ry_number_list *list, struct ry_str number)
{
    char *end = ry_buffer_reserve(&list->json, number.size + 1);

    if (!end)
        return;
    if (list->count++) {
        *end++ = ',';
        list->json.size++;
    }
    memcpy(end, number.data, number.size);
    list->json.size += number.size;
}

size_t ry_number_list_count(struct ry_str json)
{
    return (json.size > 0) + ry_str_count_byte(json, ',');
}

size_t ry_generation_tokens(const struct ry_generation *generation)
{
    if (generation->token_ids.count)
        return generation->token_ids.count;
    return generation->counted_tokens ? generation->counted_tokens : generation->logprobs.count;
}

size_t ry_generation_bytes(const struct ry_generation *generation)
{
    return generation->text.size + generation->reasoning.size + generation->tool_calls.size +
           generation->engine_fields.size + generation->token_ids.json.size +
           generation->logprobs.json.size;
}

bool ry_generation_lacks_memory(const struct ry_generation *generation)
{
    return generation->text.failed || generation->reasoning.failed ||
           generation->tool_calls.failed || generation->engine_fields.failed ||
           generation->token_ids.json.failed || generation->logprobs.json.failed;
}

struct ry_generation_mark ry_generation_mark(const struct ry_generation *generation)
{
    return (struct ry_generation_mark){generation->text.size, generation->token_ids.json.size,
                                       generation->token_ids.count, generation->logprobs.json.size,
                                       generation->logprobs.count};
}

void ry_generation_rewind(struct ry_generation *generation, struct ry_generation_mark mark)
{
    generation->text.size = mark.text_size;
    generation->token_ids.json.size = mark.ids_size;
    generation->token_ids.count = mark.id_count;
    generation->logprobs.json.size = mark.logprobs_size;
    generation->logprobs.count = mark.logprob_count;
    generation->reasoning.size = generation->engine_fields.size = generation->counted_tokens = 0;
    generation->tool_calls.size = 0;
    generation->finish_reason[0] = '\0';
}

static void extend_list(struct ry_number_list *list, const struct ry_number_list *more)
{
    if (!more->count)
        return;
    ry_number_list_add(list, ry_buffer_text(&more->json));
    list->count += more->count - 1;
}

void ry_generation_extend(struct ry_generation *generation, const struct ry_generation *more)
{
    ry_buffer_append(&generation->text, ry_buffer_text(&more->text));
    ry_buffer_append(&generation->reasoning, ry_buffer_text(&more->reasoning));
    ry_buffer_append(&generation->tool_calls, ry_buffer_text(&more->tool_calls));
    extend_list(&generation->token_ids, &more->token_ids);
    extend_list(&generation->logprobs, &more->logprobs);
    generation->engine_fields.size = 0;
    ry_buffer_append(&generation->engine_fields, ry_buffer_text(&more->engine_fields));
    generation->counted_tokens = more->counted_tokens;
    memcpy(generation->finish_reason, more->finish_reason, sizeof more->finish_reason);
}

void ry_generation_free(struct ry_generation *generation)
{
    ry_buffer_free(&generation->text);
    ry_buffer_free(&generation->reasoning);
    ry_buffer_free(&generation->tool_calls);
    ry_buffer_free(&generation->engine_fields);
    ry_buffer_free(&generation->token_ids.json);
    ry_buffer_free(&generation->logprobs.json);
    *generation = (struct ry_generation){0};
}
