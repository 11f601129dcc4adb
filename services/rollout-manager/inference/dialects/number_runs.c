#include "rollout-manager/inference/dialects/number_runs.h"

#define EACH_BYTE(value) (0x0101010101010101U * (value))

/* Eight at a time, as a logprob has about sixteen. */
static inline size_t skip_digits(struct ry_str text, size_t at)
{
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    for (uint64_t word; at + sizeof word <= text.size; at += sizeof word) {
        memcpy(&word, text.data + at, sizeof word);
        word ^= EACH_BYTE('0');
        uint64_t others =
            (((word & EACH_BYTE(0x7F)) + EACH_BYTE(0x80 - 10)) | word) & EACH_BYTE(0x80);

        if (others)
            return at + (size_t)__builtin_ctzll(others) / 8;
    }
#endif
    return ry_str_skip(text, at, ry_is_digit);
}

/* These return where the number that starts at `at` ends, or RY_NOT_FOUND. */

static inline size_t whole_end(struct ry_str text, size_t at)
{
    size_t end = ry_str_at(text, at) == '0' ? at + 1 : skip_digits(text, at);

    return end > at && end - at <= RY_LONGEST_TOKEN_ID ? end : RY_NOT_FOUND;
}

static inline size_t digits_end(struct ry_str text, size_t at)
{
    size_t end = skip_digits(text, at);

    return end > at ? end : RY_NOT_FOUND;
}

static inline size_t real_end(struct ry_str text, size_t at)
{
    at = whole_end(text, at + (ry_str_at(text, at) == '-'));
    if (ry_str_at(text, at) == '.')
        at = digits_end(text, at + 1);
    if (ry_str_at(text, at) == 'e')
        at = digits_end(text, at + 1 + (ry_str_at(text, at + 1) == '-'));
    return at;
}

static inline size_t take(struct ry_str list, struct ry_number_list *numbers,
                          size_t (*end_of)(struct ry_str, size_t))
{
    size_t at = 0, count = 0;

    do {
        at = end_of(list, at + 1);
        count++;
    } while (ry_str_at(list, at) == ',');
    if (ry_str_at(list, at) != ']')
        return 0;
    ry_number_list_add(numbers, ry_str_slice(list, 1, at));
    numbers->count += count - 1;
    return at + 1;
}

size_t ry_take_token_ids(struct ry_str list, struct ry_number_list *ids)
{
    return take(list, ids, whole_end);
}

size_t ry_take_logprobs(struct ry_str list, struct ry_number_list *logprobs)
{
    return take(list, logprobs, real_end);
}

size_t ry_take_triples(struct ry_str list, struct ry_number_list *logprobs,
                       struct ry_number_list *ids)
{
    size_t at = 0;

    if (logprobs->count || ids->count)
        return 0;
    do {
        size_t comma = ry_str_at(list, at + 1) == '[' ? real_end(list, at + 2) : RY_NOT_FOUND;
        size_t end = ry_str_at(list, comma) == ',' ? whole_end(list, comma + 1) : RY_NOT_FOUND;

        ry_number_list_add(logprobs, ry_str_slice(list, at + 2, end == RY_NOT_FOUND ? 0 : comma));
        ry_number_list_add(ids, ry_str_slice(list, comma + 1, end == RY_NOT_FOUND ? 0 : end));
        at = ry_str_has_at(list, end, ",null]") ? end + strlen(",null]") : RY_NOT_FOUND;
    } while (ry_str_at(list, at) == ',');
    if (ry_str_at(list, at) == ']')
        return at + 1;
    logprobs->count = logprobs->json.size = ids->count = ids->json.size = 0;
    return 0;
}
