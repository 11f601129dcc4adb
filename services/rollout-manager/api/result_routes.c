/* /v1/rollouts/ID/...: a job's groups as they finish, its samples, and its summary. */
#include "common/base/clock.h"
#include "common/json/json_scan.h"
#include "rollout-manager/api/manager.h"
#include "rollout-manager/api/requests.h"
#include "rollout-manager/inference/dialects/reply_parser.h"
#include "rollout-manager/rollouts/rollouts.h"
#include "rollout-manager/rollouts/store/export.h"
#include "rollout-manager/rollouts/store/summary.h"

#include <inttypes.h>
#include <stdlib.h>

#define JSON_LINES "application/x-ndjson"

enum { PIECE_SIZE = 256 * 1024, NO_STEP = -1 };

/* A stream is woken by news. Without any, this often it sees whether its client is still there. */
static const double CHECK_PERIOD = 1;

struct stream {
    struct ry_http_call *call;
    struct ry_rollout_reader reader;
    struct ry_export export;
    enum ry_export_form form;
    int64_t step;
    uint64_t from;
};

static void drop(void *call)
{
    ry_http_drop(call);
}

static enum ry_code open_reader(struct ry_http_call *call, struct ry_rollout_reader *reader,
                                struct ry_error *error)
{
    ry_waiter_init(&reader->watch.waiter, ry_wake_call, call);
    reader->watch.drop = drop;
    return ry_rollout_reader_open(((struct ry_served_jobs *)call->context)->table,
                                  ry_job_id_of(call).text, reader, error);
}

static bool read_parameter(void *opaque, const char *key, struct ry_str value)
{
    struct stream *stream = opaque;
    bool is_step = strcmp(key, "step") == 0;
    size_t number = ry_json_count((struct ry_json_value){RY_JSON_NUMBER, value});

    if (!number && !ry_str_is(value, "0"))
        return !ry_http_refuse(stream->call, 400, "%s must be a whole number from 0", key);
    if (is_step)
        stream->step = (int64_t)number;
    else
        stream->from = number;
    return true;
}

static enum ry_code aim(struct stream *stream, struct ry_error *error)
{
    uint64_t groups = stream->reader.settings->groups;
    uint64_t step = stream->step == NO_STEP ? 0 : (uint64_t)stream->step;

    if (stream->step != NO_STEP && step >= stream->reader.steps)
        return ry_refuse(error, RY_FAILED_PRECONDITION,
                         groups ? "step %" PRIu64 " has not been asked for; steps count from 0"
                                : "the job has no step %" PRIu64 ", as it was given no `groups`",
                         step);
    stream->export.cursor = (struct ry_group_cursor){
        RY_AS_FINISHED, .end_sequence = stream->step == NO_STEP ? UINT64_MAX : (step + 1) * groups,
        .next = ry_max(stream->from, step * groups)};
    return RY_OK;
}

/* As `respond`. The headers go first. */
static bool begin(struct ry_http_call *call, enum ry_export_form form)
{
    struct ry_error error;
    struct stream *stream = call->state = ry_allocate(sizeof *stream, &error);

    if (!stream)
        return ry_refuse_with(call, RY_INTERNAL, &error);
    *stream = (struct stream){.call = call, .form = form, .step = NO_STEP};
    ry_http_query(call, read_parameter, stream);
    if (call->status)
        return true;
    enum ry_code code = open_reader(call, &stream->reader, &error);

    if (!code &&
        !ry_export_open(&stream->export, stream->reader.journal, stream->reader.settings, &error))
        code = RY_INTERNAL;
    if (!code && form == RY_EXPORT_GROUPS)
        code = aim(stream, &error);
    return code ? ry_refuse_with(call, code, &error) : !ry_http_reply(call, 200, JSON_LINES);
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

    while (!code && reply->size < PIECE_SIZE)
        code = ry_export_next(&stream->export, stream->form, reply, &error);
    if (ry_rollout_reader_is_outdated(&stream->reader)) {
        reply->size = 0;
        return end_early(stream, 409,
                         "the job was resumed, and its groups are numbered anew; read them again "
                         "from the start");
    }
    if (code != RY_ABSENT)
        return code && end_early(stream, 500, error.message);
    if (stream->form != RY_EXPORT_GROUPS || cursor->next >= cursor->end_sequence ||
        state == RY_JOB_DONE)
        return true;
    stream->call->sleeps_until = ry_now() + CHECK_PERIOD;
    return state != RY_JOB_RUNNING &&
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
    struct ry_rollout_reader reader = {0};
    struct ry_error error;
    enum ry_code code = open_reader(call, &reader, &error);
    json_t *summary = code ? NULL : ry_rollout_summary(reader.journal, reader.settings, &error);

    ry_rollout_reader_close(&reader);
    return summary ? ry_http_reply_json(call, 200, summary)
                   : ry_refuse_with(call, code ? code : RY_INTERNAL, &error);
}

void ry_result_routes_add(struct ry_served_jobs *jobs)
{
    static const struct ry_http_route routes[] = {
        {"GET", "/v1/rollouts/*/groups", .parameters = "step from", .may_block = true,
         .respond = send_groups, .end = end},
        {"GET", "/v1/rollouts/*/samples", .may_block = true, .respond = send_samples, .end = end},
        {"GET", "/v1/rollouts/*/sft", .may_block = true, .respond = send_sft, .end = end},
        {"GET", "/v1/rollouts/*/summary", .may_block = true, .respond = summarise},
        {0},
    };

    ry_http_server_add(jobs->manager->service->http, routes, jobs);
}
