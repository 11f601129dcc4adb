#include "rollout-manager/inference/dialects/request.h"

#include "common/json/json_dump.h"
#include "common/json/json_write.h"
#include "common/scoring/chat_marks.h"

#include <inttypes.h>

/* Of one width, as SGLang aborts every request whose id starts with the one given. */
#define REQUEST_ID "\"rid\":\"rollyard-%016" PRIx64 "\""

/* A cancelled sample loses at most so many tokens, and a stream costs that much less. */
enum { TOKENS_AN_EVENT = 16 };

/* Enough for the assistant's header, a thinking mark, and a few words after it. */
enum { ENDING_TOKENS = 24 };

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

/* Thinking marks are special tokens in some models, and engines leave those out of the text. */
static json_t *text_parameters(enum ry_dialect dialect)
{
    if (dialect == RY_VLLM || dialect == RY_SGLANG)
        return json_pack("{sb sb}", "skip_special_tokens", false, "spaces_between_special_tokens",
                         false);
    if (dialect != RY_LLAMA_CPP)
        return json_object();
    json_t *tokens = json_array();

    for (const char *const *token = ry_thinking_tokens; *token; token++) {
        if (json_array_append_new(tokens, json_string(*token))) {
            json_decref(tokens);
            return NULL;
        }
    }
    return json_pack("{so}", "preserved_tokens", tokens);
}

/* Nothing is left to an engine's defaults, which differ. But OpenAI's own servers refuse what is
 * not in their API, so there the last three go only when they are not neutral. */
static json_t *sampling_parameters(const struct ry_sampling *sampling, enum ry_dialect dialect)
{
    bool is_exact = ry_is_token_exact(dialect);
    json_int_t no_top_k = dialect == RY_LLAMA_CPP ? 0 : -1;
    json_t *top_k = json_integer(sampling->top_k > 0 ? (json_int_t)sampling->top_k : no_top_k);
    json_t *min_p = json_real(sampling->min_p);
    json_t *penalty = json_real(sampling->repetition_penalty);
    json_t *parameters = json_pack(
        "{sf sf sf sf sO* sO* sO* sO*}", "temperature", sampling->temperature, "top_p",
        sampling->top_p, "frequency_penalty", sampling->frequency_penalty, "presence_penalty",
        sampling->presence_penalty, "top_k", is_exact || sampling->top_k > 0 ? top_k : NULL,
        "min_p", is_exact || sampling->min_p > 0 ? min_p : NULL,
        dialect == RY_LLAMA_CPP ? "repeat_penalty" : "repetition_penalty",
        is_exact || sampling->repetition_penalty != 1 ? penalty : NULL, "stop", sampling->stop);

    if (!top_k || !min_p || !penalty ||
        json_object_update_new(parameters, text_parameters(dialect)) ||
        (sampling->sampling && json_object_update(parameters, sampling->sampling))) {
        json_decref(parameters);
        parameters = NULL;
    }
    json_decref(top_k);
    json_decref(min_p);
    json_decref(penalty);
    return parameters;
}

static json_t *token_parameters(enum ry_dialect dialect, bool wants_logprobs)
{
    switch (dialect) {
    case RY_VLLM:
        return json_pack("{sb so}", "return_token_ids", true, "logprobs",
                         wants_logprobs ? json_integer(1) : json_null());
    case RY_SGLANG:
        return json_pack("{sb}", "return_logprob", wants_logprobs);
    case RY_LLAMA_CPP:
        return json_pack("{sb si}", "return_tokens", true, "n_probs", wants_logprobs);
    case RY_CHAT:
        return wants_logprobs ? json_pack("{sb}", "logprobs", true) : json_object();
    default:
        return wants_logprobs ? json_pack("{si}", "logprobs", 1) : json_object();
    }
}

bool ry_request_parts_init(struct ry_request_parts *parts, const struct ry_sampling *sampling)
{
    bool is_whole = true;

    for (enum ry_dialect dialect = 0; dialect < RY_DIALECT_COUNT; dialect++) {
        json_t *outer = token_parameters(dialect, sampling->wants_logprobs);
        json_t *parameters = sampling_parameters(sampling, dialect);

        if (dialect == RY_SGLANG)
            write_members(&parts->sglang_sampling, parameters);
        else
            is_whole &= json_object_update_new(outer, parameters) == 0;
        is_whole &= !sampling->extra || json_object_update(outer, sampling->extra) == 0;
        json_object_del(outer, "tools");
        for (size_t i = 0; ry_is_token_exact(dialect) && i < RY_COUNT(template_keys); i++)
            json_object_del(outer, template_keys[i]);
        write_members(&parts->outer[dialect], outer);
        is_whole &= !parts->outer[dialect].failed;
    }
    for (size_t i = 0; i < RY_COUNT(template_keys); i++)
        write_extra(&parts->templating, sampling, template_keys[i]);
    write_extra(&parts->tools, sampling, "tools");
    return is_whole && !parts->sglang_sampling.failed && !parts->templating.failed &&
           !parts->tools.failed;
}

void ry_request_parts_free(struct ry_request_parts *parts)
{
    for (enum ry_dialect dialect = 0; dialect < RY_DIALECT_COUNT; dialect++)
        ry_buffer_free(&parts->outer[dialect]);
    ry_buffer_free(&parts->sglang_sampling);
    ry_buffer_free(&parts->templating);
    ry_buffer_free(&parts->tools);
}

