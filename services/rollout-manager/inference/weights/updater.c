#include "rollout-manager/inference/weights/updater.h"

#include "common/base/clock.h"
#include "common/base/list.h"
#include "common/base/random.h"
#include "common/json/json_read.h"
#include "common/json/json_write.h"
#include "rollout-manager/inference/engine.h"

#include <math.h>

enum { LARGEST_REPLY = 1024 * 1024 };

/* Seconds. */
static const double LONGEST_STEP = 30 * 60;
static const double LONGEST_READ = 30;
static const double LONGEST_IF_FROZEN = 5;

static const double CHECK_PERIOD = 1;
static const double SHORTEST_CHECK_PERIOD = 0.05;
static const double LONGEST_PAUSE_IN_STEP = 1;
static const double LONGEST_PAUSE_AFTER_FAILURE = 60;

static const char *const STEP_NAMES[RY_SYNC_STEPS] = {
    [RY_STEP_READ] = "reading its version",
    [RY_STEP_SLEEP] = "putting it to sleep",
    [RY_STEP_WAKE_WEIGHTS] = "waking it",
    [RY_STEP_PAUSE] = "pausing it",
    [RY_STEP_MARK] = "setting its version",
    [RY_STEP_LOAD] = "loading the weights",
    [RY_STEP_WAKE] = "waking it",
    [RY_STEP_UNLOAD_ADAPTER] = "unloading the old adapter",
    [RY_STEP_LOAD_ADAPTER] = "loading the adapter",
    [RY_STEP_FLUSH] = "flushing its prefix cache",
    [RY_STEP_CONTINUE] = "resuming it",
    [RY_STEP_VERIFY] = "reading its version back",
};

bool ry_updater_is_ready(const struct ry_engine *engine)
{
    const struct ry_updater *updater = &engine->updater;

    /* A check of a ready engine runs beside its requests, unless there is cause for it. */
    return updater->sync.state == RY_WEIGHTS_READY && !updater->is_doubted;
}

bool ry_updater_is_busy(const struct ry_engine *engine)
{
    enum ry_sync_step step = ry_sync_step(&engine->updater.sync);

    return step != RY_SYNC_STEPS && step != RY_STEP_READ;
}

bool ry_updater_needs_engine(const struct ry_engine *engine)
{
    enum ry_weights_state state = engine->updater.sync.state;

    return state != RY_WEIGHTS_READY && state != RY_WEIGHTS_UNCHECKED;
}

const char *ry_updater_state(const struct ry_engine *engine)
{
    static const char *const names[] = {[RY_WEIGHTS_UNCHECKED] = "checking",
                                        [RY_WEIGHTS_LOADING] = "loading",
                                        [RY_WEIGHTS_READY] = "ready",
                                        [RY_WEIGHTS_MISSING] = "missing",
                                        [RY_WEIGHTS_ASLEEP] = "asleep"};

    return names[engine->updater.sync.state];
}

static void log_change(const struct ry_engine *engine, const struct ry_error *earlier)
{
    const struct ry_sync *sync = &engine->updater.sync;

    if (strcmp(earlier->message, sync->problem.message) == 0)
        return;
    if (*sync->problem.message)
        RY_LOG(engine->log, RY_WARNING, "an engine gets no work until it has its weights",
               ry_log_text("engine", engine->spec.url),
               ry_log_text("reason", sync->problem.message));
    else
        RY_LOG(engine->log, RY_INFO, "an engine has its weights",
               ry_log_text("engine", engine->spec.url));
}

static void end_pass(struct ry_engine *engine, double now)
{
    struct ry_updater *updater = &engine->updater;
    const struct ry_sync *sync = &updater->sync;

    updater->settled = sync->target.changed_at;
    updater->due_at = now + CHECK_PERIOD;
    /* An engine that is away is looked for often, and one that cannot load is left in peace. */
    if (sync->has_failed && !sync->was_unreachable)
        updater->due_at = now + fmin(LONGEST_PAUSE_AFTER_FAILURE, exp2(sync->failed_passes - 1));
    if (sync->is_planned_to_hold && sync->state == RY_WEIGHTS_READY) {
        updater->unseen_since = ry_weight_routes_of(&engine->own->facts) ? 0 : now;
        engine->breaker.rests_until = 0;
    }
}

