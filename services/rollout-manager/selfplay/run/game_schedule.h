/* game_schedule.h: which game each slot plays next. */
#ifndef RY_MANAGER_SELFPLAY_RUN_GAME_SCHEDULE_H
#define RY_MANAGER_SELFPLAY_RUN_GAME_SCHEDULE_H

#include "rollout-manager/selfplay/run/settings.h"
#include "rollout-manager/selfplay/store/game_store.h"

/* For a job of chunks: slot b of P plays b, b + P, ... until it has its share of the samples. */
struct ry_slot_share {
    uint64_t next;
    uint64_t end; /* Its earlier games lie below. A gap among them is filled whatever it has. */
    uint64_t samples;
    uint64_t wanted;
};

/* Safe from any thread, though only from one at a time for each slot. */
struct ry_game_schedule {
    const struct ry_selfplay_settings *settings;
    struct ry_buffer finished; /* A byte for each number, up to the last that was in the store. */
    atomic_uint_least64_t next;
    struct ry_slot_share *shares;
};

/* Borrows `settings`. The close is due after a failure too. */
bool ry_game_schedule_open(struct ry_game_schedule *schedule,
                           const struct ry_selfplay_settings *settings, struct ry_game_store *store,
                           struct ry_error *error);

/* Before the first game: whether there is none to play. */
bool ry_game_schedule_is_complete(const struct ry_game_schedule *schedule);

bool ry_game_schedule_next(struct ry_game_schedule *schedule, unsigned slot, uint64_t *number);
void ry_game_schedule_count(struct ry_game_schedule *schedule, unsigned slot,
                            const struct ry_played *game);

/* From 0 to 1. */
double ry_selfplay_progress(const struct ry_selfplay_settings *settings, uint64_t games,
                            uint64_t samples);

void ry_game_schedule_close(struct ry_game_schedule *schedule);

#endif
