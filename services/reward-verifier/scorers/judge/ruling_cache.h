/* ruling_cache.h: recent rulings, by the whole text of their questions. Safe from any thread. */
#ifndef RY_VERIFIER_JUDGE_RULING_CACHE_H
#define RY_VERIFIER_JUDGE_RULING_CACHE_H

#include "reward-verifier/scorers/judge/ruling.h"

struct ry_ruling_cache;

typedef struct ry_ruling ry_asker(void *context, const struct ry_question *question);

/* It keeps about `capacity` bytes, and forgets what was used longest ago. NULL on failure. */
struct ry_ruling_cache *ry_ruling_cache_new(size_t capacity, struct ry_error *error);

/* Calls `ask`, unless the ruling is known or another thread is asking the same. An error or an
 * `undecided`, which may come from an outage, reaches those who waited for it, and is not kept. */
struct ry_ruling ry_ruling_cache_get(struct ry_ruling_cache *cache,
                                     const struct ry_question *question, ry_asker *ask,
                                     void *context);

/* Accepts NULL. */
void ry_ruling_cache_free(struct ry_ruling_cache *cache);

#endif
