#include "rollout-manager/jobs/shards.h"

#include "rollout-manager/jobs/job_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { WRITE_SIZE = 256 * 1024 };

struct ry_path ry_shard_path(const struct ry_shards *shards, int64_t shard)
{
    struct ry_path path;

    snprintf(path.text, sizeof path.text, "%s/" RY_SHARDS_FOLDER "/%06" PRId64 ".%s",
             shards->directory, shard, shards->extension);
    return path;
}

struct ry_path ry_shard_folder(const struct ry_shards *shards)
{
    return ry_path_in(shards->directory, RY_SHARDS_FOLDER);
}

int64_t ry_shard_checksum(struct ry_str record)
{
    return (int64_t)crc32_z(0, (const Bytef *)record.data, record.size);
}

void ry_shards_init(struct ry_shards *shards, const char *directory, const char *extension,
                    int64_t shard)
{
    *shards = (struct ry_shards){directory,           extension,         .writer = -1,
                                 .last.shard = shard, .is_synced = true, .reader = -1};
}

static bool create(struct ry_shards *shards, struct ry_error *error)
{
    struct ry_path path = ry_shard_path(shards, shards->last.shard);
    struct ry_path folder = ry_shard_folder(shards);

    if (!ry_make_directories(folder.text, error))
        return false;
    shards->writer = open(path.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (shards->writer < 0)
        return ry_fail_errno(error, "cannot write %s", path.text);
    ry_sync_directory(folder.text);
    ry_sync_directory(shards->directory);
    return true;
}

static bool flush(struct ry_shards *shards, struct ry_error *error)
{
    if (shards->unwritten.failed)
        return ry_fail(error, "out of memory");
    if (shards->writer < 0 && !create(shards, error))
        return false;
    if (!ry_write_whole(shards->writer, ry_buffer_text(&shards->unwritten)))
        return ry_fail_errno(error, "cannot write %s",
                             ry_shard_path(shards, shards->last.shard).text);
    shards->unwritten.size = 0;
    return true;
}

bool ry_shards_append(struct ry_shards *shards, struct ry_str record, struct ry_error *error)
{
    shards->last.start += shards->last.size;
    shards->last.size = (int64_t)record.size;
    shards->last.checksum = ry_shard_checksum(record);
    shards->is_synced = false;
    ry_buffer_append(&shards->unwritten, record);
    return shards->unwritten.size < WRITE_SIZE || flush(shards, error);
}

bool ry_shards_sync(struct ry_shards *shards, struct ry_error *error)
{
    if (shards->is_synced)
        return true;
    if (!flush(shards, error))
        return false;
    shards->is_synced = fdatasync(shards->writer) == 0;
    return shards->is_synced ||
           ry_fail_errno(error, "cannot write %s", ry_shard_path(shards, shards->last.shard).text);
}

enum ry_record_state ry_shards_read(struct ry_shards *shards, struct ry_place place,
                                    struct ry_buffer *out, struct ry_error *error)
{
    size_t size = (size_t)place.size;
    char *end = ry_buffer_reserve(out, size);

    if (shards->reader < 0 || shards->read_shard != place.shard) {
        ry_shards_close_reader(shards);
        shards->reader = open(ry_shard_path(shards, place.shard).text, O_RDONLY | O_CLOEXEC);
        shards->read_shard = place.shard;
    }
    ssize_t got = end && shards->reader >= 0 ? pread(shards->reader, end, size, place.start) : -1;

    if (got < 0 && (!end || errno != ENOENT)) {
        ry_fail_errno(error, "cannot read %s", ry_shard_path(shards, place.shard).text);
        return RY_RECORD_UNREADABLE;
    }
    if (got < 0) {
        ry_fail(error, "%s is missing", ry_shard_path(shards, place.shard).text);
        return RY_RECORD_DAMAGED;
    }
    if (got != place.size || ry_shard_checksum((struct ry_str){end, size}) != place.checksum) {
        ry_fail(error, "%s is damaged at byte %" PRId64 "", ry_shard_path(shards, place.shard).text,
                place.start);
        return RY_RECORD_DAMAGED;
    }
    out->size += size;
    return RY_RECORD_READ;
}

void ry_shards_cut(const struct ry_shards *shards, int64_t shard, int64_t size)
{
    struct ry_path path = ry_shard_path(shards, shard);
    struct stat file;

    /* A tail that stays does no harm, as nothing points into it. */
    if (size == 0)
        unlink(path.text);
    else if (stat(path.text, &file) == 0 && file.st_size > size && truncate(path.text, size) != 0)
        return;
}

void ry_shards_close_reader(struct ry_shards *shards)
{
    if (shards->reader >= 0)
        close(shards->reader);
    shards->reader = -1;
}

void ry_shards_close(struct ry_shards *shards)
{
    if (shards->writer >= 0)
        close(shards->writer);
    ry_shards_close_reader(shards);
    ry_buffer_free(&shards->unwritten);
    shards->writer = -1;
}
