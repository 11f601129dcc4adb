#include "common/os/governor.h"

#include "common/base/clock.h"
#include "common/os/host.h"

#include <math.h>
#include <stdint.h>

static const double SHORT_BURST = 0.05;
static const double LONG_BURST = 0.5;

/* Reading a CPU clock is a system call, so it is done no more often than this. */
static const double SAMPLE_PERIOD = 0.001;

/* Waits are cut into naps, so that a raised limit takes effect. */
static const double SHORTEST_NAP = 0.005;
static const double LONGEST_NAP = 0.1;

/* However small the limit, and whatever else uses the CPU, work goes on this often. */
static const double LONGEST_WAIT = 2;

/* A child cannot be paused in mid-row, so it may run up a longer debt. */
static const double LONGEST_FAMILY_DEBT = 120;

double ry_cpu_budget_settle(struct ry_cpu_budget *budget, double now, double cpu_seconds)
{
    double gained = budget->limit * (now - budget->time) - (cpu_seconds - budget->cpu_seconds);

    budget->credit = fmax(-budget->limit * budget->longest_debt,
                          fmin(budget->limit * budget->burst, budget->credit + gained));
    budget->time = now;
    budget->cpu_seconds = cpu_seconds;
    return fmax(0, -budget->credit / budget->limit);
}

void ry_governor_init(struct ry_governor *governor, bool shares_process)
{
    *governor = (struct ry_governor){.shares_process = shares_process,
                                     .usable_cpus = ry_host_usable_cpus(),
                                     .budget.longest_debt = LONGEST_WAIT,
                                     .family_budget.longest_debt = LONGEST_FAMILY_DEBT};
    pthread_mutex_init(&governor->lock, NULL);
}

/* Under the lock. */
static double spent_seconds(const struct ry_governor *governor, const struct ry_cpu_budget *budget)
{
    double own = governor->shares_process ? (double)governor->charged_nanoseconds / 1e9
                                          : ry_clock_seconds(CLOCK_PROCESS_CPUTIME_ID);

    return budget == &governor->family_budget ? own + governor->child_seconds : own;
}

static void limit_budget(struct ry_governor *governor, struct ry_cpu_budget *budget, double cpus,
                         double burst)
{
    budget->limit = cpus;
    budget->burst = burst;
    if (!governor->is_limited) {
        budget->credit = budget->limit * budget->burst;
        budget->time = ry_now();
        budget->cpu_seconds = spent_seconds(governor, budget);
    }
}

void ry_governor_limit(struct ry_governor *governor, double cpus, bool may_burst)
{
    pthread_mutex_lock(&governor->lock);
    limit_budget(governor, &governor->budget, cpus, may_burst ? LONG_BURST : SHORT_BURST);
    limit_budget(governor, &governor->family_budget, cpus, may_burst ? LONG_BURST : SHORT_BURST);
    governor->is_limited = cpus > 0 && cpus < governor->usable_cpus;
    pthread_mutex_unlock(&governor->lock);
}

void ry_governor_charge(struct ry_governor *governor)
{
    static _Thread_local double charged_at;
    static _Thread_local double charged_seconds;

    if (!governor->shares_process || ry_now() - charged_at < SAMPLE_PERIOD)
        return;
    double seconds = ry_clock_seconds(CLOCK_THREAD_CPUTIME_ID);

    governor->charged_nanoseconds += (uint64_t)((seconds - charged_seconds) * 1e9);
    charged_seconds = seconds;
    charged_at = ry_now();
}

/* How long work must wait; or, with `will_nap`, how much of that to sleep now. */
static double wait_due(struct ry_governor *governor, struct ry_cpu_budget *budget, bool will_nap)
{
    double nap = 0;

    ry_governor_charge(governor);
    if (!governor->is_limited)
        return 0;
    pthread_mutex_lock(&governor->lock);
    double now = ry_now();

    if (governor->is_limited && (budget->credit < 0 || now - budget->time >= SAMPLE_PERIOD))
        nap = ry_cpu_budget_settle(budget, now, spent_seconds(governor, budget));
    if (will_nap && nap > 0)
        nap = fmax(SHORTEST_NAP, fmin(LONGEST_NAP, nap));
    /* Threads that nap at the same time count once. */
    if (will_nap && nap > 0 && now + nap > governor->throttled_until) {
        governor->throttled_seconds += now + nap - fmax(now, governor->throttled_until);
        governor->throttled_until = now + nap;
    }
    pthread_mutex_unlock(&governor->lock);
    return nap;
}

bool ry_governor_is_in_debt(struct ry_governor *governor)
{
    return wait_due(governor, &governor->budget, false) > 0;
}

void ry_governor_pace(struct ry_governor *governor)
{
    double waited = 0;
    double nap;

    while (waited < LONGEST_WAIT && (nap = wait_due(governor, &governor->budget, true)) > 0) {
        ry_sleep(nap);
        waited += nap;
    }
}

void ry_governor_charge_children(struct ry_governor *governor, double total_seconds)
{
    pthread_mutex_lock(&governor->lock);
    governor->child_seconds = fmax(governor->child_seconds, total_seconds);
    pthread_mutex_unlock(&governor->lock);
}

double ry_governor_children_debt(struct ry_governor *governor)
{
    return wait_due(governor, &governor->family_budget, false);
}

bool ry_governor_children_nap(struct ry_governor *governor)
{
    double nap = wait_due(governor, &governor->family_budget, true);

    if (nap > 0)
        ry_sleep(nap);
    return nap > 0;
}

double ry_governor_cpu_seconds(struct ry_governor *governor)
{
    pthread_mutex_lock(&governor->lock);
    double seconds = spent_seconds(governor, &governor->family_budget);

    pthread_mutex_unlock(&governor->lock);
    return seconds;
}

double ry_governor_throttled_seconds(struct ry_governor *governor)
{
    pthread_mutex_lock(&governor->lock);
    double seconds = governor->throttled_seconds;

    pthread_mutex_unlock(&governor->lock);
    return seconds;
}
