#include "common/rows/reader.h"

#include "common/os/input.h"
#include "common/rows/csv_split.h"
#include "common/rows/json_split.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    DEFAULT_BATCH_SIZE = 384 * 1024, /* Stays in a core's L2 cache until it is scored. */
    DEFAULT_SAMPLE_SIZE = 64 * 1024,
};

struct kept_batch {
    struct kept_batch *next;
    struct ry_batch batch;
};

struct ry_reader {
    struct ry_input *input;
    struct ry_reader_config config;
    struct ry_buffer pending; /* Read, but in no batch yet. */
    struct ry_json_splitter json;
    struct ry_csv_splitter *csv;
    struct kept_batch *first_kept;
    struct kept_batch *last_kept;
    uint64_t rows;
    bool finished;
};

static enum ry_row_format detect_format(struct ry_str sample)
{
    size_t first = ry_str_skip(sample, 0, ry_is_space);
    size_t second = ry_str_skip(sample, first + 1, ry_is_space);
    char opener = ry_str_at(sample, first);

    if (opener == '[' && ry_is_one_of(ry_str_at(sample, second), "{]"))
        return RY_FORMAT_JSON;
    if (opener == '{' && ry_str_at(sample, second) == '"' &&
        ry_str_line_start(sample, second) > first)
        return RY_FORMAT_JSON; /* Indented objects, as jq prints them. */
    return opener == '{' || first == sample.size ? RY_FORMAT_JSON_LINES : RY_FORMAT_CSV;
}

static bool may_be_json_array(struct ry_str sample)
{
    struct ry_str text = ry_str_trim(sample);
    size_t bracket = ry_str_find(text, 0, "\n[");

    return (ry_str_at(text, 0) == '[' && ry_str_ends_with(text, "]")) ||
           (bracket != RY_NOT_FOUND && detect_format(ry_str_from(text, bracket)) == RY_FORMAT_JSON);
}

static bool start_csv(struct ry_reader *reader, struct ry_error *error)
{
    struct ry_str sample = ry_buffer_text(&reader->pending);
    struct ry_csv_header header;
    struct ry_error problem;

    if (!ry_csv_find_header(sample, &reader->config.names, &header, &problem))
        return ry_fail(error, "%s: %s", ry_input_name(reader->input), problem.message);
    reader->pending.size -= header.end;
    memmove(reader->pending.data, reader->pending.data + header.end, reader->pending.size);
    /* Its records use the canonical names. */
    reader->config.names = (struct ry_column_names){.needs = header.needs};
    reader->csv = ry_csv_splitter_new(&header);
    return reader->csv || ry_fail(error, "out of memory");
}

static bool start(struct ry_reader *reader, struct ry_error *error)
{
    if (!ry_input_read(reader->input, &reader->pending, reader->config.sample_size, error))
        return false;
    struct ry_str sample = ry_buffer_text(&reader->pending);
    bool is_detected = reader->config.format == RY_FORMAT_DETECT;
    bool has_only_cr = ry_str_find(sample, 0, "\n") == RY_NOT_FOUND &&
                       ry_str_find(sample, 0, "}\r") < sample.size - 2;

    /* No row starts so, and the message about its columns would not show why. */
    if (sample.size >= 2 && !sample.data[0] != !sample.data[1])
        return ry_fail(error,
                       "%s: line 1 has NUL bytes, as UTF-16 has; save the file as UTF-8, or name "
                       "its encoding, as in --encoding utf-16le",
                       ry_input_name(reader->input));
    reader->json = (struct ry_json_splitter){.line = 1, .newline = has_only_cr ? '\r' : '\n'};
    if (is_detected)
        reader->config.format = detect_format(sample);
    if (reader->config.format != RY_FORMAT_CSV || start_csv(reader, error))
        return true;
    /* Without a header, it may be JSON whose first row is damaged, or has a line before it. */
    if (is_detected && may_be_json_array(sample))
        reader->config.format = RY_FORMAT_JSON;
    else if (is_detected && ry_str_find(sample, 0, "\n{\"") != RY_NOT_FOUND)
        reader->config.format = RY_FORMAT_JSON_LINES;
    return reader->config.format != RY_FORMAT_CSV;
}

struct ry_reader *ry_reader_open(const char *path, const struct ry_reader_config *config,
                                 struct ry_error *error)
{
    struct ry_reader *reader = ry_allocate(sizeof *reader, error);

