#include "common/base/clock.h"
#include "rollout-manager/rollouts/run/sample.h"
#include "rollout-manager/rollouts/store/summary.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { LONGEST_CAUSE = 240 };

/* Commits are gathered, and on a slow disk take no more than this share of the time. */
static const double COMMIT_PERIOD = 0.1;
static const double COMMIT_SHARE = 0.05;

static const double COMMAND_PATIENCE = 60;
static const double SERVICE_PATIENCE = 600;

/* Shorter waits are not worth telling of. */
static const double NOTABLE_WAIT = 1;
static const double NOTABLE_SILENCE = 20;

struct ry_run *ry_run_open(const struct ry_run_config *config, struct ry_error *error)
{
    struct ry_run *run = ry_allocate(sizeof *run, error);

    if (!run)
        return NULL;
    struct ry_link *lists[] = {&run->groups,  &run->ready,   &run->unencoded, &run->complete,
                               &run->resting, &run->scoring, &run->calls};

    for (size_t i = 0; i < RY_COUNT(lists); i++)
        ry_link_init(lists[i]);
    run->config = *config;
    run->settings = config->settings;
    run->kept = ry_journal_counts(config->journal, false).groups[RY_FATE_KEPT];
    run->cursor.order = RY_OPEN_GROUPS;
    run->opened_at = run->watched_at = ry_now();
    run->stored = calloc(run->settings->n, sizeof *run->stored);
    run->engines.pool_changes = config->pool->changes - 1;
    run->engines.recorded = ry_journal_engines(config->journal);
    run->engines.earlier_count = json_array_size(run->engines.recorded);
    ry_fail(error, "out of memory");
    if (run->stored && run->engines.recorded &&
        ry_request_parts_init(&run->parts, &run->settings->sampling) && ry_grading_open(run, error))
        return run;
    ry_run_close(run);
    return NULL;
}

static enum ry_run_state state_of(struct ry_run *run)
{
    const struct ry_rollout_settings *settings = run->settings;

    if (run->has_failed)
        return RY_RUN_FAILED;
    if (!ry_groups_allowed(settings, run->kept))
        return RY_RUN_FINISHED;
    if (run->group_count || !run->has_all_prompts)
        return RY_RUN_GOING;
    if (!settings->groups)
        return RY_RUN_FINISHED;
    struct ry_job_counts counts = ry_journal_counts(run->config.journal, false);

    ry_fail(&run->problem,
            RY_RAN_OUT " with %" PRIu64 " of %zu groups in step %" PRIu64 "; %" PRIu64
                       " were dropped as equal, %" PRIu64 " as errors and %" PRIu64 " as surplus",
            run->kept % settings->groups, settings->groups, run->kept / settings->groups,
            counts.groups[RY_FATE_EQUAL], counts.groups[RY_FATE_FAILED],
            counts.groups[RY_FATE_SURPLUS]);
    return RY_RUN_SHORT;
}

/* Once the run has committed. */
static void add_cause_of_errors(struct ry_run *run)
{
    struct ry_journal *journal = run->config.journal;
    json_t *error = ry_sample_error_json(journal, ry_journal_last_error(journal));
    const char *reason = json_string_value(json_object_get(error, "reason"));
    struct ry_error shortfall = run->problem;
    struct ry_buffer shown = {0};

    if (reason) {
        ry_buffer_append_printable(&shown, ry_str_clip(ry_str_of(reason), LONGEST_CAUSE));
        ry_fail(&run->problem,
                "%s. Once their cause is fixed, --retry-errors (over REST, retry_errors) generates "
                "the errors again. The last one: %.*s",
                shortfall.message, RY_STR_ARG(ry_buffer_text(&shown)));
    }
    ry_buffer_free(&shown);
    json_decref(error);
}

static void commit(struct ry_run *run)
{
    double started = ry_now();
    struct ry_error error;

    if (!ry_journal_commit(run->config.journal, &error)) {
        run->has_lost_writes = true;
        ry_run_fail(run, error.message);
    }
    run->commit_at = started + fmax(COMMIT_PERIOD, (ry_now() - started) / COMMIT_SHARE);
}

enum ry_run_state ry_run_advance(struct ry_run *run, double now, struct ry_error *problem)
{
    ry_run_engines_refresh(run, now);
    ry_grading_exchange(run, now);
    ry_groups_settle(run);
    ry_groups_admit(run);
    run->load.is_hurried |= run->grading.has_added;
    if (state_of(run) == RY_RUN_GOING)
        ry_calls_encode(run, now);
    if (state_of(run) != RY_RUN_GOING ||
        (now >= run->commit_at && ry_journal_needs_commit(run->config.journal)))
        commit(run);
    enum ry_run_state state = state_of(run);

