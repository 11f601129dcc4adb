#include "reward-verifier/scorers/math/compare/assignment.h"

#include "reward-verifier/scorers/math/tree/numbers.h"

bool ry_is_equality(const struct ry_node *node)
{
    return node->kind == RY_NODE_RELATION &&
           ry_str_skip_any(node->text, 0, "=~") == node->text.size;
}

static bool is_decimal(const struct ry_node *node)
{
    int exponent;

    return ry_decimal_digits(node, &exponent) != NULL;
}

/* ΔU, δy or ΔH°: a change in a quantity, which is read as a product. */
static bool is_increment(const struct ry_node *node)
{
    if (node->kind != RY_NODE_PRODUCT || node->count != 2)
        return false;
    const struct ry_node *quantity = ry_without_marks(node->items[1]);

    return (ry_str_is(node->items[0]->text, "Δ") || ry_str_is(node->items[0]->text, "δ")) &&
           (quantity->kind == RY_NODE_SYMBOL || quantity->kind == RY_NODE_CALL);
}

/* Statistics names σ², χ² and R² by their squares. */
static bool is_squared_name(const struct ry_node *node)
{
    if (node->kind != RY_NODE_POWER || !ry_str_is(node->items[1]->text, "2"))
        return false;
    struct ry_str letter = node->items[0]->text;

    return ry_str_is(letter, "σ") || ry_str_is(letter, "χ") || ry_str_is(letter, "R");
}

static bool is_name(const struct ry_node *node)
{
    if (node->kind == RY_NODE_BRACKETS || node->kind == RY_NODE_MATRIX) {
        for (size_t i = 0; i < node->count; i++)
            if (!is_name(node->items[i]))
                return false;
        return true;
    }
    /* Any letter may be a name, e for an eccentricity too. */
    return (node->kind == RY_NODE_SYMBOL && !ry_str_is(node->text, "π")) ||
           node->kind == RY_NODE_CALL || node->kind == RY_NODE_WORDS || is_increment(node) ||
           is_squared_name(node);
}

const struct ry_node *ry_chain_result(const struct ry_node *chain)
{
    size_t about = ry_str_find(chain->text, 0, "~");
    const struct ry_node *last = ry_node_last(chain);

    if (about == RY_NOT_FOUND)
        return last;
    const struct ry_node *exact = chain->items[about];
    /* In "a + b ≈ 3.1" and "√(1+x) ≈ 1 + x/2", the approximation is what is being said. */
    bool only_names = is_name(exact) ||
                      (about == 0 && (ry_without_marks(exact)->traits & RY_HAS_WORDS)) ||
                      (!ry_node_is_constant(exact) && (about == 0 || !ry_node_is_constant(last)));
    /* As in "1.41 ≈ √2". */
    bool is_reversed = is_decimal(exact) && !is_decimal(last);

    return only_names || is_reversed ? last : exact;
}

static bool can_name(const struct ry_node *name, const struct ry_node *value)
{
    return is_name(name) && (name->kind != RY_NODE_SYMBOL || !(name->traits & RY_HAS_VARIABLE) ||
                             !ry_node_mentions(value, name->text));
}

struct ry_assignment ry_assignment_of(const struct ry_node *node)
{
    if (node->kind != RY_NODE_RELATION)
        return (struct ry_assignment){NULL, node};
    const struct ry_node *first = node->items[0];

    if (ry_str_is(node->text, "e") && node->items[1]->kind == RY_NODE_SET && is_name(first))
        return (struct ry_assignment){first, node->items[1]};
    if (!ry_is_equality(node))
        return (struct ry_assignment){NULL, NULL};
    const struct ry_node *result = ry_chain_result(node);

    if (result != first && can_name(first, result) && can_name(first, node->items[1]))
        return (struct ry_assignment){first, result};
    if (result != first && !(first->traits & RY_HAS_VARIABLE) && result->kind == RY_NODE_SYMBOL &&
        (result->traits & RY_HAS_VARIABLE))
        return (struct ry_assignment){result, node->items[node->count - 2]};
    /* Working that is shown, as in (a+b)/2 = 10/2 = 5, is no equation to be solved. */
    bool is_working =
        ry_node_is_constant(node->items[node->count - 2]) && ry_node_is_constant(result);

    if (result == first || is_working)
        return (struct ry_assignment){NULL, result};
    if (node->text.data[0] == RY_RELATION_ABOUT && !ry_node_is_constant(result))
        return (struct ry_assignment){first, result};
    return (struct ry_assignment){NULL, NULL};
}

const struct ry_node *ry_split_assignment(struct ry_arena *arena, const struct ry_node *node)
{
    struct ry_assignment whole = ry_assignment_of(node);
    struct ry_nodes parts = {0};

    if (!whole.name || whole.name->kind != RY_NODE_BRACKETS ||
        whole.value->kind != RY_NODE_BRACKETS || whole.name->count != whole.value->count)
        return NULL;
    for (size_t i = 0; i < whole.name->count; i++)
        ry_nodes_add(
            arena, &parts,
            ry_relate(arena, whole.name->items[i], RY_RELATION_EQUAL, whole.value->items[i]));
    return ry_node_of(arena, RY_NODE_LIST, RY_JOINED_BY_COMMA, &parts);
}
