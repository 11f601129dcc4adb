/* What all calls have in common: their start, their end, and their deadlines. */
#include "rollout-manager/rollouts/run/call.h"

#include <math.h>
#include <stdlib.h>

/* An engine that refuses so many in a row before it has taken one is refusing the job. */
enum { REJECTIONS_TO_FAIL = 32 };

/* A silent request may take this long, and so many times what its tokens would at the mean speed.
 */
static const double SHORTEST_DEADLINE = 30;
static const double SLOWDOWN_ALLOWED = 4;
static const double DEADLINE_WITHOUT_MEASURE = 3600;

struct ry_call *ry_call_new(struct ry_run *run, struct ry_live_group *group,
                            struct ry_sample *sample, struct ry_engine *engine, double now)
{
    struct ry_call *call = malloc(sizeof *call);
    int64_t version = run->config.pool->weight_version;

    if (!call) {
        ry_run_fail(run, "out of memory");
        return NULL;
    }
    *call = (struct ry_call){.run = run,
                             .group = group,
                             .sample = sample,
                             .engine = engine,
                             .started = now,
                             .heard_at = now,
                             .version = version,
                             .later_version = version};
    ry_list_append(&run->calls, &call->link);
    if (sample) {
        sample->call = call;
        engine->breaker.in_flight++;
        run->load.in_flight++;
    } else {
        group->call = call;
        engine->encodings++;
        ry_link_remove(&group->queue);
    }
    return call;
}

void ry_call_send(struct ry_call *call, const char *route)
{
    if (ry_engine_send(call->engine, &call->exchange, route))
        return;
    ry_run_fail(call->run, "out of memory");
    ry_call_cancel(call);
}

/* Leaves the sample with what can be kept of this call, and the versions that made that. */
static void keep_tokens(struct ry_call *call)
{
    struct ry_sample *sample = call->sample;
    struct ry_generation *generation = &sample->generation;
    size_t first = call->reply.start.id_count;

    if (!call->is_finished)
        ry_generation_rewind(generation, call->run->settings->keeps_partial ? call->reply.safe
                                                                            : call->reply.start);
    if (call->is_finished || generation->token_ids.count > first) {
        ry_sample_note_version(sample, call->version, first);
        if (call->is_finished || generation->token_ids.count > call->later_token)
            ry_sample_note_version(sample, call->later_version, ry_max(first, call->later_token));
        sample->logprobs_kind = ry_engine_logprobs_kind(call->engine);
        ry_sample_facts(sample)->engine = ry_run_model_record(call->run, call->engine);
    }
    ry_sample_account(call->run, sample);
}

void ry_call_cancel(struct ry_call *call)
{
    struct ry_engine *engine = call->engine;

    if (call->sample && call->exchange.curl && call->reply.dialect == RY_SGLANG)
        ry_aborts_add(engine, call->request_id);
    ry_transport_cancel(engine->transport, &call->exchange);
    ry_link_remove(&call->link);
    if (call->sample) {
        keep_tokens(call);
        call->sample->call = NULL;
        engine->breaker.in_flight--;
        call->run->load.in_flight--;
    } else {
        call->group->call = NULL;
        engine->encodings--;
    }
    ry_buffer_free(&call->exchange.request);
    ry_buffer_free(&call->exchange.reply);
    free(call);
}

bool ry_call_is_stale(const struct ry_call *call)
{
    return ry_is_stale(call->run->settings, call->version, call->later_version,
                       call->run->config.pool->weight_version);
}

void ry_call_blame(struct ry_run *run, struct ry_live_group *group, struct ry_sample *sample,
                   const struct ry_engine *engine, enum ry_call_outcome outcome,
                   const struct ry_error *problem)
{
    struct ry_error reason;

    ry_fail(&reason, "%s%s: %s", outcome == RY_OVERFLOWED ? "the context overflows at " : "",
            engine->spec.url, problem->message);
    run->rejections += outcome == RY_REJECTED;
    if (run->call_seconds == 0 && run->rejections >= REJECTIONS_TO_FAIL + run->settings->n)
        ry_run_fail(run, reason.message);
    if (sample)
        ry_sample_fail(run, sample, reason.message);
    else
        ry_group_fail(run, group, reason.message);
}

static struct ry_call *step(struct ry_link **at)
{
    struct ry_call *call = RY_OWNER(*at, struct ry_call, link);

    *at = (*at)->next;
    return call;
}

void ry_run_take_back(struct ry_run *run, const struct ry_engine *engine)
{
    for (struct ry_link *at = run->calls.next; at != &run->calls;) {
        struct ry_call *call = step(&at);
        struct ry_live_group *group = call->group;

        if (engine && call->engine != engine)
            continue;
        if (call->sample) {
            ry_sample_wait(run, call->sample);
        } else {
            ry_call_cancel(call);
            ry_group_enqueue(run, group);
        }
    }
}

void ry_calls_change_version(struct ry_run *run)
{
    for (struct ry_link *at = run->calls.next; at != &run->calls;) {
        struct ry_call *call = step(&at);

        call->later_version = run->config.pool->weight_version;
        call->later_token = call->sample ? call->sample->generation.token_ids.count : 0;
    }
}

/* By default a request is not hurried while its engine is finishing others, as it may be queued. */
static double overdue_after(const struct ry_call *call, double now)
{
    const struct ry_run *run = call->run;
    unsigned failures = call->sample ? call->sample->failures : call->group->failures;
    double deadline = SHORTEST_DEADLINE;

    if (run->settings->timeout > 0)
        return now - call->heard_at > run->settings->timeout ? run->settings->timeout : 0;
    if (call->sample)
        deadline += run->call_tokens > 0 ? SLOWDOWN_ALLOWED * run->call_seconds / run->call_tokens *
                                               (double)call->reply.max_tokens
                                         : DEADLINE_WITHOUT_MEASURE;
    deadline *= 1 + failures;
    return now - fmax(call->heard_at, call->engine->produced_at) > deadline ? deadline : 0;
}

void ry_calls_expire(struct ry_run *run, double now)
{
    for (struct ry_link *at = run->calls.next; at != &run->calls;) {
        struct ry_call *call = step(&at);
        struct ry_error problem;

        /* A trainer may have frozen the engine for its update. */
        if (run->config.pool->is_paused)
            call->heard_at = now;
        double deadline = overdue_after(call, now);

        if (deadline == 0)
            continue;
        ry_fail(&problem, "it sent nothing for %.3g s", deadline);
        (call->sample ? ry_generating_conclude : ry_encoding_conclude)(call, RY_TIMED_OUT,
                                                                       &problem);
    }
}
