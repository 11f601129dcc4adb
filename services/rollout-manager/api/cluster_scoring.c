#include "rollout-manager/api/cluster_scoring.h"

#include <stdlib.h>

struct scoring {
    struct ry_dispatcher *dispatcher;
    struct ry_submission job;
    Ry__Scoring wanted; /* The order's, with `options` in place of its own. */
    char *options[];    /* Borrowed: the service's routes, if it has any, and then the order's. */
};

static void *open_scoring(void *context, const struct ry_scoring_order *order,
                          struct ry_error *error)
{
    const struct ry_score_routes *score_routes = context;
    const char *routes = score_routes->routes_option;
    size_t own_count = order->scoring->n_options;
    struct scoring *scoring =
        ry_allocate(sizeof *scoring + (own_count + 1) * sizeof(char *), error);
    size_t count = 0;

    if (!scoring)
        return NULL;
    if (routes)
        scoring->options[count++] = (char *)routes;
    for (size_t i = 0; i < own_count; i++)
        scoring->options[count++] = order->scoring->options[i];
    scoring->wanted = *order->scoring;
    scoring->wanted.options = scoring->options;
    scoring->wanted.n_options = count;
    scoring->dispatcher = score_routes->dispatcher;
    ry_submission_init(&scoring->job, &scoring->wanted, order->name, order->wake, order->owner);
    return scoring;
}

static bool add(void *state, struct ry_batch *batch, struct ry_error *error)
{
    struct scoring *scoring = state;

    return ry_dispatcher_add(scoring->dispatcher, &scoring->job, batch) ||
           ry_fail(error, "out of memory");
}

static bool collect(void *state, struct ry_buffer *lines, struct ry_error *error)
{
    struct scoring *scoring = state;

    return !ry_dispatcher_poll(scoring->dispatcher, &scoring->job, lines).code ||
           ry_fail(error, "%s", scoring->job.refusal.message);
}

static void close_scoring(void *state)
{
    struct scoring *scoring = state;

    ry_dispatcher_remove(scoring->dispatcher, &scoring->job);
    ry_submission_free(&scoring->job);
    free(scoring);
}

struct ry_scoring_source ry_cluster_scoring(struct ry_score_routes *score_routes)
{
    return (struct ry_scoring_source){open_scoring, add, collect, close_scoring, score_routes};
}
