/* process.h: one Python process that runs reward_worker.py. One thread uses it at a time. */
#ifndef RY_VERIFIER_FUNCTIONS_PROCESS_H
#define RY_VERIFIER_FUNCTIONS_PROCESS_H

#include "common/os/lifeline.h"
#include "reward-verifier/scorers/functions/protocol.h"
#include "reward-verifier/workers/child.h"

#include <stdatomic.h>

struct ry_reward_process {
    struct ry_child child;
    struct ry_lifeline lifeline;
    clockid_t cpu_clock;
};

/* Its whole process group dies with this process, however that ends. */
bool ry_reward_process_start(struct ry_reward_process *process, const char *python,
                             struct ry_error *error);

/* After a crash or a hang, for which it gives no `failure`, the process must be stopped. Setting
 * `gives_up` ends the wait as a hang. Waiting for a CPU does not count towards the timeout. */
struct ry_function_call ry_reward_process_ask(struct ry_reward_process *process,
                                              struct ry_str request, double timeout,
                                              const atomic_bool *gives_up, struct ry_arena *arena);

/* Whether an idle one has ended, or spoken out of turn. */
bool ry_reward_process_is_lost(const struct ry_reward_process *process);

/* Without its descendants. Safe from any thread until the stop. */
double ry_reward_process_cpu_seconds(const struct ry_reward_process *process);

/* Tells an idle one to exit, without waiting. */
void ry_reward_process_dismiss(struct ry_reward_process *process);

/* As ry_child_stop, but not to be repeated. */
int ry_reward_process_stop(struct ry_reward_process *process, double grace);

#endif
