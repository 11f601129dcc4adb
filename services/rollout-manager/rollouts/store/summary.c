#include "rollout-manager/rollouts/store/summary.h"

#include "common/base/pass_at.h"
#include "rollout-manager/rollouts/store/export.h"
#include "rollout-manager/rollouts/store/tables.h"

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
    uint64_t measured; /* The samples whose length is known. */
    uint64_t tokens;
    uint64_t longest;
    uint64_t turns;
    uint64_t most_turns;
    struct ry_buffer lengths; /* Of uint64_t: how many samples have each, up to the longest. */
    bool has_pruned;          /* Steps, which `lengths` lacks. */
    double pass_sums[MOST_KS];
    uint64_t pass_groups[MOST_KS];
    struct share *shares; /* By the engine's number. */
    size_t share_count;
    struct ry_place first_error;
    json_t *pruned_error; /* Owned. */
};

static size_t k_at(const struct totals *totals, size_t index)
{
    return ry_min((size_t)1 << index, totals->settings->n);
}

static void count_length(struct ry_buffer *lengths, size_t length)
{
    size_t added = ry_max((length + 1) * sizeof(uint64_t), lengths->size) - lengths->size;
    char *room = ry_buffer_reserve(lengths, added);

    if (!room)
        return;
    memset(room, 0, added);
    lengths->size += added;
    ((uint64_t *)(void *)lengths->data)[length]++;
}

