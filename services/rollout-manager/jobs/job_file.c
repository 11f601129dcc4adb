#include "rollout-manager/jobs/job_file.h"

#include "common/service/settings.h"
#include "rollout-manager/jobs/database.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

/* Every kind's application_id starts with "Ry". */
enum { APPLICATION_PREFIX = 0x5279 };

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
             format->application, format->version);
    ry_database_script(database, start);
    ry_database_script(database, format->schema);
    ry_database_script(database, "COMMIT");
}

/* For a message only, so a kind need not be here. */
static const char *name_of(int64_t application)
{
    if (application == RY_GENERATION_APPLICATION)
        return "generation";
    return application == RY_SELFPLAY_APPLICATION ? "self-play" : "different";
}

static bool check(struct ry_database *database, const struct ry_job_format *format, int version,
                  struct ry_error *error)
{
    int64_t application =
        ry_database_number(ry_database_run(database, "PRAGMA application_id", ""));

    if (application >> 16 != APPLICATION_PREFIX || version < 1)
        return ry_fail(error, "%s is not a job of Rollyard's", database->path);
    if (application != format->application)
        return ry_fail(error, "%s is a %s job, not a %s job; use another directory", database->path,
                       name_of(application), format->name);
    return version <= format->version ||
           ry_fail(error, "%s has format version %d, from a newer Rollyard", database->path,
                   version);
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

int ry_job_file_open(struct ry_database *database, const struct ry_job_paths *paths,
                     const struct ry_job_format *format, bool may_create)
{
    struct ry_error error;

    ry_database_open(database, paths->file, may_create, format->has_readers);
    bool is_empty =
        !ry_database_number(ry_database_run(database, "SELECT count(*) FROM sqlite_master", ""));
    int version = (int)ry_database_number(ry_database_run(database, "PRAGMA user_version", ""));

    if (!(is_empty ? check_unused(paths, &error) : check(database, format, version, &error)))
        ry_database_fail(database, RY_FAILED_PRECONDITION, &error);
    else if (is_empty)
        create(database, format);
    return is_empty ? format->version : version;
}

bool ry_is_job_id(const char *text)
{
    return ry_is_plain_name(text) && *text != '.';
}
