#include "reward-verifier/scorers/functions/protocol.h"

#include "common/base/values.h"
#include "common/json/json_texts.h"
#include "common/json/json_write.h"

static void write_text(struct ry_buffer *out, struct ry_str text)
{
    ry_json_item(out);
    ry_json_write_string(out, text);
}

static void write_json(struct ry_buffer *out, struct ry_str json)
{
    ry_json_item(out);
    ry_json_write_value(out, json);
}

void ry_function_call_write_load(struct ry_buffer *out, size_t index,
                                 const struct ry_reward_function *function)
{
    ry_buffer_format(out, "[\"load\",%zu", index);
    write_text(out, ry_str_of(function->file));
    write_text(out, ry_str_of(function->name));
    ry_buffer_append_char(out, ']');
}

void ry_function_call_write(struct ry_buffer *out, size_t index, const struct ry_row *row)
{
    struct ry_json_value object =
        ry_json_whole_object(row->extra_info.size ? row->extra_info : RY_STR("{}"));

    ry_buffer_format(out, "[\"call\",%zu", index);
    write_text(out, row->data_source);
    write_text(out, row->response);
    if (row->gold_json.size || !row->gold_count)
        write_json(out, row->gold_json);
    else
        write_text(out, row->golds[0]);
    if (object.type == RY_JSON_OBJECT)
        write_json(out, object.text);
    else
        write_text(out, row->extra_info);
    write_json(out, row->prompt);
    write_json(out, row->tool_calls.size ? row->tool_calls : RY_STR("[]"));
    ry_buffer_append_char(out, ']');
}

struct ry_function_call ry_function_call_read(struct ry_str reply, struct ry_arena *arena)
{
    const struct ry_function_call garbled = {.outcome = RY_FUNCTION_CALL_CRASHED,
                                             .failure = "it wrote to its worker's socket"};
    struct ry_function_call call = {.outcome = RY_FUNCTION_CALL_RETURNED};
    struct ry_json_value object = ry_json_whole_object(reply);
    struct ry_str text;

    struct ry_json_value failure = ry_json_member(object, "failure");
    struct ry_json_value score = ry_json_member(object, "score");
    struct ry_json_value extras = ry_json_member(object, "extras");

    if (failure.type == RY_JSON_STRING && ry_json_decode(ry_scanner(), failure, arena, &text))
        return (struct ry_function_call){.outcome = RY_FUNCTION_CALL_RAISED,
                                         .failure =
                                             ry_arena_format(arena, "%.*s", RY_STR_ARG(text))};
    if (score.type != RY_JSON_NUMBER || !ry_str_read_number(score.text, &call.score))
        return garbled;
    if (extras.type == RY_JSON_OBJECT) {
        struct ry_buffer line = {0};

        ry_json_write_value(&line, extras.text);
        call.extras = ry_arena_take(arena, &line);
    }
    return call;
}
