/* arb.h: Arb's headers, which FLINT 3 moved into its own directory. */
#ifndef RY_VERIFIER_MATH_EVAL_ARB_H
#define RY_VERIFIER_MATH_EVAL_ARB_H

/* FLINT's types are arrays of one structure. After a use of such a structure's first member, GCC
 * takes that member's size for the whole and reports overruns that are none. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wstringop-overflow"
#pragma GCC diagnostic ignored "-Wstringop-overread"
#endif

#include <gmp.h>

#include <flint/flint.h>
#include <flint/fmpq.h>
#include <flint/fmpq_mat.h>
#include <flint/fmpz.h>
#include <flint/ulong_extras.h>

#if __FLINT_VERSION >= 3
#include <flint/acb.h>
#include <flint/acb_calc.h>
#include <flint/acb_poly.h>
#include <flint/arb.h>
#else
#include <acb.h>
#include <acb_calc.h>
#include <acb_poly.h>
#include <arb.h>
#endif

#endif
