#include "rollout-manager/selfplay/search/leaf.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Rounding may take a value a little past 1. Beyond this, a tanh is missing. */
static const float LARGEST_VALUE = 1.1F;

static bool is_value(float value)
{
    return fabsf(value) <= LARGEST_VALUE;
}

/* Minus infinity is one: it masks a move. */
static bool is_logit(float logit)
{
    return logit < INFINITY;
}

bool ry_leaf_read_outputs(struct ry_leaf *leaf, float value, const float *logits)
{
    float *priors = leaf->priors;
    unsigned count = leaf->move_count;
    float largest = -INFINITY;
    float sum = 0;

    for (unsigned i = 0; i < count; i++) {
        priors[i] = logits[leaf->moves[i]];
        largest = priors[i] > largest ? priors[i] : largest;
    }
    for (unsigned i = 0; i < count; i++) {
        priors[i] = expf(priors[i] - largest);
        sum += priors[i];
    }
    float scale = 1 / sum;

    for (unsigned i = 0; i < count; i++)
        priors[i] *= scale;
    leaf->value = value > 1 ? 1 : value < -1 ? -1 : value;
    /* Every fault among the logits ends in a sum that is no number. */
    return is_value(value) && !isnan(sum);
}

void ry_leaf_blame(const struct ry_leaf *leaf, const struct ry_game *game, const char *network,
                   float value, const float *logits, struct ry_error *error)
{
    char fault[128] = "policy_out is -inf for every legal move";
    char move[RY_MOVE_TEXT_SIZE];
    unsigned at = 0;

    while (at < leaf->move_count && is_logit(logits[leaf->moves[at]]))
        at++;
    if (isnan(value)) {
        snprintf(fault, sizeof fault, "value_out is NaN");
    } else if (!is_value(value)) {
        snprintf(fault, sizeof fault, "value_out is %g, and must be from -1 to 1", value);
    } else if (at < leaf->move_count) {
        game->write_move(leaf->position, leaf->moves[at], move);
        snprintf(fault, sizeof fault, "policy_out is %s for the legal move %s (label %u)",
                 isnan(logits[leaf->moves[at]]) ? "NaN" : "inf", move, leaf->moves[at]);
    }
    ry_fail(error, "network %.300s: %s, in game %" PRIu64 ", for a position at ply %" PRIu32,
            network, fault, leaf->game_number, leaf->position->ply);
}
