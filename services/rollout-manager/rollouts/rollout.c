/* A rollout job's life: loaded, started, run, merged, stopped.
 *
 * While its journal is open a job has a thread, which advances the run and does all of its disk
 * work. That thread holds `control` except while it waits or merges, so a command changes the job
 * between two turns, on the caller's thread, and keeps no other job waiting. */

#include "rollout-manager/rollouts/rollout.h"

#include "common/base/clock.h"
#include "rollout-manager/jobs/job_file.h"
#include "rollout-manager/rollouts/store/export.h"
#include "rollout-manager/rollouts/store/redo.h"
#include "rollout-manager/rollouts/store/turns.h"
#include "rollout-manager/rollouts/training.h"

#include <stdlib.h>
#include <unistd.h>

/* An idle job stays open for a while, as a trainer will soon ask for the next step. */
enum { MOST_IDLE_WORKERS = 16 };
static const double IDLE_SECONDS = 60;

void ry_rollout_wake(void *rollout)
{
    sem_post(&((struct ry_rollout *)rollout)->wake);
}

/* Tells others of the header, and of what is committed. */
static void show(struct ry_rollout *rollout, const struct ry_run_status *status, bool is_news)
{
    struct ry_rollout_shown *shown = &rollout->shown;

    pthread_mutex_lock(&rollout->job.table->lock);
    uint64_t kept = shown->counts.groups[RY_FATE_KEPT];

    if (rollout->journal && !ry_journal_needs_commit(rollout->journal))
        shown->counts = *ry_journal_counts(rollout->journal);
    if (!rollout->run || shown->started == 0) {
        shown->started = rollout->run ? ry_now() : 0;
        shown->progress_at_start = ry_rollout_progress(rollout);
    }
    if (is_news || kept != shown->counts.groups[RY_FATE_KEPT])
        ry_job_publish(&rollout->job, rollout->header.state, rollout->header.problem.message);
    shown->run = *status;
    ry_rollout_sort_calls(rollout);
    pthread_mutex_unlock(&rollout->job.table->lock);
}

static void show_header(struct ry_rollout *rollout)
{
    struct ry_run_status idle = {.state = rollout->header.ran_out ? RY_RUN_SHORT : RY_RUN_GOING};

    show(rollout, &idle, true);
}

static void list(struct ry_rollout *rollout)
{
    pthread_mutex_lock(&rollout->job.table->lock);
    ry_job_list(&rollout->job, rollout->header.created);
    pthread_mutex_unlock(&rollout->job.table->lock);
}

void ry_rollout_list(struct ry_rollout *rollout)
{
    show_header(rollout);
    list(rollout);
}

static void end_work(struct ry_rollout *rollout)
{
    ry_run_close(rollout->run);
    rollout->run = NULL;
    rollout->is_merging = false;
    rollout->is_merge_stopped = true;
    pthread_mutex_lock(&rollout->merge_lock);
    pthread_mutex_unlock(&rollout->merge_lock);
}

static bool save_header(struct ry_rollout *rollout, enum ry_job_state state, const char *problem,
                        bool ran_out, struct ry_error *error)
{
    rollout->header.state = state;
    rollout->header.ran_out = ran_out;
    rollout->header.is_damaged |= atomic_exchange(&rollout->met_damage, false);
    ry_fail(&rollout->header.problem, "%s", problem);
    if (!rollout->journal)
        return ry_fail(error, "its file cannot be opened");
    ry_journal_write_header(rollout->journal, &rollout->header, &rollout->settings);
    return ry_journal_commit(rollout->journal, error);
}

