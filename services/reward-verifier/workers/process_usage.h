/* process_usage.h: what a process and its descendants use, from /proc. */
#ifndef RY_VERIFIER_WORKERS_PROCESS_USAGE_H
#define RY_VERIFIER_WORKERS_PROCESS_USAGE_H

#include <stdbool.h>
#include <sys/types.h>

struct ry_process_usage {
    double resident_bytes;         /* Without mapped files, which workers share. */
    double descendant_cpu_seconds; /* Of the living, and of those that were waited for. */
};

/* Zeros for a process that is gone. */
struct ry_process_usage ry_process_usage(pid_t root);

/* Whether a thread of the process or of a descendant is on a CPU, or waits for one. */
bool ry_process_is_runnable(pid_t root);

/* The letter that ps shows; that of a zombie if the thread has gone. */
char ry_thread_state(pid_t pid, long thread);

#endif
