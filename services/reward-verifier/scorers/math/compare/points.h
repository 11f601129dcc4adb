/* points.h: the values at which two expressions in variables are tried. They depend on the pair
 * alone, so a verdict is the same everywhere, and no answer can be fitted to them in advance. */
#ifndef RY_VERIFIER_MATH_COMPARE_POINTS_H
#define RY_VERIFIER_MATH_COMPARE_POINTS_H

#include "reward-verifier/scorers/math/tree/node.h"

enum { RY_MAX_VARIABLES = 32, RY_MAX_LANDMARKS = 8, RY_LEAST_AGREEING_POINTS = 3 };

struct ry_fraction {
    int64_t top;
    int64_t bottom;
};

struct ry_points {
    struct ry_str variables[RY_MAX_VARIABLES];
    size_t variable_count;
    bool has_too_many_variables;

    /* Numbers in the pair, where an absolute value or a case is likely to turn. */
    struct ry_fraction landmarks[RY_MAX_LANDMARKS];
    size_t landmark_count;

    uint64_t seed;
    uint32_t traits;
};

struct ry_point {
    const struct ry_points *points;
    struct ry_fraction values[RY_MAX_VARIABLES];
};

void ry_points_init(struct ry_points *points, const struct ry_node *gold,
                    const struct ry_node *answer);

/* Treats a variable as bound, so that it gets no value. */
void ry_points_remove(struct ry_points *points, struct ry_str variable);

size_t ry_points_count(const struct ry_points *points);

/* Whether the point is needed only while too few others could be computed. */
bool ry_points_is_spare(const struct ry_points *points, size_t index);

void ry_points_get(const struct ry_points *points, size_t index, struct ry_point *point);

#endif
