/* Linear algebra on trees. Entries stay expressions, so they are evaluated like any other. */
#include "reward-verifier/scorers/math/tree/rewrite.h"

enum {
    MAX_COFACTOR_ORDER = 6,
    MAX_MATRIX_POWER = 8,
    MAX_ENTRIES = 1024,
    MAX_BUILT_ENTRIES = 20000
};

struct expansion {
    struct ry_arena *arena;
    size_t entries_left; /* Bounds the work. */
};

static bool is_array(const struct ry_node *node)
{
    return node->kind == RY_NODE_MATRIX || node->kind == RY_NODE_BRACKETS;
}

/* A tuple counts as a column. */
static size_t columns_of(const struct ry_node *array)
{
    return array->kind == RY_NODE_MATRIX ? (size_t)array->detail : 1;
}

static size_t rows_of(const struct ry_node *array)
{
    return array->count / columns_of(array);
}

static bool is_square(const struct ry_node *array)
{
    return rows_of(array) == columns_of(array);
}

static bool is_vector(const struct ry_node *array)
{
    return rows_of(array) == 1 || columns_of(array) == 1;
}

static const struct ry_node *entry(const struct ry_node *array, size_t row, size_t column)
{
    return array->items[row * columns_of(array) + column];
}

static bool add(struct expansion *work, struct ry_nodes *nodes, const struct ry_node *node)
{
    work->entries_left -= work->entries_left > 0;
    ry_nodes_add(work->arena, nodes, work->entries_left ? node : NULL);
    return !nodes->is_spoiled;
}

static const struct ry_node *shaped_like(struct expansion *work, const struct ry_node *array,
                                         const struct ry_nodes *entries)
{
    if (entries->is_spoiled)
        return NULL;
    return ry_node_new(work->arena, array->kind, array->detail, array->text, entries->items,
                       entries->count);
}

/* A common sign or denominator leaves a plain number plain: (2, 3)/7 is (2/7, 3/7). */
static const struct ry_node *scaled_entry(struct ry_arena *arena, const struct ry_node *value,
                                          enum ry_node_kind kind, const struct ry_node *scalar)
{
    if (scalar->kind == RY_NODE_NEGATION)
        return ry_unary(arena, RY_NODE_NEGATION, 0,
                        scaled_entry(arena, value, kind, scalar->items[0]));
    if (ry_str_is(scalar->text, "1"))
        return value;
    if (kind == RY_NODE_PRODUCT && scalar->kind == RY_NODE_QUOTIENT &&
        ry_str_is(scalar->items[0]->text, "1"))
        return ry_binary(arena, RY_NODE_QUOTIENT, 0, value, scalar->items[1]);
    return ry_binary(arena, kind, 0, value, scalar);
}

/* `kind` is a product or a quotient. */
static const struct ry_node *scaled(struct expansion *work, const struct ry_node *array,
                                    enum ry_node_kind kind, const struct ry_node *scalar)
{
    struct ry_nodes entries = {0};

    if (!array || !scalar || !ry_node_is_scalar(scalar))
        return NULL;
    for (size_t i = 0; i < array->count; i++)
        if (!add(work, &entries, scaled_entry(work->arena, array->items[i], kind, scalar)))
            return NULL;
    return shaped_like(work, array, &entries);
}

static const struct ry_node *matrix_sum(struct expansion *work, const struct ry_node *sum)
{
    const struct ry_node *first = sum->items[0];
    struct ry_nodes entries = {0};

    for (size_t term = 0; term < sum->count; term++)
        if (!is_array(sum->items[term]) || sum->items[term]->count != first->count ||
            columns_of(sum->items[term]) != columns_of(first))
            return NULL;
    for (size_t i = 0; i < first->count; i++) {
        struct ry_nodes terms = {0};

        for (size_t term = 0; term < sum->count; term++)
            add(work, &terms, sum->items[term]->items[i]);
        add(work, &entries, ry_node_of(work->arena, RY_NODE_SUM, 0, &terms));
    }
    return shaped_like(work, first, &entries);
}

/* The sum of a[i] * b[i * stride]. */
static const struct ry_node *inner_product(struct expansion *work, const struct ry_node *const *a,
                                           const struct ry_node *const *b, size_t stride,
                                           size_t count)
{
    struct ry_nodes terms = {0};

    for (size_t i = 0; i < count; i++)
        if (!add(work, &terms, ry_multiply(work->arena, a[i], b[i * stride])))
            return NULL;
    return ry_node_of(work->arena, RY_NODE_SUM, 0, &terms);
}

