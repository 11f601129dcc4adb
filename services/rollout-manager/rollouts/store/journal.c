/* Opening a journal, and writing to it. */

#include "common/json/json_read.h"
#include "rollout-manager/rollouts/store/tables.h"

#include <stdlib.h>

/* Small steps share a shard, as a file for each would cost more than their samples. */
enum { SMALLEST_SHARD = 1024 * 1024 };

struct ry_database *ry_journal_writer(struct ry_journal *journal)
{
    if (!journal->is_writing)
        ry_database_run(&journal->database, "BEGIN", "");
    journal->is_writing = true;
    return &journal->database;
}

static void note_engine(struct ry_journal *journal, const char *url, const char *model)
{
    if (json_array_append_new(journal->engines, json_pack("{ss ss}", "url", url, "model", model)))
        ry_database_fail(&journal->database, RY_INTERNAL, &(struct ry_error){"out of memory"});
}

/* What a journal keeps in memory, as it was committed. */
static void load(struct ry_journal *journal)
{
    struct ry_database *database = &journal->database;

    ry_totals_load(database, &journal->counts);
    journal->saved_counts = journal->counts;
    ry_sources_load(journal);
    for (sqlite3_stmt *row =
             ry_database_run(database, "SELECT url, model FROM engines ORDER BY number", "");
         row; row = ry_database_next(database, row))
        note_engine(journal, ry_column_text(row, 0).data, ry_column_text(row, 1).data);
}

static void start_shard(struct ry_journal *journal, int64_t shard)
{
    ry_shards_close(&journal->shards);
    ry_shards_init(&journal->shards, journal->paths.directory, RY_JOURNAL_SHARDS, shard);
}

/* What the failed writer left in its shard is cut off, which also frees the space. */
void ry_journal_undo(struct ry_journal *journal)
{
    struct ry_database *database = &journal->database;
    int64_t shard = journal->shards.last.shard;
    bool was_written = journal->shards.writer >= 0;

    ry_database_roll_back(database);
    int64_t end = ry_database_number(
        ry_database_run(database, "SELECT start + size FROM shards WHERE shard = ?", "i", shard));

    start_shard(journal, shard + (end > 0));
    if (was_written && !database->code)
        ry_shards_cut(&journal->shards, shard, end);
    journal->is_writing = false;
    json_array_clear(journal->engines);
    load(journal);
}

/* A commit that has only episodes' turns changes none. */
static void save_counts(struct ry_journal *journal)
{
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): a false difference is harmless. */
    if (memcmp(&journal->saved_counts, &journal->counts, sizeof journal->counts) == 0)
        return;
    ry_totals_save(&journal->database, &journal->counts);
    memcpy(&journal->saved_counts, &journal->counts, sizeof journal->counts);
}

static enum ry_code commit(struct ry_journal *journal, struct ry_error *error)
{
    struct ry_database *database = &journal->database;
    const struct ry_place *last = &journal->shards.last;

    if (!database->code && !journal->shards.is_synced) {
        if (!ry_shards_sync(&journal->shards, error))
            ry_database_fail(database, RY_INTERNAL, error);
        ry_database_run(database, "REPLACE INTO shards VALUES (?, ?, ?, ?)", "iiii", last->shard,
                        last->start, last->size, last->checksum);
    }
    if (journal->is_writing) {
        ry_sources_save(journal);
        save_counts(journal);
        ry_database_run(database, "COMMIT", "");
    }
    enum ry_code code = database->code;

    if (code) {
        *error = database->failure;
        ry_journal_undo(journal);
    } else if (journal->ends_shard && last->start + last->size >= SMALLEST_SHARD) {
        start_shard(journal, last->shard + 1);
    }
    journal->is_writing = journal->ends_shard = false;
    return code;
}

static struct ry_journal *new_journal(const char *directory, struct ry_error *error)
{
    struct ry_journal *journal = ry_allocate(sizeof *journal, error);

    if (journal) {
        ry_job_paths_init(&journal->paths, directory);
        ry_shards_init(&journal->shards, journal->paths.directory, RY_JOURNAL_SHARDS, 0);
        journal->engines = json_array();
    }
    return journal;
}

enum ry_code ry_journal_open(const char *directory, enum ry_journal_use use,
                             struct ry_journal **result, struct ry_error *error)
{
    struct ry_journal *journal = *result = new_journal(directory, error);

    if (!journal)
        return RY_INTERNAL;
    bool is_old = ry_job_file_open(&journal->database, &journal->paths, &RY_JOURNAL_FORMAT,
                                   use != RY_JOURNAL_AS_DONE) < RY_JOURNAL_FORMAT.version;

    if (is_old && use == RY_JOURNAL_TO_LIST) {
        ry_schema_view_old(&journal->database, &journal->counts);
    } else {
        if (is_old && !journal->database.code)
            ry_schema_migrate(&journal->database);
        load(journal);
        ry_journal_recover(journal, use == RY_JOURNAL_AS_DONE ? RY_CHECK_NONE : RY_CHECK_TAILS);
    }
    enum ry_code code = commit(journal, error);

    if (code) {
        ry_journal_close(journal);
        *result = NULL;
    }
    return code;
}

struct ry_journal *ry_journal_open_reader(const char *directory, struct ry_error *error)
{
    struct ry_journal *journal = new_journal(directory, error);

    if (!journal)
        return NULL;
    ry_database_open_reader(&journal->database, journal->paths.file);
    load(journal);
    if (!journal->database.code)
        return journal;
    *error = journal->database.failure;
    ry_journal_close(journal);
    return NULL;
}

void ry_journal_close(struct ry_journal *journal)
{
    if (!journal)
        return;
    ry_database_close(&journal->database);
    ry_shards_close(&journal->shards);
    json_decref(journal->engines);
    ry_buffer_free(&journal->sources);
    free(journal);
}

