/* The tables of job.sqlite, and the migration of older versions to them. */

#include "rollout-manager/rollouts/store/tables.h"

/* The first test spares parsing a gold for nothing. */
#define DATA_SOURCE_COLUMN                                                                         \
    "data_source AS (CASE WHEN instr(grading, '\"data_source\": ')"                                \
    "  AND json_valid('{' || grading || '}')"                                                      \
    "  THEN json_extract('{' || grading || '}', '$.data_source') END)"

/* `sources` has each struct ry_prompt_source, and `ranks` their prompts, in a job with `mix`.
 * `solved` has a prompt's latest run of all-correct groups. `versions` has what each was loaded
 * from. `steps` has those that were pruned. `episodes` and `turns` have those in progress, as
 * turns.h has them; a turn's long texts come last, so that its numbers are read without them. */
#define SINCE_VERSION_2                                                                            \
    "CREATE TABLE totals (one INTEGER PRIMARY KEY, json TEXT);"                                    \
    "CREATE TABLE prompt_tokens (prompt INTEGER PRIMARY KEY, ids TEXT);"                           \
    "CREATE TABLE sources (number INTEGER PRIMARY KEY, name TEXT UNIQUE, weight REAL,"             \
    "  prompts INT DEFAULT 0, draws INT DEFAULT 0, passed_over INT DEFAULT 0, epoch INT DEFAULT "  \
    "0,"                                                                                           \
    "  start INT DEFAULT 0, end INT DEFAULT 0, next INT DEFAULT 0);"                               \
    "CREATE TABLE ranks (source INT, rank INT, prompt INT, PRIMARY KEY (source, rank))"            \
    "  WITHOUT ROWID;"                                                                             \
    "CREATE TABLE solved (prompt INT, group_number INT, PRIMARY KEY (prompt, group_number))"       \
    "  WITHOUT ROWID;"                                                                             \
    "CREATE TABLE versions (version INTEGER PRIMARY KEY, directories INT);"                        \
    "CREATE TABLE steps (step INTEGER PRIMARY KEY, newest_version INT, groups TEXT, sums TEXT,"    \
    "  summary TEXT);"                                                                             \
    "CREATE TABLE episodes (group_number INT, sample INT, number INT, attempt INT, ttl REAL,"      \
    "  reached_limit INT, heard_at REAL, ending TEXT, PRIMARY KEY (group_number, sample)) "        \
    "WITHOUT ROWID;"                                                                               \
    "CREATE TABLE turns (row INTEGER PRIMARY KEY, episode INT, parent INT, base INT,"              \
    "  shared_tokens INT, shared_bytes INT, tokens INT, bytes INT, reply_tokens INT, last_id INT," \
    "  message_count INT, request_hash INT, reply_hash INT, reasoning_hash INT, is_delivered INT," \
    "  is_cut INT, had_stop_texts INT, has_thinking INT, oldest_version INT, newest_version INT,"  \
    "  engine INT, messages_base INT, messages_shared INT, messages_size INT, call_hash INT,"      \
    "  opening_hash INT, ids TEXT, reply TEXT, record TEXT, messages TEXT, tools TEXT);"           \
    "CREATE INDEX groups_by_step ON groups (step, number);"                                        \
    "CREATE INDEX groups_by_prompt ON groups (prompt);"                                            \
    "CREATE INDEX samples_by_status ON samples (status);"                                          \
    "CREATE INDEX samples_by_shard ON samples (shard);"

/* Version 1 had only the message to tell these by. */
#define RAN_OUT_IN_VERSION_1 "state = 2 AND problem LIKE 'the prompts ran out%'"
#define DAMAGED_IN_VERSION_1 "state = 2 AND problem LIKE '%makes the lost samples again'"

static uint64_t stale_in_version_1(struct ry_database *database)
{
    return (uint64_t)ry_database_number(
        ry_database_run(database, "SELECT stale_samples FROM job", ""));
}

/* Temporary views hide the tables of the same names. */
void ry_schema_view_old(struct ry_database *database, struct ry_job_counts *counts)
{
    counts->stale_samples = stale_in_version_1(database);
    ry_database_script(
        database, "CREATE TEMP VIEW job AS SELECT *, is_paced AS skips_merge, " RAN_OUT_IN_VERSION_1
                  " AS ran_out, " DAMAGED_IN_VERSION_1 " AS is_damaged FROM main.job;"
                  "CREATE TEMP VIEW samples AS SELECT *, prompt AS group_number, 1 AS turns"
                  "  FROM main.samples");
    ry_totals_recount(database, counts);
}

