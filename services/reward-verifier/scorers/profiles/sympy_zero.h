/* sympy_zero.h: whether SymPy would simplify an expression to 0, told by evaluating it. */
#ifndef RY_VERIFIER_PROFILES_SYMPY_ZERO_H
#define RY_VERIFIER_PROFILES_SYMPY_ZERO_H

#include "reward-verifier/scorers/math/compare/compare.h"

/* The expression is in small letters, as SymPy's parser reads it with implicit multiplication, and
 * with ^ for a power too. RY_EQUAL if it is zero; RY_DIFFERENT also if it cannot be read. Takes
 * what it spends from `work_left`. ry_compare_release_thread frees what it leaves. */
enum ry_outcome ry_sympy_is_zero(struct ry_str expression, int64_t *work_left);

#endif
