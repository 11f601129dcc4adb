/* SGLang's own /generate, directly or through its router. */

#include "common/json/json_write.h"
#include "rollout-manager/inference/dialects/dialect.h"

#include <inttypes.h>

static const struct ry_reply_member sglang_finish[] = {{"type", .field = RY_REPLY_FINISH},
                                                       {"message", .field = RY_REPLY_MESSAGE},
                                                       {"status_code", .field = RY_REPLY_STATUS},
                                                       {0}};
static const struct ry_reply_member sglang_meta[] = {
    {"output_token_logprobs", .field = RY_REPLY_TRIPLE},
    {"finish_reason", .inside = sglang_finish},
    {"completion_tokens", .field = RY_REPLY_COUNT},
    {"weight_version", .field = RY_REPLY_VERSION},
    {"weight_versions", .field = RY_REPLY_SPANS},
    {.key = "input_token_logprobs"},
    {.field = RY_REPLY_OTHER},
};
static const struct ry_reply_member sglang_reply[] = {{"text", .field = RY_REPLY_TEXT},
                                                      {"output_ids", .field = RY_REPLY_ID},
                                                      {"meta_info", .inside = sglang_meta},
                                                      {"error", .field = RY_REPLY_ERROR},
                                                      {0}};

static bool mend_piece(struct ry_reply_piece *piece, bool wants_logprobs)
{
    struct ry_generation *news = &piece->generation;

    (void)wants_logprobs;
    if (piece->logprob_ids.count) {
        struct ry_number_list output_ids = news->token_ids; /* Some versions add prompt tokens. */

        news->token_ids = piece->logprob_ids;
        piece->logprob_ids = output_ids;
    }
    /* Unless the server was told otherwise, each event repeats all before it. */
    return news->token_ids.count == news->counted_tokens;
}

static bool set_parameters(json_t *body, json_t *sampling, bool wants_logprobs)
{
    return ry_keep_special_tokens(sampling) &&
           ry_merge_into(body, json_pack("{sb}", "return_logprob", wants_logprobs));
}

/* Of one width, as SGLang aborts every request whose id starts with the one given. */
static void put_id(struct ry_buffer *out, uint64_t id)
{
    ry_json_key(out, "rid");
    ry_buffer_format(out, "\"rollyard-%016" PRIx64 "\"", id);
}

static const char *write_generation(struct ry_buffer *out, const struct ry_engine_request *request)
{
    ry_begin_with_ids(out, "input_ids", request);
    ry_json_open(out, "sampling_params", '{');
    ry_json_put_integer(out, "max_new_tokens", (int64_t)request->max_tokens);
    ry_put_seed(out, "sampling_seed", request);
    ry_put_stop(out, request);
    if (request->is_streamed)
        ry_json_put_integer(out, "stream_interval", RY_TOKENS_AN_EVENT);
    ry_buffer_append(out, ry_buffer_text(&request->parts->sampling));
    ry_buffer_append_char(out, '}');
    put_id(out, request->id);
    ry_put_salt(out, request);
    if (request->adapter)
        ry_json_put_text(out, "lora_path", request->adapter);
    ry_end_generation_request(out, request);
    return "/generate";
}

static const char *write_abort(struct ry_buffer *out, uint64_t id)
{
    ry_buffer_append_char(out, '{');
    put_id(out, id);
    ry_buffer_append_char(out, '}');
    return "/abort_request";
}

static const char *write_ending(struct ry_buffer *out, const struct ry_engine_request *request)
{
    ry_begin_with_last_ids(out, request);
    ry_put_model(out, request);
    ry_json_put_bool(out, "skip_special_tokens", false);
    ry_buffer_append_char(out, '}');
    return "/detokenize";
}

static const struct ry_weight_routes weight_routes = {
    .steps =
        {
            [RY_STEP_READ] = {"/model_info", NULL},
            [RY_STEP_SLEEP] = {"/release_memory_occupation", "{}"},
            [RY_STEP_WAKE_WEIGHTS] = {"/resume_memory_occupation", "{\"tags\": [\"weights\"]}"},
            [RY_STEP_PAUSE] = {"/pause_generation", "{\"mode\": \"abort\"}"},
            [RY_STEP_MARK] = {"/update_weight_version",
                              "{\"new_version\": $name, \"abort_all_requests\": false}"},
            [RY_STEP_LOAD] = {"/update_weights_from_disk",
                              "{\"model_path\": $path, \"flush_cache\": false}"},
            [RY_STEP_WAKE] = {"/resume_memory_occupation", "{}"},
            [RY_STEP_UNLOAD_ADAPTER] = {"/unload_lora_adapter", "{\"lora_name\": $name}"},
            [RY_STEP_LOAD_ADAPTER] = {"/load_lora_adapter",
                                      "{\"lora_name\": $name, \"lora_path\": $path}"},
            [RY_STEP_FLUSH] = {"/flush_cache", "{}"},
            [RY_STEP_CONTINUE] = {"/continue_generation", "{}"},
            [RY_STEP_VERIFY] = {"/model_info", NULL},
        },
    .weights_hint = "start SGLang with --admin-api-key, and add the engine with that key",
    .adapter_hint =
        "start SGLang with --enable-lora and --admin-api-key, and add the engine with that key",
    .streams_version = true,
    .sleep_drops_weights = true,
    .name_follows_path = true,
};

const struct ry_dialect ry_sglang_dialect = {
    .name = "sglang",
    .logprobs_kind = "processed",
    .is_token_exact = true,
    .takes_any_name = true,
    .owner = "sglang",
    .router_owner = "local",
    .router_route = "/workers",
    .router_key = "workers",
    .set_parameters = set_parameters,
    .nests_sampling = true,
    .write_generation = write_generation,
    .write_abort = write_abort,
    .write_tokenize = ry_write_tokenize,
    .write_ending = write_ending,
    .ending_key = "text",
    .weights = &weight_routes,
    .reply = sglang_reply,
    .mend_piece = mend_piece,
};
