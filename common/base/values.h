/* values.h: numbers, sizes and durations as people write them, in any locale. A reader returns
 * false, and leaves `value` alone, unless all of the text is one finite value. */
#ifndef RY_BASE_VALUES_H
#define RY_BASE_VALUES_H

#include "common/base/text.h"

/* true, yes, on or 1, and their opposites. */
bool ry_read_switch(const char *text, bool *value);

bool ry_read_number(const char *text, double *value);

enum { RY_LONGEST_NUMBER = 400 };

/* The same for text that is not terminated, of up to that many bytes. */
bool ry_str_read_number(struct ry_str text, double *value);

/* A whole number from `least` to `most`. */
bool ry_read_whole(const char *text, unsigned least, unsigned most, unsigned *value);

/* Bytes. As in Docker, K, M, G and T are powers of 1,024, like Ki and KiB; KB is 1,000. */
bool ry_read_size(const char *text, double *value);

/* Seconds, or a number with ms, s, m, h or d. */
bool ry_read_duration(const char *text, double *value);

/* Returned by value, so that `ry_size_words(n).text` can be an argument. */
struct ry_words {
    char text[32];
};

/* Such as "1.5 GiB". */
struct ry_words ry_size_words(double bytes);

/* The ending of a noun after that number. */
static inline const char *ry_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

#endif
