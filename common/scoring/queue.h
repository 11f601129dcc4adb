/* queue.h: which rows go to which verifier, and what happens when one is slow or lost.
 *
 * It has no lock, socket or clock: callers pass the time in. A submission's rows are cut into
 * chunks only when a verifier asks, so each cut uses the latest measure of what a row costs.
 *
 * Every row starts in the quick lane. A verifier that finds it costly hands it back, to wait in
 * another lane until a verifier has room there.
 *
 * A request's results are lines of JSON, in the order of its rows. A job's rows are split (see
 * ry_batch_add_split), with a ticket as their `line`, and their results are structs, in any order.
 */
#ifndef RY_SCORING_QUEUE_H
#define RY_SCORING_QUEUE_H

#include "common/base/code.h"
#include "common/base/list.h"
#include "common/rows/batch.h"
#include "common/rows/result_list.h"
#include "common/scoring/lane.h"
#include "proto/rollout_manager.pb-c.h"

enum {
    RY_CHUNK_BYTES = 512 * 1024,
    RY_CHUNK_ROWS = 2048,
    RY_CHUNK_COPIES = 2,

    /* After so many lost leases a chunk's rows go out one by one, each in the quick lane to an
       otherwise idle verifier, so that the next losses can be blamed on a row. A costly row's last
       try keeps quick rows off its verifier, lest it be blamed for one of them. */
    RY_LOSSES_TO_ISOLATE = 2,
    RY_LOSSES_TO_ABANDON = 5,

    RY_KNOWN_COSTS = 64,
};

/* Rows that were added together. Its chunks own it between them. */
struct ry_queued_batch {
    struct ry_batch batch;
    size_t open_rows;
};

struct ry_lease {
    uint32_t worker; /* 0 for none. */
    double since;
    double renewed_at;
};

struct ry_chunk {
    enum { RY_CHUNK_WAITING, RY_CHUNK_LEASED, RY_CHUNK_DONE } state;
    uint64_t id; /* New whenever it stops waiting, so an earlier cut's result matches nothing. */
    struct ry_submission *submission;
    enum ry_lane lane;
    struct ry_chunk *next;          /* In the order of the submission's rows. */
    struct ry_queued_batch *queued; /* NULL once done. */
    size_t first;
    size_t count;
    double expected_seconds;
    struct ry_lease leases[RY_CHUNK_COPIES];
    struct ry_link leased;
    unsigned losses;
    double lost_at;
    bool has_alibi; /* Its worker was lost with quick rows too, during this last try. */
    struct ry_buffer results;
};

/* A submission's rows in one lane. */
struct ry_submission_lane {
    struct ry_submission *submission;
    struct ry_link turn;
    struct ry_chunk *search_from; /* No chunk before it waits. */
    size_t waiting_rows;
    double row_seconds; /* 0 until measured. */
};

/* One request or job. Its owner sets the first five members, and keeps them valid until the
 * removal. */
struct ry_submission {
    const Ry__Scoring *scoring;
    const char *request_id;
    void (*wake)(void *owner); /* Told of new results. It must not call the dispatcher. */
    void *owner;
    bool is_job;

    struct ry_result_list results; /* A job's. */
    struct ry_chunk *first;
    struct ry_chunk *last;
    struct ry_submission_lane lanes[RY_LANE_COUNT];
    size_t open_rows; /* Without a result. */
    size_t open_bytes;
    uint64_t done_rows;
    double progress_at;
    enum ry_code code; /* A verifier's refusal of the whole submission. */
    struct ry_error refusal;
};

struct ry_queue_lane {
    struct ry_link turns; /* The submissions with waiting rows. Each gets one chunk in its turn. */
    size_t waiting_rows;
    size_t waiting_job_rows;
    double served_at; /* When a verifier last asked for its rows, or said that it works on them. */
};

struct ry_queue {
    double lease_seconds;
    uint64_t next_id;
    struct ry_queue_lane lanes[RY_LANE_COUNT];
    struct ry_link leased;
    size_t isolated_leases;
    size_t waiting_rows;
    /* By a hash of the scorer's name, for new submissions. */
    double row_seconds[RY_KNOWN_COSTS][RY_LANE_COUNT];
    uint64_t lost_leases;
    uint64_t second_copies;

    /* May be NULL. Told of a chunk that has just lost its last lease, and waits again. */
    void (*on_loss)(void *context, const struct ry_chunk *chunk);
    void *context;
};

/* `first_id` must differ from run to run, as verifiers may still hold the last run's chunks. */
void ry_queue_init(struct ry_queue *queue, double lease_seconds, uint64_t first_id);

void ry_submission_init(struct ry_submission *submission, const Ry__Scoring *scoring,
                        const char *request_id, void (*wake)(void *owner), void *owner);

/* Takes the batch's memory, and leaves it zeroed. False, with nothing taken, when out of memory. */
bool ry_queue_add(struct ry_queue *queue, struct ry_submission *submission, struct ry_batch *batch,
                  double now);

/* The next chunk for a worker that asked at `asked_at`, or NULL. It is valid until the next call.
 */
const struct ry_chunk *ry_queue_lease(struct ry_queue *queue, enum ry_lane lane, uint32_t worker,
                                      double asked_at, double now);

/* Returns the submission that the result belongs to. NULL for a late or second result, which is
 * dropped.
 */
struct ry_submission *ry_queue_complete(struct ry_queue *queue, const Ry__ChunkResult *result,
                                        double now);

/* The shared part of a leased chunk's row, borrowed until the next call. NULL if there is none. */
struct ry_blob *ry_queue_shared(struct ry_queue *queue, uint64_t chunk_id, uint64_t row);

void ry_queue_renew(struct ry_queue *queue, uint32_t worker, const Ry__Activity *activity,
                    double now);

/* The costly lanes that were served lately. */
unsigned ry_queue_served_lanes(const struct ry_queue *queue, double now);

/* When the submission last got on. To wait in a costly lane that is served counts as getting on. */
double ry_queue_progress_at(const struct ry_queue *queue, const struct ry_submission *submission);

/* For how long its rows have waited with no verifier at work, on them or ahead of them. */
double ry_queue_unattended_seconds(const struct ry_queue *queue,
                                   const struct ry_submission *submission, double now);

void ry_queue_lose_worker(struct ry_queue *queue, uint32_t worker, double now);
void ry_queue_expire(struct ry_queue *queue, double now);

/* No more of the submission is handed out, and no result is taken for it. Harmless when repeated.
 */
void ry_queue_remove(struct ry_queue *queue, struct ry_submission *submission);

/* Moves the results that are next in order to `out`. Returns how many rows that was. */
size_t ry_submission_collect(struct ry_submission *submission, struct ry_buffer *out);

/* A job's results so far, which are then the caller's. */
struct ry_result_list ry_submission_take_results(struct ry_submission *submission);

/* After the removal. */
void ry_submission_free(struct ry_submission *submission);

/* The text that holds the chunk's rows. Not for one that is done. */
struct ry_str ry_chunk_text(const struct ry_chunk *chunk);

/* The size of its rows with their shared parts. Likewise. */
size_t ry_chunk_size(const struct ry_chunk *chunk);

static inline bool ry_chunk_is_abandoned(const struct ry_chunk *chunk)
{
    return chunk->losses >= RY_LOSSES_TO_ABANDON;
}

static inline bool ry_chunk_is_isolated(const struct ry_chunk *chunk)
{
    return chunk->losses >= RY_LOSSES_TO_ISOLATE;
}

#endif
