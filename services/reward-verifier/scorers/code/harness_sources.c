#include "reward-verifier/scorers/code/harness_sources.h"

#include <stddef.h>

/* clang-format off */
const struct ry_python_module ry_harness_modules[] = {
    {"harness_script", (const char[]){
#include "services/reward-verifier/scorers/code/harness_script.py.inc"
    0}},
    {"harness_solution", (const char[]){
#include "services/reward-verifier/scorers/code/harness_solution.py.inc"
    0}},
    {"harness_clock", (const char[]){
#include "services/reward-verifier/scorers/code/harness_clock.py.inc"
    0}},
    {"harness_syntax", (const char[]){
#include "services/reward-verifier/scorers/code/harness_syntax.py.inc"
    0}},
    {"harness_values", (const char[]){
#include "services/reward-verifier/scorers/code/harness_values.py.inc"
    0}},
    {"harness_objects", (const char[]){
#include "services/reward-verifier/scorers/code/harness_objects.py.inc"
    0}},
    {"harness_handles", (const char[]){
#include "services/reward-verifier/scorers/code/harness_handles.py.inc"
    0}},
    {"harness_link", (const char[]){
#include "services/reward-verifier/scorers/code/harness_link.py.inc"
    0}},
    {"harness_packages", (const char[]){
#include "services/reward-verifier/scorers/code/harness_packages.py.inc"
    0}},
    {"harness_subjects", (const char[]){
#include "services/reward-verifier/scorers/code/harness_subjects.py.inc"
    0}},
    {"harness_names", (const char[]){
#include "services/reward-verifier/scorers/code/harness_names.py.inc"
    0}},
    {"harness_classes", (const char[]){
#include "services/reward-verifier/scorers/code/harness_classes.py.inc"
    0}},
    {"harness_definitions", (const char[]){
#include "services/reward-verifier/scorers/code/harness_definitions.py.inc"
    0}},
    {"harness_oracles", (const char[]){
#include "services/reward-verifier/scorers/code/harness_oracles.py.inc"
    0}},
    {"harness_examiner", (const char[]){
#include "services/reward-verifier/scorers/code/harness_examiner.py.inc"
    0}},
    {"harness_prose", (const char[]){
#include "services/reward-verifier/scorers/code/harness_prose.py.inc"
    0}},
    {"harness_blocks", (const char[]){
#include "services/reward-verifier/scorers/code/harness_blocks.py.inc"
    0}},
    {"harness_program", (const char[]){
#include "services/reward-verifier/scorers/code/harness_program.py.inc"
    0}},
    {"harness_assembly", (const char[]){
#include "services/reward-verifier/scorers/code/harness_assembly.py.inc"
    0}},
    {"harness", (const char[]){
#include "services/reward-verifier/scorers/code/harness.py.inc"
    0}},
    {0},
};
/* clang-format on */
