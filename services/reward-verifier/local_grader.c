#include "reward-verifier/local_grader.h"

#include <stdlib.h>

struct grader {
    struct ry_verifier_config config;
    struct ry_verifier *verifier;
    struct ry_arena row_arena;
};

static void close_grader(void *state)
{
    struct grader *grader = state;

    ry_verifier_free(grader->verifier);
    ry_arena_free(&grader->row_arena);
    free(grader);
}

static void *open_grader(const void *config, struct ry_error *error)
{
    struct grader *grader = ry_allocate(sizeof *grader, error);

    if (!grader)
        return NULL;
    grader->config = *(const struct ry_verifier_config *)config;
    grader->verifier = ry_verifier_new(config, error);
    if (grader->verifier)
        return grader;
    close_grader(grader);
    return NULL;
}

bool ry_local_grader_uses_options(void *state, size_t first, char *const *row_scorers, size_t count,
                                  struct ry_error *error)
{
    struct ry_verifier *verifier = ((struct grader *)state)->verifier;

    for (size_t i = 0; i < count; i++)
        if (!ry_verifier_expect(verifier, ry_str_of(row_scorers[i])))
            return true;
    return ry_verifier_uses_options(verifier, first, error);
}

/* Reading, scoring and writing together are more code than a core's instruction cache holds. So
 * each is done for a few rows at a time, which are few enough to stay in its data cache. */
enum { GROUP_ROWS = 32, GROUP_BYTES = 32 * 1024, GROUP_MEMORY = 256 * 1024 };

struct entry {
    struct ry_row row;
    struct ry_result result;
    const char *problem; /* Why the row cannot be read, or NULL. */
    enum ry_lane lane;
};

/* A walk over a batch. */
struct pass {
    struct grader *grader;
    const struct ry_batch *batch;
    unsigned deferred_lanes;
    bool stops_at_deferred_row;
    size_t next;
    struct ry_json_layouts layouts;
    struct entry group[GROUP_ROWS];
};

static size_t read_group(struct pass *pass)
{
    struct ry_arena *arena = &pass->grader->row_arena;
    size_t count = 0;

    for (size_t bytes = 0; count < ry_min(GROUP_ROWS, pass->batch->count - pass->next); count++) {
        struct entry *entry = &pass->group[count];
        struct ry_error problem;

        bytes += pass->batch->records[pass->next + count].size;
        if (count && bytes > GROUP_BYTES)
            break;
        entry->problem = ry_batch_row(pass->batch, pass->next + count, &pass->layouts, arena,
                                      &entry->row, &problem)
                             ? NULL
                             : ry_arena_format(arena, "%s", problem.message);
    }
    return count;
}

/* Tries each row as ry_verifier_try does, and returns how many. It stops early where scoring has
 * taken much memory, and the rest are read again. */
static size_t score_group(struct pass *pass, size_t count)
{
    struct grader *grader = pass->grader;

    for (size_t i = 0; i < count; i++) {
        struct entry *entry = &pass->group[i];

        entry->lane = RY_LANE_QUICK;
        if (entry->problem)
            entry->result = ry_verifier_refuse(grader->verifier, &entry->row, entry->problem);
        else
            entry->lane = ry_verifier_try(grader->verifier, &entry->row, pass->deferred_lanes,
                                          &grader->row_arena, &entry->result);
        if (grader->row_arena.reserved > GROUP_MEMORY || grader->row_arena.failed ||
            (entry->lane != RY_LANE_QUICK && pass->stops_at_deferred_row))
            return i + 1;
    }
    return count;
}

/* Adds the results of the quick rows to `scored`, and each row's lane to `lanes` if that is given.
 */
static void grade_rows(struct pass *pass, struct ry_scored_batch *scored, struct ry_buffer *lanes)
{
    for (bool is_stopped = false; !is_stopped && pass->next < pass->batch->count;) {
        size_t count = score_group(pass, read_group(pass));

        for (const struct entry *entry = pass->group; entry < pass->group + count; entry++) {
            is_stopped = entry->lane != RY_LANE_QUICK && pass->stops_at_deferred_row;
            if (entry->lane == RY_LANE_QUICK)
                ry_scored_add(scored, pass->batch, pass->next, &entry->row, entry->result);
            if (lanes)
                ry_buffer_append_char(lanes, (char)entry->lane);
            pass->next += !is_stopped;
        }
        ry_arena_reset(&pass->grader->row_arena);
    }
}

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

/* Adds the results of the rows from `first` on, which is a costly one. The facilities' thread pools
 * score the costly ones side by side, and the results are then taken in order. */
static bool score_rest(const struct grader *grader, const struct ry_batch *batch, size_t first,
                       struct ry_scored_batch *scored, struct ry_error *error)
{
    struct slow_rows slow = {.config = &grader->config,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .finished = PTHREAD_COND_INITIALIZER};
    struct ry_arena scratch = {0};
    size_t count = batch->count - first;
    struct slow_row *rows = ry_allocate(count * sizeof *rows, error);

    if (!rows)
        return false;
    for (size_t i = 0; i < count; i++) {
        rows[i] = (struct slow_row){.task.run = score_costly, .slow = &slow};
        try_row(&rows[i], grader->verifier, batch, first + i, &scratch);
    }
    ry_arena_free(&scratch);
    for (struct slow_row *row = rows; row < rows + count; row++)
        if (row->lane != RY_LANE_QUICK)
            ry_facilities_add_task(grader->config.facilities, row->lane, &row->task);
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

static bool score_batch(void *state, const struct ry_batch *batch, struct ry_scored_batch *scored,
                        struct ry_error *error)
{
    struct grader *grader = state;
    unsigned costly_lanes = grader->config.facilities ? grader->config.facilities->lanes : 0;
    struct pass pass = {grader, batch, costly_lanes, .stops_at_deferred_row = true};

    grade_rows(&pass, scored, NULL);
    return ry_scored_is_whole(scored, error) &&
           (pass.next == batch->count || score_rest(grader, batch, pass.next, scored, error));
}

bool ry_local_grader_sort(void *state, const struct ry_batch *batch, unsigned deferred_lanes,
                          struct ry_scored_batch *scored, struct ry_buffer *lanes,
                          struct ry_error *error)
{
    struct pass pass = {state, batch, deferred_lanes, .stops_at_deferred_row = false};

    grade_rows(&pass, scored, lanes);
    return lanes->failed ? ry_fail(error, "out of memory") : ry_scored_is_whole(scored, error);
}

bool ry_local_grader_abandon(void *state, const struct ry_batch *batch,
                             struct ry_scored_batch *scored, struct ry_error *error)
{
    struct grader *grader = state;

    for (size_t i = 0; i < batch->count; i++) {
        struct ry_row row;
        struct ry_error problem;
        struct ry_result result =
            ry_batch_row(batch, i, NULL, &grader->row_arena, &row, &problem)
                ? ry_result_error("every verifier that tried this row crashed or hung")
                : ry_verifier_refuse(grader->verifier, &row, problem.message);

        ry_scored_add(scored, batch, i, &row, result);
        ry_arena_reset(&grader->row_arena);
    }
    return ry_scored_is_whole(scored, error);
}

const struct ry_grader ry_local_grader = {open_grader, score_batch, close_grader};
