#include "clients/cli/cluster/rollout/local_scoring.h"

#include "reward-verifier/local_grader.h"

#include <stdlib.h>

/* A batch whose results have not been collected. */
struct pending {
    struct pending *next;
    struct ry_batch batch;
    struct ry_scored_batch scored;
    struct ry_slow_rows *slow; /* NULL if every row was quick. */
};

struct scoring {
    struct ry_scoring_order order;
    void *grader;
    struct pending *first;
    struct pending **end;
};

static void *open_scoring(void *facilities, const struct ry_scoring_order *order,
                          struct ry_error *error)
{
    struct ry_verifier_config config = {
        order->scoring->scorer,
        {(const char *const *)order->scoring->options, order->scoring->n_options},
        facilities};
    struct scoring *scoring = ry_allocate(sizeof *scoring, error);

    if (!scoring)
        return NULL;
    *scoring =
        (struct scoring){*order, ry_local_grader.open(&config, error), NULL, &scoring->first};
    if (scoring->grader)
        return scoring;
    free(scoring);
    return NULL;
}

static bool add(void *state, struct ry_batch *batch, struct ry_error *error)
{
    struct scoring *scoring = state;
    struct pending *pending = ry_allocate(sizeof *pending, error);

    if (!pending)
        return false;
    pending->batch = *batch;
    *batch = (struct ry_batch){0};
    *scoring->end = pending;
    scoring->end = &pending->next;
    return ry_local_grader_begin(scoring->grader, &pending->batch, scoring->order.wake,
                                 scoring->order.owner, &pending->scored, &pending->slow, error);
}

static void drop_first(struct scoring *scoring)
{
    struct pending *pending = scoring->first;

    scoring->first = pending->next;
    if (!scoring->first)
        scoring->end = &scoring->first;
    ry_slow_rows_free(pending->slow);
    ry_scored_free(&pending->scored);
    ry_batch_free(&pending->batch);
    free(pending);
}

static bool collect(void *state, struct ry_buffer *lines, struct ry_error *error)
{
    struct scoring *scoring = state;
    struct pending *pending;

    while ((pending = scoring->first) && (!pending->slow || ry_slow_rows_are_done(pending->slow))) {
        if (pending->slow && !ry_slow_rows_collect(pending->slow, &pending->scored, error))
            return false;
        ry_buffer_append(lines, ry_buffer_text(&pending->scored.json_lines));
        drop_first(scoring);
    }
    return true;
}

static void close_scoring(void *state)
{
    struct scoring *scoring = state;

    for (struct pending *pending = scoring->first; pending; pending = pending->next)
        ry_slow_rows_cancel(pending->slow);
    while (scoring->first)
        drop_first(scoring);
    ry_local_grader.close(scoring->grader);
    free(scoring);
}

struct ry_scoring_source ry_local_scoring(struct ry_facilities *facilities)
{
    return (struct ry_scoring_source){open_scoring, add, collect, close_scoring, facilities};
}
