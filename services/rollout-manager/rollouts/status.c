/* Jobs and engines as others see them. */
#include "common/base/clock.h"
#include "common/json/json_dump.h"
#include "common/telemetry/metrics.h"
#include "rollout-manager/rollouts/state.h"

#include <math.h>

static const double RESTRAINT_MEMORY = 1;

static uint64_t scored_samples(const struct ry_job_counts *counts)
{
    uint64_t sum = 0;

    for (enum ry_status status = 0; status < RY_STATUS_COUNT; status++)
        sum += counts->samples[status];
    return sum;
}

static uint64_t wanted_groups(const struct ry_rollout *rollout)
{
    return rollout->settings.groups ? rollout->settings.groups * rollout->settings.steps
                                    : rollout->counts.prompts;
}

double ry_rollout_progress(const struct ry_rollout *rollout)
{
    double groups = rollout->settings.groups
                        ? (double)rollout->counts.groups[RY_FATE_KEPT]
                        : (double)scored_samples(&rollout->counts) / (double)rollout->settings.n;

    return fmin(1, groups / fmax(1, (double)wanted_groups(rollout)));
}

static const char *restraint_of(const struct ry_generator *generator)
{
    return generator->restraint && ry_now() - generator->restrained_at < RESTRAINT_MEMORY
               ? generator->restraint
               : "";
}

static json_t *status_of(const struct ry_rollout *rollout)
{
    const struct ry_job_counts *counts = &rollout->counts;
    struct ry_run_load load = rollout->run ? ry_run_load(rollout->run) : (struct ry_run_load){0};
    double seconds = rollout->run ? ry_now() - rollout->started : NAN;
    double progress = ry_rollout_progress(rollout);
    uint64_t samples = scored_samples(counts);
    bool ran_out = rollout->header.state == RY_ROLLOUT_FAILED &&
                   ry_str_has_at(ry_str_of(rollout->header.problem.message), 0, RY_RAN_OUT);
    struct ry_error obstacle = {""};

    if (rollout->run && !ry_run_obstacle(rollout->run, &obstacle))
        ry_fail(&obstacle, "%s", restraint_of(rollout->generator));
    return json_pack(
        "{ss ss so sb so sf sI s{sI sI sI sI sI} s{sI sI sI sI} sI so sf so so}", "id", rollout->id,
        "state", ry_rollout_state_name(rollout->header.state), "problem",
        ry_message_or_null(rollout->header.problem.message), "ran_out", ran_out, "held_back",
        ry_message_or_null(obstacle.message), "created", rollout->header.created, "prompts",
        (json_int_t)counts->prompts, "groups", "wanted", (json_int_t)wanted_groups(rollout), "kept",
        (json_int_t)counts->groups[RY_FATE_KEPT], "equal",
        (json_int_t)counts->groups[RY_FATE_EQUAL], "failed",
        (json_int_t)counts->groups[RY_FATE_FAILED], "surplus",
        (json_int_t)counts->groups[RY_FATE_SURPLUS], "samples", "done", (json_int_t)samples,
        "errors", (json_int_t)counts->samples[RY_ERROR], "stale", (json_int_t)counts->stale_samples,
        "in_flight", (json_int_t)load.in_flight, "tokens", (json_int_t)counts->tokens,
        "mean_reward", ry_real_or_null(counts->reward_sum / (double)counts->rewards), "progress",
        progress, "tokens_per_second", ry_real_or_null((double)load.tokens / seconds),
        "seconds_left",
        ry_real_or_null(progress > rollout->progress_at_start
                            ? seconds * (1 - progress) / (progress - rollout->progress_at_start)
                            : NAN));
}

json_t *ry_generator_status(struct ry_generator *generator, const char *id, double seconds,
                            enum ry_code *code, struct ry_error *error)
{
    double deadline = ry_now() + seconds;
    const struct ry_rollout *rollout;

