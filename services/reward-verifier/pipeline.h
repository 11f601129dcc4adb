/* pipeline.h: scores a whole file on several threads, with the results in input order.
 *
 * Every thread does all three steps for a batch (read, score, deliver), so the text stays in one
 * core's cache, and memory is a batch for each thread however long the file is. */
#ifndef RY_VERIFIER_PIPELINE_H
#define RY_VERIFIER_PIPELINE_H

#include "common/rows/reader.h"
#include "reward-verifier/verifier.h"

struct ry_scored_row {
    enum ry_status status;
    double reward;
    uint64_t group;    /* A hash of the group's name; 0 for none. */
    const char *error; /* For RY_ERROR: the line and the cause. */
};

/* Borrowed for the length of the call. */
struct ry_scored_batch {
    struct ry_str json_lines;
    const struct ry_scored_row *rows;
    size_t count;
    double progress; /* As ry_reader_progress. */
};

struct ry_pipeline {
    struct ry_reader *reader;
    struct ry_verifier_config verifier;
    unsigned threads; /* Counting the caller's. */

    /* Called for one batch at a time, in order, on any of the threads. False stops the run. */
    bool (*deliver)(void *context, const struct ry_scored_batch *batch, struct ry_error *error);
    void *context;
};

/* Rows that cannot be scored are results, not failures. Where the input fails, the rows before the
 * fault are delivered first. */
bool ry_pipeline_run(const struct ry_pipeline *pipeline, struct ry_error *error);

#endif
