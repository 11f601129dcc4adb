#include "reward-verifier/pipeline.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Several times what the deepest answer needs, whatever the platform's default is. */
enum { STACK_SIZE = 8 * 1024 * 1024 };

struct run {
    const struct ry_pipeline *pipeline;
    atomic_bool has_failed;
    struct ry_error error; /* Written in a turn. */

    pthread_mutex_t reading;
    uint64_t next_ticket;
    bool is_drained;
    pthread_t *helpers; /* Started one for each batch read, so a small file needs few. */
    unsigned helper_count;

    pthread_mutex_t delivering;
    pthread_cond_t turn_changed;
    uint64_t turn;
};

struct worker {
    struct run *run;
    struct ry_verifier *verifier;
    struct ry_batch batch;
    struct ry_arena row_arena;
    struct ry_arena batch_arena;
    struct ry_buffer json_lines;
    struct ry_scored_batch scored;
    uint64_t ticket;
    bool is_healthy;
    struct ry_error error;
};

static void *work(void *opaque);

/* A thread that cannot be started only makes the run slower. */
static void start_helper(struct run *run)
{
    pthread_attr_t attributes;

    if (run->helper_count + 1 >= run->pipeline->threads || pthread_attr_init(&attributes) != 0)
        return;
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    run->helper_count +=
        pthread_create(&run->helpers[run->helper_count], &attributes, work, run) == 0;
    pthread_attr_destroy(&attributes);
}

/* False when there is no more to do. A failed read still takes a ticket, to be reported in order.
 */
static bool take_batch(struct worker *worker)
{
    struct run *run = worker->run;

    pthread_mutex_lock(&run->reading);
    bool has_batch = !run->is_drained && !run->has_failed;

    if (has_batch) {
        worker->ticket = run->next_ticket++;
        worker->is_healthy = ry_reader_next(run->pipeline->reader, &worker->batch, &worker->error);
        worker->scored.progress = ry_reader_progress(run->pipeline->reader);
        run->is_drained = !worker->is_healthy || worker->batch.count == 0;
    }
    if (has_batch && !run->is_drained)
        start_helper(run);
    pthread_mutex_unlock(&run->reading);
    return has_batch;
}

static struct ry_scored_row score_record(struct worker *worker, size_t index)
{
    struct ry_row row;
    struct ry_error problem;
    struct ry_result result =
        ry_batch_row(&worker->batch, index, &worker->row_arena, &row, &problem)
            ? ry_verifier_score(worker->verifier, &row, &worker->row_arena, NULL)
            : ry_result_error(problem.message);
    struct ry_scored_row scored = {.status = result.status, .reward = result.reward};

    if (result.status == RY_ERROR)
        scored.error = result.reason =
            ry_arena_format(&worker->batch_arena, "line %" PRIu64 ": %s",
                            worker->batch.records[index].line, result.reason);
    if (row.group.size)
        scored.group = ry_hash_mix(ry_hash_text(RY_HASH_SEED, row.group), 0) | 1;
    ry_result_write(&worker->json_lines, row.id, worker->batch.first_index + index, &result);
    ry_arena_reset(&worker->row_arena);
    return scored;
}

static bool score_batch(struct worker *worker)
{
    if (!worker->verifier)
        worker->verifier = ry_verifier_new(&worker->run->pipeline->verifier, &worker->error);
    if (!worker->verifier)
        return false;
    ry_arena_reset(&worker->batch_arena);
    worker->json_lines.size = 0;
    struct ry_scored_row *rows =
        ry_arena_alloc(&worker->batch_arena, worker->batch.count * sizeof *rows);

    for (size_t i = 0; rows && i < worker->batch.count; i++)
        rows[i] = score_record(worker, i);
    worker->scored.json_lines = ry_buffer_text(&worker->json_lines);
    worker->scored.rows = rows;
    worker->scored.count = worker->batch.count;
    return !(worker->batch_arena.failed || worker->json_lines.failed) ||
           ry_fail(&worker->error, "out of memory");
}

static void deliver_in_turn(struct worker *worker)
{
    struct run *run = worker->run;

    pthread_mutex_lock(&run->delivering);
    while (run->turn != worker->ticket)
        pthread_cond_wait(&run->turn_changed, &run->delivering);
    if (!run->has_failed &&
        !(worker->is_healthy &&
          run->pipeline->deliver(run->pipeline->context, &worker->scored, &worker->error))) {
        run->error = worker->error;
        run->has_failed = true;
    }
    run->turn++;
    pthread_cond_broadcast(&run->turn_changed);
    pthread_mutex_unlock(&run->delivering);
}

static void *work(void *opaque)
{
    struct worker worker = {.run = opaque};

    while (take_batch(&worker)) {
        worker.is_healthy = worker.is_healthy && score_batch(&worker);
        deliver_in_turn(&worker);
    }
    ry_verifier_free(worker.verifier);
    ry_batch_free(&worker.batch);
    ry_arena_free(&worker.row_arena);
    ry_arena_free(&worker.batch_arena);
    ry_buffer_free(&worker.json_lines);
    return NULL;
}

bool ry_pipeline_run(const struct ry_pipeline *pipeline, struct ry_error *error)
{
    struct run run = {
        .pipeline = pipeline,
        .reading = PTHREAD_MUTEX_INITIALIZER,
        .delivering = PTHREAD_MUTEX_INITIALIZER,
        .turn_changed = PTHREAD_COND_INITIALIZER,
        .helpers = calloc(pipeline->threads + 1, sizeof(pthread_t)),
    };

    if (!run.helpers)
        return ry_fail(error, "out of memory");
    work(&run); /* Once this has returned, no helper starts another. */
    for (unsigned i = 0; i < run.helper_count; i++)
        pthread_join(run.helpers[i], NULL);
    free(run.helpers);
    if (run.has_failed)
        *error = run.error;
    return !run.has_failed;
}
