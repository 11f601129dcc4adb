#include "common/rows/row.h"

#include "common/base/values.h"
#include "common/json/json_scan.h"
#include "common/json/json_write.h"

#include <inttypes.h>
#include <stdio.h>

#define LINE_PREFIX "line %" PRIu64 ": "

const char *ry_status_name(enum ry_status status)
{
    static const char *const names[RY_STATUS_COUNT] = {
        [RY_CORRECT] = "correct",     [RY_INCORRECT] = "incorrect", [RY_PARTIAL] = "partial",
        [RY_NO_ANSWER] = "no_answer", [RY_UNDECIDED] = "undecided", [RY_ERROR] = "error",
    };

    return names[status];
}

static void write_reason_with_line(struct ry_buffer *out, const struct ry_result *result)
{
    struct ry_buffer reason = {0};

    ry_buffer_format(&reason, LINE_PREFIX "%s", result->line, result->reason);
    ry_json_write_string(out, ry_buffer_text(&reason));
    ry_json_put_integer(out, "line", (int64_t)result->line);
    out->failed |= reason.failed;
    ry_buffer_free(&reason);
}

/* This runs for every row, so the usual members take as few appends as they can. */
void ry_result_write_members(struct ry_buffer *out, const struct ry_result *result)
{
    ry_json_key(out, "reward");
    ry_json_write_real(out, result->reward);
    ry_buffer_append(out, RY_STR(", \"status\": \""));
    ry_buffer_append(out, ry_str_of(ry_status_name(result->status)));
    ry_buffer_append(out, RY_STR("\", \"extracted\": "));
    if (result->extracted.data)
        ry_json_write_string(out, result->extracted);
    else
        ry_buffer_append(out, RY_STR("null"));
    ry_buffer_append(out, RY_STR(", \"reason\": "));
    if (result->line)
        write_reason_with_line(out, result);
    else
        ry_json_write_string(out, ry_str_of(result->reason));
    if (result->code)
        ry_json_put_text(out, "code", ry_code_name_for_http(ry_code_http_status(result->code)));
    if (result->parts.size)
        ry_json_put_raw(out, "parts", result->parts);
    if (result->extras.size)
        ry_json_put_raw(out, "extras", result->extras);
}

void ry_result_write_start(struct ry_buffer *out, struct ry_str id, uint64_t index)
{
    ry_buffer_append(out, RY_STR("{\"id\": "));
    if (id.size)
        ry_json_write_value(out, id);
    else
        ry_buffer_append_number(out, index);
}

void ry_result_write(struct ry_buffer *out, struct ry_str id, uint64_t index,
                     const struct ry_result *result)
{
    ry_result_write_start(out, id, index);
    ry_result_write_members(out, result);
    ry_buffer_append(out, RY_STR("}\n"));
}

static enum ry_status status_named(struct ry_str name)
{
    enum ry_status status = 0;

    while (status < RY_STATUS_COUNT && !ry_str_is(name, ry_status_name(status)))
        status++;
    return status;
}

bool ry_result_read(struct ry_str object, struct ry_arena *arena, struct ry_result *result)
{
    struct ry_json_cursor cursor = ry_json_cursor(object);
    struct ry_str reason = {0};
    double line = 0;

    *result = (struct ry_result){.status = RY_STATUS_COUNT, .reward = NAN};
    if (ry_str_at(object, 0) != '{')
        return false;
    for (struct ry_json_items members = ry_json_enter(&cursor); ry_json_next(&cursor, &members);) {
        struct ry_str key = ry_json_string_body(members.key);
        struct ry_str text = members.value.text;

        if (members.value.type == RY_JSON_NULL)
            continue;
        if ((members.value.type == RY_JSON_STRING &&
             !ry_json_decode(cursor.scanner, members.value, arena, &text)) ||
            (ry_str_is(key, "reward") && !ry_str_read_number(text, &result->reward)) ||
            (ry_str_is(key, "line") &&
             !(ry_str_read_number(text, &line) && line >= 1 && line < 0x1p53)))
            return false;
        if (ry_str_is(key, "status"))
            result->status = status_named(text);
        else if (ry_str_is(key, "extracted"))
            result->extracted = text;
        else if (ry_str_is(key, "reason"))
            reason = text;
        else if (ry_str_is(key, "code"))
            result->code = ry_code_named(text);
        else if (ry_str_is(key, "parts"))
            result->parts = members.value.text;
        else if (ry_str_is(key, "extras"))
            result->extras = members.value.text;
    }
    if (cursor.problem || result->status == RY_STATUS_COUNT || !reason.data)
        return false;
    if ((result->line = (uint64_t)line))
        reason = ry_str_from(reason, (size_t)snprintf(NULL, 0, LINE_PREFIX, result->line));
    result->reason = ry_arena_format(arena, "%.*s", RY_STR_ARG(reason));
    return true;
}
