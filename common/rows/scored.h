/* scored.h: the results for a batch of rows. Whoever scores, the lines are made here, so local and
 * remote results cannot differ in form. */
#ifndef RY_ROWS_SCORED_H
#define RY_ROWS_SCORED_H

#include "common/rows/batch.h"
#include "common/rows/result_list.h"

struct ry_scored_row {
    enum ry_status status;
    double reward;
    uint64_t group;    /* A hash of the group's name; 0 for none. */
    const char *error; /* For RY_ERROR: the row's place and the cause. */
};

/* Zero is empty. It owns its memory. */
struct ry_scored_batch {
    struct ry_buffer json_lines;
    struct ry_scored_row *rows;
    size_t count;
    struct ry_arena arena;

    /* If set, it gets each result as it is, with the record's `line`, and no JSON is written. */
    ry_result_taker *take;
    void *owner;
};

/* Adds the result for `row`, which was read from the batch's record `index`. */
void ry_scored_add(struct ry_scored_batch *scored, const struct ry_batch *batch, size_t index,
                   const struct ry_row *row, struct ry_result result);

/* Fails if memory ran out since the last reset. */
bool ry_scored_is_whole(const struct ry_scored_batch *scored, struct ry_error *error);

void ry_scored_reset(struct ry_scored_batch *scored);
void ry_scored_free(struct ry_scored_batch *scored);

#endif
