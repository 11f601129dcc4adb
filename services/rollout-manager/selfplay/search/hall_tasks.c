/* The hall's three kinds of task: a board's turn, a network's call, and reading what it gave. */
#include "common/base/clock.h"
#include "rollout-manager/selfplay/search/hall_state.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* One row of logits may look like probabilities by chance. */
enum { ROWS_TO_JUDGE = 4 };

/* Wide enough for half precision. */
static const float SUM_TOLERANCE = 0.01F;

static bool has_cache(const struct ry_hall *hall)
{
    return hall->plan.cache_bytes > 0;
}

static unsigned station_of(const struct ry_hall *hall, const struct ry_leaf *leaf)
{
    return hall->station_of[leaf->player][leaf->phase];
}

enum seat_state { SEAT_IN_USE, SEAT_EMPTY, SEAT_NO_MEMORY };

/* Outside the lock. */
static enum seat_state play_on(const struct ry_hall *hall, struct ry_seat *seat)
{
    const struct ry_hall_plan *plan = &hall->plan;
    unsigned index = (unsigned)(seat - hall->seats);
    uint64_t number;

    if (!seat->has_game) {
        if (!plan->next_game(plan->context, index, &number))
            return SEAT_EMPTY;
        ry_board_start(&seat->board, number);
    }
    enum ry_board_step step = ry_board_step(&seat->board);

    seat->has_game = step != RY_BOARD_GAME_OVER;
    if (!seat->has_game)
        plan->take_game(plan->context, index, &seat->board.game);
    return step == RY_BOARD_NO_MEMORY ? SEAT_NO_MEMORY : SEAT_IN_USE;
}

/* Outside the lock. */
static size_t collect_leaves(const struct ry_hall *hall, struct ry_seat *seat)
{
    size_t count = 0;

    for (struct ry_leaf *leaf; (leaf = ry_thinker_take_leaf(&seat->board.thinker));) {
        leaf->board = (unsigned)(seat - hall->seats);
        seat->new_leaves[count++] = leaf;
        if (has_cache(hall))
            ry_answers_prefetch(&hall->cache, station_of(hall, leaf), leaf);
    }
    return count;
}

static bool is_cached(struct ry_hall *hall, struct ry_leaf *leaf)
{
    unsigned station = station_of(hall, leaf);

    if (!ry_answers_find(&hall->cache, station, leaf))
        return ry_leaf_queue_join(&hall->stations[station].queue, leaf);
    atomic_store_explicit(&leaf->is_answered, true, memory_order_release);
    return true;
}

/* Leaves only those in the array that got a place in a batch, and returns how many. */
static size_t place_leaves(struct ry_hall *hall, struct ry_leaf **leaves, size_t count)
{
    struct ry_error error;
    size_t placed = 0;

    for (size_t i = 0; i < count && !hall->is_over; i++) {
        struct ry_leaf *leaf = leaves[i];

        if (has_cache(hall) && is_cached(hall, leaf))
            hall->counts.cache_hits++;
        else if (ry_leaf_queue_add(&hall->stations[station_of(hall, leaf)].queue, leaf, &error))
            leaves[placed++] = leaf;
        else
            ry_hall_end(hall, &error);
    }
    return placed;
}

static void encode_leaves(struct ry_hall *hall, struct ry_leaf **leaves, size_t count)
{
    pthread_mutex_unlock(&hall->lock);
    for (size_t i = 0; i < count; i++)
        hall->plan.rules.game->encode(leaves[i]->position, leaves[i]->planes);
    double now = ry_now();

    pthread_mutex_lock(&hall->lock);
    for (size_t i = 0; i < count; i++)
        ry_leaf_queue_note_encoded(leaves[i], now);
}

static void queue_unless_waiting(struct ry_hall *hall, struct ry_seat *seat)
{
    seat->is_waiting = ry_thinker_is_waiting(&seat->board.thinker);
    if (!seat->is_waiting)
        ry_list_append(&hall->runnable, &seat->link);
}

static void fail_for_memory(struct ry_hall *hall, const struct ry_played *game)
{
    struct ry_error error;

    ry_fail(&error, "out of memory for the search, in game %" PRIu64 " at ply %zu", game->number,
            game->ply_count);
    ry_hall_end(hall, &error);
}

void ry_hall_run_board(struct ry_hall *hall, struct ry_seat *seat)
{
    struct ry_game_board *board = &seat->board;

    hall->searching++;
    ry_hall_stir(hall);
    pthread_mutex_unlock(&hall->lock);
    enum seat_state state = play_on(hall, seat);
    size_t count = collect_leaves(hall, seat);

    pthread_mutex_lock(&hall->lock);
    hall->counts.moves += board->moves;
    hall->counts.simulations += board->thinker.simulations;
    board->moves = board->thinker.simulations = 0;
    count = place_leaves(hall, seat->new_leaves, count);
    if (count > 0)
        encode_leaves(hall, seat->new_leaves, count);
    hall->searching--;
    if (state == SEAT_IN_USE)
        queue_unless_waiting(hall, seat);
    else if (state == SEAT_NO_MEMORY)
        fail_for_memory(hall, &board->game);
    else if (--hall->open_boards == 0)
        ry_hall_end(hall, NULL);
}

