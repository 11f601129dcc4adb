/* cluster_interpreters.h: has the python tool's code run by the verifiers that pull from this
 * manager. Safe from any thread. */
#ifndef RY_MANAGER_API_CLUSTER_INTERPRETERS_H
#define RY_MANAGER_API_CLUSTER_INTERPRETERS_H

#include "common/scoring/dispatcher.h"
#include "common/scoring/score_settings.h"
#include "rollout-manager/tools/interpreter_source.h"

/* Which verifier holds which session. */
struct ry_session_leases;

/* Borrows its arguments until the stop. NULL on failure. */
struct ry_session_leases *ry_session_leases_start(struct ry_dispatcher *dispatcher,
                                                  const struct ry_score_settings *settings,
                                                  const struct ry_log *log, struct ry_error *error);

struct ry_interpreter_source ry_cluster_interpreters(struct ry_session_leases *leases);

void ry_session_leases_write_metrics(struct ry_session_leases *leases, struct ry_buffer *out);

/* Every session must have been closed. Accepts NULL. */
void ry_session_leases_stop(struct ry_session_leases *leases);

#endif
