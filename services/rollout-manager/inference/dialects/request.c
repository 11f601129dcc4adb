#include "rollout-manager/inference/dialects/request.h"

#include "common/json/json_dump.h"
#include "common/json/json_write.h"
#include "rollout-manager/inference/dialects/dialect.h"

#include <inttypes.h>

/* Enough for the assistant's header, a thinking mark, and a few words after it. */
enum { ENDING_TOKENS = 24 };

/* Room for what follows a long prompt, which would otherwise be moved to twice the memory. */
enum { USUAL_SETTINGS_BYTES = 1024 };

/* Where the engine is sent ids, these are for its chat template alone, as the tools are. */
static const char *const template_keys[] = {"chat_template_kwargs", "chat_template",
                                            "reasoning_effort", "documents"};

bool ry_request_owns_key(const char *key)
{
    static const char *const keys[] = {
        "prompt",
        "messages",
        "input_ids",
        "text",
        "model",
        "n",
        "n_cmpl",
        "best_of",
        "echo",
        "stream",
        "max_tokens",
        "max_new_tokens",
        "max_completion_tokens",
        "n_predict",
        "seed",
        "sampling_seed",
        "sampling_params",
        "return_logprob",
        "return_token_ids",
        "return_tokens",
        "post_sampling_probs",
        "response_fields",
        "rid",
        "temperature",
        "top_p",
        "top_k",
        "min_p",
        "repetition_penalty",
        "frequency_penalty",
        "presence_penalty",
        "stop",
    };

    for (size_t i = 0; i < RY_COUNT(keys); i++)
        if (strcmp(key, keys[i]) == 0)
            return true;
    return false;
}

const char *ry_unknown_request_key(const struct ry_sampling *sampling, const json_t *known)
{
    const char *key;
    json_t *value;

    json_object_foreach (sampling->sampling, key, value)
        if (!json_object_get(known, key))
            return key;
    json_object_foreach (sampling->extra, key, value) {
        bool is_for_template = strcmp(key, "tools") == 0;

        for (size_t i = 0; i < RY_COUNT(template_keys); i++)
            is_for_template |= strcmp(key, template_keys[i]) == 0;
        if (!is_for_template && !json_object_get(known, key))
            return key;
    }
    return NULL;
}

/* Takes `object`, and writes each member after a comma. */
static void write_members(struct ry_buffer *out, json_t *object)
{
    out->failed |= !object;
    if (json_object_size(object)) {
        ry_buffer_append_char(out, ',');
        ry_json_dump(out, object, JSON_COMPACT | JSON_EMBED);
    }
    json_decref(object);
}

static void write_extra(struct ry_buffer *out, const struct ry_sampling *sampling, const char *key)
{
    write_members(out, json_pack("{sO*}", key, json_object_get(sampling->extra, key)));
}

bool ry_merge_into(json_t *object, json_t *members)
{
    return json_object_update_new(object, members) == 0;
}

/* Thinking marks are special tokens in some models, and engines leave those out of the text. */
bool ry_keep_special_tokens(json_t *sampling)
{
    return ry_merge_into(sampling, json_pack("{sb sb}", "skip_special_tokens", false,
                                             "spaces_between_special_tokens", false));
}

/* Nothing is left to an engine's defaults, which differ. But OpenAI's own servers refuse what is
 * not in their API, so there the last three go only when they are not neutral. */
static json_t *standard_parameters(const struct ry_sampling *sampling, bool is_token_exact)
{
    json_t *parameters =
        json_pack("{sf sf sf sf sO* sI sf sf}", "temperature", sampling->temperature, "top_p",
                  sampling->top_p, "frequency_penalty", sampling->frequency_penalty,
                  "presence_penalty", sampling->presence_penalty, "stop", sampling->stop, "top_k",
                  sampling->top_k > 0 ? (json_int_t)sampling->top_k : (json_int_t)-1, "min_p",
                  sampling->min_p, "repetition_penalty", sampling->repetition_penalty);

    if (!is_token_exact && sampling->top_k <= 0)
        json_object_del(parameters, "top_k");
    if (!is_token_exact && sampling->min_p == 0)
        json_object_del(parameters, "min_p");
    if (!is_token_exact && sampling->repetition_penalty == 1)
        json_object_del(parameters, "repetition_penalty");
    return parameters;
}

