/* The game pool's three kinds of task: a slot's turn, a network's call, and reading what it gave.
 */
#include "common/base/clock.h"
#include "rollout-manager/selfplay/search/game_pool_state.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* One row of logits may look like probabilities by chance. */
enum { ROWS_TO_JUDGE = 4 };

/* Wide enough for half precision. */
static const float SUM_TOLERANCE = 0.01F;

static bool has_cache(const struct ry_game_pool *game_pool)
{
    return game_pool->plan.cache_bytes > 0;
}

static unsigned evaluator_of(const struct ry_game_pool *game_pool, const struct ry_leaf *leaf)
{
    return game_pool->evaluator_of[leaf->player][leaf->phase];
}

enum entry_state { ENTRY_IN_USE, ENTRY_EMPTY, ENTRY_NO_MEMORY };

/* Outside the lock. */
static enum entry_state play_on(const struct ry_game_pool *game_pool, struct ry_pool_entry *entry)
{
    const struct ry_game_pool_plan *plan = &game_pool->plan;
    unsigned index = (unsigned)(entry - game_pool->entries);
    uint64_t number;

    if (!entry->has_game) {
        if (!plan->next_game(plan->context, index, &number))
            return ENTRY_EMPTY;
        ry_game_slot_start(&entry->slot, number);
    }
    enum ry_game_slot_step step = ry_game_slot_step(&entry->slot);

    entry->has_game = step != RY_SLOT_GAME_OVER;
    if (!entry->has_game)
        plan->take_game(plan->context, index, &entry->slot.game);
    return step == RY_SLOT_NO_MEMORY ? ENTRY_NO_MEMORY : ENTRY_IN_USE;
}

/* Outside the lock. */
static size_t collect_leaves(const struct ry_game_pool *game_pool, struct ry_pool_entry *entry)
{
    size_t count = 0;

    for (struct ry_leaf *leaf; (leaf = ry_move_search_take_leaf(&entry->slot.move_search));) {
        leaf->slot = (unsigned)(entry - game_pool->entries);
        entry->new_leaves[count++] = leaf;
        if (has_cache(game_pool))
            ry_eval_cache_prefetch(&game_pool->cache, evaluator_of(game_pool, leaf), leaf);
    }
    return count;
}

static bool is_cached(struct ry_game_pool *game_pool, struct ry_leaf *leaf)
{
    unsigned evaluator = evaluator_of(game_pool, leaf);

    if (!ry_eval_cache_find(&game_pool->cache, evaluator, leaf))
        return ry_leaf_queue_join(&game_pool->evaluators[evaluator].queue, leaf);
    atomic_store_explicit(&leaf->is_answered, true, memory_order_release);
    return true;
}

/* Leaves only those in the array that got a place in a batch, and returns how many. */
static size_t place_leaves(struct ry_game_pool *game_pool, struct ry_leaf **leaves, size_t count)
{
    struct ry_error error;
    size_t placed = 0;

    for (size_t i = 0; i < count && !game_pool->is_over; i++) {
        struct ry_leaf *leaf = leaves[i];

        if (has_cache(game_pool) && is_cached(game_pool, leaf))
            game_pool->counts.cache_hits++;
        else if (ry_leaf_queue_add(&game_pool->evaluators[evaluator_of(game_pool, leaf)].queue,
                                   leaf, &error))
            leaves[placed++] = leaf;
        else
            ry_game_pool_end(game_pool, &error);
    }
    return placed;
}

static void encode_leaves(struct ry_game_pool *game_pool, struct ry_leaf **leaves, size_t count)
{
    pthread_mutex_unlock(&game_pool->lock);
    for (size_t i = 0; i < count; i++)
        game_pool->plan.rules.game->encode(leaves[i]->position, leaves[i]->planes);
    double now = ry_now();

    pthread_mutex_lock(&game_pool->lock);
    for (size_t i = 0; i < count; i++)
        ry_leaf_queue_note_encoded(leaves[i], now);
}

static void queue_unless_waiting(struct ry_game_pool *game_pool, struct ry_pool_entry *entry)
{
    entry->is_waiting = ry_move_search_is_waiting(&entry->slot.move_search);
    if (!entry->is_waiting)
        ry_list_append(&game_pool->runnable, &entry->link);
}

static void fail_for_memory(struct ry_game_pool *game_pool, const struct ry_played *game)
{
    struct ry_error error;

    ry_fail(&error, "out of memory for the search, in game %" PRIu64 " at ply %zu", game->number,
            game->ply_count);
    ry_game_pool_end(game_pool, &error);
}

