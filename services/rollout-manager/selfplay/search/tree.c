#include "rollout-manager/selfplay/search/tree.h"

#include <math.h>
#include <string.h>

/* An untried move is taken for this much worse than its position, times the root of the priors
 * tried so far. Counting it as lost would keep a search from ever trying a second move. */
static const float FIRST_PLAY_REDUCTION = 0.25F;

/* A leaf in flight counts as a visit that is this much worse than each branch's mean on its way. A
 * whole loss would scatter the search, and play weaker. */
static const float VIRTUAL_LOSS = 0.25F;

/* The leaf itself is this much worse than its parent, as choosing it again only makes one wait. */
static const float WAITING_LOSS = 1;

/* Stands for Q, so that a move that is proven to lose is never chosen again. */
static const float LOST = -1e18F;

/* c_puct grows by about ln(1 + visits / this). */
static const float GROWTH_VISITS = 19652;

static struct ry_tree_node *allocate_node(struct ry_arena *arena, unsigned move_count)
{
    return ry_arena_alloc(arena, sizeof(struct ry_tree_node) +
                                     move_count * (sizeof(float) + sizeof(ry_move)));
}

static void point_to_arrays(struct ry_tree_node *node)
{
    node->priors = (float *)(node + 1);
    node->moves = (ry_move *)(node->priors + node->move_count);
}

static struct ry_tree_node *new_node(struct ry_tree *tree, const struct ry_position *position)
{
    ry_move moves[RY_MOST_MOVES];
    struct ry_ending ending;
    unsigned count = tree->game->moves(position, moves, &ending);
    struct ry_tree_node *node = allocate_node(&tree->nodes, count);

    if (!node)
        return NULL;
    memset(node, 0, offsetof(struct ry_tree_node, moves));
    node->position = *position;
    node->move_count = (uint16_t)count;
    node->is_proven = count == 0;
    node->proven_value = (int16_t)(count == 0 ? ending.value : 0);
    point_to_arrays(node);
    memcpy(node->moves, moves, count * sizeof *moves);
    return node;
}

float ry_tree_value(const struct ry_tree_node *node)
{
    return node->is_proven ? (float)node->proven_value : (float)node->total / (float)node->visits;
}

static inline void refresh_edge(const struct ry_tree_node *node)
{
    struct ry_tree_edge *edge = &node->parent->edges[node->index];
    float visits = (float)node->visits;
    float all = visits + (float)node->pending;

    edge->pull = node->prior / (1 + all);
    if (node->is_proven)
        edge->q = node->proven_value > 0 ? LOST : (float)-node->proven_value;
    else if (node->visits == 0)
        edge->q = ry_tree_value(node->parent) - WAITING_LOSS;
    else
        edge->q = -(float)node->total / visits - VIRTUAL_LOSS * (float)node->pending / all;
}

/* Moves are sorted only as far as they are tried. */
static void bring_likeliest_forward(struct ry_tree_node *node)
{
    unsigned first = node->tried;
    unsigned best = first;

    if (first == node->move_count)
        return;
    float prior = node->priors[first];

    for (unsigned i = first + 1; i < node->move_count; i++) {
        if (node->priors[i] > prior) {
            prior = node->priors[i];
            best = i;
        }
    }
    ry_move move = node->moves[best];

    node->priors[best] = node->priors[first];
    node->moves[best] = node->moves[first];
    node->priors[first] = prior;
    node->moves[first] = move;
}

/* The index of an edge, or `tried` for a new move. */
static inline unsigned select_move(const struct ry_tree *tree, const struct ry_tree_node *node)
{
    float visits = (float)(node->visits + node->pending);
    float urge = (tree->c_puct + visits / (GROWTH_VISITS + visits / 2)) * sqrtf(visits);
    float best_score = -INFINITY;
    unsigned best = 0;

    for (unsigned i = 0; i < node->tried; i++) {
        float score = node->edges[i].q + urge * node->edges[i].pull;

        best = score > best_score ? i : best;
        best_score = score > best_score ? score : best_score;
    }
    if (node->tried == node->move_count)
        return best;
    /* None at the root, so that noise finds its moves. */
    float reduction = node->parent ? FIRST_PLAY_REDUCTION * sqrtf(node->tried_priors) : 0;
    float q = (float)node->total / (float)node->visits - reduction;

    return q + urge * node->priors[node->tried] > best_score ? node->tried : best;
}

static struct ry_tree_node *try_next_move(struct ry_tree *tree, struct ry_tree_node *node)
{
    struct ry_position position;

    if (node->tried == 0) {
        node->edges = ry_arena_alloc(&tree->nodes, node->move_count * sizeof *node->edges);
        if (!node->edges)
            return NULL;
        bring_likeliest_forward(node);
    }
    tree->game->play(&node->position, node->moves[node->tried], &position);
    struct ry_tree_node *child = new_node(tree, &position);

    if (!child)
        return NULL;
    child->parent = node;
    child->index = node->tried;
    child->prior = node->priors[node->tried];
    node->tried_priors += child->prior;
    node->edges[node->tried++].child = child;
    bring_likeliest_forward(node);
    return child;
}

