/* What a user asks of a rollout job: to begin, to go on with the same inputs, more prompts, or more
 * steps. */

#include "common/base/clock.h"
#include "rollout-manager/jobs/job_file.h"
#include "rollout-manager/rollouts/intake.h"
#include "rollout-manager/rollouts/training.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* samples.jsonl repeats the gold for each sample. A manager does not write it with a larger one. */
enum { LARGEST_REPEATED_GOLD = 64 * 1024 };

static enum ry_code read_prompts(const struct ry_rollout_submission *submission,
                                 struct ry_intake *intake, struct ry_error *error)
{
    for (const struct ry_batch *batch; (batch = submission->read(submission->source, error));) {
        if (!batch->count)
            return ry_intake_check_usable(intake, error);
        enum ry_code code = ry_intake_read(intake, batch, submission, error);

        if (code)
            return code;
    }
    return RY_INTERNAL;
}

/* A job that is asked for no step yet may still be given its prompts. */
static bool check_supply(struct ry_journal *journal, const struct ry_rollout_settings *settings,
                         const struct ry_intake *intake, struct ry_error *error)
{
    uint64_t unusable = (intake->count - intake->usable) * settings->epochs;
    uint64_t capacity = ry_journal_capacity(journal, settings);
    uint64_t usable = capacity - ry_min(capacity, unusable);

    return settings->steps == settings->first_step ||
           (ry_journal_check_sources(journal, error) &&
            (settings->groups * settings->steps <= usable ||
             ry_fail(error,
                     "`groups` times `steps` is %zu, but only %" PRIu64
                     " prompts can be used with `epochs` at %zu",
                     settings->groups * settings->steps, usable, settings->epochs)));
}

static bool has_large_golds(const struct ry_rollout *rollout, const struct ry_intake *intake)
{
    return !ry_rollouts_of(rollout)->resources.is_command && intake->settings->n > 1 &&
           intake->largest_gold > LARGEST_REPEATED_GOLD;
}

static enum ry_code write_job(struct ry_rollout *rollout,
                              const struct ry_rollout_submission *submission,
                              struct ry_error *error)
{
    const struct ry_rollout_settings *settings = submission->settings;

    /* A command has checked its options itself. */
    if (!ry_rollouts_of(rollout)->resources.is_command && json_object_size(settings->options) &&
        !(rollout->row_scorers = ry_allocate(sizeof *rollout->row_scorers, error)))
        return RY_INTERNAL;
    struct ry_intake intake = {settings, .written = rollout->journal,
                               .scorers = rollout->row_scorers};

    ry_journal_begin(rollout->journal, settings);
    enum ry_code code = read_prompts(submission, &intake, error);

    if (code || !check_supply(rollout->journal, settings, &intake, error))
        return code ? code : RY_INVALID_ARGUMENT;
    rollout->header =
        (struct ry_job_header){.prompts_hash = intake.hash,
                               .created = ry_clock_seconds(CLOCK_REALTIME),
                               .state = submission->has_more ? RY_JOB_CANCELLED : RY_JOB_RUNNING,
                               .skips_merge = has_large_golds(rollout, &intake)};
    ry_rollout_settings_free(&rollout->settings);
    if (!ry_rollout_settings_copy(settings, &rollout->settings, error))
        return RY_INTERNAL;
    ry_journal_write_header(rollout->journal, &rollout->header, &rollout->settings);
    ry_training_begin(rollout);
    if (!ry_journal_commit(rollout->journal, error))
        return RY_INTERNAL;
    ry_rollout_list(rollout);
    return RY_OK;
}

/* Leaves no trace of a submission that is refused. */
static enum ry_code create(struct ry_rollout *rollout,
                           const struct ry_rollout_submission *submission, struct ry_error *error)
{
    const char *directory = rollout->job.directory;
    enum ry_code code = ry_make_directories(directory, error) ? RY_OK : RY_INTERNAL;

    if (code ||
        (code = ry_journal_open(directory, RY_JOURNAL_TO_WRITE, &rollout->journal, error)) ||
        !(code = write_job(rollout, submission, error)))
        return code;
    rollout->job.table->kind->close(&rollout->job);
    unlink(ry_path_in(directory, RY_JOURNAL_FILE).text);
    rmdir(directory);
    return code;
}

/* A trainer that starts again from a checkpoint finds its job, if that has come so far. */
static bool check_first_step(const struct ry_rollout *rollout, size_t first_step,
                             struct ry_error *error)
{
    const struct ry_rollout_settings *settings = &rollout->settings;
    uint64_t reached =
        settings->groups ? ry_next_sequence(&rollout->shown.counts) / settings->groups : 0;

