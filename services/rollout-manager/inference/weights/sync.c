/* A pass reads the engine's version string, plans its steps from that, and takes them in order.
 *
 * An engine forgets its version string when it restarts. So the string is set to a new mark before
 * the weights are loaded, and read back after the last step: if it is still there, one process has
 * seen every step. The mark is then a fact, and the engine has the weights while it reports it. A
 * mark is never used twice, so one that a killed manager has left behind proves nothing.
 *
 * Engines outlive managers. So a mark's end tells the next manager whether the engine still has the
 * base that it started with. */

#include "rollout-manager/inference/weights/sync.h"

#include <inttypes.h>
#include <stdio.h>

#define STEP(name) (1U << RY_STEP_##name)
#define OUR_MARK "-rollyard-"
#define ON_OWN_BASE "-own"

/* In place of a `path_stamp`, and later than any. */
static const uint64_t UNKNOWN_BASE = INT64_MAX;

/* An engine refuses these while it still winds requests down. */
enum { TRIES_WHILE_BUSY = 10, TRIES_TO_READ = 3 };

const struct ry_weight_routes *ry_weight_routes_of(const struct ry_engine_facts *facts)
{
    return facts->dialect && !facts->is_router ? facts->dialect->weights : NULL;
}

enum ry_sync_step ry_sync_step(const struct ry_sync *sync)
{
    return sync->steps ? (enum ry_sync_step)__builtin_ctz(sync->steps) : RY_SYNC_STEPS;
}

const char *ry_sync_name(const struct ry_sync *sync, const struct ry_engine_facts *facts)
{
    return ry_sync_step(sync) == RY_STEP_MARK ? facts->mark : facts->adapter;
}

const char *ry_sync_path(const struct ry_sync *sync)
{
    return ry_sync_step(sync) == RY_STEP_LOAD ? sync->path : sync->target.weights.adapter;
}

static bool is_sent(const struct ry_weights *weights)
{
    return weights->path_stamp && !*weights->path;
}

static bool holds_weights(const struct ry_weights *weights, const struct ry_engine_facts *facts)
{
    return !facts->is_empty &&
           (!weights->stamp || (facts->holds == weights->stamp && !facts->is_lost));
}

static void end_pass(struct ry_sync *sync, struct ry_engine_facts *facts)
{
    const struct ry_weights *weights = &sync->target.weights;

    if (sync->is_planned_to_hold && !sync->has_failed) {
        facts->holds = weights->stamp;
        /* Without a mark, nothing would tell when it has its own again. */
        if (is_sent(weights) && *facts->mark)
            facts->base = weights->path_stamp;
        facts->is_lost = facts->is_empty = false;
    }
    if (sync->is_covered)
        facts->answered = sync->target.covered_at;
    sync->failed_passes = sync->has_failed ? sync->failed_passes + 1 : 0;
    if (sync->target.is_asleep && !sync->has_failed)
        sync->state = RY_WEIGHTS_ASLEEP;
    else if (!sync->has_failed && holds_weights(weights, facts))
        sync->state = RY_WEIGHTS_READY;
    else
        sync->state = RY_WEIGHTS_MISSING;
    if (sync->state != RY_WEIGHTS_MISSING)
        *sync->problem.message = '\0';
}

/* What must be a fact before a step is sent, as the step may take effect without an answer. */
static void prepare_step(struct ry_sync *sync, struct ry_engine_facts *facts)
{
    const struct ry_weights *weights = &sync->target.weights;
    enum ry_sync_step step = ry_sync_step(sync);

    sync->tries = 0;
    facts->may_be_paused |= step == RY_STEP_PAUSE;
    if (step == RY_STEP_MARK)
        snprintf(facts->mark, sizeof facts->mark, "%" PRId64 OUR_MARK "%" PRIx64 "%s",
                 weights->version, sync->nonce,
                 weights->path_stamp || facts->base ? "" : ON_OWN_BASE);
    if (step == RY_STEP_LOAD_ADAPTER)
        snprintf(facts->adapter, sizeof facts->adapter, "rollyard-%" PRId64 "-%" PRIx64,
                 weights->version, weights->stamp);
    if (step == RY_STEP_LOAD) {
        facts->base = weights->path_stamp;
        facts->is_empty = true; /* A load that fails may leave half of each. */
    }
    if (step == RY_STEP_SLEEP) {
        facts->is_asleep = true;
        facts->is_empty |= ry_weight_routes_of(facts)->sleep_drops_weights;
    }
    if (!sync->steps)
        end_pass(sync, facts);
}

