/* pool.h: the inference engines that clients share, and the thread that talks to them. It knows no
 * job, and never touches a disk. Safe from any thread. Requests are made through client.h. */
#ifndef RY_MANAGER_INFERENCE_POOL_H
#define RY_MANAGER_INFERENCE_POOL_H

#include "common/base/code.h"
#include "common/base/waiter.h"
#include "common/os/governor.h"
#include "common/telemetry/log.h"
#include "rollout-manager/inference/engine_spec.h"
#include "rollout-manager/inference/weights/targets.h"

enum { RY_MOST_ENGINES = 1024 };

struct ry_engine_pool;

/* Borrows both, and `governor` may be NULL. NULL on failure. */
struct ry_engine_pool *ry_engine_pool_start(const struct ry_log *log, struct ry_governor *governor,
                                            struct ry_error *error);

/* After the last client has closed. Accepts NULL. */
void ry_engine_pool_stop(struct ry_engine_pool *pool);

/* No more samples are started while those in progress take so much memory. */
void ry_engine_pool_set_room(struct ry_engine_pool *pool, size_t bytes);

/* An engine at the same URL is RY_ALREADY_EXISTS, unless this `replaces` it. Even then one with the
 * same description keeps its requests. */
enum ry_code ry_engine_pool_add(struct ry_engine_pool *pool, const struct ry_engine_spec *spec,
                                bool replaces, struct ry_error *error);

/* Its requests go to the others. False if it was not there. */
bool ry_engine_pool_remove(struct ry_engine_pool *pool, const char *url);

/* A copy to change, or NULL when out of memory. The caller keeps other changes, and engines that
 * are added or removed, away until it has committed or freed the copy. */
struct ry_targets *ry_engine_pool_targets(struct ry_engine_pool *pool);

/* Takes `targets`, and has the engines follow them. `order` is what was applied, or NULL. */
void ry_engine_pool_commit(struct ry_engine_pool *pool, struct ry_targets *targets,
                           const struct ry_engine_order *order);

/* Whether a committed order has been carried out, or has failed; then `code` is set. If not,
 * `waiter` is woken when that may have changed, until it is withdrawn. An order that another has
 * undone is RY_ALREADY_EXISTS. [{"url", "problem"}] of the engines that have failed are appended to
 * `failures`. */
bool ry_engine_pool_is_done(struct ry_engine_pool *pool, const struct ry_engine_order *order,
                            struct ry_waiter *waiter, json_t *failures, enum ry_code *code,
                            struct ry_error *error);
void ry_engine_pool_withdraw(struct ry_engine_pool *pool, struct ry_waiter *waiter);

/* For a job that may have been idle. `engines` are URLs, or NULL for all, and `model` is the job's
 * or NULL. `since` is 0 the first time. An engine that catches up, joins or leaves is no rollback.
 */
struct ry_weight_history ry_engine_pool_history(struct ry_engine_pool *pool, const json_t *engines,
                                                const char *model, uint64_t since);

/* Grows whenever the pool has learnt something that is saved with the targets. */
uint64_t ry_engine_pool_fact_changes(struct ry_engine_pool *pool);

/* From the first call on, an engine whose name follows its weights is given none until a call says
 * that the change which told its name has been saved. Nothing else would know it after a crash. */
void ry_engine_pool_note_saved(struct ry_engine_pool *pool, uint64_t fact_changes);

/* A new reference to {"engines", "paused", "weight_version"} for the scope, or NULL. */
json_t *ry_engine_pool_json(struct ry_engine_pool *pool, struct ry_engine_scope scope);
void ry_engine_pool_write_metrics(struct ry_engine_pool *pool, struct ry_buffer *out);

#endif
