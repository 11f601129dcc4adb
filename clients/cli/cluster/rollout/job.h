/* job.h: the job of `rollyard rollout`, run in this process or on a manager. */
#ifndef RY_CLI_CLUSTER_ROLLOUT_JOB_H
#define RY_CLI_CLUSTER_ROLLOUT_JOB_H

#include "clients/cli/cluster/jobs/job_command.h"
#include "clients/cli/cluster/rollout/agents/flags.h"
#include "clients/cli/cluster/rollout/tool_flags.h"
#include "clients/cli/facility_flags.h"
#include "clients/cli/row_file.h"
#include "reward-verifier/verifier.h"
#include "rollout-manager/rollouts/settings.h"

struct ry_rollout_command {
    struct ry_job_command job;
    struct ry_row_file *prompts;         /* Borrowed. Opening the job lists its directories. */
    const char *sft_path;                /* NULL for none. */
    struct ry_rollout_settings settings; /* Owned. */
    json_t *engines;                     /* Owned: descriptions, with their keys. */
    struct ry_facility_flags facility_flags;
    struct ry_agent_flags agent;
    struct ry_tool_flags tool_flags;
    bool retries_errors;
    bool wants_help;
};

static inline const struct ry_rollout_command *
ry_rollout_command_of(const struct ry_job_command *job)
{
    return (const struct ry_rollout_command *)job;
}

/* Into a command that is zero but for its job's type and name, and `prompts`. After a failure the
 * free is still due. */
bool ry_rollout_command_read(int count, char **arguments, struct ry_rollout_command *command,
                             struct ry_error *error);
void ry_rollout_command_free(struct ry_rollout_command *command);
void ry_rollout_print_help(void);

/* Opens the files of prompts, once the scorer and its options have been checked as far as they can
 * be here. The caller closes the reader, after a failure too. */
enum ry_code ry_rollout_open_prompts(const struct ry_rollout_command *command,
                                     struct ry_reader **reader, struct ry_error *error);

/* With the job's scorer and options. It borrows from `arena`. NULL on failure. */
struct ry_verifier *ry_rollout_open_verifier(const struct ry_rollout_command *command,
                                             struct ry_arena *arena, struct ry_error *error);

/* Appends to `problem` what the scorer has against a row's gold or options, whatever the response.
 * It calls no reward function or judge, and runs no code. */
void ry_rollout_check_prompt(struct ry_verifier *verifier, const struct ry_batch *batch,
                             size_t index, struct ry_buffer *problem);

/* Whether `key` in a message should be shown as a flag. */
bool ry_is_rollout_option(struct ry_str key);

extern const struct ry_job_backend ry_local_rollout;
extern const struct ry_job_backend ry_remote_rollout;

#endif
