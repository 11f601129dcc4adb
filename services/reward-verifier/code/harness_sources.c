#include "reward-verifier/code/harness_sources.h"

#include <stddef.h>

static const char script_source[] = {
#include "services/reward-verifier/code/harness_script.py.inc"
    0};

static const char solution_source[] = {
#include "services/reward-verifier/code/harness_solution.py.inc"
    0};

static const char values_source[] = {
#include "services/reward-verifier/code/harness_values.py.inc"
    0};

static const char handles_source[] = {
#include "services/reward-verifier/code/harness_handles.py.inc"
    0};

static const char link_source[] = {
#include "services/reward-verifier/code/harness_link.py.inc"
    0};

static const char definitions_source[] = {
#include "services/reward-verifier/code/harness_definitions.py.inc"
    0};

static const char examiner_source[] = {
#include "services/reward-verifier/code/harness_examiner.py.inc"
    0};

static const char harness_source[] = {
#include "services/reward-verifier/code/harness.py.inc"
    0};

const struct ry_python_module ry_harness_modules[] = {
    {"harness_script", script_source},
    {"harness_solution", solution_source},
    {"harness_values", values_source},
    {"harness_handles", handles_source},
    {"harness_link", link_source},
    {"harness_definitions", definitions_source},
    {"harness_examiner", examiner_source},
    {"harness", harness_source},
    {NULL, NULL},
};
