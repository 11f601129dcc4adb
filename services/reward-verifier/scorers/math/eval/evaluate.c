#include "reward-verifier/scorers/math/eval/evaluate.h"

enum { NODE_WORK = 6, LARGEST_RANK_ORDER = 8, LARGEST_RANK_BITS = 256 };

static void set_pi(struct ry_eval *eval, struct ry_value *value)
{
    value->kind = RY_VALUE_BALL;
    if (ry_spend(eval, value, ry_ball_work(eval, RY_EFFORT_ARITHMETIC)))
        acb_const_pi(value->ball, eval->precision);
}

static const struct ry_value *bound_value(const struct ry_eval *eval, struct ry_str name)
{
    for (const struct ry_binding *binding = eval->bindings; binding; binding = binding->outer)
        if (ry_str_equal(binding->name, name))
            return binding->value;
    return NULL;
}

static void evaluate_symbol(struct ry_eval *eval, const struct ry_node *node,
                            struct ry_value *value)
{
    const struct ry_value *bound = bound_value(eval, node->text);

    if (bound) {
        ry_value_set(value, bound);
    } else if (node->traits & RY_HAS_VARIABLE) {
        value->kind = RY_VALUE_UNKNOWN;
    } else if (node->traits & RY_HAS_I) {
        value->kind = RY_VALUE_BALL;
        acb_onei(value->ball);
    } else if (node->traits & RY_HAS_E) {
        ry_value_set_integer(value, 1);
        ry_apply(eval, RY_FUNCTION_EXP, value);
    } else {
        set_pi(eval, value);
    }
}

static void fold(struct ry_eval *eval, const struct ry_node *node, ry_operation *operation,
                 struct ry_value *value)
{
    struct ry_value operand;

    ry_value_init(&operand);
    ry_evaluate(eval, node->items[0], value);
    for (size_t i = 1; i < node->count && value->kind != RY_VALUE_UNDEFINED; i++) {
        ry_evaluate(eval, node->items[i], &operand);
        operation(eval, value, &operand);
    }
    ry_value_clear(&operand);
}

static void take_root(struct ry_eval *eval, struct ry_value *value, const struct ry_value *index)
{
    struct ry_value exponent;

    ry_value_init(&exponent);
    ry_value_set_integer(&exponent, 1);
    ry_divide(eval, &exponent, index);
    ry_raise(eval, value, &exponent);
    ry_value_clear(&exponent);
}

static void evaluate_power(struct ry_eval *eval, const struct ry_node *node, struct ry_value *value)
{
    const struct ry_node *base = node->items[0];

    if (base->kind == RY_NODE_SYMBOL && (base->traits & RY_HAS_E) &&
        !bound_value(eval, base->text)) {
        ry_evaluate(eval, node->items[1], value);
        ry_apply(eval, RY_FUNCTION_EXP, value);
    } else {
        fold(eval, node, ry_raise, value);
    }
}

static void evaluate_degrees(struct ry_eval *eval, const struct ry_node *node,
                             struct ry_value *value)
{
    struct ry_value pi;

    ry_evaluate(eval, node->items[0], value);
    if (eval->conventions.ignores_degrees)
        return;
    ry_value_init(&pi);
    set_pi(eval, &pi);
    ry_apply_integer(eval, ry_divide, value, 180);
    ry_multiply_value(eval, value, &pi);
    ry_value_clear(&pi);
}

static void evaluate_rank(struct ry_eval *eval, const struct ry_node *matrix,
                          struct ry_value *value)
{
    slong columns = matrix->kind == RY_NODE_MATRIX ? matrix->detail : 0;
    slong rows = columns ? (slong)matrix->count / columns : 0;
    fmpq_mat_t entries;

    if (!rows || rows > LARGEST_RANK_ORDER || columns > LARGEST_RANK_ORDER ||
        !ry_spend(eval, value, 400 * rows * rows * columns)) {
        value->kind = RY_VALUE_UNKNOWN;
        return;
    }
    fmpq_mat_init(entries, rows, columns);
    value->kind = RY_VALUE_EXACT;
    for (slong i = 0; i < rows * columns && value->kind == RY_VALUE_EXACT; i++) {
        ry_evaluate(eval, matrix->items[i], value);
        if (value->kind == RY_VALUE_EXACT && ry_exact_bits(value->exact) <= LARGEST_RANK_BITS)
            fmpq_set(fmpq_mat_entry(entries, i / columns, i % columns), value->exact);
        else
            value->kind = RY_VALUE_UNKNOWN;
    }
    if (value->kind == RY_VALUE_EXACT)
        ry_value_set_integer(value, fmpq_mat_rref(entries, entries));
    fmpq_mat_clear(entries);
}

static void evaluate_function(struct ry_eval *eval, const struct ry_node *node,
                              enum ry_function function, struct ry_value *value)
{
    struct ry_conventions outer = eval->conventions;
    struct ry_value operand;

