#include "rollout-manager/selfplay/run/game_schedule.h"

#include <math.h>
#include <stdlib.h>

/* Beyond any gap that lost shards leave, so that a damaged index cannot keep the search going. */
static const uint64_t LAST_NUMBER = 1U << 30;

static bool is_finished(const struct ry_game_schedule *schedule, uint64_t number)
{
    return ry_str_at(ry_buffer_text(&schedule->finished), number);
}

static void divide_samples(struct ry_game_schedule *schedule, struct ry_game_store *store)
{
    uint64_t slots = schedule->settings->slots;
    uint64_t total = schedule->settings->chunks * RY_ZARR_ROWS;

    for (unsigned slot = 0; slot < slots; slot++) {
        struct ry_slot_share *share = &schedule->shares[slot];

        *share = (struct ry_slot_share){slot, .samples = ry_game_store_shard_samples(store, slot),
                                        .wanted = total / slots + (slot < total % slots)};
        for (uint64_t number = slot; number < schedule->finished.size; number += slots)
            if (is_finished(schedule, number))
                share->end = number;
    }
}

bool ry_game_schedule_open(struct ry_game_schedule *schedule,
                           const struct ry_selfplay_settings *settings, struct ry_game_store *store,
                           struct ry_error *error)
{
    uint64_t unseen = ry_game_store_counts(store).games;

    *schedule = (struct ry_game_schedule){.settings = settings};
    for (uint64_t number = 0; unseen && number < LAST_NUMBER; number++) {
        bool has_game = ry_game_store_has(store, number, NULL);

        ry_buffer_append_char(&schedule->finished, (char)has_game);
        unseen -= has_game;
    }
    if (unseen || schedule->finished.failed)
        return ry_fail(error, unseen ? "the job's index of games is damaged" : "out of memory");
    if (!settings->chunks)
        return true;
    if (!(schedule->shares = ry_allocate(settings->slots * sizeof *schedule->shares, error)))
        return false;
    divide_samples(schedule, store);
    return true;
}

/* Moves it on to its next unplayed game. */
static bool has_work(const struct ry_game_schedule *schedule, struct ry_slot_share *share)
{
    while (is_finished(schedule, share->next))
        share->next += schedule->settings->slots;
    return share->samples < share->wanted || share->next < share->end;
}

bool ry_game_schedule_is_complete(const struct ry_game_schedule *schedule)
{
    for (uint64_t number = 0; number < schedule->settings->games; number++)
        if (!is_finished(schedule, number))
            return false;
    for (size_t slot = 0; schedule->shares && slot < schedule->settings->slots; slot++) {
        struct ry_slot_share share = schedule->shares[slot];

        if (has_work(schedule, &share))
            return false;
    }
    return true;
}

bool ry_game_schedule_next(struct ry_game_schedule *schedule, unsigned slot, uint64_t *number)
{
    if (!schedule->shares) {
        while (is_finished(schedule, *number = schedule->next++))
            continue;
        return *number < schedule->settings->games;
    }
    struct ry_slot_share *share = &schedule->shares[slot];

    if (!has_work(schedule, share))
        return false;
    *number = share->next;
    share->next += schedule->settings->slots;
    return true;
}

void ry_game_schedule_count(struct ry_game_schedule *schedule, unsigned slot,
                            const struct ry_played *game)
{
    for (size_t i = 0; schedule->shares && i < game->ply_count; i++)
        schedule->shares[slot].samples += game->plies[i].policy_size > 0;
}

double ry_selfplay_progress(const struct ry_selfplay_settings *settings, uint64_t games,
                            uint64_t samples)
{
    return fmin(1, settings->chunks ? (double)samples / (double)(settings->chunks * RY_ZARR_ROWS)
                                    : (double)games / (double)settings->games);
}

void ry_game_schedule_close(struct ry_game_schedule *schedule)
{
    ry_buffer_free(&schedule->finished);
    free(schedule->shares);
    schedule->shares = NULL;
}
