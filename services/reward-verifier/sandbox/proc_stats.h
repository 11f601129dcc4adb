/* proc_stats.h: what a confined process is doing now, from /proc. */
#ifndef RY_VERIFIER_SANDBOX_PROC_STATS_H
#define RY_VERIFIER_SANDBOX_PROC_STATS_H

#include "reward-verifier/sandbox/scratch.h"

#include <sys/types.h>

enum { RY_MOST_PROGRAM_THREADS = 256 };

/* Seconds. Most runs end before the first sample. */
#define RY_SAMPLE_PERIOD 0.02

struct ry_process_sample {
    size_t threads;
    bool is_runnable; /* A thread is on a CPU, or waits for one. */
    bool awaits_disk;
};

/* Of all its threads; 0 if it is gone. */
double ry_process_cpu_seconds(pid_t pid);

/* Adds to `unlinked` the files that it removed from its scratch folder but still holds. */
struct ry_process_sample ry_sample_process(pid_t pid, const char *scratch,
                                           struct ry_disk_use *unlinked);

/* How much of the period before a sample counts as blocked, from 0 to 1. */
double ry_blocked_weight(struct ry_process_sample sample);

#endif
