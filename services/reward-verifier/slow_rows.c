#include "reward-verifier/slow_rows.h"

#include <stdlib.h>

struct slow_row {
    struct ry_task task;
    struct slow_rows *slow;
    enum ry_lane lane;
    struct ry_row row;
    struct ry_result result;
};

struct slow_rows {
    const struct ry_verifier_config *config;
    pthread_mutex_t lock;
    pthread_cond_t finished;
    struct ry_arena arena;
    size_t open_count;
};

/* Opening a verifier takes microseconds, and these rows take milliseconds. */
static void score_costly(struct ry_task *task)
{
    struct slow_row *row = RY_OWNER(task, struct slow_row, task);
    struct slow_rows *slow = row->slow;
    struct ry_error error;
    struct ry_arena arena = {0};
    struct ry_verifier *verifier = ry_verifier_new(slow->config, &error);
    struct ry_result result = verifier ? ry_verifier_score(verifier, &row->row, &arena, NULL)
                                       : ry_result_error(error.message);

    pthread_mutex_lock(&slow->lock);
    row->result = ry_result_copy(result, &slow->arena);
    ry_verifier_free(verifier);
    if (--slow->open_count == 0)
        pthread_cond_signal(&slow->finished);
    pthread_mutex_unlock(&slow->lock);
    ry_arena_free(&arena);
}

static void try_row(struct slow_row *row, struct ry_verifier *verifier,
                    const struct ry_batch *batch, size_t index, struct ry_arena *scratch)
{
    struct slow_rows *slow = row->slow;
    struct ry_error problem;
    struct ry_result result;

    if (ry_batch_row(batch, index, NULL, &slow->arena, &row->row, &problem))
        row->lane =
            ry_verifier_try(verifier, &row->row, slow->config->facilities->lanes, scratch, &result);
    else
        result = ry_verifier_refuse(verifier, &row->row, problem.message);
    if (row->lane == RY_LANE_QUICK)
        row->result = ry_result_copy(result, &slow->arena);
    else
        slow->open_count++;
    ry_arena_reset(scratch);
}

bool ry_slow_rows_score(const struct ry_verifier_config *config, struct ry_verifier *verifier,
                        const struct ry_batch *batch, size_t first, struct ry_scored_batch *scored,
                        struct ry_error *error)
{
    struct slow_rows slow = {
        .config = config, .lock = PTHREAD_MUTEX_INITIALIZER, .finished = PTHREAD_COND_INITIALIZER};
    struct ry_arena scratch = {0};
    size_t count = batch->count - first;
    struct slow_row *rows = ry_allocate(count * sizeof *rows, error);

    if (!rows)
        return false;
    for (size_t i = 0; i < count; i++) {
        rows[i] = (struct slow_row){.task.run = score_costly, .slow = &slow};
        try_row(&rows[i], verifier, batch, first + i, &scratch);
    }
    ry_arena_free(&scratch);
    for (struct slow_row *row = rows; row < rows + count; row++) {
        struct ry_facility *facility = &config->facilities->of[row->lane];

        if (row->lane != RY_LANE_QUICK)
            ry_thread_pool_add(&facility->thread_pool, &row->task,
                               ry_semaphore_width(&facility->semaphore));
    }
    pthread_mutex_lock(&slow.lock);
    while (slow.open_count)
        pthread_cond_wait(&slow.finished, &slow.lock);
    pthread_mutex_unlock(&slow.lock);
    bool is_whole = !slow.arena.failed;

    for (size_t i = 0; is_whole && i < count; i++)
        ry_scored_add(scored, batch, first + i, &rows[i].row, rows[i].result);
    ry_arena_free(&slow.arena);
    free(rows);
    return is_whole ? ry_scored_is_whole(scored, error) : ry_fail(error, "out of memory");
}
