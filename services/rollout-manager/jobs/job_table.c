#include "rollout-manager/jobs/job_table.h"

#include "common/base/clock.h"
#include "common/os/files.h"
#include "rollout-manager/jobs/job_file.h"

#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/* Of a job's directory while it is being removed, which marks it as deleted however far that gets.
 */
#define TRASH_SUFFIX "~deleted"

/* Enough for the jobs of most managers, and too little to delay a health check. */
static const double LONGEST_START = 0.1;

struct ry_job_table *ry_job_table_new(const struct ry_job_kind *kind, const struct ry_log *log,
                                      struct ry_error *error)
{
    struct ry_job_table *table = ry_allocate(kind->table_size, error);

    if (table) {
        *table = (struct ry_job_table){.kind = kind,
                                       .log = log,
                                       .lock = PTHREAD_MUTEX_INITIALIZER,
                                       .changed = PTHREAD_COND_INITIALIZER};
        ry_link_init(&table->unread);
        ry_link_init(&table->waiters);
    }
    return table;
}

struct ry_job *ry_job_find(struct ry_job_table *table, const char *id)
{
    struct ry_job *job;

    HASH_FIND_STR(table->jobs, id, job);
    return job;
}

/* The table has one reference. NULL when out of memory. */
static struct ry_job *add(struct ry_job_table *table, const char *id, const char *directory)
{
    size_t size = table->kind->job_size;
    struct ry_job *job = calloc(1, size + strlen(directory) + 1);

    if (!job)
        return NULL;
    *job = (struct ry_job){.table = table,
                           .directory = memcpy((char *)job + size, directory, strlen(directory)),
                           .control = RY_FAIR_MUTEX,
                           .presence = RY_JOB_UNLISTED,
                           .references = 1};
    snprintf(job->id, sizeof job->id, "%s", id);
    ry_link_init(&job->unread_link);
    ry_link_init(&job->waiters);
    ry_link_init(&job->followers);
    HASH_ADD_STR(table->jobs, id, job);
    if (!RY_HASH_WAS_ADDED(job)) {
        free(job);
        return NULL;
    }
    table->allocated++;
    return job;
}

static void release(struct ry_job *job)
{
    struct ry_job_table *table = job->table;

    if (--job->references)
        return;
    assert(job->presence == RY_JOB_GONE);
    assert(ry_link_is_alone(&job->waiters) && ry_link_is_alone(&job->followers));
    table->kind->free(job);
    free(job);
    if (!--table->allocated)
        pthread_cond_broadcast(&table->changed);
}

void ry_job_retain(struct ry_job *job)
{
    pthread_mutex_lock(&job->table->lock);
    job->references++;
    pthread_mutex_unlock(&job->table->lock);
}

void ry_job_release(struct ry_job *job)
{
    struct ry_job_table *table = job->table;

    pthread_mutex_lock(&table->lock);
    release(job);
    pthread_mutex_unlock(&table->lock);
}

static void set_presence(struct ry_job *job, enum ry_job_presence presence)
{
    struct ry_job_table *table = job->table;

    ry_link_remove(&job->unread_link);
    if (job->presence == RY_JOB_UNREAD && !--table->unread_count) {
        ry_wake_all(&table->waiters);
        pthread_cond_broadcast(&table->changed);
    }
    job->presence = presence;
    ry_wake_all(&job->waiters);
}

void ry_job_list(struct ry_job *job, double created)
{
    job->created = created;
    job->table->is_sorted = false;
    set_presence(job, RY_JOB_LISTED);
}

void ry_job_publish(struct ry_job *job, enum ry_job_state state, const char *problem)
{
    if (state != job->state)
        ry_wake_all(&job->waiters);
    job->state = state;
    ry_fail(&job->problem, "%s", problem);
    ry_wake_all(&job->followers);
}

static void close_job(struct ry_job *job)
{
    if (job->table->kind->close)
        job->table->kind->close(job);
}

enum ry_code ry_job_leave(struct ry_job *job, enum ry_code code)
{
    struct ry_job_table *table = job->table;
    bool is_removed = job->presence == RY_JOB_UNREAD || job->presence == RY_JOB_UNLISTED;

