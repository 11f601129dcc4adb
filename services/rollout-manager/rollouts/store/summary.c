#include "rollout-manager/rollouts/store/summary.h"

#include "common/base/pass_at.h"
#include "rollout-manager/rollouts/store/export.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* 1, 2, 4 and so on up to the largest group, and the group's size itself. */
enum { MOST_KS = 14 };

struct share {
    uint64_t samples;
    uint64_t tokens;
};

struct totals {
    const struct ry_rollout_settings *settings;
    uint64_t groups;
    uint64_t statuses[RY_STATUS_COUNT];
    uint64_t truncated;
    uint64_t rewards;
    double reward_sum;
    uint64_t *lengths; /* How many samples have each, up to max_tokens. */
    double pass_sums[MOST_KS];
    uint64_t pass_groups[MOST_KS];
    struct share *shares; /* By the engine's number. */
    size_t share_count;
    struct ry_place first_error;
};

static size_t k_at(const struct totals *totals, size_t index)
{
    return ry_min((size_t)1 << index, totals->settings->n);
}

static void add_group(struct totals *totals, const struct ry_stored_group *group)
{
    size_t graded = 0, correct = 0;

    totals->groups++;
    for (size_t i = 0; i < group->n; i++) {
        const struct ry_sample_facts *facts = &group->facts[i];

        totals->statuses[facts->status]++;
        totals->truncated += facts->is_truncated;
        totals->rewards += ry_has_reward(facts);
        totals->reward_sum += facts->reward;
        totals->lengths[ry_min(facts->tokens, totals->settings->max_tokens)]++;
        if ((size_t)facts->engine < totals->share_count) {
            totals->shares[facts->engine].samples++;
            totals->shares[facts->engine].tokens += facts->tokens;
        }
        if (facts->status == RY_ERROR && !totals->first_error.size)
            totals->first_error = group->places[i];
        graded += facts->status != RY_ERROR;
        correct += facts->status == RY_CORRECT;
    }
    for (size_t i = 0; i < MOST_KS && k_at(totals, i) <= graded; i++) {
        totals->pass_sums[i] += ry_pass_at(graded, correct, k_at(totals, i));
        totals->pass_groups[i]++;
    }
}

static json_t *pass_json(const struct totals *totals)
{
    json_t *passes = json_object();
    char key[24];

    for (size_t i = 0; i < MOST_KS && totals->pass_groups[i]; i++) {
        snprintf(key, sizeof key, "%zu", k_at(totals, i));
        json_object_set_new(passes, key,
                            json_real(totals->pass_sums[i] / (double)totals->pass_groups[i]));
    }
    return passes;
}

static json_int_t percentile(const struct totals *totals, uint64_t count, double share)
{
    uint64_t seen = 0;
    size_t length = 0;

    while ((double)seen < share * (double)count)
        seen += totals->lengths[++length];
    return (json_int_t)length;
}

/* A length of 0 means that none was given. */
static json_t *lengths_json(const struct totals *totals)
{
    uint64_t count = 0, sum = 0;

    for (size_t length = 1; length <= totals->settings->max_tokens; length++) {
        count += totals->lengths[length];
        sum += totals->lengths[length] * length;
    }
    if (!count)
        return json_null();
    return json_pack("{sI sf sI sI sI}", "total", (json_int_t)sum, "mean",
                     (double)sum / (double)count, "median", percentile(totals, count, 0.5), "p90",
                     percentile(totals, count, 0.9), "max", percentile(totals, count, 1));
}

static json_t *shares_json(const struct totals *totals, json_t *engines)
{
    for (size_t i = 1; i < totals->share_count; i++)
        json_object_update_new(json_array_get(engines, i - 1),
                               json_pack("{sI sI}", "samples",
                                         (json_int_t)totals->shares[i].samples, "tokens",
                                         (json_int_t)totals->shares[i].tokens));
    return engines;
}

static json_t *totals_json(const struct totals *totals, struct ry_journal *journal, json_t *engines)
{
    uint64_t samples = totals->groups * totals->settings->n;
    struct ry_job_counts counts = *ry_journal_counts(journal);
    json_t *statuses = json_object();

    for (enum ry_status status = 0; status < RY_STATUS_COUNT; status++)
        json_object_set_new(statuses, ry_status_name(status),
                            json_integer((json_int_t)totals->statuses[status]));
    return json_pack("{si sI sI so so? so so sI s{sI sI sI} sI sO so?}", "version", 1, "groups",
                     (json_int_t)totals->groups, "samples", (json_int_t)samples, "statuses",
                     statuses, "mean_reward",
                     totals->rewards ? json_real(totals->reward_sum / (double)totals->rewards)
                                     : NULL,
                     "pass_at", pass_json(totals), "tokens", lengths_json(totals), "truncated",
                     (json_int_t)totals->truncated, "dropped_groups", "equal",
                     (json_int_t)counts.groups[RY_FATE_EQUAL], "failed",
                     (json_int_t)counts.groups[RY_FATE_FAILED], "surplus",
                     (json_int_t)counts.groups[RY_FATE_SURPLUS], "stale_samples",
                     (json_int_t)counts.stale_samples, "engines", shares_json(totals, engines),
                     "first_error", ry_journal_reason_at(journal, totals->first_error));
}

json_t *ry_rollout_summary(struct ry_journal *journal, const struct ry_rollout_settings *settings,
                           struct ry_error *error)
{
    struct ry_export export;
    bool is_open = ry_export_open(&export, journal, settings, error);
    json_t *engines = json_deep_copy(ry_journal_engines(journal));
    struct totals totals = {settings,
                            .lengths = calloc(settings->max_tokens + 1, sizeof *totals.lengths),
                            .shares = calloc(json_array_size(engines) + 1, sizeof *totals.shares),
                            .share_count = json_array_size(engines) + 1};
    enum ry_code code = is_open && engines && totals.lengths && totals.shares ? RY_OK : RY_INTERNAL;

    ry_fail(error, "out of memory");
    while (!code &&
           !(code = ry_journal_next_group(journal, &export.cursor, &export.group, NULL, error)))
        add_group(&totals, &export.group);
    json_t *summary = code == RY_ABSENT ? totals_json(&totals, journal, engines) : NULL;

    ry_export_close(&export);
    json_decref(engines);
    free(totals.lengths);
    free(totals.shares);
    return summary;
}
