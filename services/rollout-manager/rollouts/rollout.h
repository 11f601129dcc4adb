/* rollout.h: one rollout job, for this folder alone. Its functions need the job's `control`. */
#ifndef RY_MANAGER_ROLLOUTS_ROLLOUT_H
#define RY_MANAGER_ROLLOUTS_ROLLOUT_H

#include "rollout-manager/rollouts/rollouts.h"
#include "rollout-manager/tools/loop.h"

#include <semaphore.h>

struct ry_rollouts {
    struct ry_job_table table;
    struct ry_governor *governor;
    struct ry_run_resources resources;
    atomic_size_t idle_workers;
    struct ry_tool_loop *tool_loop; /* It becomes NULL under the lock, as the table closes. */
};

struct ry_rollout {
    struct ry_job job;
    struct ry_rollout_settings settings; /* Changed only under the table's lock too. */
    struct ry_job_header header;

    /* Owned. NULL unless the job was submitted to this process with options. One that is found on
     * disk may have begun, and can go on only with the options that it has. */
    struct ry_row_scorers *row_scorers;

    struct ry_journal *journal;
    struct ry_run *run;
    size_t starts; /* Of a run. */
    double used_at;
    bool has_worker;
    sem_t wake;

    /* samples.jsonl is merged without `control`, under a lock that is taken after it. */
    bool is_merging;
    pthread_mutex_t merge_lock;
    atomic_bool is_merge_stopped;

    bool has_recovered_reads; /* Those that an earlier process left open. */
    atomic_size_t readers;
    atomic_bool met_damage; /* By a reader. */

    /* Under the table's lock. */
    struct ry_rollout_shown {
        struct ry_job_counts counts; /* As committed. */
        struct ry_run_status run;
        bool lacks_sessions;
        /* As the built-in loop last said. */ /* The last, if it is not going. */
        double started;                       /* 0 if there is no run. */
        double progress_at_start;
    } shown;

    /* Under the table's lock too: how far the trainer has read, until training.c takes that in. */
    struct ry_rollout_reads {
        uint64_t groups;
        uint64_t steps;
    } reads;

    /* And the calls of episodes that its run has not taken. */
    struct ry_link calls;
    double sorted_at;
};

static inline struct ry_rollouts *ry_rollouts_of(const struct ry_rollout *rollout)
{
    return (struct ry_rollouts *)rollout->job.table;
}

static inline bool ry_rollout_is_active(const struct ry_rollout *rollout)
{
    return rollout->run || rollout->is_merging;
}

/* Has the journal open, with a thread that will close it when it is idle. */
enum ry_code ry_rollout_open(struct ry_rollout *rollout, struct ry_error *error);

/* Lists a job whose header and settings are those in its open journal. */
void ry_rollout_list(struct ry_rollout *rollout);

/* Also for a job that runs, after a change to its header or settings. After a failure the job has
 * failed. */
enum ry_code ry_rollout_start(struct ry_rollout *rollout, struct ry_error *error);

/* Ends its run or merge, if it has one, for a change that ry_rollout_start will follow. */
void ry_rollout_halt(struct ry_rollout *rollout);
void ry_rollout_fail(struct ry_rollout *rollout, const struct ry_error *problem);

/* Whether or not it has a run. */
bool ry_rollout_commit(struct ry_rollout *rollout, struct ry_error *error);

/* The header is still to be written. */
void ry_rollout_set_steps(struct ry_rollout *rollout, size_t steps);

/* Has its thread take a turn. This one needs no lock. */
void ry_rollout_wake(void *rollout);

/* reader.c. The sequences that its readers may still read. */
struct ry_reader_span {
    uint64_t start;        /* UINT64_MAX without a reader. */
    uint64_t end_of_steps; /* Of those that take one step's groups; 0 without one. */
};

struct ry_reader_span ry_rollout_reader_span(struct ry_rollout *rollout);

/* Those that would read this sequence or a later one, before the change is committed. */
void ry_rollout_outdate_readers(struct ry_rollout *rollout, uint64_t sequence);

/* mailbox.c. These two need the table's lock. The first answers the calls that need not wait in the
 * job's present state, and the second all of them. */
void ry_rollout_sort_calls(struct ry_rollout *rollout);
void ry_rollout_turn_calls_away(struct ry_rollout *rollout);

/* As in a struct ry_run_config. */
void ry_rollout_take_calls(void *opaque, struct ry_link *calls);
void ry_rollout_return_calls(void *opaque, struct ry_link *calls);

/* status.c. These need the table's lock. Progress is from 0 to 1. */
double ry_rollout_progress(const struct ry_rollout *rollout);
json_t *ry_rollout_status(const struct ry_job *job, enum ry_job_detail detail);

#endif
