#include "reward-verifier/sandbox/sandbox.h"

#include "reward-verifier/sandbox/sandbox_run.h"
#include "reward-verifier/sandbox/scratch.h"
#include "reward-verifier/sandbox/sessions/pool.h"

#include <pthread.h>
#include <stdlib.h>

struct slot {
    struct ry_interpreter interpreter;
    bool is_taken;
};

struct ry_sandbox {
    struct ry_confinement confinement;
    struct ry_session_pool *sessions;
    _Atomic uint64_t failures;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    double memory_allowed, memory_taken;
    size_t running;
    uint64_t arrivals, admissions; /* Runs go in turn, so that a large one is not starved. */
    struct ry_error trouble;
    struct slot slots[RY_MOST_LANE_WORKERS];
};

static bool has_room(const struct ry_sandbox *sandbox, double memory)
{
    double taken = sandbox->memory_taken + ry_session_pool_memory(sandbox->sessions);

    return !sandbox->running ||
           (sandbox->running < RY_COUNT(sandbox->slots) &&
            (sandbox->memory_allowed == 0 || taken + memory <= sandbox->memory_allowed));
}

/* The lowest that is free, so that interpreters start only as they are needed. */
static struct slot *take_slot(struct ry_sandbox *sandbox, double memory)
{
    struct slot *slot = sandbox->slots;

    pthread_mutex_lock(&sandbox->lock);
    uint64_t turn = sandbox->arrivals++;

    while (turn != sandbox->admissions || !has_room(sandbox, memory))
        pthread_cond_wait(&sandbox->changed, &sandbox->lock);
    sandbox->admissions++;
    sandbox->running++;
    sandbox->memory_taken += memory;
    while (slot->is_taken)
        slot++;
    slot->is_taken = true;
    pthread_cond_broadcast(&sandbox->changed);
    pthread_mutex_unlock(&sandbox->lock);
    return slot;
}

static void release_slot(struct ry_sandbox *sandbox, struct slot *slot, double memory)
{
    pthread_mutex_lock(&sandbox->lock);
    slot->is_taken = false;
    sandbox->running--;
    sandbox->memory_taken = sandbox->running ? sandbox->memory_taken - memory : 0;
    pthread_cond_broadcast(&sandbox->changed);
    pthread_mutex_unlock(&sandbox->lock);
}

/* An interpreter that cannot start is trouble for every row, until one does. */
static bool have_interpreter(struct ry_sandbox *sandbox, struct ry_interpreter *interpreter,
                             struct ry_error *error)
{
    if (interpreter->child.pid)
        return true;
    bool ok = ry_confinement_start_interpreter(&sandbox->confinement, ry_sandbox_harness,
                                               interpreter, error);

    pthread_mutex_lock(&sandbox->lock);
    sandbox->trouble = ok ? (struct ry_error){0} : *error;
    pthread_mutex_unlock(&sandbox->lock);
    return ok;
}

static bool attempt(struct ry_sandbox *sandbox, struct ry_sandbox_run run, struct ry_arena *arena,
                    struct ry_sandbox_outcome *outcome, struct ry_error *error)
{
    if (!have_interpreter(sandbox, run.interpreter, error))
        return false;
    double before = run.interpreter->cpu_seconds;

    run.confinement = &sandbox->confinement;
    bool ok = ry_sandbox_run_job(&run, arena, outcome, error);

    if (run.interpreter->cpu_seconds > before)
        sandbox->confinement.cpu_microseconds +=
            (uint64_t)((run.interpreter->cpu_seconds - before) * 1e6);
    return ok;
}

static bool check_limits(const struct ry_facility_settings *settings,
                         const struct ry_sandbox_job *job, struct ry_error *error)
{
    if (!(job->cpu_seconds > 0 && job->memory_bytes > 0))
        return ry_fail(error, "a program's limits on time and memory must be above 0");
    if (job->cpu_seconds > settings->code_max_time)
        return ry_fail(error, "a time limit of %g s is above the %g s of --code-max-time",
                       job->cpu_seconds, settings->code_max_time);
    if (job->memory_bytes > settings->code_max_memory)
        return ry_fail(error, "a memory limit of %g MiB is above the %g MiB of --code-max-memory",
                       job->memory_bytes / (1 << 20), settings->code_max_memory / (1 << 20));
    return true;
}

