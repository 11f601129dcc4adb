/* The Python that every sandbox interpreter loads before it forks. The build makes each entry. */
#include "reward-verifier/sandbox/python/interpreter.h"

/* clang-format off */
const struct ry_python_module ry_sandbox_harness[] = {
#include "services/reward-verifier/scorers/code/harness_script.py.module"
#include "services/reward-verifier/scorers/code/harness_solution.py.module"
#include "services/reward-verifier/scorers/code/harness_clock.py.module"
#include "services/reward-verifier/scorers/code/harness_syntax.py.module"
#include "services/reward-verifier/scorers/code/harness_values.py.module"
#include "services/reward-verifier/scorers/code/harness_objects.py.module"
#include "services/reward-verifier/scorers/code/harness_handles.py.module"
#include "services/reward-verifier/scorers/code/harness_link.py.module"
#include "services/reward-verifier/scorers/code/harness_packages.py.module"
#include "services/reward-verifier/scorers/code/harness_subjects.py.module"
#include "services/reward-verifier/scorers/code/harness_names.py.module"
#include "services/reward-verifier/scorers/code/harness_classes.py.module"
#include "services/reward-verifier/scorers/code/harness_definitions.py.module"
#include "services/reward-verifier/scorers/code/harness_oracles.py.module"
#include "services/reward-verifier/scorers/code/harness_examiner.py.module"
#include "services/reward-verifier/scorers/code/harness_prose.py.module"
#include "services/reward-verifier/scorers/code/harness_blocks.py.module"
#include "services/reward-verifier/scorers/code/harness_program.py.module"
#include "services/reward-verifier/scorers/code/harness_assembly.py.module"
#include "services/reward-verifier/scorers/code/harness.py.module"
    {0},
};
/* clang-format on */
