/* watch.h: collects the output of a run's processes, until all have exited or a limit is met. */
#ifndef RY_SANDBOX_WATCH_H
#define RY_SANDBOX_WATCH_H

#include "reward-verifier/sandbox/python/interpreter.h"
#include "reward-verifier/sandbox/scratch.h"

enum ry_run_stream { RY_RUN_OUTPUT, RY_RUN_ERRORS, RY_RUN_REPORT, RY_RUN_TROUBLE, RY_RUN_STREAMS };

/* Whoever fills it in closes its files and frees its buffers. */
struct ry_run_monitor {
    const struct ry_sandbox_job *job;
    const char *scratch;
    struct ry_disk_use most_disk;
    _Atomic uint64_t *cpu_microseconds; /* A total, which grows as the run goes on. */
    const _Atomic double *gives_way_until;
    pid_t pids[RY_MOST_FORKS]; /* The program's, and then any examiner's. */
    size_t process_count;
    int pidfds[RY_MOST_FORKS]; /* Each becomes -1 when its process has exited. */
    int pipes[RY_RUN_STREAMS]; /* They do not block. Each becomes -1 at its end. */

    struct ry_buffer streams[RY_RUN_STREAMS];
    enum ry_sandbox_ending limit; /* The first that was met, or else RY_SANDBOX_EXITED. */
    double cpu_seconds;           /* What has been added to the total. */
    double blocked_seconds;
};

/* The CPU time that a process cannot exceed and go on. An examiner has an allowance of its own,
 * and the more of it that it uses, the more the program's process gets for its half of the link. */
double ry_run_monitor_most_cpu(const struct ry_sandbox_job *job, bool is_examiner);

/* Keeps a program off one CPU while quick rows are coming in: its main thread gets all of ours, but
 * for the first before `until`. A low priority is not enough: a thread that wakes behind a program
 * may wait for the kernel's next tick, which is several times what a whole request takes. */
void ry_give_way(pid_t pid, double until);

void ry_run_monitor_until_end(struct ry_run_monitor *watch);

/* Once the processes are gone: takes the rest of their output, and checks the limits again. */
void ry_run_monitor_finish(struct ry_run_monitor *watch, const struct ry_fork_ending *endings);

#endif