static const struct ry_node *matrix_product(struct expansion *work, const struct ry_node *a,
                                            const struct ry_node *b)
{
    struct ry_nodes entries = {0};
    size_t inner = columns_of(a);

    if (inner != rows_of(b))
        return NULL;
    for (size_t row = 0; row < rows_of(a); row++)
        for (size_t column = 0; column < columns_of(b); column++)
            if (!add(work, &entries,
                     inner_product(work, a->items + row * inner, b->items + column, columns_of(b),
                                   inner)))
                return NULL;
    return entries.count == 1
               ? entries.items[0]
               : ry_node_of(work->arena, RY_NODE_MATRIX, (int)columns_of(b), &entries);
}

static const struct ry_node *cross_product(struct expansion *work, const struct ry_node *a,
                                           const struct ry_node *b)
{
    struct ry_arena *arena = work->arena;
    struct ry_nodes entries = {0};

    for (size_t i = 1; i <= 3; i++)
        add(work, &entries,
            ry_subtract(arena, ry_multiply(arena, a->items[i % 3], b->items[(i + 1) % 3]),
                        ry_multiply(arena, a->items[(i + 1) % 3], b->items[i % 3])));
    return shaped_like(work, a, &entries);
}

/* The tree no longer shows the operation, but its writer has still left it undone. */
static const struct ry_node *as_result(struct expansion *work, const struct ry_node *result)
{
    return ry_with_trait(work->arena, result, RY_HAS_MATRIX_OPERATION);
}

static const struct ry_node *multiply(struct expansion *work, const struct ry_node *a,
                                      const struct ry_node *b, int form)
{
    if (!is_array(a) && !is_array(b))
        return ry_multiply(work->arena, a, b);
    if (!is_array(a) || !is_array(b))
        return scaled(work, is_array(a) ? a : b, RY_NODE_PRODUCT, is_array(a) ? b : a);
    bool are_like_vectors = is_vector(a) && a->count == b->count && columns_of(a) == columns_of(b);

    if (are_like_vectors && form == RY_PRODUCT_DOT)
        return as_result(work, inner_product(work, a->items, b->items, 1, a->count));
    if (are_like_vectors && form == RY_PRODUCT_CROSS && a->count == 3)
        return as_result(work, cross_product(work, a, b));
    return as_result(work, matrix_product(work, a, b));
}

static const struct ry_node *transposed(struct expansion *work, const struct ry_node *array)
{
    struct ry_nodes entries = {0};

    if (array->kind == RY_NODE_BRACKETS)
        return array;
    for (size_t column = 0; column < columns_of(array); column++)
        for (size_t row = 0; row < rows_of(array); row++)
            add(work, &entries, entry(array, row, column));
    return ry_node_of(work->arena, RY_NODE_MATRIX, (int)rows_of(array), &entries);
}

/* The determinant of the rows and columns whose bits are set, by expansion along the first row. */
static const struct ry_node *minor(struct expansion *work, const struct ry_node *matrix,
                                   unsigned rows, unsigned columns)
{
    struct ry_nodes terms = {0};

    if (!rows)
        return ry_integer(work->arena, 1);
    for (unsigned left = columns; left; left &= left - 1) {
        unsigned column = (unsigned)__builtin_ctz(left);
        const struct ry_node *term = entry(matrix, (size_t)__builtin_ctz(rows), column);

        if (rows & (rows - 1))
            term = ry_multiply(work->arena, term,
                               minor(work, matrix, rows & (rows - 1), columns & ~(1U << column)));
        if (!add(work, &terms,
                 terms.count % 2 ? ry_unary(work->arena, RY_NODE_NEGATION, 0, term) : term))
            return NULL;
    }
    return ry_node_of(work->arena, RY_NODE_SUM, 0, &terms);
}

static const struct ry_node *determinant(struct expansion *work, const struct ry_node *matrix)
{
    if (!is_square(matrix) || rows_of(matrix) > MAX_COFACTOR_ORDER)
        return NULL;
    unsigned all = (1U << rows_of(matrix)) - 1;

    return minor(work, matrix, all, all);
}

static const struct ry_node *inverse(struct expansion *work, const struct ry_node *matrix)
{
    const struct ry_node *divisor = determinant(work, matrix);
    struct ry_nodes adjugate = {0};
    size_t order = rows_of(matrix);

    for (size_t i = 0; divisor && i < matrix->count; i++) {
        unsigned all = (1U << order) - 1;
        const struct ry_node *cofactor =
            minor(work, matrix, all & ~(1U << i % order), all & ~(1U << i / order));
        bool is_odd = (i % order + i / order) % 2;

        add(work, &adjugate,
            is_odd ? ry_unary(work->arena, RY_NODE_NEGATION, 0, cofactor) : cofactor);
    }
    return divisor ? scaled(work, shaped_like(work, matrix, &adjugate), RY_NODE_QUOTIENT, divisor)
                   : NULL;
}

