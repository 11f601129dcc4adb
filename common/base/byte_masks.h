/* byte_masks.h: tests eight bytes at once. A mask has the top bit of each byte that passes, and the
 * first byte is the lowest. */
#ifndef RY_BASE_BYTE_MASKS_H
#define RY_BASE_BYTE_MASKS_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define RY_EACH_BYTE(value) (0x0101010101010101U * (uint8_t)(value))
#define RY_WHOLE_MASK RY_EACH_BYTE(0x80)

enum { RY_WORD_BYTES = sizeof(uint64_t) };

static inline uint64_t ry_load_word(const char *bytes)
{
    uint64_t word;

    memcpy(&word, bytes, sizeof word);
    return le64toh(word);
}

/* `limit` is from 1 to 128. */
static inline uint64_t ry_mask_below(uint64_t word, unsigned limit)
{
    return ~(((word & ~RY_WHOLE_MASK) + RY_EACH_BYTE(0x80 - limit)) | word) & RY_WHOLE_MASK;
}

static inline uint64_t ry_mask_of(uint64_t word, char c)
{
    return ry_mask_below(word ^ RY_EACH_BYTE(c), 1);
}

static inline uint64_t ry_mask_of_digits(uint64_t word)
{
    return ry_mask_below(word ^ RY_EACH_BYTE('0'), 10);
}

static inline size_t ry_mask_count(uint64_t mask)
{
    return (mask >> 7) * RY_EACH_BYTE(1) >> 56;
}

/* These two need a mask that is not empty. */
static inline size_t ry_mask_first(uint64_t mask)
{
    return (size_t)__builtin_ctzll(mask) / 8;
}

static inline size_t ry_mask_last(uint64_t mask)
{
    return (size_t)(63 - __builtin_clzll(mask)) / 8;
}

#endif
