#include "reward-verifier/sandbox/cpu_affinity.h"

#include "common/base/clock.h"

#include <sched.h>

/* A failure costs only latency. */
void ry_give_way(pid_t pid, double until)
{
    cpu_set_t cpus;
    size_t first = 0;

    if (until == 0 || sched_getaffinity(0, sizeof cpus, &cpus) != 0 || CPU_COUNT(&cpus) < 2)
        return;
    while (!CPU_ISSET(first, &cpus))
        first++;
    if (ry_now() < until)
        CPU_CLR(first, &cpus);
    sched_setaffinity(pid, sizeof cpus, &cpus);
}
