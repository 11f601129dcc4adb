/* undone.h: the kinds of work that a formula leaves to its reader. */
#ifndef RY_VERIFIER_MATH_COMPARE_UNDONE_H
#define RY_VERIFIER_MATH_COMPARE_UNDONE_H

#include "reward-verifier/scorers/math/compare/comparison.h"

/* From this many digits on, a closed form such as 2^40 is as finished as the number. */
enum { RY_LONG_NUMBER_DIGITS = 7 };

enum ry_undone {
    RY_UNDONE_SERIES = 1 << 0,
    RY_UNDONE_INTEGRAL = 1 << 1,
    RY_UNDONE_LIMIT = 1 << 2,
    RY_UNDONE_DERIVATIVE = 1 << 3,
    RY_UNDONE_MATRIX = 1 << 4,
    RY_UNDONE_ARITHMETIC = 1 << 5,
    RY_UNDONE_LIKE_TERMS = 1 << 6,
    RY_UNDONE_LIKE_FACTORS = 1 << 7,
    RY_UNDONE_SURDS = 1 << 8,      /* (1 + √2)² */
    RY_UNDONE_CIRCULAR = 1 << 9,   /* These three are functions of constants: cos(π/6). */
    RY_UNDONE_LOGARITHM = 1 << 10, /* Also the hyperbolic functions. */
    RY_UNDONE_FUNCTION = 1 << 11,  /* Any other. */
    RY_UNDONE_OPERATORS = RY_UNDONE_ARITHMETIC - 1,
    RY_UNDONE_FUNCTIONS = RY_UNDONE_CIRCULAR | RY_UNDONE_LOGARITHM | RY_UNDONE_FUNCTION,
};

/* The enum ry_undone flags of all that the tree leaves undone. */
unsigned ry_undone_in(struct ry_comparison *comparison, const struct ry_node *node);

/* The flags that an answer may have beside this gold: its own, and the functions that it shows to
 * have no simpler value. */
unsigned ry_undone_allowed_by(struct ry_comparison *comparison, const struct ry_node *gold);

/* A static reason for the first of the flags; NULL for none. */
const char *ry_undone_reason(unsigned flags);

#endif
