/* Which engines have the client's model is judged from their lists. Asking would not tell, as some
 * take any name. */

#include "rollout-manager/inference/engine_choice.h"

#include "common/json/json_read.h"

#include <inttypes.h>
#include <math.h>

/* After a sample's model. Its weight versions say which adapters. */
#define WITH_ADAPTER "+lora"

/* How long others wait for a new engine's first answer, lest they take all of a small job. */
static const double LONGEST_SETTLING = 2;
static const double PATIENCE_WHEN_BARRED = 1;

static size_t earlier_count(const struct ry_engine_choice *choice)
{
    return json_array_size(choice->sources) - choice->new_sources;
}

static const char *source_text(const struct ry_engine_choice *choice, size_t index, const char *key)
{
    return ry_text_at(json_array_get(choice->sources, index), key);
}

static bool is_source_of(const struct ry_engine_choice *choice, size_t index, const char *model)
{
    struct ry_str name = ry_str_of(source_text(choice, index, "model"));

    name.size -= ry_str_ends_with(name, WITH_ADAPTER) ? strlen(WITH_ADAPTER) : 0;
    return ry_str_is(name, model);
}

static bool began_with(const struct ry_engine_choice *choice, const char *model)
{
    for (size_t i = 0; i < earlier_count(choice); i++)
        if (is_source_of(choice, i, model))
            return true;
    return false;
}

static enum ry_model_name judge_name(const struct ry_engine_choice *choice)
{
    const struct ry_engine *first = NULL;
    bool are_all_known = !choice->are_some_missing;
    bool are_all_alike = true;

    for (size_t i = 0; i < choice->pool->count; i++) {
        const struct ry_engine *engine = choice->pool->engines[i];

        if (!choice->is_named[i])
            continue;
        if (strcmp(engine->model, choice->config->model) == 0)
            return RY_NAME_LISTED;
        first = first ? first : engine;
        are_all_known &= engine->is_known;
        are_all_alike &=
            engine->dialect->takes_any_name && strcmp(engine->model, first->model) == 0;
    }
    if (!first || !are_all_known)
        return RY_NAME_IN_DOUBT;
    /* Earlier samples bear the name only if some engine knew it. */
    return are_all_alike && !began_with(choice, choice->config->model) ? RY_NAME_ALIAS
                                                                       : RY_NAME_UNLISTED;
}

static void refresh_model_name(struct ry_engine_choice *choice)
{
    if (!choice->config->model || choice->model_name == RY_NAME_LISTED)
        return;
    enum ry_model_name judged = judge_name(choice);

    /* An engine that joins or leaves later must not hand the work to another model. */
    if (judged == RY_NAME_LISTED || choice->model_name == RY_NAME_IN_DOUBT)
        choice->model_name = judged;
}

/* Work that goes on at an engine keeps its model there, whatever the engine calls that now. */
static bool would_change_model(const struct ry_engine_choice *choice,
                               const struct ry_engine *engine)
{
    for (size_t i = earlier_count(choice); i < json_array_size(choice->sources); i++)
        if (is_source_of(choice, i, "") || is_source_of(choice, i, engine->model) ||
            strcmp(source_text(choice, i, "url"), engine->spec.url) == 0)
            return false;
    return choice->new_sources && !choice->config->model && !choice->config->may_change_model &&
           *engine->model && !began_with(choice, engine->model);
}

static bool has_other_model(const struct ry_engine_choice *choice, const struct ry_engine *engine)
{
    if (!*engine->model)
        return false;
    if (!choice->config->model || choice->model_name == RY_NAME_ALIAS)
        return !choice->config->may_change_model && earlier_count(choice) &&
               !began_with(choice, "") && !began_with(choice, engine->model);
    if (choice->model_name == RY_NAME_UNLISTED)
        return engine->dialect->takes_any_name;
    return strcmp(engine->model, choice->config->model) != 0;
}

