/* Reading a journal. */
#include "common/rpc/message_json.h"
#include "rollout-manager/rollouts/store/tables.h"

/* Ends a read. A writer's failure stays for its commit. */
static enum ry_code finish(struct ry_journal *journal, enum ry_code code, struct ry_error *error)
{
    struct ry_database *database = &journal->database;

    if (database->code) {
        code = database->code;
        *error = database->failure;
    }
    if (!journal->is_writing)
        database->code = RY_OK;
    pthread_mutex_unlock(&journal->lock);
    return code;
}

enum ry_code ry_journal_read_header(struct ry_journal *journal, struct ry_job_header *header,
                                    struct ry_rollout_settings *settings, struct ry_error *error)
{
    struct ry_error problem;

    *settings = (struct ry_rollout_settings){0};
    pthread_mutex_lock(&journal->lock);
    sqlite3_stmt *row = ry_database_run(
        &journal->database,
        "SELECT settings, prompts_hash, created, state, is_paced, problem FROM job", "");

    if (!row)
        return finish(journal, ry_refuse(error, RY_ABSENT, "%s holds no job", journal->paths.file),
                      error);
    json_t *json = ry_json_parse(ry_column_text(row, 0), &problem);
    bool is_read = json && ry_rollout_settings_read(json, settings, &problem);

    *header = (struct ry_job_header){(uint64_t)sqlite3_column_int64(row, 1),
                                     sqlite3_column_double(row, 2),
                                     (enum ry_rollout_state)(sqlite3_column_int(row, 3) & 3),
                                     .is_paced = sqlite3_column_int(row, 4)};
    ry_fail(&header->problem, "%.*s", RY_STR_ARG(ry_column_text(row, 5)));
    sqlite3_reset(row);
    json_decref(json);
    return finish(journal,
                  is_read ? RY_OK
                          : ry_refuse(error, RY_INTERNAL, "%s is damaged: %s", journal->paths.file,
                                      problem.message),
                  error);
}

struct ry_job_counts ry_journal_counts(struct ry_journal *journal, bool is_committed)
{
    pthread_mutex_lock(&journal->lock);
    struct ry_job_counts counts = is_committed ? journal->committed : journal->counts;

    pthread_mutex_unlock(&journal->lock);
    return counts;
}

json_t *ry_journal_engines(struct ry_journal *journal)
{
    struct ry_database *database = &journal->database;
    json_t *engines = json_array();
    struct ry_error error;
    bool is_whole = engines != NULL;

    pthread_mutex_lock(&journal->lock);
    for (sqlite3_stmt *row =
             ry_database_run(database, "SELECT url, model FROM engines ORDER BY number", "");
         row; row = ry_database_next(database, row))
        is_whole &=
            json_array_append_new(engines, json_pack("{ss ss}", "url", ry_column_text(row, 0).data,
                                                     "model", ry_column_text(row, 1).data)) == 0;
    if (finish(journal, RY_OK, &error) == RY_OK && is_whole)
        return engines;
    json_decref(engines);
    return NULL;
}

/* At the group's prompt, step and sequence. */
static sqlite3_stmt *find_group(struct ry_database *database, const struct ry_group_cursor *cursor)
{
    int64_t next = (int64_t)cursor->next;
    int64_t end = (int64_t)cursor->end_sequence;

    if (cursor->order == RY_OPEN_GROUPS)
        return ry_database_run(
            database,
            "SELECT number, 0, 0 FROM prompts WHERE number >= ?"
            " AND number NOT IN (SELECT prompt FROM groups) ORDER BY number LIMIT 1",
            "i", next);
    if (cursor->order == RY_AS_FINISHED)
        return ry_database_run(
            database, "SELECT prompt, step, sequence FROM groups WHERE sequence = ?1 AND ?1 < ?2",
            "ii", next, end);
    sqlite3_stmt *row =
        ry_database_run(database,
                        "SELECT prompt, step, sequence FROM groups INDEXED BY kept_groups"
                        " WHERE step = ? AND prompt >= ? AND sequence < ? ORDER BY prompt LIMIT 1",
                        "iii", (int64_t)cursor->step, next, end);

    return row ? row
               : ry_database_run(database,
                                 "SELECT prompt, step, sequence FROM groups INDEXED BY kept_groups"
                                 " WHERE step > ? AND sequence < ? ORDER BY step, prompt LIMIT 1",
                                 "ii", (int64_t)cursor->step, end);
}

