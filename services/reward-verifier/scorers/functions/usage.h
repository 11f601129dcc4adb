/* usage.h: what a process and its descendants use, from /proc. */
#ifndef RY_VERIFIER_FUNCTIONS_USAGE_H
#define RY_VERIFIER_FUNCTIONS_USAGE_H

#include <stdbool.h>
#include <sys/types.h>

struct ry_tree_usage {
    double resident_bytes;         /* Without mapped files, which workers share. */
    double descendant_cpu_seconds; /* Of the living, and of those that were waited for. */
};

/* Zeros for a process that is gone. */
struct ry_tree_usage ry_tree_usage(pid_t root);

/* Whether any of their threads is on a CPU, or waits for one. */
bool ry_tree_is_runnable(pid_t root);

#endif
