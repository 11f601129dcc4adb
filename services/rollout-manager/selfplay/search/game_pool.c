/* There are three kinds of task: a slot's turn, a network's call, and reading what that gave.
 * Workers search, and call the networks that take CPU. Callers only wait for the other networks.
 *
 * One lock guards it all, and the pool's threads hold it except where a comment says otherwise.
 * Each task lets go of it for search, encoding, networks, softmax and callbacks. */
#include "rollout-manager/selfplay/search/game_pool.h"

#include "common/base/clock.h"
#include "common/base/thread.h"
#include "rollout-manager/selfplay/search/game_slot.h"
#include "rollout-manager/selfplay/search/leaf_queue.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Visits, with those that a tree keeps, must fit 32 bits. */
enum { MOST_SIMULATIONS = 100 * 1000 * 1000, LARGEST_BATCH_SIZE = 64 * 1024 };

/* One row of logits may look like probabilities by chance. */
enum { ROWS_TO_JUDGE = 4 };

/* Wide enough for half precision. */
static const float SUM_TOLERANCE = 0.01F;

/* A slot belongs to the thread that took it from `runnable`, until it waits or goes back. */
struct entry {
    struct ry_link link;
    struct ry_game_slot slot;
    struct ry_leaf **new_leaves;
    bool has_game;
    bool is_waiting;
};

/* A network, with its queue. One that takes no CPU has callers: threads of its own. */
struct evaluator {
    struct ry_game_pool *pool;
    struct ry_leaf_queue queue;
    pthread_cond_t changed;
    double alarm;            /* When a caller will look at the queue unasked. */
    atomic_uint judged_rows; /* Of its first policies, for a softmax. Needs no lock. */
};

struct ry_game_pool {
    struct ry_game_pool_plan plan;
    unsigned evaluator_of[2][RY_MOST_PHASES];
    struct evaluator evaluators[2 * RY_MOST_PHASES];
    unsigned evaluator_count;
    struct entry *entries;

    pthread_mutex_t lock;
    pthread_cond_t has_work;
    struct ry_eval_cache cache;
    struct ry_link runnable; /* Entries. */
    struct ry_link returned; /* Batches whose outputs are yet to be read. */
    unsigned searching;      /* Threads that are running a slot, or reading a batch. */
    unsigned idle_workers;
    unsigned open_slots;
    struct ry_game_pool_counts counts;

    bool is_over;
    bool has_failed;
    struct ry_error error;
};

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

static bool open_evaluator(struct ry_game_pool *pool, struct ry_network *network, unsigned *index,
                           struct ry_error *error)
{
    const struct ry_game_pool_plan *plan = &pool->plan;

    for (*index = 0; *index < pool->evaluator_count; ++*index) {
        if (pool->evaluators[*index].queue.network == network)
            return true;
    }
    struct evaluator *evaluator = &pool->evaluators[pool->evaluator_count++];

    evaluator->pool = pool;
    evaluator->alarm = INFINITY;
    pthread_cond_init(&evaluator->changed, NULL);
    return ry_leaf_queue_init(&evaluator->queue, network, plan->rules.game,
                              plan->slots * plan->rules.batch_size,
                              plan->slots * ry_most_leaves_in_flight(&plan->rules), error);
}

static bool open_evaluators(struct ry_game_pool *pool, struct ry_error *error)
{
    const struct ry_player *players[] = {&pool->plan.player, &pool->plan.rival};

    for (unsigned player = 0; player < 2; player++) {
        for (unsigned phase = 0; phase < players[player]->phases; phase++) {
            if (!open_evaluator(pool, players[player]->networks[phase],
                                &pool->evaluator_of[player][phase], error))
                return false;
        }
    }
    return true;
}

