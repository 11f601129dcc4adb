#include "rollout-manager/jobs/database.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void ry_database_fail(struct ry_database *database, enum ry_code code, const struct ry_error *error)
{
    if (database->code)
        return;
    database->code = code;
    database->failure = *error;
}

/* An errno, or 0. SQLite hides it: what it cannot open to write, it tries to open to read. */
static int why_unwritable(const char *path)
{
    char copy[PATH_MAX];

    if (access(path, R_OK | W_OK) != 0 && errno != ENOENT)
        return errno;
    snprintf(copy, sizeof copy, "%s", path);
    return access(dirname(copy), W_OK) == 0 ? 0 : errno;
}

static int system_cause(const struct ry_database *database, int code)
{
    bool may_lack_access =
        code == SQLITE_CANTOPEN || code == SQLITE_READONLY || code == SQLITE_IOERR;
    int cause = may_lack_access ? why_unwritable(database->path) : 0;

    if (!cause && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN))
        return sqlite3_system_errno(database->connection);
    return cause;
}

static void fail(struct ry_database *database)
{
    int code = sqlite3_errcode(database->connection);
    int cause = system_cause(database, code);
    struct ry_error error;

    if (code == SQLITE_BUSY)
        ry_fail(&error, "another process is using %s", database->path);
    else
        ry_fail(&error, "cannot use %s: %s", database->path,
                cause ? strerror(cause) : sqlite3_errmsg(database->connection));
    ry_database_fail(database, code == SQLITE_BUSY ? RY_FAILED_PRECONDITION : RY_INTERNAL, &error);
}

void ry_database_script(struct ry_database *database, const char *sql)
{
    if (!database->code && sqlite3_exec(database->connection, sql, NULL, NULL, NULL) != SQLITE_OK)
        fail(database);
}

/* With this VFS a process locks the file against all others, while its own connections share it.
 * That also spares the log its shared memory, which network file systems lack. */
static void open_connection(struct ry_database *database, const char *path, int flags)
{
    *database = (struct ry_database){.path = path};
    if (sqlite3_open_v2(path, &database->connection,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | flags,
                        "unix-excl") != SQLITE_OK)
        fail(database);
    ry_database_script(database, "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -512");
}

void ry_database_open(struct ry_database *database, const char *path, bool may_create,
                      bool has_readers)
{
    open_connection(database, path, may_create ? SQLITE_OPEN_CREATE : 0);
    if (!has_readers)
        ry_database_script(database, "PRAGMA locking_mode = EXCLUSIVE");
    /* Debian's SQLite would write zeros over every row that is deleted. */
    ry_database_script(database, "PRAGMA secure_delete = OFF");
    /* The limit is twice the size at which the log is emptied, so it only undoes a large write. */
    ry_database_script(database, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                                 "PRAGMA journal_size_limit = 8388608; BEGIN IMMEDIATE; COMMIT");
}

/* SQLITE_OPEN_READONLY would take locks of its own, and with them undo the process's. */
void ry_database_open_reader(struct ry_database *database, const char *path)
{
    open_connection(database, path, 0);
    ry_database_script(database, "PRAGMA query_only = ON");
    if (!database->code)
        sqlite3_db_config(database->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
}

static sqlite3_stmt *prepare(struct ry_database *database, const char *sql)
{
    size_t slot = 0;

    while (slot + 1 < RY_CACHED_STATEMENTS && database->cache[slot].sql &&
           database->cache[slot].sql != sql)
        slot++;
    sqlite3_stmt **statement = &database->cache[slot].statement;

    if (database->cache[slot].sql == sql)
        return *statement;
    sqlite3_finalize(*statement);
    if (sqlite3_prepare_v2(database->connection, sql, -1, statement, NULL) != SQLITE_OK)
        fail(database);
    database->cache[slot].sql = *statement ? sql : NULL;
    return *statement;
}

sqlite3_stmt *ry_database_run(struct ry_database *database, const char *sql, const char *types, ...)
{
    sqlite3_stmt *statement = database->code ? NULL : prepare(database, sql);
    va_list arguments;

    if (!statement)
        return NULL;
    va_start(arguments, types);
    for (int i = 0; types[i]; i++) {
        if (types[i] == 'i') {
            sqlite3_bind_int64(statement, i + 1, va_arg(arguments, int64_t));
        } else if (types[i] == 'd') {
            sqlite3_bind_double(statement, i + 1, va_arg(arguments, double));
        } else {
            struct ry_str text = va_arg(arguments, struct ry_str);

            sqlite3_bind_text64(statement, i + 1, text.data, text.size, SQLITE_STATIC, SQLITE_UTF8);
        }
    }
    va_end(arguments);
    return ry_database_next(database, statement);
}

sqlite3_stmt *ry_database_next(struct ry_database *database, sqlite3_stmt *statement)
{
    int result = sqlite3_step(statement);

    if (result == SQLITE_ROW)
        return statement;
    if (result != SQLITE_DONE)
        fail(database);
    sqlite3_reset(statement);
    return NULL;
}

int64_t ry_database_number(sqlite3_stmt *row)
{
    int64_t number = row ? sqlite3_column_int64(row, 0) : 0;

    sqlite3_reset(row);
    return number;
}

struct ry_str ry_column_text(sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);

    return text ? (struct ry_str){text, (size_t)sqlite3_column_bytes(row, column)} : RY_STR("");
}

void ry_database_roll_back(struct ry_database *database)
{
    database->code = RY_OK;
    if (!sqlite3_get_autocommit(database->connection))
        ry_database_script(database, "ROLLBACK");
}

void ry_database_close(struct ry_database *database)
{
    for (size_t slot = 0; slot < RY_CACHED_STATEMENTS; slot++)
        sqlite3_finalize(database->cache[slot].statement);
    sqlite3_close(database->connection);
}