static void match_names(struct ry_engine_choice *choice)
{
    const json_t *names = choice->config->policy.engines;

    choice->are_some_missing = false;
    for (size_t i = 0; i < choice->pool->count; i++)
        choice->is_named[i] = !names;
    for (size_t i = 0; i < json_array_size(names); i++) {
        size_t at = ry_engine_pool_find(choice->pool, json_string_value(json_array_get(names, i)));

        if (at == RY_NOT_FOUND)
            choice->are_some_missing = true;
        else
            choice->is_named[at] = true;
    }
    choice->pool_changes = choice->pool->changes;
    choice->are_names_known = true;
}

int64_t ry_engine_choice_follow_targets(struct ry_engine_choice *choice)
{
    const struct ry_targets *targets = choice->pool->targets;
    struct ry_engine_scope scope = {choice->config->policy.engines, choice->config->model, NULL};
    struct ry_weight_history history = ry_targets_history(targets, scope, choice->stamp);
    struct ry_scope_state state = ry_targets_state(targets, scope);

    if (history.lowest != INT64_MAX || history.version > choice->version)
        choice->version = history.version;
    choice->stamp = history.stamp;
    choice->present_version = state.version;
    choice->is_paused = state.is_paused;
    return history.lowest;
}

bool ry_engine_choice_is_foreign(const struct ry_engine_choice *choice,
                                 const struct ry_engine *engine)
{
    const char *own = choice->config->policy.job, *stated = engine->target->weights.job;

    return own && *stated && strcmp(own, stated) != 0;
}

static bool is_behind(const struct ry_engine_choice *choice, const struct ry_engine *engine)
{
    int64_t version = engine->target->weights.version;

    return version < choice->present_version ||
           ry_is_stale((struct ry_version_range){version, version}, choice->version,
                       choice->config->max_staleness);
}

static void note_weights(struct ry_engine_choice *choice, const struct ry_engine *engine)
{
    enum ry_weights_state state = engine->updater.sync.state;

    if (engine->target->is_asleep)
        choice->update = "the engines are asleep";
    else if (state == RY_WEIGHTS_LOADING)
        choice->update = "the engines are loading weights";
    else if (state == RY_WEIGHTS_MISSING && !choice->lacking)
        choice->lacking = engine;
}

static bool has_loadable_name(const struct ry_engine *engine)
{
    return engine->dialect->weights && engine->dialect->weights->name_follows_path;
}

/* An engine that is being given weights may list the old directory or the new one. */
static bool shows_model(const struct ry_engine_choice *choice, const struct ry_engine *engine)
{
    if (!*engine->model || has_other_model(choice, engine) || ry_updater_needs_engine(engine))
        return false;
    return !has_loadable_name(engine) ||
           (!engine->is_paused && engine->breaker.state != RY_BREAKER_TRIPPED);
}

/* Work that names no model must not mix two. Before it is refused, engines that may have loaded
 * another directory since they were asked are asked again. */
static void check_models(struct ry_engine_choice *choice, double now)
{
    struct ry_engine *pair[2] = {0};
    bool is_sure = true;

    for (size_t i = 0; !choice->config->model && i < choice->pool->count; i++) {
        struct ry_engine *engine = choice->pool->engines[i];

        if (!choice->is_named[i] || !shows_model(choice, engine))
            continue;
        if (!pair[0])
            pair[0] = engine;
        else if (strcmp(engine->model, pair[0]->model) != 0 &&
                 strcmp(engine->listed, pair[0]->listed) != 0)
            pair[1] = engine;
    }
    if (!pair[1]) {
        choice->mixed_since = 0;
        return;
    }
    choice->mixed_since = choice->mixed_since > 0 ? choice->mixed_since : now;
    choice->is_settling = true;
    for (size_t i = 0; i < RY_COUNT(pair); i++) {
        bool is_stale = has_loadable_name(pair[i]) && pair[i]->listed_at < choice->mixed_since;

        pair[i]->wants_listing |= is_stale && !pair[i]->probe_kind;
        is_sure &= !is_stale;
    }
    if (is_sure)
        ry_fail(&choice->refusal,
                "the job names no `model`, and its engines serve different ones: \"%s\" at %s and "
                "\"%s\" at %s; name the model, or only engines that serve it",
                pair[0]->model, pair[0]->spec.url, pair[1]->model, pair[1]->spec.url);
}

