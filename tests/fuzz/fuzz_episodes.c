/* What episodes read from others: ids, finishes, renewals, tools' outputs, renderings and records.
 */
#include "rollout-manager/episodes/id_list.h"
#include "rollout-manager/episodes/state.h"
#include "rollout-manager/rollouts/store/record.h"
#include "rollout-manager/rollouts/store/sequences.h"
#include "tests/fuzz/fuzz.h"

static void require_json(const struct ry_buffer *text, const char *claim)
{
    struct ry_json_cursor cursor = ry_json_cursor(ry_buffer_text(text));

    require(ry_json_read_value(&cursor, &(struct ry_json_value){0}) && cursor.at == text->size,
            claim);
}

static void ignore(void *unused)
{
    (void)unused;
}

static bool is_odd(void *unused, uint64_t number)
{
    (void)unused;
    return number % 2;
}

static void read_as_body(struct ry_str bytes)
{
    struct ry_episode_call *call = ry_episode_call_new(RY_RENEW, ignore, NULL);
    struct ry_episode_ending ending;
    struct ry_error error;

    if (ry_ending_read(bytes, &ending, &error))
        require(!isinf(ending.reward) && !(ending.error.type && !isnan(ending.reward)),
                "a reward is finite, and an error has none");
    if (ry_episode_id_read(bytes, call->job, &call->episode))
        require(ry_str_is(bytes, ry_episode_id_of(call->job, call->episode).text),
                "an episode has one id");
    strcpy(call->job, "job");
    ry_buffer_append(&call->body, bytes);
    ry_episode_call_retain(call);
    ry_episode_call_renew(call, is_odd, NULL);
    require_json(&call->answer, "a renewal's answer is JSON");
    ry_episode_call_release(call);
}

static void read_as_record(struct ry_str bytes)
{
    struct ry_sample sample = {0};
    struct ry_buffer out = {0};

    if (ry_str_at(bytes, 0) == '{' && ry_record_read(bytes, &sample) &&
        ry_sequences_write(&out, &sample))
        require(ry_str_count(ry_buffer_text(&out), "\"loss_mask\": [") <= sample.turns ||
                    ry_str_find(bytes, 0, "loss_mask") != RY_NOT_FOUND,
                "no more sequences than turns");
    ry_sample_free(&sample);
    ry_buffer_free(&out);
}

static void tokenise(struct ry_str text, struct ry_buffer *ids)
{
    for (size_t at = 0; at < text.size; at++) {
        bool is_special = ry_str_has_at(text, at, "<s>");

        ry_buffer_format(ids, "%d,", is_special ? 300 : (unsigned char)text.data[at]);
        at += is_special ? strlen("s>") : 0;
    }
}

static void read_as_output(struct ry_str bytes)
{
    struct ry_special_tokens tokens = {0};
    struct ry_token_guard guard = {0};
    struct ry_buffer json = {0}, ids = {0}, restored = {0};

    ry_token_guard_write(&guard, &tokens, bytes, RY_ROLE_TOOL, &json);
    for (json.size = 0; ry_token_guard_ask(&guard, &tokens, &json); json.size = ids.size = 0) {
        tokenise(ry_str_slice(ry_buffer_text(&json), 1, json.size - 1), &ids);
        ry_token_guard_learn(&guard, &tokens, ry_buffer_text(&ids));
    }
    ry_token_guard_write(&guard, &tokens, bytes, RY_ROLE_TOOL, &json);
    tokenise(ry_buffer_text(&json), &ids);
    ry_token_guard_restore(&guard, ry_buffer_text(&ids), &restored);
    require(ry_ids_count(ry_buffer_text(&restored)) == bytes.size &&
                ry_ids_find(ry_buffer_text(&restored), 0, RY_STR("300,")) == RY_NOT_FOUND,
            "an output stays its own text");
    ry_token_guard_free(&guard);
    ry_special_tokens_free(&tokens);
    ry_buffer_free(&json);
    ry_buffer_free(&ids);
    ry_buffer_free(&restored);
}

/* Each line is a rendering. The last is used again for those that are missing. */
static void read_as_renderings(struct ry_str bytes)
{
    struct ry_buffer ids[RY_PROBE_COUNT] = {0};
    struct ry_str renderings[RY_PROBE_COUNT];
    struct ry_chat_message messages[] = {{.role = RY_ROLE_ASSISTANT}, {.role = RY_ROLE_USER}};
    struct ry_reply_end end = {RY_STR("48,"), bytes.size & 1, bytes.size & 2, false, true};
    struct ry_template template;
    struct ry_splice splice;

    for (size_t i = 0; i < RY_PROBE_COUNT; i++) {
        size_t line = ry_str_find(bytes, 0, "\n");

        tokenise(ry_str_slice(bytes, 0, line), &ids[i]);
        renderings[i] = ry_buffer_text(&ids[i]);
        bytes = ry_str_from(bytes, line + 1);
    }
    ry_template_learn(&template, (struct ry_template_shape){0}, renderings);
    for (size_t i = 0; i < RY_PROBE_COUNT && ry_splice_plan(&template, messages, 2, &end, &splice);
         i++) {
        struct ry_str tail = ry_splice_cut(splice, renderings[i]);

        require(ry_ids_shared_end(renderings[i], tail) == tail.size, "a splice is of whole ids");
    }
    ry_template_free(&template);
    for (size_t i = 0; i < RY_PROBE_COUNT; i++)
        ry_buffer_free(&ids[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ry_str bytes = {(const char *)data, size};

    read_as_body(bytes);
    read_as_record(bytes);
    read_as_output(bytes);
    read_as_renderings(bytes);
    return 0;
}
