/* code_run.h: the body of SandboxFusion's POST /run_code. A score routes checks it and makes it the
 * gold of one row; the row's scorer reads it again, and gives the whole reply as its extras. */
#ifndef RY_SCORING_TRAINER_URLS_CODE_RUN_H
#define RY_SCORING_TRAINER_URLS_CODE_RUN_H

#include "common/base/arena.h"
#include "common/base/error.h"

#define RY_CODE_RUN_SCORER "/run_code"

enum { RY_MOST_RUN_FILES = 256 };

struct ry_run_file {
    struct ry_str path;
    struct ry_str bytes;
};

/* Paths are relative, and have no empty part, "." or "..". */
struct ry_code_run {
    struct ry_str code;
    struct ry_str input;
    double compile_seconds;
    double run_seconds;
    double memory_bytes; /* 0 for as much as is allowed. */
    struct ry_run_file *files;
    size_t file_count;
    struct ry_str *fetched_paths;
    struct ry_str *fetched_names; /* As the caller wrote them. */
    size_t fetched_count;
};

/* The run borrows from `body` and `arena`. */
bool ry_code_run_read(struct ry_str body, struct ry_arena *arena, struct ry_code_run *run,
                      struct ry_error *error);

#endif
