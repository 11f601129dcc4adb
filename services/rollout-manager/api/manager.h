/* manager.h: the manager's generator and self-play, and what keeps their jobs and engines across
 * a restart. */
#ifndef RY_MANAGER_API_MANAGER_H
#define RY_MANAGER_API_MANAGER_H

#include "common/os/files.h"
#include "common/scoring/score_routes.h"
#include "rollout-manager/api/network_space.h"
#include "rollout-manager/rollouts/generator.h"
#include "rollout-manager/selfplay/queue/queue.h"

#define RY_ROLLOUTS_FOLDER "rollouts"

/* The jobs of one kind, for the routes that both kinds have. One member is NULL. */
struct ry_jobs {
    struct ry_generator *generator;
    struct ry_selfplay_queue *queue;
};

struct ry_manager {
    struct ry_service *service;
    struct ry_score_routes *score_routes;
    struct ry_generator *generator;
    struct ry_selfplay_queue *selfplay;
    struct ry_jobs rollout_jobs, selfplay_jobs;
    struct ry_network_space network_space;

    pthread_mutex_t lock;  /* For the rest, and so that the pool's file is written in order. */
    struct ry_path root;   /* The data directory. Without one, temporary and made on first use. */
    json_t *saved_engines; /* By URL: those that callers added, and that need no key. */
};

/* The caller sets the first two members, with the score routes open. Jobs that were running go on.
 * The close is due after a failure too. */
bool ry_manager_open(struct ry_manager *manager, struct ry_error *error);
void ry_manager_close(struct ry_manager *manager);

/* As ry_is_job_id, and `id` may be NULL. */
bool ry_check_job_id(const char *id, struct ry_error *error);

/* `root`, made if need be, and valid until the close. NULL on failure. */
const char *ry_manager_root(struct ry_manager *manager, struct ry_error *error);

/* As the generator's functions, and the change is on disk when they return. */
enum ry_code ry_manager_add_engine(struct ry_manager *manager, const struct ry_engine_spec *spec,
                                   bool replaces, struct ry_error *error);
enum ry_code ry_manager_remove_engine(struct ry_manager *manager, const char *url,
                                      struct ry_error *error);
enum ry_code ry_manager_pause(struct ry_manager *manager, bool lets_requests_finish,
                              struct ry_error *error);
enum ry_code ry_manager_resume(struct ry_manager *manager, const int64_t *weight_version,
                               struct ry_error *error);

/* For pool_file.c. */
bool ry_manager_load_pool(struct ry_manager *manager, struct ry_error *error);

/* Replies with the job's status, or refuses unless `code` is RY_OK. Returns true. */
bool ry_answer_with_job(struct ry_http_call *call, const struct ry_jobs *jobs, const char *id,
                        enum ry_code code, const struct ry_error *error);

/* Each adds its routes to the service. */
void ry_engine_routes_add(struct ry_manager *manager);
void ry_job_routes_add(struct ry_manager *manager);
void ry_rollout_routes_add(struct ry_manager *manager);
void ry_result_routes_add(struct ry_manager *manager);
void ry_selfplay_routes_add(struct ry_manager *manager);
void ry_package_routes_add(struct ry_manager *manager);
void ry_network_routes_add(struct ry_manager *manager);

#endif
