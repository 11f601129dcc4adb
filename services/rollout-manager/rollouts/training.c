#include "rollout-manager/rollouts/training.h"

#include "rollout-manager/rollouts/store/redo.h"

#include <unistd.h>

static bool may_have_trainer(const struct ry_rollout *rollout)
{
    return rollout->settings.groups && !ry_rollouts_of(rollout)->resources.is_command;
}

/* A cancelled job's training is over, so reading it changes nothing. */
static bool has_trainer(const struct ry_rollout *rollout)
{
    return may_have_trainer(rollout) && rollout->header.state != RY_JOB_CANCELLED;
}

static const struct ry_job_counts *counts_of(const struct ry_rollout *rollout)
{
    return ry_journal_counts(rollout->journal);
}

static struct ry_weight_history history_of(const struct ry_rollout *rollout)
{
    return ry_engine_pool_history(ry_rollouts_of(rollout)->resources.pool,
                                  rollout->settings.engines, rollout->settings.model,
                                  counts_of(rollout)->trainer.weights_stamp);
}

void ry_training_begin(struct ry_rollout *rollout)
{
    ry_journal_set_trainer(rollout->journal,
                           &(struct ry_job_trainer){.weights_stamp = history_of(rollout).stamp});
}

static void take_in_reads(struct ry_rollout *rollout)
{
    struct ry_job_trainer trainer = counts_of(rollout)->trainer;

    if (!rollout->has_recovered_reads)
        ry_trainer_recover(&trainer, ry_next_sequence(counts_of(rollout)));
    rollout->has_recovered_reads = true;
    /* First, so that a stream which ends meanwhile is in one or the other. */
    trainer.streamed_groups = ry_rollout_reader_span(rollout).end_of_steps;
    pthread_mutex_lock(&rollout->job.table->lock);
    struct ry_rollout_reads reads = rollout->reads;

    rollout->reads = (struct ry_rollout_reads){0};
    pthread_mutex_unlock(&rollout->job.table->lock);
    trainer.read_groups = ry_max(trainer.read_groups, reads.groups);
    if (reads.steps)
        ry_trainer_reads(&trainer, reads.steps, rollout->settings.steps,
                         history_of(rollout).version);
    ry_journal_set_trainer(rollout->journal, &trainer);
}

/* After ry_rollout_halt and a redo, which is committed together with the job's new state. Whoever
 * would read the sequence `changed` or a later one is outdated. */
static enum ry_code conclude_redo(struct ry_rollout *rollout, struct ry_job_trainer trainer,
                                  uint64_t changed, int64_t version, struct ry_error *error)
{
    struct ry_job_header *header = &rollout->header;
    bool goes_on = has_trainer(rollout) && (header->state != RY_JOB_FAILED || header->ran_out);

    ry_trainer_unread(&trainer, &rollout->settings, ry_next_sequence(counts_of(rollout)), version);
    ry_journal_set_trainer(rollout->journal, &trainer);
    header->skips_merge = true;
    unlink(ry_path_in(rollout->job.directory, RY_SAMPLES_FILE).text);
    if (goes_on)
        header->state = RY_JOB_RUNNING;
    ry_journal_write_header(rollout->journal, header, &rollout->settings);
    ry_rollout_outdate_readers(rollout, changed);
    if (!ry_rollout_commit(rollout, error)) {
        ry_rollout_fail(rollout, error);
        return RY_INTERNAL;
    }
    ry_journal_remove_unused_shards(rollout->journal);
    return goes_on ? ry_rollout_start(rollout, error) : RY_OK;
}

/* The steps that were asked for are withdrawn, or they would all be made at once with the weights
 * of the checkpoint, and a trainer that waits for each would get them stale. */