static bool open_entries(struct ry_game_pool *pool, struct ry_error *error)
{
    const struct ry_game_pool_plan *plan = &pool->plan;
    size_t most_leaves = ry_most_leaves_in_flight(&plan->rules);

    pool->entries = ry_allocate(plan->slots * sizeof *pool->entries, error);
    if (!pool->entries)
        return false;
    for (; pool->open_slots < plan->slots; pool->open_slots++) {
        struct entry *entry = &pool->entries[pool->open_slots];

        entry->new_leaves = ry_allocate(most_leaves * sizeof(struct ry_leaf *), error);
        if (!entry->new_leaves ||
            !ry_game_slot_init(&entry->slot, &plan->rules, plan->player.phases, plan->rival.phases,
                               error))
            return false;
        ry_list_append(&pool->runnable, &entry->link);
    }
    return true;
}

static bool open_cache(struct ry_game_pool *pool, struct ry_error *error)
{
    size_t bytes = pool->plan.cache_bytes;

    return bytes == 0 || ry_eval_cache_init(&pool->cache, bytes, error) ||
           ry_fail(error, "out of memory for a cache of %zu bytes", bytes);
}

struct ry_game_pool *ry_game_pool_open(const struct ry_game_pool_plan *plan, struct ry_error *error)
{
    struct ry_game_pool *pool = check_plan(plan, error) ? ry_allocate(sizeof *pool, error) : NULL;

    if (!pool)
        return NULL;
    pool->plan = *plan;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->has_work, NULL);
    ry_link_init(&pool->runnable);
    ry_link_init(&pool->returned);
    if (open_evaluators(pool, error) && open_entries(pool, error) && open_cache(pool, error))
        return pool;
    ry_game_pool_close(pool);
    return NULL;
}

/* `error` is NULL unless the pool has failed. */
static void end_pool(struct ry_game_pool *pool, const struct ry_error *error)
{
    /* A stop may well break a network's call, which is then no failure. */
    if (pool->is_over)
        return;
    pool->is_over = true;
    pool->has_failed = error != NULL;
    if (error)
        pool->error = *error;
    pthread_cond_broadcast(&pool->has_work);
    for (unsigned i = 0; i < pool->evaluator_count; i++)
        pthread_cond_broadcast(&pool->evaluators[i].changed);
}

static bool has_search_to_do(const struct ry_game_pool *pool)
{
    return !ry_link_is_alone(&pool->runnable) || !ry_link_is_alone(&pool->returned);
}

static double due_time(const struct ry_game_pool *pool, const struct ry_leaf_queue *queue)
{
    /* A device that is at work loses nothing by waiting for its own answers. A core would. */
    bool may_more_come = pool->searching > 0 || has_search_to_do(pool) ||
                         (queue->running > 0 && !queue->network->takes_cpu);

    return ry_leaf_queue_due(queue, may_more_come, pool->plan.flush_seconds);
}

static bool has_come(double time)
{
    return time == 0 || (time < INFINITY && time <= ry_now());
}

/* The queue whose batch a worker should evaluate now, or NULL. */
static struct ry_leaf_queue *due_on_cpu(struct ry_game_pool *pool)
{
    struct ry_leaf_queue *first = NULL;
    double first_time = INFINITY;

    for (unsigned i = 0; i < pool->evaluator_count; i++) {
        struct ry_leaf_queue *queue = &pool->evaluators[i].queue;
        double time = queue->network->takes_cpu ? due_time(pool, queue) : INFINITY;

        if (time < first_time) {
            first = queue;
            first_time = time;
        }
    }
    return has_come(first_time) ? first : NULL;
}

static void stir_callers(struct ry_game_pool *pool)
{
    for (unsigned i = 0; i < pool->evaluator_count; i++) {
        struct evaluator *evaluator = &pool->evaluators[i];
        double time =
            evaluator->queue.network->takes_cpu ? INFINITY : due_time(pool, &evaluator->queue);

        if (time < evaluator->alarm) {
            evaluator->alarm = time;
            pthread_cond_signal(&evaluator->changed);
        }
    }
}

/* Wakes the threads that have something to do. */
static void wake(struct ry_game_pool *pool)
{
    stir_callers(pool);
    if (pool->idle_workers > 0 && (has_search_to_do(pool) || due_on_cpu(pool)))
        pthread_cond_signal(&pool->has_work);
}

static bool has_cache(const struct ry_game_pool *pool)
{
    return pool->plan.cache_bytes > 0;
}

