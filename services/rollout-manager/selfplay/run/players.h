/* players.h: a job's open networks. */
#ifndef RY_MANAGER_SELFPLAY_RUN_PLAYERS_H
#define RY_MANAGER_SELFPLAY_RUN_PLAYERS_H

#include "rollout-manager/selfplay/run/settings.h"
#include "rollout-manager/selfplay/search/game_pool.h"

/* What a job may use. The pointers are borrowed, and each may be NULL. */
struct ry_resources {
    const char *root; /* As for ry_model_locate. */
    const char *gpu;
    unsigned threads;
    double memory;
    struct ry_governor *governor;
};

/* Zero has none. */
struct ry_players {
    struct ry_player player;
    struct ry_player rival;
};

/* It first checks that the job fits the memory. The close is due after a failure too. */
bool ry_players_open(struct ry_players *players, const struct ry_selfplay_settings *settings,
                     const struct ry_resources *resources, struct ry_error *error);
void ry_players_close(struct ry_players *players);

#endif