    return (first_step >= settings->first_step && first_step <= reached) ||
           ry_fail(
               error,
               "`first_step` is %zu, but the job began at step %zu and has reached step %" PRIu64,
               first_step, settings->first_step, reached);
}

/* The first prompts are compared row by row, so that the pieces need not be cut as they were. */
static enum ry_code compare(struct ry_rollout *rollout,
                            const struct ry_rollout_submission *submission, struct ry_error *error)
{
    const struct ry_rollout_settings *settings = submission->settings;
    struct ry_intake intake = {.settings = settings};
    struct ry_error difference = {"the prompts differ"};
    enum ry_code code = submission->has_more ? ry_rollout_open(rollout, error) : RY_OK;

    intake.compared = submission->has_more ? rollout->journal : NULL;
    if (code || (code = read_prompts(submission, &intake, error)))
        return code;
    bool are_same = submission->has_more ? intake.count <= rollout->shown.counts.prompts
                                         : intake.hash == rollout->header.prompts_hash;

    if ((are_same && ry_rollout_settings_agree(&rollout->settings, settings, &difference) &&
         check_first_step(rollout, settings->first_step, &difference)))
        return code;
    return ry_refuse(error, RY_ALREADY_EXISTS, "the job was begun with other inputs: %s",
                     difference.message);
}

/* A finished job starts again for more steps, or for a merged file that has gone. */
static enum ry_code carry_on(struct ry_rollout *rollout, const struct ry_rollout_settings *settings,
                             struct ry_error *error)
{
    enum ry_code code = ry_rollout_open(rollout, error);

    /* A job that no trainer has read is only being fetched again. */
    if (code || (ry_journal_counts(rollout->journal)->trainer.read_steps &&
                 (code = ry_training_follow(rollout, true, error))))
        return code;
    size_t steps = rollout->settings.steps;
    bool has_more_epochs = settings->epochs > rollout->settings.epochs;

    pthread_mutex_lock(&rollout->job.table->lock);
    bool is_adjusted = ry_rollout_settings_adjust(&rollout->settings, settings);

    pthread_mutex_unlock(&rollout->job.table->lock);
    if (!is_adjusted)
        return ry_refuse(error, RY_INTERNAL, "out of memory");
    rollout->header.skips_merge |= settings->keep_steps > 0;
    bool has_more = rollout->settings.steps > steps;
    bool lacks_file =
        !rollout->header.skips_merge && !ry_directory_has(rollout->job.directory, RY_SAMPLES_FILE);

    if (has_more_epochs && rollout->header.ran_out)
        return ry_rollout_start(rollout, error);
    if (rollout->header.state == RY_JOB_RUNNING
            ? has_more || !rollout->is_merging
            : rollout->header.state == RY_JOB_DONE && (has_more || lacks_file))
        return ry_rollout_start(rollout, error);
    return RY_OK;
}

enum ry_code ry_rollouts_submit(struct ry_job_table *table,
                                const struct ry_rollout_submission *submission,
                                struct ry_error *error)
{
    if (submission->settings->keep_steps && ((struct ry_rollouts *)table)->resources.is_command)
        return ry_refuse(error, RY_INVALID_ARGUMENT,
                         "`keep_steps` prunes what a trainer has read, so it needs a manager");
    if (submission->settings->tools &&
        !ry_tool_loop_check(((struct ry_rollouts *)table)->tool_loop, submission->settings, error))
        return RY_INVALID_ARGUMENT;
    struct ry_job *job;
    enum ry_code code = ry_job_enter(table, submission->id, submission->directory, &job, error);
    struct ry_rollout *rollout = (struct ry_rollout *)job;

    if (code)
        return code;
    if (job->presence != RY_JOB_LISTED)
        code = create(rollout, submission, error);
    /* A command's job that has no token yet may be given other inputs, as nothing would be mixed.
     */
    else if (ry_rollouts_of(rollout)->resources.is_command && !rollout->shown.counts.tokens &&
             ry_rollout_open(rollout, error) == RY_OK &&
             ry_journal_clear_if_unused(rollout->journal))
        code = write_job(rollout, submission, error);
    else
        code = compare(rollout, submission, error);
    return ry_job_leave(job, code ? code : carry_on(rollout, submission->settings, error));
}

