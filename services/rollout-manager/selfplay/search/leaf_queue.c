#include "rollout-manager/selfplay/search/leaf_queue.h"

#include "common/base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Less of a network's time is not worth waking a thread for. */
static const double SHORTEST_PART = 250e-6;

bool ry_leaf_queue_init(struct ry_leaf_queue *queue, struct ry_network *network,
                        const struct ry_game *game, size_t capacity, size_t most_leaves,
                        struct ry_error *error)
{
    *queue = (struct ry_leaf_queue){
        .network = network, .game = game, .capacity = capacity, .bucket_count = 1};
    ry_link_init(&queue->waiting);
    ry_link_init(&queue->spare);
    while (queue->bucket_count < 8 * most_leaves)
        queue->bucket_count *= 2;
    queue->buckets = ry_allocate(queue->bucket_count * sizeof(struct ry_leaf *), error);
    return queue->buckets != NULL;
}

static struct ry_leaf **bucket_of(const struct ry_leaf_queue *queue, const struct ry_leaf *leaf)
{
    return &queue->buckets[(leaf->key ^ (leaf->key >> 32)) & (queue->bucket_count - 1)];
}

bool ry_leaf_queue_join(struct ry_leaf_queue *queue, struct ry_leaf *leaf)
{
    for (struct ry_leaf *other = *bucket_of(queue, leaf); other; other = other->next_in_bucket) {
        if (other->key == leaf->key && other->move_count == leaf->move_count) {
            leaf->next_twin = other->next_twin;
            other->next_twin = leaf;
            return true;
        }
    }
    return false;
}

static struct ry_leaf_batch *new_batch(struct ry_leaf_queue *queue, struct ry_error *error)
{
    size_t inputs = queue->capacity * ry_game_input_size(queue->game);
    size_t logits = queue->capacity * queue->game->policy_size;
    struct ry_leaf_batch *batch = ry_allocate(sizeof *batch, error);

    if (!batch)
        return NULL;
    batch->queue = queue;
    batch->older = queue->newest;
    queue->newest = batch;
    batch->leaves = ry_allocate(queue->capacity * sizeof(struct ry_leaf *), error);
    batch->arrays.planes = batch->planes = ry_allocate(inputs * sizeof(float), error);
    batch->arrays.values = ry_allocate(queue->capacity * sizeof(float), error);
    batch->arrays.logits = ry_allocate(logits * sizeof(float), error);
    if (batch->leaves && batch->planes && batch->arrays.values && batch->arrays.logits)
        return batch;
    ry_fail(error, "out of memory for a batch of %zu positions", queue->capacity);
    return NULL;
}

static struct ry_leaf_batch *batch_of(struct ry_link *link)
{
    return RY_OWNER(link, struct ry_leaf_batch, link);
}

static struct ry_leaf_batch *empty_batch(struct ry_leaf_queue *queue, struct ry_error *error)
{
    struct ry_link *spare = ry_list_take(&queue->spare);

    return spare ? batch_of(spare) : new_batch(queue, error);
}

static struct ry_leaf_batch *batch_with_room(struct ry_leaf_queue *queue, struct ry_error *error)
{
    if (!ry_link_is_alone(&queue->waiting) &&
        batch_of(queue->waiting.previous)->arrays.count < queue->capacity)
        return batch_of(queue->waiting.previous);
    struct ry_leaf_batch *batch = empty_batch(queue, error);

    if (batch)
        ry_list_append(&queue->waiting, &batch->link);
    return batch;
}

bool ry_leaf_queue_add(struct ry_leaf_queue *queue, struct ry_leaf *leaf, struct ry_error *error)
{
    struct ry_leaf_batch *batch = batch_with_room(queue, error);
    struct ry_leaf **bucket = bucket_of(queue, leaf);

    if (!batch)
        return false;
    leaf->batch = batch;
    leaf->planes = batch->planes + batch->arrays.count * ry_game_input_size(queue->game);
    leaf->next_twin = NULL;
    leaf->next_in_bucket = *bucket;
    *bucket = leaf;
    batch->leaves[batch->arrays.count++] = leaf;
    queue->waiting_leaves++;
    return true;
}

