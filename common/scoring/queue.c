#include "common/scoring/queue.h"

#include "common/rpc/message.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

/* A small request waits behind at most one chunk of each other submission, so chunks are short. */
static const double CHUNK_SECONDS = 0.01;
static const double COSTLY_CHUNK_SECONDS = 0.025; /* Its worker idles for each round trip. */
static const double UNKNOWN_ROW_SECONDS = 0.0005;
static const double WEIGHT_OF_NEWEST_COST = 0.3;

static const double LEAST_STRAGGLE = 0.25;
static const double STRAGGLE_FACTOR = 4;

/* Verifiers that die together are noticed one by one. Only one that asks this long after a loss is
 * known to have outlived it; blaming a row for the others would misgrade it. */
static const double PROOF_OF_LIFE = 0.1;

/* Long enough for a lane's only verifier to restart. */
static const double LANE_MEMORY = 15;

/* A live verifier asks for work, or says that it is at work, more often than this. */
static const double LONGEST_SILENCE = 1;

void ry_queue_init(struct ry_queue *queue, double lease_seconds, uint64_t first_id)
{
    *queue = (struct ry_queue){.lease_seconds = lease_seconds, .next_id = first_id};
    for (struct ry_queue_lane *lane = queue->lanes; lane < queue->lanes + RY_LANE_COUNT; lane++) {
        ry_link_init(&lane->turns);
        lane->served_at = -INFINITY;
    }
    ry_link_init(&queue->leased);
}

void ry_submission_init(struct ry_submission *submission, const Ry__Scoring *scoring,
                        const char *request_id, void (*wake)(void *owner), void *owner)
{
    *submission = (struct ry_submission){
        .scoring = scoring, .request_id = request_id, .wake = wake, .owner = owner};
    for (struct ry_submission_lane *lane = submission->lanes;
         lane < submission->lanes + RY_LANE_COUNT; lane++) {
        lane->submission = submission;
        ry_link_init(&lane->turn);
    }
}

static struct ry_submission_lane *submission_lane(const struct ry_chunk *chunk)
{
    return &chunk->submission->lanes[chunk->lane];
}

static void add_waiting(struct ry_queue *queue, const struct ry_chunk *chunk)
{
    struct ry_submission_lane *lane = submission_lane(chunk);

    lane->waiting_rows += chunk->count;
    queue->lanes[chunk->lane].waiting_rows += chunk->count;
    queue->lanes[chunk->lane].waiting_job_rows += chunk->submission->is_job ? chunk->count : 0;
    queue->waiting_rows += chunk->count;
    if (ry_link_is_alone(&lane->turn))
        ry_list_append(&queue->lanes[chunk->lane].turns, &lane->turn);
}

static void take_waiting(struct ry_queue *queue, struct ry_submission *submission,
                         enum ry_lane lane, size_t rows)
{
    submission->lanes[lane].waiting_rows -= rows;
    queue->lanes[lane].waiting_rows -= rows;
    queue->lanes[lane].waiting_job_rows -= submission->is_job ? rows : 0;
    queue->waiting_rows -= rows;
    ry_link_remove(&submission->lanes[lane].turn);
    if (submission->lanes[lane].waiting_rows)
        ry_list_append(&queue->lanes[lane].turns, &submission->lanes[lane].turn);
}

bool ry_queue_add(struct ry_queue *queue, struct ry_submission *submission, struct ry_batch *batch,
                  double now)
{
    if (!batch->count || submission->code) {
        ry_batch_free(batch);
        return true;
    }
    assert(submission->is_job == (batch->shared != NULL));
    struct ry_queued_batch *queued = malloc(sizeof *queued);
    struct ry_chunk *chunk = malloc(sizeof *chunk);

    if (!queued || !chunk) {
        free(queued);
        free(chunk);
        return false;
    }
    *queued = (struct ry_queued_batch){*batch, batch->count};
    *chunk = (struct ry_chunk){.submission = submission, .queued = queued, .count = batch->count};
    *batch = (struct ry_batch){0};
    *(submission->last ? &submission->last->next : &submission->first) = chunk;
    submission->last = chunk;
    if (!submission->open_rows)
        submission->progress_at = now;
    submission->open_rows += chunk->count;
    submission->open_bytes += queued->batch.text.size;
    add_waiting(queue, chunk);
    return true;
}

