#include "rollout-manager/selfplay/store/zarr.h"

#include "common/base/buffer.h"
#include "common/os/files.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

/* Planes and policies are mostly zeros, which the fastest level packs well enough. */
enum { LEVEL = 1 };

struct ry_zarr_array {
    struct ry_zarr_layout layout;
    char directory[PATH_MAX];
    int row_dimensions;
    size_t row_size;
    size_t chunk_size;
    uint64_t rows;
    uint64_t chunks; /* Written. */
    z_stream stream;
    Bytef *chunk;
    Bytef *packed;
    size_t packed_capacity;
};

struct path {
    char text[PATH_MAX + 32];
};

static struct path chunk_path(const struct ry_zarr_array *array, uint64_t chunk)
{
    struct path path;

    snprintf(path.text, sizeof path.text, "%s/%" PRIu64 "%.*s", array->directory, chunk,
             2 * array->row_dimensions, ".0.0.0");
    return path;
}

static bool save(const char *directory, const char *name, struct ry_str text,
                 struct ry_error *error)
{
    struct path path;

    snprintf(path.text, sizeof path.text, "%s/%s", directory, name);
    return ry_write_behind(path.text, 0, text, error) && ry_sync_file(path.text, error);
}

struct ry_zarr_array *ry_zarr_open(const char *group, const struct ry_zarr_layout *layout,
                                   struct ry_error *error)
{
    struct ry_zarr_array *array = ry_allocate(sizeof *array, error);

    if (!array)
        return NULL;
    array->layout = *layout;
    snprintf(array->directory, sizeof array->directory, "%s/%s", group, layout->name);
    array->row_size = layout->item_size;
    while (array->row_dimensions < RY_MOST_ROW_DIMENSIONS &&
           layout->row_shape[array->row_dimensions])
        array->row_size *= layout->row_shape[array->row_dimensions++];
    array->chunk_size = array->row_size * layout->chunk_rows;
    array->packed_capacity = compressBound(array->chunk_size);
    if ((deflateInit(&array->stream, LEVEL) == Z_OK || ry_fail(error, "out of memory")) &&
        (array->chunk = ry_allocate(array->chunk_size, error)) &&
        (array->packed = ry_allocate(array->packed_capacity, error)) &&
        ry_make_directories(array->directory, error))
        return array;
    ry_zarr_close(array);
    return NULL;
}

/* The format wants the last chunk at full size too. */
static bool write_chunk(struct ry_zarr_array *array, struct ry_error *error)
{
    z_stream *stream = &array->stream;
    struct path path = chunk_path(array, array->chunks++);

    deflateReset(stream);
    stream->next_in = array->chunk;
    stream->avail_in = (uInt)array->chunk_size;
    stream->next_out = array->packed;
    stream->avail_out = (uInt)array->packed_capacity;
    if (deflate(stream, Z_FINISH) != Z_STREAM_END)
        return ry_fail(error, "cannot compress %s", path.text);
    memset(array->chunk, 0, array->chunk_size);
    return ry_write_behind(path.text, 0,
                           (struct ry_str){(const char *)array->packed, stream->total_out}, error);
}

void *ry_zarr_add_row(struct ry_zarr_array *array, struct ry_error *error)
{
    size_t row = array->rows % array->layout.chunk_rows;

    if (row == 0 && array->rows && !write_chunk(array, error))
        return NULL;
    array->rows++;
    return array->chunk + row * array->row_size;
}

static void write_shape(struct ry_buffer *out, const struct ry_zarr_array *array, const char *key,
                        uint64_t rows)
{
    ry_buffer_format(out, "\"%s\": [%" PRIu64, key, rows);
    for (int i = 0; i < array->row_dimensions; i++)
        ry_buffer_format(out, ", %u", array->layout.row_shape[i]);
    ry_buffer_append(out, RY_STR("], "));
}

static bool save_description(const struct ry_zarr_array *array, struct ry_error *error)
{
    const struct ry_zarr_layout *layout = &array->layout;
    struct ry_buffer text = {0};

    ry_buffer_append(&text, RY_STR("{\"zarr_format\": 2, "));
    write_shape(&text, array, "shape", array->rows);
    write_shape(&text, array, "chunks", layout->chunk_rows);
    ry_buffer_format(&text,
                     "\"dtype\": \"<%c%u\", \"order\": \"C\", \"fill_value\": 0, "
                     "\"filters\": null, \"compressor\": {\"id\": \"zlib\", \"level\": %d}}\n",
                     layout->kind, layout->item_size, LEVEL);
    bool is_saved = text.failed ? ry_fail(error, "out of memory")
                                : save(array->directory, ".zarray", ry_buffer_text(&text), error);

    ry_buffer_free(&text);
    return is_saved;
}

bool ry_zarr_finish(struct ry_zarr_array *array, struct ry_error *error)
{
    if ((array->rows && !write_chunk(array, error)) || !save_description(array, error))
        return false;
    for (uint64_t chunk = 0; chunk < array->chunks; chunk++)
        if (!ry_sync_file(chunk_path(array, chunk).text, error))
            return false;
    ry_sync_directory(array->directory);
    return true;
}

void ry_zarr_close(struct ry_zarr_array *array)
{
    if (!array)
        return;
    deflateEnd(&array->stream);
    free(array->chunk);
    free(array->packed);
    free(array);
}

bool ry_zarr_finish_group(const char *group, struct ry_str attributes, struct ry_error *error)
{
    if (!save(group, ".zattrs", attributes, error) ||
        !save(group, ".zgroup", RY_STR("{\"zarr_format\": 2}\n"), error))
        return false;
    ry_sync_directory(group);
    return true;
}