static bool is_distribution(const float *row, size_t size)
{
    float sum = 0;

    for (size_t i = 0; i < size; i++) {
        if (row[i] < 0)
            return false;
        sum += row[i];
    }
    return fabsf(sum - 1) < SUM_TOLERANCE;
}

/* Outside the lock. The first row that is no distribution clears the network for good. */
static void look_for_softmax(const struct ry_hall_plan *plan, const struct ry_leaf_batch *batch)
{
    atomic_uint *judged = &RY_OWNER(batch->queue, struct ry_station, queue)->judged_rows;
    size_t size = plan->rules.game->policy_size;
    struct ry_error warning;

    for (size_t i = 0; i < batch->arrays.count && *judged < ROWS_TO_JUDGE; i++) {
        if (!is_distribution(batch->arrays.logits + i * size, size)) {
            *judged = ROWS_TO_JUDGE;
        } else if (++*judged == ROWS_TO_JUDGE) {
            ry_fail(&warning,
                    "network %.300s: policy_out is non-negative and sums to 1, but is read as "
                    "logits, so the priors are almost flat; remove the network's softmax",
                    batch->queue->network->name);
            plan->warn(plan->context, warning.message);
        }
    }
}

void ry_hall_evaluate(struct ry_hall *hall, struct ry_leaf_batch *batch)
{
    struct ry_network *network = batch->queue->network;
    struct ry_error error;

    ry_hall_stir(hall);
    pthread_mutex_unlock(&hall->lock);
    double start = ry_now();
    bool is_evaluated = network->evaluate(network, &batch->arrays, &error);
    double end = ry_now();

    if (is_evaluated && hall->plan.warn)
        look_for_softmax(&hall->plan, batch);
    pthread_mutex_lock(&hall->lock);
    ry_leaf_queue_note_return(batch, start, end);
    if (!is_evaluated) {
        ry_hall_end(hall, &error);
        return;
    }
    hall->counts.batches++;
    hall->counts.positions += batch->arrays.count;
    hall->counts.network_seconds += end - start;
    ry_list_append(&hall->returned, &batch->link);
}

/* Outside the lock. */
static bool read_outputs(const struct ry_hall *hall, const struct ry_leaf_batch *batch,
                         struct ry_error *error)
{
    const struct ry_game *game = hall->plan.rules.game;

    for (size_t i = 0; i < batch->arrays.count; i++) {
        struct ry_leaf *leaf = batch->leaves[i];
        float value = batch->arrays.values[i];
        const float *logits = batch->arrays.logits + i * game->policy_size;

        if (has_cache(hall))
            ry_answers_prefetch(&hall->cache, station_of(hall, leaf), leaf);
        if (!ry_leaf_read_outputs(leaf, value, logits)) {
            ry_leaf_blame(leaf, game, batch->queue->network->name, value, logits, error);
            return false;
        }
    }
    return true;
}

/* From here on, the leaf's game may use it for another position. */
static void hand_back(struct ry_hall *hall, struct ry_leaf *leaf)
{
    struct ry_seat *seat = &hall->seats[leaf->board];

    atomic_store_explicit(&leaf->is_answered, true, memory_order_release);
    if (seat->is_waiting)
        queue_unless_waiting(hall, seat);
}

static void answer(struct ry_hall *hall, struct ry_leaf *leaf)
{
    if (has_cache(hall))
        ry_answers_keep(&hall->cache, station_of(hall, leaf), leaf);
    for (struct ry_leaf *twin = leaf->next_twin, *next; twin; twin = next) {
        next = twin->next_twin;
        twin->value = leaf->value;
        memcpy(twin->priors, leaf->priors, leaf->move_count * sizeof(float));
        hand_back(hall, twin);
    }
    hand_back(hall, leaf);
}

void ry_hall_read_batch(struct ry_hall *hall, struct ry_leaf_batch *batch)
{
    size_t count = batch->arrays.count;
    struct ry_error error;

    hall->searching++;
    ry_hall_stir(hall);
    pthread_mutex_unlock(&hall->lock);
    bool is_read = read_outputs(hall, batch, &error);

    pthread_mutex_lock(&hall->lock);
    hall->searching--;
    if (!is_read) {
        ry_hall_end(hall, &error);
        return;
    }
    ry_leaf_queue_recycle(batch);
    for (size_t i = 0; i < count; i++)
        answer(hall, batch->leaves[i]);
}
