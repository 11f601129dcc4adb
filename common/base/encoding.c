#include "common/base/encoding.h"

#include "common/base/scan.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistr.h>

enum { LEAST_ROOM = 64 };

/* It runs on many rows, and most of their bytes are ASCII. No character has an ASCII byte in it, so
 * each run of other bytes can be checked alone. */
bool ry_is_utf8(struct ry_str text)
{
    const struct ry_scanner *scanner = ry_scanner();

    while ((text = ry_str_from(text, scanner->ascii_size(text))).size) {
        size_t size = 1;

        while (size < text.size && (text.data[size] & 0x80))
            size++;
        if (u8_check((const uint8_t *)text.data, size))
            return false;
        text = ry_str_from(text, size);
    }
    return true;
}

struct ry_decoder {
    iconv_t converter;
    const char *encoding;
    uint64_t line;
};

/* glibc's Shift_JIS has a yen sign there, which would silently spoil every \boxed. */
static bool keeps_backslash(iconv_t converter)
{
    char backslash = '\\';
    char decoded[LEAST_ROOM] = "\\";

    iconv(converter, &(char *){&backslash}, &(size_t){1}, &(char *){decoded},
          &(size_t){sizeof decoded});
    iconv(converter, NULL, NULL, NULL, NULL);
    return decoded[0] == '\\';
}

struct ry_decoder *ry_decoder_open(const char *encoding, struct ry_error *error)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    struct ry_decoder *decoder = NULL;

    if ((intptr_t)converter == -1) {
        ry_fail(error, "unknown encoding \"%.64s\"; `iconv -l` lists those of this system",
                encoding);
        return NULL;
    }
    if (!keeps_backslash(converter))
        ry_fail(error,
                "the encoding %.64s has no backslash, which JSON and LaTeX need; for Shift JIS, "
                "name cp932",
                encoding);
    else if ((decoder = ry_allocate(sizeof *decoder, error)))
        *decoder = (struct ry_decoder){converter, encoding, .line = 1};
    if (!decoder)
        iconv_close(converter);
    return decoder;
}

/* Returns 0, or iconv's errno. A NULL `next` takes what the converter still holds. */
static int convert(struct ry_decoder *decoder, char **next, size_t *left, struct ry_buffer *out)
{
    int problem = E2BIG;

    while (problem == E2BIG) {
        size_t room = 2 * *left + LEAST_ROOM;
        char *start = ry_buffer_reserve(out, room);
        char *end = start;

        if (!start)
            return ENOMEM;
        problem = iconv(decoder->converter, next, left, &end, &room) == (size_t)-1 ? errno : 0;
        struct ry_str added = {start, (size_t)(end - start)};

        out->size += added.size;
        decoder->line += ry_str_count(added, "\n");
    }
    return problem;
}

bool ry_decode(struct ry_decoder *decoder, struct ry_buffer *bytes, bool is_last,
               struct ry_buffer *out, struct ry_error *error)
{
    char *next = bytes->data;
    size_t left = bytes->size;
    int problem = left ? convert(decoder, &next, &left, out) : 0;

    if (!problem && is_last)
        problem = convert(decoder, NULL, &left, out);
    if (left)
        memmove(bytes->data, next, left);
    bytes->size = left;
    if (problem == ENOMEM)
        return ry_fail(error, "out of memory");
    return !problem || (problem == EINVAL && !is_last) ||
           ry_fail(error, "line %" PRIu64 " is not valid %s", decoder->line, decoder->encoding);
}

void ry_decoder_close(struct ry_decoder *decoder)
{
    if (decoder)
        iconv_close(decoder->converter);
    free(decoder);
}
