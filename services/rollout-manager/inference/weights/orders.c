#include "rollout-manager/inference/weights/orders.h"

#include "rollout-manager/inference/weights/sync.h"

#include <inttypes.h>
#include <stdio.h>

static uint64_t next_stamp(struct ry_targets *targets, uint64_t now)
{
    return targets->stamp = now > targets->stamp ? now : targets->stamp + 1;
}

/* Gives `target` all that is asked of `other`. */
static void copy_state(struct ry_target *target, const struct ry_target *other)
{
    struct ry_target copy = *other;

    memcpy(copy.url, target->url, sizeof copy.url);
    copy.facts = target->facts;
    copy.covered_at = 0;
    *target = copy;
}

static void leave_default(const struct ry_targets *targets, struct ry_target *target)
{
    if (!target->changed_at)
        copy_state(target, ry_targets_resolve(targets, target));
}

static void add_rollback(struct ry_target *target, struct ry_rollback rollback)
{
    struct ry_rollback *list = target->rollbacks;

    while (target->rollback_count && list[target->rollback_count - 1].version >= rollback.version)
        target->rollback_count--;
    /* The two oldest become one with the lower version and the later stamp, which voids more. */
    if (target->rollback_count == RY_MOST_ROLLBACKS) {
        list[1].version = list[0].version;
        memmove(list, list + 1, --target->rollback_count * sizeof *list);
    }
    list[target->rollback_count++] = rollback;
}

static const char *directory_of(const struct ry_weights *weights)
{
    return *weights->adapter ? weights->adapter : weights->path;
}

/* The engines in the pool that an order is for. */
struct survey {
    size_t present;
    size_t failed;                  /* They were given their weights, and have never had them. */
    const struct ry_target *known;  /* One that has said its model. */
    const struct ry_target *other;  /* One with another model. */
    const struct ry_target *unable; /* One without routes for weights. */
    const struct ry_target *asleep;
    const struct ry_target *loaded; /* One that is at work with a directory that it was given. */
    const struct ry_target *unfit;  /* One with a base that the order's adapter is not for. */
};

static bool is_of_other_job(const struct ry_engine_order *order, const struct ry_weights *weights)
{
    return order->scope.job && *weights->job && strcmp(order->scope.job, weights->job) != 0;
}

/* An adapter is not for a model that another run has left behind, or that is newer. */
static bool keeps_base(const struct ry_engine_order *order, const struct ry_weights *earlier)
{
    return !is_of_other_job(order, earlier) && order->version >= earlier->base_version;
}

/* A `resume` that states the version again keeps the directory, unless another job says it or no
 * engine could load that. */
static bool repeats(const struct ry_engine_order *order, const struct ry_weights *weights,
                    const struct survey *survey)
{
    if (!weights->stamp || order->version != weights->version)
        return false;
    if (order->kind == RY_RESUME)
        return (!survey->present || survey->failed < survey->present) &&
               !is_of_other_job(order, weights);
    return order->is_adapter == (*weights->adapter != '\0') &&
           (!order->is_adapter || keeps_base(order, weights)) &&
           strcmp(order->path, directory_of(weights)) == 0;
}

static struct ry_weights weights_of(const struct ry_engine_order *order,
                                    const struct ry_weights *earlier, const char *model)
{
    struct ry_weights weights = {.version = order->version, .stamp = order->stamp};

    snprintf(weights.model, sizeof weights.model, "%s", model);
    if (order->kind != RY_LOAD)
        return weights;
    weights.is_reused =
        order->version != earlier->version && strcmp(order->path, directory_of(earlier)) == 0;
    if (!order->is_adapter) {
        snprintf(weights.path, sizeof weights.path, "%s", order->path);
        weights.path_stamp = order->stamp;
        weights.base_version = order->version;
        return weights;
    }
    snprintf(weights.adapter, sizeof weights.adapter, "%s", order->path);
    if (keeps_base(order, earlier)) {
        memcpy(weights.path, earlier->path, sizeof weights.path);
        weights.path_stamp = earlier->path_stamp;
        weights.base_version = earlier->base_version;
    }
    return weights;
}

