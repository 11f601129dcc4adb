/* scratch.h: a run's private folder. A program can make only plain files and folders in it. */
#ifndef RY_SANDBOX_SCRATCH_H
#define RY_SANDBOX_SCRATCH_H

#include "reward-verifier/sandbox/sandbox.h"

#include <sys/stat.h>

struct ry_disk_use {
    uint64_t bytes;
    size_t entries;
};

/* What a program may add to the job's own files. */
enum { RY_SCRATCH_BYTES = 64 << 20, RY_SCRATCH_ENTRIES = 1024 };

/* Fails for a path, given or to be fetched, that would leave the folder. */
bool ry_scratch_check_paths(const struct ry_sandbox_job *job, struct ry_error *error);

/* Makes the folder, with the job's files in it. */
bool ry_scratch_make(const char *scratch, const struct ry_sandbox_job *job, struct ry_error *error);

void ry_disk_use_add(struct ry_disk_use *use, const struct stat *file);

/* It stops counting above `most_entries`, and a folder that is too deep counts as that. */
struct ry_disk_use ry_scratch_measure(const char *scratch, size_t most_entries);

/* After the program has ended. */
bool ry_scratch_fetch(const char *scratch, const struct ry_sandbox_job *job, struct ry_arena *arena,
                      struct ry_sandbox_outcome *outcome, struct ry_error *error);

bool ry_scratch_remove(const char *scratch, struct ry_error *error);

#endif
