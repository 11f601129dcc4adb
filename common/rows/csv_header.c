#include "common/rows/csv_header.h"

#include "common/base/arena.h"
#include "common/base/encoding.h"

#include <inttypes.h>

enum { SEARCHED_LINES = 20, CELL_GROWTH = 64 * 1024 };

struct cells {
    struct ry_arena arena;
    struct ry_column *columns;
    size_t count;
};

static int is_padding(unsigned char c)
{
    return c == ' ';
}

void ry_csv_parser_init(struct csv_parser *parser, char separator)
{
    csv_init(parser, 0);
    csv_set_delim(parser, (unsigned char)separator);
    csv_set_space_func(parser, is_padding);
    csv_set_blk_size(parser, CELL_GROWTH);
}

static void add_cell(void *data, size_t size, void *context)
{
    struct cells *cells = context;
    struct ry_column *columns =
        ry_arena_grow(&cells->arena, cells->columns, cells->count, sizeof *columns);

    if (!columns)
        return;
    columns[cells->count++] =
        (struct ry_column){.name = ry_arena_copy(&cells->arena, (struct ry_str){data, size})};
    cells->columns = columns;
}

enum finding { NO_HEADER, HEADER, NO_MEMORY };

static enum finding read_header(struct ry_str line, const struct ry_column_names *names,
                                struct ry_csv_header *header, struct ry_error *error)
{
    struct csv_parser parser;
    struct cells cells = {0};

    ry_csv_parser_init(&parser, header->separator);
    bool is_parsed = csv_parse(&parser, line.data, line.size, add_cell, NULL, &cells) == line.size;

    csv_fini(&parser, add_cell, NULL, &cells);
    csv_free(&parser);
    enum finding finding =
        ry_columns_choose(names, cells.columns, cells.count, header->chosen, error) ? HEADER
                                                                                    : NO_HEADER;

    if (!is_parsed || cells.arena.failed)
        finding = NO_MEMORY;
    header->column_count = cells.count;
    header->hash = RY_HASH_SEED;
    for (size_t i = 0; i < cells.count; i++)
        header->hash = ry_hash_text(header->hash, cells.columns[i].name);
    ry_arena_free(&cells.arena);
    return finding;
}

/* Of the lines that are no header, the message is about the one that came nearest. */
static size_t likeness(const struct ry_csv_header *header)
{
    size_t known = 0;

    for (size_t field = 0; field < RY_FIELD_COUNT; field++)
        known += header->chosen[field] != RY_NOT_FOUND;
    return 1 + 2 * known + (header->column_count > 1);
}

static bool is_in_line(char c)
{
    return c != '\n' && c != '\r';
}

bool ry_csv_find_header(struct ry_str text, const struct ry_column_names *names,
                        struct ry_csv_header *header, struct ry_error *error)
{
    size_t nearest = 0;
    size_t searched = 0;

    ry_fail(error, "there is no header line");
    header->line = 1;
    header->needs = names->needs;
    for (size_t start = 0; start < text.size && searched < SEARCHED_LINES; header->line++) {
        header->end = ry_str_skip(text, start, is_in_line);
        struct ry_str line = ry_str_slice(text, start, header->end);
        bool is_blank = ry_str_trim(line).size == 0;

        /* The last line may be cut within a character. */
        if (header->end < text.size && !ry_is_utf8(line))
            return ry_fail(error, "line %" PRIu64 " is not UTF-8; " RY_ENCODING_ADVICE,
                           header->line);
        for (const char *separator = ",\t;|"; *separator && !is_blank; separator++) {
            struct ry_error problem;

            header->separator = *separator;
            enum finding finding = read_header(line, names, header, &problem);

            if (finding != NO_HEADER)
                return finding == HEADER || ry_fail(error, "out of memory");
            if (likeness(header) > nearest) {
                nearest = likeness(header);
                ry_fail(error, "line %" PRIu64 ", read as a CSV header: %s", header->line,
                        problem.message);
            }
        }
        searched += !is_blank;
        start = header->end + (ry_str_has_at(text, header->end, "\r\n") ? 2 : 1);
    }
    return false;
}
