/* Adding jobs to the queue, and what can be asked of one that is there. */
#include "rollout-manager/selfplay/queue/state.h"

#include "common/base/clock.h"
#include "rollout-manager/jobs/job_file.h"

enum { MOST_QUEUED = 64, MOST_JOBS = 10000 };

struct ry_queued_job *ry_queue_find(struct ry_selfplay_queue *queue, const char *id,
                                    struct ry_error *error)
{
    for (struct ry_link *at = queue->jobs.previous; at != &queue->jobs; at = at->previous)
        if (strcmp(RY_OWNER(at, struct ry_queued_job, link)->id, id) == 0)
            return RY_OWNER(at, struct ry_queued_job, link);
    ry_fail(error, "there is no self-play job \"%s\"", id);
    return NULL;
}

size_t ry_queue_count(struct ry_selfplay_queue *queue, enum ry_selfplay_state state)
{
    size_t count = 0;

    for (struct ry_link *at = queue->jobs.next; at != &queue->jobs; at = at->next)
        count += RY_OWNER(at, struct ry_queued_job, link)->state == state;
    return count;
}

/* Takes the locks, which `leave` gives back whatever the result. */
static struct ry_queued_job *enter(struct ry_selfplay_queue *queue, const char *id,
                                   struct ry_error *error)
{
    pthread_mutex_lock(&queue->control_lock);
    pthread_mutex_lock(&queue->lock);
    return ry_queue_find(queue, id, error);
}

static enum ry_code leave(struct ry_selfplay_queue *queue, enum ry_code code)
{
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    pthread_mutex_unlock(&queue->control_lock);
    return code;
}

static struct ry_queued_job *new_job(const char *root, const char *id, struct ry_error *error)
{
    struct ry_queued_job *job = ry_allocate(sizeof *job, error);

    if (job) {
        job->root = root;
        snprintf(job->id, sizeof job->id, "%s", id);
        job->created = ry_clock_seconds(CLOCK_REALTIME);
    }
    return job;
}

/* The list is by age. */
static void insert(struct ry_selfplay_queue *queue, struct ry_queued_job *job)
{
    struct ry_link *before = queue->jobs.previous;

    while (before != &queue->jobs &&
           RY_OWNER(before, struct ry_queued_job, link)->created > job->created)
        before = before->previous;
    ry_list_append(before->next, &job->link);
}

enum ry_code ry_selfplay_queue_adopt(struct ry_selfplay_queue *queue, const char *root,
                                     const char *id, struct ry_error *error)
{
    struct ry_queued_job *job = new_job(root, id, error);
    enum ry_code code = job ? ry_queued_job_load(job, error) : RY_INTERNAL;

    if (code) {
        ry_queued_job_free(job);
        return code;
    }
    enter(queue, id, error);
    insert(queue, job);
    return leave(queue, RY_OK);
}

/* Makes `job` what `changed` is, if that can be saved. */
static enum ry_code change(struct ry_queued_job *job, const struct ry_queued_job *changed,
                           struct ry_error *error)
{
    if (!ry_queued_job_save(changed, error))
        return RY_INTERNAL;
    *job = *changed;
    return RY_OK;
}

static enum ry_code line_up(struct ry_selfplay_queue *queue, struct ry_queued_job *job,
                            struct ry_error *error)
{
    if (ry_queue_count(queue, RY_SELFPLAY_QUEUED) >= MOST_QUEUED)
        return ry_refuse(error, RY_RESOURCE_EXHAUSTED,
                         "%d self-play jobs are unfinished; wait for one, or cancel it",
                         MOST_QUEUED);
    job->state = RY_SELFPLAY_QUEUED;
    job->queued_at = ry_clock_seconds(CLOCK_REALTIME);
    *job->problem.message = '\0';
    return RY_OK;
}

/* On success it takes `identity`, and leaves them empty. */
static enum ry_code add(struct ry_selfplay_queue *queue, const char *root, const char *id,
                        struct ry_job_identity *identity, struct ry_error *error)
{
    struct ry_queued_job *job = new_job(root, id, error);
    enum ry_code code = job && ry_job_identity_settle_seed(identity, NULL, error)
                            ? line_up(queue, job, error)
                            : RY_INTERNAL;

    if (!code && ry_list_length(&queue->jobs) >= MOST_JOBS)
        code = ry_refuse(error, RY_FAILED_PRECONDITION,
                         "the manager holds %d self-play jobs; delete some", MOST_JOBS);
    if (!code && ry_directory_has(ry_queued_job_directory(job).text, RY_JOURNAL_FILE))
        code = ry_refuse(error, RY_ALREADY_EXISTS, "a job \"%s\" is on disk, but cannot be opened",
                         id);
    if (!code) {
        job->identity = *identity;
        *identity = (struct ry_job_identity){0};
        code = ry_queued_job_save(job, error) ? RY_OK : RY_INTERNAL;
    }
    if (code) {
        ry_queued_job_free(job);
        return code;
    }
    ry_sync_directory(ry_path_in(root, RY_SELFPLAY_FOLDER).text);
    insert(queue, job);
    return RY_OK;
}