struct ry_str ry_chunk_text(const struct ry_chunk *chunk)
{
    const struct ry_batch *batch = &chunk->queued->batch;
    const struct ry_record *last = &batch->records[chunk->first + chunk->count - 1];

    return ry_str_slice(ry_buffer_text(&batch->text), batch->records[chunk->first].start,
                        last->start + last->size);
}

static size_t shared_size(const struct ry_chunk *chunk, size_t row)
{
    struct ry_blob *const *shared = chunk->queued->batch.shared;

    return shared ? ry_blob_text(shared[chunk->first + row]).size : 0;
}

size_t ry_chunk_size(const struct ry_chunk *chunk)
{
    size_t size = ry_chunk_text(chunk).size;

    for (size_t i = 0; chunk->submission->is_job && i < chunk->count; i++)
        size += shared_size(chunk, i);
    return size;
}

static double *known_cost(struct ry_queue *queue, const struct ry_chunk *chunk)
{
    uint64_t hash = ry_hash_text(RY_HASH_SEED, ry_str_of(chunk->submission->scoring->scorer));

    return &queue->row_seconds[ry_hash_mix(hash, 0) % RY_KNOWN_COSTS][chunk->lane];
}

static double row_cost(struct ry_queue *queue, const struct ry_chunk *chunk)
{
    double own = submission_lane(chunk)->row_seconds;
    double known = own > 0 ? own : *known_cost(queue, chunk);

    if (known > 0)
        return known;
    return chunk->lane == RY_LANE_QUICK ? UNKNOWN_ROW_SECONDS : COSTLY_CHUNK_SECONDS;
}

static size_t rows_to_take(const struct ry_chunk *chunk, double row_seconds)
{
    const struct ry_record *records = chunk->queued->batch.records + chunk->first;
    double seconds = chunk->lane == RY_LANE_QUICK ? CHUNK_SECONDS : COSTLY_CHUNK_SECONDS;
    size_t most = ry_min(chunk->count, (size_t)fmin(RY_CHUNK_ROWS, seconds / row_seconds));
    size_t shared = shared_size(chunk, 0);
    size_t count = 1;

    /* Any costly row may be slow, and a job's other rows must not wait for it. */
    if (ry_chunk_is_isolated(chunk) || (chunk->submission->is_job && chunk->lane != RY_LANE_QUICK))
        return 1;
    for (; count < most; count++) {
        shared += shared_size(chunk, count);
        if (records[count].start + records[count].size - records[0].start + shared > RY_CHUNK_BYTES)
            break;
    }
    return count;
}

/* Leaves `count` rows in the chunk, and the rest in a new one after it. */
static bool cut(struct ry_chunk *chunk, size_t count)
{
    if (count == chunk->count)
        return true;
    struct ry_chunk *rest = malloc(sizeof *rest);

    if (!rest)
        return false;
    *rest = *chunk;
    rest->first += count;
    rest->count -= count;
    chunk->count = count;
    chunk->next = rest;
    if (chunk->submission->last == chunk)
        chunk->submission->last = rest;
    return true;
}

static struct ry_lease *lease_of(struct ry_chunk *chunk, uint32_t worker)
{
    for (size_t i = 0; i < RY_CHUNK_COPIES; i++)
        if (chunk->leases[i].worker == worker)
            return &chunk->leases[i];
    return NULL;
}

/* Costly rows run in other processes, so they are not what kills a verifier. */
static bool needs_idle_worker(const struct ry_chunk *chunk)
{
    return chunk->lane == RY_LANE_QUICK && ry_chunk_is_isolated(chunk);
}

static bool is_quick(const struct ry_chunk *chunk)
{
    return chunk->lane == RY_LANE_QUICK;
}

static bool is_last_costly_try(const struct ry_chunk *chunk)
{
    return !is_quick(chunk) && chunk->losses == RY_LOSSES_TO_ABANDON - 1;
}

static bool bars_quick_rows(const struct ry_chunk *chunk)
{
    return needs_idle_worker(chunk) || is_last_costly_try(chunk);
}

