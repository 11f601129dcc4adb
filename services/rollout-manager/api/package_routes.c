/* /v1/selfplay/ID/package: a job's results as one tar stream, since a Zarr store is many files. */
#include "common/os/tar.h"
#include "rollout-manager/api/manager.h"
#include "rollout-manager/api/requests.h"
#include "rollout-manager/selfplay/queue/queue.h"
#include "rollout-manager/selfplay/run/outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PIECE_SIZE = 256 * 1024 };

struct stream {
    struct ry_selfplay_results results;
    FTS *walk;
    bool is_walked;
    int file; /* -1 between files. */
    uint64_t size;
    uint64_t sent;
};

static struct ry_job_table *table_of(const struct ry_http_call *call)
{
    return ((const struct ry_served_jobs *)call->context)->table;
}

static enum ry_code start_walk(struct stream *stream, struct ry_error *error)
{
    const char *directory = stream->results.directory.text;
    struct ry_path paths[RY_MOST_OUTPUTS];
    char *roots[RY_MOST_OUTPUTS + 1] = {0};

    for (size_t i = 0, count = 0; i < RY_MOST_OUTPUTS; i++) {
        paths[i] = ry_path_in(directory, ry_selfplay_outputs[i]);
        if (i + 1 == RY_MOST_OUTPUTS || ry_directory_has(directory, ry_selfplay_outputs[i]))
            roots[count++] = paths[i].text;
    }
    stream->walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    return stream->walk || ry_fail_errno(error, "cannot read %s", directory) ? RY_OK : RY_INTERNAL;
}

/* As `respond`. The headers go first. */
static bool begin(struct ry_http_call *call)
{
    struct ry_error error;
    struct stream *stream = call->state = ry_allocate(sizeof *stream, &error);
    enum ry_code code = RY_INTERNAL;

    if (stream) {
        stream->file = -1;
        if (!(code = ry_selfplay_queue_results(table_of(call), ry_job_id_of(call).text,
                                               &stream->results, &error)))
            code = start_walk(stream, &error);
    }
    return code ? ry_refuse_with(call, code, &error)
                : !ry_http_reply(call, 200, "application/x-tar");
}

static bool start_file(struct stream *stream, struct ry_buffer *out, struct ry_error *error)
{
    const FTSENT *entry = fts_read(stream->walk);

    if (!entry) {
        stream->is_walked = true;
        return !errno || ry_fail_errno(error, "cannot read %s", stream->results.directory.text);
    }
    if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP)
        return true;
    if (entry->fts_info != FTS_F)
        return ry_fail(error, "%s is missing, or is not a plain file", entry->fts_path);
    if ((stream->file = open(entry->fts_path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC)) < 0)
        return ry_fail_errno(error, "cannot read %s", entry->fts_path);
    stream->size = (uint64_t)entry->fts_statp->st_size;
    stream->sent = 0;
    return ry_tar_write_header(out, entry->fts_path + strlen(stream->results.directory.text) + 1,
                               stream->size, (uint64_t)entry->fts_statp->st_mtime, error);
}

static bool send_piece(struct stream *stream, struct ry_buffer *out, struct ry_error *error)
{
    size_t wanted = ry_min(PIECE_SIZE, stream->size - stream->sent);
    char *room = ry_buffer_reserve(out, PIECE_SIZE);
    ssize_t size = room ? read(stream->file, room, wanted) : -1;

    if (size < 0 || (wanted && !size))
        return ry_fail(error, "a file of the results cannot be read to its end");
    out->size += (size_t)size;
    if ((stream->sent += (uint64_t)size) == stream->size) {
        ry_tar_write_padding(out, stream->size);
        close(stream->file);
        stream->file = -1;
    }
    return true;
}

static bool finish(struct ry_http_call *call, struct ry_error *error)
{
    const struct stream *stream = call->state;

    ry_tar_write_end(&call->reply);
    return ry_selfplay_results_stand(table_of(call), ry_job_id_of(call).text, &stream->results) ||
           ry_fail(error, "the job has changed");
}

static bool respond(struct ry_http_call *call)
{
    struct stream *stream = call->state;
    struct ry_error error;
    bool is_well = true;

    if (!stream)
        return begin(call);
    while (is_well && !stream->is_walked && call->reply.size < PIECE_SIZE)
        is_well = (stream->file < 0 ? start_file : send_piece)(stream, &call->reply, &error);
    if (is_well && (!stream->is_walked || finish(call, &error)))
        return stream->is_walked;

    /* The status has gone out, so the stream is cut off, which no client takes for the end. */
    RY_LOG(table_of(call)->log, RY_WARNING, "a job's results end early",
           ry_log_text("request_id", call->request_id), ry_log_text("reason", error.message));
    call->reply.failed = true;
    return true;
}

static void end(struct ry_http_call *call)
{
    struct stream *stream = call->state;

    if (stream->walk)
        fts_close(stream->walk);
    if (stream->file >= 0)
        close(stream->file);
    free(stream);
}

void ry_package_routes_add(struct ry_served_jobs *jobs)
{
    static const struct ry_http_route routes[] = {
        {"GET", "/v1/selfplay/*/package", .may_block = true, .respond = respond, .end = end},
        {0},
    };

    ry_http_server_add(jobs->manager->service->http, routes, jobs);
}
