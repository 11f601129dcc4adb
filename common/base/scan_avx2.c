/* Each loop takes whole blocks. The remainder is a last block that overlaps the one before, or is
 * left to the portable scanner. */
#include "common/base/scan.h"

#ifdef __x86_64__

#include <immintrin.h>
#include <pthread.h>

#define AVX2 __attribute__((target("avx2,bmi,popcnt")))

enum { BLOCK = 32, TWO_BLOCKS = 2 * BLOCK, FOUR_BLOCKS = 4 * BLOCK };

AVX2 static __m256i load(const char *at)
{
    return _mm256_loadu_si256((const __m256i *)at);
}

AVX2 static __m256i equal_to(__m256i block, char c)
{
    return _mm256_cmpeq_epi8(block, _mm256_set1_epi8(c));
}

AVX2 static uint32_t positions_of(__m256i block, char c)
{
    return (uint32_t)_mm256_movemask_epi8(equal_to(block, c));
}

AVX2 static uint64_t positions_in_two(const char *at, char c)
{
    return positions_of(load(at), c) | (uint64_t)positions_of(load(at + BLOCK), c) << BLOCK;
}

static bool is_escaped(struct ry_str text, size_t index)
{
    size_t start = index;

    while (start > 0 && text.data[start - 1] == '\\')
        start--;
    return (index - start) % 2;
}

/* Quotes are rare in prose and backslashes are not, so this looks back only from a quote. */
AVX2 static size_t string_end(struct ry_str text)
{
    /* Most strings are short and plain. */
    if (text.size >= BLOCK / 2) {
        __m128i first = _mm_loadu_si128((const __m128i *)text.data);
        uint32_t quotes = positions_of(_mm256_zextsi128_si256(first), '"');

        if (quotes && !is_escaped(text, (size_t)__builtin_ctz(quotes)))
            return (size_t)__builtin_ctz(quotes);
    }
    if (text.size < TWO_BLOCKS) {
        for (size_t at = 0; at < text.size; at += 1 + (size_t)(text.data[at] == '\\'))
            if (text.data[at] == '"')
                return at;
        return RY_NOT_FOUND;
    }
    for (size_t at = 0, last = text.size - TWO_BLOCKS;; at = ry_min(at + TWO_BLOCKS, last)) {
        for (uint64_t quotes = positions_in_two(text.data + at, '"'); quotes; quotes &= quotes - 1)
            if (!is_escaped(text, at + (size_t)__builtin_ctzll(quotes)))
                return at + (size_t)__builtin_ctzll(quotes);
        if (at == last)
            return RY_NOT_FOUND;
    }
}

/* Quotes matter only by their number, up to the next bracket or backslash. */
AVX2 static size_t list_end(struct ry_str text)
{
    struct ry_list_walk walk = {0};
    size_t at = 0;

    for (; at + BLOCK <= text.size; at += BLOCK) {
        __m256i block = load(text.data + at);
        uint32_t quotes = positions_of(block, '"') & (walk.next > at ? ~1U : ~0U);
        uint32_t stops =
            positions_of(block, '\\') | positions_of(block, '[') | positions_of(block, ']');

        for (; stops; stops &= stops - 1) {
            unsigned bit = (unsigned)__builtin_ctz(stops);
            uint32_t before = (1U << bit) - 1;

            walk.is_in_string ^= __builtin_parity(quotes & before);
            if (ry_list_walk_visit(&walk, text.data[at + bit], at + bit))
                return at + bit;
            quotes &= ~before & ~((uint32_t)(walk.next == at + bit + 2) << bit << 1);
        }
        walk.is_in_string ^= __builtin_parity(quotes);
    }
    for (; at < text.size; at++)
        if (ry_list_walk_visit(&walk, text.data[at], at))
            return at;
    return RY_NOT_FOUND;
}

/* For each set of bytes to drop from eight, the indices of the others: as the first half of
 * sixteen, and as the second, between zeros so that it can be loaded at any shift. */
