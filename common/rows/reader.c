#include "common/rows/reader.h"

#include "common/os/input.h"
#include "common/rows/csv_split.h"
#include "common/rows/json_split.h"
#include "common/rows/parquet.h"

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

/* The file that is being read. */
struct file {
    const char *name;
    struct ry_input *input; /* NULL for Parquet. */
    enum ry_row_format format;
    struct ry_column_names names;
    struct ry_buffer pending; /* Read, but in no batch yet. */
    struct ry_json_splitter json;
    struct ry_csv_splitter *csv;
    bool finished;
};

struct ry_reader {
    struct ry_reader_config config;
    const char *const *paths;
    size_t path_count;
    bool is_set;
    size_t opened;
    struct file file;
    struct ry_parquet *parquet; /* NULL until a file needs it. */
    struct kept_batch *first_kept;
    struct kept_batch *last_kept;
    uint64_t rows;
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

static bool start_csv(struct file *file, struct ry_error *error)
{
    struct ry_str sample = ry_buffer_text(&file->pending);
    struct ry_csv_header header;
    struct ry_error problem;

    if (!ry_csv_find_header(sample, &file->names, &header, &problem))
        return ry_fail(error, "%s: %s", file->name, problem.message);
    file->pending.size -= header.end;
    memmove(file->pending.data, file->pending.data + header.end, file->pending.size);
    /* Its records use the canonical names. */
    file->names = (struct ry_column_names){.needs = header.needs};
    file->csv = ry_csv_splitter_new(&header);
    return file->csv || ry_fail(error, "out of memory");
}

/* It writes a file of no bytes for a partition without rows. */
static bool is_from_spark(const char *path)
{
    return ry_str_has_at(ry_str_of(basename(path)), 0, "part-");
}

static bool start_text(struct ry_reader *reader, struct ry_error *error)
{
    struct file *file = &reader->file;

    if (!(file->input = ry_input_open(file->name, reader->config.encoding, error)))
        return false;
    file->name = ry_input_name(file->input);
    if (!ry_input_read(file->input, &file->pending, reader->config.sample_size, error))
        return false;
    struct ry_str sample = ry_buffer_text(&file->pending);
    bool is_detected = file->format == RY_FORMAT_DETECT;
    bool has_only_cr = ry_str_find(sample, 0, "\n") == RY_NOT_FOUND &&
                       ry_str_find(sample, 0, "}\r") < sample.size - 2;

    /* No row starts so, and the message about its columns would not show why. */
    if (sample.size >= 2 && !sample.data[0] != !sample.data[1])
        return ry_fail(error,
                       "%s: line 1 has NUL bytes, as UTF-16 has; save the file as UTF-8, or name "
                       "its encoding, as in --encoding utf-16le",
                       file->name);
    if (reader->is_set && !sample.size && !is_from_spark(file->name))
        return ry_fail(error, "%s is empty, as after a failed export; remove it if that is right",
                       file->name);
    file->json.newline = has_only_cr ? '\r' : '\n';
    if (is_detected || (reader->is_set && !sample.size)) /* An empty shard has no header. */
        file->format = detect_format(sample);
    if (file->format != RY_FORMAT_CSV || start_csv(file, error))
        return true;
    /* Without a header, it may be JSON whose first row is damaged, or has a line before it. */
    if (is_detected && may_be_json_array(sample))
        file->format = RY_FORMAT_JSON;
    else if (is_detected && ry_str_find(sample, 0, "\n{\"") != RY_NOT_FOUND)
        file->format = RY_FORMAT_JSON_LINES;
    return file->format != RY_FORMAT_CSV;
}

static bool start_parquet(struct ry_reader *reader, struct ry_error *error)
{
    struct file *file = &reader->file;

    if (reader->config.encoding && !reader->is_set)
        return ry_fail(error, "--encoding is for text files, and %s is Parquet", file->name);
    file->format = RY_FORMAT_JSON_LINES;
    return (reader->parquet || (reader->parquet = ry_parquet_start(&file->names, error))) &&
           ry_parquet_open(reader->parquet, file->name, reader->rows, error);
}

static void close_file(struct file *file)
{
    ry_csv_splitter_free(file->csv);
    ry_buffer_free(&file->pending);
    ry_input_close(file->input);
}

static bool open_next_file(struct ry_reader *reader, struct ry_error *error)
{
    close_file(&reader->file);
    reader->file = (struct file){.name = reader->paths[reader->opened++],
                                 .format = reader->config.format,
                                 .names = reader->config.names,
                                 .json = {.line = 1, .newline = '\n'}};
    return ry_parquet_can_read(reader->file.name) ? start_parquet(reader, error)
                                                  : start_text(reader, error);
}

struct ry_reader *ry_reader_open_list(const struct ry_file_list *files,
                                      const struct ry_reader_config *config, struct ry_error *error)
{
    struct ry_reader *reader = ry_allocate(sizeof *reader, error);

    if (!reader)
        return NULL;
    *reader = (struct ry_reader){*config, files->paths, files->count, .is_set = files->is_set};
    if (!config->batch_size)
        reader->config.batch_size = DEFAULT_BATCH_SIZE;
    if (!config->sample_size)
        reader->config.sample_size = DEFAULT_SAMPLE_SIZE;
    if (!open_next_file(reader, error)) {
        ry_reader_close(reader);
        return NULL;
    }
    return reader;
}

/* The list is not looked at again once its last file is open. */
struct ry_reader *ry_reader_open(const char *path, const struct ry_reader_config *config,
                                 struct ry_error *error)
{
    struct ry_reader *reader =
        ry_reader_open_list(&(struct ry_file_list){.paths = &path, .count = 1}, config, error);

