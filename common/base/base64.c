#include "common/base/base64.h"

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void ry_base64_encode(struct ry_buffer *out, struct ry_str bytes)
{
    for (size_t at = 0; at < bytes.size; at += 3) {
        size_t count = ry_min(3, bytes.size - at);
        char group[] = "====";
        unsigned bits = 0;

        for (size_t i = 0; i < 3; i++)
            bits = bits << 8 | (unsigned char)ry_str_at(bytes, at + i);
        for (size_t i = 0; i <= count; i++)
            group[i] = digits[bits >> (18 - 6 * i) & 0x3F];
        ry_buffer_append(out, (struct ry_str){group, 4});
    }
}

bool ry_base64_decode(struct ry_buffer *out, struct ry_str text)
{
    unsigned bits = 0;
    unsigned bit_count = 0;
    size_t at = 0;

    for (; at < text.size; at++) {
        if (ry_is_space(text.data[at]))
            continue;
        if (!ry_is_one_of(text.data[at], digits))
            break;
        bits = (bits << 6 | (unsigned)(strchr(digits, text.data[at]) - digits)) & 0xFFFF;
        bit_count += 6;
        if (bit_count >= 8) {
            bit_count -= 8;
            ry_buffer_append_char(out, (char)(bits >> bit_count & 0xFF));
        }
    }
    return bit_count < 6 && ry_str_skip_any(text, at, "= \t\r\n") == text.size;
}
