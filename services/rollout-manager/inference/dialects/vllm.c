/* vLLM: OpenAI's /completions, with token ids in and out. */

#include "common/json/json_write.h"
#include "rollout-manager/inference/dialects/dialect.h"

static bool set_parameters(json_t *body, json_t *sampling, bool wants_logprobs)
{
    return ry_keep_special_tokens(sampling) &&
           ry_merge_into(body, json_pack("{sb so}", "return_token_ids", true, "logprobs",
                                         wants_logprobs ? json_integer(1) : json_null()));
}

static const char *write_generation(struct ry_buffer *out, const struct ry_engine_request *request)
{
    ry_begin_with_ids(out, "prompt", request);
    ry_json_put_integer(out, "max_tokens", (int64_t)request->max_tokens);
    ry_json_put_integer(out, "seed", request->seed);
    if (request->is_streamed)
        ry_json_put_integer(out, "stream_interval", RY_TOKENS_AN_EVENT);
    ry_put_model(out, request);
    ry_end_generation_request(out, request);
    return "completions";
}

static const char *write_ending(struct ry_buffer *out, const struct ry_engine_request *request)
{
    ry_begin_with_last_ids(out, request);
    ry_put_model(out, request);
    ry_buffer_append_char(out, '}');
    return "/detokenize";
}

const struct ry_dialect ry_vllm_dialect = {
    .name = "vllm",
    .logprobs_kind = "raw",
    .is_token_exact = true,
    .owner = "vllm",
    .set_parameters = set_parameters,
    .write_generation = write_generation,
    .write_tokenize = ry_write_tokenize,
    .write_ending = write_ending,
    .ending_key = "prompt",
    .reply = ry_openai_reply,
};
