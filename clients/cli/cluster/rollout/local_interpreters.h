/* local_interpreters.h: runs the python tool's code in this process's sandbox. */
#ifndef RY_CLI_ROLLOUT_LOCAL_INTERPRETERS_H
#define RY_CLI_ROLLOUT_LOCAL_INTERPRETERS_H

#include "reward-verifier/core/facilities.h"
#include "rollout-manager/tools/interpreter_source.h"

/* Borrows the facilities, which may be NULL. Zero if they have no sandbox. */
struct ry_interpreter_source ry_local_interpreters(struct ry_facilities *facilities);

#endif
