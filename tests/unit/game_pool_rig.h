/* game_pool_rig.h: a game pool with stand-in networks, which keeps what the tests ask about its
 * games. */
#ifndef RY_TESTS_UNIT_GAME_POOL_RIG_H
#define RY_TESTS_UNIT_GAME_POOL_RIG_H

#include "common/base/clock.h"
#include "rollout-manager/selfplay/search/game_pool.h"
#include "tests/unit/unit.h"

#include <math.h>

enum { MOST_GAMES = 64, MOST_KEPT_PLIES = 64 };

/* Its outputs are a hash of the planes, which `alter` may then change. */
struct stand_in {
    struct ry_network network;
    const struct ry_game *game;
    uint64_t salt;
    bool is_jittery;
    void (*alter)(struct stand_in *self, const float *planes, float *value, float *logits);
    void *context;
    atomic_uint running, most_running, calls, positions, faults;
};

struct kept_game {
    struct ry_played played; /* Its policies are gone. */
    struct ry_ply plies[MOST_KEPT_PLIES];
    uint64_t digest;
    unsigned samples;
    unsigned bad_policies;
    float smallest_share;
};

struct rig {
    struct ry_game_pool_plan plan;
    struct stand_in stand_in;
    struct ry_game_pool *game_pool;
    unsigned game_count;
    atomic_uint next_number, finished;
    struct kept_game games[MOST_GAMES];
    struct ry_game_pool_counts counts;
    struct ry_error error;
};

static inline float signed_unit(uint64_t hash)
{
    return (float)(hash % 2001) / 1000 - 1;
}

static inline bool evaluate_stand_in(struct ry_network *network,
                                     const struct ry_batch_arrays *batch, struct ry_error *error)
{
    struct stand_in *self = (struct stand_in *)network;
    size_t input_size = ry_game_input_size(self->game);
    unsigned running = ++self->running;
    uint64_t call = self->calls++;

    (void)error;
    if (running > self->most_running)
        self->most_running = running;
    self->positions += (unsigned)batch->count;
    for (size_t i = 0; i < batch->count; i++) {
        const float *planes = batch->planes + i * input_size;
        float *logits = batch->logits + i * self->game->policy_size;
        uint64_t hash = self->salt;

        for (size_t at = 0; at < input_size; at++)
            hash = planes[at] != 0 ? ry_hash_mix(hash, at) : hash;
        batch->values[i] = signed_unit(hash) / 2;
        for (unsigned label = 0; label < self->game->policy_size; label++)
            logits[label] = signed_unit((hash >> 8) * (label + 1));
        if (self->alter)
            self->alter(self, planes, &batch->values[i], logits);
    }
    if (self->is_jittery && random_below(&call, 4) == 0)
        ry_sleep((double)random_below(&call, 300) * 1e-6);
    self->running--;
    return true;
}

static inline struct ry_network *stand_in_init(struct stand_in *self, const struct ry_game *game,
                                               uint64_t salt)
{
    *self = (struct stand_in){
        .network = {"stand-in", 1, true, evaluate_stand_in, NULL}, .game = game, .salt = salt};
    return &self->network;
}

static inline bool next_game(void *context, unsigned slot, uint64_t *number)
{
    struct rig *rig = context;

    (void)slot;
    *number = rig->next_number++;
    return *number < rig->game_count;
}

static inline void keep_policy(struct kept_game *kept, const struct ry_ply *ply,
                               const ry_move *legal, unsigned legal_count)
{
    double sum = 0;

    for (unsigned i = 0; i < ply->policy_size; i++) {
        struct ry_move_share share = ply->policy[i];

        for (unsigned at = 0; at < legal_count; at++)
            sum += legal[at] == share.move ? share.share : 0;
        kept->smallest_share = fminf(kept->smallest_share, share.share);
        kept->digest = ry_hash_mix(kept->digest + share.move, (uint64_t)(share.share * 0x1p32));
    }
    kept->samples += ply->policy_size > 0;
    kept->bad_policies += ply->policy_size > 0 && fabs(sum - 1) > 1e-5;
}

static inline void take_game(void *context, unsigned slot, const struct ry_played *game)
{
    struct rig *rig = context;
    struct kept_game *kept = &rig->games[game->number];
    struct ry_position positions[MOST_KEPT_PLIES + 1];
    ry_move legal[RY_MOST_MOVES];
    struct ry_ending ending;

    (void)slot;
    *kept = (struct kept_game){.played = *game, .digest = game->reason, .smallest_share = 1};
    rig->plan.rules.game->start(positions);
    for (size_t i = 0; i < game->ply_count; i++) {
        const struct ry_ply *ply = &game->plies[i];

        kept->plies[i] = *ply;
        kept->digest =
            ry_hash_mix(kept->digest + ply->move, (uint64_t)((ply->best_q + 2.0) * 0x1p32));
        keep_policy(kept, ply, legal, rig->plan.rules.game->moves(&positions[i], legal, &ending));
        rig->plan.rules.game->play(&positions[i], ply->move, &positions[i + 1]);
    }
    rig->finished++;
}

/* There is one rig, as it is large. */
static inline struct rig *new_rig(const char *game_name, unsigned games)
{
    static struct rig rig;
    const struct ry_game *game = ry_game_find(game_name, &rig.error);

    rig = (struct rig){.game_count = games};
    rig.plan = (struct ry_game_pool_plan){.rules = {.game = game,
                                                    .seed = 7,
                                                    .simulations = 48,
                                                    .batch_size = 2,
                                                    .c_puct = 2.5,
                                                    .noise = 0.25,
                                                    .temperature = 1,
                                                    .temperature_decay = 0.9,
                                                    .temperature_plies = 8,
                                                    .resign_below = -1,
                                                    .most_opening_plies = 30,
                                                    .most_plies = MOST_KEPT_PLIES},
                                          .player = {1, {stand_in_init(&rig.stand_in, game, 1)}},
                                          .slots = 4,
                                          .threads = 1,
                                          .flush_seconds = 0.002,
                                          .next_game = next_game,
                                          .take_game = take_game,
                                          .context = &rig};
    return &rig;
}

static inline bool run_rig(struct rig *rig)
{
    rig->next_number = rig->finished = 0;
    rig->game_pool = ry_game_pool_open(&rig->plan, &rig->error);
    if (!rig->game_pool)
        return false;
    bool is_done = ry_game_pool_run(rig->game_pool, &rig->error);

    rig->counts = ry_game_pool_counts(rig->game_pool);
    ry_game_pool_close(rig->game_pool);
    return is_done;
}

/* Returns a digest of all the games. */
static inline uint64_t play_all(struct rig *rig)
{
    uint64_t digest = 0;

    if (!run_rig(rig))
        fail_msg("%s", rig->error.message);
    assert_int_equal(rig->finished, rig->game_count);
    for (unsigned i = 0; i < rig->game_count; i++) {
        assert_int_equal(rig->games[i].bad_policies, 0);
        digest = ry_hash_mix(digest, rig->games[i].digest);
    }
    return digest;
}

/* In Connect Four, whose first two planes are the stones. */
static inline unsigned ply_of(const struct ry_game *game, const float *planes)
{
    float stones = 0;

    for (unsigned i = 0; i < 2 * game->height * game->width; i++)
        stones += planes[i];
    return (unsigned)stones;
}

#endif
