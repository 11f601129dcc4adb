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

/* As ry_verifier_try. */
static enum ry_lane grade_row(struct grader *grader, const struct ry_batch *batch, size_t index,
                              struct ry_json_layouts *layouts, unsigned deferred_lanes,
                              bool is_abandoned, struct ry_scored_batch *scored)
{
    struct ry_row row;
    struct ry_error problem;
    struct ry_result result;
    enum ry_lane lane = RY_LANE_QUICK;

    if (!ry_batch_row(batch, index, layouts, &grader->row_arena, &row, &problem))
        result = ry_verifier_refuse(grader->verifier, &row, problem.message);
    else if (is_abandoned)
        result = ry_verifier_abandon(grader->verifier, &row);
    else
        lane = ry_verifier_try(grader->verifier, &row, deferred_lanes, &grader->row_arena, &result);
    if (lane == RY_LANE_QUICK)
        ry_scored_add(scored, batch, index, &row, result);
    ry_arena_reset(&grader->row_arena);
    return lane;
}

bool ry_local_grader_begin(void *state, const struct ry_batch *batch, void (*wake)(void *owner),
                           void *owner, struct ry_scored_batch *scored, struct ry_late_rows **late,
                           struct ry_error *error)
{
    struct grader *grader = state;
    unsigned costly_lanes = grader->config.facilities ? grader->config.facilities->lanes : 0;
    struct ry_late_order order = {&grader->config, batch, 0, wake, owner};
    struct ry_json_layouts layouts = {0};

    *late = NULL;
    while (order.first < batch->count && grade_row(grader, batch, order.first, &layouts,
                                                   costly_lanes, false, scored) == RY_LANE_QUICK)
        order.first++;
    return ry_scored_is_whole(scored, error) &&
           (order.first == batch->count ||
            (*late = ry_late_rows_start(order, grader->verifier, error)));
}

static bool score_batch(void *state, const struct ry_batch *batch, struct ry_scored_batch *scored,
                        struct ry_error *error)
{
    struct ry_late_rows *late;
    bool is_scored = ry_local_grader_begin(state, batch, NULL, NULL, scored, &late, error) &&
                     (!late || ry_late_rows_collect(late, scored, error));

    ry_late_rows_free(late);
    return is_scored;
}

bool ry_local_grader_sort(void *state, const struct ry_batch *batch, unsigned deferred_lanes,
                          struct ry_scored_batch *scored, struct ry_buffer *lanes,
                          struct ry_error *error)
{
    struct ry_json_layouts layouts = {0};

    for (size_t i = 0; i < batch->count; i++)
        ry_buffer_append_char(
            lanes, (char)grade_row(state, batch, i, &layouts, deferred_lanes, false, scored));
    return lanes->failed ? ry_fail(error, "out of memory") : ry_scored_is_whole(scored, error);
}

bool ry_local_grader_abandon(void *state, const struct ry_batch *batch,
                             struct ry_scored_batch *scored, struct ry_error *error)
{
    for (size_t i = 0; i < batch->count; i++)
        grade_row(state, batch, i, NULL, 0, true, scored);
    return ry_scored_is_whole(scored, error);
}

const struct ry_grader ry_local_grader = {open_grader, score_batch, close_grader};
