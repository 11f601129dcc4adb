#include "rollout-manager/inference/aborts.h"

#include "common/base/clock.h"
#include "common/base/list.h"
#include "rollout-manager/inference/engine.h"

enum { LARGEST_REPLY = 64 * 1024 };

static void end_abort(struct ry_exchange *exchange);

static void release(struct ry_abort *abort)
{
    ry_transport_cancel(abort->engine->transport, &abort->exchange);
    ry_buffer_free(&abort->exchange.request);
    ry_buffer_free(&abort->exchange.reply);
    abort->engine = NULL;
}

static void send_waiting(struct ry_engine *engine)
{
    struct ry_buffer *ids = &engine->aborts.ids;
    uint64_t id;

    for (size_t i = 0; i < RY_ABORTS_AT_ONCE && ids->size && engine->dialect->write_abort; i++) {
        struct ry_abort *abort = &engine->aborts.sent[i];

        if (abort->engine)
            continue;
        ids->size -= sizeof id;
        memcpy(&id, ids->data + ids->size, sizeof id);
        *abort = (struct ry_abort){{.largest_reply = LARGEST_REPLY, .on_end = end_abort}, engine};
        if (!ry_engine_send(engine, &abort->exchange,
                            engine->dialect->write_abort(&abort->exchange.request, id)))
            release(abort);
    }
}

static void end_abort(struct ry_exchange *exchange)
{
    struct ry_abort *abort = RY_OWNER(exchange, struct ry_abort, exchange);
    struct ry_engine *engine = abort->engine;

    release(abort);
    send_waiting(engine);
}

void ry_aborts_add(struct ry_engine *engine, uint64_t request_id)
{
    ry_buffer_append(&engine->aborts.ids,
                     (struct ry_str){(const char *)&request_id, sizeof request_id});
    engine->aborts.added_at = ry_now();
    send_waiting(engine);
}

bool ry_aborts_are_pending(const struct ry_engine *engine)
{
    for (size_t i = 0; i < RY_ABORTS_AT_ONCE; i++)
        if (engine->aborts.sent[i].engine)
            return true;
    return false;
}

void ry_aborts_expire(struct ry_engine *engine, double oldest)
{
    if (engine->aborts.added_at >= oldest)
        return;
    for (size_t i = 0; i < RY_ABORTS_AT_ONCE; i++)
        if (engine->aborts.sent[i].engine)
            release(&engine->aborts.sent[i]);
    ry_buffer_free(&engine->aborts.ids);
}
