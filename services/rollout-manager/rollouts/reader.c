/* A job's readers. Each has a connection of its own, and needs `control` only to open. The job
 * knows which sequences each may still read, so that it prunes none of those, and tells a reader
 * whose groups it has made again. */

#include "rollout-manager/rollouts/store/query.h"
#include "rollout-manager/rollouts/training.h"

#include <inttypes.h>

#define EACH_READER(name, rollout)                                                                 \
    RY_EACH (struct ry_rollout_reader, name, &(rollout)->job.followers, watch.waiter.link)

struct ry_reader_span ry_rollout_reader_span(struct ry_rollout *rollout)
{
    struct ry_reader_span span = {.start = UINT64_MAX};

    pthread_mutex_lock(&rollout->job.table->lock);
    EACH_READER(reader, rollout)
    {
        if (reader->is_outdated)
            continue;
        span.start = ry_min(span.start, reader->next);
        if (reader->purpose == RY_TO_TAKE_GROUPS && reader->has_step)
            span.end_of_steps = ry_max(span.end_of_steps, reader->end);
    }
    pthread_mutex_unlock(&rollout->job.table->lock);
    return span;
}

void ry_rollout_outdate_readers(struct ry_rollout *rollout, uint64_t sequence)
{
    pthread_mutex_lock(&rollout->job.table->lock);
    EACH_READER(reader, rollout)
    reader->is_outdated |= reader->end > sequence;
    if (sequence != UINT64_MAX)
        rollout->reads = (struct ry_rollout_reads){0};
    ry_wake_all(&rollout->job.followers);
    pthread_mutex_unlock(&rollout->job.table->lock);
}

static enum ry_code check_step(const struct ry_rollout *rollout, struct ry_rollout_reader *reader,
                               uint64_t step, struct ry_error *error)
{
    const struct ry_rollout_settings *settings = &rollout->settings;

    if (!settings->groups)
        return ry_refuse(error, RY_FAILED_PRECONDITION,
                         "the job has no step %" PRIu64 ", as it was given no `groups`", step);
    if (step < settings->first_step)
        return ry_refuse(error, RY_FAILED_PRECONDITION,
                         "the job has no step %" PRIu64 ", as its `first_step` is %zu", step,
                         settings->first_step);
    if (reader->has_step && step >= settings->steps)
        return ry_refuse(error, RY_FAILED_PRECONDITION,
                         "step %" PRIu64 " has not been asked for; steps count from 0", step);
    reader->is_pruned = reader->purpose != RY_TO_SUMMARISE &&
                        step < ry_journal_counts(rollout->journal)->first_held_step;
    return reader->is_pruned
               ? ry_refuse(error, RY_ABSENT,
                           "step %" PRIu64 " was read and then pruned, as `keep_steps` "
                           "asks; only its summary is left",
                           step)
               : RY_OK;
}

static enum ry_code aim(const struct ry_rollout *rollout, struct ry_rollout_reader *reader,
                        struct ry_error *error)
{
    uint64_t groups = rollout->settings.groups;
    uint64_t from = reader->next;
    uint64_t first_step =
        reader->has_step ? reader->step : ry_journal_counts(rollout->journal)->first_held_step;

    reader->next = ry_max(from, first_step * groups);
    reader->end = reader->has_step ? (reader->step + 1) * groups : UINT64_MAX;
    if (reader->has_step)
        return check_step(rollout, reader, reader->step, error);
    return from && from < reader->next ? check_step(rollout, reader, from / groups, error) : RY_OK;
}

enum ry_code ry_rollout_reader_open(struct ry_job_table *table, const char *id,
                                    struct ry_rollout_reader *reader, struct ry_error *error)
{
    struct ry_job *job;
    enum ry_code code = ry_job_enter(table, id, NULL, &job, error);
    struct ry_rollout *rollout = (struct ry_rollout *)job;

    if (code)
        return code;
    if ((code = ry_rollout_open(rollout, error)) ||
        (reader->purpose == RY_TO_TAKE_GROUPS &&
         (code = ry_training_prepare(rollout, reader, error))))
        return ry_job_leave(job, code);
    ry_training_update(rollout);
    if ((code = aim(rollout, reader, error)) ||
        !(reader->journal = ry_journal_open_reader(job->directory, error)))
        return ry_job_leave(job, code ? code : RY_INTERNAL);
    reader->settings = &rollout->settings;
    if (reader->purpose != RY_TO_TAKE_GROUPS)
        reader->end = ry_min(reader->end, ry_next_sequence(ry_journal_counts(reader->journal)));
    rollout->readers++;
    ry_job_follow(job, &reader->watch);
    /* Now, while the weights are those under which it asked. */
    ry_rollout_reader_advance(reader, reader->next);
    ry_training_update(rollout);
    /* Or after a crash its groups would pass for unread, and be made again once they are stale. On
     * a full disk they are served all the same. */
    if (reader->purpose == RY_TO_TAKE_GROUPS && ry_journal_needs_commit(rollout->journal))
        ry_rollout_commit(rollout, &(struct ry_error){0});
    ry_rollout_wake(rollout);
    return ry_job_leave(job, RY_OK);
}

/* A reader need not wait for the merge. */
enum ry_job_state ry_rollout_reader_state(const struct ry_rollout_reader *reader,
                                          struct ry_error *problem)
{
    const struct ry_job *job = reader->watch.job;
    const struct ry_run_status *run = &((const struct ry_rollout *)job)->shown.run;

    pthread_mutex_lock(&job->table->lock);
    enum ry_job_state state = job->state;

    *problem = state == RY_JOB_RUNNING ? run->problem : job->problem;
    if (state == RY_JOB_RUNNING && run->state != RY_RUN_GOING)
        state = run->state == RY_RUN_FINISHED ? RY_JOB_DONE : RY_JOB_FAILED;
    pthread_mutex_unlock(&job->table->lock);
    return state;
}

bool ry_rollout_reader_advance(struct ry_rollout_reader *reader, uint64_t next)
{
    struct ry_rollout *rollout = (struct ry_rollout *)reader->watch.job;
    uint64_t groups = reader->settings->groups;

    pthread_mutex_lock(&rollout->job.table->lock);
    bool is_current = !reader->is_outdated;

    if (is_current && groups && reader->purpose == RY_TO_TAKE_GROUPS) {
        struct ry_rollout_reads *reads = &rollout->reads;
        uint64_t asked = rollout->settings.steps;

        reads->groups = ry_max(reads->groups, ry_min(next, asked * groups));
        reads->steps =
            ry_max(reads->steps, ry_min(ry_min(next, reader->end - 1) / groups + 1, asked));
        if (next / groups > reader->next / groups)
            ry_rollout_wake(rollout);
        reader->next = next;
    }
    pthread_mutex_unlock(&rollout->job.table->lock);
    return is_current;
}

void ry_rollout_reader_close(struct ry_rollout_reader *reader)
{
    struct ry_rollout *rollout = (struct ry_rollout *)reader->watch.job;

    if (!rollout)
        return;
    /* The files of groups that are void may have been removed under it. */
    if (ry_rollout_reader_advance(reader, reader->next) && ry_journal_met_damage(reader->journal))
        rollout->met_damage = true;
    ry_journal_close(reader->journal);
    ry_job_retain(&rollout->job);
    ry_job_unwatch(rollout->job.table, &reader->watch);
    rollout->readers--;
    ry_rollout_wake(rollout);
    ry_job_release(&rollout->job);
}