static void take_reading(const struct ry_sync *sync, struct ry_engine_facts *facts,
                         const struct ry_sync_result *reading)
{
    bool has_restarted = strcmp(reading->version, "default") == 0;

    if (has_restarted)
        facts->base = 0;
    if (!*facts->mark || strcmp(reading->version, facts->mark) == 0)
        return;
    facts->is_lost = true;
    *facts->mark = '\0';
    /* Perhaps as another model. */
    if (has_restarted && *reading->model &&
        !ry_target_has_had_directory(&sync->target, reading->model))
        snprintf(facts->model, sizeof facts->model, "%s", reading->model);
}

/* Trainers that set the string themselves, as slime does, set it to a number and may check it. */
static bool is_trainers_mark(const char *version)
{
    return *version && *version != '0' && strlen(version) <= RY_LONGEST_WEIGHT_MARK &&
           ry_str_is_digits(ry_str_of(version));
}

/* After take_reading: whether someone else has marked it. */
static bool has_foreign_mark(const struct ry_engine_facts *facts, const char *version)
{
    return !*facts->mark && (strstr(version, OUR_MARK) || is_trainers_mark(version));
}

static uint64_t hash_name(const char *name)
{
    return ry_hash_text(RY_HASH_SEED, ry_str_of(name)) >> 1;
}

/* Another manager may have left it asleep or paused, and SGLang named after a checkpoint. */
static void take_over(struct ry_sync *sync, struct ry_engine_facts *facts,
                      const struct ry_sync_result *reading)
{
    facts->base = ry_str_ends_with(ry_str_of(reading->version), ON_OWN_BASE) ? 0 : UNKNOWN_BASE;
    if (is_trainers_mark(reading->version) || sync->foreign_mark == hash_name(reading->version))
        return;
    sync->foreign_mark = hash_name(reading->version);
    facts->is_asleep = facts->may_be_paused = true;
    facts->is_empty |= ry_weight_routes_of(facts)->sleep_drops_weights;
    if (*reading->path && strcmp(reading->path, facts->model) == 0)
        facts->inherited_name = hash_name(facts->model);
}

/* The directory of the weights that it started with, if it can tell. */
static const char *own_path(const struct ry_engine_facts *facts,
                            const struct ry_sync_result *reading)
{
    return !facts->base && strlen(reading->path) <= RY_LONGEST_WEIGHTS_PATH ? reading->path : "";
}

/* Fails, with the reason, if only the trainer can give the engine its weights. */
static bool can_catch_up(const struct ry_weights *weights, const struct ry_engine_facts *facts,
                         const struct ry_sync_result *reading, struct ry_error *reason)
{
    const char *cause = facts->base == UNKNOWN_BASE
                            ? "has been given weights by another manager or trainer"
                        : facts->is_empty                ? "has dropped its weights"
                        : facts->holds == weights->stamp ? "may have restarted"
                                                         : "was not there";

    if (!*weights->path && !*weights->adapter) {
        bool has_own = facts->is_empty ? *own_path(facts, reading) != '\0' : !facts->base;

        return (!weights->version && !is_sent(weights) && has_own) ||
               ry_fail(reason,
                       "it %s, and only the trainer has version %" PRId64
                       ": load that in a pause, and then resume with its weight_version",
                       cause, weights->version);
    }
    if (weights->is_reused)
        return ry_fail(reason,
                       "it %s, and the directory of version %" PRId64 " may hold newer weights by "
                       "now, as it held the version before; use a new one for each version",
                       cause, weights->version);
    return !*weights->model || strcmp(weights->model, facts->model) == 0 ||
           strcmp(weights->path, facts->model) == 0 ||
           hash_name(weights->model) == facts->inherited_name ||
           ry_fail(reason, "it serves \"%s\", and the weights were for \"%s\"", facts->model,
                   weights->model);
}

/* For an adapter whose base has no directory. Fails with the reason. */
static bool has_adapters_base(const struct ry_weights *weights, const struct ry_engine_facts *facts,
                              const struct ry_sync_result *reading, struct ry_error *reason)
{
    /* An engine that cannot be read has no route by which its base could have changed. */
    if (reading->outcome != RY_STEP_DONE)
        return true;
    if (is_sent(weights))
        return (facts->base == weights->path_stamp && *facts->mark && !facts->is_empty) ||
               ry_fail(reason, "it has lost the model that the adapter is for, which only the "
                               "trainer has; load that model with `path`, and then the adapter");
    return !facts->base ||
           ry_fail(reason, "it has the weights of an earlier run; restart it, or load the model "
                           "that the adapter is for with `path`, and then the adapter");
}