    if (reader)
        reader->paths = NULL;
    return reader;
}

static bool read_text(struct ry_reader *reader, struct ry_buffer *out, size_t size,
                      struct ry_error *error)
{
    struct file *file = &reader->file;

    if (!(file->input ? ry_input_read(file->input, out, size, error)
                      : ry_parquet_read(reader->parquet, out, size, error)))
        return false;
    file->finished = file->input ? ry_input_ended(file->input) : ry_parquet_ended(reader->parquet);
    return true;
}

static bool read_csv(struct ry_reader *reader, struct ry_batch *batch, struct ry_error *error)
{
    struct file *file = &reader->file;
    struct ry_error problem;

    if (!read_text(reader, &file->pending, reader->config.batch_size, error))
        return false;
    if (!ry_split_csv(file->csv, ry_buffer_text(&file->pending), file->finished, batch, &problem))
        return ry_fail(error, "%s: %s", file->name, problem.message);
    file->pending.size = 0;
    return true;
}

static bool read_json(struct ry_reader *reader, struct ry_batch *batch, struct ry_error *error)
{
    struct file *file = &reader->file;
    size_t carried = file->pending.size;

    /* Doubling the read for an unfinished row keeps the rescanning linear. */
    size_t size = ry_max(reader->config.batch_size, ry_min(carried, RY_MAX_ROW_SIZE / 8));

    if (file->format == RY_FORMAT_JSON && carried > RY_MAX_ROW_SIZE)
        return ry_fail(error, "%s: line %" PRIu64 ": the row is larger than the limit of %d MiB",
                       file->name, file->json.line, RY_MAX_ROW_MIB);
    ry_buffer_append(&batch->text, ry_buffer_text(&file->pending));
    if (!read_text(reader, &batch->text, size, error))
        return false;
    size_t used = file->format == RY_FORMAT_JSON
                      ? ry_split_json_values(&file->json, batch, file->finished)
                      : ry_split_json_lines(&file->json, batch, file->finished);

    file->pending.size = 0;
    ry_buffer_append(&file->pending, ry_str_from(ry_buffer_text(&batch->text), used));
    return true;
}

static bool has_more(const struct ry_reader *reader)
{
    return !reader->file.finished || reader->opened < reader->path_count;
}

static bool read_batch(struct ry_reader *reader, struct ry_batch *batch, struct ry_error *error)
{
    struct file *file = &reader->file;

    batch->count = 0;
    batch->first_index = reader->rows;
    while (batch->count == 0 && has_more(reader)) {
        batch->text.size = 0;
        if ((file->finished && !open_next_file(reader, error)) ||
            !(file->csv ? read_csv(reader, batch, error) : read_json(reader, batch, error)))
            return false;
        if (batch->text.failed || file->pending.failed)
            return ry_fail(error, "out of memory while reading %s", file->name);
    }
    batch->names = file->names;
    batch->file = reader->is_set ? file->name : NULL;
    reader->rows += batch->count;
    if (!has_more(reader)) { /* A job may keep its reader for days. */
        ry_parquet_stop(reader->parquet);
        reader->parquet = NULL;
    }
    return reader->rows || ry_fail(error, "%s has no rows%s", file->name,
                                   reader->path_count > 1 ? ", nor has any other file" : "");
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
    double share = reader->file.input ? ry_input_progress(reader->file.input) : -1;

    if (reader->path_count == 1)
        return share;
    return ((double)(reader->opened - 1) + fmax(share, 0)) / (double)reader->path_count;
}

void ry_reader_close(struct ry_reader *reader)
{
    if (!reader)
        return;
    while (reader->first_kept) {
        struct ry_batch unread = take_kept(reader);

        ry_batch_free(&unread);
    }
    close_file(&reader->file);
    ry_parquet_stop(reader->parquet);
    free(reader);
}
