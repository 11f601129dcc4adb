#include "rollout-manager/selfplay/jobs/rota.h"

#include <math.h>
#include <stdlib.h>

/* Beyond any gap that lost shards leave, so that a damaged index cannot keep the search going. */
static const uint64_t LAST_NUMBER = 1U << 30;

static bool is_finished(const struct ry_rota *rota, uint64_t number)
{
    return ry_str_at(ry_buffer_text(&rota->finished), number);
}

static void divide_samples(struct ry_rota *rota, struct ry_game_store *store)
{
    uint64_t boards = rota->settings->boards;
    uint64_t total = rota->settings->chunks * RY_ZARR_ROWS;

    for (unsigned board = 0; board < boards; board++) {
        struct ry_board_share *share = &rota->shares[board];

        *share =
            (struct ry_board_share){board, .samples = ry_game_store_shard_samples(store, board),
                                    .wanted = total / boards + (board < total % boards)};
        for (uint64_t number = board; number < rota->finished.size; number += boards)
            if (is_finished(rota, number))
                share->end = number;
    }
}

bool ry_rota_open(struct ry_rota *rota, const struct ry_selfplay_settings *settings,
                  struct ry_game_store *store, struct ry_error *error)
{
    uint64_t unseen = ry_game_store_counts(store).games;

    *rota = (struct ry_rota){.settings = settings};
    for (uint64_t number = 0; unseen && number < LAST_NUMBER; number++) {
        bool has_game = ry_game_store_has(store, number, NULL);

        ry_buffer_append_char(&rota->finished, (char)has_game);
        unseen -= has_game;
    }
    if (unseen || rota->finished.failed)
        return ry_fail(error, unseen ? "the job's index of games is damaged" : "out of memory");
    if (!settings->chunks)
        return true;
    if (!(rota->shares = ry_allocate(settings->boards * sizeof *rota->shares, error)))
        return false;
    divide_samples(rota, store);
    return true;
}

/* Moves it on to its next unplayed game. */
static bool has_work(const struct ry_rota *rota, struct ry_board_share *share)
{
    while (is_finished(rota, share->next))
        share->next += rota->settings->boards;
    return share->samples < share->wanted || share->next < share->end;
}

bool ry_rota_is_complete(const struct ry_rota *rota)
{
    for (uint64_t number = 0; number < rota->settings->games; number++)
        if (!is_finished(rota, number))
            return false;
    for (size_t board = 0; rota->shares && board < rota->settings->boards; board++) {
        struct ry_board_share share = rota->shares[board];

        if (has_work(rota, &share))
            return false;
    }
    return true;
}

bool ry_rota_next(struct ry_rota *rota, unsigned board, uint64_t *number)
{
    if (!rota->shares) {
        while (is_finished(rota, *number = rota->next++))
            continue;
        return *number < rota->settings->games;
    }
    struct ry_board_share *share = &rota->shares[board];

    if (!has_work(rota, share))
        return false;
    *number = share->next;
    share->next += rota->settings->boards;
    return true;
}

void ry_rota_count(struct ry_rota *rota, unsigned board, const struct ry_played *game)
{
    for (size_t i = 0; rota->shares && i < game->ply_count; i++)
        rota->shares[board].samples += game->plies[i].policy_size > 0;
}

double ry_selfplay_progress(const struct ry_selfplay_settings *settings, uint64_t games,
                            uint64_t samples)
{
    return fmin(1, settings->chunks ? (double)samples / (double)(settings->chunks * RY_ZARR_ROWS)
                                    : (double)games / (double)settings->games);
}

void ry_rota_close(struct ry_rota *rota)
{
    ry_buffer_free(&rota->finished);
    free(rota->shares);
    rota->shares = NULL;
}
