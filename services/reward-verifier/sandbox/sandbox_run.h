/* sandbox_run.h: one job on one interpreter, from making its folder to removing it. */
#ifndef RY_VERIFIER_SANDBOX_SANDBOX_RUN_H
#define RY_VERIFIER_SANDBOX_SANDBOX_RUN_H

#include "reward-verifier/sandbox/confinement.h"
#include "reward-verifier/sandbox/sandbox.h"

struct ry_sandbox_run {
    struct ry_interpreter *interpreter;
    const struct ry_sandbox_job *job; /* Its paths have been checked. */
    bool is_self_test;                /* In place of the harness. */
    struct ry_confinement *confinement;
};

/* It stops the interpreter if that is not fit for another run. */
bool ry_sandbox_run_job(const struct ry_sandbox_run *run, struct ry_arena *arena,
                        struct ry_sandbox_outcome *outcome, struct ry_error *error);

#endif
