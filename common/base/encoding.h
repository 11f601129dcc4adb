/* encoding.h: whether text is UTF-8, and making it so. */
#ifndef RY_BASE_ENCODING_H
#define RY_BASE_ENCODING_H

#include "common/base/buffer.h"
#include "common/base/error.h"

/* What a message about other text goes on with. */
#define RY_ENCODING_ADVICE                                                                         \
    "save the file as UTF-8, or name its encoding, as in --encoding gbk or --encoding cp1252"

/* Whether each lead byte has just the continuation bytes that it announces. Surrogates and most
 * overlong forms pass, which no other encoding is told by. */
bool ry_is_utf8(struct ry_str text);

/* Converts one text to UTF-8, piece by piece. */
struct ry_decoder;

/* Borrows the name, which is one of iconv's, until the close. NULL on failure. */
struct ry_decoder *ry_decoder_open(const char *encoding, struct ry_error *error);

/* Moves `bytes` to the end of `out`, but for a character that is not whole yet. A failure names the
 * line. */
bool ry_decode(struct ry_decoder *decoder, struct ry_buffer *bytes, bool is_last,
               struct ry_buffer *out, struct ry_error *error);

/* Accepts NULL. */
void ry_decoder_close(struct ry_decoder *decoder);

#endif
