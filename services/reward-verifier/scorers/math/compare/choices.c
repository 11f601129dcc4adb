/* Option letters with their texts, and the labelled parts of an answer. */
#include "reward-verifier/scorers/math/compare/comparison.h"

bool ry_is_option(const struct ry_node *node)
{
    char letter = ry_to_lower(ry_str_at(node->text, 0));

    if (node->kind == RY_NODE_CHOICE)
        return node->detail != RY_CHOICE_PART;
    return node->kind == RY_NODE_SYMBOL && node->text.size == 1 && letter >= 'a' && letter <= 'j';
}

static struct ry_verdict match_labelled(struct ry_comparison *comparison,
                                        const struct ry_node *gold, const struct ry_node *answer)
{
    if (!ry_str_equal_nocase(gold->text, answer->text))
        return ry_different("another option");
    if (!gold->count || !answer->count)
        return gold->detail == RY_CHOICE_OR_NAME ? ry_different("the gold is a name, not an option")
                                                 : ry_equal("the same option");
    struct ry_verdict texts = ry_match(comparison, gold->items[0], answer->items[0]);

    return texts.outcome == RY_DIFFERENT ? ry_different("the same letter, with another text")
                                         : ry_if_equal(texts, "the same option");
}

struct ry_verdict ry_match_choices(struct ry_comparison *comparison, const struct ry_node *gold,
                                   const struct ry_node *answer)
{
    if (gold->kind == answer->kind || (ry_is_option(gold) && ry_is_option(answer)))
        return match_labelled(comparison, gold, answer);
    /* One side has the label and the other has only a value. */
    if (answer->kind == RY_NODE_CHOICE && answer->count)
        return ry_match(comparison, gold, answer->items[0]);
    if (gold->kind == RY_NODE_CHOICE && gold->count)
        return ry_match(comparison, gold->items[0], answer);
    return ry_different("only one side is an option letter");
}
