/* The thread that plays the queue's jobs. */
#include "rollout-manager/selfplay/queue/state.h"

#include "common/base/thread.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* Self-play would take any CPU, and a trainer is waiting for the manager's other work. */
enum { NICENESS = 10 };

struct run {
    struct ry_selfplay_queue *queue;
    struct ry_queued_job *job;
    struct ry_resources resources;
    char gpu[RY_LONGEST_GPU_ID + 1];
    struct ry_job_identity identity;
    struct ry_runner *runner;
    struct ry_error problem;
};

struct ry_resources ry_queue_resources(const struct ry_selfplay_queue *queue,
                                       const struct ry_selfplay_settings *settings,
                                       const char *root)
{
    size_t threads = settings->threads ? ry_min(settings->threads, queue->threads) : queue->threads;

    return (struct ry_resources){root, .threads = (unsigned)threads, .memory = queue->memory,
                                 .governor = queue->governor};
}

void ry_selfplay_totals_add(struct ry_selfplay_totals *totals,
                            const struct ry_selfplay_tally *tally)
{
    totals->games += tally->new_games;
    totals->samples += tally->new_samples;
    totals->simulations += tally->counts.simulations;
    totals->positions += tally->counts.positions;
    totals->batches += tally->counts.batches;
}

static void interrupt(struct ry_selfplay_queue *queue)
{
    queue->is_interrupted = true;
    if (queue->runner)
        ry_runner_stop(queue->runner);
}

void ry_queue_halt(struct ry_selfplay_queue *queue, const struct ry_queued_job *job)
{
    if (queue->current != job)
        return;
    queue->is_held = true;
    interrupt(queue);
    while (queue->current)
        pthread_cond_wait(&queue->changed, &queue->lock);
    queue->is_held = false;
    pthread_cond_broadcast(&queue->changed);
}

static void log_warning(void *opaque, const char *text)
{
    const struct run *run = opaque;

    RY_LOG(run->queue->log, RY_WARNING, "self-play may be set up wrongly",
           ry_log_text("job", run->job->id), ry_log_text("reason", text));
}

/* Without the lock. The models are read anew, as their files may have changed in the meantime. */
static enum ry_selfplay_state play(struct run *run)
{
    struct ry_selfplay_queue *queue = run->queue;
    const struct ry_queued_job *job = run->job;
    struct ry_path directory = ry_queued_job_directory(job);
    struct ry_runner_plan plan = {directory.text,    &run->identity,      run->resources,
                                  job->replays_lost, .warn = log_warning, .context = run};

    if (ry_job_identity_make(job->identity.settings.json, job->root, &run->identity,
                             &run->problem) ||
        !ry_job_identity_agree(&job->identity, &run->identity, &run->problem) ||
        ry_runner_open(&plan, &run->runner, &run->problem))
        return RY_SELFPLAY_FAILED;
    pthread_mutex_lock(&queue->lock);
    queue->runner = run->runner;
    if (queue->is_interrupted)
        interrupt(queue);
    pthread_mutex_unlock(&queue->lock);
    enum ry_selfplay_state outcome = ry_runner_run(run->runner, &run->problem);

    pthread_mutex_lock(&queue->lock);
    run->job->tally = ry_runner_tally(run->runner);
    ry_selfplay_totals_add(&queue->totals, &job->tally);
    queue->runner = NULL;
    pthread_mutex_unlock(&queue->lock);
    return outcome;
}

/* A run that was interrupted leaves its job queued, for whoever did that to decide. */
static void conclude(struct run *run, enum ry_selfplay_state outcome)
{
    struct ry_queued_job *job = run->job;
    struct ry_error error;

    if (outcome != RY_SELFPLAY_CANCELLED) {
        job->state = outcome;
        job->replays_lost = false;
        job->edition = ++run->queue->editions;
    }
    if (outcome == RY_SELFPLAY_FAILED)
        job->problem = run->problem;
    RY_LOG(run->queue->log, outcome == RY_SELFPLAY_FAILED ? RY_WARNING : RY_INFO,
           "self-play stopped", ry_log_text("job", job->id),
           ry_log_text("state", ry_selfplay_state_name(job->state)),
           ry_log_number("games", (double)job->tally.games),
           ry_log_text("reason", job->problem.message));
    if (!ry_queued_job_save(job, &error))
        RY_LOG(run->queue->log, RY_FAILURE, "a job's state cannot be saved",
               ry_log_text("job", job->id), ry_log_text("reason", error.message));
}

