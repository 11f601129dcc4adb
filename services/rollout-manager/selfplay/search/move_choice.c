#include "rollout-manager/selfplay/search/move_choice.h"

#include <math.h>

/* Colder than this is the best move. */
static const double LOWEST_TEMPERATURE = 0.01;

static bool is_worth_playing(const struct ry_tree_node *root, const struct ry_tree_node *child)
{
    if (!root->is_proven)
        return !child->is_proven || child->proven_value <= 0;
    /* A lost player holds out for as long as possible. */
    return child->is_proven && child->proven_value == -root->proven_value &&
           (root->proven_value >= 0 || child->plies_to_end + 1 == root->plies_to_end);
}

static float q_of(const struct ry_tree_node *root, unsigned index)
{
    return index < root->tried ? 0 - ry_tree_value(root->edges[index].child) : ry_tree_value(root);
}

/* The heaviest move but `except`, or `except` if no other has weight. Q breaks ties. */
static unsigned heaviest(const struct ry_root_policy *policy, const struct ry_tree_node *root,
                         unsigned except)
{
    const float *weights = policy->weights;
    unsigned best = except;

    for (unsigned i = 0; i < policy->count; i++) {
        if (i != except && weights[i] > 0 &&
            (best == except || weights[i] > weights[best] ||
             (weights[i] == weights[best] && q_of(root, i) > q_of(root, best))))
            best = i;
    }
    return best;
}

/* A search may pass such a move over, for a low prior or as it has proven a slower win. */
static bool find_win_in_one(struct ry_root_policy *policy, const struct ry_tree_node *root,
                            const struct ry_game *game)
{
    ry_move moves[RY_MOST_MOVES];
    struct ry_position next;
    struct ry_ending ending;

    for (unsigned i = root->tried; i < root->move_count; i++) {
        game->play(&root->position, root->moves[i], &next);
        if (game->moves(&next, moves, &ending) == 0 && ending.value < 0) {
            policy->moves = &root->moves[i];
            policy->count = 1;
            policy->best = 0;
            policy->best_q = policy->weights[0] = 1;
            return true;
        }
    }
    return false;
}

void ry_root_policy_read(struct ry_root_policy *policy, const struct ry_tree_node *root,
                         const struct ry_play_rules *rules)
{
    float *weights = policy->weights;

    if (find_win_in_one(policy, root, rules->game))
        return;
    policy->moves = root->moves;
    policy->count = root->tried;
    for (unsigned i = 0; i < root->tried; i++) {
        const struct ry_tree_node *child = root->edges[i].child;

        weights[i] = is_worth_playing(root, child) ? (float)child->visits : 0;
    }
    unsigned best = heaviest(policy, root, RY_MOST_MOVES);

    if (best == RY_MOST_MOVES) {
        /* Every move that was tried loses, so the likeliest of the rest is the best. */
        best = policy->count++;
        weights[best] = 1;
    }
    unsigned second = heaviest(policy, root, best);
    float gain = q_of(root, second) - q_of(root, best);

    if (gain > 0)
        weights[second] += (float)rules->q_weight * gain * weights[best];
    policy->best = weights[second] > weights[best] ? second : best;
    policy->best_q = q_of(root, policy->best);
}

ry_move ry_root_policy_draw(const struct ry_root_policy *policy, const struct ry_play_rules *rules,
                            uint32_t ply, struct ry_rng *rng)
{
    double temperature = rules->temperature * pow(rules->temperature_decay, ply);
    float weights[RY_MOST_MOVES] = {0};

    if (ply >= rules->temperature_plies || !(temperature >= LOWEST_TEMPERATURE))
        return policy->moves[policy->best];
    for (unsigned i = 0; i < policy->count; i++) {
        double share = policy->weights[i] / policy->weights[policy->best];

        weights[i] = share > 0 ? (float)pow(share, 1 / temperature) : 0;
    }
    return policy->moves[ry_rng_pick(rng, weights, policy->count)];
}

unsigned ry_root_policy_target(const struct ry_root_policy *policy, double clip,
                               struct ry_move_share shares[RY_MOST_MOVES])
{
    double all = 0;
    double kept = 0;
    unsigned count = 0;

    for (unsigned i = 0; i < policy->count; i++)
        all += policy->weights[i];
    for (unsigned i = 0; i < policy->count; i++) {
        float weight = policy->weights[i];

        if (i == policy->best || (weight > 0 && weight >= clip * all)) {
            shares[count++] = (struct ry_move_share){policy->moves[i], weight};
            kept += weight;
        }
    }
    for (unsigned i = 0; i < count; i++)
        shares[i].share = (float)(shares[i].share / kept);
    return count;
}
