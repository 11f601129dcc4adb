#include "common/json/json_read.h"
#include "rollout-manager/rollouts/store/record.h"
#include "rollout-manager/rollouts/store/tables.h"

#include <stdlib.h>

/* Ends a read. A writer's failure stays for its commit. */
static enum ry_code finish(struct ry_journal *journal, enum ry_code code, struct ry_error *error)
{
    struct ry_database *database = &journal->database;

    if (database->code) {
        code = database->code;
        *error = database->failure;
    }
    if (!journal->is_writing)
        ry_database_roll_back(database);
    return code;
}

enum ry_code ry_journal_read_header(struct ry_journal *journal, struct ry_job_header *header,
                                    struct ry_rollout_settings *settings, struct ry_error *error)
{
    struct ry_error problem;
    sqlite3_stmt *row = ry_database_run(&journal->database,
                                        "SELECT settings, prompts_hash, created, state, problem,"
                                        " ran_out, skips_merge, is_damaged FROM job",
                                        "");

    *settings = (struct ry_rollout_settings){0};
    if (!row)
        return finish(journal, ry_refuse(error, RY_ABSENT, "%s holds no job", journal->paths.file),
                      error);
    json_t *json = ry_json_parse(ry_column_text(row, 0), &problem);
    bool is_read = json && ry_rollout_settings_read(json, settings, &problem);

    *header = (struct ry_job_header){.prompts_hash = (uint64_t)sqlite3_column_int64(row, 1),
                                     .created = sqlite3_column_double(row, 2),
                                     .state = (unsigned)sqlite3_column_int(row, 3) % RY_JOB_QUEUED,
                                     .ran_out = sqlite3_column_int(row, 5),
                                     .skips_merge = sqlite3_column_int(row, 6),
                                     .is_damaged = sqlite3_column_int(row, 7)};
    ry_fail(&header->problem, "%.*s", RY_STR_ARG(ry_column_text(row, 4)));
    sqlite3_reset(row);
    json_decref(json);
    return is_read ? RY_OK
                   : ry_refuse(error, RY_INTERNAL, "%s is damaged: %s", journal->paths.file,
                               problem.message);
}

json_t *ry_journal_engines(const struct ry_journal *journal)
{
    return journal->engines;
}

bool ry_stored_group_init(struct ry_stored_group *group, size_t n, struct ry_error *error)
{
    *group = (struct ry_stored_group){.n = n,
                                      .kinds = calloc(n, sizeof *group->kinds),
                                      .facts = calloc(n, sizeof *group->facts),
                                      .places = calloc(n, sizeof *group->places)};
    return (group->kinds && group->facts && group->places) || ry_fail(error, "out of memory");
}

void ry_stored_group_free(struct ry_stored_group *group)
{
    free(group->kinds);
    free(group->facts);
    free(group->places);
}

#define GROUPS "SELECT number, prompt, step, sequence, epoch FROM groups "

static sqlite3_stmt *find_group(struct ry_database *database, const struct ry_group_cursor *cursor)
{
    int64_t next = (int64_t)cursor->next;
    int64_t end = (int64_t)ry_min(cursor->end_sequence, INT64_MAX);

    if (cursor->order == RY_OPEN_GROUPS)
        return ry_database_run(
            database,
            GROUPS
            "INDEXED BY groups_by_step WHERE step IS NULL AND number >= ? ORDER BY number LIMIT 1",
            "i", next);
    if (cursor->order == RY_AS_FINISHED)
        return ry_database_run(database, GROUPS "WHERE sequence = ?1 AND ?1 < ?2", "ii", next, end);
    sqlite3_stmt *row =
        ry_database_run(database,
                        GROUPS "INDEXED BY groups_by_step WHERE step = ? AND "
                               "number >= ? AND sequence < ? ORDER BY number LIMIT 1",
                        "iii", (int64_t)cursor->step, next, end);

    return row ? row
               : ry_database_run(database,
                                 GROUPS "INDEXED BY groups_by_step WHERE step > ? AND "
                                        "step < ? AND sequence < ? ORDER BY step, number LIMIT 1",
                                 "iii", (int64_t)cursor->step,
                                 cursor->end_step ? (int64_t)cursor->end_step : INT64_MAX, end);
}

static bool read_prompt(struct ry_database *database, int64_t number, struct ry_prompt *prompt)
{
    struct ry_buffer *parts[] = {&prompt->id,      &prompt->content,   &prompt->grading,
                                 &prompt->problem, &prompt->token_ids, &prompt->source};
    sqlite3_stmt *row =
        ry_database_run(database,
                        "SELECT id, content, grading, problem, ids, data_source FROM prompts LEFT"
                        " JOIN prompt_tokens ON prompt = number WHERE number = ?",
                        "i", number);

    ry_prompt_clear(prompt);
    prompt->number = (uint64_t)number;
    for (int i = 0; row && i < (int)RY_COUNT(parts); i++)
        ry_buffer_append(parts[i], ry_column_text(row, i));
    sqlite3_reset(row);
    if (ry_prompt_lacks_memory(prompt))
        ry_database_fail(database, RY_INTERNAL, &(struct ry_error){"out of memory"});
    return row;
}

enum ry_code ry_journal_read_prompt(struct ry_journal *journal, uint64_t number,
                                    struct ry_prompt *prompt, struct ry_error *error)
{
    return finish(journal,
                  read_prompt(&journal->database, (int64_t)number, prompt) ? RY_OK : RY_ABSENT,
                  error);
}