static void take_turn(struct ry_selfplay_queue *queue, struct ry_queued_job *job)
{
    struct run run = {queue, job,
                      .resources = ry_queue_resources(queue, &job->identity.settings, job->root)};

    memcpy(run.gpu, queue->gpu, sizeof run.gpu);
    run.resources.gpu = *run.gpu ? run.gpu : NULL;
    queue->current = job;
    queue->is_interrupted = false;
    pthread_mutex_unlock(&queue->lock);
    RY_LOG(queue->log, RY_INFO, "self-play started", ry_log_text("job", job->id),
           ry_log_number("threads", run.resources.threads), ry_log_text("gpu", run.gpu));
    enum ry_selfplay_state outcome = play(&run);

    ry_runner_close(run.runner);
    ry_job_identity_free(&run.identity);
    ry_governor_pace(queue->governor);
    pthread_mutex_lock(&queue->lock);
    conclude(&run, outcome);
    queue->current = NULL;
    pthread_cond_broadcast(&queue->changed);
}

static struct ry_queued_job *next_job(struct ry_selfplay_queue *queue)
{
    struct ry_queued_job *next = NULL;

    if (!queue->threads || queue->awaits_gpu || queue->is_held)
        return NULL;
    for (struct ry_link *at = queue->jobs.next; at != &queue->jobs; at = at->next) {
        struct ry_queued_job *job = RY_OWNER(at, struct ry_queued_job, link);

        if (job->state == RY_SELFPLAY_QUEUED && (!next || job->queued_at < next->queued_at))
            next = job;
    }
    return next;
}

static void *work(void *opaque)
{
    struct ry_selfplay_queue *queue = opaque;

    /* On Linux this is for one thread, and those that it starts. */
    setpriority(PRIO_PROCESS, (id_t)gettid(), getpriority(PRIO_PROCESS, 0) + NICENESS);
    pthread_mutex_lock(&queue->lock);
    while (!queue->is_stopping) {
        struct ry_queued_job *job = next_job(queue);

        if (job)
            take_turn(queue, job);
        else
            pthread_cond_wait(&queue->changed, &queue->lock);
    }
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

struct ry_selfplay_queue *ry_selfplay_queue_start(const struct ry_log *log,
                                                  struct ry_governor *governor,
                                                  struct ry_error *error)
{
    struct ry_selfplay_queue *queue = ry_allocate(sizeof *queue, error);

    if (!queue)
        return NULL;
    queue->log = log;
    queue->governor = governor;
    pthread_mutex_init(&queue->trial_lock, NULL);
    pthread_mutex_init(&queue->control_lock, NULL);
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->changed, NULL);
    ry_link_init(&queue->jobs);
    if (ry_thread_start(&queue->worker, work, queue, error))
        return queue;
    free(queue);
    return NULL;
}

void ry_selfplay_queue_assign(struct ry_selfplay_queue *queue, struct ry_selfplay_quota quota)
{
    const char *gpu = quota.gpu ? quota.gpu : "";

    pthread_mutex_lock(&queue->lock);
    if (strncmp(gpu, queue->gpu, RY_LONGEST_GPU_ID) != 0)
        interrupt(queue);
    snprintf(queue->gpu, sizeof queue->gpu, "%s", gpu);
    queue->awaits_gpu = quota.awaits_gpu;
    queue->threads = (unsigned)ry_max(1, quota.threads);
    queue->memory = quota.memory;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
}

void ry_selfplay_queue_stop(struct ry_selfplay_queue *queue)
{
    if (!queue)
        return;
    pthread_mutex_lock(&queue->lock);
    queue->is_stopping = true;
    interrupt(queue);
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    pthread_join(queue->worker, NULL);
    for (struct ry_link *link; (link = ry_list_take(&queue->jobs));)
        ry_queued_job_free(RY_OWNER(link, struct ry_queued_job, link));
    free(queue);
}
