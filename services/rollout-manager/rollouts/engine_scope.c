#include "rollout-manager/rollouts/engine_scope.h"

#include "rollout-manager/rollouts/rollout.h"

static json_t *describe(const char *id, double created, const json_t *settings)
{
    const json_t *engines = json_object_get(settings, "engines");
    json_t *copy = json_deep_copy(engines);

    return engines && !copy
               ? NULL
               : json_pack("{ss sf so* ss*}", "job", id, "created", created, "engines", copy,
                           "model", json_string_value(json_object_get(settings, "model")));
}

enum ry_code ry_rollout_scope(struct ry_job_table *table, const char *id,
                              struct ry_job_watch *watch, json_t **job, struct ry_error *error)
{
    json_t *status;
    enum ry_code code = ry_job_status(table, id, watch, false, &status, error);

    *job = status ? describe(id, json_number_value(json_object_get(status, "created")),
                             json_object_get(status, "settings"))
                  : NULL;
    if (status && !*job)
        code = ry_refuse(error, RY_INTERNAL, "out of memory");
    json_decref(status);
    return code;
}

json_t *ry_training_scopes(struct ry_job_table *table)
{
    json_t *jobs = json_array();
    bool is_whole = true;

    pthread_mutex_lock(&table->lock);
    for (const struct ry_job *job = table->jobs; job; job = job->hh.next) {
        const struct ry_rollout_settings *settings = &((const struct ry_rollout *)job)->settings;

        if (job->presence == RY_JOB_LISTED && job->state != RY_JOB_CANCELLED && settings->groups)
            is_whole &=
                json_array_append_new(jobs, describe(job->id, job->created, settings->json)) == 0;
    }
    pthread_mutex_unlock(&table->lock);
    if (is_whole)
        return jobs;
    json_decref(jobs);
    return NULL;
}

struct ry_engine_scope ry_scope_of(const json_t *job)
{
    const json_t *engines = json_object_get(job, "engines");

    return (struct ry_engine_scope){json_array_size(engines) ? engines : NULL,
                                    json_string_value(json_object_get(job, "model")),
                                    json_string_value(json_object_get(job, "job"))};
}
