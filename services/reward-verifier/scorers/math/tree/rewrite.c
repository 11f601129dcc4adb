#include "reward-verifier/scorers/math/tree/rewrite.h"

enum { MAX_INDEPENDENT_SIGNS = 4 };

const struct ry_node *ry_map_items(struct ry_arena *arena, const struct ry_node *node,
                                   ry_rewriter *rewrite, void *context)
{
    const struct ry_node **items = NULL;

    for (size_t i = 0; i < node->count; i++) {
        const struct ry_node *item = rewrite(node->items[i], context);

        if (item == node->items[i])
            continue;
        if (!items) {
            items = ry_arena_alloc(arena, node->count * sizeof(void *));
            if (items)
                memcpy(items, node->items, node->count * sizeof(void *));
        }
        if (!items || !item)
            return NULL;
        items[i] = item;
    }
    return items ? ry_node_new(arena, node->kind, node->detail, node->text, items, node->count)
                 : node;
}

struct substitution {
    struct ry_arena *arena;
    struct ry_str name;
    const struct ry_node *replacement;
    const struct ry_node *shadowed; /* The body of a node that binds the name. */
};

static const struct ry_node *substitute(const struct ry_node *node, void *context)
{
    struct substitution inner = *(struct substitution *)context;

    if (node == inner.shadowed)
        return node;
    if (node->kind == RY_NODE_SYMBOL)
        return ry_str_equal(node->text, inner.name) ? inner.replacement : node;
    if (ry_node_binds(node) && ry_str_equal(node->text, inner.name))
        inner.shadowed = node->items[0];
    return ry_map_items(inner.arena, node, substitute, &inner);
}

const struct ry_node *ry_substitute(struct ry_arena *arena, const struct ry_node *node,
                                    struct ry_str name, const struct ry_node *replacement)
{
    return node ? substitute(node, &(struct substitution){arena, name, replacement, NULL}) : NULL;
}

struct sign_choice {
    struct ry_arena *arena;
    unsigned lower_signs; /* One bit for each sign still to come. */
    bool are_linked;
    unsigned count;
};

static void count_signs(const struct ry_node *node, struct sign_choice *choice)
{
    if (node->kind == RY_NODE_PLUS_MINUS) {
        choice->count++;
        choice->are_linked |= node->detail < 0;
    }
    for (size_t i = 0; i < node->count; i++)
        count_signs(node->items[i], choice);
}

static const struct ry_node *choose_signs(const struct ry_node *node, void *context)
{
    struct sign_choice *choice = context;

    if (!(node->traits & RY_HAS_PLUS_MINUS))
        return node;
    if (node->kind != RY_NODE_PLUS_MINUS)
        return ry_map_items(choice->arena, node, choose_signs, choice);
    bool is_negative = (choice->lower_signs & 1) != (node->detail < 0);

    choice->lower_signs >>= !choice->are_linked;
    const struct ry_node *operand = choose_signs(node->items[0], choice);

    return is_negative ? ry_unary(choice->arena, RY_NODE_NEGATION, 0, operand) : operand;
}

static bool has_set_of_signs(const struct ry_node *node)
{
    for (size_t i = 0; i < node->count; i++)
        if ((node->items[i]->traits & RY_HAS_PLUS_MINUS) &&
            (node->items[i]->kind == RY_NODE_SET || node->items[i]->kind == RY_NODE_SET_BUILDER ||
             has_set_of_signs(node->items[i])))
            return true;
    return false;
}

static const struct ry_node *expand_signs(const struct ry_node *node, void *arena)
{
    return ry_expand_signs(arena, node);
}

/* Adds the values of one item. Returns the word that joins them. */
static enum ry_joiner add_values(struct ry_arena *arena, const struct ry_node *item,
                                 struct ry_nodes *values)
{
    struct sign_choice choice = {.arena = arena};

    count_signs(item, &choice);
    choice.are_linked |= choice.count > MAX_INDEPENDENT_SIGNS;
    unsigned variants = choice.are_linked ? 2 : 1U << choice.count;

    for (unsigned signs = 0; signs < variants; signs++) {
        choice.lower_signs = signs;
        ry_nodes_add(arena, values, choose_signs(item, &choice));
    }
    if (choice.count && item->kind == RY_NODE_RELATION && item->text.data[0] == RY_RELATION_UNEQUAL)
        return RY_JOINED_BY_AND;
    return RY_JOINED_BY_COMMA;
}

const struct ry_node *ry_expand_signs(struct ry_arena *arena, const struct ry_node *node)
{
    struct ry_nodes values = {0};

    if (!node || !(node->traits & RY_HAS_PLUS_MINUS))
        return node;
    if (node->kind == RY_NODE_LIST || node->kind == RY_NODE_SET) {
        for (size_t i = 0; i < node->count; i++)
            add_values(arena, node->items[i], &values);
        return ry_node_of(arena, node->kind, node->detail, &values);
    }
    if (node->kind == RY_NODE_QUALIFIED || node->kind == RY_NODE_SET_BUILDER ||
        node->kind == RY_NODE_CHOICE || has_set_of_signs(node))
        return ry_map_items(arena, node, expand_signs, arena);
    enum ry_joiner joiner = add_values(arena, node, &values);

    return ry_node_of(arena, RY_NODE_LIST, (int)joiner, &values);
}
