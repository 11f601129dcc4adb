/* input.h: a text file as UTF-8 bytes, even if it was saved with gzip or in another encoding. */
#ifndef RY_OS_INPUT_H
#define RY_OS_INPUT_H

#include "common/base/buffer.h"
#include "common/base/error.h"

struct ry_input;

/* "-" is standard input. The text is as its byte-order mark says, or else in `encoding`, which is
 * NULL for UTF-8. Refuses known binary formats, saying how to convert them. Borrows its arguments
 * until the close. NULL on failure. */
struct ry_input *ry_input_open(const char *path, const char *encoding, struct ry_error *error);

/* Appends about `size` bytes, or what is left. */
bool ry_input_read(struct ry_input *input, struct ry_buffer *out, size_t size,
                   struct ry_error *error);

/* Appends all of a file, or fails if it is larger than `limit` bytes. */
bool ry_input_read_file(const char *path, size_t limit, struct ry_buffer *out,
                        struct ry_error *error);

bool ry_input_ended(const struct ry_input *input);

/* The file's name, for messages. */
const char *ry_input_name(const struct ry_input *input);

/* The share read so far, from 0 to 1; negative where the size is unknown. */
double ry_input_progress(const struct ry_input *input);

/* Accepts NULL. */
void ry_input_close(struct ry_input *input);

#endif
