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
    ry_put_seed(out, "seed", request);
    ry_put_stop(out, request);
    if (request->is_streamed)
        ry_json_put_integer(out, "stream_interval", RY_TOKENS_AN_EVENT);
    if (request->adapter)
        ry_json_put_text(out, "model", request->adapter);
    else
        ry_put_model(out, request);
    if (request->wants_versions)
        ry_json_put_bool(out, "return_weight_versions", true);
    ry_put_salt(out, request);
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

/* Sleep at level 1 keeps the weights on the host. */
static const struct ry_weight_routes weight_routes = {
    .steps =
        {
            [RY_STEP_READ] = {"/weight_info", NULL},
            [RY_STEP_SLEEP] = {"/sleep?level=1", "{}"},
            [RY_STEP_WAKE_WEIGHTS] = {"/wake_up?tags=weights", "{}"},
            [RY_STEP_PAUSE] = {"/pause?mode=abort", "{}"},
            [RY_STEP_MARK] = {"/update_weight_version", "{\"new_version\": $name}"},
            [RY_STEP_LOAD] =
                {"/collective_rpc",
                 "{\"method\": \"reload_weights\", \"kwargs\": {\"weights_path\": $path}}"},
            [RY_STEP_WAKE] = {"/wake_up", "{}"},
            [RY_STEP_UNLOAD_ADAPTER] = {"unload_lora_adapter", "{\"lora_name\": $name}"},
            [RY_STEP_LOAD_ADAPTER] = {"load_lora_adapter",
                                      "{\"lora_name\": $name, \"lora_path\": $path}"},
            [RY_STEP_FLUSH] = {"/reset_prefix_cache", "{}"},
            [RY_STEP_CONTINUE] = {"/resume", "{}"},
            [RY_STEP_VERIFY] = {"/weight_info", NULL},
        },
    .weights_hint = "start vLLM with VLLM_SERVER_DEV_MODE=1",
    .adapter_hint = "start vLLM with --enable-lora and VLLM_ALLOW_RUNTIME_LORA_UPDATING=1",
};

const struct ry_dialect ry_vllm_dialect = {
    .name = "vllm",
    .logprobs_kind = "raw",
    .is_token_exact = true,
    .owner = "vllm",
    .request_schema = "CompletionRequest",
    .set_parameters = set_parameters,
    .write_generation = write_generation,
    .write_tokenize = ry_write_tokenize,
    .write_ending = write_ending,
    .ending_key = "prompt",
    .weights = &weight_routes,
    .reply = ry_openai_reply,
};
