/* runner.h: one run of a self-play job, from its directory to its results. The commands and the
 * manager use it alike. */
#ifndef RY_MANAGER_SELFPLAY_RUN_RUNNER_H
#define RY_MANAGER_SELFPLAY_RUN_RUNNER_H

#include "rollout-manager/selfplay/run/job_identity.h"
#include "rollout-manager/selfplay/run/players.h"
#include "rollout-manager/selfplay/run/status.h"

struct ry_runner;

/* Everything is borrowed until the close. */
struct ry_runner_plan {
    const char *directory;
    struct ry_job_identity *identity; /* Its seed is settled by the open. */
    struct ry_resources resources;
    bool replays_lost; /* The games of a missing or damaged shard. */

    /* Is told, on any thread, of what looks wrong but does not stop the job. */
    void (*warn)(void *context, const char *text);
    void *context;
};

/* Creates nothing unless the networks can be opened. RY_ALREADY_EXISTS if the directory has games
 * that were played on other identity. `*result` is for the close, after a failure too. */
enum ry_code ry_runner_open(const struct ry_runner_plan *plan, struct ry_runner **result,
                            struct ry_error *error);

/* Plays what is missing, exports, and writes the summary, unless all that was done before. Call it
 * once. Returns done, cancelled, or failed with `error` set. */
enum ry_job_state ry_runner_run(struct ry_runner *runner, struct ry_error *error);

/* These two are safe from any thread, between the open and the close. */
void ry_runner_stop(struct ry_runner *runner);
struct ry_selfplay_tally ry_runner_tally(struct ry_runner *runner);

/* Accepts NULL. */
void ry_runner_close(struct ry_runner *runner);

#endif