    if (function == RY_FUNCTION_RANK) {
        evaluate_rank(eval, node->items[0], value);
        return;
    }
    /* The mark may be left off an answer, but sin 70 is not sin 70°. */
    eval->conventions.ignores_degrees = eval->conventions.ignores_percent = false;
    ry_value_init(&operand);
    ry_evaluate(eval, node->items[0], value);
    if (node->count == 1)
        ry_apply(eval, function, value);
    for (size_t i = 1; i < node->count; i++) {
        ry_evaluate(eval, node->items[i], &operand);
        ry_apply_pair(eval, function, value, &operand);
    }
    ry_value_clear(&operand);
    eval->conventions = outer;
}

/* An unknown function stands for one fixed rational function of its arguments, chosen by its name.
 * It has no symmetry, and is not linear. */
static void evaluate_unknown_function(struct ry_eval *eval, const struct ry_node *node,
                                      struct ry_value *value)
{
    uint64_t seed = ry_hash_text(RY_HASH_SEED, node->text);
    struct ry_value argument;

    ry_value_init(&argument);
    ry_value_set_integer(value, 0);
    for (size_t i = 0; i < node->count; i++) {
        seed = ry_hash_mix(seed, i);
        ry_evaluate(eval, node->items[i], &argument);
        ry_apply_integer(eval, ry_multiply_value, &argument, 1009 + (slong)(seed % 1000));
        ry_add(eval, value, &argument);
        ry_apply_integer(eval, ry_add, value, 100003 + (slong)(seed >> 48));
        ry_apply_integer(eval, ry_divide, value, 65537);
        ry_apply_integer(eval, ry_raise, value, 2);
    }
    ry_value_clear(&argument);
}

static void evaluate_call(struct ry_eval *eval, const struct ry_node *node, struct ry_value *value)
{
    int n = 0;
    int k = 0;
    bool is_pair = node->count == 2;
    bool are_counts = is_pair && ry_node_small_integer(node->items[0], &n) &&
                      ry_node_small_integer(node->items[1], &k) && n >= k;

    if (ry_str_is(node->text, "C") && (are_counts || (is_pair && (node->traits & RY_HAS_VARIABLE))))
        evaluate_function(eval, node, RY_FUNCTION_BINOMIAL, value);
    else if (are_counts && (ry_str_is(node->text, "P") || ry_str_is(node->text, "A")))
        evaluate_function(eval, node, RY_FUNCTION_PERMUTATIONS, value);
    else
        evaluate_unknown_function(eval, node, value);
}

static void evaluate_compound(struct ry_eval *eval, const struct ry_node *node,
                              struct ry_value *value)
{
    switch (node->kind) {
    case RY_NODE_SUM:
        fold(eval, node, ry_add, value);
        break;
    case RY_NODE_PRODUCT:
        fold(eval, node, ry_multiply_value, value);
        break;
    case RY_NODE_QUOTIENT:
        fold(eval, node, ry_divide, value);
        break;
    case RY_NODE_ROOT:
        fold(eval, node, take_root, value);
        break;
    case RY_NODE_RATIO:
        if (node->count == 2 && node->detail != RY_RATIO_ONLY_TIME)
            fold(eval, node, ry_divide, value);
        else
            value->kind = RY_VALUE_UNDEFINED;
        break;
    case RY_NODE_NEGATION:
        ry_evaluate(eval, node->items[0], value);
        ry_negate(value);
        break;
    case RY_NODE_PERCENT:
        ry_evaluate(eval, node->items[0], value);
        if (!eval->conventions.ignores_percent)
            ry_apply_integer(eval, ry_divide, value, 100);
        break;
    case RY_NODE_FUNCTION:
        evaluate_function(eval, node, (enum ry_function)node->detail, value);
        break;
    case RY_NODE_INFINITY:
        ry_value_set_integer(value, 1);
        value->kind = RY_VALUE_INFINITE;
        break;
    default:
        value->kind = RY_VALUE_UNKNOWN;
    }
}

void ry_evaluate(struct ry_eval *eval, const struct ry_node *node, struct ry_value *value)
{
    typedef void evaluator(struct ry_eval *, const struct ry_node *, struct ry_value *);
    static evaluator *const of_kind[RY_NODE_CHOICE + 1] = {
        [RY_NODE_NUMBER] = ry_evaluate_literal,
        [RY_NODE_NUMERAL] = ry_evaluate_literal,
        [RY_NODE_SYMBOL] = evaluate_symbol,
        [RY_NODE_POWER] = evaluate_power,
        [RY_NODE_CALL] = evaluate_call,
        [RY_NODE_DEGREES] = evaluate_degrees,
        [RY_NODE_CASES] = ry_evaluate_cases,
        [RY_NODE_SERIES_SUM] = ry_evaluate_series,
        [RY_NODE_SERIES_PRODUCT] = ry_evaluate_series,
        [RY_NODE_INTEGRAL] = ry_evaluate_integral,
        [RY_NODE_LIMIT] = ry_evaluate_limit,
        [RY_NODE_DERIVATIVE] = ry_evaluate_derivative,
    };

    if (ry_spend(eval, value, NODE_WORK))
        (of_kind[node->kind] ? of_kind[node->kind] : evaluate_compound)(eval, node, value);
}
