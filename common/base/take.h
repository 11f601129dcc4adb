/* take.h: a walk through a text. Each function removes a piece from the front of `rest`, and
 * returns it. */
#ifndef RY_BASE_TAKE_H
#define RY_BASE_TAKE_H

#include "common/base/text.h"

/* Up to the first `separator`, which is dropped; or else all of it. */
static inline struct ry_str ry_take_until(struct ry_str *rest, const char *separator)
{
    struct ry_str piece = ry_str_slice(*rest, 0, ry_str_find(*rest, 0, separator));

    *rest = ry_str_from(*rest, piece.size + strlen(separator));
    return piece;
}

/* An item of a list with commas, without the white space around it. */
static inline struct ry_str ry_take_item(struct ry_str *rest)
{
    return ry_str_trim(ry_take_until(rest, ","));
}

/* Empty only at the end. */
static inline struct ry_str ry_take_word(struct ry_str *rest, bool (*is_between_words)(char))
{
    size_t start = ry_str_skip(*rest, 0, is_between_words);
    size_t end = start;

    while (end < rest->size && !is_between_words(rest->data[end]))
        end++;
    struct ry_str word = ry_str_slice(*rest, start, end);

    *rest = ry_str_from(*rest, end);
    return word;
}

/* Without its LF, CRLF or CR. */
static inline struct ry_str ry_take_line(struct ry_str *rest)
{
    size_t end = 0;

    while (end < rest->size && rest->data[end] != '\n' && rest->data[end] != '\r')
        end++;
    struct ry_str line = ry_str_slice(*rest, 0, end);

    *rest = ry_str_from(*rest, end + 1 + ry_str_has_at(*rest, end, "\r\n"));
    return line;
}

#endif