static void change(struct ry_target *target, const struct ry_engine_order *order,
                   const struct survey *survey)
{
    bool is_named = order->scope.engines && (!order->scope.job || !survey->present);
    /* Only at version 0 and without a pause can they be those that the engine started with. */
    bool has_sent = order->kind == RY_RESUME && (order->version > 0 || target->paused_at);

    target->changed_at = order->stamp;
    if (order->kind == RY_PAUSE && !target->paused_at)
        target->paused_at = order->stamp;
    if (order->kind == RY_RESUME || order->kind == RY_LOAD)
        target->paused_at = 0;
    if (order->kind == RY_SLEEP || order->kind == RY_WAKE || order->kind == RY_LOAD)
        target->is_asleep = order->kind == RY_SLEEP;
    if (order->version < 0)
        return;
    if (order->version < target->weights.version)
        add_rollback(target, (struct ry_rollback){order->stamp, order->version});
    if (!repeats(order, &target->weights, survey))
        target->weights =
            weights_of(order, &target->weights,
                       survey->known && !survey->other ? survey->known->facts.model : "");
    if (has_sent && !target->weights.path_stamp && !*target->weights.adapter) {
        target->weights.path_stamp = order->stamp;
        target->weights.base_version = order->version;
    }
    if (order->kind == RY_LOAD && !order->is_adapter)
        ry_target_note_directory(target, order->path);
    snprintf(target->weights.job, sizeof target->weights.job, "%s",
             order->scope.job ? order->scope.job : "");
    target->stated_at = order->stamp;
    target->covered_at = *target->url && (target->facts.is_present || is_named) ? order->stamp : 0;
    target->was_present = target->facts.is_present;
    target->is_open = !survey->present;
}

static struct survey take_survey(const struct ry_targets *targets,
                                 const struct ry_engine_order *order, const bool *is_selected)
{
    struct survey survey = {0};

    for (size_t i = 0; i < targets->count; i++) {
        const struct ry_target *target = targets->items[i];

        if (!is_selected[i] || !target->facts.is_present)
            continue;
        const struct ry_target *resolved = ry_targets_resolve(targets, target);

        survey.present++;
        survey.failed += target->facts.holds != resolved->weights.stamp &&
                         target->facts.answered >= target->covered_at;
        if (target->facts.dialect && !ry_weight_routes_of(&target->facts))
            survey.unable = target;
        if (*resolved->weights.path && target->facts.holds == resolved->weights.stamp &&
            !resolved->paused_at)
            survey.loaded = resolved;
        if (order->kind == RY_LOAD && order->is_adapter && resolved->weights.path_stamp &&
            !keeps_base(order, &resolved->weights))
            survey.unfit = target;
        if (resolved->is_asleep)
            survey.asleep = target;
        if (*target->facts.model && !survey.known)
            survey.known = target;
        else if (*target->facts.model &&
                 strcmp(target->facts.model, survey.known->facts.model) != 0)
            survey.other = target;
    }
    return survey;
}

static bool is_possible(const struct ry_engine_order *order, const struct survey *survey,
                        struct ry_error *error)
{
    bool needs_routes = order->kind == RY_LOAD || order->kind == RY_SLEEP;

    if (needs_routes && !survey->present)
        return ry_fail(error, "none of these engines is in the pool");
    if (needs_routes && survey->unable && survey->unable->facts.is_router)
        return ry_fail(error, "%s is SGLang's router; name its workers, which its /workers lists",
                       survey->unable->url);
    if (needs_routes && survey->unable)
        return ry_fail(error,
                       "%s is of the kind %s, and only vllm and sglang load weights and sleep; "
                       "change its weights between pause and resume",
                       survey->unable->url, survey->unable->facts.dialect->name);
    if (order->kind == RY_LOAD && !order->scope.engines && survey->other)
        return ry_fail(
            error,
            "the engines serve \"%s\" and \"%s\"; name a `job` or the `engines` that the "
            "weights are for",
            survey->known->facts.model, survey->other->facts.model);
    if (survey->unfit)
        return ry_fail(
            error,
            "%s has the model of an earlier run, or of a newer version; load the model that "
            "the adapter is for with `path`, and then the adapter",
            survey->unfit->url);
    /* Nobody has changed its weights, as that would have taken a pause. */
    if (order->kind == RY_RESUME && order->version >= 0 && survey->loaded &&
        order->version < survey->loaded->weights.version)
        return ry_fail(error,
                       "the engines hold version %" PRId64 " from %.200s; load the earlier weights "
                       "with `weights`, or yourself between pause and resume",
                       survey->loaded->weights.version, survey->loaded->weights.path);
    return order->kind != RY_RESUME || order->version < 0 || !survey->asleep ||
           ry_fail(error, "%s is asleep; wake it before you give it weights", survey->asleep->url);
}

