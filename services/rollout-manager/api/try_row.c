#include "rollout-manager/api/try_row.h"

#include "common/base/clock.h"
#include "common/scoring/request.h"

#include <stdlib.h>

/* So that the caller hears why, before it gives up. */
static const double TIME_TO_ANSWER = 1;

struct ry_try {
    struct ry_dispatcher *dispatcher;
    struct ry_rpc_call *call;
    struct ry_score_request request;
    struct ry_submission submission;
    struct ry_buffer reply;
};

static void release(struct ry_try *trial)
{
    ry_submission_free(&trial->submission);
    ry_score_request_free(&trial->request);
    ry_buffer_free(&trial->reply);
    free(trial);
}

static enum ry_code submit(struct ry_try *trial, struct ry_batch *batch, struct ry_error *error)
{
    enum ry_code code = batch->text.failed
                            ? ry_refuse(error, RY_INTERNAL, "out of memory")
                            : ry_score_request_read_body(&trial->request, batch, SIZE_MAX, error);

    if (code)
        return code;
    if (batch->count != 1)
        return ry_refuse(error, RY_INVALID_ARGUMENT,
                         "a trial has one item, not %zu; send batches to a manager's /v1/score",
                         batch->count);
    if (!ry_dispatcher_load(trial->dispatcher).verifiers)
        return ry_refuse(error, RY_UNAVAILABLE, "no reward-verifier is connected to it");
    ry_score_request_check_options(&trial->request, batch);
    return ry_dispatcher_add(trial->dispatcher, &trial->submission, batch)
               ? RY_OK
               : ry_refuse(error, RY_INTERNAL, "out of memory");
}

struct ry_try *ry_try_start(struct ry_score_routes *score_routes, const Ry__Document *body,
                            struct ry_rpc_call *call, void (*wake)(void *owner), void *owner)
{
    struct ry_error error;
    struct ry_batch batch = {0};
    struct ry_try *trial = ry_allocate(sizeof *trial, &error);

    if (!trial) {
        ry_rpc_refuse(call, RY_INTERNAL, error.message);
        return NULL;
    }
    trial->dispatcher = score_routes->dispatcher;
    trial->call = call;
    ry_score_request_init(&trial->request, score_routes->routes_option);
    ry_submission_init(&trial->submission, &trial->request.scoring, ry_rpc_request_id(call), wake,
                       owner);
    ry_buffer_append(&trial->reply, RY_STR("{\"results\": ["));
    ry_buffer_append(&batch.text, ry_bytes_text(body->json));
    enum ry_code code = submit(trial, &batch, &error);

    ry_batch_free(&batch);
    if (!code)
        return trial;
    ry_rpc_refuse(call, code, error.message);
    release(trial);
    return NULL;
}

bool ry_try_settle(struct ry_try *trial, bool must_end)
{
    struct ry_submission_progress progress =
        ry_dispatcher_poll(trial->dispatcher, &trial->submission, &trial->reply);
    Ry__Document document = RY__DOCUMENT__INIT;

    if (progress.open_rows && !progress.code && !must_end &&
        ry_now() < ry_rpc_deadline(trial->call) - TIME_TO_ANSWER)
        return false;
    ry_dispatcher_remove(trial->dispatcher, &trial->submission);
    ry_buffer_append(&trial->reply, RY_STR("]}"));
    document.json = ry_message_bytes(ry_buffer_text(&trial->reply));
    if (progress.code)
        ry_rpc_refuse(trial->call, progress.code, trial->submission.refusal.message);
    else if (progress.open_rows)
        ry_rpc_refuse(trial->call, RY_DEADLINE_EXCEEDED, "the row was not scored in time");
    else if (trial->reply.failed)
        ry_rpc_refuse(trial->call, RY_INTERNAL, "out of memory");
    else
        ry_rpc_reply(trial->call, &document.base);
    release(trial);
    return true;
}
