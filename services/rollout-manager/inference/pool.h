/* pool.h: the inference engines that clients share, and the thread that talks to them. It knows no
 * job, and never touches a disk. Safe from any thread. Requests are made through client.h. */
#ifndef RY_MANAGER_INFERENCE_POOL_H
#define RY_MANAGER_INFERENCE_POOL_H

#include "common/base/code.h"
#include "common/base/waiter.h"
#include "common/os/governor.h"
#include "common/telemetry/log.h"
#include "rollout-manager/inference/engine_spec.h"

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

/* These two apply to every engine, and to those that join later. A NULL version is no change. */
void ry_engine_pool_pause(struct ry_engine_pool *pool, bool lets_requests_finish);
void ry_engine_pool_resume(struct ry_engine_pool *pool, const int64_t *weight_version);

/* True unless a paused engine still holds a sample. If one does, `waiter` is woken when that ends,
 * until it is withdrawn. */
bool ry_engine_pool_is_drained(struct ry_engine_pool *pool, struct ry_waiter *waiter);
void ry_engine_pool_withdraw(struct ry_engine_pool *pool, struct ry_waiter *waiter);

/* A new reference to {"engines", "paused", "weight_version"}, or NULL. */
json_t *ry_engine_pool_json(struct ry_engine_pool *pool);
void ry_engine_pool_write_metrics(struct ry_engine_pool *pool, struct ry_buffer *out);

#endif