/* False until the engine has said which keys it knows, if it would ignore others. */
static bool check_keys(struct ry_engine_choice *choice, struct ry_engine *engine)
{
    const struct ry_sampling *sampling = choice->config->sampling;
    const char *key = engine->dialect->request_schema && !json_is_null(engine->keys)
                          ? ry_unknown_request_key(sampling, engine->keys)
                          : NULL;

    if (key && engine->keys)
        ry_fail(&choice->refusal, "%s knows no key \"%.60s\", and would ignore it",
                engine->spec.url, key);
    engine->wants_keys |= key && !engine->keys;
    return !key;
}

void ry_engine_choice_refresh(struct ry_engine_choice *choice, bool has_begun, double now)
{
    const struct ry_engine_pool *pool = choice->pool;

    if (!choice->are_names_known || choice->pool_changes != pool->changes)
        match_names(choice);
    refresh_model_name(choice);
    choice->has_exact = choice->are_busy = false;
    choice->slots = choice->free_slots = 0;
    choice->update = NULL;
    choice->lacking = NULL;
    /* A new job's engines join the pool one by one, once it has been accepted. */
    choice->is_settling = choice->are_some_missing && !earlier_count(choice) &&
                          now - choice->opened_at < LONGEST_SETTLING;
    for (size_t i = 0; i < pool->count; i++) {
        struct ry_engine *engine = pool->engines[i];
        const struct ry_breaker *breaker = &engine->breaker;

        choice->usable[i] = choice->exact[i] = NULL;
        if (!choice->is_named[i])
            continue;
        choice->is_settling |= !engine->is_known && !*engine->problem.message && !has_begun &&
                               now - fmax(engine->probed_at, choice->opened_at) < LONGEST_SETTLING;
        if (has_other_model(choice, engine))
            continue;
        note_weights(choice, engine);
        if (breaker->state == RY_BREAKER_TRIPPED)
            continue;
        choice->has_exact |= engine->dialect->is_token_exact;
        choice->are_busy |= breaker->in_flight > 0;
        if (engine->is_paused || !ry_updater_is_ready(engine) || is_behind(choice, engine) ||
            would_change_model(choice, engine) || ry_engine_choice_is_foreign(choice, engine) ||
            !check_keys(choice, engine))
            continue;
        choice->usable[i] = breaker;
        choice->exact[i] = engine->dialect->is_token_exact ? breaker : NULL;
        choice->slots += (size_t)breaker->window;
        choice->free_slots += (size_t)fmax(0, breaker->window - (double)breaker->in_flight);
    }
    if (choice->slots)
        choice->update = NULL;
    check_models(choice, now);
}

/* How long an engine that gives the client nothing is worth waiting for. */
static double worth_waiting(const struct ry_engine_choice *choice, const struct ry_engine *engine)
{
    const struct ry_client_policy *policy = &choice->config->policy;
    bool awaits_another = choice->config->model && (choice->model_name == RY_NAME_LISTED ||
                                                    choice->model_name == RY_NAME_IN_DOUBT);

    if (has_other_model(choice, engine))
        return awaits_another ? policy->patience : PATIENCE_WHEN_BARRED;
    if (engine->is_barred)
        return PATIENCE_WHEN_BARRED;
    return engine->was_reached ? policy->patience : policy->patience_if_never_reached;
}