bool ry_request_parts_init(struct ry_request_parts *parts, const struct ry_dialect *dialect,
                           const struct ry_sampling *sampling)
{
    json_t *body = json_object();
    json_t *parameters = standard_parameters(sampling, dialect->is_token_exact);
    bool is_whole =
        dialect->set_parameters(body, parameters, sampling->wants_logprobs) &&
        (!sampling->sampling || json_object_update(parameters, sampling->sampling) == 0);

    if (dialect->nests_sampling)
        write_members(&parts->sampling, parameters);
    else
        is_whole &= ry_merge_into(body, parameters);
    is_whole &= !sampling->extra || json_object_update(body, sampling->extra) == 0;
    json_object_del(body, "tools");
    write_extra(&parts->tools, sampling, "tools");
    for (size_t i = 0; dialect->is_token_exact && i < RY_COUNT(template_keys); i++) {
        json_object_del(body, template_keys[i]);
        write_extra(&parts->templating, sampling, template_keys[i]);
    }
    write_members(&parts->body, body);
    return is_whole && !parts->body.failed && !parts->sampling.failed &&
           !parts->templating.failed && !parts->tools.failed;
}

void ry_request_parts_free(struct ry_request_parts *parts)
{
    ry_buffer_free(&parts->body);
    ry_buffer_free(&parts->sampling);
    ry_buffer_free(&parts->templating);
    ry_buffer_free(&parts->tools);
}

void ry_begin_with_ids(struct ry_buffer *out, const char *key,
                       const struct ry_engine_request *request)
{
    ry_buffer_reserve(out,
                      request->prompt_ids.size + request->earlier_ids.size + USUAL_SETTINGS_BYTES);
    ry_buffer_append_char(out, '{');
    ry_json_open(out, key, '[');
    ry_buffer_append(out, request->prompt_ids);
    if (request->earlier_ids.size)
        ry_json_item(out);
    ry_buffer_append(out, request->earlier_ids);
    ry_buffer_append_char(out, ']');
}

void ry_begin_with_last_ids(struct ry_buffer *out, const struct ry_engine_request *request)
{
    struct ry_str ids = request->prompt_ids;
    size_t start = request->is_fragment ? 0 : ids.size;

    for (size_t commas = 0; start && (commas += ids.data[start - 1] == ',') < ENDING_TOKENS;)
        start--;
    ry_begin_with_ids(out, "tokens",
                      &(struct ry_engine_request){.prompt_ids = ry_str_from(ids, start)});
}

void ry_put_seed(struct ry_buffer *out, const char *key, const struct ry_engine_request *request)
{
    if (request->seed >= 0)
        ry_json_put_integer(out, key, request->seed);
}

void ry_put_stop(struct ry_buffer *out, const struct ry_engine_request *request)
{
    if (request->stop.size)
        ry_json_put_raw(out, "stop", request->stop);
}

void ry_put_salt(struct ry_buffer *out, const struct ry_engine_request *request)
{
    if (!request->salt)
        return;
    ry_json_key(out, "cache_salt");
    ry_buffer_format(out, "\"rollyard-%" PRIx64 "\"", request->salt);
}

void ry_put_model(struct ry_buffer *out, const struct ry_engine_request *request)
{
    if (*request->model)
        ry_json_put_text(out, "model", request->model);
}

void ry_put_tools(struct ry_buffer *out, const struct ry_engine_request *request)
{
    if (request->tools.size)
        ry_json_put_raw(out, "tools", request->tools);
    else
        ry_buffer_append(out, ry_buffer_text(&request->parts->tools));
}

void ry_put_messages(struct ry_buffer *out, const struct ry_engine_request *request)
{
    ry_json_put_raw(out, "messages", request->prompt);
    /* Of a key that both have, engines take the later, which is the job's. */
    ry_buffer_append(out, request->templating);
    ry_buffer_append(out, ry_buffer_text(&request->parts->templating));
    ry_put_tools(out, request);
}

void ry_end_generation_request(struct ry_buffer *out, const struct ry_engine_request *request)
{
    ry_buffer_append(out, ry_buffer_text(&request->parts->body));
    ry_json_put_bool(out, "stream", request->is_streamed);
    ry_buffer_append_char(out, '}');
}

const char *ry_write_tokenize(struct ry_buffer *out, const struct ry_engine_request *request)
{
    ry_buffer_append_char(out, '{');
    if (ry_str_at(request->prompt, 0) == '[')
        ry_put_messages(out, request);
    else
        ry_json_put_raw(out, "prompt", request->prompt);
    if (request->is_fragment)
        ry_json_put_bool(out, "add_special_tokens", false);
    ry_put_model(out, request);
    ry_buffer_append_char(out, '}');
    return "/tokenize";
}
