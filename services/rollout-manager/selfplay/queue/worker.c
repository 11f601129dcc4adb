/* The thread that plays the queue's jobs. */

#include "common/telemetry/metrics.h"
#include "rollout-manager/selfplay/queue/queue_state.h"

#include <sys/resource.h>
#include <unistd.h>

/* Self-play would take any CPU, and a trainer is waiting for the manager's other work. */
enum { NICENESS = 10 };

struct run {
    struct ry_selfplay_queue *queue;
    struct ry_queued_job *job;
    struct ry_queue_record record; /* The job's, as it is to be afterwards. */
    struct ry_resources resources;
    char gpu[RY_LONGEST_GPU_ID + 1];
    struct ry_job_identity identity;
    struct ry_runner *runner;
    struct ry_error problem;
};

struct ry_resources ry_queue_resources(const struct ry_selfplay_queue *queue,
                                       const struct ry_selfplay_settings *settings)
{
    size_t threads = settings->threads ? ry_min(settings->threads, queue->threads) : queue->threads;

    return (struct ry_resources){queue->root, .threads = (unsigned)threads, .memory = queue->memory,
                                 .governor = queue->governor};
}

void ry_queue_set_record(struct ry_queued_job *job, const struct ry_queue_record *record)
{
    job->record = *record;
    ry_job_publish(&job->job, record->state, record->problem.message);
    pthread_cond_broadcast(&job->job.table->changed);
}

static void add_totals(struct ry_selfplay_totals *totals, const struct ry_selfplay_tally *tally)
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

void ry_queue_hold(struct ry_queued_job *job)
{
    struct ry_selfplay_queue *queue = (struct ry_selfplay_queue *)job->job.table;

    pthread_mutex_lock(&queue->table.lock);
    queue->holds++;
    while (queue->current == job) {
        interrupt(queue);
        pthread_cond_wait(&queue->table.changed, &queue->table.lock);
    }
    pthread_mutex_unlock(&queue->table.lock);
}

void ry_queue_release(struct ry_queued_job *job)
{
    struct ry_selfplay_queue *queue = (struct ry_selfplay_queue *)job->job.table;

    pthread_mutex_lock(&queue->table.lock);
    queue->holds--;
    pthread_cond_broadcast(&queue->table.changed);
    pthread_mutex_unlock(&queue->table.lock);
}

static void log_warning(void *opaque, const char *text)
{
    const struct run *run = opaque;

    RY_LOG(run->queue->table.log, RY_WARNING, "self-play may be set up wrongly",
           ry_log_text("job", run->job->job.id), ry_log_text("reason", text));
}

/* The models are read anew, as their files may have changed in the meantime. */
static enum ry_job_state play(struct run *run)
{
    struct ry_selfplay_queue *queue = run->queue;
    struct ry_queue_record *record = &run->record;
    struct ry_runner_plan plan = {run->job->job.directory, &run->identity,      run->resources,
                                  record->replays_lost,    .warn = log_warning, .context = run};

    if (ry_job_identity_make(record->identity.settings.json, queue->root, &run->identity,
                             &run->problem) ||
        !ry_job_identity_agree(&record->identity, &run->identity, &run->problem) ||
        ry_runner_open(&plan, &run->runner, &run->problem))
        return RY_JOB_FAILED;
    pthread_mutex_lock(&queue->table.lock);
    queue->runner = run->runner;
    if (queue->is_interrupted)
        interrupt(queue);
    pthread_mutex_unlock(&queue->table.lock);
    enum ry_job_state outcome = ry_runner_run(run->runner, &run->problem);
    struct ry_selfplay_tally tally = ry_runner_tally(run->runner);

    pthread_mutex_lock(&queue->table.lock);
    run->job->record.games = record->games = tally.games;
    run->job->record.samples = record->samples = tally.samples;
    add_totals(&queue->totals, &tally);
    queue->runner = NULL;
    pthread_mutex_unlock(&queue->table.lock);
    return outcome;
}

/* A run that was interrupted leaves its job queued, for whoever did that to decide. */
static void conclude(struct run *run, enum ry_job_state outcome)
{
    struct ry_queue_record *record = &run->record;
    const struct ry_job *job = &run->job->job;
    struct ry_error error;

    if (outcome != RY_JOB_CANCELLED) {
        record->state = outcome;
        record->replays_lost = false;
    }
    if (outcome == RY_JOB_FAILED)
        record->problem = run->problem;
    RY_LOG(job->table->log, outcome == RY_JOB_FAILED ? RY_WARNING : RY_INFO, "self-play stopped",
           ry_log_text("job", job->id), ry_log_text("state", ry_job_state_name(record->state)),
           ry_log_number("games", (double)record->games),
           ry_log_text("reason", record->problem.message));
    if (!ry_queue_record_save(record, job->directory, &error))
        RY_LOG(job->table->log, RY_FAILURE, "a job's state cannot be saved",
               ry_log_text("job", job->id), ry_log_text("reason", error.message));
}

