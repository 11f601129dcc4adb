/* database.h: SQLite with less ceremony. After a failure every statement is skipped, so a caller
 * checks once, at the end. One thread uses a database at a time. */
#ifndef RY_MANAGER_JOBS_DATABASE_H
#define RY_MANAGER_JOBS_DATABASE_H

#include "common/base/code.h"
#include "common/base/error.h"
#include "common/base/text.h"

#include <sqlite3.h>

enum { RY_CACHED_STATEMENTS = 96 };

struct ry_database {
    sqlite3 *connection;
    const char *path;
    struct {
        const char *sql;
        sqlite3_stmt *statement;
    } cache[RY_CACHED_STATEMENTS];
    enum ry_code code; /* Of the first failure. */
    struct ry_error failure;
};

/* Borrows `path`, and keeps other processes out until the close, which is due after a failure too.
 * Unless it `has_readers`, it keeps out this process's other connections as well. A commit is on
 * disk when it returns. */
void ry_database_open(struct ry_database *database, const char *path, bool may_create,
                      bool has_readers);

/* A connection that cannot write, beside the one that this process has open. Neither waits for the
 * other, and it sees only what is committed. */
void ry_database_open_reader(struct ry_database *database, const char *path);

/* Several statements, without parameters. */
void ry_database_script(struct ry_database *database, const char *sql);

/* `sql` must be static. `types` has a letter for each further argument: i for int64_t, d for
 * double, and s for struct ry_str, which is borrowed until the statement is done. Returns the
 * statement at its first row, or NULL if there is none. Whoever stops before the last row calls
 * sqlite3_reset. */
sqlite3_stmt *ry_database_run(struct ry_database *database, const char *sql, const char *types,
                              ...);

/* The same statement at its next row, or NULL. */
sqlite3_stmt *ry_database_next(struct ry_database *database, sqlite3_stmt *statement);

/* The first column of `row`, or 0 for NULL. It ends the statement. */
int64_t ry_database_number(sqlite3_stmt *row);

/* Valid until the next row. */
struct ry_str ry_column_text(sqlite3_stmt *row, int column);

/* Records a failure from elsewhere, unless there is one already. */
void ry_database_fail(struct ry_database *database, enum ry_code code,
                      const struct ry_error *error);

/* Forgets the failure, and undoes the open transaction, if any. */
void ry_database_roll_back(struct ry_database *database);

/* Discards what was not committed. */
void ry_database_close(struct ry_database *database);

#endif