/* Ends its run or merge, and records the state. RY_JOB_RUNNING leaves it for a later start. */
static void stop(struct ry_rollout *rollout, enum ry_job_state state, const char *problem,
                 bool ran_out)
{
    const struct ry_log *log = rollout->job.table->log;
    bool is_command = ry_rollouts_of(rollout)->resources.is_command;
    struct ry_error error;

    end_work(rollout);
    /* Their agents are told that they are over. */
    if (rollout->journal && rollout->settings.has_agent &&
        (state == RY_JOB_FAILED || state == RY_JOB_CANCELLED))
        ry_journal_forget_unfinished_episodes(rollout->journal);
    /* On a full disk the unfinished samples may not fit, while the state alone does. */
    for (int tries = 0; tries < 2 && !save_header(rollout, state, problem, ran_out, &error);
         tries++)
        RY_LOG(log, RY_INFO, "a job's state was not saved", ry_log_text("job", rollout->job.id),
               ry_log_text("reason", error.message));
    if (state != RY_JOB_RUNNING)
        RY_LOG(log, state == RY_JOB_FAILED && !is_command ? RY_FAILURE : RY_INFO, "a job has ended",
               ry_log_text("job", rollout->job.id), ry_log_text("state", ry_job_state_name(state)),
               ry_log_text("reason", problem));
    rollout->used_at = ry_now();
    show_header(rollout);
}

void ry_rollout_halt(struct ry_rollout *rollout)
{
    if (ry_rollout_is_active(rollout))
        stop(rollout, RY_JOB_RUNNING, "", false);
}

void ry_rollout_fail(struct ry_rollout *rollout, const struct ry_error *problem)
{
    stop(rollout, RY_JOB_FAILED, problem->message, false);
}

bool ry_rollout_commit(struct ry_rollout *rollout, struct ry_error *error)
{
    bool is_committed = rollout->run ? ry_run_commit(rollout->run, error)
                                     : ry_journal_commit(rollout->journal, error);
    struct ry_run_status status = rollout->shown.run;

    show(rollout, &status, false);
    return is_committed;
}

/* The member is there, so its value is changed in place, which cannot fail. */
void ry_rollout_set_steps(struct ry_rollout *rollout, size_t steps)
{
    pthread_mutex_lock(&rollout->job.table->lock);
    json_integer_set(json_object_get(rollout->settings.json, "steps"), (json_int_t)steps);
    rollout->settings.steps = steps;
    pthread_mutex_unlock(&rollout->job.table->lock);
}

static bool merge_goes_on(void *opaque)
{
    struct ry_rollout *rollout = opaque;

    if (ry_rollouts_of(rollout)->governor)
        ry_governor_pace(ry_rollouts_of(rollout)->governor);
    return !rollout->is_merge_stopped;
}

/* It lets go of `control` meanwhile. */
static bool merge(struct ry_rollout *rollout, struct ry_error *error)
{
    struct ry_path path = ry_path_in(rollout->job.directory, RY_SAMPLES_FILE);
    struct ry_journal *reader = ry_journal_open_reader(rollout->job.directory, error);
    struct ry_export export;

    rollout->is_merging = true;
    rollout->is_merge_stopped = false;
    if (!reader)
        return false;
    pthread_mutex_lock(&rollout->merge_lock);
    ry_fair_unlock(&rollout->job.control);
    bool is_saved =
        ry_export_open(&export, reader, &rollout->settings, error) &&
        ry_export_save(&export, RY_EXPORT_SAMPLES, path.text, merge_goes_on, rollout, error);

    if (ry_journal_met_damage(reader))
        rollout->met_damage = true;
    ry_export_close(&export);
    ry_journal_close(reader);
    pthread_mutex_unlock(&rollout->merge_lock);
    ry_fair_lock(&rollout->job.control);
    return is_saved;
}

