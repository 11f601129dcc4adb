/* Older versions of job.sqlite. The caller's one transaction makes a migration whole or absent, and
 * no shard is touched: a record of version 1 is also one of version 2. */

#include "rollout-manager/rollouts/store/schema.h"

#include <assert.h>

void ry_journal_migrate(struct ry_database *database, int version)
{
    struct ry_job_counts counts = {.stale_samples = (uint64_t)ry_database_number(ry_database_run(
                                       database, "SELECT stale_samples FROM job", ""))};

    assert(version == 1);
    ry_database_script(
        database,
        "ALTER TABLE job RENAME is_paced TO skips_merge; ALTER TABLE job DROP stale_samples;"
        "ALTER TABLE job ADD ran_out INT; ALTER TABLE job ADD is_damaged INT;"
        /* Version 1 had only the message to tell these by. */
        "UPDATE job SET ran_out = state = 2 AND problem LIKE 'the prompts ran out%',"
        "  is_damaged = state = 2 AND problem LIKE '%makes the lost samples again';"
        "ALTER TABLE samples RENAME prompt TO group_number;"
        "ALTER TABLE samples ADD turns INT DEFAULT 1; UPDATE samples SET turns = 0 WHERE engine = "
        "0;"
        "DROP INDEX kept_groups; ALTER TABLE groups RENAME prompt TO number;"
        "ALTER TABLE groups ADD prompt INT; UPDATE groups SET prompt = number;"
        "ALTER TABLE prompts ADD " RY_DATA_SOURCE_COLUMN ";" RY_SINCE_VERSION_2
        "INSERT INTO prompt_tokens SELECT number, token_ids FROM prompts WHERE token_ids != '';"
        "ALTER TABLE prompts DROP token_ids");
    ry_totals_recount(database, &counts);
    ry_totals_save(database, &counts);
}
