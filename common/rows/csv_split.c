#include "common/rows/csv_split.h"

#include "common/base/encoding.h"
#include "common/json/json_write.h"

#include <inttypes.h>
#include <stdlib.h>

enum { LONGEST_COLUMN_NAME = 128 };

struct ry_csv_splitter {
    struct csv_parser parser;
    struct ry_csv_header header;
    struct ry_batch *batch; /* During a call. */
    uint64_t line;
    char last_byte;
    uint64_t foreign_line; /* Of the first row that is not UTF-8; 0 for none. */

    /* The row being read. */
    struct ry_buffer json;
    uint64_t first_line;
    size_t size;
    size_t cells;
    uint64_t hash;
    bool has_content;
    const char *problem;
};

static void write_cell(struct ry_buffer *json, const char *name, struct ry_str cell)
{
    ry_buffer_append_char(json, json->size ? ',' : '{');
    ry_json_write_string(json, ry_str_of(name));
    ry_buffer_append_char(json, ':');
    ry_json_write_string(json, cell);
}

/* The size of the point or space that sets off a group of three digits at `at`, or 0. */
static size_t group_mark_size(struct ry_str cell, size_t at)
{
    static const char *const marks[] = {".", " ", "'", "\u00A0", "\u202F"};

    for (size_t i = 0; i < RY_COUNT(marks); i++) {
        size_t digits = at + strlen(marks[i]);

        if (ry_str_has_at(cell, at, marks[i]) &&
            ry_str_skip(cell, digits, ry_is_digit) == digits + 3)
            return strlen(marks[i]);
    }
    return 0;
}

/* What a spreadsheet puts after a number: nothing, an exponent, a percent sign or a currency. */
static bool is_number_suffix(struct ry_str rest)
{
    if (ry_is_one_of(ry_str_at(rest, 0), "eE"))
        return ry_str_is_digits(ry_str_from(rest, ry_str_skip_any(rest, 1, "+-")));
    rest = ry_str_from(rest, ry_str_skip_any(rest, 0, " \xC2\xA0"));
    return !rest.size || ry_str_is(rest, "%") || ry_str_is(rest, "€");
}

/* Spreadsheets that separate with semicolons write 0.5 as 0,5, which is also a list of two, and
 * 1500 as 1.500, which is also a decimal. NULL for a cell that is neither. */
static const char *number_problem(struct ry_str cell)
{
    size_t start = ry_str_at(cell, 0) == '-';
    size_t lead_end = ry_str_skip(cell, start, ry_is_digit);
    size_t end = lead_end;
    bool may_be_grouped = end - start <= 3 && ry_str_at(cell, start) != '0';

    if (end == start)
        return NULL;
    for (size_t mark; may_be_grouped && (mark = group_mark_size(cell, end));)
        end += mark + 3;
    if (end > lead_end && cell.data[lead_end] == '.' && end == cell.size)
        return "the gold answer's point is ambiguous in a file separated by semicolons; write a "
               "decimal as $1.500$ and a thousand as 1000";
    size_t decimals_end = ry_str_skip(cell, end + 1, ry_is_digit);

    if (ry_str_at(cell, end) == ',' && decimals_end > end + 1 &&
        is_number_suffix(ry_str_from(cell, decimals_end)))
        return "the gold answer's comma is ambiguous in a file separated by semicolons; write a "
               "decimal as 1.5, a list as 1, 5 and a thousand as 1000";
    return NULL;
}

static void end_cell(void *data, size_t size, void *context)
{
    struct ry_csv_splitter *splitter = context;
    struct ry_str cell = {data, size};
    size_t column = splitter->cells++;
    bool is_blank = ry_str_skip_any(cell, 0, " \t\x1A") == size;

    if (!splitter->foreign_line && !ry_is_utf8(cell))
        splitter->foreign_line = splitter->first_line;
    splitter->has_content |= !is_blank;
    if (column == 0)
        splitter->hash = RY_HASH_SEED;
    splitter->hash = ry_hash_text(splitter->hash, ry_str_slice(cell, 0, LONGEST_COLUMN_NAME));
    if (column >= splitter->header.column_count && !is_blank)
        splitter->problem = "the row has more cells than the header; put a cell that holds the "
                            "separator in double quotes";
    for (enum ry_field field = 0; field < RY_FIELD_COUNT; field++) {
        if (splitter->header.chosen[field] != column ||
            (is_blank && !ry_field_is_needed(field, splitter->header.needs)))
            continue;
        write_cell(&splitter->json, ry_field_name(field), cell);
        if (field == RY_FIELD_GOLD && splitter->header.separator == ';' && !splitter->problem)
            splitter->problem = number_problem(ry_str_trim(cell));
    }
}

