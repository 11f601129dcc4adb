/* Piecewise forms, and the truth of their conditions. */
#include "reward-verifier/scorers/math/eval/evaluate.h"

enum truth { IS_FALSE, IS_UNCLEAR, IS_TRUE }; /* In this order, "and" is the lesser of two. */

static enum truth lesser(enum truth a, enum truth b)
{
    return a < b ? a : b;
}

static enum truth order_holds(struct ry_eval *eval, const struct ry_node *left,
                              enum ry_relation relation, const struct ry_node *right)
{
    struct ry_value a;
    struct ry_value b;

    ry_value_init(&a);
    ry_value_init(&b);
    ry_evaluate(eval, left, &a);
    ry_evaluate(eval, right, &b);
    enum ry_sign sign = ry_compare_values(eval, &a, &b);

    ry_value_clear(&a);
    ry_value_clear(&b);
    if (sign == RY_SIGN_UNCLEAR || !ry_is_one_of((char)relation, "=!<>lg"))
        return IS_UNCLEAR;
    /* The relations that hold when the left side is less, equal and greater. */
    static const char *const holding[] = {"<l!", "=lg", ">g!"};

    return ry_is_one_of((char)relation, holding[sign + 1]) ? IS_TRUE : IS_FALSE;
}

static enum truth link_holds(struct ry_eval *eval, const struct ry_node *left,
                             enum ry_relation relation, const struct ry_node *right)
{
    if (relation != RY_RELATION_IN || right->kind != RY_NODE_BRACKETS || right->count != 2)
        return order_holds(eval, left, relation, right);
    return lesser(
        order_holds(eval, left,
                    right->text.data[0] == '[' ? RY_RELATION_AT_LEAST : RY_RELATION_GREATER,
                    right->items[0]),
        order_holds(eval, left, right->text.data[1] == ']' ? RY_RELATION_AT_MOST : RY_RELATION_LESS,
                    right->items[1]));
}

static enum truth holds(struct ry_eval *eval, const struct ry_node *condition)
{
    enum truth truth = IS_TRUE;

    if (condition->kind == RY_NODE_RELATION) {
        for (size_t i = 0; i + 1 < condition->count; i++)
            truth = lesser(truth, link_holds(eval, condition->items[i],
                                             (enum ry_relation)condition->text.data[i],
                                             condition->items[i + 1]));
        return truth;
    }
    if (condition->kind != RY_NODE_LIST)
        return IS_UNCLEAR;
    bool is_either = condition->detail & RY_JOINED_BY_OR;

    /* "Or" is "and" with everything negated. */
    for (size_t i = 0; i < condition->count; i++) {
        enum truth part = holds(eval, condition->items[i]);

        truth = lesser(truth, is_either ? IS_TRUE - part : part);
    }
    return is_either ? IS_TRUE - truth : truth;
}

void ry_evaluate_cases(struct ry_eval *eval, const struct ry_node *node, struct ry_value *value)
{
    for (size_t i = 0; i < node->count; i += 2) {
        enum truth truth = i + 1 < node->count ? holds(eval, node->items[i + 1]) : IS_TRUE;

        if (truth == IS_TRUE)
            ry_evaluate(eval, node->items[i], value);
        else if (truth == IS_UNCLEAR)
            value->kind = RY_VALUE_UNKNOWN;
        if (truth != IS_FALSE)
            return;
    }
    value->kind = RY_VALUE_UNDEFINED;
}
