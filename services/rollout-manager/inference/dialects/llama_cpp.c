/* llama.cpp's own /completion. */

#include "common/json/json_read.h"
#include "common/json/json_write.h"
#include "common/scoring/chat_marks.h"
#include "rollout-manager/chat/reply_text.h"
#include "rollout-manager/inference/dialects/dialect.h"

static const struct ry_reply_member llama_logprob[] = {
    {"id", .field = RY_REPLY_LOGPROB_ID}, {"logprob", .field = RY_REPLY_LOGPROB}, {0}};
static const struct ry_reply_member llama_reply[] = {
    {"content", .field = RY_REPLY_TEXT},
    {"tokens", .field = RY_REPLY_ID},
    {"completion_probabilities", .inside = llama_logprob},
    {"tokens_predicted", .field = RY_REPLY_COUNT},
    {"stop_type", .field = RY_REPLY_FINISH},
    {"error", .field = RY_REPLY_ERROR},
    {0},
};

static size_t next_item(struct ry_str list, size_t *at, struct ry_str *item)
{
    *item = ry_str_slice(list, *at, ry_str_find(list, *at, ","));
    *at += item->size + 1;
    return item->size;
}

/* llama.cpp has no logprob for a token that ends inside a character or belongs to a stop word.
 * Those become null, so that the others stay beside their tokens. */
static void spread_logprobs(struct ry_reply_piece *piece)
{
    struct ry_generation *generation = &piece->generation;
    struct ry_number_list spread = {0};
    size_t id_at = 0, owner_at = 0, logprob_at = 0;
    struct ry_str id, owner, logprob;

    next_item(ry_buffer_text(&piece->logprob_ids.json), &owner_at, &owner);
    while (next_item(ry_buffer_text(&generation->token_ids.json), &id_at, &id)) {
        logprob = RY_STR("null");
        if (ry_str_equal(id, owner)) {
            next_item(ry_buffer_text(&generation->logprobs.json), &logprob_at, &logprob);
            next_item(ry_buffer_text(&piece->logprob_ids.json), &owner_at, &owner);
        }
        ry_number_list_add(&spread, logprob);
    }
    ry_buffer_free(&generation->logprobs.json);
    generation->logprobs = spread;
    if (owner.size)
        piece->problem = "it has logprobs of tokens that it did not generate";
}

static bool mend_piece(struct ry_reply_piece *piece, bool wants_logprobs)
{
    if (wants_logprobs && piece->logprob_ids.count == piece->generation.logprobs.count)
        spread_logprobs(piece);
    return false;
}

/* The server has a thread for each request, and few to spare for a queue. */
static struct ry_engine_limits read_limits(const json_t *properties)
{
    const json_t *defaults = json_object_get(properties, "default_generation_settings");
    size_t slots = ry_positive_at(properties, "total_slots");

    return (struct ry_engine_limits){.in_flight = slots ? slots + 1 : 0,
                                     .context = ry_positive_at(defaults, "n_ctx")};
}

static bool set_parameters(json_t *body, json_t *sampling, bool wants_logprobs)
{
    json_t *marks = json_array();
    bool is_whole = true;

    for (const char *const *token = ry_thinking_tokens; *token; token++)
        is_whole &= json_array_append_new(marks, json_string(*token)) == 0;
    for (const char *const *token = ry_call_tokens; *token; token++)
        is_whole &= json_array_append_new(marks, json_string(*token)) == 0;
    is_whole &=
        ry_merge_into(sampling, json_pack("{so sO sI}", "preserved_tokens", marks, "repeat_penalty",
                                          json_object_get(sampling, "repetition_penalty"), "top_k",
                                          (json_int_t)ry_positive_at(sampling, "top_k")));
    json_object_del(sampling, "repetition_penalty");
    return is_whole && ry_merge_into(body, json_pack("{sb si}", "return_tokens", true, "n_probs",
                                                     wants_logprobs));
}

static const char *write_generation(struct ry_buffer *out, const struct ry_engine_request *request)
{
    ry_begin_with_ids(out, "prompt", request);
    ry_json_put_integer(out, "n_predict", (int64_t)request->max_tokens);
    ry_put_seed(out, "seed", request);
    ry_put_stop(out, request);
    ry_end_generation_request(out, request);
    return "/completion";
}

static const char *write_tokenize(struct ry_buffer *out, const struct ry_engine_request *request)
{
    bool has_messages = ry_str_at(request->prompt, 0) == '[';

    ry_buffer_append_char(out, '{');
    if (has_messages) {
        ry_put_messages(out, request);
    } else {
        ry_json_put_bool(out, "add_special", !request->is_fragment);
        ry_json_put_raw(out, "content", request->prompt);
    }
    ry_buffer_append_char(out, '}');
    return has_messages ? "/apply-template" : "/tokenize";
}

static const char *write_ending(struct ry_buffer *out, const struct ry_engine_request *request)
{
    ry_begin_with_last_ids(out, request);
    ry_buffer_append_char(out, '}');
    return "/detokenize";
}

const struct ry_dialect ry_llama_cpp_dialect = {
    .name = "llama.cpp",
    .logprobs_kind = "raw",
    .is_token_exact = true,
    .takes_any_name = true,
    .owner = "llamacpp",
    .limits_route = "/props",
    .read_limits = read_limits,
    .set_parameters = set_parameters,
    .write_generation = write_generation,
    .write_tokenize = write_tokenize,
    .write_ending = write_ending,
    .template_key = "prompt",
    .ending_key = "content",
    .reply = llama_reply,
    .has_gaps = true,
    .mend_piece = mend_piece,
};