static enum ry_code roll_back(struct ry_rollout *rollout, struct ry_job_trainer trainer,
                              int64_t version, struct ry_error *error)
{
    struct ry_rollout_settings *settings = &rollout->settings;
    bool is_paced = trainer.read_groups || trainer.read_steps || trainer.withdrawn_steps;

    ry_rollout_halt(rollout);
    uint64_t before = ry_next_sequence(counts_of(rollout));

    ry_redo_abandoned(rollout->journal, settings, version);
    uint64_t cut = ry_next_sequence(counts_of(rollout));
    bool withdraws = is_paced && cut / settings->groups < settings->steps;

    trainer.has_gone_back = true;
    if (withdraws) {
        trainer.withdrawn_steps = ry_max(trainer.withdrawn_steps, settings->steps);
        ry_rollout_set_steps(rollout, cut / settings->groups);
    }
    if (cut < before)
        RY_LOG(rollout->job.table->log, RY_WARNING,
               "a job's weights went back, so the groups of newer ones are void",
               ry_log_text("job", rollout->job.id), ry_log_number("version", (double)version),
               ry_log_number("first_void_step", floor((double)cut / (double)settings->groups)));
    return conclude_redo(rollout, trainer, cut < before || withdraws ? cut : UINT64_MAX, version,
                         error);
}

/* NULL is every engine. */
static bool share_engine(const json_t *some, const json_t *others)
{
    for (size_t i = 0; i < json_array_size(some); i++)
        for (size_t j = 0; j < json_array_size(others); j++)
            if (json_equal(json_array_get(some, i), json_array_get(others, j)))
                return true;
    return !some || !others;
}

/* Whether another run has begun on its engines since this one last heard of their weights. */
static bool has_successor(const struct ry_rollout *rollout)
{
    struct ry_job_table *table = rollout->job.table;
    double heard =
        fmax(rollout->header.created, (double)counts_of(rollout)->trainer.weights_stamp / 1e6);
    bool is_found = false;

    pthread_mutex_lock(&table->lock);
    for (const struct ry_job *job = table->jobs; job && !is_found; job = job->hh.next) {
        const struct ry_rollout_settings *other = &((const struct ry_rollout *)job)->settings;

        is_found = job->presence == RY_JOB_LISTED && job->created > heard && other->groups &&
                   share_engine(other->engines, rollout->settings.engines);
    }
    pthread_mutex_unlock(&table->lock);
    return is_found;
}

/* Weights from another directory may be other weights, whatever their version. So may those that a
 * job has used before its trainer first named it. */
static bool replaces_version(struct ry_rollout *rollout, const struct ry_weight_history *history)
{
    if (strcmp(history->job, rollout->job.id) != 0)
        return false;
    uint64_t earlier =
        ry_journal_note_version(rollout->journal, history->version, history->directories);

    return earlier ? earlier != history->directories
                   : history->directories != RY_NO_DIRECTORIES &&
                         !counts_of(rollout)->trainer.names_job &&
                         (rollout->run || counts_of(rollout)->tokens);
}

enum ry_code ry_training_follow(struct ry_rollout *rollout, bool goes_on, struct ry_error *error)
{
    if (!may_have_trainer(rollout))
        return RY_OK;
    take_in_reads(rollout);
    struct ry_job_trainer trainer = counts_of(rollout)->trainer;
    struct ry_weight_history history = history_of(rollout);
    bool was_named = trainer.names_job;
    int64_t version = ry_trainer_follow(&trainer, &history, rollout->job.id,
                                        (int64_t)counts_of(rollout)->newest_version, goes_on);

    if (replaces_version(rollout, &history)) {
        enum ry_code code = roll_back(rollout, trainer, history.version - 1, error);

        if (!code)
            ry_journal_note_version(rollout->journal, history.version, history.directories);
        return code;
    }
    /* To look at a run that is over must not undo it. */
    if (version != INT64_MAX && !goes_on && !*history.job && has_successor(rollout))
        return RY_OK;
    if (version != INT64_MAX)
        return roll_back(rollout, trainer, version, error);
    ry_journal_set_trainer(rollout->journal, &trainer);
    if (rollout->run && trainer.names_job && !was_named)
        ry_run_adjust(rollout->run);
    return RY_OK;
}

/* A checkpoint's own step is not void, and yet the trainer needs it again. */
static enum ry_code redo_if_pruned(struct ry_rollout *rollout, uint64_t step,
                                   struct ry_error *error)
{
    struct ry_job_trainer trainer = counts_of(rollout)->trainer;

