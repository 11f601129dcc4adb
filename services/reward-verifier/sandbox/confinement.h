/* confinement.h: what all of a sandbox's processes share, whether they run one job or a session. */
#ifndef RY_VERIFIER_SANDBOX_CONFINEMENT_H
#define RY_VERIFIER_SANDBOX_CONFINEMENT_H

#include "common/scoring/facility_settings.h"
#include "reward-verifier/sandbox/python/interpreter.h"

struct ry_confinement {
    const struct ry_facility_settings *settings;
    struct ry_buffer syscall_filter;
    int landlock_version;
    _Atomic uint64_t cpu_microseconds; /* A total, to which every process adds. */
    _Atomic double gives_way_until;
};

/* The caller sets `settings`, and frees the filter. Fails where the kernel cannot confine. */
bool ry_confinement_prepare(struct ry_confinement *confinement, struct ry_error *error);

/* Fails if the interpreter's forks could read a path that is private. */
bool ry_confinement_start_interpreter(const struct ry_confinement *confinement,
                                      const struct ry_python_module *harness,
                                      struct ry_interpreter *interpreter, struct ry_error *error);

#endif
