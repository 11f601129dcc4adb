/* A job's life: started, run, merged, stopped. */
#include "common/base/clock.h"
#include "common/base/thread.h"
#include "rollout-manager/rollouts/state.h"
#include "rollout-manager/rollouts/store/export.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const char *ry_rollout_state_name(enum ry_rollout_state state)
{
    static const char *const names[] = {"running", "done", "failed", "cancelled"};

    return names[state];
}

struct ry_rollout *ry_rollout_new(struct ry_generator *generator, const char *id,
                                  const char *directory, struct ry_error *error)
{
    struct ry_rollout *rollout = ry_allocate(sizeof *rollout, error);

    if (!rollout)
        return NULL;
    rollout->generator = generator;
    snprintf(rollout->id, sizeof rollout->id, "%s", id);
    ry_link_init(&rollout->link);
    ry_link_init(&rollout->open_link);
    ry_link_init(&rollout->holds);
    pthread_mutex_init(&rollout->outlook_lock, NULL);
    rollout->directory = strdup(directory);
    if (rollout->directory &&
        asprintf(&rollout->samples_path, "%s/" RY_SAMPLES_FILE, directory) >= 0)
        return rollout;
    ry_fail(error, "out of memory");
    free(rollout->directory);
    free(rollout);
    return NULL;
}

void ry_rollout_free(struct ry_rollout *rollout)
{
    ry_rollout_close(rollout);
    ry_rollout_settings_free(&rollout->settings);
    pthread_mutex_destroy(&rollout->outlook_lock);
    free(rollout->directory);
    free(rollout->row_scorers);
    free(rollout->samples_path);
    free(rollout);
}

enum ry_code ry_rollout_open(struct ry_rollout *rollout, struct ry_error *error)
{
    enum ry_code code = rollout->journal
                            ? RY_OK
                            : ry_journal_open(rollout->directory, false, &rollout->journal, error);

    if (code)
        return code;
    if (ry_link_is_alone(&rollout->open_link))
        ry_list_append(&rollout->generator->open, &rollout->open_link);
    rollout->used_at = ry_now();
    rollout->counts = ry_journal_counts(rollout->journal, true);
    return RY_OK;
}

void ry_rollout_close(struct ry_rollout *rollout)
{
    ry_link_remove(&rollout->open_link);
    ry_journal_close(rollout->journal);
    rollout->journal = NULL;
}

void ry_rollout_publish(struct ry_rollout *rollout, enum ry_rollout_state state,
                        const char *problem)
{
    pthread_mutex_lock(&rollout->outlook_lock);
    rollout->outlook = state;
    ry_fail(&rollout->outlook_problem, "%s", problem);
    pthread_mutex_unlock(&rollout->outlook_lock);
    for (struct ry_link *at = rollout->holds.next; at != &rollout->holds; at = at->next) {
        struct ry_rollout_hold *hold = RY_OWNER(at, struct ry_rollout_hold, link);

        if (hold->wake)
            hold->wake(hold->owner);
    }
}

enum ry_rollout_state ry_rollout_state(const struct ry_rollout_hold *hold, struct ry_error *problem)
{
    pthread_mutex_lock(&hold->rollout->outlook_lock);
    enum ry_rollout_state state = hold->rollout->outlook;

    *problem = hold->rollout->outlook_problem;
    pthread_mutex_unlock(&hold->rollout->outlook_lock);
    return state;
}

static void end_work(struct ry_rollout *rollout)
{
    ry_run_close(rollout->run);
    rollout->run = NULL;
    if (rollout->merge.is_started) {
        rollout->merge.is_stopped = true;
        pthread_join(rollout->merge.thread, NULL);
        rollout->merge.is_started = false;
    }
}

static bool save_state(struct ry_rollout *rollout, enum ry_rollout_state state, const char *problem,
                       struct ry_error *error)
{
    rollout->header.state = state;
    ry_fail(&rollout->header.problem, "%s", problem);
    ry_journal_write_header(rollout->journal, &rollout->header, &rollout->settings);
    bool is_saved = ry_journal_commit(rollout->journal, error);

    rollout->counts = ry_journal_counts(rollout->journal, true);
    return is_saved;
}

