#include "common/rows/pipeline.h"

#include "common/base/thread.h"

#include <stdatomic.h>
#include <stdlib.h>

/* What came of one batch. */
struct outcome {
    struct ry_scored_batch scored;
    double progress;
    bool is_healthy;
    struct ry_error error;
    bool is_waiting;
};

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
    struct outcome *waiting; /* By ticket, so that a thread that is early need not idle. */
    size_t window;
};

struct worker {
    struct run *run;
    void *grader;
    struct ry_batch batch;
    uint64_t ticket;
    struct outcome outcome;
};

static void *work(void *opaque);

/* A thread that cannot be started only makes the run slower. */
static void start_helper(struct run *run)
{
    if (run->helper_count + 1 < run->pipeline->threads &&
        ry_thread_start(&run->helpers[run->helper_count], work, run, NULL))
        ry_thread_move_aside(run->helpers[run->helper_count++]); /* It waits for `reading`. */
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
        worker->outcome.is_healthy =
            ry_reader_next(run->pipeline->reader, &worker->batch, &worker->outcome.error);
        worker->outcome.progress = ry_reader_progress(run->pipeline->reader);
        run->is_drained = !worker->outcome.is_healthy || worker->batch.count == 0;
    }
    if (has_batch && !run->is_drained)
        start_helper(run);
    pthread_mutex_unlock(&run->reading);
    return has_batch;
}

static bool score_batch(struct worker *worker)
{
    const struct ry_pipeline *pipeline = worker->run->pipeline;

    ry_scored_reset(&worker->outcome.scored);
    if (!worker->grader)
        worker->grader = pipeline->grader->open(pipeline->grader_config, &worker->outcome.error);
    return worker->grader &&
           pipeline->grader->score(worker->grader, &worker->batch, &worker->outcome.scored,
                                   &worker->outcome.error);
}

static void deliver(struct run *run, struct outcome *outcome)
{
    if (!run->has_failed &&
        !(outcome->is_healthy && run->pipeline->deliver(run->pipeline->context, &outcome->scored,
                                                        outcome->progress, &outcome->error))) {
        run->error = outcome->error;
        run->has_failed = true;
    }
    outcome->is_waiting = false;
}

/* Trades the worker's outcome for a spent one, and delivers all whose turn has come. */
static void hand_in(struct worker *worker)
{
    struct run *run = worker->run;
    struct outcome *place = &run->waiting[worker->ticket % run->window];

    pthread_mutex_lock(&run->delivering);
    while (worker->ticket >= run->turn + run->window)
        pthread_cond_wait(&run->turn_changed, &run->delivering);
    struct outcome spent = *place;

    *place = worker->outcome;
    place->is_waiting = true;
    worker->outcome = spent;
    for (; run->waiting[run->turn % run->window].is_waiting; run->turn++)
        deliver(run, &run->waiting[run->turn % run->window]);
    pthread_cond_broadcast(&run->turn_changed);
    pthread_mutex_unlock(&run->delivering);
}

static void *work(void *opaque)
{
    struct worker worker = {.run = opaque};

    while (take_batch(&worker)) {
        worker.outcome.is_healthy = worker.outcome.is_healthy && score_batch(&worker);
        hand_in(&worker);
    }
    if (worker.grader)
        worker.run->pipeline->grader->close(worker.grader);
    ry_batch_free(&worker.batch);
    ry_scored_free(&worker.outcome.scored);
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
        .window = 2 * ry_max(pipeline->threads, 1) - 1,
    };

    run.waiting = calloc(run.window, sizeof *run.waiting);
    if (run.helpers && run.waiting)
        work(&run); /* Once this has returned, no helper starts another. */
    else
        run.has_failed = !ry_fail(&run.error, "out of memory");
    for (unsigned i = 0; i < run.helper_count; i++)
        pthread_join(run.helpers[i], NULL);
    for (size_t i = 0; run.waiting && i < run.window; i++)
        ry_scored_free(&run.waiting[i].scored);
    free(run.waiting);
    free(run.helpers);
    if (run.has_failed)
        *error = run.error;
    return !run.has_failed;
}
