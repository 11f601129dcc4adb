/* row_file.h: the file of rows that `score`, `diff` and `audit` read, and its flags. */
#ifndef RY_CLI_ROW_FILE_H
#define RY_CLI_ROW_FILE_H

#include "common/config/arguments.h"
#include "common/rows/reader.h"

/* Borrows from the command line. */
struct ry_row_file {
    const char *path;
    struct ry_reader_config reader;
};

/* Reads a command line of one file, the file's flags, and the command's `own_flags`. It may end
 * the process, as ry_read_command_line does. */
bool ry_row_file_read_arguments(const char *command, int count, char **arguments,
                                const struct ry_flag *own_flags, void (*print_help)(void),
                                struct ry_row_file *file, struct ry_error *error);

/* Of --encoding, which may be NULL. */
bool ry_check_encoding(const char *encoding, struct ry_error *error);

/* Fails if writing `output` would replace the file, or its name promises another format. */
bool ry_row_file_check_output(const struct ry_row_file *file, const char *output,
                              struct ry_error *error);

/* The part of a command's help that lists the file's flags. */
void ry_row_file_print_flags(bool only_for_golds);

/* Valid during one visit. */
struct ry_file_row {
    const struct ry_batch *batch;
    size_t index; /* In the batch. */
    uint64_t line;
    struct ry_row row;
    const char *problem;    /* Why the row cannot be read, or NULL. */
    struct ry_arena *arena; /* The visitor may use it too. */
};

/* False stops the walk. */
typedef bool ry_row_visitor(void *context, const struct ry_file_row *at, struct ry_error *error);

/* Visits every row in order, on this thread, with a progress bar if `shows_progress`. */
bool ry_row_file_walk(struct ry_reader *reader, bool shows_progress, ry_row_visitor *visit,
                      void *context, struct ry_error *error);

/* The gold as the file has it. False if the row is broken, or lacks a column that it needs. */
bool ry_file_row_gold(const struct ry_file_row *at, struct ry_json_value *gold);

/* Opens a JSON object with the row's id, line and gold, and `kind`. The caller closes it. */
void ry_file_row_start_finding(const struct ry_file_row *at, const char *kind,
                               struct ry_buffer *out);

#endif
