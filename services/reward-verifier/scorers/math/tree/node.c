#include "reward-verifier/scorers/math/tree/node.h"

#include <inttypes.h>

static uint32_t symbol_traits(struct ry_str name)
{
    if (ry_str_is(name, "i"))
        return RY_HAS_I;
    if (ry_str_is(name, "e"))
        return RY_HAS_E;
    return ry_str_is(name, "π") ? 0 : RY_HAS_VARIABLE;
}

static uint32_t function_traits(const struct ry_node *node)
{
    int function = node->detail;

    if (function >= RY_FUNCTION_FLOOR && function <= RY_FUNCTION_PERMUTATIONS)
        return RY_HAS_DISCRETE | (function < RY_FUNCTION_FACTORIAL ? RY_HAS_KINK : 0);
    if (function == RY_FUNCTION_LOG && node->count == 1)
        return RY_HAS_BARE_LOG | RY_HAS_KINK;
    if (function >= RY_FUNCTION_DETERMINANT)
        return RY_HAS_ARRAY;
    if (function <= RY_FUNCTION_CSC || function == RY_FUNCTION_EXP ||
        function == RY_FUNCTION_GAMMA ||
        (function >= RY_FUNCTION_SINH && function <= RY_FUNCTION_CSCH))
        return 0;
    return RY_HAS_KINK;
}

static uint32_t power_traits(const struct ry_node *base, const struct ry_node *exponent)
{
    int integer;

    if (base->kind == RY_NODE_NEGATION && (exponent->traits & RY_HAS_VARIABLE))
        return RY_HAS_DISCRETE | RY_HAS_KINK;
    if (ry_node_small_integer(ry_node_unsigned(exponent), &integer))
        return 0;
    return base->traits & RY_HAS_VARIABLE ? RY_HAS_KINK : 0;
}

static uint32_t own_traits(const struct ry_node *node)
{
    static const uint32_t of_kind[RY_NODE_CHOICE + 1] = {
        [RY_NODE_NUMBER] = RY_HAS_NUMBER,       [RY_NODE_NUMERAL] = RY_HAS_NUMBER,
        [RY_NODE_ELLIPSIS] = RY_HAS_ELLIPSIS,   [RY_NODE_PLUS_MINUS] = RY_HAS_PLUS_MINUS,
        [RY_NODE_ROOT] = RY_HAS_KINK,           [RY_NODE_PERCENT] = RY_HAS_PERCENT,
        [RY_NODE_DEGREES] = RY_HAS_DEGREES,     [RY_NODE_CASES] = RY_HAS_KINK,
        [RY_NODE_SERIES_SUM] = RY_HAS_DISCRETE, [RY_NODE_SERIES_PRODUCT] = RY_HAS_DISCRETE,
        [RY_NODE_BRACKETS] = RY_HAS_ARRAY,      [RY_NODE_MATRIX] = RY_HAS_ARRAY,
        [RY_NODE_QUANTITY] = RY_HAS_UNIT,       [RY_NODE_WORDS] = RY_HAS_WORDS,
        [RY_NODE_CALL] = RY_HAS_CALL,           [RY_NODE_RELATION] = RY_HAS_CHAIN,
    };

    if (node->kind == RY_NODE_SYMBOL)
        return symbol_traits(node->text);
    if (node->kind == RY_NODE_FUNCTION)
        return function_traits(node);
    if (node->kind == RY_NODE_POWER && node->count == 2)
        return power_traits(node->items[0], node->items[1]);
    return of_kind[node->kind];
}

const struct ry_node *ry_node_new(struct ry_arena *arena, enum ry_node_kind kind, int detail,
                                  struct ry_str text, const struct ry_node *const *items,
                                  size_t count)
{
    struct ry_node *node = ry_arena_alloc(arena, sizeof *node + count * sizeof(void *));

    if (!node)
        return NULL;
    *node = (struct ry_node){
        .kind = kind,
        .detail = detail,
        .text = text,
        .hash = ry_hash_text(RY_HASH_SEED + ((uint64_t)kind << 32) + (uint32_t)detail, text),
        .depth = 1,
        .size = 1,
        .digits = kind == RY_NODE_NUMBER ? (uint32_t)text.size : 0,
        .count = count,
    };
    for (size_t i = 0; i < count; i++) {
        const struct ry_node *item = items[i];

        if (!item || item->depth == RY_MAX_TREE_DEPTH || item->size > RY_MAX_TREE_SIZE - node->size)
            return NULL;
        node->items[i] = item;
        node->hash = ry_hash_mix(node->hash, item->hash);
        node->traits |= item->traits;
        node->depth = (uint32_t)ry_max(node->depth, item->depth + 1);
        node->size += item->size;
        node->digits += item->digits;
    }
    node->traits |= own_traits(node);
    return node;
}

void ry_nodes_add(struct ry_arena *arena, struct ry_nodes *nodes, const struct ry_node *node)
{
    const struct ry_node **items = ry_arena_grow(arena, nodes->items, nodes->count, sizeof(void *));

    if (!items || !node) {
        nodes->is_spoiled = true;
        return;
    }
    items[nodes->count++] = node;
    nodes->items = items;
}

