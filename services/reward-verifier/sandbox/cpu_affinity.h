/* cpu_affinity.h: keeps programs off one CPU while quick rows are coming in.
 *
 * A low priority is not enough: a thread that wakes behind a program may wait for the kernel's next
 * tick, which is several times what a whole request takes. */
#ifndef RY_VERIFIER_SANDBOX_CPU_AFFINITY_H
#define RY_VERIFIER_SANDBOX_CPU_AFFINITY_H

#include <sys/types.h>

/* Sets the CPUs of a process's main thread: all of ours, but for the first before `until`. */
void ry_give_way(pid_t pid, double until);

#endif
