/* rows_of.h: the loop that the benchmark's aids share. */
#ifndef RY_BENCH_ROWS_OF_H
#define RY_BENCH_ROWS_OF_H

#include "common/rows/reader.h"

#include <stdio.h>

typedef void record_visitor(const struct ry_batch *batch, size_t index, struct ry_arena *arena,
                            void *context);

/* Returns an exit status. */
static inline int visit_rows_of(const char *path, record_visitor *visit, void *context)
{
    struct ry_error error;
    struct ry_batch batch = {0};
    struct ry_arena arena = {0};
    struct ry_reader *reader = ry_reader_open(path, &(struct ry_reader_config){0}, &error);
    bool is_reading = reader != NULL;

    while (is_reading && (is_reading = ry_reader_next(reader, &batch, &error)) && batch.count) {
        for (size_t i = 0; i < batch.count; i++) {
            visit(&batch, i, &arena, context);
            ry_arena_reset(&arena);
        }
    }
    if (!is_reading)
        fprintf(stderr, "%s\n", error.message);
    ry_reader_close(reader);
    ry_batch_free(&batch);
    ry_arena_free(&arena);
    return !is_reading;
}

#endif
