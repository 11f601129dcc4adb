/* json_write.h: strict JSON, in valid UTF-8 and on one line, whatever goes in. */
#ifndef RY_JSON_JSON_WRITE_H
#define RY_JSON_JSON_WRITE_H

#include "common/base/buffer.h"

/* Broken UTF-8 becomes the replacement character. */
void ry_json_write_string(struct ry_buffer *out, struct ry_str text);

/* Always with a point or an exponent; null if not finite. */
void ry_json_write_real(struct ry_buffer *out, double value);

/* Copies a value that json_scan.h has accepted, mending what only that reader tolerates. Empty
 * text gives null. */
void ry_json_write_value(struct ry_buffer *out, struct ry_str json);

/* Objects and lists. The caller appends the brackets, and these place the commas: a member or an
 * item gets one unless it directly follows an opening bracket. A key is a literal that needs no
 * escapes; a name is any text. After any of these three the caller writes the value. */
static inline void ry_json_item(struct ry_buffer *out)
{
    if (out->size && out->data[out->size - 1] != '{' && out->data[out->size - 1] != '[')
        ry_buffer_append(out, RY_STR(", "));
}

RY_INLINE void ry_json_key(struct ry_buffer *out, const char *key)
{
    ry_json_item(out);
    ry_buffer_append_char(out, '"');
    ry_buffer_append(out, ry_str_of(key));
    ry_buffer_append(out, RY_STR("\": "));
}

void ry_json_name(struct ry_buffer *out, struct ry_str name);

/* A member's key and the opening bracket of its value. */
void ry_json_open(struct ry_buffer *out, const char *key, char bracket);

/* A whole member. `json` is strict JSON already, and is copied as it is. An empty `json` and a
 * NULL `text` give null. */
void ry_json_put_raw(struct ry_buffer *out, const char *key, struct ry_str json);
void ry_json_put_text(struct ry_buffer *out, const char *key, const char *text);
void ry_json_put_string(struct ry_buffer *out, const char *key, struct ry_str text);
void ry_json_put_integer(struct ry_buffer *out, const char *key, int64_t number);
void ry_json_put_real(struct ry_buffer *out, const char *key, double number);
void ry_json_put_bool(struct ry_buffer *out, const char *key, bool value);

#endif
