/* json_split.h: finds where each row of a JSON file starts and ends, so that one broken row does
 * not take its neighbours with it. */
#ifndef RY_ROWS_JSON_SPLIT_H
#define RY_ROWS_JSON_SPLIT_H

#include "common/rows/batch.h"

struct ry_json_splitter {
    uint64_t line; /* Of the next byte. Start at 1. */
    char newline;
    bool in_array;
    bool skipping_line; /* The rest of this line belongs to a row that was refused. */
};

/* Both add the whole rows in the batch's text to its records, and return how many bytes they have
 * dealt with. The caller offers the rest again, with more after it, unless `is_last`. */

/* One row to a line. */
size_t ry_split_json_lines(struct ry_json_splitter *splitter, struct ry_batch *batch, bool is_last);

/* An array of rows, or objects one after another, laid out in any way. */
size_t ry_split_json_values(struct ry_json_splitter *splitter, struct ry_batch *batch,
                            bool is_last);

#endif
