#include "rollout-manager/inference/weights/marks.h"

#include "rollout-manager/inference/dialects/reply_parser.h"

#include <stdio.h>

void ry_marks_set(struct ry_marks *marks, const char *text, int64_t version, double now)
{
    struct ry_weight_mark *newest = marks->items;

    if (strcmp(newest->text, text) == 0 && newest->version == version)
        return;
    newest->replaced_at = now;
    memmove(newest + 1, newest, (RY_REMEMBERED_MARKS - 1) * sizeof *newest);
    snprintf(newest->text, sizeof newest->text, "%s", text);
    newest->version = version;
}

int64_t ry_marks_version(const struct ry_marks *marks, struct ry_json_value text, double started)
{
    int64_t unmarked = -1;

    for (size_t i = 0; text.type == RY_JSON_STRING && i < RY_REMEMBERED_MARKS; i++) {
        const struct ry_weight_mark *mark = &marks->items[i];

        if (i && mark->replaced_at < started)
            break;
        if (!*mark->text)
            unmarked = mark->version;
        else if (ry_str_is(ry_json_string_body(text), mark->text))
            return mark->version;
    }
    return unmarked;
}

bool ry_marks_label(const struct ry_marks *marks, struct ry_json_value spans, double started,
                    size_t first_token, size_t tokens, struct ry_sample *sample)
{
    struct ry_json_cursor cursor = ry_json_cursor(spans.text);
    struct ry_json_items items = ry_json_enter(&cursor);
    size_t size = sample->segments.size, count = 0, last = 0;

    while (ry_json_next(&cursor, &items)) {
        size_t start = ry_json_count(ry_json_member(items.value, "start"));
        int64_t version = ry_marks_version(marks, ry_json_member(items.value, "version"), started);

        if (version < 0 || (count++ ? start <= last || start >= tokens : start != 0)) {
            sample->segments.size = size;
            return false;
        }
        ry_sample_add_segment(sample, (struct ry_segment){first_token + start, version});
        last = start;
    }
    return count > 0;
}
