/* governor.h: keeps a service to its CPU limit, by making its threads wait between pieces of work.
 * It needs no cgroup and no privilege. Safe from any thread.
 *
 * Child processes get what the service's own threads leave, so quick work never waits for them. */
#ifndef RY_OS_GOVERNOR_H
#define RY_OS_GOVERNOR_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* A token bucket of CPU seconds. */
struct ry_cpu_budget {
    double limit;        /* CPUs. */
    double burst;        /* The most credit, as seconds at the limit. */
    double longest_debt; /* Likewise. More is forgiven. */
    double credit;
    double time;
    double cpu_seconds;
};

/* Settles the account up to `now`, and returns how long work must wait. */
double ry_cpu_budget_settle(struct ry_cpu_budget *budget, double now, double cpu_seconds);

struct ry_governor {
    bool shares_process; /* Then only what its own threads charge counts, not the whole process. */
    double usable_cpus;
    atomic_bool is_limited;
    atomic_uint_least64_t charged_nanoseconds;

    pthread_mutex_t lock;
    struct ry_cpu_budget budget;
    struct ry_cpu_budget family_budget; /* With the children's work too. */
    double child_seconds;
    double throttled_seconds;
    double throttled_until;
};

/* Starts without a limit. */
void ry_governor_init(struct ry_governor *governor, bool shares_process);

/* `may_burst` allows a longer run above the limit after an idle spell. */
void ry_governor_limit(struct ry_governor *governor, double cpus, bool may_burst);

/* Counts the calling thread's work so far. A thread charges only one governor. */
void ry_governor_charge(struct ry_governor *governor);

/* Both charge too. The first says whether the second would wait. */
bool ry_governor_is_in_debt(struct ry_governor *governor);
void ry_governor_pace(struct ry_governor *governor);

/* Takes the children's CPU seconds since the start. */
void ry_governor_charge_children(struct ry_governor *governor, double total_seconds);

/* How long children must rest for the family to be within the limit. */
double ry_governor_children_debt(struct ry_governor *governor);

/* Sleeps off a part of that. False if there was none. */
bool ry_governor_children_nap(struct ry_governor *governor);

/* Totals since the start, with the children's. */
double ry_governor_cpu_seconds(struct ry_governor *governor);
double ry_governor_throttled_seconds(struct ry_governor *governor);

#endif
