#include "clients/cli/cluster/rollout/local_interpreters.h"

#include "reward-verifier/sandbox/sandbox.h"
#include "reward-verifier/sandbox/sessions/pool.h"

static bool check(void *pool, double timeout, struct ry_error *error)
{
    return ry_session_pool_check(pool, timeout, error);
}

static void *open_session(void *pool)
{
    return ry_session_pool_open(pool);
}

static void run(void *session, const struct ry_interpreter_order *order)
{
    struct ry_cell cell = {order->code, order->timeout, order->most_output};

    ry_session_pool_run(session, &cell, order->done, order->owner);
}

static bool lacks_place(void *session)
{
    return ry_session_pool_lacks_place(session);
}

static void close_session(void *session)
{
    ry_session_pool_close(session);
}

struct ry_interpreter_source ry_local_interpreters(struct ry_facilities *facilities)
{
    struct ry_session_pool *pool = ry_sandbox_sessions(ry_facility_state(facilities, RY_LANE_CODE));

    if (!pool)
        return (struct ry_interpreter_source){0};
    return (struct ry_interpreter_source){.check = check,
                                          .open = open_session,
                                          .run = run,
                                          .lacks_place = lacks_place,
                                          .close = close_session,
                                          .context = pool};
}
