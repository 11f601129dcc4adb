/* The tables of job.sqlite. migration.c brings older versions up to them. */

#include "rollout-manager/rollouts/store/schema.h"

const struct ry_job_format RY_JOURNAL_FORMAT = {
    .name = "generation",
    .application = 0x52797264, /* "Ryrd" */
    .version = 2,
    .migrate = ry_journal_migrate,
    .schema =
        "CREATE TABLE job (one INTEGER PRIMARY KEY, settings TEXT, prompts_hash INT, created REAL,"
        "  state INT, skips_merge INT, problem TEXT, ran_out INT, is_damaged INT);"
        /* A row is never changed, so that its gold, in `grading`, is written once. */
        "CREATE TABLE prompts (number INTEGER PRIMARY KEY, id TEXT, content TEXT, grading TEXT,"
        "  problem TEXT, " RY_DATA_SOURCE_COLUMN ");"
        "CREATE TABLE engines (number INTEGER PRIMARY KEY, url TEXT, model TEXT,"
        "  UNIQUE (url, model));"
        /* A shard's last record, which also tells where it ends. */
        "CREATE TABLE shards (shard INTEGER PRIMARY KEY, start INT, size INT, checksum INT);"
        "CREATE TABLE samples (group_number INT, sample INT, shard INT, start INT, size INT,"
        "  checksum INT, status INT, score REAL, reward REAL, tokens INT, is_truncated INT,"
        "  oldest_version INT, newest_version INT, engine INT, turns INT DEFAULT 1,"
        "  PRIMARY KEY (group_number, sample)) WITHOUT ROWID;"
        /* A group is one use of a prompt, and has a row once it has a fate. Only kept groups have a
         * sequence. */
        "CREATE TABLE groups (number INTEGER PRIMARY KEY, fate INT, step INT, sequence INT UNIQUE,"
        "  prompt INT);" RY_SINCE_VERSION_2};