static bool add_urls(struct ry_targets *targets, const json_t *urls, struct ry_error *error)
{
    for (size_t i = 0; i < json_array_size(urls); i++)
        if (!ry_targets_add(targets, json_string_value(json_array_get(urls, i)), "", error))
            return false;
    return true;
}

/* For engines that join later. A job's `model` may be another name for what its engines list. */
static bool change_defaults(struct ry_targets *targets, const struct ry_engine_order *order,
                            const struct survey *survey, struct ry_error *error)
{
    const char *models[] = {order->scope.model, survey->known ? survey->known->facts.model : NULL};

    for (size_t i = 0; !order->scope.model && i < targets->count && !*targets->items[i]->url; i++)
        change(targets->items[i], order, survey);
    for (size_t i = 0; order->scope.model && i < RY_COUNT(models) && models[i]; i++) {
        struct ry_target *target = ry_targets_add(targets, "", models[i], error);

        if (!target)
            return false;
        leave_default(targets, target);
        change(target, order, survey);
    }
    return true;
}

enum ry_code ry_targets_apply(struct ry_targets *targets, struct ry_engine_order *order,
                              uint64_t now, struct ry_error *error)
{
    bool is_selected[RY_MOST_TARGETS];

    if (!add_urls(targets, order->scope.engines, error))
        return RY_INTERNAL;
    if (!ry_targets_select(targets, order->scope, is_selected))
        return ry_refuse(error, RY_UNAVAILABLE,
                         "no engine lists the job's model \"%s\", and one has yet to answer",
                         order->scope.model);
    struct survey survey = take_survey(targets, order, is_selected);

    if (!is_possible(order, &survey, error))
        return RY_FAILED_PRECONDITION;
    order->stamp = next_stamp(targets, now);
    for (size_t i = 0; i < targets->count; i++) {
        if (!is_selected[i])
            continue;
        leave_default(targets, targets->items[i]);
        change(targets->items[i], order, &survey);
    }
    return order->scope.engines || change_defaults(targets, order, &survey, error) ? RY_OK
                                                                                   : RY_INTERNAL;
}

bool ry_targets_admit(struct ry_targets *targets, const char *url, bool with_job,
                      struct ry_error *error)
{
    const struct ry_target *whole = ry_targets_default(targets, NULL);
    struct ry_target *target = ry_targets_add(targets, url, "", error);

    if (target && whole->weights.stamp > whole->facts.holds &&
        target->facts.holds != whole->weights.stamp && (whole->is_open || with_job) &&
        ry_targets_resolve(targets, target)->stated_at == whole->stated_at) {
        leave_default(targets, target);
        target->covered_at = whole->stated_at;
    }
    return target != NULL;
}

bool ry_targets_extend(struct ry_targets *targets, struct ry_engine_scope scope, uint64_t created,
                       uint64_t now, struct ry_error *error)
{
    const struct ry_target *latest = NULL;
    bool is_selected[RY_MOST_TARGETS];

    if (!add_urls(targets, scope.engines, error))
        return false;
    for (size_t i = 0; i < targets->count; i++) {
        const struct ry_target *target = targets->items[i];

        if (strcmp(target->weights.job, scope.job) == 0 &&
            target->stated_at > (latest ? latest->stated_at : created))
            latest = target;
    }
    ry_targets_select(targets, scope, is_selected);
    for (size_t i = 0; latest && i < targets->count; i++) {
        struct ry_target *target = targets->items[i];
        const struct ry_target *resolved = ry_targets_resolve(targets, target);
        bool was_ahead = resolved->weights.version > latest->weights.version;

        if (!is_selected[i] || resolved->stated_at >= latest->stated_at)
            continue;
        copy_state(target, latest);
        /* The job may have taken on that version meanwhile. It has nothing of its own to lose. */
        if (was_ahead)
            add_rollback(target,
                         (struct ry_rollback){next_stamp(targets, now), latest->weights.version});
    }
    return true;
}
