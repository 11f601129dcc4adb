#include "reward-verifier/serving/chunks.h"

#include "common/base/clock.h"
#include "common/rpc/message.h"
#include "common/scoring/request.h"
#include "reward-verifier/local_grader.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

enum { KEPT_GRADERS = 4, ROWS_BETWEEN_CLOCKS = 4, LARGEST_RESULT = RY_MAX_ROW_SIZE + 1024 * 1024 };

struct kept_grader {
    Ry__Scoring *scoring; /* The grader borrows its options from this. */
    void *state;
};

struct thread_state {
    struct kept_grader graders[KEPT_GRADERS];
    size_t next_to_drop;
    struct ry_scored_batch scored;
    struct ry_buffer lanes; /* As ry_local_grader_sort fills it. */
};

struct reply {
    Ry__ChunkResult *result;
    struct ry_arena *arena;
};

static pthread_key_t thread_state_key;

static void drop_grader(struct kept_grader *grader)
{
    if (grader->state)
        ry_local_grader.close(grader->state);
    ry_message_free(grader->scoring);
    *grader = (struct kept_grader){0};
}

static void free_thread_state(void *opaque)
{
    struct thread_state *thread = opaque;

    for (size_t i = 0; i < KEPT_GRADERS; i++)
        drop_grader(&thread->graders[i]);
    ry_scored_free(&thread->scored);
    ry_buffer_free(&thread->lanes);
    free(thread);
}

static void create_key(void)
{
    if (pthread_key_create(&thread_state_key, free_thread_state) != 0)
        abort();
}

static struct thread_state *own_thread_state(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, create_key);
    struct thread_state *thread = pthread_getspecific(thread_state_key);

    if (thread || !(thread = calloc(1, sizeof *thread)) ||
        pthread_setspecific(thread_state_key, thread) == 0)
        return thread;
    free(thread);
    return NULL;
}

static bool scores_alike(const Ry__Scoring *a, const Ry__Scoring *b)
{
    bool is_alike = strcmp(a->scorer, b->scorer) == 0 && a->n_options == b->n_options &&
                    a->checked_options == b->checked_options &&
                    a->n_row_scorers == b->n_row_scorers;

    for (size_t i = 0; is_alike && i < a->n_options; i++)
        is_alike = strcmp(a->options[i], b->options[i]) == 0;
    for (size_t i = 0; is_alike && i < a->n_row_scorers; i++)
        is_alike = strcmp(a->row_scorers[i], b->row_scorers[i]) == 0;
    return is_alike;
}

static void *find_grader(struct thread_state *thread, struct ry_scoring_context *context,
                         const Ry__Scoring *scoring, struct ry_error *error)
{
    for (size_t i = 0; i < KEPT_GRADERS; i++)
        if (thread->graders[i].state && scores_alike(thread->graders[i].scoring, scoring))
            return thread->graders[i].state;
    struct kept_grader *grader = &thread->graders[thread->next_to_drop++ % KEPT_GRADERS];

    drop_grader(grader);
    const Ry__Scoring *kept = grader->scoring = ry_message_copy(&scoring->base);

    if (!kept) {
        ry_fail(error, "out of memory");
        return NULL;
    }
    struct ry_verifier_config config = {*kept->scorer ? kept->scorer : NULL,
                                        {(const char *const *)kept->options, kept->n_options},
                                        context->facilities};
    size_t first_checked = kept->n_options - ry_min(kept->checked_options, kept->n_options);

    grader->state = ry_local_grader.open(&config, error);
    if (grader->state &&
        !ry_local_grader_uses_options(grader->state, first_checked, kept->row_scorers,
                                      kept->n_row_scorers, error))
        drop_grader(grader);
    return grader->state;
}