/* Returns how long the thread may wait. */
static double take_turn(struct ry_rollout *rollout)
{
    struct ry_run_status status;
    struct ry_error error;

    ry_run_advance(rollout->run, &status);
    /* A rollback starts the job anew. A run that has failed may have lost its writes. */
    if (status.has_new_weights && status.state != RY_RUN_FAILED) {
        size_t starts = rollout->starts;

        if (ry_training_follow(rollout, true, &error) || rollout->starts != starts)
            return 0;
    }
    show(rollout, &status, status.state != RY_RUN_GOING);
    if (status.state == RY_RUN_GOING)
        return status.wait;
    if (status.state != RY_RUN_FAILED && !rollout->header.skips_merge) {
        end_work(rollout);
        bool is_committed = ry_journal_commit(rollout->journal, &error);

        if (!is_committed || !merge(rollout, &error))
            status = (struct ry_run_status){.state = RY_RUN_FAILED, .problem = error};
        /* Whoever stopped the merge has decided what becomes of the job. */
        if (is_committed && !rollout->is_merging)
            return 0;
    }
    stop(rollout, status.state == RY_RUN_FINISHED ? RY_JOB_DONE : RY_JOB_FAILED,
         status.problem.message, status.state == RY_RUN_SHORT);
    return 0;
}

static void close_job(struct ry_job *job)
{
    struct ry_rollout *rollout = (struct ry_rollout *)job;

    ry_rollout_halt(rollout);
    /* So that a later process, too, repairs it at a resume. */
    if (rollout->journal && rollout->met_damage) {
        rollout->header.is_damaged = true;
        ry_journal_write_header(rollout->journal, &rollout->header, &rollout->settings);
        ry_journal_commit(rollout->journal, &(struct ry_error){0});
    }
    ry_journal_close(rollout->journal);
    rollout->journal = NULL;
    if (rollout->has_worker)
        ry_rollout_wake(rollout);
}

static void *work(void *opaque)
{
    struct ry_rollout *rollout = opaque;
    struct ry_rollouts *rollouts = ry_rollouts_of(rollout);

    ry_fair_lock(&rollout->job.control);
    while (rollout->journal) {
        bool is_idle = !rollout->run && !rollout->readers;

        ry_training_update(rollout);
        /* Such writes only note what was read, and a later read notes it again. */
        if (!rollout->run && ry_journal_needs_commit(rollout->journal))
            ry_rollout_commit(rollout, &(struct ry_error){0});
        if (is_idle && (rollouts->idle_workers >= MOST_IDLE_WORKERS ||
                        ry_now() >= rollout->used_at + IDLE_SECONDS))
            break;
        double wait = rollout->run ? take_turn(rollout) : IDLE_SECONDS;
        double rest = rollout->run ? rollout->shown.run.rest : 0;
        struct timespec until = ry_timespec(ry_now() + wait);

        rollouts->idle_workers += is_idle;
        ry_fair_unlock(&rollout->job.control);
        /* Otherwise it is the pool's thread that waits off the debt, and with it this job. */
        if (rollouts->governor)
            (wait > 0 ? ry_governor_charge : ry_governor_pace)(rollouts->governor);
        if (rest > 0)
            ry_sleep(rest);
        sem_clockwait(&rollout->wake, CLOCK_MONOTONIC, &until);
        while (sem_trywait(&rollout->wake) == 0)
            continue;
        rollouts->idle_workers -= is_idle;
        ry_fair_lock(&rollout->job.control);
    }
    rollout->has_worker = false;
    close_job(&rollout->job);
    ry_fair_unlock(&rollout->job.control);
    ry_job_release(&rollout->job);
    return NULL;
}

enum ry_code ry_rollout_open(struct ry_rollout *rollout, struct ry_error *error)
{
    enum ry_journal_use use =
        rollout->header.state == RY_JOB_DONE ? RY_JOURNAL_AS_DONE : RY_JOURNAL_TO_WRITE;
    enum ry_code code =
        rollout->journal ? RY_OK
                         : ry_journal_open(rollout->job.directory, use, &rollout->journal, error);
    pthread_t thread;

    rollout->used_at = ry_now();
    if (code || rollout->has_worker)
        return code;
    if (!ry_thread_start(&thread, work, rollout, error))
        return RY_INTERNAL;
    pthread_detach(thread);
    ry_job_retain(&rollout->job);
    rollout->has_worker = true;
    return RY_OK;
}

