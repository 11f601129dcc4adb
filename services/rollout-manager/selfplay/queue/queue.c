/* Adding jobs to the queue, and what can be asked of one that is there. */

#include "common/base/clock.h"
#include "common/json/json_dump.h"
#include "rollout-manager/jobs/job_file.h"
#include "rollout-manager/selfplay/queue/queue_state.h"
#include "rollout-manager/selfplay/run/game_schedule.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_QUEUED = 64 };

/* It shares the identity. */
static struct ry_queue_record record_of(struct ry_queued_job *job)
{
    pthread_mutex_lock(&job->job.table->lock);
    struct ry_queue_record record = job->record;

    pthread_mutex_unlock(&job->job.table->lock);
    return record;
}

/* A job that is not listed yet is then. */
static void set_record(struct ry_queued_job *job, const struct ry_queue_record *record)
{
    pthread_mutex_lock(&job->job.table->lock);
    if (job->job.presence != RY_JOB_LISTED)
        ry_job_list(&job->job, record->created);
    ry_queue_set_record(job, record);
    pthread_mutex_unlock(&job->job.table->lock);
}

/* Makes it the job's, if it can be saved. One that is to be `queued` goes to the end of the line.
 */
static enum ry_code change(struct ry_queued_job *job, struct ry_queue_record *record, bool queues,
                           struct ry_error *error)
{
    struct ry_job_table *table = job->job.table;

    if (queues && record->state != RY_JOB_QUEUED) {
        pthread_mutex_lock(&table->lock);
        size_t unfinished =
            ry_job_count(table, RY_JOB_QUEUED) + ry_job_count(table, RY_JOB_RUNNING);

        pthread_mutex_unlock(&table->lock);
        if (unfinished >= MOST_QUEUED)
            return ry_refuse(error, RY_RESOURCE_EXHAUSTED,
                             "%d self-play jobs are unfinished; wait for one, or cancel it",
                             MOST_QUEUED);
        record->state = RY_JOB_QUEUED;
        record->queued_at = ry_clock_seconds(CLOCK_REALTIME);
        *record->problem.message = '\0';
    }
    if (!ry_queue_record_save(record, job->job.directory, error))
        return RY_INTERNAL;
    set_record(job, record);
    return RY_OK;
}

/* On success it takes `identity`, and leaves it empty. */
static enum ry_code add(struct ry_queued_job *job, struct ry_job_identity *identity,
                        struct ry_error *error)
{
    if (ry_directory_has(job->job.directory, RY_JOURNAL_FILE))
        return ry_refuse(error, RY_ALREADY_EXISTS, "a job \"%s\" is on disk, but cannot be opened",
                         job->job.id);
    if (!ry_job_identity_settle_seed(identity, NULL, error))
        return RY_INTERNAL;
    struct ry_queue_record record = {*identity, .created = ry_clock_seconds(CLOCK_REALTIME)};
    enum ry_code code = change(job, &record, true, error);

    if (!code) {
        *identity = (struct ry_job_identity){0};
        ry_sync_directory(ry_path_in(job->job.directory, "..").text);
    }
    return code;
}

static bool check_amendment(const struct ry_queue_record *record,
                            const struct ry_job_identity *identity, struct ry_error *error)
{
    size_t games = record->identity.settings.games;

    if (record->state == RY_JOB_FAILED && !record->games)
        return true;
    return ry_job_identity_agree(&record->identity, identity, error) &&
           (identity->settings.games >= games ||
            ry_fail(error, "`games` was %zu, and may grow but not fall to %zu", games,
                    identity->settings.games));
}

/* On success it exchanges `identity` for the old one. */
static enum ry_code amend(struct ry_queued_job *job, struct ry_job_identity *identity,
                          struct ry_error *error)
{
    struct ry_queue_record record = record_of(job);
    struct ry_job_identity old = record.identity;

    if (!ry_job_identity_settle_seed(identity, &old, error))
        return RY_INTERNAL;
    if (!check_amendment(&record, identity, error))
        return RY_ALREADY_EXISTS;
    if (json_equal(old.settings.json, identity->settings.json) &&
        json_equal(old.fingerprints, identity->fingerprints))
        return RY_OK;
    ry_queue_hold(job);
    record = job->record;
    record.identity = *identity;
    bool has_more = identity->settings.games > old.settings.games ||
                    identity->settings.chunks > old.settings.chunks;
    enum ry_code code = change(job, &record, record.state == RY_JOB_DONE && has_more, error);

    if (!code)
        *identity = old;
    ry_queue_release(job);
    return code;
}

/* On the CPU, as the GPU may be full with the job that is running. */
static enum ry_code try_networks(struct ry_selfplay_queue *queue,
                                 const struct ry_selfplay_settings *settings,
                                 struct ry_error *error)
{
    struct ry_players players = {0};

    pthread_mutex_lock(&queue->table.lock);
    struct ry_resources resources = ry_queue_resources(queue, settings);

    pthread_mutex_unlock(&queue->table.lock);
    pthread_mutex_lock(&queue->trial_lock);
    bool works = ry_players_open(&players, settings, &resources, error);

    ry_players_close(&players);
    pthread_mutex_unlock(&queue->trial_lock);
    return works ? RY_OK : RY_FAILED_PRECONDITION;
}

enum ry_code ry_selfplay_queue_submit(struct ry_job_table *table, const char *id,
                                      const char *directory, json_t *settings,
                                      struct ry_error *error)
{
    struct ry_selfplay_queue *queue = (struct ry_selfplay_queue *)table;
    struct ry_job_identity identity;
    struct ry_job *job;
    enum ry_code code = ry_job_identity_make(settings, queue->root, &identity, error);

