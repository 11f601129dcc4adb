/* journal.h: a rollout job on disk. Its prompts, its state and an index of its samples are in
 * job.sqlite, and the samples are in shards. A commit syncs the shard first, so the index never
 * points at what is not there. schema.c has the tables, and query.h reads them.
 *
 * Writes report nothing: the next commit fails in their place, and undoes them all. One thread uses
 * a journal at a time; others each open a reader of their own. */
#ifndef RY_MANAGER_ROLLOUTS_STORE_JOURNAL_H
#define RY_MANAGER_ROLLOUTS_STORE_JOURNAL_H

#include "rollout-manager/jobs/job_state.h"
#include "rollout-manager/jobs/shards.h"
#include "rollout-manager/rollouts/advantages.h"
#include "rollout-manager/rollouts/prompt.h"
#include "rollout-manager/rollouts/store/reward_curve.h"
#include "rollout-manager/rollouts/trainer.h"

struct ry_journal;

struct ry_job_header {
    uint64_t prompts_hash;
    double created; /* Unix time. */
    enum ry_job_state state;
    struct ry_error problem;
    bool ran_out;     /* The problem is that there were too few prompts. */
    bool skips_merge; /* No samples.jsonl is written. */
    bool is_damaged;  /* A record has failed its checksum since the last repair. */
};

struct ry_job_counts {
    uint64_t prompts;
    uint64_t groups[RY_FATE_COUNT];
    uint64_t samples[RY_STATUS_COUNT]; /* Scored, whatever became of their groups. */
    uint64_t rewards;                  /* The samples that have one. */
    uint64_t tokens;
    uint64_t stale_samples;
    uint64_t lost_attempts; /* Of episodes. */
    double reward_sum;
    struct ry_reward_curve curve;

    uint64_t newest_version;  /* No sample has a newer one. */
    uint64_t drawn;           /* The next group's number. */
    uint64_t first_sequence;  /* That of the job's first step. */
    uint64_t first_held_step; /* Those from the job's first up to it are pruned. */
    struct ry_job_trainer trainer;
};

static inline uint64_t ry_next_sequence(const struct ry_job_counts *counts)
{
    return counts->first_sequence + counts->groups[RY_FATE_KEPT];
}

enum ry_journal_use {
    RY_JOURNAL_TO_WRITE, /* It is made if need be, and what was never committed is cut off. */
    RY_JOURNAL_AS_DONE,  /* The job has ended well, so a loss is left for its readers to report. */
    RY_JOURNAL_TO_LIST,  /* Only the header and the counts are read, so an old one is not migrated.
                          */
};

/* Locks the job against other processes, and migrates it. Otherwise its cost does not grow with the
 * job. The directory must exist. */
enum ry_code ry_journal_open(const char *directory, enum ry_journal_use use,
                             struct ry_journal **result, struct ry_error *error);

/* A read-only connection, while this process has the journal open. NULL on failure. */
struct ry_journal *ry_journal_open_reader(const char *directory, struct ry_error *error);

/* Discards what was not committed. Accepts NULL. */
void ry_journal_close(struct ry_journal *journal);

/* With the writes since the last commit. A reader's are as they were when it was opened. */
const struct ry_job_counts *ry_journal_counts(const struct ry_journal *journal);

bool ry_journal_needs_commit(const struct ry_journal *journal);
bool ry_journal_commit(struct ry_journal *journal, struct ry_error *error);

/* Why the next commit will fail, if that is known; or else `otherwise`. */
const char *ry_journal_failure(const struct ry_journal *journal, const char *otherwise);

/* Discards the writes since the last commit, as a commit that fails does. */
void ry_journal_undo(struct ry_journal *journal);

void ry_journal_write_header(struct ry_journal *journal, const struct ry_job_header *header,
                             const struct ry_rollout_settings *settings);

/* Empties it for another job, and returns true, if no engine ever gave this one a token. */
bool ry_journal_clear_if_unused(struct ry_journal *journal);

void ry_journal_set_trainer(struct ry_journal *journal, const struct ry_job_trainer *trainer);

/* Notes the hash of the directories that `version` was loaded from. Returns the earlier, or 0. */
uint64_t ry_journal_note_version(struct ry_journal *journal, int64_t version, uint64_t directories);

/* draws.c. A new job begins before its first prompt. With `mix`, a prompt's source must be in it.
 */
void ry_journal_begin(struct ry_journal *journal, const struct ry_rollout_settings *settings);
void ry_journal_add_prompt(struct ry_journal *journal, const struct ry_rollout_settings *settings,
                           const struct ry_prompt *prompt);
void ry_journal_set_prompt_ids(struct ry_journal *journal, const struct ry_prompt *prompt);

/* At most so many groups can be drawn in all. */
uint64_t ry_journal_capacity(struct ry_journal *journal,
                             const struct ry_rollout_settings *settings);

/* Fails if a source of `mix` has a weight and no prompt. */
bool ry_journal_check_sources(struct ry_journal *journal, struct ry_error *error);

/* Adds an open group of the next prompt that is not retired. False if there is none. */
bool ry_journal_draw(struct ry_journal *journal, const struct ry_rollout_settings *settings);

/* For `retire_after`. */
void ry_journal_note_solution(struct ry_journal *journal, uint64_t prompt, uint64_t group,
                              bool is_solved);

/* The number, from 1, by which samples refer to that engine and model. 0 for a NULL `url`. */
int64_t ry_journal_engine_number(struct ry_journal *journal, const char *url, const char *model);

/* `record` is a line. It replaces a sample that was stored without a score. */
void ry_journal_put_sample(struct ry_journal *journal, uint64_t group, size_t sample,
                           bool is_scored, const struct ry_sample_facts *facts,
                           struct ry_str record);

/* For one that is stale. `facts` is NULL unless it was stored with a score. */
void ry_journal_forget_sample(struct ry_journal *journal, uint64_t group, size_t sample,
                              const struct ry_sample_facts *facts);

/* A kept group gets the next sequence number. After one that `fills_step`, the next commit
 * is the shard's last, so that steps do not share files. */
void ry_journal_close_group(struct ry_journal *journal, uint64_t group, enum ry_fate fate,
                            uint64_t step, bool fills_step);

/* prune.c. Of the first step that is held, which must be full and committed, only the summary
 * stays.
 */
void ry_journal_prune(struct ry_journal *journal, const struct ry_rollout_settings *settings);

/* Right after a commit. It removes the files that hold no sample, and is itself a write. */
void ry_journal_remove_unused_shards(struct ry_journal *journal);

#endif
