/* test_run.h: runs a program against one test, in a process of its own, and judges the outcome. */
#ifndef RY_VERIFIER_CODE_TEST_RUN_H
#define RY_VERIFIER_CODE_TEST_RUN_H

#include "reward-verifier/sandbox/sandbox.h"
#include "reward-verifier/scorers/code/blocks.h"
#include "reward-verifier/scorers/code/suite.h"

/* It borrows everything. */
struct ry_test_run {
    struct ry_sandbox *sandbox;
    const struct ry_suite *suite;
    struct ry_str code;
    struct ry_str prompt;   /* Empty unless it may be code. */
    struct ry_str preamble; /* What of the prompt runs before code that does not continue it. */

    double cpu_seconds;
    double memory_bytes;
    double tolerance;
    bool follows_verl;
};

enum ry_test_verdict {
    RY_TEST_PASSED,
    RY_TEST_FAILED,
    RY_TEST_NOT_RUN,     /* The sandbox failed. */
    RY_TEST_CANNOT_PASS, /* Nor can it pass any other test. */
    RY_TEST_ERROR,       /* The test or the sandbox is at fault. */
};

/* Sets the run's code and preamble, which borrow from `blocks` and `arena`. Nothing of the
 * response is run for this, so no test has a say in which blocks count. Unless it passed, `why` is
 * set. */
enum ry_test_verdict ry_test_run_assemble(struct ry_test_run *run,
                                          const struct ry_code_blocks *blocks,
                                          struct ry_arena *arena, struct ry_error *why);

/* Unless it passed, `why` is set. Nothing in `scratch` is needed afterwards. */
enum ry_test_verdict ry_test_run_one(const struct ry_test_run *run, size_t index,
                                     struct ry_arena *scratch, struct ry_error *why,
                                     struct ry_buffer *explanation);

#endif