const struct ry_node *ry_node_of(struct ry_arena *arena, enum ry_node_kind kind, int detail,
                                 const struct ry_nodes *nodes)
{
    if (nodes->is_spoiled)
        return NULL;
    return ry_node_new(arena, kind, detail, RY_STR(""), nodes->items, nodes->count);
}

const struct ry_node *ry_leaf(struct ry_arena *arena, enum ry_node_kind kind, struct ry_str text)
{
    return ry_node_new(arena, kind, 0, text, NULL, 0);
}

const struct ry_node *ry_unary(struct ry_arena *arena, enum ry_node_kind kind, int detail,
                               const struct ry_node *operand)
{
    return ry_node_new(arena, kind, detail, RY_STR(""), &operand, 1);
}

const struct ry_node *ry_binary(struct ry_arena *arena, enum ry_node_kind kind, int detail,
                                const struct ry_node *left, const struct ry_node *right)
{
    const struct ry_node *items[] = {left, right};

    return ry_node_new(arena, kind, detail, RY_STR(""), items, 2);
}

const struct ry_node *ry_integer(struct ry_arena *arena, int64_t value)
{
    struct ry_str digits = ry_str_of(ry_arena_format(arena, "%" PRId64, value));
    const struct ry_node *number = ry_leaf(arena, RY_NODE_NUMBER, ry_str_from(digits, value < 0));

    return value < 0 ? ry_unary(arena, RY_NODE_NEGATION, 0, number) : number;
}

const struct ry_node *ry_subtract(struct ry_arena *arena, const struct ry_node *left,
                                  const struct ry_node *right)
{
    return ry_binary(arena, RY_NODE_SUM, 0, left, ry_unary(arena, RY_NODE_NEGATION, 0, right));
}

const struct ry_node *ry_multiply(struct ry_arena *arena, const struct ry_node *left,
                                  const struct ry_node *right)
{
    return ry_binary(arena, RY_NODE_PRODUCT, RY_PRODUCT_PLAIN, left, right);
}

const struct ry_node *ry_relate(struct ry_arena *arena, const struct ry_node *left,
                                enum ry_relation relation, const struct ry_node *right)
{
    const struct ry_node *sides[] = {left, right};
    char link = (char)relation;
    struct ry_str links = ry_arena_copy(arena, (struct ry_str){&link, 1});

    return links.size ? ry_node_new(arena, RY_NODE_RELATION, 0, links, sides, 2) : NULL;
}

const struct ry_node *ry_with_trait(struct ry_arena *arena, const struct ry_node *node,
                                    enum ry_trait trait)
{
    size_t size = node ? sizeof *node + node->count * sizeof(void *) : 0;
    struct ry_node *copy = node ? ry_arena_alloc(arena, size) : NULL;

    if (copy) {
        memcpy(copy, node, size);
        copy->traits |= trait;
    }
    return copy;
}

bool ry_node_same(const struct ry_node *a, const struct ry_node *b)
{
    if (a->hash != b->hash || a->kind != b->kind || a->detail != b->detail ||
        a->count != b->count || !ry_str_equal(a->text, b->text))
        return false;
    for (size_t i = 0; i < a->count; i++)
        if (!ry_node_same(a->items[i], b->items[i]))
            return false;
    return true;
}

bool ry_node_mentions(const struct ry_node *node, struct ry_str name)
{
    if (node->kind == RY_NODE_SYMBOL)
        return ry_str_equal(node->text, name);
    for (size_t i = ry_node_binds(node) && ry_str_equal(node->text, name); i < node->count; i++)
        if (ry_node_mentions(node->items[i], name))
            return true;
    return false;
}

struct scope {
    struct ry_str name;
    const struct scope *outer;
};

static bool is_constant_in(const struct ry_node *node, const struct scope *scope)
{
    if (!(node->traits & RY_HAS_VARIABLE))
        return true;
    if (node->kind == RY_NODE_SYMBOL) {
        while (scope && !ry_str_equal(scope->name, node->text))
            scope = scope->outer;
        return scope != NULL;
    }
    struct scope inner = {node->text, scope};
    bool binds = ry_node_binds(node) && !(node->kind == RY_NODE_INTEGRAL && node->count == 1);

    for (size_t i = 0; i < node->count; i++)
        if (!is_constant_in(node->items[i], binds && i == 0 ? &inner : scope))
            return false;
    return true;
}

bool ry_node_is_constant(const struct ry_node *node)
{
    return is_constant_in(node, NULL);
}

bool ry_node_small_integer(const struct ry_node *node, int *value)
{
    if (node->kind != RY_NODE_NUMBER || node->text.size > 9 || !ry_str_is_digits(node->text))
        return false;
    *value = 0;
    for (size_t i = 0; i < node->text.size; i++)
        *value = 10 * *value + (node->text.data[i] - '0');
    return true;
}

enum ry_relation ry_relation_flipped(enum ry_relation relation)
{
    static const enum ry_relation opposites[] = {
        RY_RELATION_LESS,   RY_RELATION_GREATER,  RY_RELATION_AT_MOST, RY_RELATION_AT_LEAST,
        RY_RELATION_SUBSET, RY_RELATION_SUPERSET, RY_RELATION_WITHIN,  RY_RELATION_CONTAINS,
    };

    for (size_t i = 0; i < RY_COUNT(opposites); i++)
        if (opposites[i] == relation)
            return opposites[i ^ 1];
    return relation;
}
