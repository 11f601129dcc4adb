/* lifeline.h: has the kernel kill a process group when this process ends, even by SIGKILL. Unlike
 * PR_SET_PDEATHSIG, it reaches grandchildren, and outlasts the calling thread. */
#ifndef RY_OS_LIFELINE_H
#define RY_OS_LIFELINE_H

#include <stdbool.h>
#include <sys/types.h>

struct ry_lifeline {
    int ends[2];
};

/* On failure errno tells why, and the cut is still due. */
bool ry_lifeline_tie(struct ry_lifeline *lifeline, pid_t group);

/* Kills what is left of the group. Harmless when repeated. */
void ry_lifeline_cut(struct ry_lifeline *lifeline);

#endif
