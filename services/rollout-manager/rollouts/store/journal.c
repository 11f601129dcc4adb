/* Opening a journal, and writing to it. */
#include "rollout-manager/rollouts/store/tables.h"

#include <stdlib.h>

struct ry_database *ry_journal_writer(struct ry_journal *journal)
{
    if (!journal->is_writing)
        ry_database_run(&journal->database, "BEGIN", "");
    journal->is_writing = true;
    return &journal->database;
}

static struct ry_database *start_writing(struct ry_journal *journal)
{
    pthread_mutex_lock(&journal->lock);
    return ry_journal_writer(journal);
}

/* What the failed writer left in its shard is cut off, which also frees the space. */
static void undo(struct ry_journal *journal)
{
    struct ry_database *database = &journal->database;
    int64_t shard = journal->shards.last.shard;

    ry_database_roll_back(database);
    int64_t end = ry_database_number(
        ry_database_run(database, "SELECT start + size FROM shards WHERE shard = ?", "i", shard));
    bool was_written = journal->shards.writer >= 0;

    ry_shards_close(&journal->shards);
    if (was_written && !database->code)
        ry_shards_cut(&journal->shards, shard, end);
    ry_shards_init(&journal->shards, journal->paths.directory, RY_JOURNAL_SHARDS,
                   shard + was_written);
    journal->counts = journal->committed;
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
    if (journal->counts.stale_samples != journal->committed.stale_samples && journal->is_writing)
        ry_database_run(database, "UPDATE job SET stale_samples = ?", "i",
                        (int64_t)journal->counts.stale_samples);
    if (journal->is_writing)
        ry_database_run(database, "COMMIT", "");
    enum ry_code code = database->code;

    journal->is_writing = false;
    if (code) {
        *error = database->failure;
        undo(journal);
    }
    journal->committed = journal->counts;
    return code;
}

enum ry_code ry_journal_open(const char *directory, bool may_create, struct ry_journal **result,
                             struct ry_error *error)
{
    struct ry_journal *journal = *result = ry_allocate(sizeof *journal, error);

    if (!journal)
        return RY_INTERNAL;
    pthread_mutex_init(&journal->lock, NULL);
    ry_job_paths_init(&journal->paths, directory);
    ry_shards_init(&journal->shards, journal->paths.directory, RY_JOURNAL_SHARDS, 0);
    ry_job_file_open(&journal->database, &journal->paths, &RY_JOURNAL_FORMAT, may_create);
    ry_journal_recover(journal, false, false);
    enum ry_code code = commit(journal, error);

    if (code) {
        ry_journal_close(journal);
        *result = NULL;
    }
    return code;
}

bool ry_journal_repair(struct ry_journal *journal, bool forgets_errors, struct ry_error *error)
{
    pthread_mutex_lock(&journal->lock);
    ry_journal_recover(journal, true, forgets_errors);
    bool is_repaired = commit(journal, error) == RY_OK;

    pthread_mutex_unlock(&journal->lock);
    return is_repaired;
}

bool ry_journal_needs_commit(struct ry_journal *journal)
{
    pthread_mutex_lock(&journal->lock);
    bool is_writing = journal->is_writing;

    pthread_mutex_unlock(&journal->lock);
    return is_writing;
}

bool ry_journal_commit(struct ry_journal *journal, struct ry_error *error)
{
    pthread_mutex_lock(&journal->lock);
    bool is_committed = commit(journal, error) == RY_OK;

    pthread_mutex_unlock(&journal->lock);
    return is_committed;
}

void ry_journal_write_header(struct ry_journal *journal, const struct ry_job_header *header,
                             const struct ry_rollout_settings *settings)
{
    struct ry_database *database = start_writing(journal);
    char *json = json_dumps(settings->json, 0);

    if (!json)
        ry_database_fail(database, RY_INTERNAL, &(struct ry_error){"out of memory"});
    else
        ry_database_run(database, "REPLACE INTO job VALUES (1, ?, ?, ?, ?, ?, ?, ?)", "sidiisi",
                        ry_str_of(json), (int64_t)header->prompts_hash, header->created,
                        (int64_t)header->state, (int64_t)header->is_paced,
                        ry_str_of(header->problem.message), (int64_t)journal->counts.stale_samples);
    free(json);
    pthread_mutex_unlock(&journal->lock);
}

bool ry_journal_clear_if_unused(struct ry_journal *journal)
{
    struct ry_database *database = start_writing(journal);
    bool is_unused =
        ry_database_number(ry_database_run(database, "SELECT count(*) = 0 FROM engines", ""));

    if (is_unused) {
        ry_database_script(database,
                           "DELETE FROM prompts; DELETE FROM samples; DELETE FROM groups");
        journal->counts = (struct ry_job_counts){0};
    }
    pthread_mutex_unlock(&journal->lock);
    return is_unused;
}

