#include "reward-verifier/scorers/code/harness_sources.h"

#include <stddef.h>

static const char script_source[] = {
#include "services/reward-verifier/scorers/code/harness_script.py.inc"
    0};

static const char solution_source[] = {
#include "services/reward-verifier/scorers/code/harness_solution.py.inc"
    0};

static const char clock_source[] = {
#include "services/reward-verifier/scorers/code/harness_clock.py.inc"
    0};

static const char syntax_source[] = {
#include "services/reward-verifier/scorers/code/harness_syntax.py.inc"
    0};

static const char values_source[] = {
#include "services/reward-verifier/scorers/code/harness_values.py.inc"
    0};

static const char objects_source[] = {
#include "services/reward-verifier/scorers/code/harness_objects.py.inc"
    0};

static const char handles_source[] = {
#include "services/reward-verifier/scorers/code/harness_handles.py.inc"
    0};

static const char link_source[] = {
#include "services/reward-verifier/scorers/code/harness_link.py.inc"
    0};

static const char packages_source[] = {
#include "services/reward-verifier/scorers/code/harness_packages.py.inc"
    0};

static const char subjects_source[] = {
#include "services/reward-verifier/scorers/code/harness_subjects.py.inc"
    0};

static const char names_source[] = {
#include "services/reward-verifier/scorers/code/harness_names.py.inc"
    0};

static const char classes_source[] = {
#include "services/reward-verifier/scorers/code/harness_classes.py.inc"
    0};

static const char definitions_source[] = {
#include "services/reward-verifier/scorers/code/harness_definitions.py.inc"
    0};

static const char oracles_source[] = {
#include "services/reward-verifier/scorers/code/harness_oracles.py.inc"
    0};

static const char examiner_source[] = {
#include "services/reward-verifier/scorers/code/harness_examiner.py.inc"
    0};

static const char prose_source[] = {
#include "services/reward-verifier/scorers/code/harness_prose.py.inc"
    0};

static const char blocks_source[] = {
#include "services/reward-verifier/scorers/code/harness_blocks.py.inc"
    0};

static const char program_source[] = {
#include "services/reward-verifier/scorers/code/harness_program.py.inc"
    0};

static const char assembly_source[] = {
#include "services/reward-verifier/scorers/code/harness_assembly.py.inc"
    0};

static const char harness_source[] = {
#include "services/reward-verifier/scorers/code/harness.py.inc"
    0};

const struct ry_python_module ry_harness_modules[] = {
    {"harness_script", script_source},
    {"harness_solution", solution_source},
    {"harness_clock", clock_source},
    {"harness_syntax", syntax_source},
    {"harness_values", values_source},
    {"harness_objects", objects_source},
    {"harness_handles", handles_source},
    {"harness_link", link_source},
    {"harness_packages", packages_source},
    {"harness_subjects", subjects_source},
    {"harness_names", names_source},
    {"harness_classes", classes_source},
    {"harness_definitions", definitions_source},
    {"harness_oracles", oracles_source},
    {"harness_examiner", examiner_source},
    {"harness_prose", prose_source},
    {"harness_blocks", blocks_source},
    {"harness_program", program_source},
    {"harness_assembly", assembly_source},
    {"harness", harness_source},
    {NULL, NULL},
};
