/* manager.h: the manager's engines and kinds of job, and what keeps them across a restart. */
#ifndef RY_MANAGER_API_MANAGER_H
#define RY_MANAGER_API_MANAGER_H

#include "common/os/files.h"
#include "common/scoring/score_routes.h"
#include "rollout-manager/api/cluster_interpreters.h"
#include "rollout-manager/api/network_space.h"
#include "rollout-manager/inference/pool.h"
#include "rollout-manager/jobs/job_table.h"

enum { RY_MOST_JOB_KINDS = 4, RY_JOB_ROUTES = 5 };

/* The jobs of one kind, as the context of their routes. */
struct ry_served_jobs {
    struct ry_manager *manager;
    const struct ry_job_api *api;
    struct ry_job_table *table;
    struct ry_http_route routes[RY_JOB_ROUTES + 1]; /* Those that every kind has. */
    char paths[RY_JOB_ROUTES][64];
};

/* How a kind of job is served. A new kind is one of these, and a row in manager.c. */
struct ry_job_api {
    const char *name;     /* Of its route under /v1, its folder, and its key in the overview. */
    const char *list_key; /* In the answer to GET /v1/NAME. */
    const char *redo_key; /* The switch in the body of a resume. */

    /* Adds its own routes, and makes its table. NULL on failure. */
    struct ry_job_table *(*start)(struct ry_served_jobs *jobs, struct ry_error *error);
    void (*assign)(struct ry_served_jobs *jobs, const Ry__Assignment *assignment);
    void (*write_metrics)(struct ry_job_table *table, struct ry_buffer *out);
};

struct ry_manager {
    struct ry_service *service;
    struct ry_score_routes *score_routes;
    struct ry_session_leases *session_leases;
    struct ry_engine_pool *pool;
    struct ry_served_jobs kinds[RY_MOST_JOB_KINDS];
    size_t kind_count;
    struct ry_network_space network_space;

    pthread_mutex_t root_lock;
    struct ry_path root; /* The data directory. Without one, temporary and made on first use. */

    pthread_mutex_t pool_file_lock; /* So that changes to the pool are saved in order. */
    json_t *saved_engines;          /* By URL: those that callers added, and that need no key. */
    json_t *saved_pool;             /* What the file holds; NULL before the first save. */
    _Atomic uint64_t saved_fact_changes;
    struct ry_ticker fact_saver;
};

/* The caller sets the first three members, with the score routes open. Jobs that were running go
 * on. The close is due after a failure too. */
bool ry_manager_open(struct ry_manager *manager, struct ry_error *error);
void ry_manager_close(struct ry_manager *manager);

/* Samples in progress get so much of the memory quota, and their prompts as much again. */
static inline size_t ry_room_for_samples(const Ry__Assignment *assignment)
{
    return ry_max(4 * 1024 * 1024, assignment->quota->memory_bytes / 4);
}

static inline struct ry_job_table *ry_rollouts_table(const struct ry_manager *manager)
{
    return manager->kinds[0].table;
}

/* `root`, made if need be, and valid until the close. NULL on failure. */
const char *ry_manager_root(struct ry_manager *manager, struct ry_error *error);

/* Where the job with that id lives. It refuses an id that is NULL, or is not fit for a path. */
enum ry_code ry_job_directory(const struct ry_served_jobs *jobs, const char *id,
                              struct ry_path *directory, struct ry_error *error);

/* These change the pool, once the change is on disk. After a failure nothing has changed. An engine
 * that a job names `replaces` none. */
enum ry_code ry_manager_add_engine(struct ry_manager *manager, const struct ry_engine_spec *spec,
                                   bool replaces, struct ry_error *error);
enum ry_code ry_manager_remove_engine(struct ry_manager *manager, const char *url,
                                      struct ry_error *error);

/* An order that names neither a job nor engines needs every rollout job to have been read. */
enum ry_code ry_manager_order(struct ry_manager *manager, struct ry_engine_order *order,
                              struct ry_error *error);

/* Saves what the pool has learnt of its engines. If that fails a later call makes up for it; a
 * manager that restarts before then checks its engines again. */
void ry_manager_save_facts(struct ry_manager *manager);

/* For pool_file.c. */
bool ry_manager_load_pool(struct ry_manager *manager, struct ry_error *error);

/* Replies with the job's status, or refuses unless `code` is RY_OK. Returns true. */
bool ry_answer_with_job(struct ry_http_call *call, const char *id, enum ry_code code,
                        const struct ry_error *error);

/* Each adds its routes to the service. */
void ry_engine_routes_add(struct ry_manager *manager);
void ry_network_routes_add(struct ry_manager *manager);
void ry_job_routes_add(struct ry_served_jobs *jobs);
void ry_result_routes_add(struct ry_served_jobs *jobs);
void ry_package_routes_add(struct ry_served_jobs *jobs);

#endif