static void end_row(int terminator, void *context)
{
    struct ry_csv_splitter *splitter = context;
    struct ry_buffer *text = &splitter->batch->text;

    (void)terminator;
    for (enum ry_field field = 0; !splitter->problem && field < RY_FIELD_COUNT; field++)
        if (ry_field_is_needed(field, splitter->header.needs) &&
            splitter->cells <= splitter->header.chosen[field])
            splitter->problem = "the row has fewer cells than the header";
    /* Files joined with cat repeat their header. */
    if (splitter->has_content && splitter->hash != splitter->header.hash) {
        ry_buffer_append_char(&splitter->json, '}');
        ry_batch_add(splitter->batch, (struct ry_record){text->size, splitter->json.size,
                                                         splitter->first_line, splitter->problem});
        ry_buffer_append(text, ry_buffer_text(&splitter->json));
        text->failed |= splitter->json.failed;
    }
    splitter->json.size = splitter->size = splitter->cells = 0;
    splitter->has_content = false;
    splitter->problem = NULL;
}

struct ry_csv_splitter *ry_csv_splitter_new(const struct ry_csv_header *header)
{
    struct ry_csv_splitter *splitter = calloc(1, sizeof *splitter);

    if (!splitter)
        return NULL;
    splitter->header = *header;
    splitter->line = header->line;
    ry_csv_parser_init(&splitter->parser, header->separator);
    return splitter;
}

/* libcsv reports no positions, so it is fed a line at a time. */
static bool feed_line(struct ry_csv_splitter *splitter, struct ry_str line, struct ry_error *error)
{
    char last = line.data[line.size - 1];
    bool completes_crlf = line.size == 1 && last == '\n' && splitter->last_byte == '\r';

    if (splitter->size == 0)
        splitter->first_line = splitter->line;
    if (splitter->size > 0 || ry_str_trim(line).size > 0)
        splitter->size += line.size;
    if (splitter->size > RY_MAX_ROW_SIZE)
        return ry_fail(error,
                       "line %" PRIu64 ": the row is larger than the limit of %d MiB; is a "
                       "quote left open?",
                       splitter->first_line, RY_MAX_ROW_MIB);
    if (csv_parse(&splitter->parser, line.data, line.size, end_cell, end_row, splitter) !=
        line.size)
        return ry_fail(error, "line %" PRIu64 ": %s", splitter->line,
                       csv_strerror(csv_error(&splitter->parser)));
    splitter->line += (last == '\n' || last == '\r') && !completes_crlf;
    splitter->last_byte = last;
    return true;
}

static void finish(struct ry_csv_splitter *splitter)
{
    /* A line break ends any row that is not inside quotes. */
    csv_parse(&splitter->parser, "\n", 1, end_cell, end_row, splitter);
    csv_set_opts(&splitter->parser, CSV_STRICT | CSV_STRICT_FINI);
    if (csv_fini(&splitter->parser, end_cell, end_row, splitter) == 0)
        return;
    splitter->has_content = true;
    splitter->problem = "a quote in this row is never closed at the end of a cell, so the rest of "
                        "the file was not read";
    end_row(0, splitter);
}

bool ry_split_csv(struct ry_csv_splitter *splitter, struct ry_str text, bool is_last,
                  struct ry_batch *batch, struct ry_error *error)
{
    splitter->batch = batch;
    for (size_t start = 0, at = 0; at < text.size; at++) {
        if (text.data[at] != '\n' && text.data[at] != '\r' && at + 1 < text.size)
            continue;
        if (!feed_line(splitter, ry_str_slice(text, start, at + 1), error))
            return false;
        start = at + 1;
    }
    if (is_last)
        finish(splitter);
    return !splitter->foreign_line ||
           ry_fail(error, "line %" PRIu64 " is not UTF-8; " RY_ENCODING_ADVICE,
                   splitter->foreign_line);
}

void ry_csv_splitter_free(struct ry_csv_splitter *splitter)
{
    if (!splitter)
        return;
    csv_free(&splitter->parser);
    ry_buffer_free(&splitter->json);
    free(splitter);
}