/* It lets go of the lock meanwhile. */
static void take_turn(struct ry_selfplay_queue *queue, struct ry_queued_job *job)
{
    struct run run = {queue, job, job->record,
                      .resources = ry_queue_resources(queue, &job->record.identity.settings)};

    memcpy(run.gpu, queue->gpu, sizeof run.gpu);
    run.resources.gpu = *run.gpu ? run.gpu : NULL;
    queue->current = job;
    queue->is_interrupted = false;
    ry_job_publish(&job->job, RY_JOB_RUNNING, "");
    pthread_mutex_unlock(&queue->table.lock);
    RY_LOG(queue->table.log, RY_INFO, "self-play started", ry_log_text("job", job->job.id),
           ry_log_number("threads", run.resources.threads), ry_log_text("gpu", run.gpu));
    enum ry_job_state outcome = play(&run);

    ry_runner_close(run.runner);
    ry_job_identity_free(&run.identity);
    ry_governor_pace(queue->governor);
    conclude(&run, outcome);
    pthread_mutex_lock(&queue->table.lock);
    job->edition = ++queue->editions;
    queue->current = NULL;
    ry_queue_set_record(job, &run.record);
}

/* An unread job may be ahead of the others. */
static struct ry_queued_job *next_job(struct ry_selfplay_queue *queue)
{
    struct ry_queued_job *next = NULL;

    if (!queue->threads || queue->awaits_gpu || queue->holds || queue->table.unread_count)
        return NULL;
    for (struct ry_job *at = queue->table.jobs; at; at = at->hh.next) {
        struct ry_queued_job *job = (struct ry_queued_job *)at;

        if (at->presence == RY_JOB_LISTED && at->state == RY_JOB_QUEUED &&
            (!next || job->record.queued_at < next->record.queued_at))
            next = job;
    }
    return next;
}

void *ry_queue_work(void *opaque)
{
    struct ry_selfplay_queue *queue = opaque;

    /* On Linux this is for one thread, and those that it starts. */
    setpriority(PRIO_PROCESS, (id_t)gettid(), getpriority(PRIO_PROCESS, 0) + NICENESS);
    pthread_mutex_lock(&queue->table.lock);
    while (!queue->table.is_closing) {
        struct ry_queued_job *job = next_job(queue);

        if (job)
            take_turn(queue, job);
        else
            pthread_cond_wait(&queue->table.changed, &queue->table.lock);
    }
    pthread_mutex_unlock(&queue->table.lock);
    return NULL;
}

void ry_queue_stop(struct ry_job_table *table)
{
    struct ry_selfplay_queue *queue = (struct ry_selfplay_queue *)table;

    pthread_mutex_lock(&table->lock);
    interrupt(queue);
    pthread_cond_broadcast(&table->changed);
    pthread_mutex_unlock(&table->lock);
    pthread_join(queue->worker, NULL);
}

void ry_selfplay_queue_assign(struct ry_job_table *table, struct ry_selfplay_quota quota)
{
    struct ry_selfplay_queue *queue = (struct ry_selfplay_queue *)table;
    const char *gpu = quota.gpu ? quota.gpu : "";

    pthread_mutex_lock(&table->lock);
    if (strncmp(gpu, queue->gpu, RY_LONGEST_GPU_ID) != 0)
        interrupt(queue);
    snprintf(queue->gpu, sizeof queue->gpu, "%s", gpu);
    queue->awaits_gpu = quota.awaits_gpu;
    queue->threads = (unsigned)ry_max(1, quota.threads);
    queue->memory = quota.memory;
    pthread_cond_broadcast(&table->changed);
    pthread_mutex_unlock(&table->lock);
}

void ry_selfplay_queue_write_metrics(struct ry_job_table *table, struct ry_buffer *out)
{
    struct ry_selfplay_queue *queue = (struct ry_selfplay_queue *)table;

    pthread_mutex_lock(&table->lock);
    struct ry_selfplay_totals totals = queue->totals;

    if (queue->runner) {
        struct ry_selfplay_tally tally = ry_runner_tally(queue->runner);

        add_totals(&totals, &tally);
    }
    ry_metric_heading(out, "selfplay_jobs", "Self-play jobs, by state.");
    for (enum ry_job_state state = 0; state < RY_JOB_STATE_COUNT; state++)
        ry_metric_sample(out, "selfplay_jobs", "state", ry_job_state_name(state),
                         (double)ry_job_count(table, state));
    pthread_mutex_unlock(&table->lock);
    ry_metric(out, "selfplay_games_total", "Games finished and on disk.", (double)totals.games);
    ry_metric(out, "selfplay_samples_total", "Samples in those games.", (double)totals.samples);
    ry_metric(out, "selfplay_simulations_total", "Simulations of the search.",
              (double)totals.simulations);
    ry_metric(out, "selfplay_positions_total", "Positions given to networks.",
              (double)totals.positions);
    ry_metric(out, "selfplay_batches_total", "Calls to networks.", (double)totals.batches);
}
