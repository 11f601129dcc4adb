/* summary.h: what summary.json says of a finished job. */
#ifndef RY_MANAGER_SELFPLAY_RUN_SUMMARY_H
#define RY_MANAGER_SELFPLAY_RUN_SUMMARY_H

#include "rollout-manager/selfplay/run/settings.h"

struct ry_game_store;

/* The work of all of a job's runs, with that for games that an interruption dropped. */
struct ry_search_effort {
    double seconds;
    double play_seconds;
    double network_seconds;
    double moves;
    double simulations;
    double cache_hits;
    double positions;
    double batches;
    double batch_room; /* The positions that those batches could have held. */
};

/* A new reference, or NULL. */
json_t *ry_effort_to_json(const struct ry_search_effort *effort);

/* What is missing is 0. */
struct ry_search_effort ry_effort_from_json(const json_t *stored);

/* A new reference, or NULL. Only a match has `distinct_pairs`. */
json_t *ry_selfplay_summary(const struct ry_selfplay_settings *settings,
                            struct ry_game_store *store, const struct ry_search_effort *effort,
                            uint64_t distinct_pairs);

/* Of a job that is done: a new reference, or NULL. */
json_t *ry_selfplay_read_summary(const char *directory, struct ry_error *error);

#endif
