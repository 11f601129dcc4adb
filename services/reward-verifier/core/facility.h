/* facility.h: what a costly scorer needs and all its threads share: a sandbox, Python workers, a
 * judge. Each serves one lane, whose semaphore bounds the threads that score with it at once. */
#ifndef RY_VERIFIER_CORE_FACILITY_H
#define RY_VERIFIER_CORE_FACILITY_H

#include "common/scoring/facility_settings.h"
#include "common/scoring/lane.h"

struct ry_scorer;

/* The part of a quota that a facility may use. */
struct ry_allowance {
    unsigned cpus;
    double memory_bytes; /* For child processes; 0 for no bound. */
};

/* Totals since the start, and the present state. */
struct ry_facility_report {
    double child_cpu_seconds;
    uint64_t failures;   /* Rows on which it hung, crashed or could not be reached. */
    double failure_rate; /* The share of its latest calls that failed. */
    struct ry_error last_failure;
    struct ry_error trouble; /* Why it cannot score now, or often fails; empty if all is well. */
};

/* Between the start and the stop, all is safe from any thread. */
struct ry_facility_type {
    enum ry_lane lane;
    bool (*is_wanted)(const struct ry_facility_settings *settings);

    /* Borrows the settings until the stop. Returns its state, or NULL. */
    void *(*start)(const struct ry_facility_settings *settings, struct ry_error *error);

    /* Returns how many rows it may score at once, from 1. It is called before the first row, and
     * again at every heartbeat. */
    unsigned (*resize)(void *state, struct ry_allowance allowance);

    /* Fills in a zeroed report. It is called often, and must not wait. */
    void (*report)(void *state, struct ry_facility_report *report);

    /* Optional. Until then, as ry_now, quick rows have a CPU to themselves. It must not wait. */
    void (*give_way)(void *state, double until);

    /* Optional: the scorers that the operator named, which it owns. */
    const struct ry_scorer *(*scorers)(void *state, size_t *count);

    /* After the last row. Leaves no process and no file. */
    void (*stop)(void *state);
};

#endif
