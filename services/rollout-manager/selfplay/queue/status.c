/* The queue's jobs as others see them. */
#include "rollout-manager/selfplay/queue/state.h"

#include "common/base/clock.h"
#include "common/json/json_dump.h"
#include "common/telemetry/metrics.h"
#include "rollout-manager/selfplay/run/game_schedule.h"

#include <math.h>

static enum ry_selfplay_state state_of(const struct ry_selfplay_queue *queue,
                                       const struct ry_queued_job *job)
{
    return queue->current == job ? RY_SELFPLAY_RUNNING : job->state;
}

static struct ry_selfplay_tally tally_of(const struct ry_selfplay_queue *queue,
                                         const struct ry_queued_job *job)
{
    uint64_t games = job->tally.games, samples = job->tally.samples;

    if (queue->current == job && queue->runner)
        return ry_runner_tally(queue->runner);
    return (struct ry_selfplay_tally){games, samples,
                                      ry_selfplay_progress(&job->identity.settings, games, samples),
                                      .positions_per_second = NAN, .seconds_left = NAN};
}

static json_t *status_of(const struct ry_selfplay_queue *queue, const struct ry_queued_job *job)
{
    enum ry_selfplay_state state = state_of(queue, job);
    struct ry_selfplay_tally tally = tally_of(queue, job);
    json_t *status = json_pack("{ss sf so}", "id", job->id, "created", job->created, "gpu",
                               ry_message_or_null(state == RY_SELFPLAY_RUNNING ? queue->gpu : ""));

    if (json_object_update_new(status, ry_selfplay_status(state, job->problem.message, &tally))) {
        json_decref(status);
        return NULL;
    }
    if (state == RY_SELFPLAY_QUEUED)
        json_object_set_new(status, "held_back",
                            json_string(queue->awaits_gpu ? "waiting for the manager's GPU"
                                                          : "waiting for its turn"));
    return status;
}

json_t *ry_selfplay_queue_status(struct ry_selfplay_queue *queue, const char *id, double seconds,
                                 enum ry_code *code, struct ry_error *error)
{
    struct timespec deadline = ry_timespec(ry_clock_seconds(CLOCK_REALTIME) + seconds);
    const struct ry_queued_job *job;

    pthread_mutex_lock(&queue->lock);
    for (bool may_wait = true;
         (job = ry_queue_find(queue, id, error)) && job->state == RY_SELFPLAY_QUEUED && may_wait;)
        may_wait = pthread_cond_timedwait(&queue->changed, &queue->lock, &deadline) == 0;
    json_t *status = job ? status_of(queue, job) : NULL;

    if (status)
        json_object_set_new(status, "settings", json_deep_copy(job->identity.settings.json));
    pthread_mutex_unlock(&queue->lock);
    *code = status ? RY_OK : job ? ry_refuse(error, RY_INTERNAL, "out of memory") : RY_ABSENT;
    return status;
}

json_t *ry_selfplay_queue_list(struct ry_selfplay_queue *queue)
{
    json_t *list = json_array();

    pthread_mutex_lock(&queue->lock);
    for (struct ry_link *at = queue->jobs.next; at != &queue->jobs; at = at->next)
        json_array_append_new(list, status_of(queue, RY_OWNER(at, struct ry_queued_job, link)));
    pthread_mutex_unlock(&queue->lock);
    return list;
}

json_t *ry_selfplay_queue_digest(struct ry_selfplay_queue *queue, size_t most)
{
    json_t *jobs = json_array();
    size_t count = 0;

    pthread_mutex_lock(&queue->lock);
    for (struct ry_link *at = queue->jobs.previous; at != &queue->jobs;
         at = at->previous, count++) {
        const struct ry_queued_job *job = RY_OWNER(at, struct ry_queued_job, link);

        if (count < most || job == queue->current)
            json_array_append_new(jobs, status_of(queue, job));
    }
    pthread_mutex_unlock(&queue->lock);
    return json_pack("{sI so}", "count", (json_int_t)count, "jobs", jobs);
}

enum ry_code ry_selfplay_queue_results(struct ry_selfplay_queue *queue, const char *id,
                                       struct ry_selfplay_results *results, struct ry_error *error)
{
    pthread_mutex_lock(&queue->lock);
    const struct ry_queued_job *job = ry_queue_find(queue, id, error);
    enum ry_code code = job ? RY_OK : RY_ABSENT;

    if (job && job->state == RY_SELFPLAY_DONE)
        *results = (struct ry_selfplay_results){ry_queued_job_directory(job), job->edition};
    else if (job)
        code = ry_refuse(error, RY_FAILED_PRECONDITION,
                         "the job %s has results only when it is done, and its state is %s", id,
                         ry_selfplay_state_name(state_of(queue, job)));
    pthread_mutex_unlock(&queue->lock);
    return code;
}

void ry_selfplay_queue_write_metrics(struct ry_selfplay_queue *queue, struct ry_buffer *out)
{
    size_t jobs[RY_SELFPLAY_STATE_COUNT] = {0};

    pthread_mutex_lock(&queue->lock);
    struct ry_selfplay_totals totals = queue->totals;

    for (struct ry_link *at = queue->jobs.next; at != &queue->jobs; at = at->next)
        jobs[state_of(queue, RY_OWNER(at, struct ry_queued_job, link))]++;
    if (queue->runner) {
        struct ry_selfplay_tally tally = ry_runner_tally(queue->runner);

        ry_selfplay_totals_add(&totals, &tally);
    }
    pthread_mutex_unlock(&queue->lock);
    ry_metric_heading(out, "selfplay_jobs", "Self-play jobs, by state.");
    for (enum ry_selfplay_state state = 0; state < RY_SELFPLAY_STATE_COUNT; state++)
        ry_metric_sample(out, "selfplay_jobs", "state", ry_selfplay_state_name(state),
                         (double)jobs[state]);
    ry_metric(out, "selfplay_games_total", "Games finished and on disk.", (double)totals.games);
    ry_metric(out, "selfplay_samples_total", "Samples in those games.", (double)totals.samples);
    ry_metric(out, "selfplay_simulations_total", "Simulations of the search.",
              (double)totals.simulations);
    ry_metric(out, "selfplay_positions_total", "Positions given to networks.",
              (double)totals.positions);
    ry_metric(out, "selfplay_batches_total", "Calls to networks.", (double)totals.batches);
}
