/* Rollout jobs as others see them. */

#include "common/base/clock.h"
#include "common/json/json_dump.h"
#include "common/telemetry/metrics.h"
#include "rollout-manager/rollouts/rollout.h"

static uint64_t scored_samples(const struct ry_job_counts *counts)
{
    uint64_t sum = 0;

    for (enum ry_status status = 0; status < RY_STATUS_COUNT; status++)
        sum += counts->samples[status];
    return sum;
}

static uint64_t wanted_groups(const struct ry_rollout *rollout)
{
    return rollout->settings.groups
               ? rollout->settings.groups * (rollout->settings.steps - rollout->settings.first_step)
               : rollout->shown.counts.prompts * rollout->settings.epochs;
}

double ry_rollout_progress(const struct ry_rollout *rollout)
{
    double groups = rollout->settings.groups ? (double)rollout->shown.counts.groups[RY_FATE_KEPT]
                                             : (double)scored_samples(&rollout->shown.counts) /
                                                   (double)rollout->settings.n;

    return fmin(1, groups / fmax(1, (double)wanted_groups(rollout)));
}

static const char *held_back(const struct ry_rollout *rollout)
{
    const struct ry_rollout_shown *shown = &rollout->shown;

    if (shown->run.state != RY_RUN_GOING)
        return "";
    if (!*shown->run.problem.message && shown->run.open_episodes && shown->lacks_sessions)
        return "episodes wait for python sessions; add memory or verifiers, or raise "
               "--max-sessions";
    return shown->run.problem.message;
}

json_t *ry_rollout_status(const struct ry_job *job, enum ry_job_detail detail)
{
    const struct ry_rollout *rollout = (const struct ry_rollout *)job;
    const struct ry_rollout_shown *shown = &rollout->shown;
    const struct ry_job_counts *counts = &shown->counts;
    double seconds = shown->started > 0 ? ry_now() - shown->started : NAN;
    double progress = ry_rollout_progress(rollout);
    double gained = progress - shown->progress_at_start;
    json_t *groups = json_pack("{sI sI sI sI sI}", "wanted", (json_int_t)wanted_groups(rollout),
                               "kept", (json_int_t)counts->groups[RY_FATE_KEPT], "equal",
                               (json_int_t)counts->groups[RY_FATE_EQUAL], "failed",
                               (json_int_t)counts->groups[RY_FATE_FAILED], "surplus",
                               (json_int_t)counts->groups[RY_FATE_SURPLUS]);
    json_t *samples = json_pack(
        "{sI sI sI sI so* so*}", "done", (json_int_t)scored_samples(counts), "errors",
        (json_int_t)counts->samples[RY_ERROR], "stale", (json_int_t)counts->stale_samples,
        "in_flight", (json_int_t)shown->run.in_flight, "open_episodes",
        rollout->settings.has_agent ? json_integer((json_int_t)shown->run.open_episodes) : NULL,
        "lost_attempts",
        rollout->settings.has_agent ? json_integer((json_int_t)counts->lost_attempts) : NULL);

    return json_pack(
        "{ss ss so sb so sf sI so so sI so sf so so so* so*}", "id", job->id, "state",
        ry_job_state_name(job->state), "problem", ry_message_or_null(job->problem.message),
        "ran_out", job->state == RY_JOB_FAILED && shown->run.state == RY_RUN_SHORT, "held_back",
        ry_message_or_null(held_back(rollout)), "created", job->created, "prompts",
        (json_int_t)counts->prompts, "groups", groups, "samples", samples, "tokens",
        (json_int_t)counts->tokens, "mean_reward",
        ry_real_or_null(counts->reward_sum / (double)counts->rewards), "progress", progress,
        "tokens_per_second", ry_real_or_null((double)shown->run.tokens / seconds), "seconds_left",
        ry_real_or_null(gained > 0 ? seconds * (1 - progress) / gained : NAN), "settings",
        detail == RY_JOB_IN_FULL ? json_deep_copy(rollout->settings.json) : NULL, "reward_curve",
        detail == RY_JOB_IN_DIGEST ? ry_reward_curve_json(&counts->curve) : NULL);
}

void ry_rollouts_write_metrics(struct ry_job_table *table, struct ry_buffer *out)
{
    pthread_mutex_lock(&table->lock);
    ry_metric(out, "running_rollouts", "Jobs that are generating.",
              (double)ry_job_count(table, RY_JOB_RUNNING));
    ry_metric(out, "failed_rollouts", "Jobs that have failed, until they are resumed or deleted.",
              (double)ry_job_count(table, RY_JOB_FAILED));
    pthread_mutex_unlock(&table->lock);
    ry_tool_loop_write_metrics(((struct ry_rollouts *)table)->tool_loop, out);
}
