#include "reward-verifier/scorers/math/tree/form.h"

static const uint64_t minus_sign = 0x9e3779b97f4a7c15U;

/* Factors add up to a product's hash, so their order is lost, and two minus signs cancel. */
static uint64_t factors_hash(const struct ry_node *node, bool *is_negative)
{
    uint64_t hash = 0;

    if (node->kind == RY_NODE_NEGATION) {
        *is_negative = !*is_negative;
        return factors_hash(node->items[0], is_negative);
    }
    if (node->kind == RY_NODE_QUOTIENT)
        return ry_hash_mix(factors_hash(node->items[0], is_negative), ry_form_hash(node->items[1]));
    if (node->kind != RY_NODE_PRODUCT)
        return ry_form_hash(node);
    for (size_t i = 0; i < node->count; i++)
        hash += factors_hash(node->items[i], is_negative);
    return hash;
}

/* 2.50 is spelt as 2.5 is, and 2.0 as 2. */
static struct ry_str spelling_of(const struct ry_node *node)
{
    struct ry_str text = node->text;

    if (node->kind != RY_NODE_NUMBER || ry_str_find(text, 0, ".") == RY_NOT_FOUND)
        return text;
    while (ry_str_ends_with(text, "0"))
        text.size--;
    text.size -= ry_str_ends_with(text, ".");
    return text;
}

uint64_t ry_form_hash(const struct ry_node *node)
{
    uint64_t hash = ry_hash_text(RY_HASH_SEED + node->kind, spelling_of(node));
    bool is_negative = false;

    if (node->kind == RY_NODE_NEGATION || node->kind == RY_NODE_PRODUCT ||
        node->kind == RY_NODE_QUOTIENT) {
        hash = factors_hash(node, &is_negative);
        return ry_hash_mix(hash, is_negative ? minus_sign : 0);
    }
    bool is_unordered = node->kind == RY_NODE_SUM || node->kind == RY_NODE_SET ||
                        node->kind == RY_NODE_LIST ||
                        (node->kind == RY_NODE_RELATION && ry_str_is(node->text, "="));
    uint64_t items = node->kind == RY_NODE_LIST ? 0 : (uint64_t)node->detail;

    for (size_t i = 0; i < node->count; i++) {
        uint64_t item = ry_form_hash(node->items[i]);

        items = is_unordered ? items + item : ry_hash_mix(items, item);
    }
    return node->kind == RY_NODE_SUM ? items : ry_hash_mix(hash, items);
}