static const struct ry_node *matrix_power(struct expansion *work, const struct ry_node *base,
                                          const struct ry_node *exponent)
{
    int times;

    if (exponent->kind == RY_NODE_SYMBOL && ry_str_equal_nocase(exponent->text, RY_STR("T")))
        /* A row with a T is the usual way to write a column. */
        return is_vector(base) ? transposed(work, base) : as_result(work, transposed(work, base));
    if (!is_square(base) || base->count == 1 ||
        !ry_node_small_integer(ry_node_unsigned(exponent), &times) || times == 0 ||
        times > MAX_MATRIX_POWER)
        return NULL;
    const struct ry_node *factor = exponent->kind == RY_NODE_NEGATION ? inverse(work, base) : base;
    const struct ry_node *power = factor;

    while (power && --times)
        power = matrix_product(work, power, factor);
    return as_result(work, power);
}

static const struct ry_node *norm(struct expansion *work, const struct ry_node *array)
{
    struct ry_nodes sizes = {0};

    for (size_t i = 0; i < array->count; i++)
        add(work, &sizes,
            ry_unary(work->arena, RY_NODE_FUNCTION, RY_FUNCTION_ABS, array->items[i]));
    if (sizes.is_spoiled)
        return NULL;
    return ry_binary(work->arena, RY_NODE_ROOT, 0,
                     inner_product(work, sizes.items, sizes.items, 1, sizes.count),
                     ry_integer(work->arena, 2));
}

static const struct ry_node *trace(struct expansion *work, const struct ry_node *matrix)
{
    struct ry_nodes terms = {0};

    if (!is_square(matrix))
        return NULL;
    for (size_t i = 0; i < rows_of(matrix); i++)
        add(work, &terms, entry(matrix, i, i));
    return ry_node_of(work->arena, RY_NODE_SUM, 0, &terms);
}

static const struct ry_node *diagonal(struct expansion *work, const struct ry_node *call)
{
    const struct ry_node *zero = ry_integer(work->arena, 0);
    struct ry_nodes entries = {0};

    if (call->count * call->count > MAX_ENTRIES)
        return NULL;
    for (size_t row = 0; row < call->count; row++)
        for (size_t column = 0; column < call->count; column++)
            add(work, &entries, row == column ? call->items[row] : zero);
    return ry_node_of(work->arena, RY_NODE_MATRIX, (int)call->count, &entries);
}

static const struct ry_node *matrix_function(struct expansion *work, const struct ry_node *call)
{
    const struct ry_node *array = call->items[0];

    if (call->count != 1)
        return NULL;
    switch (call->detail) {
    case RY_FUNCTION_ABS:
        return is_vector(array) ? norm(work, array) : determinant(work, array);
    case RY_FUNCTION_DETERMINANT:
        return determinant(work, array);
    case RY_FUNCTION_NORM:
        return norm(work, array);
    case RY_FUNCTION_TRACE:
        return trace(work, array);
    default:
        return NULL;
    }
}

/* NULL where the operation has no meaning for these operands. */
static const struct ry_node *carry_out(struct expansion *work, const struct ry_node *node)
{
    const struct ry_node *first = node->items[0];

    if (ry_node_is_function(node, RY_FUNCTION_DIAGONAL))
        return diagonal(work, node);
    if (node->kind == RY_NODE_PRODUCT) {
        bool has_array = is_array(first);

        for (size_t i = 1; first && i < node->count; i++) {
            has_array |= is_array(node->items[i]);
            first = multiply(work, first, node->items[i], node->detail);
        }
        return has_array ? first : NULL;
    }
    if (!is_array(first))
        return NULL;
    switch (node->kind) {
    case RY_NODE_SUM:
        return matrix_sum(work, node);
    case RY_NODE_NEGATION:
        /* A pair may be an interval that is taken from a set: R - (0, 1). */
        if (first->kind == RY_NODE_BRACKETS && first->count == 2)
            return NULL;
        return scaled(work, first, RY_NODE_PRODUCT, ry_integer(work->arena, -1));
    case RY_NODE_QUOTIENT:
        return scaled(work, first, RY_NODE_QUOTIENT, node->items[1]);
    case RY_NODE_POWER:
        return matrix_power(work, first, node->items[1]);
    case RY_NODE_FUNCTION:
        return as_result(work, matrix_function(work, node));
    default:
        return NULL;
    }
}

static const struct ry_node *expand(const struct ry_node *node, void *context)
{
    struct expansion *work = context;

    if (!(node->traits & RY_HAS_ARRAY))
        return node;
    node = ry_map_items(work->arena, node, expand, work);
    const struct ry_node *result = node && node->count ? carry_out(work, node) : NULL;

    if (result && (node->traits & RY_HAS_MATRIX_OPERATION))
        return as_result(work, result);
    return result ? result : node;
}

const struct ry_node *ry_expand_matrices(struct ry_arena *arena, const struct ry_node *node)
{
    return node ? expand(node, &(struct expansion){arena, MAX_BUILT_ENTRIES}) : NULL;
}
