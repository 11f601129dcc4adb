/* Engines' replies. The first byte picks the dialect, and where a stream is split. Whatever is kept
 * must be strict JSON for jansson, with as many tokens as is claimed. */
#include "rollout-manager/inference/dialects/overflow.h"
#include "rollout-manager/inference/dialects/reply.h"
#include "rollout-manager/inference/weights/marks.h"
#include "rollout-manager/rollouts/store/record.h"
#include "tests/fuzz/fuzz.h"

#include <jansson.h>

static void check_json(const char *opener, const struct ry_buffer *inside, const char *closer,
                       size_t count)
{
    struct ry_buffer text = {0};
    json_error_t fault;

    ry_buffer_append(&text, ry_str_of(opener));
    ry_buffer_append(&text, ry_buffer_text(inside));
    ry_buffer_append(&text, ry_str_of(closer));
    json_t *value = json_loadb(text.data, text.size,
                               JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &fault);

    require(value ? json_array_size(value) == count
                  : json_error_code(&fault) == json_error_numeric_overflow ||
                        json_error_code(&fault) == json_error_null_byte_in_key,
            "it is JSON, of that length");
    require(!memchr(text.data, '\n', text.size), "it is on one line");
    json_decref(value);
    ry_buffer_free(&text);
}

/* The same bytes as a stored sample. */
static void read_as_record(struct ry_str bytes)
{
    struct ry_sample sample = {0};

    if (ry_str_at(bytes, 0) == '{' && ry_record_read(bytes, &sample))
        require(sample.turn_tree.size || ry_sample_turns(&sample) <= 1,
                "only an episode has turns");
    ry_sample_free(&sample);
}

static bool check_spans(struct ry_reply *reply, const struct ry_reply_piece *piece, size_t tokens)
{
    struct ry_marks marks = {0};
    struct ry_sample sample = {0};

    (void)reply;
    ry_marks_set(&marks, "1", 1, 0);
    ry_marks_set(&marks, "2", 2, 0);
    bool is_known =
        !piece->spans.text.size || ry_marks_label(&marks, piece->spans, 0, 0, tokens, &sample);

    for (size_t i = 1; i < ry_segment_count(&sample); i++)
        require(ry_segment_at(&sample, i - 1)->first_token <
                        ry_segment_at(&sample, i)->first_token &&
                    ry_segment_at(&sample, i)->first_token < tokens,
                "spans are in order, and within the tokens");
    ry_sample_free(&sample);
    return is_known &&
           (!piece->version.text.size || ry_marks_version(&marks, piece->version, 0) >= 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ry_str bytes = ry_str_from((struct ry_str){(const char *)data, size}, 1);
    unsigned choice = size ? data[0] : 0;
    struct ry_generation kept = {0};
    struct ry_reply_piece scratch = {0};
    struct ry_reply reply = {ry_dialects[choice % ry_dialect_index(NULL)],
                             8,
                             choice < 200,
                             true,
                             &kept,
                             .scratch = &scratch,
                             .checks_weights = check_spans};
    struct ry_error problem;
    size_t used = ry_reply_read_events(&reply, ry_str_slice(bytes, 0, choice));

    used += ry_reply_read_events(&reply, ry_str_from(bytes, used));
    ry_reply_finish(&reply, ry_str_from(bytes, used));
    require(*(reply.outcome ? reply.problem.message : kept.finish_reason), "it says how it ended");
    if (reply.outcome && reply.dialect->is_token_exact)
        ry_generation_rewind(&kept, reply.safe);
    check_json("\"", &kept.text, "\"", 0);
    check_json("\"", &kept.reasoning, "\"", 0);
    check_json("{", &kept.engine_fields, "}", 0);
    check_json("[", &kept.token_ids.json, "]", kept.token_ids.count);
    check_json("[", &kept.logprobs.json, "]", kept.logprobs.count);
    if (reply.dialect->is_token_exact)
        require(kept.token_ids.count <= 8 &&
                    (!reply.wants_logprobs || kept.logprobs.count == kept.token_ids.count),
                "ids and logprobs pair up");
    require(ry_reply_classify(400 + choice, bytes, &problem) != RY_GENERATED,
            "a refusal is no sample");
    require(ry_room_after_overflow(bytes) < 1000000000, "the room has a bound");
    read_as_record(bytes);
    ry_generation_free(&kept);
    ry_reply_piece_free(&scratch);
    return 0;
}
