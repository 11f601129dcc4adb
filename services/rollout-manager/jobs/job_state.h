/* job_state.h: the states of every kind of job. */
#ifndef RY_MANAGER_JOBS_JOB_STATE_H
#define RY_MANAGER_JOBS_JOB_STATE_H

/* These numbers are stored. */
enum ry_job_state {
    RY_JOB_RUNNING = 0,
    RY_JOB_DONE = 1,
    RY_JOB_FAILED = 2,
    RY_JOB_CANCELLED = 3,
    RY_JOB_QUEUED = 4,
    RY_JOB_STATE_COUNT,
};

static inline const char *ry_job_state_name(enum ry_job_state state)
{
    static const char *const names[] = {"running", "done", "failed", "cancelled", "queued"};

    return names[state];
}

#endif
