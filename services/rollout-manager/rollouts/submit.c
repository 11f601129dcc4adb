/* How a job comes to a generator: submitted, submitted again, or found on disk. */
#include "common/base/clock.h"
#include "common/os/files.h"
#include "rollout-manager/rollouts/state.h"

#include <inttypes.h>
#include <unistd.h>

struct intake {
    uint64_t hash;
    uint64_t count;
    uint64_t usable;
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

static enum ry_code create(struct ry_rollout *rollout,
                           const struct ry_rollout_submission *submission, struct ry_error *error)
{
    const struct ry_rollout_settings *settings = submission->settings;
    struct intake intake;

    /* A command has checked its options itself. */
    if (!rollout->generator->config.is_command && json_object_size(settings->options) &&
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
    rollout->header = (struct ry_job_header){intake.hash, ry_clock_seconds(CLOCK_REALTIME),
                                             .state = RY_ROLLOUT_RUNNING};
    ry_journal_write_header(rollout->journal, &rollout->header, settings);
    return ry_journal_commit(rollout->journal, error) &&
                   ry_rollout_settings_read(settings->json, &rollout->settings, error)
               ? RY_OK
               : RY_INTERNAL;
}

static enum ry_code compare(const struct ry_rollout *rollout,
                            const struct ry_rollout_submission *submission, struct ry_error *error)
{
    struct intake intake;
    struct ry_error difference = {"the prompts differ"};
    enum ry_code code = read_prompts(submission, NULL, NULL, &intake, error);

    if (code)
        return code;
    ry_generator_enter(rollout->generator);
    bool is_same = intake.hash == rollout->header.prompts_hash &&
                   ry_rollout_settings_agree(&rollout->settings, submission->settings, &difference);

    ry_generator_leave(rollout->generator);
    return is_same ? RY_OK
                   : ry_refuse(error, RY_ALREADY_EXISTS, "the job was begun with other inputs: %s",
                               difference.message);
}

/* Leaves no trace of a submission that was refused. */
static void abandon(struct ry_rollout *rollout)
{
    ry_rollout_close(rollout);
    unlink(ry_path_in(rollout->directory, RY_JOURNAL_FILE).text);
    rmdir(rollout->directory);
}

/* From disk, or else from `submission`, which may be NULL. Nobody else knows of the job yet. */
static enum ry_code load(struct ry_rollout *rollout, const struct ry_rollout_submission *submission,
                         struct ry_error *error)
{
    if (submission && !ry_make_directories(rollout->directory, error))
        return RY_INTERNAL;
    enum ry_code code = ry_journal_open(rollout->directory, true, &rollout->journal, error);

    if (!code)
        code =
            ry_journal_read_header(rollout->journal, &rollout->header, &rollout->settings, error);
    if (!submission || (code && code != RY_ABSENT))
        return code;

    /* A command that no engine would take can be corrected, as there is nothing to mix. */
    if (!code && rollout->generator->config.is_command &&
        ry_journal_clear_if_unused(rollout->journal)) {
        ry_rollout_settings_free(&rollout->settings);
        return create(rollout, submission, error);
    }
    if (!code)
        return compare(rollout, submission, error);
    if ((code = create(rollout, submission, error)))
        abandon(rollout);
    return code;
}

/* A finished job starts again for more steps, or for a merged file that has gone. */
static enum ry_code carry_on(struct ry_rollout *rollout,
                             const struct ry_rollout_submission *submission, struct ry_error *error)
{
    size_t steps = rollout->settings.steps;
    enum ry_code code = ry_rollout_open(rollout, error);

    if (code)
        return code;
    if (submission && !ry_rollout_settings_adjust(&rollout->settings, submission->settings))
        return ry_refuse(error, RY_INTERNAL, "out of memory");
    rollout->generator->pool.changes++;
    bool has_more = rollout->settings.steps > steps;
    bool lacks_file =
        submission && !rollout->header.is_paced && access(rollout->samples_path, F_OK) != 0;

    if (rollout->header.state == RY_ROLLOUT_RUNNING
            ? has_more || !rollout->merge.is_started
            : rollout->header.state == RY_ROLLOUT_DONE && (has_more || lacks_file))
        return ry_rollout_start(rollout, error);
    if (!ry_rollout_is_active(rollout))
        ry_rollout_publish(rollout, rollout->header.state, rollout->header.problem.message);
    return RY_OK;
}

static void enrol(struct ry_generator *generator, struct ry_rollout *rollout)
{
    struct ry_link *later = &generator->rollouts;

    while (later->previous != &generator->rollouts &&
           RY_OWNER(later->previous, struct ry_rollout, link)->header.created >
               rollout->header.created)
        later = later->previous;
    ry_list_append(later, &rollout->link);
    generator->rollout_count++;
}

static enum ry_code take_in(struct ry_generator *generator, const char *id, const char *directory,
                            const struct ry_rollout_submission *submission, struct ry_error *error)
{
    ry_generator_enter(generator);
    struct ry_rollout *known = ry_generator_find(generator, id, error);
    bool is_full = generator->rollout_count >= RY_MOST_ROLLOUTS;

    ry_generator_leave(generator);
    if (!known && is_full && submission)
        return ry_refuse(error, RY_FAILED_PRECONDITION, "there are %d jobs already; delete some",
                         RY_MOST_ROLLOUTS);
    struct ry_rollout *rollout = known ? known : ry_rollout_new(generator, id, directory, error);

    if (!rollout)
        return RY_INTERNAL;
    enum ry_code code = known && submission ? compare(rollout, submission, error)
                                            : load(rollout, submission, error);

    if (code && !known)
        ry_rollout_free(rollout);
    if (code)
        return code;
    ry_generator_enter(generator);
    if (!known)
        enrol(generator, rollout);
    code = carry_on(rollout, submission, error);
    if (!submission && !ry_rollout_is_active(rollout))
        ry_rollout_close(rollout);
    ry_generator_leave(generator);
    return code;
}

enum ry_code ry_generator_submit(struct ry_generator *generator,
                                 const struct ry_rollout_submission *submission,
                                 struct ry_error *error)
{
    pthread_mutex_lock(&generator->submit_lock);
    enum ry_code code =
        take_in(generator, submission->id, submission->directory, submission, error);

    pthread_mutex_unlock(&generator->submit_lock);
    return code;
}

enum ry_code ry_generator_adopt(struct ry_generator *generator, const char *id,
                                const char *directory, struct ry_error *error)
{
    pthread_mutex_lock(&generator->submit_lock);
    enum ry_code code = take_in(generator, id, directory, NULL, error);

    pthread_mutex_unlock(&generator->submit_lock);
    return code;
}
