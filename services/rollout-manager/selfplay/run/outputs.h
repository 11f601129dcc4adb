/* outputs.h: what a finished job leaves in its directory. The summary is written last and removed
 * first, so it vouches for the others. */
#ifndef RY_MANAGER_SELFPLAY_RUN_OUTPUTS_H
#define RY_MANAGER_SELFPLAY_RUN_OUTPUTS_H

#include "common/os/governor.h"
#include "rollout-manager/selfplay/run/summary.h"

#include <stdatomic.h>

enum { RY_MOST_OUTPUTS = 3 };

/* The names of all that a job may leave: the summary last, and then NULL. */
extern const char *const ry_selfplay_outputs[RY_MOST_OUTPUTS + 1];

/* All borrowed. */
struct ry_finished_job {
    const char *directory;
    const struct ry_selfplay_settings *settings;
    struct ry_game_store *store;
    const atomic_bool *is_stopped;
    struct ry_governor *governor; /* May be NULL. */
};

/* Whether they are all there, and hold every game of the store. */
bool ry_outputs_are_current(const struct ry_finished_job *job);

/* Before more is played. */
bool ry_outputs_revoke(const char *directory, struct ry_error *error);

/* The time that this takes is added to `effort` in the summary. */
bool ry_outputs_write(const struct ry_finished_job *job, struct ry_search_effort effort,
                      struct ry_error *error);

#endif
