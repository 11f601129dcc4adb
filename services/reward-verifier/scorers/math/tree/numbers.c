#include "reward-verifier/scorers/math/tree/numbers.h"

static const struct ry_node *without_signs(const struct ry_node *node)
{
    while (node->kind == RY_NODE_NEGATION)
        node = node->items[0];
    return node;
}

const struct ry_node *ry_without_marks(const struct ry_node *node)
{
    while (node->kind == RY_NODE_QUANTITY || node->kind == RY_NODE_PERCENT ||
           node->kind == RY_NODE_DEGREES)
        node = node->items[0];
    return node;
}

static const struct ry_node *magnitude(const struct ry_node *node)
{
    return without_signs(ry_without_marks(without_signs(ry_without_marks(node))));
}

bool ry_is_power_of_ten(const struct ry_node *node, int *exponent)
{
    if (node->kind != RY_NODE_POWER || node->items[0]->kind != RY_NODE_NUMBER ||
        !ry_str_is(node->items[0]->text, "10") ||
        !ry_node_small_integer(ry_node_unsigned(node->items[1]), exponent))
        return false;
    *exponent *= node->items[1]->kind == RY_NODE_NEGATION ? -1 : 1;
    return true;
}

bool ry_is_scientific(const struct ry_node *node)
{
    int exponent;

    if (node->kind != RY_NODE_PRODUCT || node->count != 2 ||
        !ry_is_power_of_ten(node->items[1], &exponent))
        return false;
    return node->detail == RY_PRODUCT_SCALED ? ry_is_plain_real(node->items[0])
                                             : node->items[0]->kind == RY_NODE_NUMBER;
}

static bool is_integer(const struct ry_node *node)
{
    node = magnitude(node);
    return node->kind == RY_NODE_NUMERAL ||
           (node->kind == RY_NODE_NUMBER && ry_str_is_digits(node->text));
}

bool ry_is_plain_real(const struct ry_node *node)
{
    if (node->kind == RY_NODE_NEGATION && node->items[0]->kind == RY_NODE_NEGATION)
        return false;
    node = magnitude(node);
    if (node->kind == RY_NODE_QUOTIENT)
        return !node->detail && is_integer(node->items[0]) && is_integer(node->items[1]);
    return node->kind == RY_NODE_NUMBER || node->kind == RY_NODE_NUMERAL ||
           (node->kind == RY_NODE_SUM && node->detail) || ry_is_scientific(node);
}

static bool is_i(const struct ry_node *node)
{
    return node->kind == RY_NODE_SYMBOL && ry_str_is(node->text, "i");
}

static bool is_imaginary(const struct ry_node *node)
{
    node = without_signs(node);
    if (node->kind == RY_NODE_QUOTIENT)
        return is_imaginary(node->items[0]) && is_integer(node->items[1]);
    if (node->kind != RY_NODE_PRODUCT || node->count != 2)
        return is_i(node);
    return (is_i(node->items[0]) && ry_is_plain_real(node->items[1])) ||
           (is_i(node->items[1]) && ry_is_plain_real(node->items[0]));
}

static bool is_complex(const struct ry_node *node)
{
    node = without_signs(node);
    if (node->kind == RY_NODE_SUM && node->count == 2)
        return (ry_is_plain_real(node->items[0]) && is_imaginary(node->items[1])) ||
               (ry_is_plain_real(node->items[1]) && is_imaginary(node->items[0]));
    if (node->kind == RY_NODE_QUOTIENT && without_signs(node->items[0])->kind == RY_NODE_SUM)
        return !node->detail && is_complex(node->items[0]) && is_integer(node->items[1]);
    return is_imaginary(node);
}

bool ry_is_plain_number(const struct ry_node *node)
{
    node = ry_without_marks(node);
    if (node->kind != RY_NODE_RATIO)
        return ry_is_plain_real(node) || ((node->traits & RY_HAS_I) && is_complex(node));
    for (size_t i = 0; i < node->count; i++)
        if (!ry_is_plain_real(node->items[i]))
            return false;
    return true;
}

const struct ry_node *ry_decimal_digits(const struct ry_node *node, int *exponent)
{
    *exponent = 0;
    node = magnitude(node);
    if (ry_is_scientific(node) && ry_is_power_of_ten(node->items[1], exponent))
        node = without_signs(node->items[0]);
    return node->kind == RY_NODE_NUMBER && !ry_str_ends_with(node->text, ")") ? node : NULL;
}
