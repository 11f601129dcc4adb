/* json_dump.h: jansson values on their way out. */
#ifndef RY_JSON_JSON_DUMP_H
#define RY_JSON_JSON_DUMP_H

#include "common/base/buffer.h"
#include "common/base/error.h"

#include <jansson.h>

/* Borrows `value`. NULL marks the buffer as failed. `flags` are json_dumps'. */
void ry_json_dump(struct ry_buffer *out, const json_t *value, size_t flags);

/* Indented, in a file that appears whole or not at all. NULL means that memory ran out. */
bool ry_json_save(const char *path, const json_t *value, struct ry_error *error);

/* These return new references. The second takes a message that was cut inside a character. */
json_t *ry_real_or_null(double number);
json_t *ry_message_or_null(const char *message);

#endif