/* The steps after which the engine holds the weights. It sets the problem if there are none. */
static unsigned plan_weights(struct ry_sync *sync, struct ry_engine_facts *facts,
                             const struct ry_sync_result *reading)
{
    const struct ry_weights *weights = &sync->target.weights;
    /* A trainer that has sent nothing cannot know what someone else has left. */
    bool is_covered = sync->is_covered && (weights->path_stamp || *weights->adapter ||
                                           !has_foreign_mark(facts, reading->version));
    bool is_vouched = is_covered && !*weights->path && !*weights->adapter;
    bool has_base = facts->base == weights->path_stamp && !facts->is_lost && !facts->is_empty;
    unsigned steps = *facts->adapter ? STEP(UNLOAD_ADAPTER) : 0;

    if (!is_vouched && holds_weights(weights, facts))
        return 0;
    if (!is_covered && !can_catch_up(weights, facts, reading, &sync->problem))
        return 0;
    if (!ry_weight_routes_of(facts) && (*weights->path || *weights->adapter)) {
        ry_fail(&sync->problem, "it is of a kind that cannot load weights");
        return 0;
    }
    if (*weights->adapter && !*weights->path &&
        !has_adapters_base(weights, facts, reading, &sync->problem))
        return 0;
    *sync->path = '\0';
    if (*weights->path && !has_base)
        memcpy(sync->path, weights->path, sizeof sync->path);
    if (!*weights->path && !is_vouched && facts->is_empty &&
        !snprintf(sync->path, sizeof sync->path, "%s", own_path(facts, reading))) {
        ry_fail(&sync->problem, "it has dropped the weights that the adapter is for; restart it");
        return 0;
    }
    sync->is_planned_to_hold = facts->is_lost = true;
    if (*sync->path)
        steps |=
            STEP(LOAD) | STEP(CONTINUE) | (facts->is_asleep ? STEP(WAKE_WEIGHTS) : STEP(PAUSE));
    steps |= *weights->adapter ? STEP(LOAD_ADAPTER) : 0;
    steps |= STEP(FLUSH);
    /* A new mark would hide a restart since the read, and the loss of what is under the adapter. */
    if ((*weights->path ? has_base : *weights->adapter && is_sent(weights)) && *facts->mark)
        return steps | STEP(VERIFY);
    *facts->mark = '\0';
    if (!*sync->path && !*weights->adapter && is_trainers_mark(reading->version))
        snprintf(facts->mark, sizeof facts->mark, "%s", reading->version);
    else if ((weights->stamp || *sync->path) && reading->outcome == RY_STEP_DONE)
        steps |= STEP(MARK) | STEP(VERIFY);
    return ry_weight_routes_of(facts) ? steps : 0;
}

static void plan(struct ry_sync *sync, struct ry_engine_facts *facts,
                 const struct ry_sync_result *reading)
{
    take_reading(sync, facts, reading);
    if (has_foreign_mark(facts, reading->version))
        take_over(sync, facts, reading);
    sync->steps = plan_weights(sync, facts, reading);
    if (ry_weight_routes_of(facts))
        sync->steps |=
            (facts->is_asleep ? STEP(WAKE) : 0) | (facts->may_be_paused ? STEP(CONTINUE) : 0);
    if (sync->steps & (STEP(LOAD) | STEP(WAKE) | STEP(LOAD_ADAPTER) | STEP(UNLOAD_ADAPTER)))
        sync->state = RY_WEIGHTS_LOADING;
    else if (sync->steps)
        sync->state = RY_WEIGHTS_UNCHECKED;
}

static const struct ry_sync_result NO_READING = {RY_STEP_UNAVAILABLE, "", "", "", ""};

