/* What a user asks of a rollout job: to begin, to go on with the same inputs, or more steps. */

#include "common/base/clock.h"
#include "rollout-manager/jobs/job_file.h"
#include "rollout-manager/rollouts/rollout.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* samples.jsonl repeats the gold for each sample. A manager does not write it with a larger one. */
enum { LARGEST_REPEATED_GOLD = 64 * 1024 };

struct intake {
    uint64_t hash;
    uint64_t count;
    uint64_t usable;
    size_t largest_gold;
    struct ry_error first_problem;
};

static void note_scorers(struct ry_row_scorers *scorers, struct ry_batch batch)
{
    batch.names.needs = RY_NEEDS_PROMPTS;
    ry_row_scorers_add(scorers, &batch);
}

/* Adds them to `journal` and `scorers`, either of which may be NULL. */
static enum ry_code read_prompts(const struct ry_rollout_submission *submission,
                                 struct ry_journal *journal, struct ry_row_scorers *scorers,
                                 struct intake *intake, struct ry_error *error)
{
    struct ry_prompt prompt = {0};
    struct ry_arena arena = {0};
    const struct ry_batch *batch;
    bool is_whole = true;

    *intake = (struct intake){RY_HASH_SEED, .first_problem = {"there are none"}};
    while ((batch = submission->read(submission->source, error)) && batch->count) {
        if (scorers)
            note_scorers(scorers, *batch);
        for (size_t i = 0; i < batch->count; i++) {
            ry_prompt_read(&prompt, batch, i, &arena);
            if (submission->check && !prompt.problem.size)
                submission->check(submission->source, batch, i, &prompt.problem);
            is_whole &= !ry_prompt_lacks_memory(&prompt);
            if (!intake->count++ && prompt.problem.size)
                ry_fail(&intake->first_problem, "%.*s",
                        RY_STR_ARG(ry_buffer_text(&prompt.problem)));
            intake->largest_gold = ry_max(intake->largest_gold, prompt.grading.size);
            intake->usable += !prompt.problem.size;
            intake->hash = ry_prompt_hash(intake->hash, &prompt);
            if (journal)
                ry_journal_add_prompt(journal, &prompt);
        }
    }
    ry_prompt_free(&prompt);
    ry_arena_free(&arena);
    if (!batch || !(is_whole || ry_fail(error, "out of memory")))
        return RY_INTERNAL;
    return intake->usable ? RY_OK
                          : ry_refuse(error, RY_INVALID_ARGUMENT, "no prompt can be used: %s",
                                      intake->first_problem.message);
}

static enum ry_code write_job(struct ry_rollout *rollout,
                              const struct ry_rollout_submission *submission,
                              struct ry_error *error)
{
    const struct ry_rollout_settings *settings = submission->settings;
    bool is_command = ry_rollouts_of(rollout)->resources.is_command;
    struct intake intake;

    /* A command has checked its options itself. */
    if (!is_command && json_object_size(settings->options) &&
        !(rollout->row_scorers = ry_allocate(sizeof *rollout->row_scorers, error)))
        return RY_INTERNAL;
    enum ry_code code =
        read_prompts(submission, rollout->journal, rollout->row_scorers, &intake, error);

    if (code)
        return code;
    if (settings->groups * settings->steps > intake.usable)
        return ry_refuse(error, RY_INVALID_ARGUMENT,
                         "`groups` times `steps` is %zu, but only %" PRIu64 " prompts can be used",
                         settings->groups * settings->steps, intake.usable);
    rollout->header =
        (struct ry_job_header){.prompts_hash = intake.hash,
                               .created = ry_clock_seconds(CLOCK_REALTIME),
                               .state = RY_JOB_RUNNING,
                               .skips_merge = !is_command && settings->n > 1 &&
                                              intake.largest_gold > LARGEST_REPEATED_GOLD};
    ry_journal_write_header(rollout->journal, &rollout->header, settings);
    ry_rollout_settings_free(&rollout->settings);
    if (!ry_rollout_settings_read(settings->json, &rollout->settings, error) ||
        !ry_journal_commit(rollout->journal, error))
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

static enum ry_code compare(const struct ry_rollout *rollout,
                            const struct ry_rollout_submission *submission, struct ry_error *error)
{
    struct intake intake;
    struct ry_error difference = {"the prompts differ"};
    enum ry_code code = read_prompts(submission, NULL, NULL, &intake, error);

    if (code || (intake.hash == rollout->header.prompts_hash &&
                 ry_rollout_settings_agree(&rollout->settings, submission->settings, &difference)))
        return code;
    return ry_refuse(error, RY_ALREADY_EXISTS, "the job was begun with other inputs: %s",
                     difference.message);
}

/* A finished job starts again for more steps, or for a merged file that has gone. */
static enum ry_code carry_on(struct ry_rollout *rollout, const struct ry_rollout_settings *settings,
                             struct ry_error *error)
{
    size_t steps = rollout->settings.steps;
    enum ry_code code = ry_rollout_open(rollout, error);

    if (code)
        return code;
    pthread_mutex_lock(&rollout->job.table->lock);
    bool is_adjusted = ry_rollout_settings_adjust(&rollout->settings, settings);

    pthread_mutex_unlock(&rollout->job.table->lock);
    if (!is_adjusted)
        return ry_refuse(error, RY_INTERNAL, "out of memory");
    bool has_more = rollout->settings.steps > steps;
    bool lacks_file =
        !rollout->header.skips_merge && !ry_directory_has(rollout->job.directory, RY_SAMPLES_FILE);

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

static enum ry_code extend(struct ry_rollout *rollout, size_t steps, struct ry_error *error)
{
    struct ry_rollout_settings *settings = &rollout->settings;
    const struct ry_job_counts *counts = &rollout->shown.counts;
    uint64_t usable = counts->prompts;

    for (enum ry_fate fate = RY_FATE_KEPT + 1; fate < RY_FATE_COUNT; fate++)
        usable -= counts->groups[fate];
    if (!settings->groups)
        return ry_refuse(error, RY_FAILED_PRECONDITION,
                         "the job %s has no steps, as it was given no `groups`", rollout->job.id);
    if (steps <= settings->steps)
        return RY_OK;
    if (rollout->header.state == RY_JOB_FAILED || rollout->header.state == RY_JOB_CANCELLED)
        return ry_refuse(error, RY_FAILED_PRECONDITION, "the job %s is %s; resume it first",
                         rollout->job.id, ry_job_state_name(rollout->header.state));
    if (steps > usable / settings->groups)
        return ry_refuse(error, RY_FAILED_PRECONDITION,
                         "the job's prompts are enough for at most %" PRIu64 " steps",
                         usable / settings->groups);
    enum ry_code code = ry_rollout_open(rollout, error);

    if (code)
        return code;
    pthread_mutex_lock(&rollout->job.table->lock);
    if (json_object_set_new(settings->json, "steps", json_integer((json_int_t)steps)) == 0)
        settings->steps = steps;
    pthread_mutex_unlock(&rollout->job.table->lock);
    /* Merging after every step of a long training run would copy the same samples again and again.
     */
    rollout->header.skips_merge = true;
    return settings->steps == steps ? ry_rollout_start(rollout, error)
                                    : ry_refuse(error, RY_INTERNAL, "out of memory");
}

enum ry_code ry_rollouts_extend(struct ry_job_table *table, const char *id, size_t steps,
                                struct ry_error *error)
{
    struct ry_job *job;
    enum ry_code code = ry_job_enter(table, id, NULL, &job, error);

    return code ? code : ry_job_leave(job, extend((struct ry_rollout *)job, steps, error));
}
