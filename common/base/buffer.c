#include "common/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIRST_CAPACITY = 256, LARGEST_KEPT = 256 * 1024 };

char *ry_buffer_grow(struct ry_buffer *buffer, size_t extra)
{
    size_t capacity = ry_max(ry_max(2 * buffer->capacity, FIRST_CAPACITY), buffer->size + extra);
    char *data = buffer->failed || extra > SIZE_MAX / 4 ? NULL : realloc(buffer->data, capacity);

    if (!data) {
        buffer->failed = true;
        return NULL;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return data + buffer->size;
}

void ry_buffer_append_number(struct ry_buffer *buffer, uint64_t number)
{
    char digits[20];
    size_t start = sizeof digits;

    do {
        digits[--start] = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    ry_buffer_append(buffer, (struct ry_str){digits + start, sizeof digits - start});
}

void ry_buffer_format(struct ry_buffer *buffer, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);

    va_end(arguments);
    char *end = size < 0 ? NULL : ry_buffer_reserve(buffer, (size_t)size + 1);

    if (!end)
        return;
    va_start(arguments, format);
    vsnprintf(end, (size_t)size + 1, format, arguments);
    va_end(arguments);
    buffer->size += (size_t)size;
}

void ry_buffer_append_printable(struct ry_buffer *buffer, struct ry_str text)
{
    for (size_t i = 0; i < text.size;) {
        uint32_t code;
        size_t size = ry_utf8_decode(text, i, &code);

        if (code == '\n' || code == '\t')
            ry_buffer_append_char(buffer, ' ');
        else if (code < 0x20 || (code >= 0x7F && code < 0xA0))
            ry_buffer_format(buffer, "<%02X>", code);
        else if (code == RY_REPLACEMENT_CHARACTER)
            ry_buffer_append(buffer, RY_STR("\uFFFD"));
        else
            ry_buffer_append(buffer, ry_str_slice(text, i, i + size));
        i += size;
    }
}

void ry_buffer_clear(struct ry_buffer *buffer)
{
    if (buffer->failed || buffer->capacity > LARGEST_KEPT)
        ry_buffer_free(buffer);
    buffer->size = 0;
}

void ry_buffer_free(struct ry_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct ry_buffer){0};
}
