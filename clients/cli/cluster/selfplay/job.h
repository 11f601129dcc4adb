/* job.h: the job of `rollyard selfplay` or `rollyard arena`, run in this process or on a manager.
 */
#ifndef RY_CLI_CLUSTER_SELFPLAY_JOB_H
#define RY_CLI_CLUSTER_SELFPLAY_JOB_H

#include "clients/cli/cluster/jobs/job_command.h"
#include "rollout-manager/selfplay/run/job_identity.h"

/* The caller sets the job's type and name, and `is_match`. */
struct ry_selfplay_command {
    struct ry_job_command job; /* A match may be given no directory. */
    bool is_match;

    json_t *settings;                 /* Owned: those that were given. */
    struct ry_job_identity *identity; /* Borrowed, and made from them. */
    bool replays_lost;
    bool prints_json;
    bool wants_shapes;
    bool wants_help;
};

static inline const struct ry_selfplay_command *
ry_selfplay_command_of(const struct ry_job_command *job)
{
    return (const struct ry_selfplay_command *)job;
}

bool ry_selfplay_command_read(int count, char **arguments, struct ry_selfplay_command *command,
                              struct ry_error *error);
void ry_selfplay_print_help(const struct ry_selfplay_command *command);

/* Whether `key` in a message should be shown as a flag. */
bool ry_is_selfplay_option(struct ry_str key);

extern const struct ry_job_backend ry_local_selfplay;
extern const struct ry_job_backend ry_remote_selfplay;

#endif