    if (is_removed) {
        close_job(job);
        pthread_mutex_lock(&table->lock);
        set_presence(job, RY_JOB_GONE);
        assert(table->jobs && job->references > 1);
        HASH_DEL(table->jobs, job);
        job->references--;
        pthread_mutex_unlock(&table->lock);
    }
    ry_fair_unlock(&job->control);
    ry_job_release(job);
    return code;
}

static enum ry_code refuse_absent(const struct ry_job_table *table, const char *id,
                                  struct ry_error *error)
{
    return ry_refuse(error, RY_ABSENT, "there is no %s \"%s\"", table->kind->noun, id);
}

/* Takes a reference and `control`. */
static enum ry_code seize(struct ry_job_table *table, const char *id, const char *directory,
                          struct ry_job **result, struct ry_error *error)
{
    enum ry_code code = RY_OK;

    pthread_mutex_lock(&table->lock);
    struct ry_job *job = ry_job_find(table, id);

    if (!job && !directory)
        code = refuse_absent(table, id, error);
    else if (!job && !(job = add(table, id, directory)))
        code = ry_refuse(error, RY_INTERNAL, "out of memory");
    else
        job->references++;
    pthread_mutex_unlock(&table->lock);
    if (!code)
        ry_fair_lock(&job->control);
    *result = job;
    return code;
}

/* The job may have gone while its `control` was awaited, and another may have its id. */
static enum ry_code seize_living(struct ry_job_table *table, const char *id, const char *directory,
                                 struct ry_job **result, struct ry_error *error)
{
    enum ry_code code;

    while (!(code = seize(table, id, directory, result, error)) &&
           (*result)->presence == RY_JOB_GONE)
        ry_job_leave(*result, RY_OK);
    return code;
}

static struct ry_path trash_of(const struct ry_job *job)
{
    struct ry_path trash;

    snprintf(trash.text, sizeof trash.text, "%s" TRASH_SUFFIX, job->directory);
    return trash;
}

/* One job that cannot be opened must not keep the others, or scoring, from being served. */
static enum ry_code read_unread(struct ry_job *job, struct ry_error *error)
{
    struct ry_error problem;
    bool is_clean = ry_remove_tree(trash_of(job).text, &problem);
    enum ry_code code = job->table->kind->load(job, error);

    if (!is_clean || (code && code != RY_ABSENT))
        RY_LOG(job->table->log, RY_FAILURE, "a job cannot be opened", ry_log_text("job", job->id),
               ry_log_text("reason", is_clean ? error->message : problem.message));
    return code;
}

static enum ry_code check_room(struct ry_job_table *table, struct ry_error *error)
{
    pthread_mutex_lock(&table->lock);
    bool has_room = HASH_COUNT(table->jobs) <= RY_MOST_JOBS;

    pthread_mutex_unlock(&table->lock);
    return has_room
               ? RY_OK
               : ry_refuse(error, RY_FAILED_PRECONDITION, "there are %d %ss already; delete some",
                           RY_MOST_JOBS, table->kind->noun);
}

enum ry_code ry_job_enter(struct ry_job_table *table, const char *id, const char *directory,
                          struct ry_job **result, struct ry_error *error)
{
    enum ry_code code = seize_living(table, id, directory, result, error);

    if (code || (*result)->presence == RY_JOB_LISTED)
        return code;
    code = (*result)->presence == RY_JOB_UNREAD ? read_unread(*result, error)
                                                : table->kind->load(*result, error);
    if (code == RY_ABSENT)
        code = directory ? check_room(table, error) : refuse_absent(table, id, error);
    return code ? ry_job_leave(*result, code) : RY_OK;
}

static void *load_all(void *opaque)
{
    struct ry_job_table *table = opaque;
    struct ry_link *link;

    pthread_mutex_lock(&table->lock);
    while (!table->is_closing && (link = ry_list_take(&table->unread))) {
        struct ry_job *job = RY_OWNER(link, struct ry_job, unread_link);
        char id[sizeof job->id];
        struct ry_error error;

        memcpy(id, job->id, sizeof id);
        pthread_mutex_unlock(&table->lock);
        if (ry_job_enter(table, id, NULL, &job, &error) == RY_OK)
            ry_job_leave(job, RY_OK);
        pthread_mutex_lock(&table->lock);
    }
    pthread_mutex_unlock(&table->lock);
    return NULL;
}

