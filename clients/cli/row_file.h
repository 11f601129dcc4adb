/* row_file.h: the files of rows that a command reads, and their flags. */
#ifndef RY_CLI_ROW_FILE_H
#define RY_CLI_ROW_FILE_H

#include "common/config/arguments.h"
#include "common/rows/reader.h"

/* Zero is empty. It borrows from the command line, and the free is due after a failure too. */
struct ry_row_file {
    struct ry_operand_list operands;
    struct ry_file_list list;
    struct ry_reader_config reader;
};

/* Reads a command line of files, their flags, and the command's `own_flags`. It may end
 * the process, as ry_read_command_line does. */
bool ry_row_file_read_arguments(const char *command, int count, char **arguments,
                                const struct ry_flag *own_flags, void (*print_help)(void),
                                struct ry_row_file *file, struct ry_error *error);

/* For a command that reads its own line: checks the operands and --encoding. */
bool ry_row_file_check_usage(const char *command, const char *operand_name,
                             const struct ry_row_file *file, struct ry_error *error);

/* Fails if writing to `path` would replace one of the files, or add to one of the directories. */
bool ry_row_file_check_apart(const struct ry_row_file *file, const char *flag, const char *path,
                             struct ry_error *error);

/* The same for -o, which fails too if its name promises another format. */
bool ry_row_file_check_output(const struct ry_row_file *file, const char *output,
                              struct ry_error *error);

/* Lists the directories, and opens the first file. The reader borrows `file`. NULL on failure. */
struct ry_reader *ry_row_file_open(struct ry_row_file *file, struct ry_error *error);

void ry_row_file_free(struct ry_row_file *file);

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

/* Opens a JSON object with the row's id, place and gold, and `kind`. The caller closes it. */
void ry_file_row_start_finding(const struct ry_file_row *at, const char *kind,
                               struct ry_buffer *out);

#endif