/* With NULL a pass begins. */
static void advance(struct ry_engine *engine, const struct ry_sync_result *result, double now)
{
    struct ry_updater *updater = &engine->updater;
    struct ry_sync *sync = &updater->sync;
    struct ry_engine_facts *facts = &engine->own->facts;
    struct ry_engine_facts earlier_facts = *facts;
    struct ry_error earlier_problem = sync->problem;

    if (result)
        ry_sync_advance(sync, facts, result);
    else
        ry_sync_begin(sync, engine->own, engine->target, ry_random());
    /* A new mark may show in a reply before its step is answered. */
    if (sync->steps ? *facts->mark && strcmp(facts->mark, earlier_facts.mark) != 0
                    : sync->state == RY_WEIGHTS_READY)
        ry_marks_set(&updater->marks, facts->mark, sync->target.weights.version, now);
    updater->due_at = sync->tries ? now + ry_back_off(sync->tries, LONGEST_PAUSE_IN_STEP) : now;
    if (!sync->steps)
        end_pass(engine, now);
    updater->has_news |= !ry_facts_are_equal(&earlier_facts, facts);
    log_change(engine, &earlier_problem);
}

static struct ry_sync_result judge(const struct ry_engine *engine, struct ry_exchange *exchange,
                                   const json_t *answer, struct ry_error *problem)
{
    static const char *const loaded[] = {"already loaded", "already been loaded", NULL};
    const struct ry_weight_routes *routes = ry_weight_routes_of(&engine->own->facts);
    enum ry_sync_step step = ry_sync_step(&engine->updater.sync);
    struct ry_error cause;
    enum ry_call_outcome outcome = ry_engine_classify(engine, exchange, &cause);
    unsigned status = exchange->problem ? 0 : exchange->status;
    bool is_barred = status == 401 || status == 403 || status == 405 ||
                     (status == 404 && strcmp(ry_text_at(answer, "detail"), "Not Found") == 0) ||
                     (step == RY_STEP_READ && status >= 300 && status < 500);
    struct ry_sync_result result = {
        RY_STEP_FAILED, problem->message, ry_text_at(answer, "weight_version"),
        ry_text_at(answer, "model_path"), ry_text_at(answer, "served_model_name")};

    if (json_is_false(json_object_get(answer, "success")) || (status == 404 && !is_barred)) {
        ry_engine_blank_key(engine, exchange->reply.data, exchange->reply.size);
        ry_reply_classify(status, ry_buffer_text(&exchange->reply), &cause);
        outcome = RY_BROKEN;
    }
    if (*ry_text_at(answer, "error_message")) {
        ry_refusal_quote(
            &cause, "it answered", status,
            (struct ry_json_value){.text = ry_str_of(ry_text_at(answer, "error_message"))});
        ry_engine_blank_key(engine, cause.message, strlen(cause.message));
    }
    if (step == RY_STEP_LOAD_ADAPTER &&
        ry_refusal_mentions(ry_buffer_text(&exchange->reply), loaded))
        outcome = RY_GENERATED;
    if (outcome == RY_UNREACHABLE)
        result.outcome = RY_STEP_UNREACHABLE;
    else if (is_barred || (!outcome && step == RY_STEP_READ && !*result.version))
        result.outcome = RY_STEP_UNAVAILABLE;
    else if (outcome == RY_GENERATED)
        result.outcome = RY_STEP_DONE;
    ry_fail(problem, "%s failed: %s%s%s", STEP_NAMES[step], outcome ? cause.message : "",
            is_barred ? "; " : "",
            !is_barred                     ? ""
            : step == RY_STEP_LOAD_ADAPTER ? routes->adapter_hint
                                           : routes->weights_hint);
    return result;
}