static bool start_tool_loop(struct ry_rollout *rollout, struct ry_error *error)
{
    pthread_mutex_lock(&rollout->job.table->lock);
    struct ry_tool_loop *loop = ry_rollouts_of(rollout)->tool_loop;
    bool is_started = !rollout->settings.tools || !loop ||
                      ry_tool_loop_add(loop, rollout->job.id, &rollout->settings, error);

    pthread_mutex_unlock(&rollout->job.table->lock);
    return is_started;
}

enum ry_code ry_rollout_start(struct ry_rollout *rollout, struct ry_error *error)
{
    enum ry_code code = ry_rollout_open(rollout, error);
    struct ry_run_config config = {.resources = &ry_rollouts_of(rollout)->resources,
                                   .name = rollout->job.id,
                                   .settings = &rollout->settings,
                                   .journal = rollout->journal,
                                   .row_scorers = rollout->row_scorers,
                                   .is_first = !rollout->starts,
                                   .wake = ry_rollout_wake,
                                   .take_calls = ry_rollout_take_calls,
                                   .return_calls = ry_rollout_return_calls,
                                   .owner = rollout};
    struct ry_run_status status;

    if (code && rollout->header.state == RY_JOB_RUNNING)
        stop(rollout, RY_JOB_FAILED, error->message, false);
    if (code)
        return code;
    /* A run commits the header with its own writes, so that it knows if they are lost. */
    if (rollout->run) {
        ry_journal_write_header(rollout->journal, &rollout->header, &rollout->settings);
        ry_rollout_wake(rollout);
        ry_run_adjust(rollout->run);
        return ry_rollout_commit(rollout, error) ? RY_OK : RY_INTERNAL;
    }
    end_work(rollout);
    /* A command's agents and the built-in loop's have ended with the last process. */
    if (!rollout->starts && rollout->settings.has_agent &&
        (rollout->settings.tools || config.resources->is_command))
        ry_journal_forget_unfinished_episodes(rollout->journal);
    /* It would pass for the result of what is now asked. */
    unlink(ry_path_in(rollout->job.directory, RY_SAMPLES_FILE).text);
    if (!save_header(rollout, RY_JOB_RUNNING, "", false, error) ||
        !(rollout->run = ry_run_open(&config, &status, error))) {
        stop(rollout, RY_JOB_FAILED, error->message, false);
        return RY_INTERNAL;
    }
    rollout->starts++;
    show(rollout, &status, true);
    if (!start_tool_loop(rollout, error)) {
        ry_rollout_fail(rollout, error);
        return RY_FAILED_PRECONDITION;
    }
    ry_rollout_wake(rollout);
    return RY_OK;
}

static enum ry_code load(struct ry_job *job, struct ry_error *error)
{
    struct ry_rollout *rollout = (struct ry_rollout *)job;

    sem_init(&rollout->wake, 0, 0);
    ry_link_init(&rollout->calls);
    pthread_mutex_init(&rollout->merge_lock, NULL);
    if (!ry_directory_has(job->directory, RY_JOURNAL_FILE) &&
        !ry_directory_has(job->directory, RY_SHARDS_FOLDER))
        return RY_ABSENT;
    enum ry_code code =
        ry_journal_open(job->directory, RY_JOURNAL_TO_LIST, &rollout->journal, error);

    if (!code && !(code = ry_journal_read_header(rollout->journal, &rollout->header,
                                                 &rollout->settings, error)))
        show_header(rollout);
    close_job(job);
    if (code)
        return code;
    /* A command first compares its inputs. A job that cannot start is listed as failed. */
    if (rollout->header.state == RY_JOB_RUNNING && !ry_rollouts_of(rollout)->resources.is_command)
        ry_rollout_start(rollout, error);
    list(rollout);
    return RY_OK;
}

static enum ry_code cancel(struct ry_job *job, struct ry_error *error)
{
    struct ry_rollout *rollout = (struct ry_rollout *)job;

    /* Between its steps a job is done, and yet its training is not over. */
    bool is_between_steps = rollout->settings.groups && rollout->header.state == RY_JOB_DONE;
    enum ry_code code = is_between_steps ? ry_rollout_open(rollout, error) : RY_OK;