static unsigned evaluator_of(const struct ry_game_pool *pool, const struct ry_leaf *leaf)
{
    return pool->evaluator_of[leaf->player][leaf->phase];
}

enum entry_state { ENTRY_IN_USE, ENTRY_EMPTY, ENTRY_NO_MEMORY };

/* Outside the lock. */
static enum entry_state play_on(const struct ry_game_pool *pool, struct entry *entry)
{
    const struct ry_game_pool_plan *plan = &pool->plan;
    unsigned index = (unsigned)(entry - pool->entries);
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
static size_t collect_leaves(const struct ry_game_pool *pool, struct entry *entry)
{
    size_t count = 0;

    for (struct ry_leaf *leaf; (leaf = ry_move_search_take_leaf(&entry->slot.move_search));) {
        leaf->slot = (unsigned)(entry - pool->entries);
        entry->new_leaves[count++] = leaf;
        if (has_cache(pool))
            ry_eval_cache_prefetch(&pool->cache, evaluator_of(pool, leaf), leaf);
    }
    return count;
}

static bool is_cached(struct ry_game_pool *pool, struct ry_leaf *leaf)
{
    unsigned evaluator = evaluator_of(pool, leaf);

    if (!ry_eval_cache_find(&pool->cache, evaluator, leaf))
        return ry_leaf_queue_join(&pool->evaluators[evaluator].queue, leaf);
    atomic_store_explicit(&leaf->is_answered, true, memory_order_release);
    return true;
}

/* Leaves only those in the array that got a place in a batch, and returns how many. */
static size_t place_leaves(struct ry_game_pool *pool, struct ry_leaf **leaves, size_t count)
{
    struct ry_error error;
    size_t placed = 0;

    for (size_t i = 0; i < count && !pool->is_over; i++) {
        struct ry_leaf *leaf = leaves[i];

        if (has_cache(pool) && is_cached(pool, leaf))
            pool->counts.cache_hits++;
        else if (ry_leaf_queue_add(&pool->evaluators[evaluator_of(pool, leaf)].queue, leaf, &error))
            leaves[placed++] = leaf;
        else
            end_pool(pool, &error);
    }
    return placed;
}

static void encode_leaves(struct ry_game_pool *pool, struct ry_leaf **leaves, size_t count)
{
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < count; i++)
        pool->plan.rules.game->encode(leaves[i]->position, leaves[i]->planes);
    double now = ry_now();

    pthread_mutex_lock(&pool->lock);
    for (size_t i = 0; i < count; i++)
        ry_leaf_queue_note_encoded(leaves[i], now);
}

static void queue_unless_waiting(struct ry_game_pool *pool, struct entry *entry)
{
    entry->is_waiting = ry_move_search_is_waiting(&entry->slot.move_search);
    if (!entry->is_waiting)
        ry_list_append(&pool->runnable, &entry->link);
}

static void fail_for_memory(struct ry_game_pool *pool, const struct ry_played *game)
{
    struct ry_error error;

    ry_fail(&error, "out of memory for the search, in game %" PRIu64 " at ply %zu", game->number,
            game->ply_count);
    end_pool(pool, &error);
}

