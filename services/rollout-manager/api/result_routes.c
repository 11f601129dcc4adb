/* /v1/rollouts/ID/...: a job's groups as they finish, its samples, and its summary. */
#include "common/base/clock.h"
#include "common/json/json_scan.h"
#include "rollout-manager/api/manager.h"
#include "rollout-manager/api/requests.h"
#include "rollout-manager/inference/dialects/reply_parser.h"
#include "rollout-manager/rollouts/rollouts.h"
#include "rollout-manager/rollouts/store/export.h"
#include "rollout-manager/rollouts/store/summary.h"

#include <stdlib.h>

#define JSON_LINES "application/x-ndjson"

/* A filter may pass over many groups, and that must not keep a shared thread for long. */
enum { PIECE_SIZE = 256 * 1024, READS_A_PIECE = 1024 };

/* A stream is woken by news. Without any, this often it sees whether its client is still there. */
static const double CHECK_PERIOD = 1;

struct stream {
    struct ry_http_call *call;
    struct ry_rollout_reader reader;
    struct ry_export export;
    enum ry_export_form form;
    uint64_t lines_left;
};

static void drop(void *call)
{
    ry_http_drop(call);
}

/* Leaves `number` as it is without that parameter. False after a refusal. */
static bool read_number(struct ry_http_call *call, const char *key, uint64_t *number)
{
    struct ry_str text = ry_http_parameter(call, key);

    if (!text.data)
        return true;
    *number = ry_json_count((struct ry_json_value){RY_JSON_NUMBER, text});
    return *number || ry_str_is(text, "0") ||
           !ry_http_refuse(call, 400, "%s must be a whole number from 0", key);
}

/* False after a refusal. */
static bool open_reader(struct ry_http_call *call, struct ry_rollout_reader *reader)
{
    struct ry_error error;

    ry_waiter_init(&reader->watch.waiter, ry_wake_call, call);
    reader->watch.drop = drop;
    reader->has_step = ry_http_parameter(call, "step").data != NULL;
    if (!read_number(call, "step", &reader->step) || !read_number(call, "from", &reader->next))
        return false;
    enum ry_code code = ry_rollout_reader_open(((struct ry_served_jobs *)call->context)->table,
                                               ry_job_id_of(call).text, reader, &error);

    if (reader->is_pruned)
        return !ry_http_refuse(call, 410, "%s", error.message);
    return !code || !ry_refuse_with(call, code, &error);
}

/* It borrows from the call. False after a refusal. */
static bool read_filter(struct ry_http_call *call, struct ry_sample_filter *filter)
{
    struct ry_str status = ry_http_parameter(call, "status");

    *filter = (struct ry_sample_filter){.has_status = status.data != NULL,
                                        .prompt_id = ry_http_parameter(call, "prompt_id"),
                                        .data_source = ry_http_parameter(call, "data_source")};
    while (filter->has_status && filter->status < RY_STATUS_COUNT &&
           !ry_str_is(status, ry_status_name(filter->status)))
        filter->status++;
    return filter->status < RY_STATUS_COUNT ||
           !ry_http_refuse(
               call, 400,
               "status must be correct, incorrect, partial, no_answer, undecided or error");
}

/* As `respond`. The headers go first. */
static bool begin(struct ry_http_call *call, enum ry_export_form form)
{
    struct ry_error error;
    struct ry_sample_filter filter;
    struct stream *stream = call->state = ry_allocate(sizeof *stream, &error);

    if (!stream)
        return ry_refuse_with(call, RY_INTERNAL, &error);
    *stream = (struct stream){.call = call, .form = form, .lines_left = UINT64_MAX};
    struct ry_rollout_reader *reader = &stream->reader;

    reader->purpose = form == RY_EXPORT_GROUPS ? RY_TO_TAKE_GROUPS : RY_TO_LOOK;
    if (!read_filter(call, &filter) || !read_number(call, "limit", &stream->lines_left) ||
        !open_reader(call, reader))
        return true;
    if (!ry_export_open(&stream->export, reader->journal, reader->settings, &error))
        return ry_refuse_with(call, RY_INTERNAL, &error);
    stream->export.filter = filter;
    if (form == RY_EXPORT_GROUPS)
        stream->export.cursor = (struct ry_group_cursor){
            RY_AS_FINISHED, .end_sequence = reader->end, .next = reader->next};
    else if (reader->has_step)
        ry_export_choose_step(&stream->export, reader->step);
    return !ry_http_reply(call, 200, JSON_LINES);
}

