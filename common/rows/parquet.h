/* parquet.h: Parquet files as JSON Lines, from one child process that has pyarrow.
 *
 * The Python package's command puts that program's shell command in ROLLYARD_PARQUET_READER. For
 * each file the child is sent "ROWS_BEFORE PATH_SIZE\n" and the path. It answers with the rows, and
 * then an empty line, or else "!" and the cause. So its death is never taken for a file's end. */
#ifndef RY_ROWS_PARQUET_H
#define RY_ROWS_PARQUET_H

#include "common/base/buffer.h"
#include "common/rows/columns.h"

struct ry_parquet;

/* Whether `path` is a Parquet file, and a program to read it is named. */
bool ry_parquet_can_read(const char *path);

/* `names` tell whether a list of responses is to become several rows. NULL on failure. */
struct ry_parquet *ry_parquet_start(const struct ry_column_names *names, struct ry_error *error);

/* Begins a file, once the one before has ended. Borrows `path` until the next. */
bool ry_parquet_open(struct ry_parquet *parquet, const char *path, uint64_t rows_before,
                     struct ry_error *error);

/* As ry_input_read and ry_input_ended. */
bool ry_parquet_read(struct ry_parquet *parquet, struct ry_buffer *out, size_t size,
                     struct ry_error *error);
bool ry_parquet_ended(const struct ry_parquet *parquet);

/* Ends the child. Accepts NULL. */
void ry_parquet_stop(struct ry_parquet *parquet);

#endif
