/* sandbox.h: runs an untrusted Python program, confined, in a fork of a warm interpreter. It knows
 * nothing of tests or rewards: the harness does, which every interpreter loads before it forks. */
#ifndef RY_VERIFIER_SANDBOX_H
#define RY_VERIFIER_SANDBOX_H

#include "common/base/arena.h"
#include "reward-verifier/core/facility.h"

struct ry_sandbox;

struct ry_sandbox_file {
    struct ry_str path; /* Relative, and within the scratch folder. */
    struct ry_str bytes;
};

/* The harness's run_program(argument: bytes, report: int, link: int | None) -> int is called in one
 * confined process, and its result is the exit code. With an examiner, run_examiner(argument:
 * bytes, report: int, link: int) -> int is called in a second one, which the first can neither
 * read, trace nor signal. `link` is then a socket between the two, only the examiner's `report` is
 * kept, and the run ends when both have. */
struct ry_sandbox_job {
    struct ry_str program;
    struct ry_str examiner; /* Empty for none. */
    struct ry_str input;    /* The program's standard input. */
    const struct ry_sandbox_file *files;
    size_t file_count;
    const struct ry_str *fetched_paths;
    size_t fetched_count;

    double cpu_seconds;     /* The program's. watch.h says what an examiner adds. */
    double harness_seconds; /* Allowed on top, for the harness's work in the program's process. */
    double memory_bytes;    /* For each process. */
    size_t output_bytes;    /* For each of the three streams. */
};

enum ry_sandbox_ending {
    RY_SANDBOX_EXITED,
    RY_SANDBOX_SIGNALLED,
    RY_SANDBOX_OUT_OF_CPU,
    RY_SANDBOX_OUT_OF_WALL_TIME, /* It slept or was blocked. Waiting for a CPU does not count. */
    RY_SANDBOX_OUT_OF_MEMORY,    /* More often an allocation fails, which the harness sees. */
    RY_SANDBOX_OUT_OF_OUTPUT,    /* On a stream, or in the scratch folder. */
    RY_SANDBOX_KILLED,           /* From outside. ry_sandbox_run fails in place of giving this. */
};

/* A limit that either process met; or else how the program ended. */
struct ry_sandbox_outcome {
    enum ry_sandbox_ending ending;
    int code; /* The exit code, or the signal. */
    double cpu_seconds;
    struct ry_str output; /* These two are the program's. */
    struct ry_str errors;
    struct ry_str report;
    const struct ry_sandbox_file *fetched; /* Those that exist. */
    size_t fetched_count;
};

/* The outcome borrows from `arena`. It fails only for what is not the program's fault. The caller
 * is inside the lane's semaphore. */
bool ry_sandbox_run(struct ry_sandbox *sandbox, const struct ry_sandbox_job *job,
                    struct ry_arena *arena, struct ry_sandbox_outcome *outcome,
                    struct ry_error *error);

/* The pool of sessions/pool.h, which the sandbox owns. NULL for NULL. */
struct ry_session_pool *ry_sandbox_sessions(struct ry_sandbox *sandbox);

/* Its state is a struct ry_sandbox. It does not start where the kernel cannot confine a program. */
extern const struct ry_facility_type ry_sandbox_facility;

#endif
