#include "rollout-manager/chat/thinking.h"

#include "common/scoring/chat_marks.h"

static struct ry_mark mark_at(struct ry_str text, size_t at)
{
    return ry_is_one_of(ry_str_at(text, at), "<[\xE2") ? ry_mark_at(text, at) : (struct ry_mark){0};
}

/* The next `byte` from `at` on, or the end. NUL matches any. */
static size_t next_byte(struct ry_str text, size_t at, char byte)
{
    if (!byte || at >= text.size)
        return at;
    const char *found = memchr(text.data + at, byte, text.size - at);

    return found ? (size_t)(found - text.data) : text.size;
}

int ry_thinking_family_at(struct ry_str text, size_t at)
{
    struct ry_mark mark = mark_at(text, at);

    return mark.kind == RY_MARK_THINK_START ? mark.family : 0;
}

struct ry_thinking ry_leading_thinking(struct ry_str text, int opened)
{
    size_t start = ry_str_skip(text, 0, ry_is_space);
    int written = ry_thinking_family_at(text, start);
    int family = opened ? opened : written;

    if (!family)
        return (struct ry_thinking){.inside = RY_STR(""), .after = text};
    /* A family's marks start with the same byte, which is known if the text has one of them. */
    char first = (char)(written == family ? text.data[start] : '\0');

    if (written == family)
        start += mark_at(text, start).size;
    for (size_t at = start; (at = next_byte(text, at, first)) < text.size; at++) {
        struct ry_mark mark = mark_at(text, at);

        if (mark.kind == RY_MARK_THINK_END && mark.family == family)
            return (struct ry_thinking){.is_found = true,
                                        .is_closed = true,
                                        .inside = ry_str_slice(text, start, at),
                                        .after = ry_str_from(text, at + mark.size)};
    }
    return (struct ry_thinking){.is_found = true,
                                .inside = ry_str_from(text, start),
                                .after = ry_str_from(text, text.size)};
}
