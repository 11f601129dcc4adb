#include "reward-verifier/scorers/math/compare/undone.h"

#include "reward-verifier/scorers/math/compare/order.h"
#include "reward-verifier/scorers/math/tree/form.h"
#include "reward-verifier/scorers/math/tree/like_terms.h"
#include "reward-verifier/scorers/math/tree/numbers.h"

enum {
    LEAST_LONG_NUMBER = 1000000,
    WORK_FOR_SHORT_VALUE = RY_WORK_BUDGET / 64,
};

/* A constant built from numbers, roots and i. */
static bool is_algebraic(const struct ry_node *node)
{
    if (node->kind == RY_NODE_SYMBOL)
        return ry_str_is(node->text, "i");
    for (size_t i = 0; i < node->count; i++)
        if (!is_algebraic(node->items[i]))
            return false;
    return node->kind <= RY_NODE_ROOT;
}

static bool is_surd(const struct ry_node *node)
{
    return (node->traits & (RY_HAS_I | RY_HAS_KINK)) && is_algebraic(node);
}

/* The factors above and below a fraction bar. */
struct factors {
    struct ry_shapes bases;
    struct ry_shapes sums[2];
    size_t numbers[2];
    size_t roots[2];
    size_t sums_of_surds[2];
};

static void add_factors(struct factors *factors, const struct ry_node *node, bool is_below)
{
    int number;

    node = ry_without_marks(ry_node_unsigned(node));
    if (node->kind == RY_NODE_PRODUCT || node->kind == RY_NODE_QUOTIENT) {
        for (size_t i = 0; i < node->count; i++)
            add_factors(factors, node->items[i], is_below != (node->kind == RY_NODE_QUOTIENT && i));
    } else if (ry_is_plain_real(node)) {
        factors->numbers[is_below] += !ry_str_is(node->text, "1");
    } else if (ry_is_square_root_of_integer(node, &number)) {
        factors->roots[is_below]++;
    } else if (ry_node_is_sum(node) && is_surd(node)) {
        factors->sums_of_surds[is_below]++;
    } else if (ry_node_is_sum(node)) {
        /* (x - 1)(x - 1) is factored, and (x - 1)/(x - 1) is not cancelled. */
        factors->bases.has_repeat |= ry_shapes_have(&factors->sums[!is_below], ry_form_hash(node));
        ry_shapes_add(&factors->sums[is_below], ry_form_hash(node));
    } else if (node->kind != RY_NODE_ELLIPSIS &&
               !ry_node_is_function(node, RY_FUNCTION_FACTORIAL)) {
        bool has_fixed_exponent = node->kind == RY_NODE_POWER && ry_is_plain_real(node->items[1]);

        ry_shapes_add(&factors->bases, ry_form_hash(has_fixed_exponent ? node->items[0] : node));
    }
}

static unsigned undone_in_product(const struct ry_node *node)
{
    struct factors factors = {.numbers = {0}};
    size_t coefficients = 0;
    unsigned undone = 0;

    add_factors(&factors, node, false);
    for (size_t i = 0; node->kind == RY_NODE_PRODUCT && i < node->count; i++)
        coefficients += ry_is_plain_real(node->items[i]) && !ry_str_is(node->items[i]->text, "1");
    /* Physics keeps the numbers of 1/(4πε) · q/(2a) apart. */
    if (coefficients > 1 ||
        (!(node->traits & RY_HAS_VARIABLE) && (factors.numbers[0] > 1 || factors.numbers[1] > 1)))
        undone |= RY_UNDONE_ARITHMETIC;
    for (size_t side = 0; side < 2; side++)
        if (factors.roots[side] > 1 || factors.sums_of_surds[side] > 1)
            undone |= RY_UNDONE_SURDS;
    return undone | (factors.bases.has_repeat ? RY_UNDONE_LIKE_FACTORS : 0);
}

static unsigned undone_in_power(const struct ry_node *power)
{
    const struct ry_node *base = power->items[0];
    int exponent;

    if (!ry_node_small_integer(ry_node_unsigned(power->items[1]), &exponent) || exponent < 2)
        return 0;
    if (base->kind == RY_NODE_POWER && ry_node_small_integer(base->items[1], &exponent))
        return RY_UNDONE_LIKE_FACTORS;
    return is_surd(base) ? RY_UNDONE_SURDS : 0;
}

static unsigned family_of(const struct ry_node *function)
{
    if (function->detail <= RY_FUNCTION_ACSC)
        return RY_UNDONE_CIRCULAR;
    return function->detail <= RY_FUNCTION_LOG ? RY_UNDONE_LOGARITHM : RY_UNDONE_FUNCTION;
}

