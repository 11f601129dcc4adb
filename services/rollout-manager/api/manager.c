/* The manager's start and end, and where its jobs live. */
#include "rollout-manager/api/manager.h"

#include "rollout-manager/jobs/job_file.h"
#include "rollout-manager/settings.h"

extern const struct ry_job_api ry_rollouts_api, ry_selfplay_api;

static const struct ry_job_api *const KINDS[] = {&ry_rollouts_api, &ry_selfplay_api};
_Static_assert(RY_COUNT(KINDS) <= RY_MOST_JOB_KINDS, "the manager has room for each");

static const double FACT_PERIOD = 0.25;

enum ry_code ry_job_directory(const struct ry_served_jobs *jobs, const char *id,
                              struct ry_path *directory, struct ry_error *error)
{
    if (!id || !ry_is_job_id(id))
        return ry_refuse(error, RY_INVALID_ARGUMENT,
                         "a job's id must be 1 to %d letters, digits or ._:@- characters, and not "
                         "start with a dot",
                         RY_LONGEST_NAME);
    const char *root = ry_manager_root(jobs->manager, error);

    if (!root)
        return RY_INTERNAL;
    *directory = ry_path_in(ry_path_in(root, jobs->api->name).text, id);
    return RY_OK;
}

const char *ry_manager_root(struct ry_manager *manager, struct ry_error *error)
{
    struct ry_error cause;

    pthread_mutex_lock(&manager->root_lock);
    if (!*manager->root.text && ry_make_temporary_directory(&manager->root, &cause))
        RY_LOG(&manager->service->log, RY_WARNING, "with --temporary, jobs end with this process",
               ry_log_text("directory", manager->root.text));
    bool has_root =
        *manager->root.text || ry_fail(error, "the manager is --temporary, and %s", cause.message);

    pthread_mutex_unlock(&manager->root_lock);
    return has_root ? manager->root.text : NULL;
}

static bool add_configured_engines(struct ry_manager *manager, struct ry_error *error)
{
    const struct ry_manager_settings *settings = ry_manager_settings_of(manager->service);
    struct ry_str urls = ry_str_of(settings->engines ? settings->engines : "");
    bool is_added = true;

    for (size_t start = 0; is_added && start < urls.size;) {
        struct ry_str url = ry_str_slice(urls, start, ry_str_find(urls, start, ","));
        json_t *description =
            json_pack("{ss% ss*}", "url", url.data, url.size, "api_key", settings->engine_key);
        struct ry_engine_spec spec;

        is_added = ry_engine_spec_read(description, &spec, error) &&
                   ry_engine_pool_add(manager->pool, &spec, true, error) == RY_OK;
        json_decref(description);
        start += url.size + 1;
    }
    return is_added;
}

static bool serve_kind(struct ry_manager *manager, const struct ry_job_api *api,
                       struct ry_error *error)
{
    struct ry_served_jobs *jobs = &manager->kinds[manager->kind_count++];
    const char *data = manager->service->settings.data;

    *jobs = (struct ry_served_jobs){.manager = manager, .api = api};
    ry_job_routes_add(jobs);
    return (jobs->table = api->start(jobs, error)) &&
           (!data || ry_job_table_adopt(jobs->table, ry_path_in(data, api->name).text, error));
}

static void save_facts(void *manager)
{
    ry_manager_save_facts(manager);
}

bool ry_manager_open(struct ry_manager *manager, struct ry_error *error)
{
    struct ry_service *service = manager->service;

    ry_ticker_init(&manager->fact_saver, save_facts, manager, FACT_PERIOD);
    pthread_mutex_init(&manager->root_lock, NULL);
    pthread_mutex_init(&manager->pool_file_lock, NULL);
    pthread_mutex_init(&manager->network_space.lock, NULL);
    manager->network_space.limit = ry_manager_settings_of(service)->network_space;
    if (service->settings.data)
        snprintf(manager->root.text, sizeof manager->root.text, "%s", service->settings.data);
    ry_engine_routes_add(manager);
    ry_network_routes_add(manager);
    bool is_open =
        (manager->pool = ry_engine_pool_start(&service->log, &service->governor, error)) &&
        ry_manager_load_pool(manager, error) && add_configured_engines(manager, error);

    for (size_t i = 0; is_open && i < RY_COUNT(KINDS); i++)
        is_open = serve_kind(manager, KINDS[i], error);
    return is_open && ry_ticker_start(&manager->fact_saver, error);
}

void ry_manager_close(struct ry_manager *manager)
{
    struct ry_error ignored;

    ry_ticker_stop(&manager->fact_saver);
    if (manager->saved_pool)
        ry_manager_save_facts(manager);
    while (manager->kind_count)
        ry_job_table_free(manager->kinds[--manager->kind_count].table);
    ry_engine_pool_stop(manager->pool);
    json_decref(manager->saved_pool);
    json_decref(manager->saved_engines);
    if (*manager->root.text && !manager->service->settings.data)
        ry_remove_tree(manager->root.text, &ignored);
}