static uint64_t first_kept[256];
static uint64_t second_kept[2 * 256 + 1];

static void list_kept_indices(void)
{
    for (size_t dropped = 0; dropped < RY_COUNT(first_kept); dropped++) {
        for (unsigned index = 8; index-- > 0;) {
            if (dropped >> index & 1)
                continue;
            first_kept[dropped] = first_kept[dropped] << 8 | index;
            second_kept[2 * dropped + 1] = second_kept[2 * dropped + 1] << 8 | (index + 8);
        }
    }
}

/* Writes sixteen bytes, and returns the end of those that it kept. */
AVX2 RY_INLINE char *store_without(char *out, __m128i bytes, uint64_t dropped)
{
    size_t first = dropped & 0xFF;
    const char *second = (const char *)&second_kept[2 * (dropped >> 8 & 0xFF)];
    __m128i kept =
        _mm_or_si128(_mm_loadu_si64(&first_kept[first]),
                     _mm_loadu_si128((const __m128i *)(second + __builtin_popcountll(first))));

    _mm_storeu_si128((__m128i *)out, _mm_shuffle_epi8(bytes, kept));
    return out + 16 - __builtin_popcountll(dropped & 0xFFFF);
}

/* Of a run of backslashes, every other one opens an escape. Subtracting flips the run's bits or
 * leaves them, by whether it starts at an even place. */
static uint64_t escape_openers(uint64_t backslashes)
{
    const uint64_t odd = 0xAAAAAAAAAAAAAAAA;

    return (((backslashes << 1 | odd) - backslashes) ^ odd) & backslashes;
}

/* A byte of ones for each bit that is set. */
AVX2 static __m256i spread(uint32_t bits)
{
    const __m256i bit_of_byte = _mm256_set1_epi64x((long long)0x8040201008040201);
    __m256i bytes = _mm256_shuffle_epi8(
        _mm256_set1_epi32((int)bits),
        _mm256_setr_epi64x(0, 0x0101010101010101, 0x0202020202020202, 0x0303030303030303));

    return _mm256_cmpeq_epi8(_mm256_and_si256(bytes, bit_of_byte), bit_of_byte);
}

AVX2 RY_INLINE char *store_unescaped(char *out, const char *at, uint64_t openers, uint64_t escaped)
{
    __m256i block = load(at);
    __m256i newlines = _mm256_and_si256(equal_to(block, 'n'), spread((uint32_t)escaped));

    block = _mm256_blendv_epi8(block, _mm256_set1_epi8('\n'), newlines);
    out = store_without(out, _mm256_castsi256_si128(block), openers);
    return store_without(out, _mm256_extracti128_si256(block, 1), openers >> 16);
}

struct unescaping {
    char *out;
    uint64_t carry; /* 1 if the blocks before ended in mid-escape. */
};

/* Decodes two blocks without a branch for each escape, as no CPU can foresee those. Returns where
 * it stopped: at a bare quote, or the letter of any escape but the usual \n, \" and \\. */
AVX2 RY_INLINE size_t unescape_blocks(const char *at, struct unescaping *state)
{
    uint64_t backslashes = positions_in_two(at, '\\');
    uint64_t quotes = positions_in_two(at, '"');
    uint64_t openers = escape_openers(backslashes & ~state->carry);
    uint64_t escaped = openers << 1 | state->carry;
    uint64_t stops = (escaped & ~(backslashes | positions_in_two(at, 'n'))) ^ quotes;
    char *start = state->out;

    state->out = store_unescaped(start, at, openers, escaped);
    state->out = store_unescaped(state->out, at + BLOCK, openers >> BLOCK, escaped >> BLOCK);
    state->carry = openers >> (TWO_BLOCKS - 1);
    if (!stops)
        return TWO_BLOCKS;
    size_t stop = (size_t)__builtin_ctzll(stops);

    state->out = start + stop - __builtin_popcountll(openers & ((1ULL << stop) - 1));
    state->carry = escaped >> stop & 1;
    return stop;
}

