/* answers.h: a cache of networks' answers, of a fixed size. The oldest go first. It has no lock. */
#ifndef RY_MANAGER_SELFPLAY_ANSWERS_H
#define RY_MANAGER_SELFPLAY_ANSWERS_H

#include "rollout-manager/selfplay/search/leaf.h"

/* An index into a ring, to which each answer adds its value and its priors. */
struct ry_answers {
    struct ry_answer_place *places; /* The start of one mapping of `bytes`, with the ring. */
    size_t bytes;
    size_t place_count; /* A power of two. */
    float *ring;
    size_t ring_size;
    size_t next;      /* In the ring. */
    uint64_t written; /* Numbers, in all its rounds. */
    uint64_t oldest;  /* What was written before is forgotten. */
};

/* Takes at most `bytes`, but no less than 16 KiB. */
bool ry_answers_init(struct ry_answers *answers, size_t bytes, struct ry_error *error);

/* `network` is any number that tells it from the others. */
bool ry_answers_find(const struct ry_answers *answers, unsigned network, struct ry_leaf *leaf);
void ry_answers_keep(struct ry_answers *answers, unsigned network, const struct ry_leaf *leaf);

/* Starts the load that either of those will need. Safe beside any other call. */
void ry_answers_prefetch(const struct ry_answers *answers, unsigned network,
                         const struct ry_leaf *leaf);

/* Afterwards it behaves just as a new one. */
void ry_answers_clear(struct ry_answers *answers);

/* Accepts one that is all zeros. */
void ry_answers_free(struct ry_answers *answers);

#endif
