/* Pruning a step leaves one row of `steps`: its summary, and what it takes to make the step again
 * after a rollback. The job's counts stay as they were. */

#include "rollout-manager/rollouts/store/summary.h"
#include "rollout-manager/rollouts/store/tables.h"

#include <assert.h>
#include <stdlib.h>

/* Its dropped groups count too. */
static struct ry_job_counts count_step(struct ry_database *database, int64_t step)
{
    struct ry_job_counts counts = {0};

    ry_count_fates(database, (uint64_t)step, counts.groups);
    for (sqlite3_stmt *row = ry_database_run(database,
                                             "SELECT " RY_FACT_COLUMNS " FROM groups CROSS JOIN"
                                             " samples ON number = group_number"
                                             " WHERE step = ? AND +status >= 0",
                                             "i", step);
         row; row = ry_database_next(database, row)) {
        struct ry_sample_facts facts = ry_column_facts(row, 0);

        ry_totals_add(&counts, 0, &facts, 1);
    }
    return counts;
}

void ry_journal_prune(struct ry_journal *journal, const struct ry_rollout_settings *settings)
{
    struct ry_database *database = ry_journal_writer(journal);
    int64_t step = (int64_t)journal->counts.first_held_step;
    struct ry_job_counts counts = count_step(database, step);
    struct ry_error error = {"out of memory"};
    json_t *summary = ry_step_summary_to_keep(journal, settings, (uint64_t)step, &error);
    char *text = summary ? json_dumps(summary, JSON_COMPACT) : NULL;
    struct ry_buffer sums = {0};

    ry_totals_write_sums(&sums, &counts);
    if (!text || sums.failed)
        ry_database_fail(database, RY_INTERNAL, &error);
    ry_database_run(database,
                    "INSERT INTO steps SELECT ?1, ?2, json_group_array(json_array(number, prompt,"
                    " epoch)), ?3, ?4 FROM groups WHERE step = ?1",
                    "iiss", step, (int64_t)counts.newest_version, ry_buffer_text(&sums),
                    ry_str_of(text ? text : ""));
    ry_database_run(database,
                    "DELETE FROM samples WHERE group_number IN"
                    " (SELECT number FROM groups WHERE step = ?)",
                    "i", step);
    /* A prompt that was given as token ids has them nowhere else. */
    ry_database_run(
        database,
        "DELETE FROM prompt_tokens WHERE prompt IN (SELECT prompt FROM groups AS own"
        " WHERE step = ?1 AND NOT EXISTS (SELECT 1 FROM groups WHERE prompt = own.prompt"
        " AND step IS NOT ?1) AND (SELECT NOT json_valid(content) OR json_type(content,"
        " '$[0]') IS NOT 'integer' FROM prompts WHERE number = own.prompt))",
        "i", step);
    ry_database_run(database, "DELETE FROM groups WHERE step = ?", "i", step);
    journal->counts.first_held_step++;
    ry_buffer_free(&sums);
    free(text);
    json_decref(summary);
}

/* A pruned step's rewards cannot be taken back one by one, so the curve is cut. Every sample that
 * is held must still be on it, as it may be taken back later. */
static void redraw_curve(struct ry_database *database, struct ry_reward_curve *curve)
{
    int64_t first_open = ry_database_number(
        ry_database_run(database, "SELECT min(number) FROM groups WHERE step IS NULL", ""));
    uint64_t first_cut = ry_reward_curve_cut(curve, (uint64_t)first_open);

    for (sqlite3_stmt *row = ry_database_run(database,
                                             "SELECT group_number, " RY_FACT_COLUMNS " FROM samples"
                                             " WHERE group_number >= ? AND +status >= 0",
                                             "i", (int64_t)first_cut);
         row; row = ry_database_next(database, row)) {
        struct ry_sample_facts facts = ry_column_facts(row, 1);

        if (ry_has_reward(&facts))
            ry_reward_curve_add(curve, (uint64_t)sqlite3_column_int64(row, 0), facts.reward, 1);
    }
}

void ry_steps_unprune(struct ry_journal *journal, uint64_t step)
{
    struct ry_database *database = &journal->database;
    struct ry_job_counts *counts = &journal->counts;

    for (sqlite3_stmt *row = ry_database_run(database, "SELECT sums FROM steps WHERE step >= ?",
                                             "i", (int64_t)step);
         row; row = ry_database_next(database, row))
        ry_totals_subtract_sums(database, counts, ry_column_text(row, 0));
    ry_database_run(database,
                    "INSERT INTO groups (number, prompt, epoch) SELECT value ->> 0, value ->> 1,"
                    " value ->> 2 FROM steps, json_each(steps.groups) WHERE step >= ?",
                    "i", (int64_t)step);
    ry_database_run(database, "DELETE FROM steps WHERE step >= ?", "i", (int64_t)step);
    ry_database_script(database, "DELETE FROM solved WHERE group_number IN"
                                 " (SELECT number FROM groups WHERE step IS NULL)");
    counts->first_held_step = step;
    redraw_curve(database, &counts->curve);
}

/* The last shard stays, so that its number is not given out again. A file goes before its row, as a
 * row without a file or samples does no harm. */
void ry_journal_remove_unused_shards(struct ry_journal *journal)
{
    struct ry_database *database = &journal->database;
    sqlite3_stmt *row;

    assert(!journal->is_writing);
    /* An open file would keep its space. */
    ry_shards_close_reader(&journal->shards);
    for (int64_t shard = 0;
         (row = ry_database_run(database,
                                "SELECT shard FROM shards WHERE shard > ? AND shard < (SELECT"
                                " max(shard) FROM shards) AND NOT EXISTS (SELECT 1 FROM samples"
                                " WHERE samples.shard = shards.shard) ORDER BY shard",
                                "i", shard));) {
        shard = ry_database_number(row);
        ry_shards_cut(&journal->shards, shard, 0);
        ry_database_run(ry_journal_writer(journal), "DELETE FROM shards WHERE shard = ?", "i",
                        shard);
    }
}
