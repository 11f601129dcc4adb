/* rollouts.h: rollout jobs, as a kind for the job table. The manager serves a table of them over
 * REST, and `rollyard rollout` has one with a single job. Safe from any thread. */
#ifndef RY_MANAGER_ROLLOUTS_ROLLOUTS_H
#define RY_MANAGER_ROLLOUTS_ROLLOUTS_H

#include "rollout-manager/episodes/call.h"
#include "rollout-manager/jobs/job_table.h"
#include "rollout-manager/rollouts/run.h"
#include "rollout-manager/tools/interpreter_source.h"
#include "rollout-manager/tools/settings.h"

#define RY_SAMPLES_FILE "samples.jsonl"

/* The pointers are borrowed until the table is freed. */
struct ry_rollouts_config {
    struct ry_engine_pool *pool;
    struct ry_scoring_source scoring;
    struct ry_interpreter_source interpreters; /* Zero if there is no `python` tool. */
    const struct ry_tool_settings *tools;      /* NULL if there are no tool servers. */
    const struct ry_log *log;
    struct ry_governor *governor; /* May be NULL. */
    bool is_command; /* Someone is watching, so jobs give up sooner on engines, and tell it
                        themselves. */
};

/* NULL on failure. Resuming a job `redoes` its errors. */
struct ry_job_table *ry_rollouts_new(const struct ry_rollouts_config *config,
                                     struct ry_error *error);

/* For the prompts and golds of groups in progress. */
void ry_rollouts_set_room(struct ry_job_table *table, size_t bytes);

void ry_rollouts_write_metrics(struct ry_job_table *table, struct ry_buffer *out);

/* Everything is borrowed for the call. */
struct ry_rollout_submission {
    const char *id;
    const char *directory;
    const struct ry_rollout_settings *settings;

    /* These are only its first prompts. A new job is then cancelled, until it is resumed. */
    bool has_more;

    /* The next prompts; a batch without records at the end, and NULL on failure. */
    const struct ry_batch *(*read)(void *source, struct ry_error *error);
    void *source;

    /* Optional. Appends to `problem` why no response to that record could be scored, if so. */
    void (*check)(void *source, const struct ry_batch *batch, size_t index,
                  struct ry_buffer *problem);
};

/* The job is on disk when this returns. One that is there already must have the same prompts and
 * settings (or else it is RY_ALREADY_EXISTS), and goes on unless it has failed or been cancelled.
 */
enum ry_code ry_rollouts_submit(struct ry_job_table *table,
                                const struct ry_rollout_submission *submission,
                                struct ry_error *error);

/* To `steps` in all. Harmless when repeated. */
enum ry_code ry_rollouts_extend(struct ry_job_table *table, const char *id, size_t steps,
                                struct ry_error *error);

/* With an `offset`, the number of the job's prompts before these, those that it has must be the
 * same (or else it is RY_ALREADY_EXISTS), so a repeat is harmless. It renumbers the batch, and
 * gives it the job's columns unless it names any. */
enum ry_code ry_rollouts_append(struct ry_job_table *table, const char *id,
                                struct ry_batch *prompts, const uint64_t *offset,
                                struct ry_error *error);

/* After a version has been stated for that job: it voids the groups of newer weights. */
enum ry_code ry_rollouts_follow_weights(struct ry_job_table *table, const char *id,
                                        struct ry_error *error);

/* Hands a call to its job, which answers it sooner or later. It never waits. False, with nothing
 * done, while the job is still being read. */
bool ry_rollouts_post(struct ry_job_table *table, struct ry_episode_call *call);

/* A read-only connection to a job. The caller sets up the watch with its `drop`, may set the next
 * four members, and zeroes the rest. */
struct ry_rollout_reader {
    struct ry_job_watch watch; /* Woken by new groups, and by the job's end. */
    enum ry_reader_purpose {
        RY_TO_LOOK,
        RY_TO_SUMMARISE,
        RY_TO_TAKE_GROUPS, /* As the job's trainer, and also those that are still to come. */
    } purpose;
    bool has_step;
    uint64_t step;
    uint64_t next; /* From the open on, it and `end` are the sequences to read. */
    uint64_t end;

    struct ry_journal *journal;
    const struct ry_rollout_settings *settings; /* Only what may not change is safe to read. */
    bool is_pruned;                             /* That is why the open has failed. */
    bool is_outdated;                           /* Under the table's lock. */
};

/* Only this one of the four may wait. */
enum ry_code ry_rollout_reader_open(struct ry_job_table *table, const char *id,
                                    struct ry_rollout_reader *reader, struct ry_error *error);

/* RY_JOB_RUNNING while more groups may come. Otherwise `problem` is set. */
enum ry_job_state ry_rollout_reader_state(const struct ry_rollout_reader *reader,
                                          struct ry_error *problem);

/* After reading the groups before the sequence `next`, and before handing them out. False if any of
 * its groups may have been made or numbered anew since it was opened. */
bool ry_rollout_reader_advance(struct ry_rollout_reader *reader, uint64_t next);

/* No wake follows it. Harmless if the open failed. */
void ry_rollout_reader_close(struct ry_rollout_reader *reader);

#endif
