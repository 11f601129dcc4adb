#include "reward-verifier/scorers/math/tree/like_terms.h"

#include "reward-verifier/scorers/math/tree/form.h"
#include "reward-verifier/scorers/math/tree/numbers.h"

enum { LARGEST_TRIED_FACTOR = 100 };

bool ry_shapes_have(const struct ry_shapes *shapes, uint64_t shape)
{
    for (size_t i = 0; i < shapes->count; i++)
        if (shapes->items[i] == shape)
            return true;
    return false;
}

void ry_shapes_add(struct ry_shapes *shapes, uint64_t shape)
{
    if (shapes->count == RY_MOST_SHAPES || ry_shapes_have(shapes, shape))
        shapes->has_repeat = true;
    else
        shapes->items[shapes->count++] = shape;
}

bool ry_is_square_root_of_integer(const struct ry_node *node, int *radicand)
{
    return node->kind == RY_NODE_ROOT && ry_str_is(node->items[1]->text, "2") &&
           ry_node_small_integer(node->items[0], radicand);
}

static int without_square_factors(int number)
{
    for (int factor = 2; factor <= LARGEST_TRIED_FACTOR && number; factor++)
        while (number % (factor * factor) == 0)
            number /= factor * factor;
    return number;
}

bool ry_has_square_factor(const struct ry_node *root)
{
    int radicand;

    return ry_is_square_root_of_integer(root, &radicand) &&
           without_square_factors(radicand) != radicand;
}

/* Exponents multiply a base's hash and factors add theirs, so x·x has the shape of x². */
uint64_t ry_term_shape(const struct ry_node *term)
{
    uint64_t shape = 0;
    int number;

    term = ry_without_marks(ry_node_unsigned(term));
    if (ry_is_plain_real(term))
        return 0;
    if (term->kind == RY_NODE_QUOTIENT)
        return ry_term_shape(term->items[0]) - ry_term_shape(term->items[1]);
    if (term->kind == RY_NODE_POWER && (term->items[0]->traits & RY_HAS_VARIABLE) &&
        ry_node_small_integer(term->items[1], &number))
        return ry_term_shape(term->items[0]) * (uint64_t)number;
    if (ry_is_square_root_of_integer(term, &number))
        return ry_hash_mix(RY_HASH_SEED, (uint64_t)without_square_factors(number));
    if (term->kind != RY_NODE_PRODUCT)
        return ry_form_hash(term);
    for (size_t i = 0; i < term->count; i++)
        shape += ry_term_shape(term->items[i]);
    return shape;
}

/* What is left of 3(x + 1)/4 without its numeric factors, if that is one thing. */
static const struct ry_node *without_coefficient(const struct ry_node *term)
{
    term = ry_node_unsigned(term);
    if (term->kind == RY_NODE_QUOTIENT && ry_is_plain_real(term->items[1]))
        return without_coefficient(term->items[0]);
    if (term->kind == RY_NODE_PRODUCT && term->count == 2 && ry_is_plain_real(term->items[0]))
        return without_coefficient(term->items[1]);
    if (term->kind == RY_NODE_PRODUCT && term->count == 2 && ry_is_plain_real(term->items[1]))
        return without_coefficient(term->items[0]);
    return term;
}

static void add_terms(struct ry_shapes *shapes, const struct ry_node *node)
{
    const struct ry_node *inner = without_coefficient(node);

    if (ry_node_is_sum(inner))
        for (size_t i = 0; i < inner->count; i++)
            add_terms(shapes, inner->items[i]);
    else if (!(node->traits & RY_HAS_ELLIPSIS))
        ry_shapes_add(shapes, ry_term_shape(node));
}

bool ry_has_like_terms(const struct ry_node *sum)
{
    struct ry_shapes shapes = {.count = 0};

    add_terms(&shapes, sum);
    return shapes.has_repeat;
}

bool ry_has_like_terms_across(const struct ry_node *equation)
{
    struct ry_shapes left = {.count = 0};
    struct ry_shapes right = {.count = 0};

    add_terms(&left, equation->items[0]);
    add_terms(&right, ry_node_last(equation));
    for (size_t i = 0; i < left.count; i++)
        if (left.items[i] && ry_shapes_have(&right, left.items[i]))
            return true;
    return false;
}