/* As unescape, but it stops at the rarer escapes too. */
AVX2 static size_t unescape_usual(struct ry_str text, char **out)
{
    struct unescaping state = {*out, 0};
    size_t in = 0;
    size_t read = TWO_BLOCKS;

    while (in + TWO_BLOCKS <= text.size &&
           (read = unescape_blocks(text.data + in, &state)) == TWO_BLOCKS)
        in += TWO_BLOCKS;
    if (read == TWO_BLOCKS) {
        char ended[TWO_BLOCKS] = {0};

        /* The decoding stops at a NUL if that is escaped, and at a quote if not. */
        memcpy(ended, text.data + in, text.size - in);
        ended[text.size - in] = is_escaped(text, text.size) ? '\0' : '"';
        read = unescape_blocks(ended, &state);
    }
    *out = state.out;
    return in + read - state.carry;
}

AVX2 static size_t unescape(struct ry_str text, char *out, size_t *written)
{
    char *end = out;
    size_t in = unescape_usual(text, &end);

    while (ry_str_at(text, in) == '\\' && ry_json_escapes[(unsigned char)ry_str_at(text, in + 1)]) {
        *end++ = ry_json_escapes[(unsigned char)text.data[in + 1]];
        in += 2 + unescape_usual(ry_str_from(text, in + 2), &end);
    }
    *written = (size_t)(end - out);
    return in;
}

AVX2 static __m256i table_of(const uint8_t groups[16])
{
    return _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)groups));
}

/* Looks up the low half of each byte. */
AVX2 static __m256i look_up(__m256i table, __m256i block)
{
    return _mm256_shuffle_epi8(table, _mm256_and_si256(block, _mm256_set1_epi8(15)));
}

struct pair_tables {
    __m256i first;
    __m256i second;
    __m256i common_bits;
};

/* Reads one byte past the block. */
AVX2 RY_INLINE uint32_t positions_of_pairs(const char *at, const struct pair_tables *tables)
{
    __m256i block = load(at);
    __m256i next = _mm256_and_si256(load(at + 1), look_up(tables->common_bits, block));

    return (uint32_t)_mm256_movemask_epi8(
        _mm256_and_si256(_mm256_cmpeq_epi8(block, look_up(tables->first, block)),
                         _mm256_cmpeq_epi8(next, look_up(tables->second, block))));
}

AVX2 RY_INLINE size_t list_positions(uint64_t hits, size_t at, size_t *found, size_t count)
{
    for (; hits; hits &= hits - 1)
        found[count++] = at + (size_t)__builtin_ctzll(hits);
    return count;
}

AVX2 static size_t next_pairs(struct ry_str text, size_t *from, const struct ry_pairs *pairs,
                              size_t found[RY_PAIR_BATCH])
{
    if (text.size <= BLOCK || *from + 1 >= text.size)
        return ry_scanner_portable.next_pairs(text, from, pairs, found);
    const struct pair_tables tables = {table_of(pairs->first), table_of(pairs->second),
                                       table_of(pairs->common_bits)};
    size_t last = text.size - BLOCK - 1;
    size_t count = 0;
    size_t at = *from;

    for (; at + BLOCK <= last; at += TWO_BLOCKS) {
        uint32_t low = positions_of_pairs(text.data + at, &tables);
        uint32_t high = positions_of_pairs(text.data + at + BLOCK, &tables);

        if (__builtin_expect(!(low | high), 1))
            continue;
        count = list_positions(low | (uint64_t)high << BLOCK, at, found, count);
        if (count > RY_PAIR_BATCH - TWO_BLOCKS) {
            *from = at + TWO_BLOCKS;
            return count;
        }
    }
    if (at < last) {
        count = list_positions(positions_of_pairs(text.data + at, &tables), at, found, count);
        at += BLOCK;
    }
    *from = text.size;
    return list_positions((uint64_t)positions_of_pairs(text.data + last, &tables) >> (at - last),
                          at, found, count);
}

