/* slow_rows.h: the rest of a batch, from its first costly row on. The facilities' thread pools
 * score the costly ones side by side, and the results are then taken in order. */
#ifndef RY_VERIFIER_SLOW_ROWS_H
#define RY_VERIFIER_SLOW_ROWS_H

#include "common/rows/scored.h"
#include "reward-verifier/verifier.h"

struct ry_slow_rows;

/* It borrows what this points to until the free. */
struct ry_slow_rows_config {
    const struct ry_verifier_config *config;
    const struct ry_batch *batch;
    size_t first;
    void (*wake)(void *owner); /* May be NULL. Called on any thread, when all are done. */
    void *owner;
};

/* Scores the quick rows with `verifier`, which has the order's config. NULL on failure. */
struct ry_slow_rows *ry_slow_rows_start(struct ry_slow_rows_config order,
                                        struct ry_verifier *verifier, struct ry_error *error);

bool ry_slow_rows_are_done(struct ry_slow_rows *slow);

/* Waits for the results, and adds them. */
bool ry_slow_rows_collect(struct ry_slow_rows *slow, struct ry_scored_batch *scored,
                          struct ry_error *error);

/* Rows that have not begun never will. Accepts NULL. */
void ry_slow_rows_cancel(struct ry_slow_rows *slow);

/* Waits for the rows that have begun. Accepts NULL. */
void ry_slow_rows_free(struct ry_slow_rows *slow);

#endif
