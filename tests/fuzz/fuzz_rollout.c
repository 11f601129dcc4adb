/* The bodies of POST /v1/rollouts and /v1/engines, up to the requests that engines would get; and
 * the targets of engines.json. */
#include "common/json/json_scan.h"
#include "rollout-manager/api/rollout_request.h"
#include "rollout-manager/inference/engine_spec.h"
#include "rollout-manager/inference/weights/orders.h"
#include "rollout-manager/inference/weights/targets_json.h"
#include "rollout-manager/rollouts/prompt.h"
#include "tests/fuzz/fuzz.h"

static void require_json(struct ry_buffer *text)
{
    struct ry_json_cursor cursor = ry_json_cursor(ry_buffer_text(text));
    struct ry_json_value value;

    require(ry_json_read_value(&cursor, &value) && cursor.at == text->size, "it is JSON");
    ry_buffer_free(text);
}

static void check_prompt(struct ry_prompt *prompt, const struct ry_rollout_settings *settings,
                         const struct ry_request_parts *parts)
{
    struct ry_buffer messages = {0};
    struct ry_buffer text = {0};

    ry_buffer_format(
        &text, "{\"id\": %.*s, \"prompt\": %.*s, %.*s}", RY_STR_ARG(ry_buffer_text(&prompt->id)),
        RY_STR_ARG(ry_buffer_text(&prompt->content)), RY_STR_ARG(ry_buffer_text(&prompt->grading)));
    require_json(&text);
    bool is_chat = !prompt->problem.size && ry_prompt_write_messages(&messages, prompt, settings);

    for (size_t i = 0; !prompt->problem.size && ry_dialects[i]; i++) {
        const struct ry_dialect *dialect = ry_dialects[i];
        struct ry_engine_request request = {
            .parts = &parts[i],
            .model = settings->model ? settings->model : "",
            .prompt = ry_buffer_text(is_chat ? &messages : &prompt->content),
            .tools = ry_prompt_tools(prompt),
            .prompt_ids = ry_buffer_text(&prompt->token_ids),
            .max_tokens = 1};

        dialect->write_generation(&text, &request);
        require_json(&text);
        if (!dialect->is_token_exact)
            continue;
        dialect->write_tokenize(&text, &request);
        require_json(&text);
        dialect->write_ending(&text, &request);
        require_json(&text);
    }
    require(!ry_prompt_has_media(prompt) || is_chat || prompt->problem.size,
            "only a chat has media");
    ry_buffer_free(&messages);
}

static void check_job(const struct ry_rollout_request *request)
{
    struct ry_request_parts parts[RY_MOST_DIALECTS] = {0};
    struct ry_rollout_settings stored;
    struct ry_prompt prompt = {0};
    struct ry_arena arena = {0};
    struct ry_error error;

    require(ry_rollout_settings_read(request->settings.json, &stored, &error) &&
                ry_rollout_settings_agree(&request->settings, &stored, &error),
            "stored settings read the same");
    for (size_t i = 0; ry_dialects[i]; i++)
        require(ry_request_parts_init(&parts[i], ry_dialects[i], &stored.sampling),
                "requests can be made");
    for (size_t i = 0; i < request->prompts.count; i++) {
        ry_prompt_read(&prompt, &request->prompts, i, &arena);
        check_prompt(&prompt, &stored, parts);
    }
    for (size_t i = 0; ry_dialects[i]; i++)
        ry_request_parts_free(&parts[i]);
    ry_rollout_settings_free(&stored);
    ry_prompt_free(&prompt);
    ry_arena_free(&arena);
}

static void check_targets(json_t *list)
{
    struct ry_targets *targets = ry_targets_new(), *again = ry_targets_new();
    struct ry_engine_order order = {RY_RESUME, .version = 1};
    struct ry_error error;

    if (ry_targets_read(targets, list, &error) &&
        ry_targets_apply(targets, &order, 1, &error) == RY_OK) {
        json_t *saved = ry_targets_json(targets);

        require(ry_targets_read(again, saved, &error) && again->count == targets->count,
                "saved targets can be read");
        require(ry_targets_history(again, order.scope, 0).version == 1, "they have the version");
        json_decref(saved);
    }
    ry_targets_free(targets);
    ry_targets_free(again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ry_rollout_request request = {0};
    json_t *description = json_loadb((const char *)data, size, JSON_DECODE_ANY, NULL);
    struct ry_engine_spec spec;
    struct ry_error error;

    ry_buffer_append(&request.prompts.text, (struct ry_str){(const char *)data, size});
    if (ry_rollout_request_read(&request, &error))
        check_job(&request);
    if (ry_engine_spec_read(description, &spec, &error))
        require(ry_str_has_at(ry_str_of(spec.url), 0, "http") && !strpbrk(spec.url, "@? \r\n"),
                "the URL is plain");
    check_targets(description);
    ry_rollout_request_free(&request);
    json_decref(description);
    return 0;
}