static void add_result(void *owner, uint64_t ticket, const struct ry_result *scored)
{
    struct reply *reply = owner;
    struct ry_result kept = ry_result_copy(*scored, reply->arena);
    Ry__Result *result = ry_message_add(&ry__result__descriptor, &reply->result->results,
                                        &reply->result->n_results, reply->arena);

    (void)ticket;
    if (!result)
        return;
    result->status = kept.status;
    result->reward = kept.reward;
    result->has_extracted = kept.extracted.data != NULL;
    result->extracted = ry_message_bytes(kept.extracted);
    result->reason = ry_message_text(kept.reason);
    result->parts = ry_message_bytes(kept.parts);
    result->extras = ry_message_bytes(kept.extras);
    result->is_failed_call = kept.is_failed_call;
    result->is_outage = kept.is_outage;
}

/* The results go to `reply`, or without one, to the thread's lines. */
static enum ry_code score(struct ry_scoring_context *context, const Ry__Scoring *scoring,
                          struct ry_batch batch, bool is_abandoned, struct ry_chunk_policy policy,
                          struct reply *reply, const struct thread_state **used,
                          struct ry_error *error)
{
    struct thread_state *thread = own_thread_state();

    if (!thread)
        return ry_refuse(error, RY_INTERNAL, "out of memory");
    void *grader = find_grader(thread, context, scoring, error);

    if (!grader)
        return RY_INVALID_ARGUMENT;
    ry_scored_reset(&thread->scored);
    thread->scored.take = reply ? add_result : NULL;
    thread->scored.owner = reply;
    ry_buffer_clear(&thread->lanes);
    *used = thread;
    batch.names = ry_scoring_column_names(scoring);
    for (size_t left = batch.count; left; left -= batch.count) {
        batch.count = ry_min(left, policy.lane == RY_LANE_QUICK ? ROWS_BETWEEN_CLOCKS : 1);
        if (!(is_abandoned ? ry_local_grader_abandon(grader, &batch, &thread->scored, error)
                           : ry_local_grader_sort(grader, &batch, policy.deferred_lanes,
                                                  &thread->scored, &thread->lanes, error)))
            return RY_INTERNAL;
        if (ry_now() > policy.deadline)
            break;
        batch.records += batch.count;
        batch.first_index += batch.count;
    }
    if (policy.lane == RY_LANE_QUICK && thread->scored.count == thread->lanes.size)
        ry_facilities_give_way(context->facilities);
    return RY_OK;
}

static void count_rows(const struct ry_scored_batch *scored, uint64_t counts[RY_STATUS_COUNT],
                       struct ry_scoring_context *context)
{
    memset(counts, 0, RY_STATUS_COUNT * sizeof *counts);
    for (size_t i = 0; i < scored->count; i++)
        counts[scored->rows[i].status]++;
    for (enum ry_status status = 0; status < RY_STATUS_COUNT; status++)
        if (counts[status])
            context->rows[status] += counts[status];
}

static void count_rewards(const struct ry_scored_batch *scored, Ry__ChunkResult *result)
{
    for (size_t i = 0; i < scored->count; i++) {
        const struct ry_scored_row *row = &scored->rows[i];

        if (row->status == RY_ERROR)
            continue;
        result->reward_sum += row->reward;
        result->unrewarded_rows += row->reward <= 0;
    }
}

enum ry_code ry_score_here(void *opaque, const Ry__Scoring *scoring, const struct ry_batch *batch,
                           struct ry_buffer *json_lines, struct ry_error *error)
{
    struct ry_scoring_context *context = opaque;
    const struct thread_state *thread;
    struct ry_chunk_policy policy = {RY_LANE_QUICK, context->facilities->lanes, INFINITY};
    uint64_t counts[RY_STATUS_COUNT];
    enum ry_code code = score(context, scoring, *batch, false, policy, NULL, &thread, error);

    if (code)
        return code;
    if (thread->scored.count < batch->count)
        return RY_UNAVAILABLE;
    count_rows(&thread->scored, counts, context);
    ry_buffer_append(json_lines, ry_buffer_text(&thread->scored.json_lines));
    return RY_OK;
}