/* Once every child is proven, and none of them lost. */
static void prove_by_best_child(struct ry_tree_node *node)
{
    node->proven_value = -1;
    for (unsigned i = 0; i < node->tried; i++) {
        const struct ry_tree_node *child = node->edges[i].child;

        if (child->proven_value == 0)
            node->proven_value = 0;
        if (child->plies_to_end >= node->plies_to_end)
            node->plies_to_end = child->plies_to_end + 1;
    }
}

static void pass_proof_up(const struct ry_tree_node *child)
{
    for (struct ry_tree_node *node = child->parent; node; child = node, node = node->parent) {
        node->proven_children++;
        if (child->proven_value < 0) {
            node->proven_value = 1;
            node->plies_to_end = child->plies_to_end + 1;
        } else if (node->proven_children == node->move_count) {
            prove_by_best_child(node);
        } else {
            return;
        }
        node->is_proven = true;
    }
}

void ry_tree_visit(struct ry_tree_node *leaf, float value)
{
    uint32_t released = leaf->is_proven ? 0 : leaf->pending;

    for (struct ry_tree_node *node = leaf;; node = node->parent) {
        if (node->is_proven)
            value = node->proven_value;
        node->visits++;
        node->pending -= released;
        node->total += value;
        if (!node->parent)
            return;
        refresh_edge(node);
        value = -value;
    }
}

void ry_tree_hold(struct ry_tree_node *leaf)
{
    for (struct ry_tree_node *node = leaf;; node = node->parent) {
        node->pending++;
        if (!node->parent)
            return;
        refresh_edge(node);
    }
}

enum ry_descent ry_tree_descend(struct ry_tree *tree, const struct ry_position *position,
                                struct ry_tree_node **leaf)
{
    struct ry_tree_node *node = tree->root;

    if (!node) {
        *leaf = tree->root = new_node(tree, position);
        return tree->root ? RY_DESCENT_LEAF : RY_DESCENT_NO_MEMORY;
    }
    while (!node->is_proven) {
        if (node->visits == 0)
            return RY_DESCENT_COLLISION;
        unsigned index = node->tried ? select_move(tree, node) : 0;

        if (index < node->tried) {
            node = node->edges[index].child;
            continue;
        }
        *leaf = node = try_next_move(tree, node);
        if (!node)
            return RY_DESCENT_NO_MEMORY;
        if (!node->is_proven)
            return RY_DESCENT_LEAF;
        pass_proof_up(node);
    }
    ry_tree_visit(node, node->proven_value);
    return RY_DESCENT_ENDING;
}

void ry_tree_mix_priors(struct ry_tree *tree, const double *noise, double share)
{
    struct ry_tree_node *root = tree->root;

    for (unsigned i = 0; i < root->move_count; i++)
        root->priors[i] = (float)((1 - share) * root->priors[i] + share * noise[i]);
    for (unsigned i = 0; i < root->tried; i++) {
        root->edges[i].child->prior = root->priors[i];
        refresh_edge(root->edges[i].child);
    }
    bring_likeliest_forward(root);
}

static struct ry_tree_node *copy_branch(struct ry_arena *arena, const struct ry_tree_node *from,
                                        struct ry_tree_node *parent)
{
    struct ry_tree_node *node = allocate_node(arena, from->move_count);

    if (!node)
        return NULL;
    memcpy(node, from, (size_t)((char *)(from->moves + from->move_count) - (const char *)from));
    point_to_arrays(node);
    node->parent = parent;
    node->position.previous = parent ? &parent->position : NULL;
    if (node->tried == 0)
        return node;
    node->edges = ry_arena_alloc(arena, node->move_count * sizeof *node->edges);
    if (!node->edges)
        return NULL;
    for (unsigned i = 0; i < node->tried; i++) {
        node->edges[i] = from->edges[i];
        node->edges[i].child = copy_branch(arena, from->edges[i].child, node);
        if (!node->edges[i].child)
            return NULL;
    }
    return node;
}

static const struct ry_tree_node *child_after(const struct ry_tree_node *node, ry_move move)
{
    for (unsigned i = 0; node && i < node->tried; i++) {
        if (node->moves[i] == move)
            return node->edges[i].child;
    }
    return NULL;
}

bool ry_tree_advance(struct ry_tree *tree, ry_move move, const struct ry_position *next,
                     uint64_t most_visits)
{
    const struct ry_tree_node *kept = child_after(tree->root, move);

    if (!kept || kept->visits > most_visits) {
        ry_tree_clear(tree);
        return true;
    }
    struct ry_tree_node *root = copy_branch(&tree->spare, kept, NULL);

    if (!root)
        return false;
    ry_tree_clear(tree);
    struct ry_arena emptied = tree->nodes;

    tree->nodes = tree->spare;
    tree->spare = emptied;
    tree->root = root;
    root->position.previous = next->previous;
    return true;
}

void ry_tree_clear(struct ry_tree *tree)
{
    tree->root = NULL;
    ry_arena_reset(&tree->nodes);
}

void ry_tree_free(struct ry_tree *tree)
{
    ry_arena_free(&tree->nodes);
    ry_arena_free(&tree->spare);
}
