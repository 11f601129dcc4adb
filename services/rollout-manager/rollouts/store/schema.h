/* schema.h: what a new job.sqlite and a migrated one get from the same statements. */
#ifndef RY_MANAGER_ROLLOUTS_STORE_SCHEMA_H
#define RY_MANAGER_ROLLOUTS_STORE_SCHEMA_H

#include "rollout-manager/rollouts/store/tables.h"

/* The first test spares parsing a gold for nothing. */
#define RY_DATA_SOURCE_COLUMN                                                                      \
    "data_source AS (CASE WHEN instr(grading, '\"data_source\": ')"                                \
    "  AND json_valid('{' || grading || '}')"                                                      \
    "  THEN json_extract('{' || grading || '}', '$.data_source') END)"

#define RY_SINCE_VERSION_2                                                                         \
    "CREATE TABLE totals (one INTEGER PRIMARY KEY, json TEXT);"                                    \
    "CREATE TABLE prompt_tokens (prompt INTEGER PRIMARY KEY, ids TEXT);"                           \
    "CREATE INDEX prompts_by_id ON prompts (id);"                                                  \
    "CREATE INDEX prompts_by_source ON prompts (data_source) WHERE data_source IS NOT NULL;"       \
    "CREATE INDEX groups_by_step ON groups (step, number);"                                        \
    "CREATE INDEX groups_by_prompt ON groups (prompt);"                                            \
    "CREATE INDEX samples_by_status ON samples (status);"                                          \
    "CREATE INDEX samples_by_shard ON samples (shard);"

void ry_journal_migrate(struct ry_database *database, int version);

#endif