static bool holds_any(struct ry_queue *queue, uint32_t worker,
                      bool (*is_such)(const struct ry_chunk *chunk))
{
    RY_EACH (struct ry_chunk, chunk, &queue->leased, leased)
        if (is_such(chunk) && lease_of(chunk, worker))
            return true;
    return false;
}

/* A slow program is as slow anywhere, and a judge charges for every call. */
static bool may_copy(const struct ry_queue *queue, enum ry_lane lane)
{
    return lane == RY_LANE_QUICK || (lane == RY_LANE_PYTHON && !queue->lanes[lane].waiting_rows);
}

/* The list is oldest first, so the search ends at the first young lease. */
static struct ry_chunk *copy_straggler(struct ry_queue *queue, enum ry_lane lane, uint32_t worker,
                                       double now)
{
    RY_EACH (struct ry_chunk, chunk, &queue->leased, leased) {
        struct ry_lease *vacant = lease_of(chunk, 0);

        if (!vacant)
            continue;
        double age = now - chunk->leases[vacant == chunk->leases].since;

        if (age < LEAST_STRAGGLE && vacant != chunk->leases)
            break;
        if (chunk->lane != lane ||
            age < fmax(LEAST_STRAGGLE, STRAGGLE_FACTOR * chunk->expected_seconds) ||
            lease_of(chunk, worker) || ry_chunk_is_isolated(chunk))
            continue;
        *vacant = (struct ry_lease){worker, now, now};
        queue->second_copies++;
        return chunk;
    }
    return NULL;
}

static struct ry_chunk *first_waiting(struct ry_submission *submission, enum ry_lane lane)
{
    struct ry_chunk **from = &submission->lanes[lane].search_from;
    struct ry_chunk *chunk = *from ? *from : submission->first;

    while (chunk->state != RY_CHUNK_WAITING || chunk->lane != lane)
        chunk = chunk->next;
    return *from = chunk;
}

static struct ry_chunk *start_lease(struct ry_queue *queue, struct ry_chunk *chunk,
                                    struct ry_lease lease)
{
    double row_seconds = row_cost(queue, chunk);

    if (!cut(chunk, rows_to_take(chunk, row_seconds)))
        return NULL;
    chunk->state = RY_CHUNK_LEASED;
    chunk->id = queue->next_id++;
    chunk->expected_seconds = row_seconds * (double)chunk->count;
    chunk->leases[0] = lease;
    chunk->has_alibi = false;
    ry_list_append(&queue->leased, &chunk->leased);
    queue->isolated_leases += bars_quick_rows(chunk);
    take_waiting(queue, chunk->submission, chunk->lane, chunk->count);
    return chunk;
}

const struct ry_chunk *ry_queue_lease(struct ry_queue *queue, enum ry_lane lane, uint32_t worker,
                                      double asked_at, double now)
{
    queue->lanes[lane].served_at = fmax(queue->lanes[lane].served_at, asked_at);
    if (lane == RY_LANE_QUICK && queue->isolated_leases &&
        holds_any(queue, worker, bars_quick_rows))
        return NULL;
    struct ry_chunk *chunk =
        may_copy(queue, lane) ? copy_straggler(queue, lane, worker, now) : NULL;

    if (chunk)
        return chunk;
    RY_EACH (struct ry_submission_lane, waiting, &queue->lanes[lane].turns, turn) {
        chunk = first_waiting(waiting->submission, lane);
        if (ry_chunk_is_isolated(chunk) && asked_at < chunk->lost_at + PROOF_OF_LIFE)
            continue;
        /* A busy worker gets nothing, so that it becomes idle. */
        if (needs_idle_worker(chunk) && holds_any(queue, worker, is_quick))
            return NULL;
        return start_lease(queue, chunk, (struct ry_lease){worker, now, now});
    }
    return NULL;
}

static void end_leases(struct ry_queue *queue, struct ry_chunk *chunk)
{
    ry_link_remove(&chunk->leased);
    memset(chunk->leases, 0, sizeof chunk->leases);
    queue->isolated_leases -= bars_quick_rows(chunk);
    chunk->state = RY_CHUNK_WAITING;
}

static void wait_again(struct ry_queue *queue, const struct ry_chunk *chunk)
{
    submission_lane(chunk)->search_from = NULL;
    add_waiting(queue, chunk);
}