void ry_leaf_queue_note_encoded(struct ry_leaf *leaf, double now)
{
    if (leaf->batch->encoded++ == 0)
        leaf->batch->first_asked = now;
}

double ry_leaf_queue_due(const struct ry_leaf_queue *queue, bool may_more_come,
                         double flush_seconds)
{
    if (ry_link_is_alone(&queue->waiting) ||
        (queue->running > 0 && queue->running >= queue->network->concurrency))
        return INFINITY;
    const struct ry_leaf_batch *batch = batch_of(queue->waiting.next);

    if (batch->encoded < batch->arrays.count)
        return INFINITY;
    if (batch->encoded == queue->capacity || batch->link.next != &queue->waiting || !may_more_come)
        return 0;
    /* The answers that have just come will bring more leaves, however long these have waited. */
    return fmax(batch->first_asked, queue->last_return) + flush_seconds;
}

/* NULL without memory. */
static struct ry_leaf_batch *cut_off(struct ry_leaf_batch *batch, size_t count)
{
    size_t input_size = ry_game_input_size(batch->queue->game);
    struct ry_error ignored;
    struct ry_leaf_batch *part = empty_batch(batch->queue, &ignored);

    if (!part)
        return NULL;
    size_t left = batch->arrays.count - count;

    batch->arrays.count = batch->encoded = left;
    part->arrays.count = part->encoded = count;
    memcpy(part->leaves, batch->leaves + left, count * sizeof(struct ry_leaf *));
    memcpy(part->planes, batch->planes + left * input_size, count * input_size * sizeof(float));
    return part;
}

static bool is_worth_a_call(const struct ry_leaf_queue *queue, size_t count)
{
    return (double)count * queue->position_seconds >= SHORTEST_PART;
}

struct ry_leaf_batch *ry_leaf_queue_take(struct ry_leaf_queue *queue, unsigned idle_cores)
{
    struct ry_leaf_batch *first = batch_of(queue->waiting.next);
    size_t count = first->arrays.count;
    size_t calls = ry_max(1, ry_min(1 + idle_cores, queue->network->concurrency - queue->running));
    size_t share = (queue->waiting_leaves + calls - 1) / calls;

    while (share < count && !is_worth_a_call(queue, share))
        share *= 2;
    struct ry_leaf_batch *batch =
        share < count && is_worth_a_call(queue, count - share) ? cut_off(first, share) : NULL;

    if (!batch)
        batch = batch_of(ry_list_take(&queue->waiting));
    queue->waiting_leaves -= batch->arrays.count;
    queue->running++;
    return batch;
}

void ry_leaf_queue_note_return(const struct ry_leaf_batch *batch, double start, double end)
{
    struct ry_leaf_queue *queue = batch->queue;

    queue->running--;
    queue->last_return = end;
    queue->position_seconds = (end - start) / (double)batch->arrays.count;
}

void ry_leaf_queue_recycle(struct ry_leaf_batch *batch)
{
    for (size_t i = 0; i < batch->arrays.count; i++) {
        struct ry_leaf **link = bucket_of(batch->queue, batch->leaves[i]);

        while (*link != batch->leaves[i])
            link = &(*link)->next_in_bucket;
        *link = (*link)->next_in_bucket;
    }
    batch->arrays.count = batch->encoded = 0;
    /* At the front, as its memory is the likeliest to be cached. */
    ry_list_append(batch->queue->spare.next, &batch->link);
}

void ry_leaf_queue_free(struct ry_leaf_queue *queue)
{
    while (queue->newest) {
        struct ry_leaf_batch *batch = queue->newest;

        queue->newest = batch->older;
        free(batch->leaves);
        free(batch->planes);
        free(batch->arrays.values);
        free(batch->arrays.logits);
        free(batch);
    }
    free(queue->buckets);
}
