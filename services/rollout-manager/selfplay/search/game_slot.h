/* game_slot.h: one game after another, as a state machine. It knows no thread and no network:
 * whoever runs it answers its move search's leaves.
 *
 * A player's tree has at most a move's simulations and RY_KEPT_SEARCHES times as many from earlier
 * moves, and is copied once a move. The game's own memory of answers takes 512 bytes for each of a
 * move's simulations, up to 16 MiB. */
#ifndef RY_MANAGER_SELFPLAY_SEARCH_GAME_SLOT_H
#define RY_MANAGER_SELFPLAY_SEARCH_GAME_SLOT_H

#include "rollout-manager/selfplay/search/move_search.h"
#include "rollout-manager/selfplay/search/played.h"

enum { RY_KEPT_SEARCHES = 8 };

enum ry_turn_kind { RY_TURN_OPENING, RY_TURN_QUICK, RY_TURN_FULL };

struct ry_game_slot {
    const struct ry_play_rules *rules;
    unsigned phases[2]; /* The player's, and the rival's or 0. */
    struct ry_tree trees[2];
    struct ry_move_search move_search;
    uint64_t moves; /* For whoever counts them to reset. */

    struct ry_rng rng;
    struct ry_rng opening_rng;
    uint64_t opening_plies;
    enum ry_turn_kind turn;
    bool may_resign;
    unsigned first_to_give_up; /* A side, if `game.would_resign`. */

    struct ry_played game;
    struct ry_position *positions; /* Before each ply. */
    struct ry_ply *plies;
    struct ry_arena policies;
};

enum ry_game_slot_step { RY_SLOT_GOES_ON, RY_SLOT_GAME_OVER, RY_SLOT_NO_MEMORY };

/* Borrows the rules. */
bool ry_game_slot_init(struct ry_game_slot *slot, const struct ry_play_rules *rules,
                       unsigned phases, unsigned rival_phases, struct ry_error *error);

void ry_game_slot_start(struct ry_game_slot *slot, uint64_t number);

/* Does a bounded piece of work. A finished game is in `game`, until the next start. */
enum ry_game_slot_step ry_game_slot_step(struct ry_game_slot *slot);

/* Accepts one that is all zeros. */
void ry_game_slot_free(struct ry_game_slot *slot);

#endif