static void read_prompt(struct ry_database *database, int64_t number, struct ry_prompt *prompt)
{
    struct ry_buffer *parts[] = {&prompt->id, &prompt->content, &prompt->grading, &prompt->problem,
                                 &prompt->token_ids};
    sqlite3_stmt *row = ry_database_run(
        database, "SELECT id, content, grading, problem, token_ids FROM prompts WHERE number = ?",
        "i", number);

    ry_prompt_clear(prompt);
    prompt->number = (uint64_t)number;
    for (int i = 0; row && i < (int)RY_COUNT(parts); i++)
        ry_buffer_append(parts[i], ry_column_text(row, i));
    sqlite3_reset(row);
}

static void read_samples(struct ry_database *database, int64_t prompt,
                         const struct ry_stored_group *group)
{
    memset(group->samples, 0, group->n * sizeof *group->samples);
    memset(group->facts, 0, group->n * sizeof *group->facts);
    for (sqlite3_stmt *row =
             ry_database_run(database, "SELECT * FROM samples WHERE prompt = ?", "i", prompt);
         row; row = ry_database_next(database, row)) {
        size_t index = (size_t)sqlite3_column_int64(row, 1);
        int status = sqlite3_column_int(row, 6);

        if (index >= group->n || (status >= RY_STATUS_COUNT && status != RY_REWARDED_ERROR_STATUS))
            continue;
        group->samples[index] = (struct ry_stored_sample){
            status < 0 ? RY_STORED_PARTIAL : RY_STORED_SCORED, ry_column_place(row, 2)};
        group->facts[index] = (struct ry_sample_facts){
            .status = ry_status_of_stored(status),
            .is_rewarded_error = status == RY_REWARDED_ERROR_STATUS,
            .score = sqlite3_column_double(row, 7),
            .reward = sqlite3_column_double(row, 8),
            .tokens = (size_t)sqlite3_column_int64(row, 9),
            .is_truncated = sqlite3_column_int(row, 10),
            .oldest_version = sqlite3_column_int64(row, 11),
            .newest_version = sqlite3_column_int64(row, 12),
            .engine = sqlite3_column_int64(row, 13),
        };
    }
}

enum ry_code ry_journal_next_group(struct ry_journal *journal, struct ry_group_cursor *cursor,
                                   const struct ry_stored_group *group, struct ry_error *error)
{
    pthread_mutex_lock(&journal->lock);
    sqlite3_stmt *row = find_group(&journal->database, cursor);

    if (!row)
        return finish(journal, RY_ABSENT, error);
    int64_t prompt = sqlite3_column_int64(row, 0);

    cursor->step = (uint64_t)sqlite3_column_int64(row, 1);
    cursor->sequence = (uint64_t)sqlite3_column_int64(row, 2);
    cursor->next = 1 + (cursor->order == RY_AS_FINISHED ? cursor->sequence : (uint64_t)prompt);
    sqlite3_reset(row);
    read_prompt(&journal->database, prompt, group->prompt);
    read_samples(&journal->database, prompt, group);
    return finish(journal,
                  ry_prompt_lacks_memory(group->prompt)
                      ? ry_refuse(error, RY_INTERNAL, "out of memory")
                      : RY_OK,
                  error);
}

struct ry_place ry_journal_last_error(struct ry_journal *journal)
{
    struct ry_error ignored;

    pthread_mutex_lock(&journal->lock);
    sqlite3_stmt *row = ry_database_run(&journal->database,
                                        "SELECT * FROM samples WHERE status = ? AND prompt = "
                                        "(SELECT max(prompt) FROM groups WHERE fate = ?)",
                                        "ii", (int64_t)RY_ERROR, (int64_t)RY_FATE_FAILED);
    struct ry_place place = row ? ry_column_place(row, 2) : (struct ry_place){0};

    sqlite3_reset(row);
    finish(journal, RY_OK, &ignored);
    return place;
}

bool ry_journal_read_record(struct ry_journal *journal, struct ry_place place,
                            struct ry_buffer *out, struct ry_error *error)
{
    struct ry_error cause;

    pthread_mutex_lock(&journal->lock);
    enum ry_record_state reading = ry_shards_read(&journal->shards, place, out, &cause);

    pthread_mutex_unlock(&journal->lock);
    if (reading == RY_RECORD_DAMAGED)
        return ry_fail(error, "%s; resuming the job makes the lost samples again", cause.message);
    return reading == RY_RECORD_READ || ry_fail(error, "%s", cause.message);
}
