#include "rollout-manager/episodes/tree.h"

static bool keeps_reasoning(const struct ry_turn_tree *tree, int32_t index,
                            const struct ry_chat_request *request)
{
    for (; index != RY_NO_TURN; index = ry_turn_at(tree, index)->parent) {
        const struct ry_turn *turn = ry_turn_at(tree, index);
        uint64_t echoed = ry_chat_reasoning_hash(&request->messages[turn->message_count]);

        if (echoed && echoed != turn->reasoning_hash)
            return false;
    }
    return true;
}

/* Of two replies that say the same, the agent may still show by a call's id which it has taken. */
static size_t rank(const struct ry_turn *turn, const struct ry_chat_request *request)
{
    return 2 * turn->message_count +
           (turn->call_hash == ry_call_hash(&request->messages[turn->message_count]));
}

int32_t ry_tree_find_parent(const struct ry_turn_tree *tree, const struct ry_chat_request *request)
{
    int32_t best = RY_NO_TURN;

    for (int32_t index = ry_turn_count(tree) - 1; index >= 0; index--) {
        const struct ry_turn *turn = ry_turn_at(tree, index);

        if (turn->delivery != RY_UNDELIVERED && turn->message_count < request->message_count &&
            request->messages[turn->message_count].hash == turn->reply_hash &&
            (best == RY_NO_TURN || rank(turn, request) > rank(ry_turn_at(tree, best), request)) &&
            keeps_reasoning(tree, index, request))
            best = index;
    }
    return best;
}

int32_t ry_tree_find_repeat(const struct ry_turn_tree *tree, const struct ry_chat_request *request,
                            bool is_marked)
{
    int32_t latest = RY_NO_TURN;

    for (int32_t index = ry_turn_count(tree) - 1; index >= 0; index--) {
        const struct ry_turn *turn = ry_turn_at(tree, index);

        if (turn->request_hash != ry_request_hash(request))
            continue;
        if (turn->delivery == RY_UNDELIVERED)
            return index;
        if (latest == RY_NO_TURN)
            latest = index;
    }
    /* The agent had got the earlier replies when it asked for another. */
    return is_marked || latest == RY_NO_TURN ||
                   ry_turn_at(tree, latest)->delivery == RY_PERHAPS_DELIVERED
               ? latest
               : RY_NO_TURN;
}

int32_t ry_tree_last_delivered(const struct ry_turn_tree *tree)
{
    int32_t index = ry_turn_count(tree) - 1;

    while (index >= 0 && ry_turn_at(tree, index)->delivery == RY_UNDELIVERED)
        index--;
    return index;
}

int32_t ry_tree_rival(const struct ry_turn_tree *tree, const struct ry_turn *turn)
{
    int32_t last = ry_tree_last_delivered(tree);

    return last == turn->parent ? RY_NO_TURN : last;
}
