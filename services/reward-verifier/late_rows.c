#include "reward-verifier/late_rows.h"

#include <stdatomic.h>
#include <stdlib.h>

struct late_row {
    struct ry_task task;
    struct ry_late_rows *late;
    enum ry_lane lane;
    struct ry_row row;
    struct ry_result result;
};

struct ry_late_rows {
    struct ry_late_order order;
    atomic_bool is_cancelled;

    pthread_mutex_t lock;
    pthread_cond_t finished;
    struct ry_arena arena;
    size_t open_count;

    size_t count;
    struct late_row rows[];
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
    struct late_row *row = RY_OWNER(task, struct late_row, task);
    struct ry_late_rows *late = row->late;
    struct ry_error error = {"cancelled"};
    struct ry_arena arena = {0};
    struct ry_verifier *verifier =
        late->is_cancelled ? NULL : ry_verifier_new(late->order.config, &error);
    struct ry_result result = verifier ? ry_verifier_score(verifier, &row->row, &arena, NULL)
                                       : ry_result_error(error.message);

    pthread_mutex_lock(&late->lock);
    row->result = copy_result(result, &late->arena);
    ry_verifier_free(verifier);
    if (--late->open_count == 0) {
        pthread_cond_broadcast(&late->finished);
        if (late->order.wake)
            late->order.wake(late->order.owner);
    }
    pthread_mutex_unlock(&late->lock);
    ry_arena_free(&arena);
}

static void score_quick(struct ry_late_rows *late, struct ry_verifier *verifier)
{
    struct ry_arena scratch = {0};

    for (size_t i = 0; i < late->count; i++) {
        struct late_row *row = &late->rows[i];
        struct ry_error problem;
        struct ry_result result;

        *row = (struct late_row){.task.run = score_costly, .late = late};
        if (ry_batch_row(late->order.batch, late->order.first + i, NULL, &late->arena, &row->row,
                         &problem))
            row->lane = ry_verifier_try(verifier, &row->row, late->order.config->facilities->lanes,
                                        &scratch, &result);
        else
            result = ry_verifier_refuse(verifier, &row->row, problem.message);
        if (row->lane == RY_LANE_QUICK)
            row->result = copy_result(result, &late->arena);
        else
            late->open_count++;
        ry_arena_reset(&scratch);
    }
    ry_arena_free(&scratch);
}

struct ry_late_rows *ry_late_rows_start(struct ry_late_order order, struct ry_verifier *verifier,
                                        struct ry_error *error)
{
    size_t count = order.batch->count - order.first;
    struct ry_late_rows *late = ry_allocate(sizeof *late + count * sizeof late->rows[0], error);

    if (!late)
        return NULL;
    late->order = order;
    late->count = count;
    pthread_mutex_init(&late->lock, NULL);
    pthread_cond_init(&late->finished, NULL);
    score_quick(late, verifier);
    for (struct late_row *row = late->rows; row < late->rows + count; row++) {
        struct ry_facility *facility = &order.config->facilities->of[row->lane];

        if (row->lane != RY_LANE_QUICK)
            ry_crew_add(&facility->crew, &row->task, ry_gate_width(&facility->gate));
    }
    return late;
}

bool ry_late_rows_are_done(struct ry_late_rows *late)
{
    pthread_mutex_lock(&late->lock);
    bool are_done = late->open_count == 0;

    pthread_mutex_unlock(&late->lock);
    return are_done;
}

static void await(struct ry_late_rows *late)
{
    pthread_mutex_lock(&late->lock);
    while (late->open_count)
        pthread_cond_wait(&late->finished, &late->lock);
    pthread_mutex_unlock(&late->lock);
}

bool ry_late_rows_collect(struct ry_late_rows *late, struct ry_scored_batch *scored,
                          struct ry_error *error)
{
    await(late);
    if (late->arena.failed)
        return ry_fail(error, "out of memory");
    for (size_t i = 0; i < late->count; i++)
        ry_scored_add(scored, late->order.batch, late->order.first + i, &late->rows[i].row,
                      late->rows[i].result);
    return ry_scored_is_whole(scored, error);
}

void ry_late_rows_cancel(struct ry_late_rows *late)
{
    if (late)
        late->is_cancelled = true;
}

void ry_late_rows_free(struct ry_late_rows *late)
{
    if (!late)
        return;
    ry_late_rows_cancel(late);
    await(late);
    ry_arena_free(&late->arena);
    free(late);
}
