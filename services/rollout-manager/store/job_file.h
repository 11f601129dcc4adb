/* job_file.h: job.sqlite, which every kind of job has, and which says what kind it is. */
#ifndef RY_MANAGER_STORE_JOB_FILE_H
#define RY_MANAGER_STORE_JOB_FILE_H

#include <limits.h>
#include <stdbool.h>

#define RY_JOURNAL_FILE "job.sqlite"
#define RY_SUMMARY_FILE "summary.json"
#define RY_RUBBISH_SUFFIX "~deleted" /* Of a job's directory while it is being removed. */

struct ry_database;

enum ry_job_kind { RY_GENERATION_JOB, RY_SELFPLAY_JOB };

struct ry_job_format {
    enum ry_job_kind kind;
    int version;
    const char *schema;
};

struct ry_job_paths {
    char directory[PATH_MAX];
    char file[PATH_MAX + sizeof RY_JOURNAL_FILE];
};

void ry_job_paths_init(struct ry_job_paths *paths, const char *directory);

/* As ry_database_open. A new file gets its tables; one of another kind or version fails. */
void ry_job_file_open(struct ry_database *database, const struct ry_job_paths *paths,
                      const struct ry_job_format *format, bool may_create);

#endif