void ry_journal_add_prompt(struct ry_journal *journal, const struct ry_prompt *prompt)
{
    ry_database_run(start_writing(journal), "INSERT INTO prompts VALUES (?, ?, ?, ?, ?, ?)",
                    "isssss", (int64_t)prompt->number, ry_buffer_text(&prompt->id),
                    ry_buffer_text(&prompt->content), ry_buffer_text(&prompt->grading),
                    ry_buffer_text(&prompt->problem), ry_buffer_text(&prompt->token_ids));
    journal->counts.prompts++;
    pthread_mutex_unlock(&journal->lock);
}

void ry_journal_set_prompt_ids(struct ry_journal *journal, const struct ry_prompt *prompt)
{
    ry_database_run(start_writing(journal), "UPDATE prompts SET token_ids = ? WHERE number = ?",
                    "si", ry_buffer_text(&prompt->token_ids), (int64_t)prompt->number);
    pthread_mutex_unlock(&journal->lock);
}

void ry_journal_add_engine(struct ry_journal *journal, const char *url, const char *model)
{
    ry_database_run(start_writing(journal), "INSERT INTO engines (url, model) VALUES (?, ?)", "ss",
                    ry_str_of(url), ry_str_of(model));
    pthread_mutex_unlock(&journal->lock);
}

void ry_journal_put_sample(struct ry_journal *journal, uint64_t prompt, size_t sample,
                           bool is_partial, const struct ry_sample_facts *facts,
                           struct ry_str record)
{
    struct ry_database *database = start_writing(journal);
    const struct ry_place *place = &journal->shards.last;
    int64_t status = facts->is_rewarded_error ? RY_REWARDED_ERROR_STATUS : (int64_t)facts->status;
    struct ry_error error;

    if (!database->code && !ry_shards_append(&journal->shards, record, &error))
        ry_database_fail(database, RY_INTERNAL, &error);
    ry_database_run(
        database, "REPLACE INTO samples VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        "iiiiiiiddiiiii", (int64_t)prompt, (int64_t)sample, place->shard, place->start, place->size,
        place->checksum, is_partial ? (int64_t)RY_PARTIAL_STATUS : status, facts->score,
        facts->reward, (int64_t)facts->tokens, (int64_t)facts->is_truncated, facts->oldest_version,
        facts->newest_version, facts->engine);
    if (!is_partial) {
        journal->counts.samples[facts->status]++;
        journal->counts.rewards += ry_has_reward(facts);
        journal->counts.reward_sum += facts->reward;
        journal->counts.tokens += facts->tokens;
        if (ry_has_reward(facts))
            ry_reward_curve_add(&journal->counts.curve, prompt, facts->reward);
    }
    pthread_mutex_unlock(&journal->lock);
}

void ry_journal_forget_sample(struct ry_journal *journal, uint64_t prompt, size_t sample,
                              const struct ry_sample_facts *facts)
{
    ry_database_run(start_writing(journal), "DELETE FROM samples WHERE prompt = ? AND sample = ?",
                    "ii", (int64_t)prompt, (int64_t)sample);
    journal->counts.stale_samples++;
    if (facts) {
        journal->counts.samples[facts->status]--;
        journal->counts.rewards -= ry_has_reward(facts);
        journal->counts.reward_sum -= facts->reward;
        journal->counts.tokens -= facts->tokens;
        if (ry_has_reward(facts))
            ry_reward_curve_remove(&journal->counts.curve, prompt, facts->reward);
    }
    pthread_mutex_unlock(&journal->lock);
}

void ry_journal_close_group(struct ry_journal *journal, uint64_t prompt, enum ry_fate fate,
                            uint64_t step)
{
    struct ry_database *database = start_writing(journal);

    ry_database_run(database, "INSERT INTO groups VALUES (?1, ?2, ?3, CASE ?2 WHEN 0 THEN ?4 END)",
                    "iiii", (int64_t)prompt, (int64_t)fate, (int64_t)step,
                    (int64_t)journal->counts.groups[RY_FATE_KEPT]);
    journal->counts.groups[fate]++;
    pthread_mutex_unlock(&journal->lock);
}

void ry_journal_close(struct ry_journal *journal)
{
    if (!journal)
        return;
    ry_database_close(&journal->database);
    ry_shards_close(&journal->shards);
    pthread_mutex_destroy(&journal->lock);
    free(journal);
}
