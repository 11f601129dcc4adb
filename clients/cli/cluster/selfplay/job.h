/* job.h: the job of `rollyard selfplay` or `rollyard arena`, run in this process or on a manager.
 */
#ifndef RY_CLI_CLUSTER_SELFPLAY_JOB_H
#define RY_CLI_CLUSTER_SELFPLAY_JOB_H

#include "clients/cli/cluster/jobs/follow.h"
#include "rollout-manager/selfplay/jobs/terms.h"

/* The caller sets the first two members. */
struct ry_selfplay_command {
    const char *name;
    bool is_match;

    json_t *settings;      /* Owned: those that were given. */
    const char *directory; /* NULL for a match that leaves nothing. */
    const char *url;       /* NULL to run in this process. */
    bool is_temporary;     /* Nobody will take the job up again. */
    bool replays_lost;
    bool prints_json;
    bool wants_shapes;
    bool wants_help;
};

bool ry_selfplay_command_read(int count, char **arguments, struct ry_selfplay_command *command,
                              struct ry_error *error);
void ry_selfplay_print_help(const struct ry_selfplay_command *command);

/* Whether `key` in a message should be shown as a flag. */
bool ry_is_selfplay_option(struct ry_str key);

struct ry_selfplay_site {
    /* Starts the job, or takes it up again. It borrows the command and the terms. `*state` is for
     * the close, after a failure too. */
    enum ry_code (*open)(const struct ry_selfplay_command *command, struct ry_terms *terms,
                         void **state, struct ry_error *error);

    ry_job_status *status;

    /* Stops the job, and returns its last status. */
    ry_job_status *cancel;

    /* Of a job that is done: leaves the results in the directory, and returns the summary. */
    json_t *(*collect)(void *state, struct ry_error *error);

    void (*close)(void *state);
};

extern const struct ry_selfplay_site ry_local_selfplay;
extern const struct ry_selfplay_site ry_remote_selfplay;

#endif
