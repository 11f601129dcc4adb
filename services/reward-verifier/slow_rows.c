#include "reward-verifier/slow_rows.h"

#include <stdatomic.h>
#include <stdlib.h>

struct slow_row {
    struct ry_task task;
    struct ry_slow_rows *slow;
    enum ry_lane lane;
    struct ry_row row;
    struct ry_result result;
};

struct ry_slow_rows {
    struct ry_slow_rows_config order;
    atomic_bool is_cancelled;

    pthread_mutex_t lock;
    pthread_cond_t finished;
    struct ry_arena arena;
    size_t open_count;

    size_t count;
    struct slow_row rows[];
};

static struct ry_result copy_result(struct ry_result result, struct ry_arena *arena)
{
    if (result.extracted.size)
        result.extracted = ry_arena_copy(arena, result.extracted);
    if (result.parts.size)
        result.parts = ry_arena_copy(arena, result.parts);
    if (result.extras.size)
        result.extras = ry_arena_copy(arena, result.extras);
    result.reason = ry_arena_format(arena, "%s", result.reason);
    return result;
}

/* Opening a verifier takes microseconds, and these rows take milliseconds. */
static void score_costly(struct ry_task *task)
{
    struct slow_row *row = RY_OWNER(task, struct slow_row, task);
    struct ry_slow_rows *slow = row->slow;
    struct ry_error error = {"cancelled"};
    struct ry_arena arena = {0};
    struct ry_verifier *verifier =
        slow->is_cancelled ? NULL : ry_verifier_new(slow->order.config, &error);
    struct ry_result result = verifier ? ry_verifier_score(verifier, &row->row, &arena, NULL)
                                       : ry_result_error(error.message);

    pthread_mutex_lock(&slow->lock);
    row->result = copy_result(result, &slow->arena);
    ry_verifier_free(verifier);
    if (--slow->open_count == 0) {
        pthread_cond_broadcast(&slow->finished);
        if (slow->order.wake)
            slow->order.wake(slow->order.owner);
    }
    pthread_mutex_unlock(&slow->lock);
    ry_arena_free(&arena);
}

static void score_quick(struct ry_slow_rows *slow, struct ry_verifier *verifier)
{
    struct ry_arena scratch = {0};

    for (size_t i = 0; i < slow->count; i++) {
        struct slow_row *row = &slow->rows[i];
        struct ry_error problem;
        struct ry_result result;

        *row = (struct slow_row){.task.run = score_costly, .slow = slow};
        if (ry_batch_row(slow->order.batch, slow->order.first + i, NULL, &slow->arena, &row->row,
                         &problem))
            row->lane = ry_verifier_try(verifier, &row->row, slow->order.config->facilities->lanes,
                                        &scratch, &result);
        else
            result = ry_verifier_refuse(verifier, &row->row, problem.message);
        if (row->lane == RY_LANE_QUICK)
            row->result = copy_result(result, &slow->arena);
        else
            slow->open_count++;
        ry_arena_reset(&scratch);
    }
    ry_arena_free(&scratch);
}

struct ry_slow_rows *ry_slow_rows_start(struct ry_slow_rows_config order,
                                        struct ry_verifier *verifier, struct ry_error *error)
{
    size_t count = order.batch->count - order.first;
    struct ry_slow_rows *slow = ry_allocate(sizeof *slow + count * sizeof slow->rows[0], error);

    if (!slow)
        return NULL;
    slow->order = order;
    slow->count = count;
    pthread_mutex_init(&slow->lock, NULL);
    pthread_cond_init(&slow->finished, NULL);
    score_quick(slow, verifier);
    for (struct slow_row *row = slow->rows; row < slow->rows + count; row++) {
        struct ry_facility *facility = &order.config->facilities->of[row->lane];

        if (row->lane != RY_LANE_QUICK)
            ry_thread_pool_add(&facility->thread_pool, &row->task,
                               ry_semaphore_width(&facility->semaphore));
    }
    return slow;
}

bool ry_slow_rows_are_done(struct ry_slow_rows *slow)
{
    pthread_mutex_lock(&slow->lock);
    bool are_done = slow->open_count == 0;

    pthread_mutex_unlock(&slow->lock);
    return are_done;
}

static void await(struct ry_slow_rows *slow)
{
    pthread_mutex_lock(&slow->lock);
    while (slow->open_count)
        pthread_cond_wait(&slow->finished, &slow->lock);
    pthread_mutex_unlock(&slow->lock);
}

bool ry_slow_rows_collect(struct ry_slow_rows *slow, struct ry_scored_batch *scored,
                          struct ry_error *error)
{
    await(slow);
    if (slow->arena.failed)
        return ry_fail(error, "out of memory");
    for (size_t i = 0; i < slow->count; i++)
        ry_scored_add(scored, slow->order.batch, slow->order.first + i, &slow->rows[i].row,
                      slow->rows[i].result);
    return ry_scored_is_whole(scored, error);
}

void ry_slow_rows_cancel(struct ry_slow_rows *slow)
{
    if (slow)
        slow->is_cancelled = true;
}

void ry_slow_rows_free(struct ry_slow_rows *slow)
{
    if (!slow)
        return;
    ry_slow_rows_cancel(slow);
    await(slow);
    ry_arena_free(&slow->arena);
    free(slow);
}
