#include "clients/cli/row_file.h"

#include "clients/cli/cli.h"
#include "clients/cli/output_name.h"
#include "clients/cli/progress.h"
#include "common/json/json_write.h"
#include "common/os/files.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_OWN_FLAGS = 32 };

static const struct column_flag {
    const char *name;
    enum ry_field field;
    const char *meaning;
} column_flags[] = {
    {"--response-column", RY_FIELD_RESPONSE, "the column to grade"},
    {"--gold-column", RY_FIELD_GOLD, "the column with the right answer"},
    {"--id-column", RY_FIELD_ID, "the column to echo as the id"},
    {"--group-column", RY_FIELD_GROUP, "the column that samples of one prompt share, for pass@k"},
    {"--scorer-column", RY_FIELD_SCORER, "the column that names a row's scorer"},
    {"--data-source-column", RY_FIELD_DATA_SOURCE,
     "the column that the scorers routed and verl go by"},
    {"--prompt-column", RY_FIELD_PROMPT, "the column with what the model was asked"},
    {"--extra-info-column", RY_FIELD_EXTRA_INFO, "the column with more for a scorer to read"},
    {"--options-column", RY_FIELD_OPTIONS, "the column with a row's own options, or none"},
};

static bool read_format(const char *text, enum ry_row_format *format, struct ry_error *error)
{
    static const struct {
        const char *name;
        enum ry_row_format format;
    } formats[] = {
        {"jsonl", RY_FORMAT_JSON_LINES},
        {"json", RY_FORMAT_JSON},
        {"csv", RY_FORMAT_CSV},
        {"tsv", RY_FORMAT_CSV},
    };

    for (size_t i = 0; text && i < RY_COUNT(formats); i++) {
        if (ry_str_equal_nocase(ry_str_of(text), ry_str_of(formats[i].name))) {
            *format = formats[i].format;
            return true;
        }
    }
    return !text || ry_fail(error, "--format must be jsonl, json, csv or tsv, not \"%s\"", text);
}

static bool check_encoding(const char *encoding, struct ry_error *error)
{
    if (!encoding)
        return true;
    if (!*encoding) /* iconv would take the locale's. */
        return ry_fail(error, "--encoding needs a name, such as gbk or cp1252");
    struct ry_decoder *trial = ry_decoder_open(encoding, error);
    bool is_known = trial != NULL;

    ry_decoder_close(trial);
    return is_known;
}

bool ry_row_file_check_usage(const char *command, const char *operand_name,
                             const struct ry_row_file *file, struct ry_error *error)
{
    const struct ry_operand_list *operands = &file->operands;

    for (size_t i = 0; i < operands->count; i++)
        if (operands->count > 1 && operands->items[i][0] == '-' && operands->items[i][1])
            return ry_fail(error, "unknown flag %s", operands->items[i]);
    if (!operands->count)
        return ry_fail(error, "%s needs %s: files, a directory, or - for standard input", command,
                       operand_name);
    return check_encoding(file->reader.encoding, error);
}

bool ry_row_file_read_arguments(const char *command, int count, char **arguments,
                                const struct ry_flag *own_flags, void (*print_help)(void),
                                struct ry_row_file *file, struct ry_error *error)
{
    const char *format = NULL;
    struct ry_flag flags[MOST_OWN_FLAGS + RY_COUNT(column_flags) + 4] = {0};
    size_t used = 0;

    for (; own_flags[used].name; used++) {
        assert(used < MOST_OWN_FLAGS);
        flags[used] = own_flags[used];
    }
    flags[used++] = (struct ry_flag){"FILE", .operands = &file->operands};
    flags[used++] = (struct ry_flag){"--format", .value = &format};
    flags[used++] = (struct ry_flag){"--encoding", .value = &file->reader.encoding};
    for (size_t i = 0; i < RY_COUNT(column_flags); i++)
        flags[used++] = (struct ry_flag){column_flags[i].name,
                                         .value = &file->reader.names.of[column_flags[i].field]};
    ry_read_command_line(command, count, arguments, flags, print_help);
    return ry_row_file_check_usage(command, "a FILE", file, error) &&
           read_format(format, &file->reader.format, error);
}