static void write_number(struct ry_buffer *out, const char *opening, size_t number)
{
    ry_buffer_append(out, ry_str_of(opening));
    ry_buffer_append_number(out, number);
}

static void write_model(struct ry_buffer *out, const struct ry_generation_request *request)
{
    if (!*request->model || request->dialect == RY_LLAMA_CPP)
        return;
    ry_buffer_append(out, RY_STR(",\"model\":"));
    ry_json_write_string(out, ry_str_of(request->model));
}

static void write_tools(struct ry_buffer *out, const struct ry_request_parts *parts,
                        const struct ry_generation_request *request)
{
    if (request->tools.size)
        ry_buffer_append(out, RY_STR(",\"tools\":"));
    ry_buffer_append(out, request->tools.size ? request->tools : ry_buffer_text(&parts->tools));
}

static void write_prompt(struct ry_buffer *out, const struct ry_generation_request *request)
{
    if (!ry_is_token_exact(request->dialect)) {
        ry_buffer_append(out, request->prompt);
        return;
    }
    ry_buffer_append_char(out, '[');
    ry_buffer_append(out, request->prompt_ids);
    if (request->earlier_ids.size)
        ry_buffer_append_char(out, ',');
    ry_buffer_append(out, request->earlier_ids);
    ry_buffer_append_char(out, ']');
}

const char *ry_write_generation_request(struct ry_buffer *out, const struct ry_request_parts *parts,
                                        const struct ry_generation_request *request)
{
    static const struct form {
        const char *route;
        const char *before_prompt;
        const char *before_length;
        const char *before_seed;
    } forms[RY_DIALECT_COUNT] = {
        [RY_VLLM] = {"completions", "{\"prompt\":", ",\"max_tokens\":", ",\"seed\":"},
        [RY_SGLANG] = {"/generate", "{\"input_ids\":", ",\"sampling_params\":{\"max_new_tokens\":",
                       ",\"sampling_seed\":"},
        [RY_LLAMA_CPP] = {"/completion", "{\"prompt\":", ",\"n_predict\":", ",\"seed\":"},
        [RY_CHAT] = {"chat/completions", "{\"messages\":", ",\"max_tokens\":", ",\"seed\":"},
        [RY_COMPLETIONS] = {"completions", "{\"prompt\":", ",\"max_tokens\":", ",\"seed\":"},
    };
    const struct form *form = &forms[request->dialect];

    ry_buffer_append(out, ry_str_of(form->before_prompt));
    write_prompt(out, request);
    write_number(out, form->before_length, request->max_tokens);
    write_number(out, form->before_seed, request->seed);
    if (request->is_streamed && request->dialect != RY_LLAMA_CPP)
        write_number(out, ",\"stream_interval\":", TOKENS_AN_EVENT);
    if (request->dialect == RY_SGLANG) {
        ry_buffer_append(out, ry_buffer_text(&parts->sglang_sampling));
        ry_buffer_format(out, "}," REQUEST_ID, request->id);
    } else {
        write_model(out, request);
    }
    if (!ry_is_token_exact(request->dialect))
        write_tools(out, parts, request);
    ry_buffer_append(out, ry_buffer_text(&parts->outer[request->dialect]));
    ry_buffer_append(out,
                     ry_str_of(request->is_streamed ? ",\"stream\":true}" : ",\"stream\":false}"));
    return form->route;
}

const char *ry_write_encoding_request(struct ry_buffer *out, const struct ry_request_parts *parts,
                                      const struct ry_generation_request *request)
{
    bool is_llama = request->dialect == RY_LLAMA_CPP;
    bool has_messages = ry_str_at(request->prompt, 0) == '[';

    if (has_messages)
        ry_buffer_append(out, RY_STR("{\"messages\":"));
    else
        ry_buffer_append(
            out, ry_str_of(is_llama ? "{\"add_special\":true,\"content\":" : "{\"prompt\":"));
    ry_buffer_append(out, request->prompt);
    write_model(out, request);
    if (has_messages) {
        ry_buffer_append(out, ry_buffer_text(&parts->templating));
        write_tools(out, parts, request);
    }
    ry_buffer_append_char(out, '}');
    return is_llama && has_messages ? "/apply-template" : "/tokenize";
}

const char *ry_write_ending_request(struct ry_buffer *out,
                                    const struct ry_generation_request *request)
{
    struct ry_str ids = request->prompt_ids;
    size_t start = ids.size;

    for (size_t commas = 0; start && (commas += ids.data[start - 1] == ',') < ENDING_TOKENS;)
        start--;
    ry_buffer_append(out, RY_STR("{\"tokens\":["));
    ry_buffer_append(out, ry_str_from(ids, start));
    ry_buffer_append_char(out, ']');
    write_model(out, request);
    if (request->dialect == RY_SGLANG)
        ry_buffer_append(out, RY_STR(",\"skip_special_tokens\":false"));
    ry_buffer_append_char(out, '}');
    return "/detokenize";
}

const char *ry_write_abort_request(struct ry_buffer *out, uint64_t id)
{
    ry_buffer_format(out, "{" REQUEST_ID "}", id);
    return "/abort_request";
}