    if (!code && (is_between_steps || ry_rollout_is_active(rollout)))
        stop(rollout, RY_JOB_CANCELLED, "", false);
    return code;
}

/* Shards are read again only if one is known to be damaged. */
static enum ry_code resume(struct ry_job *job, bool retries_errors, struct ry_error *error)
{
    struct ry_rollout *rollout = (struct ry_rollout *)job;
    size_t groups = rollout->settings.groups;
    bool is_damaged = rollout->header.is_damaged || rollout->met_damage;
    bool has_failed = rollout->header.state == RY_JOB_FAILED;
    enum ry_code code = ry_rollout_open(rollout, error);

    if (code)
        return code;
    const struct ry_job_counts *counts = ry_journal_counts(rollout->journal);

    retries_errors &= counts->samples[RY_ERROR] > 0;
    if (!is_damaged && !retries_errors &&
        (ry_rollout_is_active(rollout) || rollout->header.state == RY_JOB_DONE))
        return RY_OK;
    ry_rollout_halt(rollout);
    uint64_t before = ry_next_sequence(counts);

    if (groups && has_failed)
        ry_redo_outage(rollout->journal, before / groups);
    if (is_damaged)
        ry_redo_damaged(rollout->journal);
    /* A trainer may have learnt from the steps, and will not read them again. */
    if (retries_errors)
        ry_redo_errors(rollout->journal, groups && !ry_rollouts_of(rollout)->resources.is_command
                                             ? RY_UNDELIVERED_ERRORS
                                             : RY_ALL_ERRORS);
    if (ry_next_sequence(counts) < before)
        ry_rollout_outdate_readers(rollout, ry_next_sequence(counts));
    rollout->header.is_damaged = false;
    rollout->met_damage = false;
    if ((code = ry_rollout_start(rollout, error)))
        rollout->met_damage = is_damaged;
    return code;
}

static void free_job(struct ry_job *job)
{
    ry_rollout_turn_calls_away((struct ry_rollout *)job);
    ry_rollout_settings_free(&((struct ry_rollout *)job)->settings);
    free(((struct ry_rollout *)job)->row_scorers);
}

static void stop_tool_loop(struct ry_job_table *table)
{
    pthread_mutex_lock(&table->lock);
    struct ry_tool_loop *loop = ((struct ry_rollouts *)table)->tool_loop;

    ((struct ry_rollouts *)table)->tool_loop = NULL;
    pthread_mutex_unlock(&table->lock);
    ry_tool_loop_free(loop);
}

static bool post_call(void *table, struct ry_episode_call *call)
{
    return ry_rollouts_post(table, call);
}

struct ry_job_table *ry_rollouts_new(const struct ry_rollouts_config *config,
                                     struct ry_error *error)
{
    static const struct ry_job_kind kind = {.noun = "job",
                                            .job_size = sizeof(struct ry_rollout),
                                            .table_size = sizeof(struct ry_rollouts),
                                            .load = load,
                                            .cancel = cancel,
                                            .resume = resume,
                                            .close = close_job,
                                            .status = ry_rollout_status,
                                            .free = free_job,
                                            .stop = stop_tool_loop};
    struct ry_rollouts *rollouts =
        (struct ry_rollouts *)ry_job_table_new(&kind, config->log, error);

    if (!rollouts)
        return NULL;
    rollouts->governor = config->governor;
    rollouts->resources = (struct ry_run_resources){.pool = config->pool,
                                                    .scoring = config->scoring,
                                                    .is_command = config->is_command,
                                                    .prompt_room = SIZE_MAX};
    rollouts->tool_loop = ry_tool_loop_new(
        &(struct ry_tool_loop_config){config->tools, config->interpreters, config->log,
                                      config->governor, post_call, &rollouts->table},
        error);
    if (rollouts->tool_loop)
        return &rollouts->table;
    ry_job_table_free(&rollouts->table);
    return NULL;
}

void ry_rollouts_set_room(struct ry_job_table *table, size_t bytes)
{
    ((struct ry_rollouts *)table)->resources.prompt_room = bytes;
}
