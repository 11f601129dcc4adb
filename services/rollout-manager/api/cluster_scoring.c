#include "rollout-manager/api/cluster_scoring.h"

#include <stdlib.h>

struct scoring {
    struct ry_dispatcher *dispatcher;
    struct ry_submission job;
    struct ry_batch added; /* Since the last collect. */
    Ry__Scoring wanted;    /* The order's, with `options` in place of its own. */
    char *options[]; /* Borrowed: the service's routes, if it has any, and then the order's. */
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
    scoring->job.is_job = true;
    return scoring;
}

static bool add(void *state, uint64_t ticket, struct ry_str own, struct ry_blob *shared,
                struct ry_error *error)
{
    struct scoring *scoring = state;

    ry_batch_add_split(&scoring->added, own, shared, ticket);
    return !scoring->added.text.failed || ry_fail(error, "out of memory");
}

static bool collect(void *state, ry_result_taker *take, void *owner, struct ry_error *error)
{
    struct scoring *scoring = state;
    struct ry_dispatcher *dispatcher = scoring->dispatcher;

    if (scoring->added.text.failed ||
        (scoring->added.count && !ry_dispatcher_add(dispatcher, &scoring->job, &scoring->added)))
        return ry_fail(error, "out of memory");
    return ry_result_list_drain(ry_dispatcher_take_results(dispatcher, &scoring->job), take, owner,
                                error) &&
           (!ry_dispatcher_poll(dispatcher, &scoring->job, NULL).code ||
            ry_fail(error, "%s", scoring->job.refusal.message));
}

static double unattended_seconds(void *state)
{
    struct scoring *scoring = state;

    return ry_dispatcher_poll(scoring->dispatcher, &scoring->job, NULL).unattended_seconds;
}

static void close_scoring(void *state)
{
    struct scoring *scoring = state;

    ry_dispatcher_remove(scoring->dispatcher, &scoring->job);
    ry_submission_free(&scoring->job);
    ry_batch_free(&scoring->added);
    free(scoring);
}

struct ry_scoring_source ry_cluster_scoring(struct ry_score_routes *score_routes)
{
    return (struct ry_scoring_source){.open = open_scoring,
                                      .add = add,
                                      .collect = collect,
                                      .unattended_seconds = unattended_seconds,
                                      .close = close_scoring,
                                      .context = score_routes};
}