/* The status has gone out, so a stream of groups says in its last line why it is short. The other
 * forms are saved as files, and are cut off instead, which no client takes for the end. */
static bool end_early(struct stream *stream, unsigned status, const char *message)
{
    RY_LOG(stream->reader.watch.job->table->log, RY_WARNING, "a job's results end early",
           ry_log_text("request_id", stream->call->request_id), ry_log_text("reason", message));
    if (stream->form == RY_EXPORT_GROUPS)
        ry_http_write_error(&stream->call->reply, status, message);
    else
        stream->call->reply.failed = true;
    return true;
}

static bool send_more(struct stream *stream)
{
    struct ry_buffer *reply = &stream->call->reply;
    const struct ry_group_cursor *cursor = &stream->export.cursor;
    struct ry_error problem, error;
    enum ry_code code = RY_OK;
    /* The state is read before the groups, so that none of a job that has ended is missed. */
    enum ry_job_state state = ry_rollout_reader_state(&stream->reader, &problem);

    for (size_t reads = 0; !code && reply->size < PIECE_SIZE && reads < READS_A_PIECE; reads++) {
        size_t size = reply->size;

        code = stream->lines_left ? ry_export_next(&stream->export, stream->form, reply, &error)
                                  : RY_ABSENT;
        stream->lines_left -= reply->size > size;
    }
    if (!ry_rollout_reader_advance(&stream->reader, cursor->next)) {
        reply->size = 0;
        return end_early(
            stream, 409,
            "after a rollback or a resume, the job's groups are made or numbered anew; "
            "read them again from the start");
    }
    if (!code && !reply->size)
        ry_http_wake(stream->call);
    if (code != RY_ABSENT)
        return code && end_early(stream, 500, error.message);
    if (stream->form != RY_EXPORT_GROUPS || cursor->next >= cursor->end_sequence ||
        (state == RY_JOB_DONE && !stream->reader.has_step))
        return true;
    stream->call->sleeps_until = ry_now() + CHECK_PERIOD;
    return (state == RY_JOB_FAILED || state == RY_JOB_CANCELLED) &&
           end_early(stream, 422,
                     state == RY_JOB_FAILED ? problem.message : "the job was cancelled");
}

static bool send_groups(struct ry_http_call *call)
{
    return call->state ? send_more(call->state) : begin(call, RY_EXPORT_GROUPS);
}

static bool send_samples(struct ry_http_call *call)
{
    return call->state ? send_more(call->state) : begin(call, RY_EXPORT_SAMPLES);
}

static bool send_sft(struct ry_http_call *call)
{
    return call->state ? send_more(call->state) : begin(call, RY_EXPORT_SFT);
}

static void end(struct ry_http_call *call)
{
    struct stream *stream = call->state;

    ry_export_close(&stream->export);
    ry_rollout_reader_close(&stream->reader);
    free(stream);
}

static bool summarise(struct ry_http_call *call)
{
    struct ry_rollout_reader reader = {.purpose = RY_TO_SUMMARISE};
    struct ry_error error;

    if (!open_reader(call, &reader))
        return true;
    json_t *summary = reader.has_step
                          ? ry_step_summary(reader.journal, reader.settings, reader.step, &error)
                          : ry_rollout_summary(reader.journal, reader.settings, &error);

    ry_rollout_reader_close(&reader);
    return summary ? ry_http_reply_json(call, 200, summary)
                   : ry_refuse_with(call, RY_INTERNAL, &error);
}

void ry_result_routes_add(struct ry_served_jobs *jobs)
{
    static const struct ry_http_route routes[] = {
        {"GET", "/v1/rollouts/*/groups", .parameters = "step from", .may_block = true,
         .respond = send_groups, .end = end},
        {"GET", "/v1/rollouts/*/samples", .parameters = "step status prompt_id data_source limit",
         .may_block = true, .respond = send_samples, .end = end},
        {"GET", "/v1/rollouts/*/sft", .may_block = true, .respond = send_sft, .end = end},
        {"GET", "/v1/rollouts/*/summary", .parameters = "step", .may_block = true,
         .respond = summarise},
        {0},
    };

    ry_http_server_add(jobs->manager->service->http, routes, jobs);
}
