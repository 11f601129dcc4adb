/* OpenAI's /chat/completions and /completions, which give no token ids to continue from. */

#include "common/json/json_write.h"
#include "rollout-manager/inference/dialects/dialect.h"

static const struct ry_reply_member chat_logprob[] = {{"logprob", .field = RY_REPLY_LOGPROB}, {0}};
static const struct ry_reply_member openai_logprobs[] = {
    {"token_logprobs", .field = RY_REPLY_LOGPROB}, {"content", .inside = chat_logprob}, {0}};
static const struct ry_reply_member chat_message[] = {
    {"content", .field = RY_REPLY_TEXT},
    {"reasoning", .field = RY_REPLY_REASONING},
    {"reasoning_content", .field = RY_REPLY_REASONING},
    {"tool_calls", .field = RY_REPLY_TOOL_CALL},
    {0}};
static const struct ry_reply_member openai_choice[] = {
    {"text", .field = RY_REPLY_TEXT},
    {"message", .inside = chat_message},
    {"token_ids", .field = RY_REPLY_ID},
    {"logprobs", .inside = openai_logprobs},
    {"finish_reason", .field = RY_REPLY_FINISH},
    {"weight_versions", .field = RY_REPLY_SPANS},
    {.key = "index"},
    {.key = "prompt_token_ids"},
    {.field = RY_REPLY_OTHER},
};
static const struct ry_reply_member openai_usage[] = {
    {"completion_tokens", .field = RY_REPLY_COUNT}, {0}};
const struct ry_reply_member ry_openai_reply[] = {{"choices", .inside = openai_choice},
                                                  {"usage", .inside = openai_usage},
                                                  {"error", .field = RY_REPLY_ERROR},
                                                  {0}};

static bool set_chat_parameters(json_t *body, json_t *sampling, bool wants_logprobs)
{
    (void)sampling;
    return !wants_logprobs || ry_merge_into(body, json_pack("{sb}", "logprobs", true));
}

static bool set_text_parameters(json_t *body, json_t *sampling, bool wants_logprobs)
{
    (void)sampling;
    return !wants_logprobs || ry_merge_into(body, json_pack("{si}", "logprobs", 1));
}

static void write_body(struct ry_buffer *out, const char *prompt_key,
                       const struct ry_engine_request *request)
{
    ry_buffer_append_char(out, '{');
    ry_json_put_raw(out, prompt_key, request->prompt);
    if (request->max_tokens)
        ry_json_put_integer(out, "max_tokens", (int64_t)request->max_tokens);
    ry_put_seed(out, "seed", request);
    ry_put_model(out, request);
    ry_put_tools(out, request);
    ry_end_generation_request(out, request);
}

static const char *write_chat(struct ry_buffer *out, const struct ry_engine_request *request)
{
    write_body(out, "messages", request);
    return "chat/completions";
}

static const char *write_text(struct ry_buffer *out, const struct ry_engine_request *request)
{
    write_body(out, "prompt", request);
    return "completions";
}

const struct ry_dialect ry_chat_dialect = {
    .name = "chat",
    .logprobs_kind = "unknown",
    .without_messages = &ry_completions_dialect,
    .set_parameters = set_chat_parameters,
    .write_generation = write_chat,
    .reply = ry_openai_reply,
};

const struct ry_dialect ry_completions_dialect = {
    .name = "completions",
    .logprobs_kind = "unknown",
    .set_parameters = set_text_parameters,
    .write_generation = write_text,
    .reply = ry_openai_reply,
};