    if (!reader)
        return NULL;
    reader->config = *config;
    if (!config->batch_size)
        reader->config.batch_size = DEFAULT_BATCH_SIZE;
    if (!config->sample_size)
        reader->config.sample_size = DEFAULT_SAMPLE_SIZE;
    reader->input = ry_input_open(path, config->encoding, error);
    if (!reader->input || !start(reader, error)) {
        ry_reader_close(reader);
        return NULL;
    }
    return reader;
}

static bool read_csv(struct ry_reader *reader, struct ry_batch *batch, struct ry_error *error)
{
    struct ry_error problem;

    if (!ry_input_read(reader->input, &reader->pending, reader->config.batch_size, error))
        return false;
    reader->finished = ry_input_ended(reader->input);
    if (!ry_split_csv(reader->csv, ry_buffer_text(&reader->pending), reader->finished, batch,
                      &problem))
        return ry_fail(error, "%s: %s", ry_input_name(reader->input), problem.message);
    reader->pending.size = 0;
    return true;
}

static bool read_json(struct ry_reader *reader, struct ry_batch *batch, struct ry_error *error)
{
    size_t carried = reader->pending.size;

    /* Doubling the read for an unfinished row keeps the rescanning linear. */
    size_t size = ry_max(reader->config.batch_size, ry_min(carried, RY_MAX_ROW_SIZE / 8));

    if (reader->config.format == RY_FORMAT_JSON && carried > RY_MAX_ROW_SIZE)
        return ry_fail(error, "%s: line %" PRIu64 ": the row is larger than the limit of %d MiB",
                       ry_input_name(reader->input), reader->json.line, RY_MAX_ROW_MIB);
    ry_buffer_append(&batch->text, ry_buffer_text(&reader->pending));
    if (!ry_input_read(reader->input, &batch->text, size, error))
        return false;
    reader->finished = ry_input_ended(reader->input);
    size_t used = reader->config.format == RY_FORMAT_JSON
                      ? ry_split_json_values(&reader->json, batch, reader->finished)
                      : ry_split_json_lines(&reader->json, batch, reader->finished);

    reader->pending.size = 0;
    ry_buffer_append(&reader->pending, ry_str_from(ry_buffer_text(&batch->text), used));
    return true;
}

static bool read_batch(struct ry_reader *reader, struct ry_batch *batch, struct ry_error *error)
{
    batch->count = 0;
    batch->first_index = reader->rows;
    batch->names = reader->config.names;
    while (batch->count == 0 && !reader->finished) {
        batch->text.size = 0;
        if (!(reader->csv ? read_csv(reader, batch, error) : read_json(reader, batch, error)))
            return false;
        if (batch->text.failed || reader->pending.failed)
            return ry_fail(error, "out of memory while reading %s", ry_input_name(reader->input));
    }
    reader->rows += batch->count;
    return reader->rows || ry_fail(error, "%s has no rows", ry_input_name(reader->input));
}

const struct ry_batch *ry_reader_look_ahead(struct ry_reader *reader, struct ry_error *error)
{
    struct kept_batch *kept = ry_allocate(sizeof *kept, error);

    if (!kept)
        return NULL;
    *(reader->first_kept ? &reader->last_kept->next : &reader->first_kept) = kept;
    reader->last_kept = kept;
    return read_batch(reader, &kept->batch, error) ? &kept->batch : NULL;
}

static struct ry_batch take_kept(struct ry_reader *reader)
{
    struct kept_batch *kept = reader->first_kept;
    struct ry_batch batch = kept->batch;

    reader->first_kept = kept->next;
    free(kept);
    return batch;
}

bool ry_reader_next(struct ry_reader *reader, struct ry_batch *batch, struct ry_error *error)
{
    if (!reader->first_kept)
        return read_batch(reader, batch, error);
    ry_batch_free(batch);
    *batch = take_kept(reader);
    return true;
}

double ry_reader_progress(const struct ry_reader *reader)
{
    return ry_input_progress(reader->input);
}

void ry_reader_close(struct ry_reader *reader)
{
    if (!reader)
        return;
    while (reader->first_kept) {
        struct ry_batch unread = take_kept(reader);

        ry_batch_free(&unread);
    }
    ry_csv_splitter_free(reader->csv);
    ry_buffer_free(&reader->pending);
    ry_input_close(reader->input);
    free(reader);
}