    if (!trainer.has_gone_back || step < rollout->settings.first_step ||
        step >= counts_of(rollout)->first_held_step)
        return RY_OK;
    ry_rollout_halt(rollout);
    ry_redo_pruned(rollout->journal, step);
    trainer.withdrawn_steps = ry_max(trainer.withdrawn_steps, rollout->settings.steps);
    ry_rollout_set_steps(rollout, step + 1);
    return conclude_redo(rollout, trainer, step * rollout->settings.groups, INT64_MAX, error);
}

/* A reader that picks a stream up `from` a sequence has the groups before that. */
static enum ry_code redo_stale(struct ry_rollout *rollout, uint64_t from, struct ry_error *error)
{
    struct ry_job_trainer trainer = counts_of(rollout)->trainer;
    int64_t oldest = history_of(rollout).version - (int64_t)rollout->settings.max_staleness;
    /* A stream of a step gets its groups as they come. */
    uint64_t unread = ry_max(from, ry_max(trainer.read_groups, trainer.streamed_groups));

    if (rollout->settings.max_staleness < 0 ||
        !ry_has_stale_groups(rollout->journal, unread, oldest))
        return RY_OK;
    ry_rollout_halt(rollout);
    ry_redo_stale(rollout->journal, unread, oldest);
    return conclude_redo(rollout, trainer, ry_next_sequence(counts_of(rollout)), INT64_MAX, error);
}

/* A stream of the whole job may be the download of a run that is long over, so it voids nothing for
 * a rollback. */
enum ry_code ry_training_prepare(struct ry_rollout *rollout, const struct ry_rollout_reader *reader,
                                 struct ry_error *error)
{
    enum ry_code code = RY_OK;

    if (!has_trainer(rollout))
        return RY_OK;
    take_in_reads(rollout);
    if (reader->has_step && ((code = ry_training_follow(rollout, false, error)) ||
                             (code = redo_if_pruned(rollout, reader->step, error))))
        return code;
    /* Withdrawn steps are asked for again as far ahead of the reader as they were before. */
    const struct ry_job_trainer *trainer = &counts_of(rollout)->trainer;
    uint64_t steps = ry_min(trainer->withdrawn_steps,
                            reader->has_step ? reader->step + 1 + trainer->lead : UINT64_MAX);

    if (steps > rollout->settings.steps && (!reader->has_step || reader->step < steps)) {
        ry_rollout_set_steps(rollout, steps);
        if (rollout->header.state != RY_JOB_FAILED && (code = ry_rollout_start(rollout, error)))
            return code;
    }
    return redo_stale(rollout, reader->next, error);
}

/* Never a step that is unread, or that someone may still be reading. */
static bool has_step_to_prune(struct ry_rollout *rollout)
{
    const struct ry_rollout_settings *settings = &rollout->settings;
    const struct ry_job_counts *counts = counts_of(rollout);
    uint64_t read = ry_min(counts->trainer.read_groups, ry_next_sequence(&rollout->shown.counts));

    return settings->keep_steps && !rollout->is_merging &&
           counts->first_held_step + settings->keep_steps < read / settings->groups &&
           counts->first_held_step < ry_rollout_reader_span(rollout).start / settings->groups;
}

void ry_training_update(struct ry_rollout *rollout)
{
    struct ry_error error;

    if (!has_trainer(rollout))
        return;
    take_in_reads(rollout);
    while (has_step_to_prune(rollout)) {
        ry_journal_prune(rollout->journal, &rollout->settings);
        if (!ry_rollout_commit(rollout, &error)) {
            RY_LOG(rollout->job.table->log, RY_WARNING, "a step was not pruned",
                   ry_log_text("job", rollout->job.id), ry_log_text("reason", error.message));
            return;
        }
        ry_journal_remove_unused_shards(rollout->journal);
    }
}

enum ry_code ry_rollouts_follow_weights(struct ry_job_table *table, const char *id,
                                        struct ry_error *error)
{
    struct ry_job *job;
    enum ry_code code = ry_job_enter(table, id, NULL, &job, error);
    struct ry_rollout *rollout = (struct ry_rollout *)job;

    if (code)
        return code;
    if (may_have_trainer(rollout) && !(code = ry_rollout_open(rollout, error)) &&
        !(code = ry_training_follow(rollout, true, error)) &&
        ry_journal_needs_commit(rollout->journal) && !ry_rollout_commit(rollout, error))
        code = RY_INTERNAL;
    return ry_job_leave(job, code);
}