    pthread_mutex_lock(&generator->lock);
    for (bool may_wait = true; (rollout = ry_generator_find(generator, id, error)) &&
                               ry_rollout_is_active(rollout) && may_wait;)
        may_wait = ry_generator_await(generator, deadline);
    json_t *status = rollout ? status_of(rollout) : NULL;

    if (status)
        json_object_set_new(status, "settings", json_deep_copy(rollout->settings.json));
    pthread_mutex_unlock(&generator->lock);
    *code = status ? RY_OK : rollout ? ry_refuse(error, RY_INTERNAL, "out of memory") : RY_ABSENT;
    return status;
}

json_t *ry_generator_list(struct ry_generator *generator)
{
    json_t *list = json_array();

    pthread_mutex_lock(&generator->lock);
    for (struct ry_link *at = generator->rollouts.next; at != &generator->rollouts; at = at->next)
        json_array_append_new(list, status_of(RY_OWNER(at, struct ry_rollout, link)));
    pthread_mutex_unlock(&generator->lock);
    return list;
}

json_t *ry_generator_digest(struct ry_generator *generator, size_t most)
{
    json_t *jobs = json_array();
    size_t count = 0;

    pthread_mutex_lock(&generator->lock);
    for (struct ry_link *at = generator->rollouts.previous; at != &generator->rollouts;
         at = at->previous, count++) {
        const struct ry_rollout *rollout = RY_OWNER(at, struct ry_rollout, link);

        if (count >= most && (!rollout->run || json_array_size(jobs) >= 2 * most))
            continue;
        json_t *status = status_of(rollout);

        json_object_set_new(status, "reward_curve", ry_reward_curve_json(&rollout->counts.curve));
        json_array_append_new(jobs, status);
    }
    pthread_mutex_unlock(&generator->lock);
    return json_pack("{sI so}", "count", (json_int_t)count, "jobs", jobs);
}

static void write_engine_metrics(const struct ry_engine_pool *pool, struct ry_buffer *out)
{
    static const char *const metrics[][2] = {
        {"engine_up", "1 while an engine is given work."},
        {"engine_in_flight", "Samples that an engine holds."},
        {"engine_samples_total", "Samples that an engine has finished."},
        {"engine_tokens_total", "Tokens that an engine has generated."},
        {"engine_failures_total", "Requests that an engine has refused or failed."},
    };

    for (size_t metric = 0; metric < RY_COUNT(metrics); metric++) {
        ry_metric_heading(out, metrics[metric][0], metrics[metric][1]);
        for (size_t i = 0; i < pool->count; i++) {
            const struct ry_engine *engine = pool->engines[i];
            uint64_t values[] = {engine->breaker.state != RY_BREAKER_TRIP,
                                 engine->breaker.in_flight, engine->samples, engine->tokens,
                                 engine->failures};

            ry_metric_sample(out, metrics[metric][0], "engine", engine->spec.url,
                             (double)values[metric]);
        }
    }
}

void ry_generator_write_metrics(struct ry_generator *generator, struct ry_buffer *out)
{
    size_t running = 0, failed = 0;

    pthread_mutex_lock(&generator->lock);
    for (struct ry_link *at = generator->rollouts.next; at != &generator->rollouts; at = at->next)
        failed += RY_OWNER(at, struct ry_rollout, link)->header.state == RY_ROLLOUT_FAILED;
    for (struct ry_rollout *job = NULL; (job = ry_generator_next_running(generator, job));)
        running++;
    ry_metric(out, "running_rollouts", "Jobs that are generating.", (double)running);
    ry_metric(out, "failed_rollouts", "Jobs that have failed, until they are resumed or deleted.",
              (double)failed);
    ry_metric(out, "rollouts_held_back", "1 while the manager's own limits slow generation.",
              running && *restraint_of(generator));
    ry_metric(out, "weight_version", "What the engines are said to serve.",
              (double)generator->pool.weight_version);
    write_engine_metrics(&generator->pool, out);
    pthread_mutex_unlock(&generator->lock);
}