void ry_updater_stop(struct ry_engine *engine)
{
    struct ry_exchange *exchange = &engine->updater.exchange;

    ry_transport_cancel(engine->transport, exchange);
    ry_buffer_free(&exchange->request);
    ry_buffer_free(&exchange->reply);
}

static void end_step(struct ry_exchange *exchange)
{
    struct ry_engine *engine = RY_OWNER(exchange, struct ry_engine, updater.exchange);
    const char *mark = engine->own->facts.mark;
    json_t *answer = json_loadb(exchange->reply.data, exchange->reply.size, 0, NULL);
    struct ry_error problem;
    struct ry_sync_result result = judge(engine, exchange, answer, &problem);

    if (*mark && strcmp(result.version, mark) == 0)
        engine->updater.confirmed_at = engine->updater.sent_at;
    if (result.outcome == RY_STEP_UNREACHABLE)
        ry_updater_doubt(engine, !*mark);
    advance(engine, &result, ry_now());
    json_decref(answer);
    ry_updater_stop(engine);
}

static void abandon_step(struct ry_engine *engine, const char *reason, double now)
{
    struct ry_error problem;

    ry_updater_stop(engine);
    ry_fail(&problem, "%s failed: %s", STEP_NAMES[ry_sync_step(&engine->updater.sync)], reason);
    advance(engine, &(struct ry_sync_result){RY_STEP_UNREACHABLE, problem.message, "", "", ""},
            now);
}

static void write_body(struct ry_buffer *out, const char *body, const char *name, const char *path)
{
    for (const char *at = body; at && *at; at++) {
        if (*at != '$') {
            ry_buffer_append_char(out, *at);
            continue;
        }
        ry_json_write_string(out, ry_str_of(at[1] == 'n' ? name : path));
        at += strlen("name");
    }
}

static void send_step(struct ry_engine *engine, double now)
{
    struct ry_updater *updater = &engine->updater;
    const struct ry_sync *sync = &updater->sync;
    const struct ry_weight_routes *routes = ry_weight_routes_of(&engine->own->facts);

    if (!routes) {
        abandon_step(engine, "another kind of server answers there now", now);
        return;
    }
    const struct ry_weight_route *route = &routes->steps[ry_sync_step(sync)];

    updater->exchange = (struct ry_exchange){.largest_reply = LARGEST_REPLY, .on_end = end_step};
    updater->sent_at = now;
    write_body(&updater->exchange.request, route->body, ry_sync_name(sync, &engine->own->facts),
               ry_sync_path(sync));
    if (!ry_engine_send(engine, &updater->exchange, route->route))
        abandon_step(engine, "out of memory", now);
}

void ry_updater_follow(struct ry_engine *engine, double now)
{
    struct ry_updater *updater = &engine->updater;
    uint64_t changed_at = engine->target->changed_at;

    if (updater->followed == changed_at &&
        updater->sync.target.covered_at == engine->own->covered_at)
        return;
    updater->followed = changed_at;
    updater->followed_at = now;
    updater->is_doubted = true;
    if (!engine->is_known)
        engine->breaker.rests_until = engine->probed_at = -INFINITY;
}

void ry_updater_doubt(struct ry_engine *engine, bool is_certain)
{
    struct ry_updater *updater = &engine->updater;
    struct ry_engine_facts *facts = &engine->own->facts;

    if (!engine->target->weights.stamp)
        return;
    updater->is_doubted |= updater->sync.state == RY_WEIGHTS_READY;
    /* An engine that is restarted for its update may not be back yet. */
    if (is_certain && !facts->is_lost && engine->heard_at >= updater->unseen_since)
        facts->is_lost = updater->has_news = updater->is_doubted = true;
}

/* A call does not wait for an engine that has never said what it is. Its word does not hold for one
 * that is away, unless that is starting for the first time, and either has joined since the call or
 * has no routes for weights. */
