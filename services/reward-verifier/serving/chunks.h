/* chunks.h: scores what a request or a dispatcher sends, on the calling thread. Each thread keeps
 * the scorers that it last used, and frees them when it exits. */
#ifndef RY_VERIFIER_SERVING_CHUNKS_H
#define RY_VERIFIER_SERVING_CHUNKS_H

#include "common/base/code.h"
#include "common/rows/batch.h"
#include "proto/rollout_manager.pb-c.h"
#include "reward-verifier/core/facilities.h"

#include <stdatomic.h>

/* What a verifier's threads share. */
struct ry_scoring_context {
    struct ry_facilities *facilities;
    atomic_uint_least64_t rows[RY_STATUS_COUNT];
};

/* A ry_shortcut, for a struct ry_scoring_context. RY_UNAVAILABLE if a row is costly. */
enum ry_code ry_score_here(void *opaque, const Ry__Scoring *scoring, const struct ry_batch *batch,
                           struct ry_buffer *json_lines, struct ry_error *error);

/* How a thread scores a chunk. */
struct ry_chunk_policy {
    enum ry_lane lane;
    unsigned deferred_lanes; /* Rows that need one of these are handed back to wait there. */
    double deadline;         /* Then it hands back the rest, though it always scores some. */
};

/* Fills in `result` from `arena`. A failure is a result too. Each record that has a key must have
 * been given its shared part. */
void ry_score_chunk(const Ry__Chunk *chunk, struct ry_chunk_policy policy,
                    struct ry_scoring_context *context, struct ry_arena *arena,
                    Ry__ChunkResult *result);

#endif
