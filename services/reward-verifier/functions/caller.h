/* caller.h: scores rows with one function, and makes the control calls that blame.h asks for. Safe
 * from any thread. */
#ifndef RY_FUNCTIONS_CALLER_H
#define RY_FUNCTIONS_CALLER_H

#include "reward-verifier/functions/workers.h"

struct ry_caller;

/* Borrows `workers` and `name`. NULL on failure. */
struct ry_caller *ry_caller_new(struct ry_reward_workers *workers, size_t function,
                                const char *name, double timeout, struct ry_error *error);

/* The result's text lives in `arena`. An undecided one has the reward 0. */
struct ry_result ry_caller_score(struct ry_caller *caller, const struct ry_row *row,
                                 struct ry_arena *arena);

/* Adds its failures, and its trouble if the report has none. */
void ry_caller_report(struct ry_caller *caller, struct ry_facility_report *report);

/* Accepts NULL. */
void ry_caller_free(struct ry_caller *caller);

#endif
