/* tree.h: one player's PUCT tree, which also proves wins, draws and losses. It knows no network.
 *
 * A node takes about 200 bytes and 6 for each legal move, and 16 more for each once it has a child.
 */
#ifndef RY_MANAGER_SELFPLAY_TREE_H
#define RY_MANAGER_SELFPLAY_TREE_H

#include "common/base/arena.h"
#include "rollout-manager/selfplay/games/game.h"

/* All that a descent reads of a child. */
struct ry_tree_edge {
    float q;    /* For the parent's mover, with virtual losses. */
    float pull; /* The prior, over one more than the visits. */
    struct ry_tree_node *child;
};

struct ry_tree_node {
    struct ry_tree_node *parent;
    struct ry_tree_edge *edges; /* For the first `tried` moves. */
    double total;               /* Of its visits' values, for its own mover. */
    uint32_t visits;            /* 0 until its network has answered. */
    uint32_t pending;           /* Leaves at or below it that wait for theirs. */
    float prior;
    float tried_priors;
    uint16_t index; /* Among its parent's moves. */
    uint16_t move_count;
    uint16_t tried;
    uint16_t proven_children;

    bool is_proven;
    int16_t proven_value;  /* For its own mover. */
    uint32_t plies_to_end; /* By the proof. */

    /* The tried ones, then the likeliest of the rest. */
    ry_move *moves;
    float *priors;
    struct ry_position position;
};

/* Zero, with the first two members set, is a tree without a root. */
struct ry_tree {
    const struct ry_game *game;
    float c_puct;
    struct ry_tree_node *root;
    struct ry_arena nodes;
    struct ry_arena spare;
};

enum ry_descent {
    RY_DESCENT_LEAF,      /* A new node, which needs a value and priors. */
    RY_DESCENT_ENDING,    /* A known result, which has been counted as a visit. */
    RY_DESCENT_COLLISION, /* A node that still waits. Nothing has changed. */
    RY_DESCENT_NO_MEMORY,
};

/* Plants a root if there is none. `position` is the root's; those before it are borrowed. The root
 * must not be proven. */
enum ry_descent ry_tree_descend(struct ry_tree *tree, const struct ry_position *position,
                                struct ry_tree_node **leaf);

/* Counts a virtual loss on the way to a leaf, until it is visited. */
void ry_tree_hold(struct ry_tree_node *leaf);

/* Takes a leaf's value, once its priors are written. */
void ry_tree_visit(struct ry_tree_node *leaf, float value);

/* Gives `share` of the root's priors to `noise`, which has a number for each of its moves. */
void ry_tree_mix_priors(struct ry_tree *tree, const double *noise, double share);

/* For its own mover. It must have a visit. */
float ry_tree_value(const struct ry_tree_node *node);

/* Keeps what lies under `move`, unless that has more than `most_visits`. No leaf may be waiting.
 * `next` is the position after the move. False without memory. */
bool ry_tree_advance(struct ry_tree *tree, ry_move move, const struct ry_position *next,
                     uint64_t most_visits);

void ry_tree_clear(struct ry_tree *tree);
void ry_tree_free(struct ry_tree *tree);

#endif
