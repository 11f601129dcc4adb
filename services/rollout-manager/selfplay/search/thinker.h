/* thinker.h: the search for one move, which stops whenever it must wait for a network.
 *
 * It keeps a window of leaves in flight, and always uses the oldest one's answer next. So its
 * course is the same whenever, and from wherever, the answers come. A position that this game has
 * met lately is answered from its own memory, and takes no place in the window. */
#ifndef RY_MANAGER_SELFPLAY_THINKER_H
#define RY_MANAGER_SELFPLAY_THINKER_H

#include "rollout-manager/selfplay/search/answers.h"
#include "rollout-manager/selfplay/search/dice.h"
#include "rollout-manager/selfplay/search/play_rules.h"
#include "rollout-manager/selfplay/search/tree.h"

struct ry_thought {
    struct ry_tree *tree;
    const struct ry_position *position;
    uint64_t game_number;
    unsigned player;
    unsigned phases;
    uint64_t simulations;  /* Besides the root's own evaluation. A proof ends them early. */
    struct ry_dice *noise; /* NULL for none. */
};

struct ry_thinker {
    const struct ry_play_rules *rules;
    struct ry_thought thought; /* Counts down what is left of it. */
    struct ry_answers memory;
    uint64_t simulations; /* For whoever counts them to reset. */

    /* A ring, whose size is a power of two. The three counts only grow. */
    struct ry_flight *flights;
    size_t ring_size;
    size_t window;
    size_t used, handed_out, asked;
};

enum ry_thinking { RY_THINKING_GOES_ON, RY_THINKING_DONE, RY_THINKING_NO_MEMORY };

/* One batch's worth is being evaluated and one is ready to follow. The third makes up for cache
 * hits, which keep their places in the window. */
static inline size_t ry_most_leaves_in_flight(const struct ry_play_rules *rules)
{
    return 3 * rules->batch_size;
}

bool ry_thinker_init(struct ry_thinker *thinker, const struct ry_play_rules *rules,
                     struct ry_error *error);

/* Borrows what the thought points to, until it is done. */
void ry_thinker_begin(struct ry_thinker *thinker, const struct ry_thought *thought);

/* Does a bounded piece of work. When it is done, no leaf is in flight. */
enum ry_thinking ry_thinker_think(struct ry_thinker *thinker);

/* Each new leaf once, and then NULL. All must be taken before it thinks again. */
struct ry_leaf *ry_thinker_take_leaf(struct ry_thinker *thinker);

/* Whether thinking must wait for an answer. */
bool ry_thinker_is_waiting(const struct ry_thinker *thinker);

/* Accepts one that is all zeros. */
void ry_thinker_free(struct ry_thinker *thinker);

#endif
