#include "reward-verifier/code/harness_sources.h"

#include <stddef.h>

static const char script[] = {
#include "services/reward-verifier/code/harness_script.py.inc"
    0};

static const char harness[] = {
#include "services/reward-verifier/code/harness.py.inc"
    0};

const struct ry_python_module ry_harness_modules[] = {
    {"harness_script", script},
    {"harness", harness},
    {NULL, NULL},
};
