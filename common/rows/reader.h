/* reader.h: files of rows in any supported format, batch by batch, in constant memory. */
#ifndef RY_ROWS_READER_H
#define RY_ROWS_READER_H

#include "common/rows/batch.h"
#include "common/rows/file_list.h"

enum ry_row_format {
    RY_FORMAT_DETECT, /* From the content, never the name. */
    RY_FORMAT_JSON_LINES,
    RY_FORMAT_JSON,
    RY_FORMAT_CSV,
};

struct ry_reader_config {
    enum ry_row_format format;
    const char *encoding; /* As for ry_input_open. */
    struct ry_column_names names;
    size_t batch_size;  /* Bytes; 0 for the default. The rows do not depend on it. */
    size_t sample_size; /* The bytes from which the format is told; 0 for the default. */
};

/* One thread uses a reader at a time. */
struct ry_reader;

/* Borrows `path` ("-" for standard input) and the config's texts until the close. NULL on failure.
 */
struct ry_reader *ry_reader_open(const char *path, const struct ry_reader_config *config,
                                 struct ry_error *error);

/* The same for a list that is not empty, which it borrows too. Its files are opened one at a time,
 * and each has a format and columns of its own. */
struct ry_reader *ry_reader_open_list(const struct ry_file_list *files,
                                      const struct ry_reader_config *config,
                                      struct ry_error *error);

/* Refills `batch` with rows of one file; it is left empty after the last. A row that cannot be read
 * is still a record. This fails only when the rest of a file cannot be read, or no file has rows.
 */
bool ry_reader_next(struct ry_reader *reader, struct ry_batch *batch, struct ry_error *error);

/* Reads one more batch, which it keeps for ry_reader_next. The batch is valid until that is called,
 * and is empty after the last row. NULL on failure. */
const struct ry_batch *ry_reader_look_ahead(struct ry_reader *reader, struct ry_error *error);

/* As ry_input_progress. Of several files, each counts the same. */
double ry_reader_progress(const struct ry_reader *reader);

/* Accepts NULL. */
void ry_reader_close(struct ry_reader *reader);

#endif
