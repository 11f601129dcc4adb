/* launcher.h: leases a job's episodes over REST, runs an agent for each, and reports how it ended.
 * One thread of its own does all of that. */
#ifndef RY_CLI_CLUSTER_ROLLOUT_AGENTS_LAUNCHER_H
#define RY_CLI_CLUSTER_ROLLOUT_AGENTS_LAUNCHER_H

#include "clients/cli/cluster/rollout/agents/flags.h"

#include <jansson.h>

struct ry_launcher;

/* Everything is borrowed until the stop. */
struct ry_launcher_config {
    const struct ry_agent_flags *agent;
    const char *job;
    const char *url;
    const char *local_token; /* Of a gateway in this process. NULL for a manager. */
};

/* NULL on failure. */
struct ry_launcher *ry_launcher_start(const struct ry_launcher_config *config,
                                      struct ry_error *error);

/* Takes the job's latest status, and gives it back; or NULL, if the launcher has given up on a job
 * that needs it. Either argument may be NULL. */
json_t *ry_launcher_check(struct ry_launcher *launcher, json_t *status, struct ry_error *error);

/* Ends every agent, which takes a few seconds at most, and frees it. Accepts NULL. */
void ry_launcher_stop(struct ry_launcher *launcher);

#endif
