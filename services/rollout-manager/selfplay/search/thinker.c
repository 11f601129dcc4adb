#include "rollout-manager/selfplay/search/thinker.h"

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

bool ry_thinker_init(struct ry_thinker *thinker, const struct ry_play_rules *rules,
                     struct ry_error *error)
{
    size_t memory = ry_min(rules->simulations * MEMORY_PER_SIMULATION, LARGEST_MEMORY);

    *thinker = (struct ry_thinker){.rules = rules, .ring_size = 1};
    while (thinker->ring_size < ry_most_leaves_in_flight(rules))
        thinker->ring_size *= 2;
    thinker->flights = ry_allocate(thinker->ring_size * sizeof *thinker->flights, error);
    return thinker->flights && ry_answers_init(&thinker->memory, memory, error);
}

static struct ry_flight *flight_at(const struct ry_thinker *thinker, size_t count)
{
    return &thinker->flights[count & (thinker->ring_size - 1)];
}

static unsigned network_of(const struct ry_leaf *leaf)
{
    return leaf->player * RY_MOST_PHASES + leaf->phase;
}

static void add_noise(struct ry_thinker *thinker)
{
    const struct ry_play_rules *rules = thinker->rules;
    const struct ry_thought *thought = &thinker->thought;
    double alpha = rules->noise_alpha > 0 ? rules->noise_alpha : rules->game->noise_alpha;
    double noise[RY_MOST_MOVES];

    if (!thought->noise || rules->noise <= 0)
        return;
    ry_dice_dirichlet(thought->noise, alpha, noise, thought->tree->root->move_count);
    ry_tree_mix_priors(thought->tree, noise, rules->noise);
}

void ry_thinker_begin(struct ry_thinker *thinker, const struct ry_thought *thought)
{
    size_t window = ry_max(1, thought->simulations / SIMULATIONS_PER_FLIGHT);

    thinker->thought = *thought;
    thinker->window = ry_min(window, ry_most_leaves_in_flight(thinker->rules));
    if (thought->tree->root)
        add_noise(thinker);
}

static void visit(struct ry_thinker *thinker, const struct ry_flight *flight)
{
    ry_tree_visit(flight->node, flight->leaf.value);
    if (!flight->node->parent)
        add_noise(thinker);
}

static void ask(struct ry_thinker *thinker, struct ry_tree_node *node)
{
    const struct ry_play_rules *rules = thinker->rules;
    const struct ry_thought *thought = &thinker->thought;
    struct ry_flight *flight = flight_at(thinker, thinker->asked);
    struct ry_leaf *leaf = &flight->leaf;

    flight->node = node;
    leaf->position = &node->position;
    leaf->moves = node->moves;
    leaf->move_count = node->move_count;
    leaf->priors = node->priors;
    leaf->key = rules->game->key(leaf->position);
    leaf->game_number = thought->game_number;
    leaf->player = thought->player;
    leaf->phase = thought->phases > 1
                      ? rules->game->phase(leaf->position, rules->phase_rule, thought->phases)
                      : 0;
    if (ry_answers_find(&thinker->memory, network_of(leaf), leaf)) {
        visit(thinker, flight);
        return;
    }
    atomic_store_explicit(&leaf->is_answered, false, memory_order_relaxed);
    ry_tree_hold(node);
    thinker->asked++;
}

static bool wants_leaf(const struct ry_thinker *thinker)
{
    const struct ry_tree_node *root = thinker->thought.tree->root;

    return !root || (thinker->thought.simulations > 0 && !root->is_proven &&
                     thinker->asked - thinker->used < thinker->window);
}

static enum ry_descent simulate(struct ry_thinker *thinker)
{
    struct ry_thought *thought = &thinker->thought;
    bool is_counted = thought->tree->root != NULL;
    struct ry_tree_node *node;
    enum ry_descent descent = ry_tree_descend(thought->tree, thought->position, &node);

    if (descent == RY_DESCENT_LEAF)
        ask(thinker, node);
    if (descent != RY_DESCENT_COLLISION && is_counted) {
        thought->simulations--;
        thinker->simulations++;
    }
    return descent;
}

enum ry_thinking ry_thinker_think(struct ry_thinker *thinker)
{
    for (unsigned step = 0; step < STEPS_AT_ONCE; step++) {
        if (wants_leaf(thinker)) {
            enum ry_descent descent = simulate(thinker);

            if (descent == RY_DESCENT_NO_MEMORY)
                return RY_THINKING_NO_MEMORY;
            if (descent != RY_DESCENT_COLLISION)
                continue;
        }
        if (thinker->used == thinker->asked)
            return RY_THINKING_DONE;
        if (ry_thinker_is_waiting(thinker))
            break;
        const struct ry_flight *oldest = flight_at(thinker, thinker->used++);

        ry_answers_keep(&thinker->memory, network_of(&oldest->leaf), &oldest->leaf);
        visit(thinker, oldest);
    }
    return RY_THINKING_GOES_ON;
}

struct ry_leaf *ry_thinker_take_leaf(struct ry_thinker *thinker)
{
    return thinker->handed_out < thinker->asked ? &flight_at(thinker, thinker->handed_out++)->leaf
                                                : NULL;
}

bool ry_thinker_is_waiting(const struct ry_thinker *thinker)
{
    return thinker->used < thinker->asked &&
           !atomic_load_explicit(&flight_at(thinker, thinker->used)->leaf.is_answered,
                                 memory_order_acquire);
}

void ry_thinker_free(struct ry_thinker *thinker)
{
    free(thinker->flights);
    ry_answers_free(&thinker->memory);
}