static bool check_amendment(const struct ry_queued_job *job, const struct ry_job_identity *identity,
                            struct ry_error *error)
{
    size_t games = job->identity.settings.games;

    if (job->state == RY_SELFPLAY_FAILED && !job->tally.games)
        return true;
    return ry_job_identity_agree(&job->identity, identity, error) &&
           (identity->settings.games >= games ||
            ry_fail(error, "`games` was %zu, and may grow but not fall to %zu", games,
                    identity->settings.games));
}

/* On success it exchanges `identity` for the old ones. */
static enum ry_code amend(struct ry_selfplay_queue *queue, struct ry_queued_job *job,
                          struct ry_job_identity *identity, struct ry_error *error)
{
    struct ry_job_identity old = job->identity;
    enum ry_code code = RY_OK;

    if (!ry_job_identity_settle_seed(identity, &old, error))
        return RY_INTERNAL;
    if (!check_amendment(job, identity, error))
        return RY_ALREADY_EXISTS;
    if (json_equal(old.settings.json, identity->settings.json) &&
        json_equal(old.fingerprints, identity->fingerprints))
        return RY_OK;
    ry_queue_halt(queue, job);
    struct ry_queued_job changed = *job;

    changed.identity = *identity;
    if (job->state == RY_SELFPLAY_DONE && (identity->settings.games > old.settings.games ||
                                           identity->settings.chunks > old.settings.chunks))
        code = line_up(queue, &changed, error);
    if (!code && !(code = change(job, &changed, error)))
        *identity = old;
    return code;
}

/* On the CPU, as the GPU may be full with the job that is running. */
static enum ry_code try_networks(struct ry_selfplay_queue *queue, const char *root,
                                 const struct ry_selfplay_settings *settings,
                                 struct ry_error *error)
{
    struct ry_players players = {0};

    pthread_mutex_lock(&queue->lock);
    struct ry_resources resources = ry_queue_resources(queue, settings, root);

    pthread_mutex_unlock(&queue->lock);
    pthread_mutex_lock(&queue->trial_lock);
    bool works = ry_players_open(&players, settings, &resources, error);

    ry_players_close(&players);
    pthread_mutex_unlock(&queue->trial_lock);
    return works ? RY_OK : RY_FAILED_PRECONDITION;
}

enum ry_code ry_selfplay_queue_submit(struct ry_selfplay_queue *queue, const char *root,
                                      const char *id, json_t *settings, struct ry_error *error)
{
    struct ry_job_identity identity;
    enum ry_code code = ry_job_identity_make(settings, root, &identity, error);

    if (!code && identity.settings.gpu)
        code = ry_refuse(error, RY_INVALID_ARGUMENT,
                         "a request cannot choose a `gpu`: a manager uses the one of its quota");
    if (!code && !(code = try_networks(queue, root, &identity.settings, error))) {
        struct ry_queued_job *job = enter(queue, id, error);

        code = leave(queue, job ? amend(queue, job, &identity, error)
                                : add(queue, root, id, &identity, error));
    }
    ry_job_identity_free(&identity);
    return code;
}

enum ry_code ry_selfplay_queue_cancel(struct ry_selfplay_queue *queue, const char *id,
                                      struct ry_error *error)
{
    struct ry_queued_job *job = enter(queue, id, error);

    if (!job)
        return leave(queue, RY_ABSENT);
    ry_queue_halt(queue, job);
    if (job->state != RY_SELFPLAY_QUEUED)
        return leave(queue, RY_OK);

    /* It stops even if that cannot be saved, as on a full disk. */
    job->state = RY_SELFPLAY_CANCELLED;
    return leave(queue, ry_queued_job_save(job, error) ? RY_OK : RY_INTERNAL);
}

enum ry_code ry_selfplay_queue_resume(struct ry_selfplay_queue *queue, const char *id,
                                      bool replays_lost, struct ry_error *error)
{
    struct ry_queued_job *job = enter(queue, id, error);

    if (!job)
        return leave(queue, RY_ABSENT);
    if (!replays_lost && (job->state == RY_SELFPLAY_QUEUED || job->state == RY_SELFPLAY_DONE))
        return leave(queue, RY_OK);
    ry_queue_halt(queue, job);
    struct ry_queued_job changed = *job;
    enum ry_code code = job->state == RY_SELFPLAY_QUEUED ? RY_OK : line_up(queue, &changed, error);

    changed.replays_lost = replays_lost;
    return leave(queue, code ? code : change(job, &changed, error));
}

enum ry_code ry_selfplay_queue_delete(struct ry_selfplay_queue *queue, const char *id,
                                      struct ry_error *error)
{
    struct ry_queued_job *job = enter(queue, id, error);
    struct ry_path trash;

    if (!job)
        return leave(queue, RY_ABSENT);
    ry_queue_halt(queue, job);
    if (!ry_discard_job_directory(ry_queued_job_directory(job).text, &trash, error))
        return leave(queue, RY_INTERNAL);
    ry_link_remove(&job->link);
    ry_queued_job_free(job);
    pthread_mutex_unlock(&queue->lock);
    bool is_removed = ry_remove_tree(trash.text, error);

    pthread_mutex_lock(&queue->lock);
    return leave(queue, is_removed ? RY_OK : RY_INTERNAL);
}