/* Reads RY_KEYWORD_BYTES - 1 bytes past the block. */
AVX2 RY_INLINE uint32_t positions_of_keywords(const char *at, const struct ry_keywords *keywords)
{
    /* A shuffle gives zero for a byte whose top bit is set. */
    __m256i first = load(at);
    __m256i groups =
        _mm256_or_si256(_mm256_shuffle_epi8(table_of(keywords->low[0]), first),
                        _mm256_shuffle_epi8(table_of(keywords->wide_first),
                                            _mm256_xor_si256(first, _mm256_set1_epi8(-128))));

    RY_UNROLLED
    for (size_t i = 1; i < RY_KEYWORD_BYTES; i++)
        groups = _mm256_and_si256(groups, look_up(table_of(keywords->low[i]), load(at + i)));
    return ~positions_of(groups, 0);
}

AVX2 static size_t last_keyword(struct ry_str text, size_t end, const struct ry_keywords *keywords)
{
    if (text.size < BLOCK + RY_KEYWORD_BYTES)
        return ry_scanner_portable.last_keyword(text, end, keywords);
    uint32_t hits = 0;

    end = ry_min(end, text.size - RY_KEYWORD_BYTES + 1);
    while (end >= BLOCK && !(hits = positions_of_keywords(text.data + end - BLOCK, keywords)))
        end -= BLOCK;
    if (!hits && end)
        hits = positions_of_keywords(text.data, keywords) << (BLOCK - end);
    return hits ? end - 1 - (size_t)__builtin_clz(hits) : RY_NOT_FOUND;
}

/* Reads one byte past the block. */
AVX2 static uint32_t positions_of_pair(const char *at, const char pair[2])
{
    return positions_of(load(at), pair[0]) & positions_of(load(at + 1), pair[1]);
}

AVX2 static size_t last_pair(struct ry_str text, const char pair[2])
{
    if (text.size <= BLOCK)
        return ry_scanner_portable.last_pair(text, pair);
    size_t at = text.size - BLOCK - 1;
    uint32_t hits;

    while (!(hits = positions_of_pair(text.data + at, pair)) && at >= BLOCK)
        at -= BLOCK;
    if (!hits)
        hits = positions_of_pair(text.data + (at = 0), pair);
    return hits ? at + BLOCK - 1 - (size_t)__builtin_clz(hits) : RY_NOT_FOUND;
}

AVX2 static size_t ascii_size(struct ry_str text)
{
    if (text.size < BLOCK)
        return ry_scanner_portable.ascii_size(text);
    size_t last = text.size - BLOCK;
    size_t at = 0;

    for (; at + FOUR_BLOCKS <= text.size; at += FOUR_BLOCKS) {
        const char *bytes = text.data + at;

        if (_mm256_movemask_epi8(load(bytes) | load(bytes + BLOCK) | load(bytes + TWO_BLOCKS) |
                                 load(bytes + TWO_BLOCKS + BLOCK)))
            break;
    }
    for (;; at += BLOCK) {
        at = ry_min(at, last);
        uint32_t wide = (uint32_t)_mm256_movemask_epi8(load(text.data + at));

        if (wide || at == last)
            return wide ? at + (size_t)__builtin_ctz(wide) : text.size;
    }
}

const struct ry_scanner *ry_scanner_avx2(void)
{
    static const struct ry_scanner avx2 = {"avx2",     string_end,   list_end,  unescape,
                                           next_pairs, last_keyword, last_pair, ascii_size};
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, list_kept_indices);
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") ? &avx2 : NULL;
}

#else

const struct ry_scanner *ry_scanner_avx2(void)
{
    return NULL;
}

#endif
