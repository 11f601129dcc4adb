/* journal.h: a job on disk. Its prompts, its state and an index of its samples are in job.sqlite,
 * and the samples are in shards. A commit syncs the shard first, so the index never points at what
 * is not there.
 *
 * Writes report nothing: the next commit fails in their place, and undoes them all. Safe from any
 * thread, with one thread writing. */
#ifndef RY_MANAGER_ROLLOUTS_STORE_JOURNAL_H
#define RY_MANAGER_ROLLOUTS_STORE_JOURNAL_H

#include "common/base/code.h"
#include "rollout-manager/jobs/job_file.h"
#include "rollout-manager/jobs/shards.h"
#include "rollout-manager/rollouts/advantages.h"
#include "rollout-manager/rollouts/prompt.h"
#include "rollout-manager/rollouts/store/reward_curve.h"

struct ry_journal;

/* These numbers are stored. */
enum ry_rollout_state {
    RY_ROLLOUT_RUNNING = 0,
    RY_ROLLOUT_DONE = 1,
    RY_ROLLOUT_FAILED = 2,
    RY_ROLLOUT_CANCELLED = 3,
};

struct ry_job_header {
    uint64_t prompts_hash;
    double created; /* Unix time. */
    enum ry_rollout_state state;
    bool is_paced; /* A trainer asks for it step by step. */
    struct ry_error problem;
};

struct ry_job_counts {
    uint64_t prompts;
    uint64_t groups[RY_FATE_COUNT];
    uint64_t samples[RY_STATUS_COUNT]; /* Scored, whatever became of their groups. */
    uint64_t rewards;                  /* The samples that have one. */
    double reward_sum;
    struct ry_reward_curve curve; /* Of those. */
    uint64_t tokens;
    uint64_t stale_samples;
};

struct ry_stored_sample {
    enum { RY_NOT_STORED, RY_STORED_PARTIAL, RY_STORED_SCORED } kind;
    struct ry_place place;
};

/* Locks the job against other processes, and repairs torn shards. The directory must exist. */
enum ry_code ry_journal_open(const char *directory, bool may_create, struct ry_journal **result,
                             struct ry_error *error);

/* RY_ABSENT for a journal to which no job was ever committed. The caller frees `settings`. */
enum ry_code ry_journal_read_header(struct ry_journal *journal, struct ry_job_header *header,
                                    struct ry_rollout_settings *settings, struct ry_error *error);
void ry_journal_write_header(struct ry_journal *journal, const struct ry_job_header *header,
                             const struct ry_rollout_settings *settings);

/* As of the last commit, or with the writes since. */
struct ry_job_counts ry_journal_counts(struct ry_journal *journal, bool is_committed);

bool ry_journal_needs_commit(struct ry_journal *journal);
bool ry_journal_commit(struct ry_journal *journal, struct ry_error *error);

/* Empties it for another job, and returns true, if no engine ever gave this one a token. */
bool ry_journal_clear_if_unused(struct ry_journal *journal);

void ry_journal_add_prompt(struct ry_journal *journal, const struct ry_prompt *prompt);
void ry_journal_set_prompt_ids(struct ry_journal *journal, const struct ry_prompt *prompt);

/* It gets the next number, from 1, by which samples refer to it. */
void ry_journal_add_engine(struct ry_journal *journal, const char *url, const char *model);

/* A new reference to [{"url", "model"}], in the order of their numbers from 1; or NULL. */
json_t *ry_journal_engines(struct ry_journal *journal);

/* `record` is a line. It replaces a partial sample. */
void ry_journal_put_sample(struct ry_journal *journal, uint64_t prompt, size_t sample,
                           bool is_partial, const struct ry_sample_facts *facts,
                           struct ry_str record);

/* For one that is too old. `facts` is NULL unless it was scored. */
void ry_journal_forget_sample(struct ry_journal *journal, uint64_t prompt, size_t sample,
                              const struct ry_sample_facts *facts);

/* A kept group gets the next sequence number, from 0. */
void ry_journal_close_group(struct ry_journal *journal, uint64_t prompt, enum ry_fate fate,
                            uint64_t step);

/* Forgets the samples whose records are damaged, and those that are errors if so asked, so that
 * they are made again. It reads every shard, and commits. */
bool ry_journal_repair(struct ry_journal *journal, bool forgets_errors, struct ry_error *error);

/* Which group to read next. Zero, with an order, is before the first. */
struct ry_group_cursor {
    enum {
        RY_OPEN_GROUPS, /* Those without a fate, by prompt. */
        RY_AS_FINISHED, /* The kept ones, by sequence. */
        RY_BY_STEP,     /* The kept ones, by step and prompt. */
    } order;
    uint64_t end_sequence; /* Kept groups from this one on are passed over. */
    uint64_t next;         /* The first sequence or prompt that may come. */
    uint64_t step;         /* These two are the last group's. */
    uint64_t sequence;
};

/* The caller provides room for the job's `n` samples. */
struct ry_stored_group {
    struct ry_prompt *prompt;
    size_t n;
    struct ry_sample_facts *facts;
    struct ry_stored_sample *samples;
};

/* RY_ABSENT after the last. */
enum ry_code ry_journal_next_group(struct ry_journal *journal, struct ry_group_cursor *cursor,
                                   const struct ry_stored_group *group, struct ry_error *error);

/* Where the last error of a group that was dropped for its errors is. Its size is 0 for none. */
struct ry_place ry_journal_last_error(struct ry_journal *journal);

/* Appends a committed record, with its newline. */
bool ry_journal_read_record(struct ry_journal *journal, struct ry_place place,
                            struct ry_buffer *out, struct ry_error *error);

/* Discards what was not committed. Accepts NULL. */
void ry_journal_close(struct ry_journal *journal);

#endif