static void pass_over(struct ry_engine *engine)
{
    struct ry_updater *updater = &engine->updater;
    struct ry_engine_facts *facts = &engine->own->facts;

    if (engine->probe_kind || engine->probed_at < updater->followed_at ||
        updater->settled == updater->followed)
        return;
    updater->settled = updater->followed;
    updater->sync.has_failed = updater->sync.was_unreachable = true;
    updater->sync.problem = engine->problem;
    if (*facts->model)
        facts->answered = engine->own->covered_at;
    else if (engine->own->was_present)
        facts->missed = engine->own->covered_at;
    updater->has_news = true;
}

static bool wants_confirmation(const struct ry_engine *engine)
{
    return engine->updater.unconfirmed_at > engine->updater.confirmed_at &&
           engine->updater.sync.state == RY_WEIGHTS_READY && *engine->own->facts.mark;
}

static bool is_pass_due(const struct ry_engine *engine, double now)
{
    const struct ry_updater *updater = &engine->updater;
    const struct ry_engine_facts *facts = &engine->own->facts;
    const struct ry_target *target = engine->target;
    bool is_asked = updater->settled != updater->followed;

    if (target->is_asleep)
        return updater->sync.state != RY_WEIGHTS_ASLEEP && (is_asked || now >= updater->due_at);
    if (updater->sync.must_read)
        return true;
    /* During a pause the trainer may be moving weights. */
    if (target->paused_at && !facts->is_asleep && engine->own->covered_at <= facts->answered)
        return false;
    if (is_asked || updater->is_doubted || updater->sync.state == RY_WEIGHTS_UNCHECKED)
        return true;
    if (wants_confirmation(engine) && now >= updater->hurried_at + SHORTEST_CHECK_PERIOD)
        return true;
    return now >= updater->due_at && (updater->sync.state != RY_WEIGHTS_READY || *facts->mark);
}

static bool must_wait(const struct ry_engine *engine)
{
    const struct ry_weight_routes *routes = ry_weight_routes_of(&engine->own->facts);

    if (routes && routes->name_follows_path && !engine->updater.is_name_saved &&
        ry_sync_step(&engine->updater.sync) == RY_STEP_LOAD)
        return true;
    return ry_updater_needs_engine(engine) &&
           (engine->breaker.in_flight || ry_aborts_are_pending(engine));
}

void ry_updater_work(struct ry_engine *engine, double now)
{
    struct ry_updater *updater = &engine->updater;
    struct ry_sync *sync = &updater->sync;

    if (!engine->is_known) {
        pass_over(engine);
        return;
    }
    struct ry_engine_facts *facts = &engine->own->facts;

    if (ry_weight_routes_of(facts))
        facts->answered = ry_max(facts->answered, facts->missed);
    bool is_reading = ry_sync_step(sync) == RY_STEP_READ;
    double limit = is_reading ? LONGEST_READ : LONGEST_STEP;

    /* A pass that has changed nothing yet gives way to a newer target, or to a doubt. */
    if (is_reading && updater->is_doubted) {
        ry_updater_stop(engine);
        sync->steps = 0;
    }
    if (updater->exchange.curl &&
        now - updater->sent_at > (engine->is_frozen ? LONGEST_IF_FROZEN : limit))
        abandon_step(engine, "it gave no answer", now);
    if (!sync->steps && is_pass_due(engine, now)) {
        if (updater->is_doubted && sync->state == RY_WEIGHTS_READY)
            sync->state = RY_WEIGHTS_UNCHECKED;
        updater->is_doubted = false;
        if (wants_confirmation(engine))
            updater->hurried_at = now;
        advance(engine, NULL, now);
    } else if (!sync->steps && (engine->target->paused_at || engine->target->is_asleep)) {
        sync->has_failed &= updater->settled == updater->followed;
        updater->settled = updater->followed;
    }
    if (sync->steps && !updater->exchange.curl && now >= updater->due_at && !must_wait(engine))
        send_step(engine, now);
}
