/* Values with a unit or a base, and times of day. */
#include "reward-verifier/scorers/math/compare/comparison.h"
#include "reward-verifier/scorers/math/lex/opposites.h"
#include "reward-verifier/scorers/math/lex/units.h"

enum facet { MEASURE, CURRENCY, TEMPERATURE, HALF_OF_DAY, FACET_COUNT };

/* A side taken apart. Each facet is a hash of its units that ignores their order; 0 for none. */
struct quantity {
    const struct ry_node *whole;
    const struct ry_node *value;
    uint64_t facets[FACET_COUNT];
    bool has_words;
    int hours_to_add;
};

static struct quantity take_apart(const struct ry_node *node)
{
    static const enum facet facet_of[] = {
        [RY_UNIT_MEASURE] = MEASURE,
        [RY_UNIT_TEMPERATURE] = TEMPERATURE,
        [RY_UNIT_CURRENCY] = CURRENCY,
        [RY_UNIT_HALF_OF_DAY] = HALF_OF_DAY,
    };
    struct quantity quantity = {.whole = node, .value = node};

    if (node->kind != RY_NODE_QUANTITY)
        return quantity;
    quantity.value = node->items[0];
    for (size_t i = 1; i < node->count; i++) {
        const struct ry_node *item = node->items[i];
        const struct ry_lexicon_row *unit =
            item->kind == RY_NODE_UNIT ? ry_unit_find(item->text) : NULL;

        quantity.has_words |= !unit;
        if (!unit || unit->kind == RY_UNIT_GENERIC)
            continue;
        uint64_t name = ry_hash_text(RY_HASH_SEED, item->text);

        /* "$5 dollars" names its currency twice. */
        if (unit->kind == RY_UNIT_CURRENCY)
            quantity.facets[CURRENCY] = name;
        else
            quantity.facets[facet_of[unit->kind]] += name * (uint64_t)item->detail;
        quantity.hours_to_add += unit->detail;
    }
    return quantity;
}

/* So that "apple" and "apples", or "candy" and "candies", are one word. */
static struct ry_str stem(struct ry_str word)
{
    size_t size = word.size;

    for (const char *ending = "seiy"; *ending; ending++)
        size -= size > 3 && word.data[size - 1] == *ending;
    return ry_str_slice(word, 0, size);
}

static bool has_word(const struct ry_node *quantity, struct ry_str word)
{
    for (size_t i = 1; i < quantity->count; i++)
        if (quantity->items[i]->kind == RY_NODE_WORDS &&
            ry_str_equal(stem(quantity->items[i]->text), stem(word)))
            return true;
    return false;
}

static bool is_function_word(struct ry_str word)
{
    return ry_str_is(word, "of") || ry_str_is(word, "the") || ry_str_is(word, "a") ||
           ry_str_is(word, "to") || ry_str_is(word, "in") || ry_str_is(word, "total");
}

static bool has_words_of(const struct ry_node *quantity, const struct ry_node *other)
{
    for (size_t i = 1; i < other->count; i++)
        if (other->items[i]->kind == RY_NODE_WORDS && !is_function_word(other->items[i]->text) &&
            !has_word(quantity, other->items[i]->text))
            return false;
    return true;
}

/* A hash, in order, of the senses of the quantity's words from one group; 0 for none. */
static uint64_t senses_of(const struct ry_node *quantity, int group)
{
    uint64_t hash = 0;

    for (size_t i = 1; i < quantity->count; i++) {
        const struct ry_lexicon_row *row = ry_opposite_find(quantity->items[i]->text);

        if (row && row->kind == group)
            hash = ry_hash_mix(hash, (uint64_t)row->detail);
    }
    return hash;
}

/* "8 red apples" are "8 apples". "3 odd factors" are neither "3 even factors" nor "3 odd even
 * factors", which would be right for two golds. */
static bool words_agree(const struct ry_node *a, const struct ry_node *b)
{
    for (int group = 0; group < RY_OPPOSITE_GROUPS; group++) {
        uint64_t first = senses_of(a, group);
        uint64_t second = senses_of(b, group);

        if (first != second && (group == RY_NEGATING_GROUP || (first && second)))
            return false;
    }
    return has_words_of(a, b) || has_words_of(b, a);
}

static bool has_known_unit(const struct quantity *quantity)
{
    return quantity->facets[MEASURE] || quantity->facets[CURRENCY] ||
           quantity->facets[TEMPERATURE] || quantity->facets[HALF_OF_DAY];
}