static void release_rows(struct ry_chunk *chunk)
{
    struct ry_queued_batch *queued = chunk->queued;

    for (size_t i = 0; queued && queued->batch.shared && i < chunk->count; i++) {
        ry_blob_release(queued->batch.shared[chunk->first + i]);
        queued->batch.shared[chunk->first + i] = NULL;
    }
    chunk->queued = NULL;
    if (!queued || (queued->open_rows -= chunk->count) > 0)
        return;
    chunk->submission->open_bytes -= queued->batch.text.size;
    ry_batch_free(&queued->batch);
    free(queued);
}

static void learn_cost(double *known, double measured)
{
    *known = *known > 0 ? *known + WEIGHT_OF_NEWEST_COST * (measured - *known) : measured;
}

/* The size of the first `count` lines; RY_NOT_FOUND if there are fewer. */
static size_t size_of_lines(struct ry_str text, size_t count)
{
    size_t size = 0;

    for (const char *end; count; count--) {
        if (size == text.size || !(end = memchr(text.data + size, '\n', text.size - size)))
            return RY_NOT_FOUND;
        size = (size_t)(end - text.data) + 1;
    }
    return size;
}

/* Only the quick lane may pass rows on, so none can go round for ever. */
static bool is_whole(const struct ry_chunk *chunk, const Ry__ChunkResult *result,
                     struct ry_str lines)
{
    if (result->rows_left >= chunk->count)
        return false;
    size_t answered = chunk->count - result->rows_left;

    if (result->lanes.len && (result->lanes.len != answered || chunk->lane != RY_LANE_QUICK))
        return false;
    for (size_t i = 0; i < result->lanes.len; i++) {
        if (result->lanes.data[i] >= RY_LANE_COUNT)
            return false;
        answered -= result->lanes.data[i] != RY_LANE_QUICK;
    }
    if (!chunk->submission->is_job)
        return size_of_lines(lines, answered) == lines.size;
    for (size_t i = 0; i < result->n_results; i++)
        if (result->results[i]->status >= RY_STATUS_COUNT)
            return false;
    return result->n_results == answered;
}

static void list_results(const struct ry_chunk *chunk, const Ry__ChunkResult *result)
{
    const struct ry_record *records = chunk->queued->batch.records + chunk->first;

    for (size_t row = 0, taken = 0; row < chunk->count; row++) {
        if (result->lanes.len && result->lanes.data[row] != RY_LANE_QUICK)
            continue;
        const Ry__Result *given = result->results[taken++];

        ry_result_list_add(&chunk->submission->results, records[row].line,
                           (struct ry_result){.status = given->status,
                                              .reward = given->reward,
                                              .extracted = given->has_extracted
                                                               ? ry_bytes_text(given->extracted)
                                                               : (struct ry_str){0},
                                              .reason = given->reason,
                                              .parts = ry_bytes_text(given->parts),
                                              .extras = ry_bytes_text(given->extras),
                                              .is_failed_call = given->is_failed_call,
                                              .is_outage = given->is_outage});
    }
}

static bool finish_chunk(struct ry_chunk *chunk, struct ry_str lines)
{
    ry_buffer_append(&chunk->results, lines);
    if (chunk->results.failed)
        return false;
    release_rows(chunk);
    chunk->state = RY_CHUNK_DONE;
    chunk->submission->open_rows -= chunk->count;
    chunk->submission->done_rows += chunk->count;
    return true;
}

/* Cuts the chunk into runs of rows that are done, and runs that wait in another lane. */
static bool sort_rows(struct ry_queue *queue, struct ry_chunk *chunk, const uint8_t *lanes,
                      struct ry_str lines)
{
    for (const uint8_t *end = lanes + chunk->count; lanes < end; chunk = chunk->next) {
        size_t count = 1;

        while (lanes + count < end && lanes[count] == *lanes)
            count++;
        if (!cut(chunk, count))
            return false;
        if (*lanes == RY_LANE_QUICK) {
            size_t size = chunk->submission->is_job ? 0 : size_of_lines(lines, count);

            if (!finish_chunk(chunk, ry_str_slice(lines, 0, size)))
                return false;
            lines = ry_str_from(lines, size);
        } else {
            chunk->lane = *lanes;
            chunk->losses = 0;
            wait_again(queue, chunk);
        }
        lanes += count;
    }
    return true;
}

