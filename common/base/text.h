/* text.h: borrowed byte spans, ASCII classes and UTF-8. Nothing here allocates or reads the locale.
 */
#ifndef RY_BASE_TEXT_H
#define RY_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Bytes that someone else owns. They may hold NUL or broken UTF-8, and are not terminated. */
struct ry_str {
    const char *data;
    size_t size;
};

#define RY_STR(literal) ((struct ry_str){"" literal, sizeof(literal) - 1})
#define RY_STR_ARG(text) (int)(text).size, (text).data /* For "%.*s". */
/* For a function, or a loop over a table, that shrinks once its text is known to the compiler. */
#define RY_INLINE __attribute__((always_inline)) static inline
#define RY_UNROLLED _Pragma("GCC unroll 32")

#define RY_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define RY_NOT_FOUND SIZE_MAX
#define RY_REPLACEMENT_CHARACTER 0xFFFDU
#define RY_HASH_SEED 0xcbf29ce484222325U

static inline bool ry_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool ry_is_upper(char c)
{
    return c >= 'A' && c <= 'Z';
}

static inline bool ry_is_lower(char c)
{
    return c >= 'a' && c <= 'z';
}

static inline bool ry_is_letter(char c)
{
    return ry_is_upper(c) || ry_is_lower(c);
}

static inline bool ry_is_alnum(char c)
{
    return ry_is_letter(c) || ry_is_digit(c);
}

static inline bool ry_is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline char ry_to_lower(char c)
{
    return (char)(ry_is_upper(c) ? c - 'A' + 'a' : c);
}

/* So that "Ground Truth" and "ground-truth" are both ground_truth. */
static inline char ry_to_name_character(char c)
{
    return (char)(c == ' ' || c == '-' ? '_' : ry_to_lower(c));
}

/* Unlike strchr, never finds NUL. For a literal set, this compiles to a test of bits. */
RY_INLINE bool ry_is_one_of(char c, const char *set)
{
    size_t size = strlen(set);
    bool is_member = false;

    if (!__builtin_constant_p(size))
        return c && strchr(set, c);
    RY_UNROLLED
    for (size_t i = 0; i < size; i++)
        is_member |= c == set[i];
    return is_member;
}

static inline size_t ry_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t ry_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline struct ry_str ry_str_of(const char *text)
{
    return (struct ry_str){text, strlen(text)};
}

/* The byte at `index`, or NUL out of range. An index that wrapped below zero is out of range. */
static inline char ry_str_at(struct ry_str text, size_t index)
{
    return (char)(index < text.size ? text.data[index] : '\0');
}

/* Bytes [from, to), with both ends clamped to the text. */
static inline struct ry_str ry_str_slice(struct ry_str text, size_t from, size_t to)
{
    to = ry_min(to, text.size);
    from = ry_min(from, to);
    return (struct ry_str){from ? text.data + from : text.data, to - from};
}

static inline struct ry_str ry_str_from(struct ry_str text, size_t from)
{
    return ry_str_slice(text, from, text.size);
}

static inline bool ry_str_equal(struct ry_str a, struct ry_str b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool ry_str_is(struct ry_str text, const char *other)
{
    return ry_str_equal(text, ry_str_of(other));
}

/* `part` must not be empty. */
RY_INLINE bool ry_str_has_at(struct ry_str text, size_t index, const char *part)
{
    return index < text.size && text.data[index] == part[0] && strlen(part) <= text.size - index &&
           memcmp(text.data + index, part, strlen(part)) == 0;
}

static inline bool ry_str_ends_with(struct ry_str text, const char *suffix)
{
    return ry_str_has_at(text, text.size - strlen(suffix), suffix);
}

/* The first index at or after `index` whose byte `accepts` refuses. */
static inline size_t ry_str_skip(struct ry_str text, size_t index, bool (*accepts)(char))
{
    while (index < text.size && accepts(text.data[index]))
        index++;
    return index;
}

static inline bool ry_str_is_digits(struct ry_str text)
{
    return text.size && ry_str_skip(text, 0, ry_is_digit) == text.size;
}

RY_INLINE size_t ry_str_skip_any(struct ry_str text, size_t index, const char *set)
{
    while (index < text.size && ry_is_one_of(text.data[index], set))
        index++;
    return index;
}

static inline bool ry_str_equal_nocase(struct ry_str a, struct ry_str b)
{
    if (a.size != b.size)
        return false;
    for (size_t i = 0; i < a.size; i++)
        if (ry_to_lower(a.data[i]) != ry_to_lower(b.data[i]))
            return false;
    return true;
}

static inline struct ry_str ry_str_trim(struct ry_str text)
{
    size_t end = text.size;

    while (end > 0 && ry_is_space(text.data[end - 1]))
        end--;
    return ry_str_slice(text, ry_str_skip(text, 0, ry_is_space), end);
}

/* The first `part` at or after `from`, or RY_NOT_FOUND. */
size_t ry_str_find(struct ry_str text, size_t from, const char *part);
size_t ry_str_search(struct ry_str text, size_t from, struct ry_str part);

/* The last `part`, which must not be empty, or RY_NOT_FOUND. */
size_t ry_str_find_last(struct ry_str text, const char *part);

/* How often `part`, which must not be empty, occurs without overlap. */
size_t ry_str_count(struct ry_str text, const char *part);

/* The same, but faster for a byte that is frequent. */
size_t ry_str_count_byte(struct ry_str text, char c);

/* How many bytes both begin with. */
size_t ry_str_shared_start(struct ry_str a, struct ry_str b);

/* Where the line that holds `index` starts. */
size_t ry_str_line_start(struct ry_str text, size_t index);

/* At most `size` bytes, cut between characters. */
struct ry_str ry_str_clip(struct ry_str text, size_t size);

/* The same on every machine, so verdicts may depend on it. Not for secrets. */
uint64_t ry_hash_text(uint64_t hash, struct ry_str text);
uint64_t ry_hash_mix(uint64_t hash, uint64_t value);

/* Decodes the character at `index` (which must be in range) and returns its size. A broken
 * sequence gives RY_REPLACEMENT_CHARACTER and the size 1. */
size_t ry_utf8_decode(struct ry_str text, size_t index, uint32_t *code);

/* Writes up to four bytes and returns how many. Surrogates become the replacement character. */
size_t ry_utf8_encode(uint32_t code, char *out);

static inline bool ry_is_high_surrogate(uint32_t unit)
{
    return (unit & ~0x3FFU) == 0xD800;
}

static inline bool ry_is_low_surrogate(uint32_t unit)
{
    return (unit & ~0x3FFU) == 0xDC00;
}

static inline uint32_t ry_join_surrogates(uint32_t high, uint32_t low)
{
    return 0x10000 + ((high & 0x3FFU) << 10) + (low & 0x3FFU);
}

#endif
