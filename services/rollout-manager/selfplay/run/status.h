/* status.h: how far a self-play job has come. */
#ifndef RY_MANAGER_SELFPLAY_RUN_STATUS_H
#define RY_MANAGER_SELFPLAY_RUN_STATUS_H

#include "rollout-manager/jobs/job_state.h"
#include "rollout-manager/selfplay/search/game_pool.h"

#include <jansson.h>

struct ry_selfplay_tally {
    uint64_t games; /* These two count what is on disk, from all runs. */
    uint64_t samples;
    double progress;

    /* Of this run. */
    uint64_t new_games;
    uint64_t new_samples;
    struct ry_game_pool_counts counts;
    double positions_per_second; /* These two are NaN while they are unknown. */
    double seconds_left;
    bool is_exporting;
};

/* A job as REST shows it, less what only a manager knows: a new reference, or NULL. */
json_t *ry_selfplay_status(enum ry_job_state state, const char *problem,
                           const struct ry_selfplay_tally *tally);

#endif
