#include "rollout-manager/jobs/job_file.h"

#include "common/service/settings.h"
#include "rollout-manager/jobs/database.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

static const struct {
    int64_t application;
    const char *name;
} KINDS[] = {
    [RY_GENERATION_JOB] = {0x52797264, "generation"}, /* "Ryrd" */
    [RY_SELFPLAY_JOB] = {0x52797370, "self-play"},    /* "Rysp" */
};

void ry_job_paths_init(struct ry_job_paths *paths, const char *directory)
{
    snprintf(paths->directory, sizeof paths->directory, "%s", directory);

    /* SQLite would read a path that starts with "file:" as a URI. */
    snprintf(paths->file, sizeof paths->file, "%s%s/" RY_JOURNAL_FILE,
             ry_str_has_at(ry_str_of(directory), 0, "file:") ? "./" : "", directory);
}

static void create(struct ry_database *database, const struct ry_job_format *format)
{
    char start[128];

    snprintf(start, sizeof start,
             "BEGIN; PRAGMA application_id = %" PRId64 "; PRAGMA user_version = %d",
             KINDS[format->kind].application, format->version);
    ry_database_script(database, start);
    ry_database_script(database, format->schema);
    ry_database_script(database, "COMMIT");
}

static bool check(struct ry_database *database, const struct ry_job_format *format,
                  struct ry_error *error)
{
    int64_t application =
        ry_database_number(ry_database_run(database, "PRAGMA application_id", ""));
    int64_t version = ry_database_number(ry_database_run(database, "PRAGMA user_version", ""));
    size_t kind = 0;

    while (kind < RY_COUNT(KINDS) && KINDS[kind].application != application)
        kind++;
    if (kind == RY_COUNT(KINDS))
        return ry_fail(error, "%s is not a job of Rollyard's", database->path);
    if (kind != format->kind)
        return ry_fail(error, "%s is a %s job, not a %s job; use another directory", database->path,
                       KINDS[kind].name, KINDS[format->kind].name);
    return version == format->version ||
           ry_fail(error, "%s has format version %" PRId64 ", from a newer Rollyard",
                   database->path, version);
}

/* An empty index would have the shards cut off, and the results replaced. */
static bool check_unused(const struct ry_job_paths *paths, struct ry_error *error)
{
    return !ry_directory_has(paths->directory, RY_SHARDS_FOLDER) ||
           ry_fail(error,
                   "%s is empty, but the job has shards; restore it, with any " RY_JOURNAL_FILE
                   "-wal, or use another directory",
                   paths->file);
}

void ry_job_file_open(struct ry_database *database, const struct ry_job_paths *paths,
                      const struct ry_job_format *format, bool may_create)
{
    struct ry_error error;

    ry_database_open(database, paths->file, may_create);
    bool is_empty =
        !ry_database_number(ry_database_run(database, "SELECT count(*) FROM sqlite_master", ""));

    if (!(is_empty ? check_unused(paths, &error) : check(database, format, &error)))
        ry_database_fail(database, RY_FAILED_PRECONDITION, &error);
    else if (is_empty)
        create(database, format);
}

bool ry_is_job_id(const char *text)
{
    return ry_is_plain_name(text) && *text != '.';
}

bool ry_discard_job_directory(const char *directory, struct ry_path *trash, struct ry_error *error)
{
    snprintf(trash->text, sizeof trash->text, "%s" RY_TRASH_SUFFIX, directory);
    return ry_remove_tree(trash->text, error) &&
           (rename(directory, trash->text) == 0 || errno == ENOENT ||
            ry_fail_errno(error, "cannot remove %s", directory));
}
