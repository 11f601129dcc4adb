#include "clients/cli/cluster/rollout/upload.h"

#include "clients/cli/cluster/rollout/job.h"
#include "clients/cli/cluster/rollout/prompt_rows.h"
#include "clients/cli/progress.h"
#include "common/json/json_dump.h"
#include "common/json/json_read.h"
#include "common/json/json_write.h"

#include <inttypes.h>
#include <unistd.h>

enum { PIECE_SIZE = 16 * 1024 * 1024 };

struct upload {
    const struct ry_rollout_command *command;
    struct ry_remote_job *job;
    struct ry_prompt_rows rows;
    struct ry_buffer unsent; /* A row on each line. */
    bool has_read_all;
    size_t piece_size; /* It shrinks to what the manager takes. */
    uint64_t sent;
    struct ry_buffer body;
};

/* The start of `unsent`. */
struct piece {
    size_t size;
    uint64_t count;
    bool is_last;
};

static bool read_row(struct upload *upload, struct ry_error *error)
{
    if (!ry_prompt_rows_next(&upload->rows, error))
        return false;
    upload->has_read_all = !upload->rows.json.size;
    if (!upload->has_read_all) {
        ry_buffer_append(&upload->unsent, ry_buffer_text(&upload->rows.json));
        ry_buffer_append_char(&upload->unsent, '\n');
    }
    return !upload->unsent.failed || ry_fail(error, "out of memory");
}

/* A repeated submission must have the rows that the first had, whatever their size. */
static bool is_repeat(const struct upload *upload)
{
    return !upload->sent && upload->job->is_known;
}

static bool has_room(const struct upload *upload, const struct piece *piece, size_t size)
{
    uint64_t first_piece = upload->job->first_piece;

    if (is_repeat(upload))
        return !first_piece || piece->count < first_piece;
    return !piece->count || size <= upload->piece_size;
}

static bool cut_piece(struct upload *upload, struct piece *piece, struct ry_error *error)
{
    for (*piece = (struct piece){0};; piece->count++) {
        if (piece->size == upload->unsent.size && !upload->has_read_all && !read_row(upload, error))
            return false;
        piece->is_last = piece->size == upload->unsent.size;
        if (piece->is_last)
            return true;
        size_t size = ry_str_find(ry_buffer_text(&upload->unsent), piece->size, "\n") + 1;

        if (!has_room(upload, piece, size))
            return true;
        piece->size = size;
    }
}

static void write_settings(struct upload *upload)
{
    const struct ry_rollout_settings *settings = &upload->command->settings;
    json_t *json = json_copy(settings->json);

    upload->body.failed |=
        json_object_set_new(json, "id", json_string(upload->job->id)) != 0 ||
        (upload->job->first_piece && json_object_set_new(json, "has_more", json_true()) != 0) ||
        (upload->job->first_piece && settings->groups &&
         json_object_set_new(json, "steps", json_integer((json_int_t)settings->first_step)) != 0);
    ry_json_dump(&upload->body, json, JSON_EMBED);
    json_decref(json);
}

static void write_body(struct upload *upload, const struct piece *piece)
{
    struct ry_buffer *body = &upload->body;
    struct ry_str rows = {upload->unsent.data, piece->size};

    body->size = 0;
    ry_buffer_append_char(body, '{');
    if (upload->sent)
        ry_json_put_integer(body, "offset", (int64_t)upload->sent);
    else
        write_settings(upload);
    ry_json_open(body, "prompts", '[');
    for (size_t at = 0, end; at < rows.size; at = end + 1) {
        end = ry_str_find(rows, at, "\n");
        ry_buffer_append(body, at ? RY_STR(",") : RY_STR(""));
        ry_buffer_append(body, ry_str_slice(rows, at, end));
    }
    ry_buffer_append(body, RY_STR("]}"));
}

static uint64_t prompts_at_manager(const struct upload *upload)
{
    return (uint64_t)ry_number_at(upload->job->status, "prompts");
}

