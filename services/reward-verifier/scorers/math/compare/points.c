#include "reward-verifier/scorers/math/compare/points.h"

/* The points come in stretches, each with its own purpose. */
enum {
    MODERATE_END = 18,            /* Fractions, with every pattern of signs for four variables. */
    SMALL_END = MODERATE_END + 6, /* Inside (-1, 1), where arcsin and the like live. */
    LARGE_END = SMALL_END + 6,    /* Beyond every landmark. */
    POINTS_PER_LANDMARK = 6,
    INTEGER_POINTS = 28,
    SMOOTH_POINTS = 6,
};

/* Even, so that a negative base never has a real power at a fraction; and no round number. */
static const int64_t DENOMINATOR = 2 * 509;

struct scope {
    struct ry_str name;
    const struct scope *outer;
};

static void add_variable(struct ry_points *points, struct ry_str name, const struct scope *scope)
{
    for (; scope; scope = scope->outer)
        if (ry_str_equal(scope->name, name))
            return;
    for (size_t i = 0; i < points->variable_count; i++)
        if (ry_str_equal(points->variables[i], name))
            return;
    if (points->variable_count == RY_MAX_VARIABLES)
        points->has_too_many_variables = true;
    else
        points->variables[points->variable_count++] = name;
}

static bool read_fraction(const struct ry_node *node, struct ry_fraction *fraction)
{
    int top;
    int bottom;

    if (node->kind == RY_NODE_QUOTIENT && ry_node_small_integer(node->items[0], &top) &&
        ry_node_small_integer(node->items[1], &bottom) && bottom) {
        *fraction = (struct ry_fraction){top, bottom};
        return true;
    }
    if (node->kind != RY_NODE_NUMBER || node->text.size > 9 || ry_str_ends_with(node->text, ")"))
        return false;
    *fraction = (struct ry_fraction){0, 1};
    for (size_t i = 0, point = ry_str_skip(node->text, 0, ry_is_digit); i < node->text.size; i++) {
        if (i != point)
            fraction->top = 10 * fraction->top + (node->text.data[i] - '0');
        if (i > point)
            fraction->bottom *= 10;
    }
    return true;
}

static void add_landmark(struct ry_points *points, struct ry_fraction landmark)
{
    for (size_t i = 0; i < points->landmark_count; i++)
        if (points->landmarks[i].top * landmark.bottom ==
            landmark.top * points->landmarks[i].bottom)
            return;
    if (points->landmark_count < RY_MAX_LANDMARKS)
        points->landmarks[points->landmark_count++] = landmark;
}

/* A root is among them because the root of a square is an absolute value. */
static bool may_turn(const struct ry_node *node)
{
    if (node->kind == RY_NODE_FUNCTION)
        return node->detail >= RY_FUNCTION_ABS && node->detail <= RY_FUNCTION_LCM;
    return node->kind == RY_NODE_RELATION || node->kind == RY_NODE_ROOT;
}

static void survey(struct ry_points *points, const struct ry_node *node, const struct scope *scope,
                   bool is_turning)
{
    struct scope inner = {node->text, scope};
    struct ry_fraction landmark;

    if (node->kind == RY_NODE_SYMBOL && (node->traits & RY_HAS_VARIABLE))
        add_variable(points, node->text, scope);
    if (is_turning && read_fraction(node, &landmark)) {
        add_landmark(points, landmark);
        return;
    }
    for (size_t i = 0; i < node->count; i++) {
        bool is_index = i == 1 && (node->kind == RY_NODE_ROOT || node->kind == RY_NODE_POWER);

        survey(points, node->items[i], i == 0 && ry_node_binds(node) ? &inner : scope,
               !is_index && (is_turning || (may_turn(node) && (node->traits & RY_HAS_VARIABLE))));
    }
}

void ry_points_init(struct ry_points *points, const struct ry_node *gold,
                    const struct ry_node *answer)
{
    points->variable_count = points->landmark_count = 0;
    points->has_too_many_variables = false;
    points->seed = ry_hash_mix(gold->hash, answer->hash);
    points->traits = gold->traits | answer->traits;
    if (points->traits & RY_HAS_VARIABLE) {
        survey(points, gold, NULL, false);
        survey(points, answer, NULL, false);
    }
}

void ry_points_remove(struct ry_points *points, struct ry_str variable)
{
    for (size_t i = 0; i < points->variable_count; i++)
        if (ry_str_equal(points->variables[i], variable))
            points->variables[i] = points->variables[--points->variable_count];
}

