#include "rollout-manager/selfplay/search/hall_state.h"

#include <math.h>
#include <stdlib.h>

/* Visits, with those that a tree keeps, must fit 32 bits. */
enum { MOST_SIMULATIONS = 100 * 1000 * 1000, LARGEST_BATCH_SIZE = 64 * 1024 };

static bool check_plan(const struct ry_hall_plan *plan, struct ry_error *error)
{
    const struct ry_play_rules *rules = &plan->rules;

    if (plan->boards == 0 || plan->threads == 0)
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

static bool open_station(struct ry_hall *hall, struct ry_network *network, unsigned *index,
                         struct ry_error *error)
{
    const struct ry_hall_plan *plan = &hall->plan;

    for (*index = 0; *index < hall->station_count; ++*index) {
        if (hall->stations[*index].queue.network == network)
            return true;
    }
    struct ry_station *station = &hall->stations[hall->station_count++];

    station->hall = hall;
    station->alarm = INFINITY;
    pthread_cond_init(&station->changed, NULL);
    return ry_leaf_queue_init(&station->queue, network, plan->rules.game,
                              plan->boards * plan->rules.batch_size,
                              plan->boards * ry_most_leaves_in_flight(&plan->rules), error);
}

static bool open_stations(struct ry_hall *hall, struct ry_error *error)
{
    const struct ry_player *players[] = {&hall->plan.player, &hall->plan.rival};

    for (unsigned player = 0; player < 2; player++) {
        for (unsigned phase = 0; phase < players[player]->phases; phase++) {
            if (!open_station(hall, players[player]->networks[phase],
                              &hall->station_of[player][phase], error))
                return false;
        }
    }
    return true;
}

static bool open_seats(struct ry_hall *hall, struct ry_error *error)
{
    const struct ry_hall_plan *plan = &hall->plan;
    size_t most_leaves = ry_most_leaves_in_flight(&plan->rules);

    hall->seats = ry_allocate(plan->boards * sizeof *hall->seats, error);
    if (!hall->seats)
        return false;
    for (; hall->open_boards < plan->boards; hall->open_boards++) {
        struct ry_seat *seat = &hall->seats[hall->open_boards];

        seat->new_leaves = ry_allocate(most_leaves * sizeof(struct ry_leaf *), error);
        if (!seat->new_leaves || !ry_board_init(&seat->board, &plan->rules, plan->player.phases,
                                                plan->rival.phases, error))
            return false;
        ry_list_append(&hall->runnable, &seat->link);
    }
    return true;
}

static bool open_cache(struct ry_hall *hall, struct ry_error *error)
{
    size_t bytes = hall->plan.cache_bytes;

    return bytes == 0 || ry_answers_init(&hall->cache, bytes, error) ||
           ry_fail(error, "out of memory for a cache of %zu bytes", bytes);
}

struct ry_hall *ry_hall_open(const struct ry_hall_plan *plan, struct ry_error *error)
{
    struct ry_hall *hall = check_plan(plan, error) ? ry_allocate(sizeof *hall, error) : NULL;

    if (!hall)
        return NULL;
    hall->plan = *plan;
    pthread_mutex_init(&hall->lock, NULL);
    pthread_cond_init(&hall->has_work, NULL);
    ry_link_init(&hall->runnable);
    ry_link_init(&hall->returned);
    if (open_stations(hall, error) && open_seats(hall, error) && open_cache(hall, error))
        return hall;
    ry_hall_close(hall);
    return NULL;
}

void ry_hall_stop(struct ry_hall *hall)
{
    pthread_mutex_lock(&hall->lock);
    ry_hall_end(hall, NULL);
    pthread_mutex_unlock(&hall->lock);
}

struct ry_hall_counts ry_hall_counts(struct ry_hall *hall)
{
    pthread_mutex_lock(&hall->lock);
    struct ry_hall_counts counts = hall->counts;

    pthread_mutex_unlock(&hall->lock);
    return counts;
}

void ry_hall_close(struct ry_hall *hall)
{
    if (!hall)
        return;
    for (unsigned i = 0; hall->seats && i < hall->plan.boards; i++) {
        ry_board_free(&hall->seats[i].board);
        free(hall->seats[i].new_leaves);
    }
    for (unsigned i = 0; i < hall->station_count; i++) {
        ry_leaf_queue_free(&hall->stations[i].queue);
        pthread_cond_destroy(&hall->stations[i].changed);
    }
    ry_answers_free(&hall->cache);
    pthread_cond_destroy(&hall->has_work);
    pthread_mutex_destroy(&hall->lock);
    free(hall->seats);
    free(hall);
}