bool ry_journal_prompt_matches(struct ry_journal *journal, uint64_t number, struct ry_str id,
                               struct ry_str data_source)
{
    return (!id.data && !data_source.data) ||
           ry_database_number(
               ry_database_run(&journal->database,
                               "SELECT 1 FROM prompts WHERE number = ?1"
                               " AND (?2 IS NULL OR id = ?2 OR (id GLOB '\"*' AND id ->> '$' = ?2))"
                               " AND (?3 IS NULL OR CAST(data_source AS TEXT) = ?3)",
                               "iss", (int64_t)number, id, data_source));
}

struct ry_sample_facts ry_column_facts(sqlite3_stmt *row, int first)
{
    int status = sqlite3_column_int(row, first);
    enum ry_error_kind kind = RY_ERROR_KINDS - 1;

    while (kind && status != ry_error_status(kind))
        kind--;
    return (struct ry_sample_facts){
        .status = status >= 0 && status < RY_STATUS_COUNT ? (enum ry_status)status : RY_ERROR,
        .error_kind = kind,
        .score = sqlite3_column_double(row, first + 1),
        .reward = sqlite3_column_double(row, first + 2),
        .tokens = (size_t)sqlite3_column_int64(row, first + 3),
        .is_truncated = sqlite3_column_int(row, first + 4),
        .versions = {sqlite3_column_int64(row, first + 5), sqlite3_column_int64(row, first + 6)},
        .engine = sqlite3_column_int64(row, first + 7),
        .turns = (size_t)sqlite3_column_int64(row, first + 8),
    };
}

void ry_count_fates(struct ry_database *database, uint64_t step, uint64_t *fates)
{
    for (sqlite3_stmt *row = ry_database_run(database, "SELECT fate FROM groups WHERE step = ?",
                                             "i", (int64_t)step);
         row; row = ry_database_next(database, row))
        fates[(unsigned)sqlite3_column_int(row, 0) % RY_FATE_COUNT]++;
}

static void read_samples(struct ry_database *database, int64_t number,
                         struct ry_stored_group *group)
{
    memset(group->kinds, 0, group->n * sizeof *group->kinds);
    memset(group->facts, 0, group->n * sizeof *group->facts);
    for (sqlite3_stmt *row =
             ry_database_run(database,
                             "SELECT sample, shard, start, size, checksum, " RY_FACT_COLUMNS
                             " FROM samples WHERE group_number = ?",
                             "i", number);
         row; row = ry_database_next(database, row)) {
        size_t index = (size_t)sqlite3_column_int64(row, 0);

        if (index >= group->n)
            continue;
        group->places[index] = ry_column_place(row, 1);
        group->kinds[index] = sqlite3_column_int(row, 5) < 0 ? RY_STORED_PARTIAL : RY_STORED_SCORED;
        group->facts[index] = ry_column_facts(row, 5);
    }
}

enum ry_code ry_journal_next_group(struct ry_journal *journal, struct ry_group_cursor *cursor,
                                   struct ry_stored_group *group, struct ry_prompt *prompt,
                                   struct ry_error *error)
{
    struct ry_database *database = &journal->database;
    sqlite3_stmt *row = find_group(database, cursor);

    if (!row)
        return finish(journal, RY_ABSENT, error);
    int64_t number = sqlite3_column_int64(row, 0);

    cursor->number = (uint64_t)number;
    cursor->prompt = (uint64_t)sqlite3_column_int64(row, 1);
    cursor->epoch = (uint64_t)sqlite3_column_int64(row, 4);
    cursor->step = (uint64_t)sqlite3_column_int64(row, 2);
    cursor->sequence = (uint64_t)sqlite3_column_int64(row, 3);
    cursor->next = 1 + (cursor->order == RY_AS_FINISHED ? cursor->sequence : (uint64_t)number);
    /* While `row` is open, these see the same commit as it does. */
    if (prompt)
        read_prompt(database, (int64_t)cursor->prompt, prompt);
    read_samples(database, number, group);
    sqlite3_reset(row);
    return finish(journal, RY_OK, error);
}

bool ry_journal_read_record(struct ry_journal *journal, struct ry_place place,
                            struct ry_buffer *out, struct ry_error *error)
{
    struct ry_error cause;
    enum ry_record_state state = ry_shards_read(&journal->shards, place, out, &cause);

    journal->met_damage |= state == RY_RECORD_DAMAGED;
    if (state == RY_RECORD_DAMAGED)
        return ry_fail(error, "%s; resuming the job makes the lost samples again", cause.message);
    return state == RY_RECORD_READ || ry_fail(error, "%s", cause.message);
}

bool ry_journal_met_damage(const struct ry_journal *journal)
{
    return journal->met_damage;
}

json_t *ry_journal_reason_at(struct ry_journal *journal, struct ry_place place)
{
    struct ry_buffer record = {0};
    struct ry_error ignored;
    json_t *reason = place.size && ry_journal_read_record(journal, place, &record, &ignored)
                         ? ry_record_reason(ry_buffer_text(&record))
                         : NULL;

    ry_buffer_free(&record);
    return reason;
}

struct ry_place ry_journal_last_error(struct ry_journal *journal, bool is_outage)
{
    struct ry_error ignored;
    sqlite3_stmt *row = ry_database_run(
        &journal->database,
        "SELECT shard, start, size, checksum FROM samples JOIN groups ON number = group_number"
        " WHERE (status > ?1 OR (status = ?2 AND fate = ?3 AND NOT ?4))"
        " AND (fate = ?3 OR ?4) ORDER BY group_number DESC LIMIT 1",
        "iiii", ry_error_status(RY_REWARDED_ERROR), (int64_t)RY_ERROR, (int64_t)RY_FATE_FAILED,
        (int64_t)is_outage);
    struct ry_place place = row ? ry_column_place(row, 0) : (struct ry_place){0};

    sqlite3_reset(row);
    finish(journal, RY_OK, &ignored);
    return place;
}