void ry_sync_begin(struct ry_sync *sync, struct ry_target *own, const struct ry_target *target,
                   uint64_t nonce)
{
    struct ry_engine_facts *facts = &own->facts;
    bool has_routes = ry_weight_routes_of(facts) != NULL;

    if (sync->state == RY_WEIGHTS_READY && sync->target.changed_at != target->changed_at)
        sync->state = RY_WEIGHTS_UNCHECKED;
    sync->target = *target;
    sync->target.covered_at = own->covered_at;
    sync->nonce = nonce;
    sync->was_empty = facts->is_empty;
    facts->is_empty |=
        has_routes && facts->is_asleep && facts->dialect->weights->sleep_drops_weights;
    sync->is_covered = own->covered_at > facts->answered && !target->is_asleep;
    sync->has_failed = sync->was_unreachable = sync->is_planned_to_hold = false;
    if (target->is_asleep) {
        sync->state = RY_WEIGHTS_LOADING;
        sync->steps = has_routes ? STEP(SLEEP) : 0;
    } else if (has_routes &&
               (target->weights.stamp || facts->is_asleep || facts->is_empty || sync->must_read)) {
        sync->steps = STEP(READ);
    } else {
        plan(sync, facts, &NO_READING);
    }
    sync->must_read = false;
    prepare_step(sync, facts);
}

/* Every request has a cache salt, so a flush may fail unless a directory was loaded. */
static bool is_optional(const struct ry_sync *sync, enum ry_sync_step step,
                        const struct ry_sync_result *result)
{
    if (result->outcome == RY_STEP_UNREACHABLE)
        return false;
    if (step == RY_STEP_UNLOAD_ADAPTER || (step == RY_STEP_FLUSH && !*sync->path))
        return true;
    return result->outcome == RY_STEP_UNAVAILABLE &&
           (step == RY_STEP_READ || step == RY_STEP_CONTINUE ||
            (step == RY_STEP_MARK && !*sync->path));
}

static bool is_tried_again(struct ry_sync *sync, enum ry_sync_step step)
{
    if (step == RY_STEP_FLUSH || step == RY_STEP_SLEEP)
        return ++sync->tries < TRIES_WHILE_BUSY;
    return (step == RY_STEP_READ || step == RY_STEP_VERIFY) && ++sync->tries < TRIES_TO_READ;
}

static void fail_pass(struct ry_sync *sync, const struct ry_engine_facts *facts,
                      const struct ry_sync_result *result)
{
    bool is_unreachable = result->outcome == RY_STEP_UNREACHABLE;

    if (!sync->has_failed) {
        ry_fail(&sync->problem, "%s", result->problem);
        sync->was_unreachable = is_unreachable;
    }
    sync->has_failed = true;
    /* It is not left paused or half awake. */
    sync->steps &= is_unreachable ? 0 : STEP(WAKE) | (facts->may_be_paused ? STEP(CONTINUE) : 0);
}

static void complete_step(struct ry_sync *sync, struct ry_engine_facts *facts,
                          enum ry_sync_step step, const struct ry_sync_result *result)
{
    if (step == RY_STEP_READ)
        plan(sync, facts, result);
    if (step == RY_STEP_MARK && result->outcome != RY_STEP_DONE) {
        *facts->mark = '\0';
        sync->steps &= ~STEP(VERIFY);
    }
    if (step == RY_STEP_UNLOAD_ADAPTER)
        *facts->adapter = '\0';
    facts->may_be_paused &= step != RY_STEP_CONTINUE;
    facts->is_asleep &= step != RY_STEP_WAKE;
    /* One that has restarted is as one that was away, and so worth another call. */
    if (step == RY_STEP_VERIFY && strcmp(result->version, facts->mark) != 0)
        fail_pass(sync, facts,
                  &(struct ry_sync_result){strcmp(result->version, "default") == 0
                                               ? RY_STEP_UNREACHABLE
                                               : RY_STEP_FAILED,
                                           .problem = "it does not report the version that was "
                                                      "set: it has restarted, or is a proxy for "
                                                      "several engines"});
}

void ry_sync_advance(struct ry_sync *sync, struct ry_engine_facts *facts,
                     const struct ry_sync_result *result)
{
    enum ry_sync_step step = ry_sync_step(sync);
    bool is_done = result->outcome == RY_STEP_DONE || is_optional(sync, step, result);

    if (!is_done && result->outcome == RY_STEP_FAILED && is_tried_again(sync, step))
        return;
    sync->steps &= ~(1U << step);
    /* Then the step has certainly not been taken. */
    if (result->outcome == RY_STEP_UNAVAILABLE) {
        facts->may_be_paused &= step != RY_STEP_PAUSE;
        facts->is_asleep &= step != RY_STEP_SLEEP;
        facts->is_empty &= step != RY_STEP_SLEEP || sync->was_empty;
    }
    if (is_done)
        complete_step(sync, facts, step, result);
    else
        fail_pass(sync, facts, result);
    prepare_step(sync, facts);
}
