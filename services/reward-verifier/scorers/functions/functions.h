/* functions.h: the facility that runs the operator's Python reward functions, each as a scorer. */
#ifndef RY_VERIFIER_FUNCTIONS_FUNCTIONS_H
#define RY_VERIFIER_FUNCTIONS_FUNCTIONS_H

#include "reward-verifier/core/facility.h"
#include "reward-verifier/core/options.h"

extern const struct ry_option ry_function_options[];
extern const struct ry_facility_type ry_functions_facility;

#endif
