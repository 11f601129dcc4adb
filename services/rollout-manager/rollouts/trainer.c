#include "rollout-manager/rollouts/trainer.h"

void ry_trainer_reads(struct ry_job_trainer *trainer, uint64_t steps, uint64_t asked,
                      int64_t version)
{
    if (steps <= trainer->read_steps && !trainer->has_gone_back)
        return;
    trainer->has_gone_back = false;
    if (trainer->read_steps && (uint64_t)version > trainer->read_version)
        trainer->stride = (uint64_t)version - trainer->read_version;
    trainer->read_steps = steps;
    trainer->lead = asked - ry_min(asked, steps);
    trainer->read_version = (uint64_t)version;
}

void ry_trainer_recover(struct ry_job_trainer *trainer, uint64_t finished)
{
    trainer->read_groups = ry_max(trainer->read_groups, ry_min(trainer->streamed_groups, finished));
}

/* The next step is read under these weights if they are new since the last, and otherwise under
 * the next ones. Each step after it is taken to be another stride later. */
uint64_t ry_trainer_horizon(const struct ry_job_trainer *trainer,
                            const struct ry_rollout_settings *settings, int64_t version)
{
    if (settings->max_staleness < 0)
        return UINT64_MAX;
    bool are_weights_new = !trainer->read_steps || (uint64_t)version > trainer->read_version;

    return ry_max(trainer->read_steps, settings->first_step) + are_weights_new +
           (uint64_t)settings->max_staleness / ry_max(1, trainer->stride);
}

/* Engines outlive runs, and a new run starts their version again. That is no rollback of an earlier
 * run, so what is said for another job is not taken for this one. But one trainer may feed on
 * several jobs and name only one, so a job that is never named follows it when it goes on. */
int64_t ry_trainer_follow(struct ry_job_trainer *trainer, const struct ry_weight_history *history,
                          const char *id, int64_t newest, bool goes_on)
{
    bool is_named = strcmp(history->job, id) == 0;

    if (!history->is_stated || (*history->job && !is_named && (trainer->names_job || !goes_on)))
        return INT64_MAX;
    trainer->names_job |= is_named;
    trainer->weights_stamp = history->stamp;
    int64_t lowest = is_named ? INT64_MAX : history->lowest;
    int64_t known = (int64_t)ry_max((uint64_t)newest, trainer->version);

    if (!is_named && trainer->names_job)
        return lowest;
    /* The version itself tells too, as when the job has moved to other engines. */
    trainer->version = (uint64_t)history->version;
    return history->version < known && history->version < lowest ? history->version : lowest;
}

void ry_trainer_unread(struct ry_job_trainer *trainer, const struct ry_rollout_settings *settings,
                       uint64_t cut, int64_t version)
{
    trainer->read_groups = ry_min(trainer->read_groups, cut);
    trainer->streamed_groups = ry_min(trainer->streamed_groups, cut);
    trainer->read_steps = ry_min(trainer->read_steps, cut / settings->groups);
    trainer->read_version = ry_min(trainer->read_version, (uint64_t)version);
}