/* Whether the node is a way to write a rational that has few enough digits to be written out. */
static bool has_short_value(struct ry_comparison *comparison, const struct ry_node *node)
{
    int64_t work_left = WORK_FOR_SHORT_VALUE;
    struct ry_comparison brief = *comparison;
    fmpq_t value;

    if (*comparison->work_left < work_left)
        return false;
    brief.work_left = &work_left;
    fmpq_init(value);
    bool is_short = ry_rational_value(&brief, node, value);

    *comparison->work_left -= WORK_FOR_SHORT_VALUE - work_left;
    fmpq_abs(value, value);
    is_short = is_short && fmpz_cmp_ui(fmpq_numref(value), LEAST_LONG_NUMBER) < 0 &&
               fmpz_cmp_ui(fmpq_denref(value), LEAST_LONG_NUMBER) < 0;
    fmpq_clear(value);
    return is_short;
}

static unsigned undone_by_kind(const struct ry_node *node)
{
    switch (node->kind) {
    case RY_NODE_SUM:
        return ry_has_like_terms(node) ? RY_UNDONE_LIKE_TERMS : 0;
    case RY_NODE_PRODUCT:
    case RY_NODE_QUOTIENT:
        return undone_in_product(node);
    case RY_NODE_POWER:
        return undone_in_power(node);
    case RY_NODE_FUNCTION:
        if (node->detail >= RY_FUNCTION_DETERMINANT)
            return RY_UNDONE_MATRIX;
        return (node->traits & RY_HAS_VARIABLE) || node->detail == RY_FUNCTION_EXP ||
                       node->detail == RY_FUNCTION_CONGRUENCE
                   ? 0
                   : family_of(node);
    case RY_NODE_SERIES_SUM:
    case RY_NODE_SERIES_PRODUCT:
        return RY_UNDONE_SERIES;
    case RY_NODE_INTEGRAL:
        return RY_UNDONE_INTEGRAL;
    case RY_NODE_LIMIT:
        return RY_UNDONE_LIMIT;
    case RY_NODE_DERIVATIVE:
        return RY_UNDONE_DERIVATIVE;
    default:
        return 0;
    }
}

unsigned ry_undone_in(struct ry_comparison *comparison, const struct ry_node *node)
{
    int exponent;

    if (!node->count || ry_is_plain_number(node) || ry_is_power_of_ten(node, &exponent) ||
        !ry_charge(comparison, node->size))
        return 0;
    /* The x³/3! of a Taylor polynomial is how it is meant to be written. */
    if (node->kind == RY_NODE_QUOTIENT &&
        ry_node_is_function(node->items[1], RY_FUNCTION_FACTORIAL) &&
        !node->items[1]->items[0]->count &&
        ((node->items[0]->traits & RY_HAS_VARIABLE) || ry_str_is(node->items[0]->text, "1")))
        return ry_undone_in(comparison, node->items[0]);
    unsigned undone =
        undone_by_kind(node) | (node->traits & RY_HAS_MATRIX_OPERATION ? RY_UNDONE_MATRIX : 0);
    bool is_operation = node->kind <= RY_NODE_CALL && node->kind != RY_NODE_NEGATION &&
                        !ry_node_is_function(node, RY_FUNCTION_CONGRUENCE);

    if (is_operation && !(node->traits & RY_HAS_VARIABLE) && has_short_value(comparison, node))
        undone |= RY_UNDONE_ARITHMETIC;
    for (size_t i = 0; i < node->count; i++)
        undone |= ry_undone_in(comparison, node->items[i]);
    return undone;
}

static unsigned families_in(const struct ry_node *node)
{
    unsigned families = node->kind == RY_NODE_FUNCTION ? family_of(node) : 0;

    /* 2^x is e^(x ln 2), and e^(iθ) is cos θ + i sin θ. */
    if (ry_str_is(node->text, "e") ||
        (node->kind == RY_NODE_POWER && (node->items[1]->traits & RY_HAS_VARIABLE)))
        families |= RY_UNDONE_LOGARITHM;
    if (node->kind == RY_NODE_POWER && (node->items[1]->traits & RY_HAS_I))
        families |= RY_UNDONE_CIRCULAR;
    for (size_t i = 0; i < node->count; i++)
        families |= families_in(node->items[i]);
    return families;
}

unsigned ry_undone_allowed_by(struct ry_comparison *comparison, const struct ry_node *gold)
{
    return ry_undone_in(comparison, gold) | families_in(gold);
}

const char *ry_undone_reason(unsigned flags)
{
    static const char *const reasons[] = {
        "a sum or product is left unevaluated",
        "an integral is left unevaluated",
        "a limit is left unevaluated",
        "a derivative is left unevaluated",
        "an operation on matrices or vectors is left undone",
        "arithmetic on numbers is left undone",
        "like terms are not collected",
        "like factors are not combined",
        "roots or complex numbers are not multiplied out",
        "a trigonometric function is left unevaluated",
        "a logarithm is left unevaluated",
        "a function is left unevaluated",
    };

    return flags ? reasons[__builtin_ctz(flags)] : NULL;
}
