/* buffer.h: a growing run of bytes. After a failed allocation every append is ignored, so a
 * writer checks `failed` once, at the end. */
#ifndef RY_BASE_BUFFER_H
#define RY_BASE_BUFFER_H

#include "common/base/text.h"

/* Zero is an empty buffer. It owns `data` until ry_buffer_free. */
struct ry_buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
};

/* The slow half of ry_buffer_reserve. */
char *ry_buffer_grow(struct ry_buffer *buffer, size_t extra);

/* Room for `extra` bytes at the end, or NULL. The caller adds what it wrote to `size`. */
static inline char *ry_buffer_reserve(struct ry_buffer *buffer, size_t extra)
{
    return buffer->data && !buffer->failed && extra <= buffer->capacity - buffer->size
               ? buffer->data + buffer->size
               : ry_buffer_grow(buffer, extra);
}

static inline void ry_buffer_append(struct ry_buffer *buffer, struct ry_str text)
{
    char *end = text.size ? ry_buffer_reserve(buffer, text.size) : NULL;

    if (!end)
        return;
    memcpy(end, text.data, text.size);
    buffer->size += text.size;
}

static inline void ry_buffer_append_char(struct ry_buffer *buffer, char c)
{
    ry_buffer_append(buffer, (struct ry_str){&c, 1});
}

void ry_buffer_append_number(struct ry_buffer *buffer, uint64_t number);
void ry_buffer_format(struct ry_buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Appends untrusted text so that it is safe on a terminal: controls and broken UTF-8 are escaped.
 */
void ry_buffer_append_printable(struct ry_buffer *buffer, struct ry_str text);

/* Empties it for reuse, and gives back its memory if that is large. */
void ry_buffer_clear(struct ry_buffer *buffer);

void ry_buffer_free(struct ry_buffer *buffer);

/* Valid until the buffer next grows. */
static inline struct ry_str ry_buffer_text(const struct ry_buffer *buffer)
{
    return (struct ry_str){buffer->data ? buffer->data : "", buffer->size};
}

#endif