static void add_group(struct totals *totals, const struct ry_stored_group *group)
{
    size_t graded = 0, correct = 0;
    size_t most = ry_longest_sample(totals->settings);

    totals->groups++;
    for (size_t i = 0; i < group->n; i++) {
        const struct ry_sample_facts *facts = &group->facts[i];
        size_t length = most ? ry_min(facts->tokens, most) : facts->tokens;

        totals->statuses[facts->status]++;
        totals->truncated += facts->is_truncated;
        totals->rewards += ry_has_reward(facts);
        totals->reward_sum += facts->reward;
        totals->measured += length > 0;
        totals->tokens += length;
        totals->longest = ry_max(totals->longest, length);
        totals->turns += facts->turns;
        totals->most_turns = ry_max(totals->most_turns, facts->turns);
        count_length(&totals->lengths, length);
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

static uint64_t count_at(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

static void add_pruned_step(struct totals *totals, json_t *summary)
{
    const json_t *weights = json_object_get(summary, "weights");
    const json_t *tokens = json_object_get(summary, "tokens");
    const json_t *turns = json_object_get(summary, "turns");
    const json_t *engines = json_object_get(summary, "engines");
    json_t *error = json_object_get(summary, "first_error");
    uint64_t rewards = count_at(weights, "rewards");
    size_t index = 0;
    const char *k;
    json_t *pass;

    totals->has_pruned = true;
    totals->groups += count_at(summary, "groups");
    totals->truncated += count_at(summary, "truncated");
    for (enum ry_status status = 0; status < RY_STATUS_COUNT; status++)
        totals->statuses[status] +=
            count_at(json_object_get(summary, "statuses"), ry_status_name(status));
    totals->rewards += rewards;
    totals->reward_sum +=
        (double)rewards * json_number_value(json_object_get(summary, "mean_reward"));
    totals->measured += count_at(weights, "measured");
    totals->tokens += count_at(tokens, "total");
    totals->longest = ry_max(totals->longest, count_at(tokens, "max"));
    totals->turns += count_at(turns, "total");
    totals->most_turns = ry_max(totals->most_turns, count_at(turns, "max"));
    json_object_foreach (json_object_get(summary, "pass_at"), k, pass) {
        uint64_t groups = count_at(json_object_get(weights, "pass_at"), k);

        totals->pass_sums[index] += (double)groups * json_number_value(pass);
        totals->pass_groups[index] += groups;
        index += index + 1 < MOST_KS;
    }
    for (size_t i = 1; i < totals->share_count; i++) {
        totals->shares[i].samples += count_at(json_array_get(engines, i - 1), "samples");
        totals->shares[i].tokens += count_at(json_array_get(engines, i - 1), "tokens");
    }
    if (!totals->pruned_error && json_is_object(error))
        totals->pruned_error = json_incref(error);
}

/* The means, or their weights. */
static json_t *pass_json(const struct totals *totals, bool are_weights)
{
    json_t *passes = json_object();
    char key[24];

    for (size_t i = 0; i < MOST_KS && totals->pass_groups[i]; i++) {
        if (i && k_at(totals, i) == k_at(totals, i - 1))
            break;
        snprintf(key, sizeof key, "%zu", k_at(totals, i));
        json_object_set_new(passes, key,
                            are_weights
                                ? json_integer((json_int_t)totals->pass_groups[i])
                                : json_real(totals->pass_sums[i] / (double)totals->pass_groups[i]));
    }
    return passes;
}

static json_t *percentile(const struct totals *totals, double share)
{
    const uint64_t *lengths = (const void *)totals->lengths.data;
    uint64_t seen = 0;
    size_t length = 0;

    if (totals->has_pruned)
        return json_null();
    while ((double)seen < share * (double)totals->measured)
        seen += lengths[++length];
    return json_integer((json_int_t)length);
}

static json_t *lengths_json(const struct totals *totals)
{
    if (!totals->measured)
        return json_null();
    return json_pack("{sI sf so so sI}", "total", (json_int_t)totals->tokens, "mean",
                     (double)totals->tokens / (double)totals->measured, "median",
                     percentile(totals, 0.5), "p90", percentile(totals, 0.9), "max",
                     (json_int_t)totals->longest);
}

/* NULL for a job without episodes. */
static json_t *turns_json(const struct totals *totals)
{
    if (!totals->settings->has_agent || !totals->measured)
        return NULL;
    return json_pack("{sI sf sI}", "total", (json_int_t)totals->turns, "mean",
                     (double)totals->turns / (double)totals->measured, "max",
                     (json_int_t)totals->most_turns);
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

static json_t *totals_json(const struct totals *totals, struct ry_journal *journal,
                           const uint64_t *fates)
{
    uint64_t samples = totals->groups * totals->settings->n;
    json_t *statuses = json_object();

    for (enum ry_status status = 0; status < RY_STATUS_COUNT; status++)
        json_object_set_new(statuses, ry_status_name(status),
                            json_integer((json_int_t)totals->statuses[status]));
    return json_pack(
        "{si sI sI so so? so so so* sI s{sI sI sI} so so?}", "version", 1, "groups",
        (json_int_t)totals->groups, "samples", (json_int_t)samples, "statuses", statuses,
        "mean_reward",
        totals->rewards ? json_real(totals->reward_sum / (double)totals->rewards) : NULL, "pass_at",
        pass_json(totals, false), "tokens", lengths_json(totals), "turns", turns_json(totals),
        "truncated", (json_int_t)totals->truncated, "dropped_groups", "equal",
        (json_int_t)fates[RY_FATE_EQUAL], "failed", (json_int_t)fates[RY_FATE_FAILED], "surplus",
        (json_int_t)fates[RY_FATE_SURPLUS], "engines",
        shares_json(totals, json_deep_copy(ry_journal_engines(journal))), "first_error",
        totals->pruned_error ? json_incref(totals->pruned_error)
                             : ry_journal_reason_at(journal, totals->first_error));
}

/* Of the groups that the index has, in `step` or for NULL in all. */
static bool add_groups(struct totals *totals, struct ry_journal *journal, const uint64_t *step,
                       struct ry_error *error)
{
    struct ry_export export;
    bool is_open = ry_export_open(&export, journal, totals->settings, error);

    totals->share_count = json_array_size(ry_journal_engines(journal)) + 1;
    totals->shares = calloc(totals->share_count, sizeof *totals->shares);
    enum ry_code code = is_open && totals->shares ? RY_OK : RY_INTERNAL;

    if (step)
        ry_export_choose_step(&export, *step);
    ry_fail(error, "out of memory");
    while (!code &&
           !(code = ry_journal_next_group(journal, &export.cursor, &export.group, NULL, error)))
        add_group(totals, &export.group);
    ry_export_close(&export);
    return code == RY_ABSENT && !totals->lengths.failed;
}

/* Takes over both `summary`, which may be NULL, and `members`. */
static json_t *conclude(struct totals *totals, struct ry_journal *journal, json_t *summary,
                        json_t *members, struct ry_error *error)
{
    ry_buffer_free(&totals->lengths);
    free(totals->shares);
    json_decref(totals->pruned_error);
    if (journal->database.code)
        *error = journal->database.failure;
    if (json_object_update_new(summary, members) == 0 && !journal->database.code)
        return summary;
    json_decref(summary);
    return NULL;
}

static json_t *stored_summary(struct ry_database *database, sqlite3_stmt *row)
{
    struct ry_error error;
    json_t *summary =
        json_loadb(ry_column_text(row, 0).data, ry_column_text(row, 0).size, JSON_ALLOW_NUL, NULL);

    ry_fail(&error, "%s is damaged: a step's summary cannot be read", database->path);
    if (!summary)
        ry_database_fail(database, RY_INTERNAL, &error);
    return summary;
}

json_t *ry_rollout_summary(struct ry_journal *journal, const struct ry_rollout_settings *settings,
                           struct ry_error *error)
{
    struct ry_database *database = &journal->database;
    const struct ry_job_counts *counts = ry_journal_counts(journal);
    struct totals totals = {.settings = settings};
    bool is_read = add_groups(&totals, journal, NULL, error);

    for (sqlite3_stmt *row =
             is_read ? ry_database_run(database, "SELECT summary FROM steps ORDER BY step", "")
                     : NULL;
         row; row = ry_database_next(database, row)) {
        json_t *step = stored_summary(database, row);

        add_pruned_step(&totals, step);
        json_decref(step);
    }
    return conclude(
        &totals, journal, is_read ? totals_json(&totals, journal, counts->groups) : NULL,
        json_pack("{sI so*}", "stale_samples", (json_int_t)counts->stale_samples, "lost_attempts",
                  settings->has_agent ? json_integer((json_int_t)counts->lost_attempts) : NULL),
        error);
}

/* A sample of the step's first group that was replaced for its errors. */
static struct ry_place first_dropped(struct ry_database *database, uint64_t step)
{
    sqlite3_stmt *row = ry_database_run(database,
                                        "SELECT shard, start, size, checksum FROM groups CROSS "
                                        "JOIN samples ON number = group_number"
                                        " WHERE step = ? AND fate = ? ORDER BY number LIMIT 1",
                                        "ii", (int64_t)step, (int64_t)RY_FATE_FAILED);
    struct ry_place place = row ? ry_column_place(row, 0) : (struct ry_place){0};

    sqlite3_reset(row);
    return place;
}

json_t *ry_step_summary_to_keep(struct ry_journal *journal,
                                const struct ry_rollout_settings *settings, uint64_t step,
                                struct ry_error *error)
{
    struct ry_database *database = &journal->database;
    struct totals totals = {.settings = settings};
    uint64_t fates[RY_FATE_COUNT] = {0};
    bool is_read = add_groups(&totals, journal, &step, error);

    ry_count_fates(database, step, fates);
    json_t *dropped_error =
        fates[RY_FATE_FAILED] ? ry_journal_reason_at(journal, first_dropped(database, step)) : NULL;

    return conclude(&totals, journal, is_read ? totals_json(&totals, journal, fates) : NULL,
                    json_pack("{sI so* s{sI sI so}}", "step", (json_int_t)step,
                              "first_dropped_error", dropped_error, "weights", "rewards",
                              (json_int_t)totals.rewards, "measured", (json_int_t)totals.measured,
                              "pass_at", pass_json(&totals, true)),
                    error);
}

json_t *ry_step_summary(struct ry_journal *journal, const struct ry_rollout_settings *settings,
                        uint64_t step, struct ry_error *error)
{
    struct ry_database *database = &journal->database;
    sqlite3_stmt *row =
        ry_database_run(database, "SELECT summary FROM steps WHERE step = ?", "i", (int64_t)step);
    json_t *summary = row ? stored_summary(database, row)
                          : ry_step_summary_to_keep(journal, settings, step, error);

    sqlite3_reset(row);
    if (database->code)
        *error = database->failure;
    json_object_del(summary, "weights");
    return summary;
}
