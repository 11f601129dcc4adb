/* job_table.h: the jobs of one kind, by id: finding, loading, listing, waiting for and deleting
 * them. It knows no kind. Safe from any thread.
 *
 * A job has a `control` lock of its own, under which it is changed and its files are used. The
 * table's `lock`, which is taken after that, guards what others see of every job, and is never held
 * across disk work. Jobs that an earlier process left are read in the background, or when needed.
 */
#ifndef RY_MANAGER_JOBS_JOB_TABLE_H
#define RY_MANAGER_JOBS_JOB_TABLE_H

#include "common/base/code.h"
#include "common/base/hash_table.h"
#include "common/base/thread.h"
#include "common/base/waiter.h"
#include "common/service/settings.h"
#include "common/telemetry/log.h"
#include "rollout-manager/jobs/job_state.h"

#include <jansson.h>

enum { RY_MOST_JOBS = 10000 };

/* The first member of a kind's own job. */
struct ry_job {
    struct ry_job_table *table;
    char id[RY_LONGEST_NAME + 1];
    char *directory;
    struct ry_fair_mutex control;

    /* Under the table's lock. `presence` changes only under both. */
    double created; /* Unix time. */
    enum ry_job_state state;
    struct ry_error problem;
    enum ry_job_presence { RY_JOB_UNREAD, RY_JOB_UNLISTED, RY_JOB_LISTED, RY_JOB_GONE } presence;
    size_t references;
    struct ry_link unread_link;
    struct ry_link waiters;   /* For a change of state. */
    struct ry_link followers; /* For any news. */
    UT_hash_handle hh;
};

enum ry_job_detail { RY_JOB_IN_LIST, RY_JOB_IN_DIGEST, RY_JOB_IN_FULL };

struct ry_job_kind {
    const char *noun; /* As in "there is no self-play job". */
    size_t job_size;
    size_t table_size;

    /* These four are called under `control`. `load` comes first, and lists the job if its directory
     * holds one; RY_ABSENT if not. A job that was left unfinished goes on. */
    enum ry_code (*load)(struct ry_job *job, struct ry_error *error);
    enum ry_code (*cancel)(struct ry_job *job, struct ry_error *error);
    enum ry_code (*resume)(struct ry_job *job, bool redoes, struct ry_error *error);

    /* Optional. Stops its work, which a later process may take up, and closes its files. */
    void (*close)(struct ry_job *job);

    /* These two are called under the table's lock. The first gives a new reference, or NULL. */
    json_t *(*status)(const struct ry_job *job, enum ry_job_detail detail);
    void (*free)(struct ry_job *job);

    /* Optional. Before the table's jobs are closed. */
    void (*stop)(struct ry_job_table *table);
};

/* The first member of a kind's own state, which `lock` may guard too. */
struct ry_job_table {
    const struct ry_job_kind *kind;
    const struct ry_log *log;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct ry_job *jobs;
    bool is_sorted;   /* By age. */
    size_t allocated; /* With those that are gone, but still referred to. */

    struct ry_link unread;
    size_t unread_count;
    struct ry_link waiters; /* For the last unread job. */
    pthread_t loader;
    bool has_loader;
    bool is_closing;
};

/* A caller that waits. Start it with ry_waiter_init. */
struct ry_job_watch {
    struct ry_waiter waiter;
    void (*drop)(void *owner); /* A follower's: the job is being deleted. It must not wait. */
    struct ry_job *job;        /* Kept in memory until ry_job_unwatch. */
};

/* Borrows both. NULL on failure. */
struct ry_job_table *ry_job_table_new(const struct ry_job_kind *kind, const struct ry_log *log,
                                      struct ry_error *error);

/* Takes over the jobs in `folder`. It waits only a moment for them to be read. */
bool ry_job_table_adopt(struct ry_job_table *table, const char *folder, struct ry_error *error);

/* After the last watch has ended. Accepts NULL. */
void ry_job_table_free(struct ry_job_table *table);

/* On success the job is loaded, and its `control` is held until the leave. With a `directory`, a
 * job that does not exist is entered too, and stays only if it is listed before the leave. */
enum ry_code ry_job_enter(struct ry_job_table *table, const char *id, const char *directory,
                          struct ry_job **result, struct ry_error *error);

/* Returns `code`. */
enum ry_code ry_job_leave(struct ry_job *job, enum ry_code code);

/* These four need the table's lock. A job that is found may still be unread. */
struct ry_job *ry_job_find(struct ry_job_table *table, const char *id);
void ry_job_list(struct ry_job *job, double created);
void ry_job_publish(struct ry_job *job, enum ry_job_state state, const char *problem);
size_t ry_job_count(const struct ry_job_table *table, enum ry_job_state state);

/* For a thread that works on the job outside an enter. */
void ry_job_retain(struct ry_job *job);
void ry_job_release(struct ry_job *job);

/* Each is harmless when repeated. */
enum ry_code ry_job_cancel(struct ry_job_table *table, const char *id, struct ry_error *error);
enum ry_code ry_job_resume(struct ry_job_table *table, const char *id, bool redoes,
                           struct ry_error *error);

/* It waits for no reader. With its `directory`, even a job that cannot be opened is deleted. */
enum ry_code ry_job_delete(struct ry_job_table *table, const char *id, const char *directory,
                           struct ry_error *error);

/* Sets a new reference; or NULL, with RY_OK, if `watch` will be woken for another try: while the
 * job is unread, or while it is unfinished and the caller `awaits_end`. It never waits. `watch` may
 * be NULL for a job that has been entered. */
enum ry_code ry_job_status(struct ry_job_table *table, const char *id, struct ry_job_watch *watch,
                           bool awaits_end, json_t **status, struct ry_error *error);

/* Whether every job has been read. If not, `watch` is woken then. */
bool ry_job_table_is_read(struct ry_job_table *table, struct ry_job_watch *watch);

/* Within an enter. The watch is woken by every ry_job_publish. */
void ry_job_follow(struct ry_job *job, struct ry_job_watch *watch);

/* No wake follows it. Harmless for a watch that was never used. */
void ry_job_unwatch(struct ry_job_table *table, struct ry_job_watch *watch);

/* New references, or NULL. The first is a list, oldest first. The second is {"count", "jobs"}, with
 * the newest `most`, and as many older ones that run, newest first. */
json_t *ry_job_table_list(struct ry_job_table *table);
json_t *ry_job_table_digest(struct ry_job_table *table, size_t most);

#endif