const struct ry_job_counts *ry_journal_counts(const struct ry_journal *journal)
{
    return &journal->counts;
}

bool ry_journal_needs_commit(const struct ry_journal *journal)
{
    return journal->is_writing;
}

bool ry_journal_commit(struct ry_journal *journal, struct ry_error *error)
{
    return commit(journal, error) == RY_OK;
}

const char *ry_journal_failure(const struct ry_journal *journal, const char *otherwise)
{
    return journal->database.code ? journal->database.failure.message : otherwise;
}

void ry_journal_write_header(struct ry_journal *journal, const struct ry_job_header *header,
                             const struct ry_rollout_settings *settings)
{
    struct ry_database *database = ry_journal_writer(journal);
    char *json = json_dumps(settings->json, 0);

    if (!json)
        ry_database_fail(database, RY_INTERNAL, &(struct ry_error){"out of memory"});
    else
        ry_database_run(database, "REPLACE INTO job VALUES (1, ?, ?, ?, ?, ?, ?, ?, ?)", "sidiisii",
                        ry_str_of(json), (int64_t)header->prompts_hash, header->created,
                        (int64_t)header->state, (int64_t)header->skips_merge,
                        ry_str_of(header->problem.message), (int64_t)header->ran_out,
                        (int64_t)header->is_damaged);
    free(json);
}

bool ry_journal_clear_if_unused(struct ry_journal *journal)
{
    if (json_array_size(journal->engines))
        return false;
    ry_database_script(ry_journal_writer(journal), "DELETE FROM prompts; DELETE FROM prompt_tokens;"
                                                   "DELETE FROM samples; DELETE FROM groups;"
                                                   "DELETE FROM sources; DELETE FROM ranks;"
                                                   "DELETE FROM episodes");
    journal->counts = (struct ry_job_counts){0};
    return true;
}

void ry_journal_set_trainer(struct ry_journal *journal, const struct ry_job_trainer *trainer)
{
    if (memcmp(trainer, &journal->counts.trainer, sizeof *trainer) == 0)
        return;
    ry_journal_writer(journal);
    journal->counts.trainer = *trainer;
}

uint64_t ry_journal_note_version(struct ry_journal *journal, int64_t version, uint64_t directories)
{
    int64_t earlier = ry_database_number(ry_database_run(
        &journal->database, "SELECT directories FROM versions WHERE version = ?", "i", version));

    if ((uint64_t)earlier != directories)
        ry_database_run(ry_journal_writer(journal), "REPLACE INTO versions VALUES (?, ?)", "ii",
                        version, (int64_t)directories);
    return (uint64_t)earlier;
}

int64_t ry_journal_engine_number(struct ry_journal *journal, const char *url, const char *model)
{
    const json_t *engine;
    size_t index;

    if (!url)
        return 0;
    json_array_foreach (journal->engines, index, engine)
        if (!strcmp(ry_text_at(engine, "url"), url) && !strcmp(ry_text_at(engine, "model"), model))
            return (int64_t)index + 1;
    ry_database_run(ry_journal_writer(journal), "INSERT INTO engines (url, model) VALUES (?, ?)",
                    "ss", ry_str_of(url), ry_str_of(model));
    note_engine(journal, url, model);
    return (int64_t)index + 1;
}

void ry_journal_put_sample(struct ry_journal *journal, uint64_t group, size_t sample,
                           bool is_scored, const struct ry_sample_facts *facts,
                           struct ry_str record)
{
    struct ry_database *database = ry_journal_writer(journal);
    const struct ry_place *place = &journal->shards.last;
    int64_t status =
        facts->error_kind ? ry_error_status(facts->error_kind) : (int64_t)facts->status;
    struct ry_error error;

    if (!database->code && !ry_shards_append(&journal->shards, record, &error))
        ry_database_fail(database, RY_INTERNAL, &error);
    ry_database_run(
        database,
        "REPLACE INTO samples (group_number, sample, shard, start, size, checksum, " RY_FACT_COLUMNS
        ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        "iiiiiiiddiiiiii", (int64_t)group, (int64_t)sample, place->shard, place->start, place->size,
        place->checksum, is_scored ? status : (int64_t)RY_PARTIAL_STATUS, facts->score,
        facts->reward, (int64_t)facts->tokens, (int64_t)facts->is_truncated, facts->versions.oldest,
        facts->versions.newest, facts->engine, (int64_t)facts->turns);
    if (is_scored)
        ry_totals_add(&journal->counts, group, facts, 1);
    else
        journal->counts.newest_version =
            ry_max(journal->counts.newest_version, (uint64_t)facts->versions.newest);
}

void ry_journal_forget_sample(struct ry_journal *journal, uint64_t group, size_t sample,
                              const struct ry_sample_facts *facts)
{
    ry_database_run(ry_journal_writer(journal),
                    "DELETE FROM samples WHERE group_number = ? AND sample = ?", "ii",
                    (int64_t)group, (int64_t)sample);
    journal->counts.stale_samples++;
    if (facts)
        ry_totals_add(&journal->counts, group, facts, -1);
}

void ry_journal_close_group(struct ry_journal *journal, uint64_t group, enum ry_fate fate,
                            uint64_t step, bool fills_step)
{
    ry_database_run(
        ry_journal_writer(journal),
        "UPDATE groups SET (fate, step, sequence) = (?2, ?3, CASE ?2 WHEN 0 THEN ?4 END)"
        " WHERE number = ?1",
        "iiii", (int64_t)group, (int64_t)fate, (int64_t)step,
        (int64_t)ry_next_sequence(&journal->counts));
    journal->counts.groups[fate]++;
    journal->ends_shard |= fills_step;
}