void ry_game_pool_run_slot(struct ry_game_pool *game_pool, struct ry_pool_entry *entry)
{
    struct ry_game_slot *slot = &entry->slot;

    game_pool->searching++;
    ry_game_pool_wake(game_pool);
    pthread_mutex_unlock(&game_pool->lock);
    enum entry_state state = play_on(game_pool, entry);
    size_t count = collect_leaves(game_pool, entry);

    pthread_mutex_lock(&game_pool->lock);
    game_pool->counts.moves += slot->moves;
    game_pool->counts.simulations += slot->move_search.simulations;
    slot->moves = slot->move_search.simulations = 0;
    count = place_leaves(game_pool, entry->new_leaves, count);
    if (count > 0)
        encode_leaves(game_pool, entry->new_leaves, count);
    game_pool->searching--;
    if (state == ENTRY_IN_USE)
        queue_unless_waiting(game_pool, entry);
    else if (state == ENTRY_NO_MEMORY)
        fail_for_memory(game_pool, &slot->game);
    else if (--game_pool->open_slots == 0)
        ry_game_pool_end(game_pool, NULL);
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
static void look_for_softmax(const struct ry_game_pool_plan *plan,
                             const struct ry_leaf_batch *batch)
{
    atomic_uint *judged = &RY_OWNER(batch->queue, struct ry_evaluator, queue)->judged_rows;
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

void ry_game_pool_evaluate(struct ry_game_pool *game_pool, struct ry_leaf_batch *batch)
{
    struct ry_network *network = batch->queue->network;
    struct ry_error error;

    ry_game_pool_wake(game_pool);
    pthread_mutex_unlock(&game_pool->lock);
    double start = ry_now();
    bool is_evaluated = network->evaluate(network, &batch->arrays, &error);
    double end = ry_now();

    if (is_evaluated && game_pool->plan.warn)
        look_for_softmax(&game_pool->plan, batch);
    pthread_mutex_lock(&game_pool->lock);
    ry_leaf_queue_note_return(batch, start, end);
    if (!is_evaluated) {
        ry_game_pool_end(game_pool, &error);
        return;
    }
    game_pool->counts.batches++;
    game_pool->counts.positions += batch->arrays.count;
    game_pool->counts.network_seconds += end - start;
    ry_list_append(&game_pool->returned, &batch->link);
}

/* Outside the lock. */
static bool read_outputs(const struct ry_game_pool *game_pool, const struct ry_leaf_batch *batch,
                         struct ry_error *error)
{
    const struct ry_game *game = game_pool->plan.rules.game;

    for (size_t i = 0; i < batch->arrays.count; i++) {
        struct ry_leaf *leaf = batch->leaves[i];
        float value = batch->arrays.values[i];
        const float *logits = batch->arrays.logits + i * game->policy_size;

        if (has_cache(game_pool))
            ry_eval_cache_prefetch(&game_pool->cache, evaluator_of(game_pool, leaf), leaf);
        if (!ry_leaf_read_outputs(leaf, value, logits)) {
            ry_leaf_blame(leaf, game, batch->queue->network->name, value, logits, error);
            return false;
        }
    }
    return true;
}

/* From here on, the leaf's game may use it for another position. */
static void hand_back(struct ry_game_pool *game_pool, struct ry_leaf *leaf)
{
    struct ry_pool_entry *entry = &game_pool->entries[leaf->slot];

    atomic_store_explicit(&leaf->is_answered, true, memory_order_release);
    if (entry->is_waiting)
        queue_unless_waiting(game_pool, entry);
}

static void answer(struct ry_game_pool *game_pool, struct ry_leaf *leaf)
{
    if (has_cache(game_pool))
        ry_eval_cache_keep(&game_pool->cache, evaluator_of(game_pool, leaf), leaf);
    for (struct ry_leaf *twin = leaf->next_twin, *next; twin; twin = next) {
        next = twin->next_twin;
        twin->value = leaf->value;
        memcpy(twin->priors, leaf->priors, leaf->move_count * sizeof(float));
        hand_back(game_pool, twin);
    }
    hand_back(game_pool, leaf);
}

void ry_game_pool_read_batch(struct ry_game_pool *game_pool, struct ry_leaf_batch *batch)
{
    size_t count = batch->arrays.count;
    struct ry_error error;

    game_pool->searching++;
    ry_game_pool_wake(game_pool);
    pthread_mutex_unlock(&game_pool->lock);
    bool is_read = read_outputs(game_pool, batch, &error);

    pthread_mutex_lock(&game_pool->lock);
    game_pool->searching--;
    if (!is_read) {
        ry_game_pool_end(game_pool, &error);
        return;
    }
    ry_leaf_queue_recycle(batch);
    for (size_t i = 0; i < count; i++)
        answer(game_pool, batch->leaves[i]);
}