static enum ry_code refuse_count(const struct upload *upload, struct ry_error *error)
{
    return ry_refuse(error, RY_ALREADY_EXISTS,
                     "the job was begun with other inputs: it has %" PRIu64 " prompts",
                     prompts_at_manager(upload));
}

static enum ry_code send_piece(struct upload *upload, const struct piece *piece,
                               struct ry_error *error)
{
    struct ry_remote_job *job = upload->job;

    if (!upload->sent && !job->is_known)
        job->first_piece = piece->is_last ? 0 : piece->count;
    write_body(upload, piece);
    if (!upload->sent)
        return ry_remote_job_submit(job, &upload->body, error);
    if (job->has_all_pieces && upload->sent + piece->count > prompts_at_manager(upload))
        return refuse_count(upload, error);
    return ry_remote_job_post(job, "/prompts", &upload->body, error);
}

static enum ry_code send_next(struct upload *upload, struct ry_error *error)
{
    struct piece piece;

    if (!cut_piece(upload, &piece, error))
        return RY_INTERNAL;
    enum ry_code code = send_piece(upload, &piece, error);

    if (code == RY_RESOURCE_EXHAUSTED && piece.count > 1 && !is_repeat(upload)) {
        upload->piece_size = piece.size / 2;
        return RY_OK;
    }
    if (code == RY_RESOURCE_EXHAUSTED) {
        struct ry_error cause = *error;

        return ry_refuse(error, code,
                         "the manager does not take prompt %" PRIu64
                         ", counted from 0: %s; raise its --max-body",
                         upload->sent + piece.count - 1, cause.message);
    }
    if (code)
        return code;
    upload->sent += piece.count;
    upload->unsent.size -= piece.size;
    memmove(upload->unsent.data, upload->unsent.data + piece.size, upload->unsent.size);
    return RY_OK;
}

static enum ry_code send_all(struct upload *upload, struct ry_error *error)
{
    struct ry_progress progress;
    enum ry_code code = RY_OK;

    ry_progress_start(&progress, isatty(STDERR_FILENO));
    while (!code && (!upload->has_read_all || upload->unsent.size)) {
        code = send_next(upload, error);
        ry_progress_update(&progress, upload->sent, ry_reader_progress(upload->rows.reader));
    }
    ry_progress_finish(&progress);
    return code;
}

static enum ry_code release(struct upload *upload, struct ry_error *error)
{
    const struct ry_rollout_settings *settings = &upload->command->settings;
    struct ry_remote_job *job = upload->job;

    if (upload->sent != prompts_at_manager(upload))
        return refuse_count(upload, error);
    job->has_all_pieces = true;
    if (!ry_remote_job_save(job, error))
        return RY_INTERNAL;
    enum ry_code code =
        ry_remote_job_resume(job, "retry_errors", upload->command->retries_errors, error);

    if (code || !settings->groups || settings->steps == settings->first_step)
        return code;
    upload->body.size = 0;
    ry_buffer_format(&upload->body, "{\"steps\": %zu}", settings->steps);

    /* After a refusal, the same directory will do for fewer steps. */
    return ry_remote_job_post(job, "/steps", &upload->body, error) ? RY_FAILED_PRECONDITION : RY_OK;
}

enum ry_code ry_upload_rollout(struct ry_remote_job *job, struct ry_error *error)
{
    struct upload upload = {ry_rollout_command_of(job->command), job, .piece_size = PIECE_SIZE};
    enum ry_code code = ry_rollout_open_prompts(upload.command, &upload.rows.reader, error);

    if (!code)
        code = send_all(&upload, error);
    if (!code && job->first_piece)
        code = release(&upload, error);
    else if (!code && job->is_known)
        code = ry_remote_job_resume(job, "retry_errors", upload.command->retries_errors, error);
    ry_prompt_rows_close(&upload.rows);
    ry_buffer_free(&upload.unsent);
    ry_buffer_free(&upload.body);
    return code;
}
