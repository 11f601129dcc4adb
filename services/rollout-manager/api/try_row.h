/* try_row.h: one row that a call of Try wants scored. */
#ifndef RY_MANAGER_API_TRY_ROW_H
#define RY_MANAGER_API_TRY_ROW_H

#include "common/scoring/score_routes.h"

struct ry_try;

/* `wake` is as for ry_submission_init. NULL if the call has been refused. */
struct ry_try *ry_try_start(struct ry_score_routes *score_routes, const Ry__Document *body,
                            struct ry_rpc_call *call, void (*wake)(void *owner), void *owner);

/* Answers the call and frees the trial, if it is scored, out of time or `must_end`. Returns whether
 * it did. */
bool ry_try_settle(struct ry_try *trial, bool must_end);

#endif
