/* aborts.h: tells an engine of cancelled requests. SGLang notices a closed connection only after
 * two to four seconds, in which the next step or a weight update would wait. So an abort that is
 * older than that, or that fails, is simply dropped. */
#ifndef RY_MANAGER_INFERENCE_ABORTS_H
#define RY_MANAGER_INFERENCE_ABORTS_H

#include "rollout-manager/inference/transport.h"

enum { RY_ABORTS_AT_ONCE = 16 };

struct ry_engine;

/* Zero is empty. */
struct ry_aborts {
    struct ry_buffer ids; /* Of uint64_t. */
    double added_at;
    struct ry_abort {
        struct ry_exchange exchange;
        struct ry_engine *engine; /* NULL while it is free. */
    } sent[RY_ABORTS_AT_ONCE];
};

void ry_aborts_add(struct ry_engine *engine, uint64_t request_id);

bool ry_aborts_are_pending(const struct ry_engine *engine);

/* Drops them all, if the latest was added before `oldest`. */
void ry_aborts_expire(struct ry_engine *engine, double oldest);

#endif
