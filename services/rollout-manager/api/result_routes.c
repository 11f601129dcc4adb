/* /v1/rollouts/ID/...: a job's groups as they finish, its samples, and its summary. */
#include "common/json/json_scan.h"
#include "rollout-manager/api/manager.h"
#include "rollout-manager/api/requests.h"
#include "rollout-manager/inference/dialects/reply_parser.h"
#include "rollout-manager/rollouts/store/export.h"
#include "rollout-manager/rollouts/store/summary.h"

#include <inttypes.h>
#include <stdlib.h>

#define JSON_LINES "application/x-ndjson"

enum { PIECE_SIZE = 256 * 1024, NO_STEP = -1 };

struct stream {
    struct ry_http_call *call;
    struct ry_rollout_hold hold;
    struct ry_export export;
    enum ry_export_form form;
    int64_t step;
    uint64_t from;
    uint64_t end; /* The sequence at which a step is whole. */
};

static void wake(void *call)
{
    ry_http_wake(call);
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
    uint64_t groups = stream->hold.settings->groups;
    uint64_t step = stream->step == NO_STEP ? 0 : (uint64_t)stream->step;

    if (stream->step != NO_STEP && step >= stream->hold.steps)
        return ry_refuse(error, RY_FAILED_PRECONDITION,
                         groups ? "step %" PRIu64 " has not been asked for; steps count from 0"
                                : "the job has no step %" PRIu64 ", as it was given no `groups`",
                         step);
    stream->end = stream->step == NO_STEP ? UINT64_MAX : (step + 1) * groups;
    stream->export.cursor =
        (struct ry_group_cursor){RY_AS_FINISHED, .next = ry_max(stream->from, step * groups)};
    return RY_OK;
}

static void begin(struct ry_http_call *call, enum ry_export_form form)
{
    struct ry_manager *manager = call->context;
    struct ry_error error;
    struct stream *stream = call->state = ry_allocate(sizeof *stream, &error);
    enum ry_code code = RY_INTERNAL;

    if (stream) {
        *stream = (struct stream){call, {wake, .owner = call}, .form = form, .step = NO_STEP};
        ry_http_query(call, read_parameter, stream);
        if (call->status)
            return;
        code =
            ry_generator_hold(manager->generator, ry_job_id_of(call).text, &stream->hold, &error);
    }
    if (!code &&
        !ry_export_open(&stream->export, stream->hold.journal, stream->hold.settings, &error))
        code = RY_INTERNAL;
    if (!code && form == RY_EXPORT_GROUPS)
        code = aim(stream, &error);
    if (code)
        ry_refuse_with(call, code, &error);
}

static void begin_groups(struct ry_http_call *call)
{
    begin(call, RY_EXPORT_GROUPS);
}

static void begin_samples(struct ry_http_call *call)
{
    begin(call, RY_EXPORT_SAMPLES);
}

static void begin_sft(struct ry_http_call *call)
{
    begin(call, RY_EXPORT_SFT);
}

/* The status has gone out, so a stream of groups says in its last line why it is short. The other
 * forms are saved as files, and are cut off instead, which no client takes for the end. */
static bool end_early(struct stream *stream, unsigned status, const char *message)
{
    RY_LOG(&((struct ry_manager *)stream->call->context)->service->log, RY_WARNING,
           "a job's results end early", ry_log_text("request_id", stream->call->request_id),
           ry_log_text("reason", message));
    if (stream->form == RY_EXPORT_GROUPS)
        ry_http_write_error(&stream->call->reply, status, message);
    else
        stream->call->reply.failed = true;
    return true;
}

static bool respond(struct ry_http_call *call)
{
    struct stream *stream = call->state;
    struct ry_group_cursor *cursor = &stream->export.cursor;
    bool follows = stream->form == RY_EXPORT_GROUPS;
    struct ry_error problem, error;
    enum ry_code code = RY_OK;

    /* The headers go first. */
    if (!call->status)
        return !ry_http_reply(call, 200, JSON_LINES);

    /* The state is read before the count, so that no group of a job that has ended is missed. */
    enum ry_rollout_state state = ry_rollout_state(&stream->hold, &problem);

    if (follows)
        cursor->end_sequence =
            ry_min(stream->end, ry_journal_counts(stream->hold.journal, true).groups[RY_FATE_KEPT]);
    while (!code && call->reply.size < PIECE_SIZE)
        code = ry_export_next(&stream->export, stream->form, &call->reply, &error);
    if (code != RY_ABSENT)
        return code && end_early(stream, 500, error.message);
    if (!follows || cursor->next >= stream->end || state == RY_ROLLOUT_DONE)
        return true;
    return state != RY_ROLLOUT_RUNNING &&
           end_early(stream, 422,
                     state == RY_ROLLOUT_FAILED ? problem.message : "the job was cancelled");
}

static void end(struct ry_http_call *call)
{
    struct ry_manager *manager = call->context;
    struct stream *stream = call->state;

    ry_export_close(&stream->export);
    ry_generator_release(manager->generator, &stream->hold);
    free(stream);
}

static bool summarise(struct ry_http_call *call)
{
    struct ry_manager *manager = call->context;
    struct ry_rollout_hold hold = {0};
    struct ry_error error;
    enum ry_code code =
        ry_generator_hold(manager->generator, ry_job_id_of(call).text, &hold, &error);
    json_t *summary = code ? NULL : ry_rollout_summary(hold.journal, hold.settings, &error);

    ry_generator_release(manager->generator, &hold);
    return summary ? ry_http_reply_json(call, 200, summary)
                   : ry_refuse_with(call, code ? code : RY_INTERNAL, &error);
}

void ry_result_routes_add(struct ry_manager *manager)
{
    static const struct ry_http_route routes[] = {
        {"GET", "/v1/rollouts/*/groups", .parameters = "step from", .begin = begin_groups,
         .respond = respond, .end = end},
        {"GET", "/v1/rollouts/*/samples", .begin = begin_samples, .respond = respond, .end = end},
        {"GET", "/v1/rollouts/*/sft", .begin = begin_sft, .respond = respond, .end = end},
        {"GET", "/v1/rollouts/*/summary", .may_block = true, .respond = summarise},
        {0},
    };

    ry_http_server_add(manager->service->http, routes, manager);
}
