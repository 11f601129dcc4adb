/* harness_sources.h: the Python that every sandbox interpreter loads before it forks. */
#ifndef RY_VERIFIER_CODE_HARNESS_SOURCES_H
#define RY_VERIFIER_CODE_HARNESS_SOURCES_H

#include "reward-verifier/sandbox/python/interpreter.h"

extern const struct ry_python_module ry_harness_modules[];

#endif