    if (state == RY_RUN_SHORT)
        add_cause_of_errors(run);
    if (state != RY_RUN_GOING)
        *problem = run->problem;
    return state;
}

static bool lacks_verifier(const struct ry_run *run, double seconds)
{
    return run->grading.answered < run->grading.sent &&
           run->config.scoring->unattended_seconds(run->grading.state) > seconds;
}

/* Time counts against the patience only while none of the run's engines is at work. */
static void check_patience(struct ry_run *run, double elapsed)
{
    double patience = run->config.is_command ? COMMAND_PATIENCE : SERVICE_PATIENCE;
    struct ry_error reason, message;

    if (run->settings->patience > 0)
        patience = run->settings->patience;
    if (lacks_verifier(run, patience)) {
        ry_fail(&message, "no reward-verifier has answered for %g s; see /health", patience);
        ry_run_fail(run, message.message);
    }
    if (run->load.in_flight || run->engines.are_busy || !run->load.waiting ||
        run->config.pool->is_paused || !run->grading.answered)
        return;
    run->starved_seconds += elapsed;
    if (run->starved_seconds < ry_run_engines_explain(run, patience, &reason))
        return;
    ry_fail(&message, "no engine takes the samples: %s", reason.message);
    ry_run_fail(run, message.message);
}

void ry_run_watch(struct ry_run *run, double now)
{
    ry_calls_expire(run, now);
    for (struct ry_link *at = run->resting.next; at != &run->resting;) {
        struct ry_sample *sample = RY_OWNER(at, struct ry_sample, link);

        at = at->next;
        if (now >= sample->rests_until)
            ry_sample_wait(run, sample);
    }
    run->watched_seconds += fmin(NOTABLE_WAIT, now - run->watched_at);
    run->watched_at = now;
}

void ry_run_check_patience(struct ry_run *run)
{
    if (run->watched_seconds > 0)
        check_patience(run, run->watched_seconds);
    run->watched_seconds = 0;
}

/* A single-threaded server at work looks frozen. A job that says how long a reply may take, and has
 * nowhere else to go, waits for it. */
void ry_run_leave_frozen(struct ry_run *run, const struct ry_engine *engine)
{
    bool has_another = false;

    for (size_t i = 0; i < run->config.pool->count; i++)
        has_another |= run->engines.usable[i] && run->config.pool->engines[i] != engine;
    if (has_another || run->settings->timeout == 0)
        ry_run_take_back(run, engine);
}

void ry_run_forget_engine(struct ry_run *run, const struct ry_engine *engine)
{
    ry_run_take_back(run, engine);
    for (struct ry_link *at = run->groups.next; at != &run->groups; at = at->next) {
        struct ry_live_group *group = RY_OWNER(at, struct ry_live_group, link);

        group->home = group->home == engine ? NULL : group->home;
        group->failed_at = NULL;
        for (size_t i = 0; i < run->settings->n; i++)
            group->samples[i].avoid = NULL;
    }
}

struct ry_run_load ry_run_load(const struct ry_run *run)
{
    return run->load;
}

bool ry_run_obstacle(const struct ry_run *run, struct ry_error *obstacle)
{
    struct ry_error reason;

    if (run->config.pool->is_paused)
        return !ry_fail(obstacle, "the engines are paused");
    if (lacks_verifier(run, NOTABLE_WAIT))
        return !ry_fail(obstacle, "no reward-verifier is answering");
    if (run->load.in_flight && run->call_seconds == 0 && !run->load.tokens &&
        ry_now() - run->opened_at > NOTABLE_SILENCE)
        return !ry_fail(obstacle, "no sample has come back yet");
    if (run->load.in_flight || run->starved_seconds < NOTABLE_WAIT)
        return false;
    ry_run_engines_explain(run, 0, &reason);
    return !ry_fail(obstacle, "no engine takes the samples: %s", reason.message);
}

void ry_run_close(struct ry_run *run)
{
    if (!run)
        return;
    ry_groups_close(run);
    ry_grading_close(run);
    ry_request_parts_free(&run->parts);
    json_decref(run->engines.recorded);
    ry_buffer_free(&run->record);
    free(run->stored);
    free(run);
}
