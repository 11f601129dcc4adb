/* What can be asked of a job that exists. */
#include "common/base/clock.h"
#include "common/os/files.h"
#include "rollout-manager/rollouts/state.h"

#include <inttypes.h>

static const double LONGEST_WAIT_FOR_READERS = 2;

struct ry_rollout *ry_generator_find(struct ry_generator *generator, const char *id,
                                     struct ry_error *error)
{
    for (struct ry_link *at = generator->rollouts.previous; at != &generator->rollouts;
         at = at->previous)
        if (strcmp(RY_OWNER(at, struct ry_rollout, link)->id, id) == 0)
            return RY_OWNER(at, struct ry_rollout, link);
    ry_fail(error, "there is no job \"%s\"", id);
    return NULL;
}

/* Takes the lock, which the caller gives back whatever the result. */
static enum ry_code enter_job(struct ry_generator *generator, const char *id,
                              struct ry_rollout **rollout, struct ry_error *error)
{
    ry_generator_enter(generator);
    *rollout = ry_generator_find(generator, id, error);
    return *rollout ? ry_rollout_open(*rollout, error) : RY_ABSENT;
}

enum ry_code ry_generator_cancel(struct ry_generator *generator, const char *id,
                                 struct ry_error *error)
{
    struct ry_rollout *rollout;
    enum ry_code code = enter_job(generator, id, &rollout, error);

    if (!code && ry_rollout_is_active(rollout))
        ry_rollout_stop(rollout, RY_ROLLOUT_CANCELLED, "");
    ry_generator_leave(generator);
    return code;
}

static enum ry_code resume(struct ry_rollout *rollout, bool retries_errors, struct ry_error *error)
{
    bool has_failed = rollout->header.state == RY_ROLLOUT_FAILED;

    retries_errors &= rollout->counts.samples[RY_ERROR] > 0;
    if (retries_errors && ry_rollout_is_active(rollout))
        ry_rollout_stop(rollout, RY_ROLLOUT_RUNNING, "");
    if ((has_failed || retries_errors) &&
        !ry_journal_repair(rollout->journal, retries_errors, error)) {
        ry_rollout_stop(rollout, RY_ROLLOUT_FAILED, error->message);
        return RY_INTERNAL;
    }
    if (ry_rollout_is_active(rollout) ||
        (rollout->header.state == RY_ROLLOUT_DONE && !retries_errors))
        return RY_OK;
    return ry_rollout_start(rollout, error);
}

enum ry_code ry_generator_continue(struct ry_generator *generator, const char *id,
                                   bool retries_errors, struct ry_error *error)
{
    struct ry_rollout *rollout;
    enum ry_code code = enter_job(generator, id, &rollout, error);

    if (!code)
        code = resume(rollout, retries_errors, error);
    ry_generator_leave(generator);
    return code;
}

static enum ry_code extend(struct ry_rollout *rollout, size_t steps, struct ry_error *error)
{
    struct ry_rollout_settings *settings = &rollout->settings;
    uint64_t usable = rollout->counts.prompts;

    for (enum ry_fate fate = RY_FATE_KEPT + 1; fate < RY_FATE_COUNT; fate++)
        usable -= rollout->counts.groups[fate];
    if (!settings->groups)
        return ry_refuse(error, RY_FAILED_PRECONDITION,
                         "the job %s has no steps, as it was given no `groups`", rollout->id);
    if (steps <= settings->steps)
        return RY_OK;
    if (rollout->header.state == RY_ROLLOUT_FAILED || rollout->header.state == RY_ROLLOUT_CANCELLED)
        return ry_refuse(error, RY_FAILED_PRECONDITION, "the job %s is %s; resume it first",
                         rollout->id, ry_rollout_state_name(rollout->header.state));
    if (steps > usable / settings->groups)
        return ry_refuse(error, RY_FAILED_PRECONDITION,
                         "the job's prompts are enough for at most %" PRIu64 " steps",
                         usable / settings->groups);
    if (json_object_set_new(settings->json, "steps", json_integer((json_int_t)steps)) != 0)
        return ry_refuse(error, RY_INTERNAL, "out of memory");
    settings->steps = steps;
    rollout->header.is_paced = true;
    return ry_rollout_start(rollout, error);
}

enum ry_code ry_generator_extend(struct ry_generator *generator, const char *id, size_t steps,
                                 struct ry_error *error)
{
    struct ry_rollout *rollout;
    enum ry_code code = enter_job(generator, id, &rollout, error);

    if (!code)
        code = extend(rollout, steps, error);
    ry_generator_leave(generator);
    return code;
}

static enum ry_code withdraw(struct ry_rollout *rollout, struct ry_path *trash,
                             struct ry_error *error)
{
    double deadline = ry_now() + LONGEST_WAIT_FOR_READERS;

    do {
        if (ry_rollout_is_active(rollout))
            ry_rollout_stop(rollout, RY_ROLLOUT_CANCELLED, "");
    } while (!ry_link_is_alone(&rollout->holds) &&
             ry_generator_await(rollout->generator, deadline));
    if (!ry_link_is_alone(&rollout->holds) || ry_rollout_is_active(rollout))
        return ry_refuse(error, RY_FAILED_PRECONDITION, "the job %s is being read; try again",
                         rollout->id);
    ry_rollout_close(rollout);
    if (!ry_discard_job_directory(rollout->directory, trash, error))
        return RY_INTERNAL;
    ry_link_remove(&rollout->link);
    rollout->generator->rollout_count--;
    ry_rollout_free(rollout);
    return RY_OK;
}

enum ry_code ry_generator_delete(struct ry_generator *generator, const char *id,
                                 struct ry_error *error)
{
    struct ry_path trash;

    pthread_mutex_lock(&generator->submit_lock);
    ry_generator_enter(generator);
    struct ry_rollout *rollout = ry_generator_find(generator, id, error);
    enum ry_code code = rollout ? withdraw(rollout, &trash, error) : RY_ABSENT;

    ry_generator_leave(generator);
    if (!code && !ry_remove_tree(trash.text, error))
        code = RY_INTERNAL;
    pthread_mutex_unlock(&generator->submit_lock);
    return code;
}

enum ry_code ry_generator_hold(struct ry_generator *generator, const char *id,
                               struct ry_rollout_hold *hold, struct ry_error *error)
{
    struct ry_rollout *rollout;
    enum ry_code code = enter_job(generator, id, &rollout, error);

    hold->rollout = code ? NULL : rollout;
    if (!code) {
        hold->journal = rollout->journal;
        hold->settings = &rollout->settings;
        hold->steps = rollout->settings.steps;
        ry_list_append(&rollout->holds, &hold->link);
    }
    ry_generator_leave(generator);
    return code;
}

void ry_generator_release(struct ry_generator *generator, struct ry_rollout_hold *hold)
{
    if (!hold->rollout)
        return;
    ry_generator_enter(generator);
    ry_link_remove(&hold->link);
    hold->rollout = NULL;
    ry_generator_leave(generator);
}
