/* A job's counts, kept as one JSON object. */

#include "common/json/json_read.h"
#include "common/json/json_write.h"
#include "rollout-manager/rollouts/store/tables.h"

#define AT(member) offsetof(struct ry_job_counts, member)

/* The first so many add up over groups. */
enum { SUMS = 4 };

/* Each is stored as a list. */
static const struct {
    const char *key;
    size_t offset;
    size_t length;
} COUNTS[] = {
    {"groups", AT(groups), RY_FATE_COUNT},
    {"samples", AT(samples), RY_STATUS_COUNT},
    {"rewards", AT(rewards), 1},
    {"tokens", AT(tokens), 1},
    {"prompts", AT(prompts), 1},
    {"stale_samples", AT(stale_samples), 1},
    {"lost_attempts", AT(lost_attempts), 1},
    {"newest_version", AT(newest_version), 1},
    {"drawn", AT(drawn), 1},
    {"first_sequence", AT(first_sequence), 1},
    {"first_held_step", AT(first_held_step), 1},
    {"read_groups", AT(trainer.read_groups), 1},
    {"read_steps", AT(trainer.read_steps), 1},
    {"read_version", AT(trainer.read_version), 1},
    {"stride", AT(trainer.stride), 1},
    {"version", AT(trainer.version), 1},
    {"weights_stamp", AT(trainer.weights_stamp), 1},
    {"names_job", AT(trainer.names_job), 1},
    {"withdrawn_steps", AT(trainer.withdrawn_steps), 1},
    {"lead", AT(trainer.lead), 1},
    {"has_gone_back", AT(trainer.has_gone_back), 1},
    {"streamed_groups", AT(trainer.streamed_groups), 1},
    {"curve_halvings", AT(curve.halvings), 1},
    {"curve_samples", AT(curve.samples), RY_CURVE_POINTS},
};

static uint64_t *numbers_of(const struct ry_job_counts *counts, size_t row)
{
    return (uint64_t *)(void *)((char *)counts + COUNTS[row].offset);
}

void ry_totals_add(struct ry_job_counts *counts, uint64_t group,
                   const struct ry_sample_facts *facts, int sign)
{
    counts->samples[facts->status] += (uint64_t)sign;
    counts->tokens += (uint64_t)sign * facts->tokens;
    counts->newest_version = ry_max(counts->newest_version, (uint64_t)facts->versions.newest);
    if (!ry_has_reward(facts))
        return;
    counts->rewards += (uint64_t)sign;
    counts->reward_sum += sign * facts->reward;
    ry_reward_curve_add(&counts->curve, group, facts->reward, sign);
}

/* JSON has no infinity, which a sum of huge rewards can be. */
static double sum_at(const json_t *sums, size_t index)
{
    const json_t *sum = json_array_get(sums, index);

    return json_is_null(sum) ? NAN : json_number_value(sum);
}

/* What is absent is 0. */
static void read_counts(struct ry_database *database, struct ry_str json,
                        struct ry_job_counts *counts)
{
    struct ry_error error;
    json_t *totals = ry_json_parse(json, &error);

    if (!totals)
        ry_database_fail(database, RY_INTERNAL, &error);
    for (size_t i = 0; i < RY_COUNT(COUNTS); i++)
        for (size_t at = 0; at < COUNTS[i].length; at++)
            numbers_of(counts, i)[at] = (uint64_t)json_integer_value(
                json_array_get(json_object_get(totals, COUNTS[i].key), at));
    counts->curve.halvings %= 64;
    counts->reward_sum = sum_at(json_object_get(totals, "reward_sum"), 0);
    for (size_t at = 0; at < RY_CURVE_POINTS; at++)
        counts->curve.reward_sums[at] = sum_at(json_object_get(totals, "curve_sums"), at);
    json_decref(totals);
}

void ry_totals_load(struct ry_database *database, struct ry_job_counts *counts)
{
    sqlite3_stmt *row = ry_database_run(database, "SELECT json FROM totals", "");

    read_counts(database, row ? ry_column_text(row, 0) : RY_STR("{}"), counts);
    sqlite3_reset(row);
}

void ry_totals_subtract_sums(struct ry_database *database, struct ry_job_counts *counts,
                             struct ry_str json)
{
    struct ry_job_counts part;

    read_counts(database, json, &part);
    for (size_t i = 0; i < SUMS; i++)
        for (size_t at = 0; at < COUNTS[i].length; at++)
            numbers_of(counts, i)[at] -= numbers_of(&part, i)[at];
    counts->reward_sum -= part.reward_sum;
}

static void put_sums(struct ry_buffer *out, const char *key, const double *sums, size_t length)
{
    ry_json_open(out, key, '[');
    for (size_t at = 0; at < length; at++) {
        ry_json_item(out);
        ry_json_write_real(out, sums[at]);
    }
    ry_buffer_append_char(out, ']');
}

/* Leaves the object open. */
static void write_counts(struct ry_buffer *out, const struct ry_job_counts *counts, size_t rows)
{
    ry_buffer_append_char(out, '{');
    for (size_t i = 0; i < rows; i++) {
        ry_json_open(out, COUNTS[i].key, '[');
        for (size_t at = 0; at < COUNTS[i].length; at++) {
            ry_json_item(out);
            ry_buffer_append_number(out, numbers_of(counts, i)[at]);
        }
        ry_buffer_append_char(out, ']');
    }
    put_sums(out, "reward_sum", &counts->reward_sum, 1);
}

void ry_totals_write_sums(struct ry_buffer *out, const struct ry_job_counts *counts)
{
    write_counts(out, counts, SUMS);
    ry_buffer_append_char(out, '}');
}

void ry_totals_save(struct ry_database *database, const struct ry_job_counts *counts)
{
    struct ry_buffer json = {0};

    write_counts(&json, counts, RY_COUNT(COUNTS));
    put_sums(&json, "curve_sums", counts->curve.reward_sums, RY_CURVE_POINTS);
    ry_buffer_append_char(&json, '}');
    if (json.failed)
        ry_database_fail(database, RY_INTERNAL, &(struct ry_error){"out of memory"});
    ry_database_run(database, "REPLACE INTO totals VALUES (1, ?)", "s", ry_buffer_text(&json));
    ry_buffer_free(&json);
}

void ry_totals_recount(struct ry_database *database, struct ry_job_counts *counts)
{
    *counts = (struct ry_job_counts){.prompts = (uint64_t)ry_database_number(ry_database_run(
                                         database, "SELECT max(number) + 1 FROM prompts", "")),
                                     .stale_samples = counts->stale_samples};
    for (sqlite3_stmt *row =
             ry_database_run(database, "SELECT fate FROM groups WHERE fate IS NOT NULL", "");
         row; row = ry_database_next(database, row))
        counts->groups[(unsigned)sqlite3_column_int(row, 0) % RY_FATE_COUNT]++;
    for (sqlite3_stmt *row = ry_database_run(
             database, "SELECT group_number, " RY_FACT_COLUMNS " FROM samples WHERE +status >= 0",
             "");
         row; row = ry_database_next(database, row)) {
        struct ry_sample_facts facts = ry_column_facts(row, 1);

        ry_totals_add(counts, (uint64_t)sqlite3_column_int64(row, 0), &facts, 1);
    }
}
