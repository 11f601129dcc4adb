#include "clients/cli/cluster/rollout/local_scoring.h"

#include "reward-verifier/local_grader.h"

#include <stdlib.h>

struct scoring {
    void *grader;
    struct ry_scored_batch scored;
};

static void *open_scoring(void *context, const struct ry_scoring_order *order,
                          struct ry_error *error)
{
    struct ry_verifier_config config = {
        order->scoring->scorer,
        {(const char *const *)order->scoring->options, order->scoring->n_options},
        NULL};
    struct scoring *scoring = ry_allocate(sizeof *scoring, error);

    (void)context;
    if (scoring && (scoring->grader = ry_local_grader.open(&config, error)))
        return scoring;
    free(scoring);
    return NULL;
}

static bool add(void *state, struct ry_batch *batch, struct ry_error *error)
{
    struct scoring *scoring = state;

    return ry_local_grader.score(scoring->grader, batch, &scoring->scored, error);
}

static bool collect(void *state, struct ry_buffer *lines, struct ry_error *error)
{
    struct scoring *scoring = state;

    (void)error;
    ry_buffer_append(lines, ry_buffer_text(&scoring->scored.json_lines));
    ry_scored_reset(&scoring->scored);
    return true;
}

static void close_scoring(void *state)
{
    struct scoring *scoring = state;

    ry_local_grader.close(scoring->grader);
    ry_scored_free(&scoring->scored);
    free(scoring);
}

const struct ry_scoring_source ry_local_scoring = {open_scoring, add, collect, close_scoring, NULL};