void ry_rollout_stop(struct ry_rollout *rollout, enum ry_rollout_state state, const char *problem)
{
    const struct ry_log *log = rollout->generator->config.log;
    struct ry_error error;

    end_work(rollout);

    /* On a full disk the unfinished samples may not fit, while the state alone does. */
    for (int tries = 0; tries < 2 && !save_state(rollout, state, problem, &error); tries++)
        RY_LOG(log, RY_INFO, "a job's state was not saved", ry_log_text("job", rollout->id),
               ry_log_text("reason", error.message));
    rollout->used_at = ry_now();
    if (state != RY_ROLLOUT_RUNNING) {
        ry_rollout_publish(rollout, state, problem);
        RY_LOG(log,
               state == RY_ROLLOUT_FAILED && !rollout->generator->config.is_command ? RY_FAILURE
                                                                                    : RY_INFO,
               "a job has ended", ry_log_text("job", rollout->id),
               ry_log_text("state", ry_rollout_state_name(state)), ry_log_text("reason", problem));
    }
    pthread_cond_broadcast(&rollout->generator->changed);
}

enum ry_code ry_rollout_start(struct ry_rollout *rollout, struct ry_error *error)
{
    struct ry_generator *generator = rollout->generator;
    struct ry_run_config config = {
        rollout->id,         &rollout->settings,         rollout->journal,
        &generator->pool,    &generator->config.scoring, generator->config.is_command,
        rollout->row_scorers};

    if (!rollout->run)
        end_work(rollout);
    bool is_saved = save_state(rollout, RY_ROLLOUT_RUNNING, "", error);

    if (is_saved && !rollout->run) {
        *rollout->shortfall.message = '\0';
        unlink(rollout->samples_path); /* It would pass for the result of what is now asked. */
        rollout->started = ry_now();
        rollout->progress_at_start = ry_rollout_progress(rollout);
        rollout->run = ry_run_open(&config, error);
        ry_rollout_publish(rollout, RY_ROLLOUT_RUNNING, "");
    }
    if (is_saved && rollout->run)
        return RY_OK;
    ry_rollout_stop(rollout, RY_ROLLOUT_FAILED, error->message);
    return RY_INTERNAL;
}

static bool merge_goes_on(void *opaque)
{
    struct ry_rollout *rollout = opaque;

    if (rollout->generator->config.governor)
        ry_governor_pace(rollout->generator->config.governor);
    return !rollout->merge.is_stopped;
}

/* On a thread of its own, so that other jobs' engines stay busy. */
static void *merge(void *opaque)
{
    struct ry_rollout *rollout = opaque;
    struct ry_error *error = &rollout->merge.error;
    struct ry_export export;

    rollout->merge.is_saved =
        ry_export_open(&export, rollout->journal, &rollout->settings, error) &&
        ry_export_save(&export, RY_EXPORT_SAMPLES, rollout->samples_path, merge_goes_on, rollout,
                       error);
    ry_export_close(&export);
    rollout->merge.is_over = true;
    ry_transport_wake(rollout->generator->pool.transport);
    return NULL;
}

static enum ry_rollout_state final_state(const struct ry_rollout *rollout)
{
    return *rollout->shortfall.message ? RY_ROLLOUT_FAILED : RY_ROLLOUT_DONE;
}

/* Merging after every step of a long training run would copy the same samples again and again. */
static void finish(struct ry_rollout *rollout)
{
    struct ry_error error;

    ry_rollout_publish(rollout, final_state(rollout), rollout->shortfall.message);
    if (rollout->header.is_paced) {
        ry_rollout_stop(rollout, final_state(rollout), rollout->shortfall.message);
        return;
    }
    end_work(rollout);
    rollout->merge.is_stopped = rollout->merge.is_over = false;
    rollout->merge.is_started = ry_journal_commit(rollout->journal, &error) &&
                                ry_thread_start(&rollout->merge.thread, merge, rollout, &error);
    if (!rollout->merge.is_started)
        ry_rollout_stop(rollout, RY_ROLLOUT_FAILED, error.message);
}

void ry_rollout_advance(struct ry_rollout *rollout, double now)
{
    if (rollout->merge.is_started && rollout->merge.is_over)
        ry_rollout_stop(rollout, rollout->merge.is_saved ? final_state(rollout) : RY_ROLLOUT_FAILED,
                        rollout->merge.is_saved ? rollout->shortfall.message
                                                : rollout->merge.error.message);
    if (!rollout->run)
        return;
    enum ry_run_state state = ry_run_advance(rollout->run, now, &rollout->shortfall);
    uint64_t kept = rollout->counts.groups[RY_FATE_KEPT];

    rollout->counts = ry_journal_counts(rollout->journal, true);
    if (state == RY_RUN_FAILED)
        ry_rollout_stop(rollout, RY_ROLLOUT_FAILED, rollout->shortfall.message);
    else if (state != RY_RUN_GOING)
        finish(rollout);
    else if (kept != rollout->counts.groups[RY_FATE_KEPT])
        ry_rollout_publish(rollout, RY_ROLLOUT_RUNNING, "");
}
