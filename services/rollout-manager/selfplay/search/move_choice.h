/* move_choice.h: from a searched root to a policy, a move and a training target. */
#ifndef RY_MANAGER_SELFPLAY_MOVE_CHOICE_H
#define RY_MANAGER_SELFPLAY_MOVE_CHOICE_H

#include "rollout-manager/selfplay/search/play_rules.h"
#include "rollout-manager/selfplay/search/played.h"
#include "rollout-manager/selfplay/search/rng.h"
#include "rollout-manager/selfplay/search/tree.h"

struct ry_root_policy {
    const ry_move *moves; /* The root's. */
    unsigned count;
    unsigned best;
    float best_q;
    float weights[RY_MOST_MOVES]; /* The best move's is the largest. */
};

/* Moves weigh as their visits, but for those that a proof shows to be worse than another. */
void ry_root_policy_read(struct ry_root_policy *policy, const struct ry_tree_node *root,
                         const struct ry_play_rules *rules);

/* By the temperature at that ply. */
ry_move ry_root_policy_draw(const struct ry_root_policy *policy, const struct ry_play_rules *rules,
                            uint32_t ply, struct ry_rng *rng);

/* Writes the shares above 0, and returns how many. The best move is never clipped. */
unsigned ry_root_policy_target(const struct ry_root_policy *policy, double clip,
                               struct ry_move_share shares[RY_MOST_MOVES]);

#endif
