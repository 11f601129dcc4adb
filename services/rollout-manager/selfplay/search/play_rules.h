/* play_rules.h: all that decides a game, besides its number and the networks. */
#ifndef RY_MANAGER_SELFPLAY_PLAY_RULES_H
#define RY_MANAGER_SELFPLAY_PLAY_RULES_H

#include "rollout-manager/selfplay/games/game.h"

struct ry_play_rules {
    const struct ry_game *game;
    uint64_t seed;

    uint64_t simulations; /* New ones for each move; fewer once its result is proven. */
    double jitter;        /* By up to this share, either way. */
    uint64_t batch_size;  /* A game's share of a batch. */
    double c_puct;
    bool discards_tree;

    double noise;       /* Its share of the root's priors. */
    double noise_alpha; /* 0 for the game's own. */

    /* temperature * decay^ply, for so many plies; then the best move. */
    double temperature;
    double temperature_decay;
    uint64_t temperature_plies;

    double q_weight;    /* Shifts the policy towards a runner-up with the better Q. */
    double policy_clip; /* Smaller shares of the target become 0. */

    double resign_below;    /* -1 for never. */
    double no_resign_share; /* Of games. */

    double quick_share; /* Of moves. They have no noise. */
    uint64_t quick_simulations;

    /* Plies drawn from the network's own policy; their number is exponential. */
    double mean_opening_plies;
    uint64_t most_opening_plies;

    uint64_t most_plies; /* Then it is a draw. */
    enum ry_phase_rule phase_rule;
};

#endif