/* They conflict if they differ in a facet that both have, or have units but no facet in common. */
static bool units_conflict(const struct quantity *a, const struct quantity *b)
{
    bool has_common_facet = a->has_words && b->has_words;

    if (has_common_facet && !words_agree(a->whole, b->whole))
        return true;
    for (size_t facet = 0; facet < FACET_COUNT; facet++) {
        if (a->facets[facet] && b->facets[facet] && a->facets[facet] != b->facets[facet])
            return true;
        has_common_facet |= a->facets[facet] && b->facets[facet];
    }
    return !has_common_facet && (a->has_words || has_known_unit(a)) &&
           (b->has_words || has_known_unit(b));
}

static bool looks_like_time(const struct quantity *quantity)
{
    return quantity->facets[HALF_OF_DAY] ||
           (quantity->value->kind == RY_NODE_RATIO && quantity->value->detail != RY_RATIO_PLAIN);
}

/* Seconds since midnight, or -1. Where the other side has no am or pm, neither is applied, unless
 * that side is on the 24-hour clock. */
static int seconds_of(const struct quantity *quantity, bool uses_half_of_day)
{
    const struct ry_node *time = quantity->value;
    bool has_fields = time->kind == RY_NODE_RATIO;
    int fields[3] = {0};

    if (has_fields ? time->detail == RY_RATIO_PLAIN
                   : !ry_node_small_integer(time, &fields[0]) || fields[0] > 24)
        return -1;
    for (size_t i = 0; has_fields && i < time->count; i++)
        ry_node_small_integer(time->items[i], &fields[i]);
    if (uses_half_of_day && quantity->facets[HALF_OF_DAY])
        fields[0] = fields[0] % 12 + quantity->hours_to_add;
    return 3600 * fields[0] + 60 * fields[1] + fields[2];
}

static struct ry_verdict match_times(const struct quantity *gold, const struct quantity *answer)
{
    for (int uses_half_of_day = 0; uses_half_of_day < 2; uses_half_of_day++)
        if (seconds_of(gold, uses_half_of_day) >= 0 &&
            seconds_of(gold, uses_half_of_day) == seconds_of(answer, uses_half_of_day))
            return ry_equal("the same time");
    return ry_different("different times");
}

static struct ry_str without_leading_zeros(struct ry_str digits)
{
    return ry_str_from(digits, ry_str_skip_any(digits, 0, "0"));
}

/* The digits are what was asked for, so 52_8 matches 52 and not 42. */
static struct ry_verdict match_numerals(const struct ry_node *gold, const struct ry_node *answer)
{
    const struct ry_node *a = ry_node_unsigned(gold);
    const struct ry_node *b = ry_node_unsigned(answer);

    if (a->kind == b->kind && a->detail != b->detail)
        return ry_different("different bases");
    if ((a == gold) != (b == answer) ||
        !ry_str_equal_nocase(without_leading_zeros(a->text), without_leading_zeros(b->text)))
        return ry_different("different digits");
    return ry_equal("the same digits");
}

static bool is_digits(const struct ry_node *node)
{
    node = ry_node_unsigned(node);
    return node->kind == RY_NODE_NUMERAL || node->kind == RY_NODE_NUMBER ||
           node->kind == RY_NODE_WORDS;
}

/* 30° is no 30 cm, and 30% is no $30; but 30 °C is 30°. */
static bool excludes_marks(const struct quantity *quantity, const struct quantity *other)
{
    uint32_t marks = other->value->traits & ~quantity->value->traits;

    return (marks & (RY_HAS_DEGREES | RY_HAS_PERCENT)) && !has_known_unit(other) &&
           (quantity->facets[MEASURE] || quantity->facets[CURRENCY]);
}

struct ry_verdict ry_match_quantities(struct ry_comparison *comparison, const struct ry_node *gold,
                                      const struct ry_node *answer)
{
    struct quantity a = take_apart(gold);
    struct quantity b = take_apart(answer);
    struct ry_comparison inner = *comparison;

    if (units_conflict(&a, &b))
        return ry_different("the units conflict");
    if (looks_like_time(&a) ? looks_like_time(&b) || a.facets[HALF_OF_DAY]
                            : b.facets[HALF_OF_DAY] != 0)
        return match_times(&a, &b);
    inner.marks_matter |= excludes_marks(&a, &b) || excludes_marks(&b, &a);
    if (a.value != gold || b.value != answer)
        return ry_match(&inner, a.value, b.value);
    if (is_digits(gold) && is_digits(answer))
        return match_numerals(gold, answer);
    if (!ry_node_is_scalar(gold) || !ry_node_is_scalar(answer))
        return ry_different("different kinds of answer");
    return ry_match_scalars(comparison, gold, answer);
}
