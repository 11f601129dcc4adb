#include "rollout-manager/inference/dialects/number_runs.h"

#include "common/json/json_scan.h"

_Static_assert((int)RY_JSON_COUNT_DIGITS <= RY_LONGEST_TOKEN_ID, "a count must be a token id");

/* These return where the number that starts at `at` ends, or RY_NOT_FOUND. */

static inline size_t whole_end(struct ry_str text, size_t at)
{
    size_t end = ry_str_at(text, at) == '0' ? at + 1 : ry_json_skip_digits(text, at);

    return end > at && end - at <= RY_LONGEST_TOKEN_ID ? end : RY_NOT_FOUND;
}

static inline size_t digits_end(struct ry_str text, size_t at)
{
    size_t end = ry_json_skip_digits(text, at);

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

/* The numbers before `start` are known to be good. */
static inline size_t take(struct ry_str list, size_t start, struct ry_number_list *numbers,
                          size_t (*end_of)(struct ry_str, size_t))
{
    size_t at = start - 1, count = ry_str_count_byte(ry_str_slice(list, 0, start), ',');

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
    return take(list, ry_json_skip_counts(list, 1), ids, whole_end);
}

size_t ry_take_logprobs(struct ry_str list, struct ry_number_list *logprobs)
{
    return take(list, 1, logprobs, real_end);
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