    if (!code && identity.settings.gpu)
        code = ry_refuse(error, RY_INVALID_ARGUMENT,
                         "a request cannot choose a `gpu`: a manager uses the one of its quota");
    if (!code && !(code = try_networks(queue, &identity.settings, error)) &&
        !(code = ry_job_enter(table, id, directory, &job, error)))
        code = ry_job_leave(job, (job->presence == RY_JOB_LISTED ? amend : add)(
                                     (struct ry_queued_job *)job, &identity, error));
    ry_job_identity_free(&identity);
    return code;
}

static enum ry_code load(struct ry_job *job, struct ry_error *error)
{
    struct ry_queue_record record = {0};
    enum ry_code code = ry_queue_record_load(&record, job->directory, error);

    if (!code)
        set_record((struct ry_queued_job *)job, &record);
    return code;
}

static enum ry_code cancel(struct ry_job *base, struct ry_error *error)
{
    struct ry_queued_job *job = (struct ry_queued_job *)base;
    bool is_saved = true;

    ry_queue_hold(job);
    struct ry_queue_record record = job->record;

    /* It stops even if that cannot be saved, as on a full disk. */
    if (record.state == RY_JOB_QUEUED) {
        record.state = RY_JOB_CANCELLED;
        is_saved = ry_queue_record_save(&record, base->directory, error);
        set_record(job, &record);
    }
    ry_queue_release(job);
    return is_saved ? RY_OK : RY_INTERNAL;
}

static enum ry_code resume(struct ry_job *base, bool replays_lost, struct ry_error *error)
{
    struct ry_queued_job *job = (struct ry_queued_job *)base;
    struct ry_queue_record record = record_of(job);

    if (!replays_lost && (record.state == RY_JOB_QUEUED || record.state == RY_JOB_DONE))
        return RY_OK;
    ry_queue_hold(job);
    record = job->record;
    record.replays_lost = replays_lost;
    enum ry_code code = change(job, &record, true, error);

    ry_queue_release(job);
    return code;
}

static json_t *status_of(const struct ry_job *job, enum ry_job_detail detail)
{
    const struct ry_selfplay_queue *queue = (const struct ry_selfplay_queue *)job->table;
    const struct ry_queue_record *record = &((const struct ry_queued_job *)job)->record;
    const struct ry_selfplay_settings *settings = &record->identity.settings;
    bool is_running = job->state == RY_JOB_RUNNING;
    struct ry_selfplay_tally tally = {
        record->games, record->samples,
        ry_selfplay_progress(settings, record->games, record->samples), .positions_per_second = NAN,
        .seconds_left = NAN};
    json_t *status = json_pack("{ss sf so so*}", "id", job->id, "created", job->created, "gpu",
                               ry_message_or_null(is_running ? queue->gpu : ""), "settings",
                               detail == RY_JOB_IN_FULL ? json_deep_copy(settings->json) : NULL);

    if (is_running && queue->runner)
        tally = ry_runner_tally(queue->runner);
    if (json_object_update_new(status,
                               ry_selfplay_status(job->state, job->problem.message, &tally))) {
        json_decref(status);
        return NULL;
    }
    if (job->state == RY_JOB_QUEUED)
        json_object_set_new(status, "held_back",
                            json_string(queue->awaits_gpu ? "waiting for the manager's GPU"
                                                          : "waiting for its turn"));
    return status;
}

static void free_job(struct ry_job *job)
{
    ry_job_identity_free(&((struct ry_queued_job *)job)->record.identity);
}

struct ry_job_table *ry_selfplay_queue_new(const char *root, const struct ry_log *log,
                                           struct ry_governor *governor, struct ry_error *error)
{
    /* It needs no `close`: a job's files are open only while the worker plays it. */
    static const struct ry_job_kind kind = {.noun = "self-play job",
                                            .job_size = sizeof(struct ry_queued_job),
                                            .table_size = sizeof(struct ry_selfplay_queue),
                                            .load = load,
                                            .cancel = cancel,
                                            .resume = resume,
                                            .status = status_of,
                                            .free = free_job,
                                            .stop = ry_queue_stop};
    struct ry_selfplay_queue *queue =
        (struct ry_selfplay_queue *)ry_job_table_new(&kind, log, error);

    if (!queue)
        return NULL;
    queue->root = root;
    queue->governor = governor;
    pthread_mutex_init(&queue->trial_lock, NULL);
    if (ry_thread_start(&queue->worker, ry_queue_work, queue, error))
        return &queue->table;
    free(queue);
    return NULL;
}

enum ry_code ry_selfplay_queue_results(struct ry_job_table *table, const char *id,
                                       struct ry_selfplay_results *results, struct ry_error *error)
{
    struct ry_job *job;
    enum ry_code code = ry_job_enter(table, id, NULL, &job, error);

    if (code)
        return code;
    pthread_mutex_lock(&table->lock);
    snprintf(results->directory.text, sizeof results->directory.text, "%s", job->directory);
    results->edition = ((struct ry_queued_job *)job)->edition;
    if (job->state != RY_JOB_DONE)
        code = ry_refuse(error, RY_FAILED_PRECONDITION,
                         "the job %s has results only when it is done, and its state is %s", id,
                         ry_job_state_name(job->state));
    pthread_mutex_unlock(&table->lock);
    return ry_job_leave(job, code);
}

bool ry_selfplay_results_stand(struct ry_job_table *table, const char *id,
                               const struct ry_selfplay_results *results)
{
    pthread_mutex_lock(&table->lock);
    const struct ry_job *job = ry_job_find(table, id);
    bool stand = job && job->presence == RY_JOB_LISTED && job->state == RY_JOB_DONE &&
                 ((const struct ry_queued_job *)job)->edition == results->edition;

    pthread_mutex_unlock(&table->lock);
    return stand;
}
