/* json_write.h: strict JSON, in valid UTF-8 and on one line, whatever goes in. */
#ifndef RY_JSON_JSON_WRITE_H
#define RY_JSON_JSON_WRITE_H

#include "common/base/buffer.h"

/* Broken UTF-8 becomes the replacement character. */
void ry_json_write_string(struct ry_buffer *out, struct ry_str text);

/* Always with a point or an exponent; null if not finite. */
void ry_json_write_real(struct ry_buffer *out, double value);

/* Copies a value that json_scan.h has accepted, mending what only that reader tolerates. */
void ry_json_write_value(struct ry_buffer *out, struct ry_str json);

#endif
