/* The manager's start and end, and where its jobs live. */
#include "rollout-manager/api/manager.h"

#include "rollout-manager/api/cluster_scoring.h"
#include "rollout-manager/settings.h"

#include <dirent.h>
#include <errno.h>

bool ry_check_job_id(const char *id, struct ry_error *error)
{
    return (id && ry_is_job_id(id)) ||
           ry_fail(error,
                   "a job's id must be 1 to %d letters, digits or ._:@- characters, and not start "
                   "with a dot",
                   RY_LONGEST_NAME);
}

const char *ry_manager_root(struct ry_manager *manager, struct ry_error *error)
{
    struct ry_error cause;

    pthread_mutex_lock(&manager->lock);
    if (!*manager->root.text && ry_make_temporary_directory(&manager->root, &cause))
        RY_LOG(&manager->service->log, RY_WARNING, "with --temporary, jobs end with this process",
               ry_log_text("directory", manager->root.text));
    bool has_root =
        *manager->root.text || ry_fail(error, "the manager is --temporary, and %s", cause.message);

    pthread_mutex_unlock(&manager->lock);
    return has_root ? manager->root.text : NULL;
}

/* One job that cannot be opened must not keep the others, or scoring, from being served. */
static void adopt(struct ry_manager *manager, const char *folder, const char *name)
{
    bool is_trash = ry_str_ends_with(ry_str_of(name), RY_TRASH_SUFFIX);
    struct ry_path path = ry_path_in(ry_path_in(manager->root.text, folder).text, name);
    struct ry_error error;

    if (!is_trash && !ry_is_job_id(name))
        return;
    enum ry_code code =
        is_trash ? RY_ABSENT
        : strcmp(folder, RY_SELFPLAY_FOLDER) == 0
            ? ry_selfplay_queue_adopt(manager->selfplay, manager->root.text, name, &error)
            : ry_generator_adopt(manager->generator, name, path.text, &error);

    if (is_trash ? !ry_remove_tree(path.text, &error) : code && code != RY_ABSENT)
        RY_LOG(&manager->service->log, RY_FAILURE, "a job cannot be opened",
               ry_log_text("job", name), ry_log_text("reason", error.message));
}

static bool adopt_jobs(struct ry_manager *manager, const char *folder, struct ry_error *error)
{
    struct ry_path path = ry_path_in(manager->root.text, folder);
    DIR *listing = opendir(path.text);

    if (!listing)
        return errno == ENOENT || ry_fail_errno(error, "cannot read %s", path.text);
    for (const struct dirent *entry; (entry = readdir(listing));)
        adopt(manager, folder, entry->d_name);
    closedir(listing);
    return true;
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
                   ry_generator_add_engine(manager->generator, &spec, true, error) == RY_OK;
        json_decref(description);
        start += url.size + 1;
    }
    return is_added;
}

bool ry_manager_open(struct ry_manager *manager, struct ry_error *error)
{
    struct ry_service *service = manager->service;
    struct ry_generator_config config = {ry_cluster_scoring(manager->score_routes), &service->log,
                                         .governor = &service->governor};

    pthread_mutex_init(&manager->lock, NULL);
    pthread_mutex_init(&manager->network_space.lock, NULL);
    manager->network_space.limit = ry_manager_settings_of(service)->network_space;
    if (service->settings.data)
        snprintf(manager->root.text, sizeof manager->root.text, "%s", service->settings.data);
    ry_engine_routes_add(manager);
    ry_job_routes_add(manager);
    ry_rollout_routes_add(manager);
    ry_result_routes_add(manager);
    ry_selfplay_routes_add(manager);
    ry_package_routes_add(manager);
    ry_network_routes_add(manager);
    if (!(manager->generator = ry_generator_start(&config, error)) ||
        !(manager->selfplay = ry_selfplay_queue_start(&service->log, &service->governor, error)))
        return false;
    manager->rollout_jobs.generator = manager->generator;
    manager->selfplay_jobs.queue = manager->selfplay;
    return ry_manager_load_pool(manager, error) && add_configured_engines(manager, error) &&
           (!service->settings.data || (adopt_jobs(manager, RY_ROLLOUTS_FOLDER, error) &&
                                        adopt_jobs(manager, RY_SELFPLAY_FOLDER, error)));
}

void ry_manager_close(struct ry_manager *manager)
{
    struct ry_error ignored;

    ry_selfplay_queue_stop(manager->selfplay);
    ry_generator_stop(manager->generator);
    json_decref(manager->saved_engines);
    if (*manager->root.text && !manager->service->settings.data)
        ry_remove_tree(manager->root.text, &ignored);
}