bool ry_row_file_check_apart(const struct ry_row_file *file, const char *flag, const char *path,
                             struct ry_error *error)
{
    for (size_t i = 0; i < file->operands.count; i++) {
        const char *input = file->operands.items[i];

        if (ry_is_same_file(input, path))
            return ry_fail(error, "%s is the input file, whose rows would be lost", flag);
        if (strcmp(input, "-") != 0 &&
            ry_is_within(input, strcmp(path, "-") == 0 ? "/proc/self/fd/1" : path))
            return ry_fail(error,
                           "%s is in the directory %s, where it would be taken for input; write "
                           "it elsewhere",
                           flag, input);
    }
    return true;
}

bool ry_row_file_check_output(const struct ry_row_file *file, const char *output,
                              struct ry_error *error)
{
    return ry_row_file_check_apart(file, "the output", output, error) &&
           ry_check_output_name("-o", output, error);
}

struct ry_reader *ry_row_file_open(struct ry_row_file *file, struct ry_error *error)
{
    for (size_t i = 0; i < file->operands.count; i++)
        if (!ry_file_list_add(&file->list, file->operands.items[i], error))
            return NULL;
    return ry_reader_open_list(&file->list, &file->reader, error);
}

void ry_row_file_free(struct ry_row_file *file)
{
    free(file->operands.items);
    ry_file_list_free(&file->list);
}

void ry_row_file_print_flags(bool only_for_golds)
{
    puts("The files (a dot in a column's NAME reaches into an object):\n"
         "  --format NAME              jsonl, json, csv or tsv (default: told from the content)\n"
         "  --encoding NAME            such as gbk or cp1252, if it is not UTF-8 and has no BOM");
    for (size_t i = 0; i < RY_COUNT(column_flags); i++) {
        const struct column_flag *flag = &column_flags[i];

        if (!only_for_golds || flag->field == RY_FIELD_GOLD || flag->field == RY_FIELD_ID)
            printf("  %s NAME%*s%s\n", flag->name, 22 - (int)strlen(flag->name), "", flag->meaning);
    }
    putchar('\n');
}

static bool visit_batch(const struct ry_batch *batch, ry_row_visitor *visit, void *context,
                        struct ry_error *error)
{
    struct ry_arena arena = {0};
    struct ry_json_layouts layouts = {0};
    bool goes_on = true;

    for (size_t i = 0; goes_on && i < batch->count; i++) {
        struct ry_file_row at = {batch, i, batch->records[i].line, .arena = &arena};
        struct ry_error problem;

        if (!ry_batch_row(batch, i, &layouts, &arena, &at.row, &problem))
            at.problem = problem.message;
        goes_on = visit(context, &at, error) && (!arena.failed || ry_fail(error, "out of memory"));
        ry_arena_reset(&arena);
    }
    ry_arena_free(&arena);
    return goes_on;
}

bool ry_row_file_walk(struct ry_reader *reader, bool shows_progress, ry_row_visitor *visit,
                      void *context, struct ry_error *error)
{
    struct ry_batch batch = {0};
    struct ry_progress progress = {0};
    bool is_well = true;

    ry_progress_start(&progress, shows_progress);
    while (is_well && (is_well = ry_reader_next(reader, &batch, error)) && batch.count) {
        is_well = visit_batch(&batch, visit, context, error);
        ry_progress_update(&progress, batch.first_index + batch.count, ry_reader_progress(reader));
    }
    ry_progress_finish(&progress);
    ry_batch_free(&batch);
    return is_well;
}

bool ry_file_row_gold(const struct ry_file_row *at, struct ry_json_value *gold)
{
    const struct ry_record *record = &at->batch->records[at->index];
    struct ry_str json =
        ry_str_slice(ry_buffer_text(&at->batch->text), record->start, record->start + record->size);
    struct ry_json_value fields[RY_FIELD_COUNT];
    struct ry_error ignored;
    bool is_whole = ry_fields_from_json(json, &at->batch->names, at->arena, fields, &ignored);

    *gold = fields[RY_FIELD_GOLD];
    return is_whole && !record->problem;
}

void ry_file_row_start_finding(const struct ry_file_row *at, const char *kind,
                               struct ry_buffer *out)
{
    struct ry_json_value gold;

    ry_file_row_gold(at, &gold);
    ry_result_write_start(out, at->row.id, at->batch->first_index + at->index);
    if (at->batch->file)
        ry_json_put_text(out, "file", at->batch->file);
    ry_json_put_integer(out, "line", (int64_t)at->line);
    ry_json_put_text(out, "kind", kind);
    ry_json_key(out, "ground_truth");
    ry_json_write_value(out, gold.type == RY_JSON_NULL ? RY_STR("null") : gold.text);
}
