/* workers.h: the pool of processes that call the reward functions. Safe from any thread.
 *
 * Each is a new interpreter, which imports a function when it first needs it. None is forked from
 * another, as an import may start threads or open connections. */
#ifndef RY_VERIFIER_FUNCTIONS_WORKERS_H
#define RY_VERIFIER_FUNCTIONS_WORKERS_H

#include "reward-verifier/core/facility.h"
#include "reward-verifier/scorers/functions/protocol.h"

struct ry_reward_workers;

/* Borrows its arguments until the stop, and loads each function in the background. NULL on
 * failure. */
struct ry_reward_workers *ry_reward_workers_start(const struct ry_function_list *functions,
                                                  const struct ry_facility_settings *settings,
                                                  struct ry_error *error);

/* `request` is from ry_function_call_write. The wait for a worker is not part of the call's time.
 */
struct ry_function_call ry_reward_workers_call(struct ry_reward_workers *workers, size_t function,
                                               struct ry_str request, struct ry_arena *arena);

/* Returns how many calls fit at once. */
unsigned ry_reward_workers_resize(struct ry_reward_workers *workers, struct ry_allowance allowance);

/* Sets the CPU time, and the trouble if a function will not load. */
void ry_reward_workers_report(struct ry_reward_workers *workers, struct ry_facility_report *report);

/* After the last call. Accepts NULL. */
void ry_reward_workers_stop(struct ry_reward_workers *workers);

#endif