static enum ry_code store_result(struct ry_queue *queue, struct ry_chunk *chunk,
                                 const Ry__ChunkResult *result, struct ry_error *error)
{
    struct ry_str lines = ry_bytes_text(result->json_lines);

    if (result->code)
        return ry_refuse(error, ry_code_of(result->code), "%s", result->message);
    if (chunk->submission->is_job && lines.size)
        return ry_refuse(error, RY_FAILED_PRECONDITION,
                         "a verifier is older than this manager; upgrade the verifiers first");
    if (!is_whole(chunk, result, lines))
        return ry_refuse(error, RY_INTERNAL, "a verifier did not give one result for each row");
    end_leases(queue, chunk);
    if (!cut(chunk, chunk->count - result->rows_left))
        return ry_refuse(error, RY_INTERNAL, "out of memory");
    if (result->rows_left)
        wait_again(queue, chunk->next);
    if (result->seconds > 0 && isfinite(result->seconds)) {
        learn_cost(&submission_lane(chunk)->row_seconds, result->seconds / (double)chunk->count);
        learn_cost(known_cost(queue, chunk), result->seconds / (double)chunk->count);
    }
    if (chunk->submission->is_job)
        list_results(chunk, result);
    bool is_stored = result->lanes.len ? sort_rows(queue, chunk, result->lanes.data, lines)
                                       : finish_chunk(chunk, lines);

    return is_stored ? RY_OK : ry_refuse(error, RY_INTERNAL, "out of memory");
}

static struct ry_chunk *find_leased(struct ry_queue *queue, uint64_t id)
{
    RY_EACH (struct ry_chunk, chunk, &queue->leased, leased)
        if (chunk->id == id)
            return chunk;
    return NULL;
}

struct ry_submission *ry_queue_complete(struct ry_queue *queue, const Ry__ChunkResult *result,
                                        double now)
{
    struct ry_chunk *chunk = find_leased(queue, result->id);

    if (!chunk)
        return NULL;
    struct ry_submission *submission = chunk->submission;

    submission->progress_at = now;
    if ((submission->code = store_result(queue, chunk, result, &submission->refusal)))
        ry_queue_remove(queue, submission);
    return submission;
}

struct ry_blob *ry_queue_shared(struct ry_queue *queue, uint64_t chunk_id, uint64_t row)
{
    const struct ry_chunk *chunk = find_leased(queue, chunk_id);

    return chunk && chunk->submission->is_job && row < chunk->count
               ? chunk->queued->batch.shared[chunk->first + row]
               : NULL;
}

void ry_queue_renew(struct ry_queue *queue, uint32_t worker, const Ry__Activity *activity,
                    double now)
{
    for (enum ry_lane lane = 0; lane < RY_LANE_COUNT; lane++)
        if (activity->lanes & ry_lane_bit(lane))
            queue->lanes[lane].served_at = now;
    for (size_t i = 0; i < activity->n_chunks; i++) {
        struct ry_chunk *chunk = find_leased(queue, activity->chunks[i]);
        struct ry_lease *lease = chunk ? lease_of(chunk, worker) : NULL;

        if (lease)
            lease->renewed_at = chunk->submission->progress_at = now;
    }
}

unsigned ry_queue_served_lanes(const struct ry_queue *queue, double now)
{
    unsigned lanes = 0;

    for (enum ry_lane lane = RY_LANE_QUICK + 1; lane < RY_LANE_COUNT; lane++)
        if (now - queue->lanes[lane].served_at < LANE_MEMORY)
            lanes |= ry_lane_bit(lane);
    return lanes;
}

double ry_queue_progress_at(const struct ry_queue *queue, const struct ry_submission *submission)
{
    double latest = submission->progress_at;

    for (enum ry_lane lane = RY_LANE_QUICK + 1; lane < RY_LANE_COUNT; lane++)
        if (submission->lanes[lane].waiting_rows)
            latest = fmax(latest, queue->lanes[lane].served_at);
    return latest;
}