/* A manager cuts a job's chunks by the size that this gives them. */
static enum ry_code score_joined(const Ry__Chunk *chunk, struct ry_chunk_policy policy,
                                 struct ry_scoring_context *context, struct reply *reply,
                                 const struct ry_record *records, const struct thread_state **used,
                                 struct ry_error *error)
{
    struct ry_batch batch = {0};

    for (size_t i = 0; i < chunk->n_records; i++)
        ry_batch_add_joined(&batch,
                            ry_str_slice(ry_bytes_text(chunk->text), records[i].start,
                                         records[i].start + records[i].size),
                            ry_bytes_text(chunk->records[i]->shared), records[i]);
    enum ry_code code = batch.text.failed ? RY_INTERNAL
                                          : score(context, chunk->scoring, batch,
                                                  chunk->is_abandoned, policy, reply, used, error);

    if (batch.text.failed || reply->arena->failed)
        code = ry_refuse(error, RY_INTERNAL, "out of memory");
    ry_batch_free(&batch);
    return code;
}

static enum ry_code fill_result(const Ry__Chunk *chunk, struct ry_chunk_policy policy,
                                struct ry_scoring_context *context, struct ry_arena *arena,
                                Ry__ChunkResult *result, struct ry_error *error)
{
    struct ry_record *records = ry_arena_alloc(arena, chunk->n_records * sizeof *records);
    uint64_t *counts = ry_arena_alloc(arena, RY_STATUS_COUNT * sizeof *counts);
    const struct thread_state *thread;

    if (!records || !counts || !chunk->scoring)
        return ry_refuse(error, RY_INTERNAL, "%s",
                         chunk->scoring ? "out of memory" : "the chunk has no scoring");
    for (size_t i = 0; i < chunk->n_records; i++) {
        const Ry__Record *record = chunk->records[i];

        records[i] = (struct ry_record){record->start, record->size, record->line,
                                        *record->problem ? record->problem : NULL};
    }
    struct ry_batch batch = {.text = {.data = (char *)chunk->text.data, .size = chunk->text.len},
                             .records = records,
                             .count = chunk->n_records,
                             .first_index = chunk->first_index};
    struct reply reply = {.result = result, .arena = arena};
    enum ry_code code = chunk->is_of_job
                            ? score_joined(chunk, policy, context, &reply, records, &thread, error)
                            : score(context, chunk->scoring, batch, chunk->is_abandoned, policy,
                                    NULL, &thread, error);

    if (code)
        return code;
    const struct ry_scored_batch *scored = &thread->scored;

    if (scored->json_lines.size > LARGEST_RESULT)
        return ry_refuse(error, RY_OUT_OF_RANGE, "a row's id is too large to send back");
    result->json_lines =
        ry_message_bytes(ry_arena_copy(arena, ry_buffer_text(&scored->json_lines)));
    count_rows(scored, counts, context);
    count_rewards(scored, result);
    if (thread->lanes.size > scored->count)
        result->lanes = ry_message_bytes(ry_arena_copy(arena, ry_buffer_text(&thread->lanes)));
    result->rows_left = chunk->n_records - ry_max(scored->count, thread->lanes.size);
    result->status_counts = counts;
    result->n_status_counts = RY_STATUS_COUNT;
    return RY_OK;
}

void ry_score_chunk(const Ry__Chunk *chunk, struct ry_chunk_policy policy,
                    struct ry_scoring_context *context, struct ry_arena *arena,
                    Ry__ChunkResult *result)
{
    struct ry_error error;
    double started = ry_now();

    result->id = chunk->id;
    result->code = fill_result(chunk, policy, context, arena, result, &error);
    result->seconds = ry_now() - started;
    if (result->code)
        result->message = ry_message_text(ry_arena_format(arena, "%s", error.message));
}
