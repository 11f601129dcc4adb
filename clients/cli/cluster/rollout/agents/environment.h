/* environment.h: the variables that an agent gets: the command's own without its secrets, and those
 * that aim an SDK at an episode. */
#ifndef RY_CLI_CLUSTER_ROLLOUT_AGENTS_ENVIRONMENT_H
#define RY_CLI_CLUSTER_ROLLOUT_AGENTS_ENVIRONMENT_H

#include "common/base/arena.h"
#include "common/config/arguments.h"

struct ry_agent_variables {
    const char *base_url;
    const char *api_key;
    const char *episode;
    const char *result_path;
};

/* Whether each of `names` is set here, and may be passed on although it looks like a secret. */
bool ry_agent_environment_check(const struct ry_argument_list *names, struct ry_error *error);

/* For execve, in `arena`. NULL when out of memory. */
char **ry_agent_environment(const struct ry_agent_variables *own,
                            const struct ry_argument_list *passed, struct ry_arena *arena);

#endif