/* Nothing is written before all is checked, as an undo would take the run's writes with it. */
static enum ry_code append(struct ry_rollout *rollout, struct ry_batch *prompts,
                           const uint64_t *offset, struct ry_error *error)
{
    struct ry_job_header *header = &rollout->header;
    uint64_t count = ry_journal_counts(rollout->journal)->prompts;
    struct ry_intake checked = {&rollout->settings, .compared = rollout->journal};
    struct ry_intake added = {&rollout->settings, .written = rollout->journal,
                              .scorers = rollout->row_scorers};

    bool has_columns = false;

    for (size_t i = 0; i < RY_COUNT(prompts->names.of); i++)
        has_columns |= prompts->names.of[i] != NULL;
    if (!has_columns && !ry_prompt_columns_read(rollout->settings.columns, &prompts->names, error))
        return RY_INTERNAL;
    prompts->first_index = offset ? *offset : count;
    if (prompts->first_index > count)
        return ry_refuse(error, RY_ALREADY_EXISTS,
                         "`offset` is %" PRIu64 ", but the job has only %" PRIu64 " prompts",
                         prompts->first_index, count);
    for (size_t i = 0; i < prompts->count; i++)
        prompts->records[i].line += prompts->first_index;
    enum ry_code code = ry_intake_read(&checked, prompts, NULL, error);

    /* One piece of a data set may well have no usable row. */
    if (code || (!offset && (code = ry_intake_check_usable(&checked, error))) ||
        prompts->first_index + prompts->count <= count)
        return code;
    if ((code = ry_intake_read(&added, prompts, NULL, error)))
        return code;
    header->skips_merge |= has_large_golds(rollout, &added);
    if (ry_rollout_is_active(rollout) || header->ran_out ||
        (header->state == RY_JOB_DONE && !rollout->settings.groups))
        return ry_rollout_start(rollout, error);
    ry_journal_write_header(rollout->journal, header, &rollout->settings);
    return ry_rollout_commit(rollout, error) ? RY_OK : RY_INTERNAL;
}

enum ry_code ry_rollouts_append(struct ry_job_table *table, const char *id,
                                struct ry_batch *prompts, const uint64_t *offset,
                                struct ry_error *error)
{
    struct ry_job *job;
    enum ry_code code = ry_job_enter(table, id, NULL, &job, error);
    struct ry_rollout *rollout = (struct ry_rollout *)job;

    if (code)
        return code;
    code = ry_rollout_open(rollout, error);
    return ry_job_leave(job, code ? code : append(rollout, prompts, offset, error));
}

static enum ry_code extend(struct ry_rollout *rollout, size_t steps, struct ry_error *error)
{
    const struct ry_rollout_settings *settings = &rollout->settings;

    if (!settings->groups)
        return ry_refuse(error, RY_FAILED_PRECONDITION,
                         "the job %s has no steps, as it was given no `groups`", rollout->job.id);
    enum ry_code code = ry_rollout_open(rollout, error);

    if (code || (code = ry_training_follow(rollout, true, error)) || steps <= settings->steps)
        return code;
    if (rollout->header.state == RY_JOB_FAILED || rollout->header.state == RY_JOB_CANCELLED)
        return ry_refuse(error, RY_FAILED_PRECONDITION, "the job %s is %s; resume it first%s%s",
                         rollout->job.id, ry_job_state_name(rollout->header.state),
                         *rollout->header.problem.message ? ". Its problem: " : "",
                         rollout->header.problem.message);
    if (!ry_journal_check_sources(rollout->journal, error))
        return RY_FAILED_PRECONDITION;
    uint64_t usable = ry_journal_capacity(rollout->journal, settings);

    for (enum ry_fate fate = RY_FATE_KEPT + 1; fate < RY_FATE_COUNT; fate++)
        usable -= ry_min(usable, ry_journal_counts(rollout->journal)->groups[fate]);
    if (steps > usable / settings->groups)
        return ry_refuse(error, RY_FAILED_PRECONDITION,
                         "the job's prompts are enough for at most %" PRIu64 " steps",
                         usable / settings->groups);
    ry_rollout_set_steps(rollout, steps);
    /* Merging after every step of a long training run would copy the same samples again and again.
     */
    rollout->header.skips_merge = true;
    return ry_rollout_start(rollout, error);
}

enum ry_code ry_rollouts_extend(struct ry_job_table *table, const char *id, size_t steps,
                                struct ry_error *error)
{
    struct ry_job *job;
    enum ry_code code = ry_job_enter(table, id, NULL, &job, error);

    return code ? code : ry_job_leave(job, extend((struct ry_rollout *)job, steps, error));
}