bool ry_sandbox_run(struct ry_sandbox *sandbox, const struct ry_sandbox_job *job,
                    struct ry_arena *arena, struct ry_sandbox_outcome *outcome,
                    struct ry_error *error)
{
    if (!check_limits(sandbox->confinement.settings, job, error) ||
        !ry_scratch_check_paths(job, error))
        return false;
    double memory = job->memory_bytes * (job->examiner.size ? 2 : 1);
    struct slot *slot = take_slot(sandbox, memory);
    struct ry_sandbox_run run = {.interpreter = &slot->interpreter, .job = job};
    bool was_warm = slot->interpreter.child.pid;
    bool ok = attempt(sandbox, run, arena, outcome, error);

    /* It may have been killed, or its folder cleared away, since its last run. */
    if (!ok && was_warm)
        ok = attempt(sandbox, run, arena, outcome, error);
    if (ok && outcome->ending == RY_SANDBOX_KILLED)
        ok = ry_fail(error, "the run was killed from outside, perhaps for lack of memory");
    if (!ok)
        sandbox->failures++;
    release_slot(sandbox, slot, memory);
    return ok;
}

struct ry_session_pool *ry_sandbox_sessions(struct ry_sandbox *sandbox)
{
    return sandbox ? sandbox->sessions : NULL;
}

static bool test_self(struct ry_sandbox *sandbox, struct ry_error *error)
{
    struct ry_sandbox_job job = {.cpu_seconds = 10, .memory_bytes = 1 << 28, .output_bytes = 4096};
    struct ry_sandbox_run run = {&sandbox->slots[0].interpreter, &job, .is_self_test = true};
    struct ry_sandbox_outcome outcome;
    struct ry_arena arena = {0};
    bool ok = attempt(sandbox, run, &arena, &outcome, error);

    if (ok && (outcome.ending != RY_SANDBOX_EXITED || outcome.code))
        ok = ry_fail(error, "its self-test ended with %s %d",
                     outcome.ending == RY_SANDBOX_SIGNALLED ? "signal" : "code", outcome.code);
    ry_arena_free(&arena);
    return ok;
}

static void stop(void *state)
{
    struct ry_sandbox *sandbox = state;

    ry_session_pool_free(sandbox->sessions);
    for (size_t i = 0; i < RY_COUNT(sandbox->slots); i++)
        ry_interpreter_stop(&sandbox->slots[i].interpreter);
    ry_buffer_free(&sandbox->confinement.syscall_filter);
    pthread_cond_destroy(&sandbox->changed);
    pthread_mutex_destroy(&sandbox->lock);
    free(sandbox);
}

static void *start(const struct ry_facility_settings *settings, struct ry_error *error)
{
    struct ry_sandbox *sandbox = ry_allocate(sizeof *sandbox, error);
    struct ry_error cause;

    if (!sandbox)
        return NULL;
    sandbox->confinement.settings = settings;
    pthread_mutex_init(&sandbox->lock, NULL);
    pthread_cond_init(&sandbox->changed, NULL);
    if (ry_confinement_prepare(&sandbox->confinement, &cause) &&
        (sandbox->sessions = ry_session_pool_new(&sandbox->confinement, &cause)) &&
        test_self(sandbox, &cause))
        return sandbox;
    ry_fail(error, "--allow-code cannot start its sandbox: %s", cause.message);
    stop(sandbox);
    return NULL;
}

static bool is_wanted(const struct ry_facility_settings *settings)
{
    return settings->allows_code;
}

static unsigned resize(void *state, struct ry_allowance allowance)
{
    struct ry_sandbox *sandbox = state;
    unsigned stated = sandbox->confinement.settings->code_workers;
    unsigned workers = stated ? stated : allowance.cpus;

    ry_session_pool_resize(sandbox->sessions, workers, allowance.memory_bytes);
    pthread_mutex_lock(&sandbox->lock);
    sandbox->memory_allowed = allowance.memory_bytes;
    pthread_cond_broadcast(&sandbox->changed);
    pthread_mutex_unlock(&sandbox->lock);
    return workers;
}

static void give_way(void *state, double until)
{
    ((struct ry_sandbox *)state)->confinement.gives_way_until = until;
}

static void report(void *state, struct ry_facility_report *totals)
{
    struct ry_sandbox *sandbox = state;

    totals->child_cpu_seconds = (double)sandbox->confinement.cpu_microseconds / 1e6;
    totals->failures = sandbox->failures;
    pthread_mutex_lock(&sandbox->lock);
    totals->trouble = sandbox->trouble;
    pthread_mutex_unlock(&sandbox->lock);
}

const struct ry_facility_type ry_sandbox_facility = {
    .lane = RY_LANE_CODE,
    .is_wanted = is_wanted,
    .start = start,
    .resize = resize,
    .report = report,
    .give_way = give_way,
    .stop = stop,
};
