/* batch.h: a run of rows that are split apart but not yet parsed, so any thread can parse them. */
#ifndef RY_ROWS_BATCH_H
#define RY_ROWS_BATCH_H

#include "common/base/blob.h"
#include "common/base/encoding.h"
#include "common/rows/json_row.h"

enum { RY_MAX_ROW_MIB = 64, RY_MAX_ROW_SIZE = RY_MAX_ROW_MIB * 1024 * 1024 };

#define RY_NOT_UTF8 "the row is not UTF-8; " RY_ENCODING_ADVICE

struct ry_record {
    size_t start; /* A JSON object, in the batch's text. */
    size_t size;
    uint64_t line;       /* Where it starts in the file, from 1. */
    const char *problem; /* A static message, if the row is already known to be unreadable. */
};

/* Zero is an empty batch. It owns its memory, and is reused from read to read. */
struct ry_batch {
    struct ry_buffer text;
    struct ry_record *records;
    size_t count;
    size_t capacity;
    uint64_t first_index; /* The first record's number among all the rows, from 0. */
    const char *file; /* Borrowed: the name of the rows' file, if it is one of a set; or NULL. */
    struct ry_column_names names;
    struct ry_blob **shared; /* NULL, or for each record what ry_batch_add_split retained. */
};

/* A record past the size limit gets that as its problem. Sets `text.failed` when out of memory. */
void ry_batch_add(struct ry_batch *batch, struct ry_record record);

/* For a row that is the members of two JSON objects: copies `own`, and retains `shared`. Such a
 * batch can only be queued, and must have no other kind of row. Fails as ry_batch_add does. */
void ry_batch_add_split(struct ry_batch *batch, struct ry_str own, struct ry_blob *shared,
                        uint64_t line);

/* Adds such a row as one object, which can be read. `shared` may be empty. */
void ry_batch_add_joined(struct ry_batch *batch, struct ry_str own, struct ry_str shared,
                         struct ry_record record);

/* Appends "line N", after "FILE: " if the batch names one. */
void ry_batch_write_place(struct ry_buffer *out, const struct ry_batch *batch, size_t index);

/* As ry_row_from_json. Layouts must not outlive the batch's text. */
bool ry_batch_row(const struct ry_batch *batch, size_t index, struct ry_json_layouts *layouts,
                  struct ry_arena *arena, struct ry_row *row, struct ry_error *error);

void ry_batch_free(struct ry_batch *batch);

#endif
