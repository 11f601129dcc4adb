/* leaf_queue.h: the leaves that wait for one network, cut into batches in the order they came. It
 * has no lock and no clock. */
#ifndef RY_MANAGER_SELFPLAY_LEAF_QUEUE_H
#define RY_MANAGER_SELFPLAY_LEAF_QUEUE_H

#include "common/base/list.h"
#include "rollout-manager/selfplay/networks/network.h"
#include "rollout-manager/selfplay/search/leaf.h"

struct ry_leaf_batch {
    struct ry_link link;
    struct ry_leaf_queue *queue;
    struct ry_leaf_batch *older; /* Of all that the queue has made. */
    struct ry_leaf **leaves;
    float *planes;
    struct ry_batch_arrays arrays;
    size_t encoded; /* Leaves whose planes are written. */
    double first_asked;
};

struct ry_leaf_queue {
    struct ry_network *network;
    const struct ry_game *game;
    size_t capacity; /* Of a batch. */
    unsigned running;
    double last_return;
    double position_seconds; /* In the last call. */

    struct ry_link waiting; /* Only the last takes more leaves. */
    size_t waiting_leaves;
    struct ry_link spare;
    struct ry_leaf_batch *newest;

    /* The leaves that are waiting or being evaluated, by key. */
    struct ry_leaf **buckets;
    size_t bucket_count;
};

/* `most_leaves` is how many can be in flight. */
bool ry_leaf_queue_init(struct ry_leaf_queue *queue, struct ry_network *network,
                        const struct ry_game *game, size_t capacity, size_t most_leaves,
                        struct ry_error *error);

/* If the same position is on its way to the network, makes `leaf` its twin. */
bool ry_leaf_queue_join(struct ry_leaf_queue *queue, struct ry_leaf *leaf);

/* Gives the leaf a place. The caller writes its `planes`, and then says so. */
bool ry_leaf_queue_add(struct ry_leaf_queue *queue, struct ry_leaf *leaf, struct ry_error *error);
void ry_leaf_queue_note_encoded(struct ry_leaf *leaf, double now);

/* When the first batch should go: 0 for at once, and INFINITY for not before something changes. */
double ry_leaf_queue_due(const struct ry_leaf_queue *queue, bool may_more_come,
                         double flush_seconds);

/* Takes the batch that is due; or a part, if that leaves a share for each of `idle_cores`. */
struct ry_leaf_batch *ry_leaf_queue_take(struct ry_leaf_queue *queue, unsigned idle_cores);

/* It then returns from the network, and is recycled once it has been read. */
void ry_leaf_queue_note_return(const struct ry_leaf_batch *batch, double start, double end);
void ry_leaf_queue_recycle(struct ry_leaf_batch *batch);

/* Accepts one that is all zeros. */
void ry_leaf_queue_free(struct ry_leaf_queue *queue);

#endif