static void explain_one(const struct ry_engine_choice *choice, const struct ry_engine *engine,
                        struct ry_error *reason)
{
    const char *model = choice->config->model;
    const char *url = engine->spec.url;
    const char *problem =
        *engine->problem.message ? engine->problem.message : "it has not answered yet";

    if (has_other_model(choice, engine) && model && choice->model_name != RY_NAME_ALIAS)
        ry_fail(reason, "%s serves \"%s\", not \"%s\"", url, engine->model, model);
    else if (has_other_model(choice, engine) || would_change_model(choice, engine))
        ry_fail(reason, "%s serves \"%s\", but the job began with \"%s\"", url, engine->model,
                source_text(choice, 0, "model"));
    else if (ry_engine_choice_is_foreign(choice, engine))
        ry_fail(reason, "%s has the weights of the job %s; give it this job's again", url,
                engine->target->weights.job);
    else if (engine->updater.sync.state == RY_WEIGHTS_MISSING)
        ry_fail(reason, "%s lacks its weights: %s", url, engine->updater.sync.problem.message);
    else if (is_behind(choice, engine))
        ry_fail(reason, "%s is at weight version %" PRId64 ", and the job at %" PRId64, url,
                engine->target->weights.version, choice->version);
    else if (model && choice->model_name == RY_NAME_IN_DOUBT)
        ry_fail(reason, "%s, which may be the one that serves \"%s\": %s", url, model, problem);
    else
        ry_fail(reason, "%s: %s", url, problem);
}

double ry_engine_choice_explain(const struct ry_engine_choice *choice, struct ry_error *reason)
{
    const struct ry_client_policy *policy = &choice->config->policy;
    const struct ry_engine *best = NULL;

    /* The one to tell of has the model, if any has, and is the likeliest to recover. */
    for (size_t i = 0; i < choice->pool->count; i++) {
        const struct ry_engine *engine = choice->pool->engines[i];

        if (!choice->is_named[i])
            continue;
        int lead = best ? has_other_model(choice, best) - has_other_model(choice, engine) : 1;

        if (lead > 0 || (!lead && worth_waiting(choice, engine) > worth_waiting(choice, best)))
            best = engine;
    }
    if (best) {
        explain_one(choice, best, reason);
        return fmin(worth_waiting(choice, best), policy->patience);
    }
    ry_fail(reason, policy->engines ? "none of the job's engines is in the pool"
                                    : "the pool is empty; add an engine");
    return policy->patience;
}

void ry_engine_choice_label(struct ry_engine_choice *choice, const struct ry_engine *engine,
                            struct ry_sample *sample)
{
    const char *asked = choice->config->model;
    bool has_own_name = !asked || (engine->dialect->takes_any_name && *engine->model);
    const char *model = has_own_name ? engine->model : asked;
    size_t count = json_array_size(choice->sources), i = 0;
    char adapted[RY_LONGEST_MODEL + sizeof WITH_ADAPTER];

    if (ry_engine_adapter(engine)) {
        stpcpy(stpcpy(adapted, engine->model), WITH_ADAPTER);
        model = adapted;
    }
    while (i < count && (strcmp(source_text(choice, i, "url"), engine->spec.url) != 0 ||
                         strcmp(source_text(choice, i, "model"), model) != 0))
        i++;
    if (i == count) {
        json_t *source = json_pack("{ss ss}", "url", engine->spec.url, "model", model);
        bool is_added = json_array_append_new(choice->sources, source) == 0;

        choice->new_sources += is_added;
        sample->segments.failed |= !is_added;
    }
    if (!count && choice->model_name == RY_NAME_ALIAS)
        RY_LOG(engine->log, RY_WARNING, "no engine lists the job's model, so their own is used",
               ry_log_text("asked", asked), ry_log_text("used", model));
    sample->engine = source_text(choice, i, "url");
    sample->model = source_text(choice, i, "model");
    sample->logprobs_kind =
        engine->spec.logprobs_kind ? engine->spec.logprobs_kind : engine->dialect->logprobs_kind;
}