/* A half-deleted job is noted too, so that its remains are removed when it is read. */
static bool note_unread(struct ry_job_table *table, const char *folder, struct ry_str name)
{
    char id[NAME_MAX + 1];

    name.size -= ry_str_ends_with(name, TRASH_SUFFIX) ? strlen(TRASH_SUFFIX) : 0;
    snprintf(id, sizeof id, "%.*s", RY_STR_ARG(name));
    if (!ry_is_job_id(id) || ry_job_find(table, id))
        return true;
    struct ry_job *job = add(table, id, ry_path_in(folder, id).text);

    if (job) {
        job->presence = RY_JOB_UNREAD;
        ry_list_append(&table->unread, &job->unread_link);
        table->unread_count++;
    }
    return job != NULL;
}

bool ry_job_table_adopt(struct ry_job_table *table, const char *folder, struct ry_error *error)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, NULL);
    bool is_whole = true;

    if (count < 0)
        return errno == ENOENT || ry_fail_errno(error, "cannot read %s", folder);
    pthread_mutex_lock(&table->lock);
    for (int i = 0; i < count; i++) {
        is_whole &= note_unread(table, folder, ry_str_of(entries[i]->d_name));
        free(entries[i]);
    }
    free((void *)entries);
    table->has_loader = (is_whole || ry_fail(error, "out of memory")) &&
                        ry_thread_start(&table->loader, load_all, table, error);
    struct timespec deadline = ry_timespec(ry_clock_seconds(CLOCK_REALTIME) + LONGEST_START);

    while (table->has_loader && table->unread_count &&
           pthread_cond_timedwait(&table->changed, &table->lock, &deadline) == 0)
        continue;
    pthread_mutex_unlock(&table->lock);
    return table->has_loader;
}

static void unlist(struct ry_job *job)
{
    pthread_mutex_lock(&job->table->lock);
    set_presence(job, RY_JOB_UNLISTED);
    RY_EACH (struct ry_job_watch, follower, &job->followers, waiter.link)
        follower->drop(follower->waiter.owner);
    pthread_mutex_unlock(&job->table->lock);
}

void ry_job_table_free(struct ry_job_table *table)
{
    if (!table)
        return;
    pthread_mutex_lock(&table->lock);
    table->is_closing = true;
    pthread_mutex_unlock(&table->lock);
    if (table->has_loader)
        pthread_join(table->loader, NULL);
    if (table->kind->stop)
        table->kind->stop(table);
    for (struct ry_job *job; (job = table->jobs);) {
        ry_job_retain(job);
        ry_fair_lock(&job->control);
        unlist(job);
        ry_job_leave(job, RY_OK);
    }
    pthread_mutex_lock(&table->lock);
    while (table->allocated)
        pthread_cond_wait(&table->changed, &table->lock);
    pthread_mutex_unlock(&table->lock);
    free(table);
}

enum ry_code ry_job_cancel(struct ry_job_table *table, const char *id, struct ry_error *error)
{
    struct ry_job *job;
    enum ry_code code = ry_job_enter(table, id, NULL, &job, error);

    return code ? code : ry_job_leave(job, table->kind->cancel(job, error));
}

enum ry_code ry_job_resume(struct ry_job_table *table, const char *id, bool redoes,
                           struct ry_error *error)
{
    struct ry_job *job;
    enum ry_code code = ry_job_enter(table, id, NULL, &job, error);

    return code ? code : ry_job_leave(job, table->kind->resume(job, redoes, error));
}

enum ry_code ry_job_delete(struct ry_job_table *table, const char *id, const char *directory,
                           struct ry_error *error)
{
    struct ry_job *job;
    enum ry_code code = seize_living(table, id, directory, &job, error);

    if (code)
        return code;
    struct ry_path trash = trash_of(job);

    /* On a full disk this cannot be saved, which is no reason to keep the job. */
    if (job->presence == RY_JOB_LISTED)
        table->kind->cancel(job, error);
    close_job(job);
    if (!ry_remove_tree(trash.text, error))
        return ry_job_leave(job, RY_INTERNAL);
    if (rename(job->directory, trash.text) != 0) {
        if (errno != ENOENT) {
            ry_fail_errno(error, "cannot remove %s", job->directory);
            return ry_job_leave(job, RY_INTERNAL);
        }
        code = job->presence == RY_JOB_LISTED ? RY_OK : refuse_absent(table, id, error);
    }
    unlist(job);
    return ry_job_leave(job, ry_remove_tree(trash.text, error) ? code : RY_INTERNAL);
}

