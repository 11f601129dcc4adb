/* session_puller.h: runs one manager's calls of the python tool in this verifier's sessions. When
 * it loses touch with that manager, it closes them all. */
#ifndef RY_VERIFIER_SERVING_SESSION_PULLER_H
#define RY_VERIFIER_SERVING_SESSION_PULLER_H

#include "common/rpc/client.h"
#include "common/telemetry/log.h"
#include "reward-verifier/sandbox/sessions/pool.h"

struct ry_session_puller;

/* Everything is borrowed until the stop. */
struct ry_session_puller_config {
    struct ry_rpc_client *client;
    struct ry_session_pool *pool;
    const char *verifier; /* Its id. */
    double longest_timeout;
    const struct ry_log *log;
};

/* NULL on failure. */
struct ry_session_puller *ry_session_puller_start(const struct ry_session_puller_config *config,
                                                  struct ry_error *error);

/* It takes no new session, and serves the open ones until `deadline` (as ry_now) at the latest. */
void ry_session_puller_drain(struct ry_session_puller *puller, double deadline);

/* Whether the stop would not wait. True for NULL. */
bool ry_session_puller_is_over(const struct ry_session_puller *puller);

/* Waits for a drain that has begun, and closes the sessions that are left. Accepts NULL. */
void ry_session_puller_stop(struct ry_session_puller *puller);

#endif