/* No shard is touched: a record of version 1 is also one of version 2. */
void ry_schema_migrate(struct ry_database *database)
{
    struct ry_job_counts counts = {.stale_samples = stale_in_version_1(database)};

    ry_database_script(
        database,
        "BEGIN; PRAGMA user_version = 2;"
        "ALTER TABLE job RENAME is_paced TO skips_merge; ALTER TABLE job DROP stale_samples;"
        "ALTER TABLE job ADD ran_out INT; ALTER TABLE job ADD is_damaged INT;"
        "UPDATE job SET ran_out = " RAN_OUT_IN_VERSION_1 ", is_damaged = " DAMAGED_IN_VERSION_1 ";"
        "ALTER TABLE samples RENAME prompt TO group_number;"
        "ALTER TABLE samples ADD turns INT DEFAULT 1; UPDATE samples SET turns = 0 WHERE engine = "
        "0;"
        "DROP INDEX kept_groups; ALTER TABLE groups RENAME prompt TO number;"
        "ALTER TABLE groups ADD prompt INT; ALTER TABLE groups ADD epoch INT DEFAULT 0;"
        /* Prompts were used in order, and a group had no row until it had a fate. */
        "INSERT OR IGNORE INTO groups (number) SELECT number FROM prompts WHERE number <="
        "  (SELECT max(number) FROM (SELECT max(number) AS number FROM groups"
        "                            UNION SELECT max(group_number) FROM samples));"
        "UPDATE groups SET prompt = number;"
        "ALTER TABLE prompts ADD " DATA_SOURCE_COLUMN ";" SINCE_VERSION_2
        "INSERT INTO prompt_tokens SELECT number, token_ids FROM prompts WHERE token_ids != '';"
        "ALTER TABLE prompts DROP token_ids;"
        "INSERT INTO sources (number, name, weight, prompts, draws, end, next) SELECT 0, '', 1,"
        "  (SELECT count(*) FROM prompts), count(*), count(*), count(*) FROM groups");
    ry_totals_recount(database, &counts);
    counts.drawn =
        (uint64_t)ry_database_number(ry_database_run(database, "SELECT draws FROM sources", ""));
    /* Version 1 did not note what was read, so nothing that it delivered is made again as stale. */
    counts.trainer.read_groups = counts.groups[RY_FATE_KEPT];
    ry_totals_save(database, &counts);
    ry_database_script(database, "COMMIT; PRAGMA wal_checkpoint(TRUNCATE)");
    if (database->code) {
        struct ry_error cause = database->failure;

        ry_fail(&database->failure,
                "%s; the job has format 1, and migrating it needs as much free space as that file "
                "takes",
                cause.message);
    }
}

const struct ry_job_format RY_JOURNAL_FORMAT = {
    .name = "generation",
    .application = RY_GENERATION_APPLICATION,
    .version = 2,
    .has_readers = true,
    .schema =
        "CREATE TABLE job (one INTEGER PRIMARY KEY, settings TEXT, prompts_hash INT, created REAL,"
        "  state INT, skips_merge INT, problem TEXT, ran_out INT, is_damaged INT);"
        /* A row is never changed, so that its gold, in `grading`, is written once. */
        "CREATE TABLE prompts (number INTEGER PRIMARY KEY, id TEXT, content TEXT, grading TEXT,"
        "  problem TEXT, " DATA_SOURCE_COLUMN ");"
        "CREATE TABLE engines (number INTEGER PRIMARY KEY, url TEXT, model TEXT,"
        "  UNIQUE (url, model));"
        /* A shard's last record, which also tells where it ends. */
        "CREATE TABLE shards (shard INTEGER PRIMARY KEY, start INT, size INT, checksum INT);"
        "CREATE TABLE samples (group_number INT, sample INT, shard INT, start INT, size INT,"
        "  checksum INT, status INT, score REAL, reward REAL, tokens INT, is_truncated INT,"
        "  oldest_version INT, newest_version INT, engine INT, turns INT DEFAULT 1,"
        "  PRIMARY KEY (group_number, sample)) WITHOUT ROWID;"
        /* A group is one use of a prompt, and is open while it has no fate and no step. Only kept
         * groups have a sequence. */
        "CREATE TABLE groups (number INTEGER PRIMARY KEY, fate INT, step INT, sequence INT UNIQUE,"
        "  prompt INT, epoch INT DEFAULT 0);" SINCE_VERSION_2};