static size_t integers_start(const struct ry_points *points)
{
    return LARGE_END + POINTS_PER_LANDMARK * points->landmark_count;
}

size_t ry_points_count(const struct ry_points *points)
{
    if (!points->variable_count)
        return 1;
    return integers_start(points) + (points->traits & RY_HAS_DISCRETE ? INTEGER_POINTS : 0);
}

/* Two smooth functions that agree at a few arbitrary points agree everywhere. */
bool ry_points_is_spare(const struct ry_points *points, size_t index)
{
    return !(points->traits & RY_HAS_KINK) && index >= SMOOTH_POINTS &&
           index < integers_start(points);
}

static int64_t sign_at(size_t index, size_t variable, uint64_t random)
{
    /* Multiplying by an odd number reorders the patterns, so the first few already mix signs. */
    size_t pattern = index < 2 ? 0 : (index - 2) * 7 + 15;

    if (index >= 2 && variable >= 4)
        return random >> 63 ? -1 : 1;
    return pattern >> variable % 4 & 1 ? -1 : 1;
}

static struct ry_fraction fraction_below(int64_t limit, uint64_t random)
{
    return (struct ry_fraction){(int64_t)(random % (uint64_t)(limit * DENOMINATOR)) | 1,
                                DENOMINATOR};
}

static struct ry_fraction large_value(const struct ry_points *points, size_t step, uint64_t random)
{
    int64_t reach = 8;

    for (size_t i = 0; i < points->landmark_count; i++)
        if (points->landmarks[i].top / points->landmarks[i].bottom > reach)
            reach = points->landmarks[i].top / points->landmarks[i].bottom;
    reach *= 1 + (int64_t)step / 2;
    struct ry_fraction value = fraction_below(reach, random);

    value.top += reach * DENOMINATOR;
    return value;
}

/* On the landmark, just below it and just above; each with both signs. */
static struct ry_fraction near_landmark(const struct ry_points *points, size_t step)
{
    struct ry_fraction value = points->landmarks[step / POINTS_PER_LANDMARK];
    int64_t offset = (int64_t)(step % POINTS_PER_LANDMARK / 2) - 1;

    return (struct ry_fraction){value.top * DENOMINATOR + offset, value.bottom * DENOMINATOR};
}

/* Consecutive integers meet every residue of a small modulus. Further variables take values on
 * both sides of the first, so that n choose k is often not zero. */
static struct ry_fraction integer_value(size_t step, size_t variable, uint64_t random)
{
    int64_t first = step < 20 ? (int64_t)step - 3 : 17 + (int64_t)(random % 48);

    return (struct ry_fraction){variable ? 1 + (int64_t)(random % (step % 2 ? 6 : 24)) : first, 1};
}

static struct ry_fraction real_value(const struct ry_points *points, size_t index, size_t variable,
                                     uint64_t random)
{
    struct ry_fraction value;
    int64_t sign = index % 2 && (variable == 0 || index % 4 == 1) ? -1 : 1;

    if (index < MODERATE_END) {
        value = fraction_below(index % 3 ? 3 : 8, random);
        sign = sign_at(index, variable, random);
    } else if (index < SMALL_END) {
        value = fraction_below(1, random);
    } else if (index < LARGE_END) {
        value = large_value(points, index - SMALL_END, random);
    } else if (variable == index / 2 % points->variable_count) {
        value = near_landmark(points, index - LARGE_END);
    } else {
        value = fraction_below(4, random);
    }
    value.top *= sign;
    return value;
}

/* Beside a floor or a factorial, these letters stand for integers. */
static bool is_integer_name(struct ry_str name)
{
    return ry_is_one_of(ry_str_at(name, 0), "nmkNj") && (name.size == 1 || name.data[1] == '_');
}

void ry_points_get(const struct ry_points *points, size_t index, struct ry_point *point)
{
    point->points = points;
    for (size_t variable = 0; variable < points->variable_count; variable++) {
        uint64_t random = ry_hash_mix(ry_hash_mix(points->seed, index), variable);
        struct ry_fraction *value = &point->values[variable];

        if (index >= integers_start(points)) {
            *value = integer_value(index - integers_start(points), variable, random);
            continue;
        }
        *value = real_value(points, index, variable, random);
        if ((points->traits & RY_HAS_DISCRETE) && is_integer_name(points->variables[variable]))
            *value = (struct ry_fraction){value->top / value->bottom, 1};
    }
}
