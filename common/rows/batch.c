#include "common/rows/batch.h"

#include <inttypes.h>
#include <stdlib.h>

static const char TOO_LARGE[] = "the row is larger than the limit of 64 MiB";

void ry_batch_add(struct ry_batch *batch, struct ry_record record)
{
    if (record.size > RY_MAX_ROW_SIZE) {
        record.problem = TOO_LARGE;
        record.size = 4096; /* Enough to find its id. */
    }
    if (batch->count == batch->capacity) {
        size_t capacity = ry_max(2 * batch->capacity, 16);
        struct ry_record *records = realloc(batch->records, capacity * sizeof *records);

        if (!records) {
            batch->text.failed = true;
            return;
        }
        batch->records = records;
        batch->capacity = capacity;
    }
    batch->records[batch->count++] = record;
}

void ry_batch_add_split(struct ry_batch *batch, struct ry_str own, struct ry_blob *shared,
                        uint64_t line)
{
    size_t room = ry_max(2 * batch->capacity, 16); /* Enough even if the records grow. */
    struct ry_blob **blobs = realloc(batch->shared, room * sizeof(struct ry_blob *));
    bool fits = own.size + shared->size <= RY_MAX_ROW_SIZE;
    size_t index = batch->count;

    if (!blobs) {
        batch->text.failed = true;
        return;
    }
    batch->shared = blobs;
    ry_batch_add_joined(batch, own, RY_STR(""),
                        (struct ry_record){.line = line, .problem = fits ? NULL : TOO_LARGE});
    if (batch->count > index)
        blobs[index] = fits ? ry_blob_retain(shared) : NULL;
}

void ry_batch_add_joined(struct ry_batch *batch, struct ry_str own, struct ry_str shared,
                         struct ry_record record)
{
    record.start = batch->text.size;
    if (own.size && shared.size > strlen("{}")) {
        ry_buffer_append(&batch->text, ry_str_slice(own, 0, own.size - 1));
        ry_buffer_append_char(&batch->text, ',');
        ry_buffer_append(&batch->text, ry_str_from(shared, 1));
    } else {
        ry_buffer_append(&batch->text, own);
    }
    record.size = batch->text.size - record.start;
    ry_batch_add(batch, record);
}

void ry_batch_write_place(struct ry_buffer *out, const struct ry_batch *batch, size_t index)
{
    if (batch->file) {
        ry_buffer_append_printable(out, ry_str_of(batch->file));
        ry_buffer_append(out, RY_STR(": "));
    }
    ry_buffer_format(out, "line %" PRIu64, batch->records[index].line);
}

bool ry_batch_row(const struct ry_batch *batch, size_t index, struct ry_json_layouts *layouts,
                  struct ry_arena *arena, struct ry_row *row, struct ry_error *error)
{
    const struct ry_record *record = &batch->records[index];
    struct ry_str json =
        ry_str_slice(ry_buffer_text(&batch->text), record->start, record->start + record->size);
    bool is_valid = ry_row_from_json(json, &batch->names, layouts, arena, row, error);

    row->record = json;
    if (record->problem)
        return ry_fail(error, "%s", record->problem);
    if (!ry_is_utf8(is_valid ? row->gold_json : json))
        return ry_fail(error, RY_NOT_UTF8);
    return is_valid;
}

void ry_batch_free(struct ry_batch *batch)
{
    for (size_t i = 0; batch->shared && i < batch->count; i++)
        ry_blob_release(batch->shared[i]);
    free(batch->shared);
    ry_buffer_free(&batch->text);
    free(batch->records);
    *batch = (struct ry_batch){0};
}