static void unwatch(struct ry_job_watch *watch)
{
    ry_link_remove(&watch->waiter.link);
    if (watch->job)
        release(watch->job);
    watch->job = NULL;
}

static void watch_in(struct ry_job *job, struct ry_link *list, struct ry_job_watch *watch)
{
    job->references++;
    unwatch(watch);
    watch->job = job;
    ry_list_append(list, &watch->waiter.link);
}

void ry_job_follow(struct ry_job *job, struct ry_job_watch *watch)
{
    pthread_mutex_lock(&job->table->lock);
    watch_in(job, &job->followers, watch);
    pthread_mutex_unlock(&job->table->lock);
}

void ry_job_unwatch(struct ry_job_table *table, struct ry_job_watch *watch)
{
    pthread_mutex_lock(&table->lock);
    unwatch(watch);
    pthread_mutex_unlock(&table->lock);
}

enum ry_code ry_job_status(struct ry_job_table *table, const char *id, struct ry_job_watch *watch,
                           bool awaits_end, json_t **status, struct ry_error *error)
{
    enum ry_code code = RY_OK;

    *status = NULL;
    pthread_mutex_lock(&table->lock);
    struct ry_job *job = ry_job_find(table, id);

    if (job && job->presence == RY_JOB_UNREAD && watch) {
        /* It is read next. */
        ry_link_remove(&job->unread_link);
        ry_list_append(table->unread.next, &job->unread_link);
        watch_in(job, &job->waiters, watch);
    } else if (!job || job->presence != RY_JOB_LISTED) {
        code = refuse_absent(table, id, error);
    } else if (awaits_end && (job->state == RY_JOB_RUNNING || job->state == RY_JOB_QUEUED)) {
        watch_in(job, &job->waiters, watch);
    } else if (!(*status = table->kind->status(job, RY_JOB_IN_FULL))) {
        code = ry_refuse(error, RY_INTERNAL, "out of memory");
    }
    pthread_mutex_unlock(&table->lock);
    return code;
}

bool ry_job_table_is_read(struct ry_job_table *table, struct ry_job_watch *watch)
{
    pthread_mutex_lock(&table->lock);
    bool is_read = !table->unread_count;

    unwatch(watch);
    if (!is_read)
        ry_list_append(&table->waiters, &watch->waiter.link);
    pthread_mutex_unlock(&table->lock);
    return is_read;
}

size_t ry_job_count(const struct ry_job_table *table, enum ry_job_state state)
{
    size_t count = 0;

    for (const struct ry_job *job = table->jobs; job; job = job->hh.next)
        count += job->presence == RY_JOB_LISTED && job->state == state;
    return count;
}

static int oldest_first(const struct ry_job *a, const struct ry_job *b)
{
    return (a->created > b->created) - (a->created < b->created);
}

/* Takes the lock. Returns the oldest job. */
static struct ry_job *lock_sorted(struct ry_job_table *table)
{
    pthread_mutex_lock(&table->lock);
    if (!table->is_sorted)
        HASH_SORT(table->jobs, oldest_first);
    table->is_sorted = true;
    return table->jobs;
}

json_t *ry_job_table_list(struct ry_job_table *table)
{
    json_t *list = json_array();

    for (const struct ry_job *job = lock_sorted(table); job; job = job->hh.next)
        if (job->presence == RY_JOB_LISTED)
            json_array_append_new(list, table->kind->status(job, RY_JOB_IN_LIST));
    pthread_mutex_unlock(&table->lock);
    return list;
}

json_t *ry_job_table_digest(struct ry_job_table *table, size_t most)
{
    json_t *jobs = json_array();
    const struct ry_job *job = lock_sorted(table);
    size_t count = 0;

    while (job && job->hh.next)
        job = job->hh.next;
    for (; job; job = job->hh.prev)
        if (job->presence == RY_JOB_LISTED &&
            (count++ < most || (job->state == RY_JOB_RUNNING && json_array_size(jobs) < 2 * most)))
            json_array_append_new(jobs, table->kind->status(job, RY_JOB_IN_DIGEST));
    pthread_mutex_unlock(&table->lock);
    return json_pack("{sI so}", "count", (json_int_t)count, "jobs", jobs);
}
