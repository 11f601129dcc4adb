/* shards.h: the append-only files that hold a job's records. Nothing is ever added after a tail
 * that was left torn. One thread uses them at a time. */
#ifndef RY_MANAGER_JOBS_SHARDS_H
#define RY_MANAGER_JOBS_SHARDS_H

#include "common/base/buffer.h"
#include "common/os/files.h"

#include <sqlite3.h>

struct ry_place {
    int64_t shard;
    int64_t start;
    int64_t size;
    int64_t checksum; /* CRC-32. */
};

/* Reads shard, start, size and checksum. */
static inline struct ry_place ry_column_place(sqlite3_stmt *row, int first)
{
    return (struct ry_place){sqlite3_column_int64(row, first), sqlite3_column_int64(row, first + 1),
                             sqlite3_column_int64(row, first + 2),
                             sqlite3_column_int64(row, first + 3)};
}

struct ry_shards {
    const char *directory;
    const char *extension;
    int writer;           /* -1 before the first write. */
    struct ry_place last; /* Of the latest record, or just the shard's number. */
    struct ry_buffer unwritten;
    bool is_synced;
    int reader;
    int64_t read_shard;
};

/* Borrows the job's directory and the files' extension. Appended records will go to `shard`, whose
 * file is emptied if it exists. */
void ry_shards_init(struct ry_shards *shards, const char *directory, const char *extension,
                    int64_t shard);

struct ry_path ry_shard_path(const struct ry_shards *shards, int64_t shard);
struct ry_path ry_shard_folder(const struct ry_shards *shards);
int64_t ry_shard_checksum(struct ry_str record);

/* The record's place is then `last`. */
bool ry_shards_append(struct ry_shards *shards, struct ry_str record, struct ry_error *error);

/* What was appended is on disk when it returns. */
bool ry_shards_sync(struct ry_shards *shards, struct ry_error *error);

enum ry_record_state { RY_RECORD_READ, RY_RECORD_DAMAGED, RY_RECORD_UNREADABLE };

/* Appends a synced record to `out`, or sets the message. */
enum ry_record_state ry_shards_read(struct ry_shards *shards, struct ry_place place,
                                    struct ry_buffer *out, struct ry_error *error);

/* Cuts off whatever follows `size`. At 0 it removes the file. */
void ry_shards_cut(const struct ry_shards *shards, int64_t shard, int64_t size);

/* Closes the file that was last read. */
void ry_shards_close_reader(struct ry_shards *shards);

/* Discards what was not written. */
void ry_shards_close(struct ry_shards *shards);

#endif
