#include "reward-verifier/scorers/math/extract/rivals.h"

#include "reward-verifier/scorers/math/compare/assignment.h"
#include "reward-verifier/scorers/math/extract/clauses.h"
#include "reward-verifier/scorers/math/extract/stance_words.h"
#include "reward-verifier/scorers/math/reading.h"

enum { LONGEST_REASON = 120 };

static bool has_any(struct ry_str text, const char *const *parts)
{
    for (; *parts; parts++)
        if (ry_str_find(text, 0, *parts) != RY_NOT_FOUND)
            return true;
    return false;
}

static bool turns_down_a_root(struct ry_str rest)
{
    static const char *const reasons[] = {"only",   "positive",   "negative", "reject", "discard",
                                          "cannot", "extraneous", "舍",       NULL};

    return has_any(ry_str_slice(rest, 0, LONGEST_REASON), reasons);
}

static bool has_converting_mark(struct ry_str after)
{
    size_t at = ry_after_decoration(after, 0);
    struct ry_str word = ry_word_at(after, at);

    return ry_str_has_at(after, at, "%") || ry_str_has_at(after, at, "\\%") ||
           ry_str_has_at(after, at, "^\\circ") || ry_str_is(word, "percent") ||
           ry_str_is(word, "cents") || ry_str_is(word, "degrees");
}

static bool is_integer(const struct ry_node *node)
{
    return ry_str_is_digits(ry_node_unsigned(node)->text);
}

bool ry_is_rival(struct ry_offer other, struct ry_offer answer, struct ry_str rest,
                 struct ry_arena *arena)
{
    if (ry_names_option(other.value) != ry_names_option(answer.value) ||
        ry_counts_another_unit(other.after, answer.after))
        return false;
    /* "2 in 3" and "2 out of 3" are fractions. */
    if ((ry_str_has_at(other.after, 0, " in ") &&
         ry_is_digit(ry_str_at(other.after, strlen(" in ")))) ||
        ry_str_has_at(other.after, 0, " out of "))
        return false;
    const struct ry_node *tree = ry_read_math(other.value, 0, arena).tree;

    if (!tree)
        return ry_str_find(other.value, 0, "=") == RY_NOT_FOUND;
    struct ry_assignment given = ry_assignment_of(tree);

    if (!given.value)
        return !ry_is_equality(tree);
    /* "y = 3, or (2, 3)" */
    if (given.name && ry_node_is_scalar(given.value) &&
        ry_str_find(answer.value, 0, ",") != RY_NOT_FOUND)
        return false;
    if ((given.name || given.value->kind == RY_NODE_NEGATION) && turns_down_a_root(rest))
        return false;
    return is_integer(given.value) || !has_converting_mark(answer.after);
}
