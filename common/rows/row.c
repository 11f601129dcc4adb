#include "common/rows/row.h"

#include "common/json/json_write.h"

const char *ry_status_name(enum ry_status status)
{
    static const char *const names[RY_STATUS_COUNT] = {
        [RY_CORRECT] = "correct",     [RY_INCORRECT] = "incorrect", [RY_PARTIAL] = "partial",
        [RY_NO_ANSWER] = "no_answer", [RY_UNDECIDED] = "undecided", [RY_ERROR] = "error",
    };

    return names[status];
}

void ry_result_write_members(struct ry_buffer *out, const struct ry_result *result)
{
    ry_buffer_append(out, RY_STR("\"reward\": "));
    ry_json_write_real(out, result->reward);
    ry_buffer_append(out, RY_STR(", \"status\": \""));
    ry_buffer_append(out, ry_str_of(ry_status_name(result->status)));
    ry_buffer_append(out, RY_STR("\", \"extracted\": "));
    if (result->extracted.data)
        ry_json_write_string(out, result->extracted);
    else
        ry_buffer_append(out, RY_STR("null"));
    ry_buffer_append(out, RY_STR(", \"reason\": "));
    ry_json_write_string(out, ry_str_of(result->reason));
    if (result->parts.size) {
        ry_buffer_append(out, RY_STR(", \"parts\": "));
        ry_buffer_append(out, result->parts);
    }
    if (result->extras.size) {
        ry_buffer_append(out, RY_STR(", \"extras\": "));
        ry_buffer_append(out, result->extras);
    }
}

void ry_result_write(struct ry_buffer *out, struct ry_str id, uint64_t index,
                     const struct ry_result *result)
{
    ry_buffer_append(out, RY_STR("{\"id\": "));
    if (id.size)
        ry_json_write_value(out, id);
    else
        ry_buffer_append_number(out, index);
    ry_buffer_append(out, RY_STR(", "));
    ry_result_write_members(out, result);
    ry_buffer_append(out, RY_STR("}\n"));
}
