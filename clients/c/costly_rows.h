/* costly_rows.h: threads that score one call's costly rows, while the calling thread only watches.
 * A call that is interrupted leaves them behind, to end after the rows that they have begun. */
#ifndef RY_LIBRARY_COSTLY_ROWS_H
#define RY_LIBRARY_COSTLY_ROWS_H

#include "clients/c/row.h"

struct ry_interrupt_check {
    bool (*goes_on)(void *context); /* May be NULL. */
    void *context;
    double asked_at;
};

/* Asks, if that is due. False if the call is to end. */
bool ry_watch_goes_on(struct ry_interrupt_check *watch, struct ry_error *error);

struct ry_costly_rows {
    struct rollyard_facilities *facilities;
    const struct ry_verifier_config *config;
    const struct rollyard_row *rows;
    struct rollyard_result *results;
    struct ry_arena *texts; /* For the results. */
    const size_t *indices;  /* Of the rows to score. */
    size_t count;
};

/* Nothing of the order is used after the return. */
bool ry_costly_rows_score(const struct ry_costly_rows *order, struct ry_interrupt_check *watch,
                          struct ry_error *error);

#endif
