/* move_search.h: the search for one move, which stops whenever it must wait for a network.
 *
 * It keeps a window of leaves in flight, and always uses the oldest one's answer next. So its
 * course is the same whenever, and from wherever, the answers come. A position that this game has
 * met lately is answered from its own memory, and takes no place in the window. */
#ifndef RY_MANAGER_SELFPLAY_SEARCH_MOVE_SEARCH_H
#define RY_MANAGER_SELFPLAY_SEARCH_MOVE_SEARCH_H

#include "rollout-manager/selfplay/search/eval_cache.h"
#include "rollout-manager/selfplay/search/play_rules.h"
#include "rollout-manager/selfplay/search/rng.h"
#include "rollout-manager/selfplay/search/tree.h"

struct ry_search_task {
    struct ry_tree *tree;
    const struct ry_position *position;
    uint64_t game_number;
    unsigned player;
    unsigned phases;
    uint64_t simulations; /* Besides the root's own evaluation. A proof ends them early. */
    struct ry_rng *noise; /* NULL for none. */
};

struct ry_move_search {
    const struct ry_play_rules *rules;
    struct ry_search_task task; /* Counts down what is left of it. */
    struct ry_eval_cache memory;
    uint64_t simulations; /* For whoever counts them to reset. */

    /* A ring, whose size is a power of two. The three counts only grow. */
    struct ry_flight *flights;
    size_t ring_size;
    size_t window;
    size_t used, handed_out, asked;
};

enum ry_search_step { RY_SEARCH_GOES_ON, RY_SEARCH_DONE, RY_SEARCH_NO_MEMORY };

/* One batch's worth is being evaluated and one is ready to follow. The third makes up for cache
 * hits, which keep their places in the window. */
static inline size_t ry_most_leaves_in_flight(const struct ry_play_rules *rules)
{
    return 3 * rules->batch_size;
}

bool ry_move_search_init(struct ry_move_search *move_search, const struct ry_play_rules *rules,
                         struct ry_error *error);

/* Borrows what the task points to, until it is done. */
void ry_move_search_begin(struct ry_move_search *move_search, const struct ry_search_task *task);

/* Does a bounded piece of work. When it is done, no leaf is in flight. */
enum ry_search_step ry_move_search_step(struct ry_move_search *move_search);

/* Each new leaf once, and then NULL. All must be taken before it thinks again. */
struct ry_leaf *ry_move_search_take_leaf(struct ry_move_search *move_search);

/* Whether thinking must wait for an answer. */
bool ry_move_search_is_waiting(const struct ry_move_search *move_search);

/* Accepts one that is all zeros. */
void ry_move_search_free(struct ry_move_search *move_search);

#endif
