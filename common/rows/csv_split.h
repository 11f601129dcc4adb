/* csv_split.h: turns the rows of a table into JSON records, so that every format shares one row
 * parser. */
#ifndef RY_ROWS_CSV_SPLIT_H
#define RY_ROWS_CSV_SPLIT_H

#include "common/rows/batch.h"
#include "common/rows/csv_header.h"

struct ry_csv_splitter;

/* For the text that follows `header`. NULL when out of memory. */
struct ry_csv_splitter *ry_csv_splitter_new(const struct ry_csv_header *header);

/* Takes all of `text`, and adds the rows that it completes to the batch. */
bool ry_split_csv(struct ry_csv_splitter *splitter, struct ry_str text, bool is_last,
                  struct ry_batch *batch, struct ry_error *error);

/* Accepts NULL. */
void ry_csv_splitter_free(struct ry_csv_splitter *splitter);

#endif
