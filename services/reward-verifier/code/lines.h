/* lines.h: a walk through the lines of a text. */
#ifndef RY_VERIFIER_LINES_H
#define RY_VERIFIER_LINES_H

#include "common/text.h"

/* Removes the first line from `rest`, and returns it without its LF, CRLF or CR. */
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
