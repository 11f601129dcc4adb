#include "rollout-manager/selfplay/search/move_search.h"

#include <stdlib.h>

enum {
    STEPS_AT_ONCE = 1024,
    MEMORY_PER_SIMULATION = 512,
    LARGEST_MEMORY = 16 * 1024 * 1024,
};

/* Leaves are chosen blind to those in flight, so a short search may have fewer. */
enum { SIMULATIONS_PER_FLIGHT = 8 };

struct ry_flight {
    struct ry_leaf leaf;
    struct ry_tree_node *node;
};

bool ry_move_search_init(struct ry_move_search *move_search, const struct ry_play_rules *rules,
                         struct ry_error *error)
{
    size_t memory = ry_min(rules->simulations * MEMORY_PER_SIMULATION, LARGEST_MEMORY);

    *move_search = (struct ry_move_search){.rules = rules, .ring_size = 1};
    while (move_search->ring_size < ry_most_leaves_in_flight(rules))
        move_search->ring_size *= 2;
    move_search->flights =
        ry_allocate(move_search->ring_size * sizeof *move_search->flights, error);
    return move_search->flights && ry_eval_cache_init(&move_search->memory, memory, error);
}

static struct ry_flight *flight_at(const struct ry_move_search *move_search, size_t count)
{
    return &move_search->flights[count & (move_search->ring_size - 1)];
}

static unsigned network_of(const struct ry_leaf *leaf)
{
    return leaf->player * RY_MOST_PHASES + leaf->phase;
}

static void add_noise(struct ry_move_search *move_search)
{
    const struct ry_play_rules *rules = move_search->rules;
    const struct ry_search_task *task = &move_search->task;
    double alpha = rules->noise_alpha > 0 ? rules->noise_alpha : rules->game->noise_alpha;
    double noise[RY_MOST_MOVES];

    if (!task->noise || rules->noise <= 0)
        return;
    ry_rng_dirichlet(task->noise, alpha, noise, task->tree->root->move_count);
    ry_tree_mix_priors(task->tree, noise, rules->noise);
}

void ry_move_search_begin(struct ry_move_search *move_search, const struct ry_search_task *task)
{
    size_t window = ry_max(1, task->simulations / SIMULATIONS_PER_FLIGHT);

    move_search->task = *task;
    move_search->window = ry_min(window, ry_most_leaves_in_flight(move_search->rules));
    if (task->tree->root)
        add_noise(move_search);
}

static void visit(struct ry_move_search *move_search, const struct ry_flight *flight)
{
    ry_tree_visit(flight->node, flight->leaf.value);
    if (!flight->node->parent)
        add_noise(move_search);
}

static void ask(struct ry_move_search *move_search, struct ry_tree_node *node)
{
    const struct ry_play_rules *rules = move_search->rules;
    const struct ry_search_task *task = &move_search->task;
    struct ry_flight *flight = flight_at(move_search, move_search->asked);
    struct ry_leaf *leaf = &flight->leaf;

    flight->node = node;
    leaf->position = &node->position;
    leaf->moves = node->moves;
    leaf->move_count = node->move_count;
    leaf->priors = node->priors;
    leaf->key = rules->game->key(leaf->position);
    leaf->game_number = task->game_number;
    leaf->player = task->player;
    leaf->phase =
        task->phases > 1 ? rules->game->phase(leaf->position, rules->phase_rule, task->phases) : 0;
    if (ry_eval_cache_find(&move_search->memory, network_of(leaf), leaf)) {
        visit(move_search, flight);
        return;
    }
    atomic_store_explicit(&leaf->is_answered, false, memory_order_relaxed);
    ry_tree_hold(node);
    move_search->asked++;
}

static bool wants_leaf(const struct ry_move_search *move_search)
{
    const struct ry_tree_node *root = move_search->task.tree->root;

    return !root || (move_search->task.simulations > 0 && !root->is_proven &&
                     move_search->asked - move_search->used < move_search->window);
}

static enum ry_descent simulate(struct ry_move_search *move_search)
{
    struct ry_search_task *task = &move_search->task;
    bool is_counted = task->tree->root != NULL;
    struct ry_tree_node *node;
    enum ry_descent descent = ry_tree_descend(task->tree, task->position, &node);

    if (descent == RY_DESCENT_LEAF)
        ask(move_search, node);
    if (descent != RY_DESCENT_COLLISION && is_counted) {
        task->simulations--;
        move_search->simulations++;
    }
    return descent;
}

enum ry_search_step ry_move_search_step(struct ry_move_search *move_search)
{
    for (unsigned step = 0; step < STEPS_AT_ONCE; step++) {
        if (wants_leaf(move_search)) {
            enum ry_descent descent = simulate(move_search);

            if (descent == RY_DESCENT_NO_MEMORY)
                return RY_SEARCH_NO_MEMORY;
            if (descent != RY_DESCENT_COLLISION)
                continue;
        }
        if (move_search->used == move_search->asked)
            return RY_SEARCH_DONE;
        if (ry_move_search_is_waiting(move_search))
            break;
        const struct ry_flight *oldest = flight_at(move_search, move_search->used++);

        ry_eval_cache_keep(&move_search->memory, network_of(&oldest->leaf), &oldest->leaf);
        visit(move_search, oldest);
    }
    return RY_SEARCH_GOES_ON;
}

struct ry_leaf *ry_move_search_take_leaf(struct ry_move_search *move_search)
{
    return move_search->handed_out < move_search->asked
               ? &flight_at(move_search, move_search->handed_out++)->leaf
               : NULL;
}

bool ry_move_search_is_waiting(const struct ry_move_search *move_search)
{
    return move_search->used < move_search->asked &&
           !atomic_load_explicit(&flight_at(move_search, move_search->used)->leaf.is_answered,
                                 memory_order_acquire);
}

void ry_move_search_free(struct ry_move_search *move_search)
{
    free(move_search->flights);
    ry_eval_cache_free(&move_search->memory);
}
