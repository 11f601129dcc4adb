/* Which engines have the run's model. Asking would not tell, as some take any name. */
#include "rollout-manager/rollouts/run/sample.h"

static const char *recorded_text(const struct ry_run *run, size_t index, const char *key)
{
    return json_string_value(json_object_get(json_array_get(run->engines.recorded, index), key));
}

static bool began_with(const struct ry_run *run, const char *model)
{
    for (size_t i = 0; i < run->engines.earlier_count; i++)
        if (strcmp(recorded_text(run, i, "model"), model) == 0)
            return true;
    return false;
}

static enum ry_model_name judge_name(const struct ry_run *run)
{
    const struct ry_engine_pool *pool = run->config.pool;
    const struct ry_engine *first = NULL;
    bool are_all_known = !run->engines.are_some_missing;
    bool are_all_alike = true;

    for (size_t i = 0; i < pool->count; i++) {
        const struct ry_engine *engine = pool->engines[i];

        if (!run->engines.is_named[i])
            continue;
        if (strcmp(engine->model, run->settings->model) == 0)
            return RY_NAME_LISTED;
        first = first ? first : engine;
        are_all_known &= engine->is_known;
        are_all_alike &=
            ry_takes_any_name(engine->dialect) && strcmp(engine->model, first->model) == 0;
    }
    if (!first || !are_all_known)
        return RY_NAME_IN_DOUBT;

    /* Earlier samples bear the name only if some engine knew it. */
    return are_all_alike && !began_with(run, run->settings->model) ? RY_NAME_ALIAS
                                                                   : RY_NAME_UNLISTED;
}

void ry_run_model_refresh(struct ry_run *run)
{
    enum ry_model_name *name = &run->engines.model_name;

    if (!run->settings->model || *name == RY_NAME_LISTED)
        return;
    enum ry_model_name judged = judge_name(run);

    /* An engine that joins or leaves later must not hand the job to another model. */
    if (judged == RY_NAME_LISTED || *name == RY_NAME_IN_DOUBT)
        *name = judged;
}

/* Where none was named, a job must not go on with another model than it began with; but in a
 * training run the name may change with the weights. */
bool ry_run_model_excludes(const struct ry_run *run, const struct ry_engine *engine)
{
    const struct ry_run_engines *view = &run->engines;

    if (!*engine->model)
        return false;
    if (!run->settings->model || view->model_name == RY_NAME_ALIAS)
        return !run->settings->groups && view->earlier_count && !began_with(run, "") &&
               !began_with(run, engine->model);
    if (view->model_name == RY_NAME_UNLISTED)
        return ry_takes_any_name(engine->dialect);
    return strcmp(engine->model, run->settings->model) != 0;
}

void ry_run_model_explain(const struct ry_run *run, const struct ry_engine *engine,
                          struct ry_error *reason)
{
    if (run->settings->model && run->engines.model_name != RY_NAME_ALIAS)
        ry_fail(reason, "%s serves \"%s\", not \"%s\"", engine->spec.url, engine->model,
                run->settings->model);
    else
        ry_fail(reason, "%s serves \"%s\", but the job began with \"%s\"", engine->spec.url,
                engine->model, recorded_text(run, 0, "model"));
}

int64_t ry_run_model_record(struct ry_run *run, const struct ry_engine *engine)
{
    const char *asked = run->settings->model;
    bool has_own_name = !asked || (ry_takes_any_name(engine->dialect) && *engine->model);
    const char *model = has_own_name ? engine->model : asked;
    json_t *recorded = run->engines.recorded;
    size_t count = json_array_size(recorded);

    for (size_t i = 0; i < count; i++)
        if (strcmp(recorded_text(run, i, "url"), engine->spec.url) == 0 &&
            strcmp(recorded_text(run, i, "model"), model) == 0)
            return (int64_t)i + 1;
    if (json_array_append_new(recorded,
                              json_pack("{ss ss}", "url", engine->spec.url, "model", model)) != 0)
        return 0;
    ry_journal_add_engine(run->config.journal, engine->spec.url, model);
    if (!count && run->engines.model_name == RY_NAME_ALIAS)
        RY_LOG(engine->log, RY_WARNING, "no engine lists the job's model, so their own is used",
               ry_log_text("asked", asked), ry_log_text("used", model));
    return (int64_t)count + 1;
}
