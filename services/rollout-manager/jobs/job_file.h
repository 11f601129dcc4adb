/* job_file.h: what every kind of job has on disk: a directory, which on a manager is named by its
 * id, and in it job.sqlite, which says what kind it is. */
#ifndef RY_MANAGER_JOBS_JOB_FILE_H
#define RY_MANAGER_JOBS_JOB_FILE_H

#include "common/os/files.h"

#define RY_JOURNAL_FILE "job.sqlite"
#define RY_SUMMARY_FILE "summary.json"
#define RY_SHARDS_FOLDER "shards"

struct ry_database;

enum {
    RY_GENERATION_APPLICATION = 0x52797264, /* "Ryrd" */
    RY_SELFPLAY_APPLICATION = 0x52797370,   /* "Rysp" */
};

struct ry_job_format {
    const char *name;    /* As in "a generation job". */
    int64_t application; /* SQLite's application_id. */
    int version;
    bool has_readers; /* As for ry_database_open. */
    const char *schema;
};

struct ry_job_paths {
    char directory[PATH_MAX];
    char file[PATH_MAX + sizeof RY_JOURNAL_FILE];
};

void ry_job_paths_init(struct ry_job_paths *paths, const char *directory);

/* As ry_database_open. A new file gets its tables, unless there are shards that it does not know;
 * a newer one, or one of another kind, fails. Returns the file's version, which may be older. */
int ry_job_file_open(struct ry_database *database, const struct ry_job_paths *paths,
                     const struct ry_job_format *format, bool may_create);

/* A plain name that does not start with a dot, so it is safe in a path and in a URL. */
bool ry_is_job_id(const char *text);

#endif
