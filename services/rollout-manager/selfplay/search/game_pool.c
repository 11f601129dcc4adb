#include "rollout-manager/selfplay/search/game_pool_state.h"

#include <math.h>
#include <stdlib.h>

/* Visits, with those that a tree keeps, must fit 32 bits. */
enum { MOST_SIMULATIONS = 100 * 1000 * 1000, LARGEST_BATCH_SIZE = 64 * 1024 };

static bool check_plan(const struct ry_game_pool_plan *plan, struct ry_error *error)
{
    const struct ry_play_rules *rules = &plan->rules;

    if (plan->slots == 0 || plan->threads == 0)
        return ry_fail(error, "self-play needs at least one board and one thread");
    if (plan->player.phases == 0 || plan->player.phases > RY_MOST_PHASES ||
        plan->rival.phases > RY_MOST_PHASES)
        return ry_fail(error, "a player needs from 1 to %d networks", RY_MOST_PHASES);
    if (rules->batch_size == 0 || rules->batch_size > LARGEST_BATCH_SIZE)
        return ry_fail(error, "the batch size must be from 1 to %d", LARGEST_BATCH_SIZE);
    if (rules->simulations == 0 || rules->simulations > MOST_SIMULATIONS ||
        rules->quick_simulations > MOST_SIMULATIONS)
        return ry_fail(error, "a move takes from 1 to %d simulations", MOST_SIMULATIONS);
    if (rules->most_plies == 0 || rules->most_plies > RY_MOST_PLIES)
        return ry_fail(error, "a game's most plies must be from 1 to %d", RY_MOST_PLIES);
    return true;
}

static bool open_evaluator(struct ry_game_pool *game_pool, struct ry_network *network,
                           unsigned *index, struct ry_error *error)
{
    const struct ry_game_pool_plan *plan = &game_pool->plan;

    for (*index = 0; *index < game_pool->evaluator_count; ++*index) {
        if (game_pool->evaluators[*index].queue.network == network)
            return true;
    }
    struct ry_evaluator *evaluator = &game_pool->evaluators[game_pool->evaluator_count++];

    evaluator->game_pool = game_pool;
    evaluator->alarm = INFINITY;
    pthread_cond_init(&evaluator->changed, NULL);
    return ry_leaf_queue_init(&evaluator->queue, network, plan->rules.game,
                              plan->slots * plan->rules.batch_size,
                              plan->slots * ry_most_leaves_in_flight(&plan->rules), error);
}

static bool open_evaluators(struct ry_game_pool *game_pool, struct ry_error *error)
{
    const struct ry_player *players[] = {&game_pool->plan.player, &game_pool->plan.rival};

    for (unsigned player = 0; player < 2; player++) {
        for (unsigned phase = 0; phase < players[player]->phases; phase++) {
            if (!open_evaluator(game_pool, players[player]->networks[phase],
                                &game_pool->evaluator_of[player][phase], error))
                return false;
        }
    }
    return true;
}

static bool open_entries(struct ry_game_pool *game_pool, struct ry_error *error)
{
    const struct ry_game_pool_plan *plan = &game_pool->plan;
    size_t most_leaves = ry_most_leaves_in_flight(&plan->rules);

    game_pool->entries = ry_allocate(plan->slots * sizeof *game_pool->entries, error);
    if (!game_pool->entries)
        return false;
    for (; game_pool->open_slots < plan->slots; game_pool->open_slots++) {
        struct ry_pool_entry *entry = &game_pool->entries[game_pool->open_slots];

        entry->new_leaves = ry_allocate(most_leaves * sizeof(struct ry_leaf *), error);
        if (!entry->new_leaves ||
            !ry_game_slot_init(&entry->slot, &plan->rules, plan->player.phases, plan->rival.phases,
                               error))
            return false;
        ry_list_append(&game_pool->runnable, &entry->link);
    }
    return true;
}

static bool open_cache(struct ry_game_pool *game_pool, struct ry_error *error)
{
    size_t bytes = game_pool->plan.cache_bytes;

    return bytes == 0 || ry_eval_cache_init(&game_pool->cache, bytes, error) ||
           ry_fail(error, "out of memory for a cache of %zu bytes", bytes);
}

struct ry_game_pool *ry_game_pool_open(const struct ry_game_pool_plan *plan, struct ry_error *error)
{
    struct ry_game_pool *game_pool =
        check_plan(plan, error) ? ry_allocate(sizeof *game_pool, error) : NULL;

    if (!game_pool)
        return NULL;
    game_pool->plan = *plan;
    pthread_mutex_init(&game_pool->lock, NULL);
    pthread_cond_init(&game_pool->has_work, NULL);
    ry_link_init(&game_pool->runnable);
    ry_link_init(&game_pool->returned);
    if (open_evaluators(game_pool, error) && open_entries(game_pool, error) &&
        open_cache(game_pool, error))
        return game_pool;
    ry_game_pool_close(game_pool);
    return NULL;
}

void ry_game_pool_stop(struct ry_game_pool *game_pool)
{
    pthread_mutex_lock(&game_pool->lock);
    ry_game_pool_end(game_pool, NULL);
    pthread_mutex_unlock(&game_pool->lock);
}

struct ry_game_pool_counts ry_game_pool_counts(struct ry_game_pool *game_pool)
{
    pthread_mutex_lock(&game_pool->lock);
    struct ry_game_pool_counts counts = game_pool->counts;

    pthread_mutex_unlock(&game_pool->lock);
    return counts;
}

void ry_game_pool_close(struct ry_game_pool *game_pool)
{
    if (!game_pool)
        return;
    for (unsigned i = 0; game_pool->entries && i < game_pool->plan.slots; i++) {
        ry_game_slot_free(&game_pool->entries[i].slot);
        free(game_pool->entries[i].new_leaves);
    }
    for (unsigned i = 0; i < game_pool->evaluator_count; i++) {
        ry_leaf_queue_free(&game_pool->evaluators[i].queue);
        pthread_cond_destroy(&game_pool->evaluators[i].changed);
    }
    ry_eval_cache_free(&game_pool->cache);
    pthread_cond_destroy(&game_pool->has_work);
    pthread_mutex_destroy(&game_pool->lock);
    free(game_pool->entries);
    free(game_pool);
}