static void run_slot(struct ry_game_pool *pool, struct entry *entry)
{
    struct ry_game_slot *slot = &entry->slot;

    pool->searching++;
    wake(pool);
    pthread_mutex_unlock(&pool->lock);
    enum entry_state state = play_on(pool, entry);
    size_t count = collect_leaves(pool, entry);

    pthread_mutex_lock(&pool->lock);
    pool->counts.moves += slot->moves;
    pool->counts.simulations += slot->move_search.simulations;
    slot->moves = slot->move_search.simulations = 0;
    count = place_leaves(pool, entry->new_leaves, count);
    if (count > 0)
        encode_leaves(pool, entry->new_leaves, count);
    pool->searching--;
    if (state == ENTRY_IN_USE)
        queue_unless_waiting(pool, entry);
    else if (state == ENTRY_NO_MEMORY)
        fail_for_memory(pool, &slot->game);
    else if (--pool->open_slots == 0)
        end_pool(pool, NULL);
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
    atomic_uint *judged = &RY_OWNER(batch->queue, struct evaluator, queue)->judged_rows;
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

static void evaluate(struct ry_game_pool *pool, struct ry_leaf_batch *batch)
{
    struct ry_network *network = batch->queue->network;
    struct ry_error error;

    wake(pool);
    pthread_mutex_unlock(&pool->lock);
    double start = ry_now();
    bool is_evaluated = network->evaluate(network, &batch->arrays, &error);
    double end = ry_now();

    if (is_evaluated && pool->plan.warn)
        look_for_softmax(&pool->plan, batch);
    pthread_mutex_lock(&pool->lock);
    ry_leaf_queue_note_return(batch, start, end);
    if (!is_evaluated) {
        end_pool(pool, &error);
        return;
    }
    pool->counts.batches++;
    pool->counts.positions += batch->arrays.count;
    pool->counts.network_seconds += end - start;
    ry_list_append(&pool->returned, &batch->link);
}

/* Outside the lock. */
static bool read_outputs(const struct ry_game_pool *pool, const struct ry_leaf_batch *batch,
                         struct ry_error *error)
{
    const struct ry_game *game = pool->plan.rules.game;

    for (size_t i = 0; i < batch->arrays.count; i++) {
        struct ry_leaf *leaf = batch->leaves[i];
        float value = batch->arrays.values[i];
        const float *logits = batch->arrays.logits + i * game->policy_size;

        if (has_cache(pool))
            ry_eval_cache_prefetch(&pool->cache, evaluator_of(pool, leaf), leaf);
        if (!ry_leaf_read_outputs(leaf, value, logits)) {
            ry_leaf_blame(leaf, game, batch->queue->network->name, value, logits, error);
            return false;
        }
    }
    return true;
}

/* From here on, the leaf's game may use it for another position. */
static void hand_back(struct ry_game_pool *pool, struct ry_leaf *leaf)
{
    struct entry *entry = &pool->entries[leaf->slot];

    atomic_store_explicit(&leaf->is_answered, true, memory_order_release);
    if (entry->is_waiting)
        queue_unless_waiting(pool, entry);
}

static void answer(struct ry_game_pool *pool, struct ry_leaf *leaf)
{
    if (has_cache(pool))
        ry_eval_cache_keep(&pool->cache, evaluator_of(pool, leaf), leaf);
    for (struct ry_leaf *twin = leaf->next_twin, *next; twin; twin = next) {
        next = twin->next_twin;
        twin->value = leaf->value;
        memcpy(twin->priors, leaf->priors, leaf->move_count * sizeof(float));
        hand_back(pool, twin);
    }
    hand_back(pool, leaf);
}

static void read_batch(struct ry_game_pool *pool, struct ry_leaf_batch *batch)
{
    size_t count = batch->arrays.count;
    struct ry_error error;

    pool->searching++;
    wake(pool);
    pthread_mutex_unlock(&pool->lock);
    bool is_read = read_outputs(pool, batch, &error);

    pthread_mutex_lock(&pool->lock);
    pool->searching--;
    if (!is_read) {
        end_pool(pool, &error);
        return;
    }
    ry_leaf_queue_recycle(batch);
    for (size_t i = 0; i < count; i++)
        answer(pool, batch->leaves[i]);
}

static bool do_task(struct ry_game_pool *pool)
{
    struct ry_leaf_queue *queue;
    struct ry_link *link;

    if ((link = ry_list_take(&pool->returned)))
        read_batch(pool, RY_OWNER(link, struct ry_leaf_batch, link));
    else if ((queue = due_on_cpu(pool)))
        evaluate(pool, ry_leaf_queue_take(queue, has_search_to_do(pool) ? 0 : pool->idle_workers));
    else if ((link = ry_list_take(&pool->runnable)))
        run_slot(pool, RY_OWNER(link, struct entry, link));
    else
        return false;
    return true;
}

static void keep_to_governor(struct ry_game_pool *pool)
{
    if (!pool->plan.governor || pool->is_over || !ry_governor_is_in_debt(pool->plan.governor))
        return;
    stir_callers(pool);
    pthread_mutex_unlock(&pool->lock);
    ry_governor_pace(pool->plan.governor);
    pthread_mutex_lock(&pool->lock);
}

/* It needs no alarm: a part batch is held back only while some worker is busy, who looks again. */
static void *work(void *opaque)
{
    struct ry_game_pool *pool = opaque;

    /* Else the worker that a caller wakes takes its core, and the device waits for its next batch.
     */
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
    pthread_mutex_lock(&pool->lock);
    while (!pool->is_over) {
        if (do_task(pool)) {
            keep_to_governor(pool);
            continue;
        }
        stir_callers(pool);
        pool->idle_workers++;
        pthread_cond_wait(&pool->has_work, &pool->lock);
        pool->idle_workers--;
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static void wait_until(struct evaluator *evaluator, double time)
{
    evaluator->alarm = time;
    if (time == INFINITY) {
        pthread_cond_wait(&evaluator->changed, &evaluator->pool->lock);
        return;
    }
    struct timespec deadline = ry_timespec(time);

    pthread_cond_clockwait(&evaluator->changed, &evaluator->pool->lock, CLOCK_MONOTONIC, &deadline);
}

static void *call(void *opaque)
{
    struct evaluator *evaluator = opaque;
    struct ry_game_pool *pool = evaluator->pool;

    pthread_mutex_lock(&pool->lock);
    while (!pool->is_over) {
        double time = due_time(pool, &evaluator->queue);

        if (!has_come(time)) {
            wait_until(evaluator, time);
            continue;
        }
        evaluator->alarm = INFINITY;
        evaluate(pool, ry_leaf_queue_take(&evaluator->queue, 0));
        pthread_cond_signal(&pool->has_work);
        if (pool->plan.governor)
            ry_governor_charge(pool->plan.governor);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static size_t callers_of(const struct evaluator *evaluator)
{
    const struct ry_network *network = evaluator->queue.network;

    return network->takes_cpu ? 0 : ry_max(1, network->concurrency);
}

static bool start_threads(struct ry_game_pool *pool, pthread_t *threads, size_t *count,
                          struct ry_error *error)
{
    for (; *count < pool->plan.threads; ++*count) {
        if (!ry_thread_start(&threads[*count], work, pool, error))
            return false;
    }
    for (unsigned i = 0; i < pool->evaluator_count; i++) {
        for (size_t end = *count + callers_of(&pool->evaluators[i]); *count < end; ++*count) {
            if (!ry_thread_start(&threads[*count], call, &pool->evaluators[i], error))
                return false;
        }
    }
    return true;
}

bool ry_game_pool_run(struct ry_game_pool *pool, struct ry_error *error)
{
    size_t most = pool->plan.threads;
    size_t count = 0;

    for (unsigned i = 0; i < pool->evaluator_count; i++)
        most += callers_of(&pool->evaluators[i]);
    pthread_t *threads = ry_allocate(most * sizeof *threads, error);

    if (!threads)
        return false;
    pthread_mutex_lock(&pool->lock);
    if (!start_threads(pool, threads, &count, error))
        end_pool(pool, error);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
    if (pool->has_failed)
        *error = pool->error;
    return !pool->has_failed;
}

void ry_game_pool_stop(struct ry_game_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    end_pool(pool, NULL);
    pthread_mutex_unlock(&pool->lock);
}

struct ry_game_pool_counts ry_game_pool_counts(struct ry_game_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    struct ry_game_pool_counts counts = pool->counts;

    pthread_mutex_unlock(&pool->lock);
    return counts;
}

void ry_game_pool_close(struct ry_game_pool *pool)
{
    if (!pool)
        return;
    for (unsigned i = 0; pool->entries && i < pool->plan.slots; i++) {
        ry_game_slot_free(&pool->entries[i].slot);
        free(pool->entries[i].new_leaves);
    }
    for (unsigned i = 0; i < pool->evaluator_count; i++) {
        ry_leaf_queue_free(&pool->evaluators[i].queue);
        pthread_cond_destroy(&pool->evaluators[i].changed);
    }
    ry_eval_cache_free(&pool->cache);
    pthread_cond_destroy(&pool->has_work);
    pthread_mutex_destroy(&pool->lock);
    free(pool->entries);
    free(pool);
}
