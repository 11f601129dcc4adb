#include "common/rows/json_split.h"

#include "common/base/scan.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

static void add_line(struct ry_json_splitter *splitter, struct ry_batch *batch, size_t start,
                     size_t end)
{
    struct ry_str text = ry_str_slice(ry_buffer_text(&batch->text), 0, end);
    struct ry_record record = {.line = splitter->line};

    /* Files joined with cat keep their marks, and DOS tools end a file with Ctrl-Z. */
    if (ry_str_has_at(text, start, BYTE_ORDER_MARK))
        start += strlen(BYTE_ORDER_MARK);
    if (ry_str_skip_any(text, start, " \t\r\f\v\x1A") == end)
        return;
    record.start = start;
    record.size = end - start;
    ry_batch_add(batch, record);
}

size_t ry_split_json_lines(struct ry_json_splitter *splitter, struct ry_batch *batch, bool is_last)
{
    struct ry_str text = ry_buffer_text(&batch->text);

    for (size_t start = 0; start < text.size;) {
        const char *newline = memchr(text.data + start, splitter->newline, text.size - start);
        size_t end = newline ? (size_t)(newline - text.data) : text.size;

        if (!newline && !is_last && !splitter->skipping_line &&
            end - start <= RY_MAX_ROW_SIZE + strlen(BYTE_ORDER_MARK))
            return start;
        if (!splitter->skipping_line)
            add_line(splitter, batch, start, end);
        splitter->skipping_line = !newline;
        splitter->line += newline != NULL;
        start = end + 1;
    }
    return text.size;
}

/* After a string that runs over the end of its line, quotes mean nothing. The next row is then
 * taken to start at a line that opens an object, indented no deeper than the broken one. */
static size_t end_of_broken_value(struct ry_str text, size_t start, size_t from)
{
    size_t indent = start - ry_str_line_start(text, start);

    for (size_t at = from; (at = ry_str_find(text, at, "\n")) != RY_NOT_FOUND; at++) {
        size_t first = ry_str_skip_any(text, at + 1, " \t");

        if (first - at - 1 <= indent && ry_is_one_of(ry_str_at(text, first), "{]"))
            return at;
    }
    return RY_NOT_FOUND;
}

/* Counts brackets and no more: the row's parser finds and names any other fault. */
static size_t end_of_value(struct ry_str text, size_t start)
{
    size_t depth = 0;
    char previous = '\0';

    for (size_t at = start; at < text.size; at++) {
        char c = text.data[at];
        /* Where no value is due, a brace means that this row lacks its closing one. */
        bool opens_next_row = c == '{' && depth == 1 && text.data[start] == '{' && previous != ':';
        bool ends_bare_value = depth == 0 && at > start && ry_is_one_of(c, ",]\n");

        if (c == '"') {
            struct ry_str rest = ry_str_from(text, at + 1);
            size_t size = ry_scanner()->string_end(rest);

            if (memchr(rest.data, '\n', ry_min(size, rest.size)))
                return end_of_broken_value(text, start, at);
            if (size == RY_NOT_FOUND)
                break;
            at += size + 1;
        } else if (opens_next_row || ends_bare_value) {
            return at;
        } else if (c == '{' || c == '[') {
            depth++;
        } else if ((c == '}' || c == ']') && depth > 0) {
            if (--depth == 0)
                return at + 1;
        }
        if (!ry_is_space(c))
            previous = c;
    }
    return RY_NOT_FOUND;
}

static uint64_t count_lines(struct ry_str text, char newline)
{
    uint64_t lines = 0;

    for (const char *found; (found = memchr(text.data, newline, text.size)); lines++)
        text = ry_str_from(text, (size_t)(found - text.data) + 1);
    return lines;
}

size_t ry_split_json_values(struct ry_json_splitter *splitter, struct ry_batch *batch, bool is_last)
{
    struct ry_str text = ry_buffer_text(&batch->text);

    for (size_t at = 0; at < text.size;) {
        char c = text.data[at];
        size_t end = at + 1;

        if (c == (splitter->in_array ? ']' : '[')) {
            splitter->in_array = !splitter->in_array;
        } else if (!ry_is_space(c) && c != ',' && c != '\x1A') {
            end = end_of_value(text, at);
            if (end == RY_NOT_FOUND && !is_last) {
                /* Keep the indentation, which recovery from a broken row relies on. */
                while (ry_is_one_of(ry_str_at(text, at - 1), " \t"))
                    at--;
                return at;
            }
            if (end == RY_NOT_FOUND) {
                end = text.size;
                splitter->in_array = false; /* This row's error already says so. */
            }
            ry_batch_add(batch, (struct ry_record){at, end - at, splitter->line, NULL});
        }
        splitter->line += count_lines(ry_str_slice(text, at, end), splitter->newline);
        at = end;
    }
    if (is_last && splitter->in_array) {
        splitter->in_array = false;
        ry_batch_add(batch, (struct ry_record){.line = splitter->line,
                                               .problem = "the file ends before its array does"});
    }
    return text.size;
}