double ry_queue_unattended_seconds(const struct ry_queue *queue,
                                   const struct ry_submission *submission, double now)
{
    double latest = ry_queue_progress_at(queue, submission);
    size_t waiting = 0;

    for (enum ry_lane lane = 0; lane < RY_LANE_COUNT; lane++)
        waiting += submission->lanes[lane].waiting_rows;
    if (submission->lanes[RY_LANE_QUICK].waiting_rows)
        latest = fmax(latest, queue->lanes[RY_LANE_QUICK].served_at);
    bool is_attended =
        !waiting || waiting < submission->open_rows || now - latest < LONGEST_SILENCE;

    return is_attended ? 0 : now - latest;
}

static void give_alibis(struct ry_queue *queue, uint32_t worker)
{
    RY_EACH (struct ry_chunk, chunk, &queue->leased, leased)
        if (is_last_costly_try(chunk) && lease_of(chunk, worker))
            chunk->has_alibi = true;
}

/* Ends the leases of `worker`, and those last renewed before `oldest`. The list is oldest first, so
 * a worker's quick rows come before a last try that barred further ones. */
static void lose_leases(struct ry_queue *queue, uint32_t worker, double oldest, double now)
{
    RY_EACH (struct ry_chunk, chunk, &queue->leased, leased) {
        bool is_held = false;

        for (struct ry_lease *lease = chunk->leases; lease < chunk->leases + RY_CHUNK_COPIES;
             lease++) {
            if (lease->worker && (lease->worker == worker || lease->renewed_at < oldest)) {
                if (is_quick(chunk) && queue->isolated_leases)
                    give_alibis(queue, lease->worker);
                lease->worker = 0;
                queue->lost_leases++;
            }
            is_held |= lease->worker != 0;
        }
        if (is_held)
            continue;
        end_leases(queue, chunk);
        chunk->losses += !chunk->has_alibi;
        chunk->lost_at = now;
        wait_again(queue, chunk);
        if (queue->on_loss)
            queue->on_loss(queue->context, chunk);
    }
}

void ry_queue_lose_worker(struct ry_queue *queue, uint32_t worker, double now)
{
    lose_leases(queue, worker, -INFINITY, now);
}

void ry_queue_expire(struct ry_queue *queue, double now)
{
    lose_leases(queue, 0, now - queue->lease_seconds, now);
}

void ry_queue_remove(struct ry_queue *queue, struct ry_submission *submission)
{
    for (struct ry_chunk *chunk = submission->first; chunk; chunk = chunk->next)
        if (chunk->state == RY_CHUNK_LEASED)
            end_leases(queue, chunk);
    for (enum ry_lane lane = 0; lane < RY_LANE_COUNT; lane++)
        take_waiting(queue, submission, lane, submission->lanes[lane].waiting_rows);
}

/* Drops the chunk after `previous`, or the first if that is NULL. */
static void drop_next(struct ry_submission *submission, struct ry_chunk *previous)
{
    struct ry_chunk **place = previous ? &previous->next : &submission->first;
    struct ry_chunk *chunk = *place;

    *place = chunk->next;
    if (submission->last == chunk)
        submission->last = previous;
    for (struct ry_submission_lane *lane = submission->lanes;
         lane < submission->lanes + RY_LANE_COUNT; lane++)
        if (lane->search_from == chunk)
            lane->search_from = NULL;
    release_rows(chunk);
    ry_buffer_free(&chunk->results);
    free(chunk);
}

size_t ry_submission_collect(struct ry_submission *submission, struct ry_buffer *out)
{
    size_t rows = 0;

    while (submission->first && submission->first->state == RY_CHUNK_DONE) {
        rows += submission->first->count;
        ry_buffer_append(out, ry_buffer_text(&submission->first->results));
        drop_next(submission, NULL);
    }
    return rows;
}

struct ry_result_list ry_submission_take_results(struct ry_submission *submission)
{
    struct ry_result_list results = submission->results;
    struct ry_chunk *previous = NULL;

    submission->results = (struct ry_result_list){0};
    for (size_t left = results.count; left;) {
        struct ry_chunk *chunk = previous ? previous->next : submission->first;

        if (!chunk)
            break;
        if (chunk->state == RY_CHUNK_DONE) {
            left -= ry_min(left, chunk->count);
            drop_next(submission, previous);
        } else {
            previous = chunk;
        }
    }
    return results;
}

void ry_submission_free(struct ry_submission *submission)
{
    while (submission->first)
        drop_next(submission, NULL);
    ry_arena_free(&submission->results.arena);
}
