#include "clients/cli/cluster/rollout/local_scoring.h"

#include "common/rpc/message.h"
#include "reward-verifier/local_grader.h"

#include <stdlib.h>

/* The last of the job and its costly rows frees it. */
struct scoring {
    atomic_size_t references;
    struct ry_verifier_config config;
    struct ry_arena config_texts;
    void *grader; /* For the job's thread. */

    pthread_mutex_t lock;
    struct ry_scoring_order order; /* Void after the close. */
    struct ry_result_list results;
    atomic_bool is_closed;
};

/* Its parts are joined only while it is scored. */
struct costly_row {
    struct ry_task task;
    struct scoring *scoring;
    uint64_t ticket;
    struct ry_blob *shared;
    size_t own_size;
    char own[];
};

static void release(struct scoring *scoring)
{
    if (--scoring->references)
        return;
    ry_arena_free(&scoring->results.arena);
    ry_arena_free(&scoring->config_texts);
    free(scoring);
}

static void *open_scoring(void *facilities, const struct ry_scoring_order *order,
                          struct ry_error *error)
{
    struct scoring *scoring = ry_allocate(sizeof *scoring, error);

    if (!scoring)
        return NULL;
    *scoring =
        (struct scoring){.references = 1, .lock = PTHREAD_MUTEX_INITIALIZER, .order = *order};
    const Ry__Scoring *kept = ry_message_copy_to(&order->scoring->base, &scoring->config_texts);

    if (kept) {
        scoring->config = (struct ry_verifier_config){
            .scorer = *kept->scorer ? kept->scorer : NULL,
            .options = {.items = (const char *const *)kept->options, .count = kept->n_options},
            .facilities = facilities};
        if ((scoring->grader = ry_local_grader.open(&scoring->config, error)))
            return scoring;
    } else {
        ry_fail(error, "out of memory");
    }
    release(scoring);
    return NULL;
}

static void keep_result(void *state, uint64_t ticket, const struct ry_result *result)
{
    struct scoring *scoring = state;

    pthread_mutex_lock(&scoring->lock);
    ry_result_list_add(&scoring->results, ticket, *result);
    if (!scoring->is_closed && scoring->results.count <= 1)
        scoring->order.wake(scoring->order.owner);
    pthread_mutex_unlock(&scoring->lock);
}

/* Keeps the row's result, unless it needs one of `deferred_lanes`. Then it returns that lane. */
static enum ry_lane score(struct scoring *scoring, void *grader, unsigned deferred_lanes,
                          uint64_t ticket, struct ry_str own, const struct ry_blob *shared)
{
    struct ry_scored_batch scored = {.take = keep_result, .owner = scoring};
    struct ry_result failure = ry_result_error("out of memory");
    struct ry_batch batch = {0};
    struct ry_buffer lanes = {0};
    enum ry_lane lane = RY_LANE_QUICK;
    struct ry_error error;

    ry_batch_add_joined(&batch, own, ry_blob_text(shared), (struct ry_record){.line = ticket});
    if (grader && !batch.text.failed &&
        ry_local_grader_sort(grader, &batch, deferred_lanes, &scored, &lanes, &error))
        lane = (enum ry_lane)lanes.data[0];
    else if (!scored.count)
        keep_result(scoring, ticket, &failure);
    ry_buffer_free(&lanes);
    ry_scored_free(&scored);
    ry_batch_free(&batch);
    return lane;
}

/* Opening a grader takes microseconds, and these rows take milliseconds. */
static void score_costly(struct ry_task *task)
{
    struct costly_row *row = RY_OWNER(task, struct costly_row, task);
    struct scoring *scoring = row->scoring;

    if (!scoring->is_closed) {
        struct ry_error ignored;
        void *grader = ry_local_grader.open(&scoring->config, &ignored);

        score(scoring, grader, 0, row->ticket, (struct ry_str){row->own, row->own_size},
              row->shared);
        if (grader)
            ry_local_grader.close(grader);
    }
    ry_blob_release(row->shared);
    free(row);
    release(scoring);
}

static bool add(void *state, uint64_t ticket, struct ry_str own, struct ry_blob *shared,
                struct ry_error *error)
{
    struct scoring *scoring = state;
    struct ry_facilities *facilities = scoring->config.facilities;
    enum ry_lane lane =
        score(scoring, scoring->grader, facilities ? facilities->lanes : 0, ticket, own, shared);

    if (!facilities || lane == RY_LANE_QUICK)
        return true;
    struct costly_row *row = ry_allocate(sizeof *row + own.size, error);

    if (!row)
        return false;
    *row = (struct costly_row){.task.run = score_costly,
                               .scoring = scoring,
                               .ticket = ticket,
                               .shared = ry_blob_retain(shared),
                               .own_size = own.size};
    memcpy(row->own, own.data, own.size);
    scoring->references++;
    ry_facilities_add_task(facilities, lane, &row->task);
    return true;
}

static bool collect(void *state, ry_result_taker *take, void *owner, struct ry_error *error)
{
    struct scoring *scoring = state;

    pthread_mutex_lock(&scoring->lock);
    struct ry_result_list results = scoring->results;

    scoring->results = (struct ry_result_list){0};
    pthread_mutex_unlock(&scoring->lock);
    return ry_result_list_drain(results, take, owner, error);
}

/* This process is the verifier. */
static double unattended_seconds(void *state)
{
    (void)state;
    return 0;
}

static void close_scoring(void *state)
{
    struct scoring *scoring = state;

    pthread_mutex_lock(&scoring->lock);
    scoring->is_closed = true;
    pthread_mutex_unlock(&scoring->lock);
    ry_local_grader.close(scoring->grader);
    release(scoring);
}

struct ry_scoring_source ry_local_scoring(struct ry_facilities *facilities)
{
    return (struct ry_scoring_source){.open = open_scoring,
                                      .add = add,
                                      .collect = collect,
                                      .unattended_seconds = unattended_seconds,
                                      .close = close_scoring,
                                      .context = facilities};
}
