/* The workshop's start and end, and where its jobs live. */
#include "rollout-manager/serving/workshop.h"

#include "rollout-manager/serving/cluster_scoring.h"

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

const char *ry_workshop_root(struct ry_workshop *workshop, struct ry_error *error)
{
    struct ry_error cause;

    pthread_mutex_lock(&workshop->lock);
    if (!*workshop->root.text && ry_make_temporary_directory(&workshop->root, &cause))
        RY_LOG(&workshop->service->log, RY_WARNING, "with --temporary, jobs end with this process",
               ry_log_text("directory", workshop->root.text));
    bool has_root =
        *workshop->root.text || ry_fail(error, "the manager is --temporary, and %s", cause.message);

    pthread_mutex_unlock(&workshop->lock);
    return has_root ? workshop->root.text : NULL;
}

/* One job that cannot be opened must not keep the others, or scoring, from being served. */
static void adopt(struct ry_workshop *workshop, const char *folder, const char *name)
{
    bool is_rubbish = ry_str_ends_with(ry_str_of(name), RY_RUBBISH_SUFFIX);
    struct ry_path path = ry_path_in(ry_path_in(workshop->root.text, folder).text, name);
    struct ry_error error;

    if (!is_rubbish && !ry_is_job_id(name))
        return;
    enum ry_code code =
        is_rubbish ? RY_ABSENT
        : strcmp(folder, RY_SELFPLAY_FOLDER) == 0
            ? ry_selfplay_queue_adopt(workshop->selfplay, workshop->root.text, name, &error)
            : ry_generator_adopt(workshop->generator, name, path.text, &error);

    if (is_rubbish ? !ry_remove_tree(path.text, &error) : code && code != RY_ABSENT)
        RY_LOG(&workshop->service->log, RY_FAILURE, "a job cannot be opened",
               ry_log_text("job", name), ry_log_text("reason", error.message));
}

static bool adopt_jobs(struct ry_workshop *workshop, const char *folder, struct ry_error *error)
{
    struct ry_path path = ry_path_in(workshop->root.text, folder);
    DIR *listing = opendir(path.text);

    if (!listing)
        return errno == ENOENT || ry_fail_errno(error, "cannot read %s", path.text);
    for (const struct dirent *entry; (entry = readdir(listing));)
        adopt(workshop, folder, entry->d_name);
    closedir(listing);
    return true;
}

static bool add_configured_engines(struct ry_workshop *workshop, struct ry_error *error)
{
    const struct ry_settings *settings = &workshop->service->settings;
    struct ry_str urls = ry_str_of(settings->engines ? settings->engines : "");
    bool is_added = true;

    for (size_t start = 0; is_added && start < urls.size;) {
        struct ry_str url = ry_str_slice(urls, start, ry_str_find(urls, start, ","));
        json_t *description =
            json_pack("{ss% ss*}", "url", url.data, url.size, "api_key", settings->engine_key);
        struct ry_engine_spec spec;

        is_added = ry_engine_spec_read(description, &spec, error) &&
                   ry_generator_add_engine(workshop->generator, &spec, true, error) == RY_OK;
        json_decref(description);
        start += url.size + 1;
    }
    return is_added;
}

bool ry_workshop_open(struct ry_workshop *workshop, struct ry_error *error)
{
    struct ry_service *service = workshop->service;
    struct ry_generator_config config = {ry_cluster_scoring(workshop->score_routes), &service->log,
                                         .governor = &service->governor};

    pthread_mutex_init(&workshop->lock, NULL);
    pthread_mutex_init(&workshop->network_space.lock, NULL);
    workshop->network_space.limit = service->settings.network_space;
    if (service->settings.data)
        snprintf(workshop->root.text, sizeof workshop->root.text, "%s", service->settings.data);
    ry_engine_routes_add(workshop);
    ry_job_routes_add(workshop);
    ry_rollout_routes_add(workshop);
    ry_result_routes_add(workshop);
    ry_selfplay_routes_add(workshop);
    ry_package_routes_add(workshop);
    ry_network_routes_add(workshop);
    if (!(workshop->generator = ry_generator_start(&config, error)) ||
        !(workshop->selfplay = ry_selfplay_queue_start(&service->log, &service->governor, error)))
        return false;
    workshop->rollout_jobs.generator = workshop->generator;
    workshop->selfplay_jobs.queue = workshop->selfplay;
    return ry_workshop_load_pool(workshop, error) && add_configured_engines(workshop, error) &&
           (!service->settings.data || (adopt_jobs(workshop, RY_ROLLOUTS_FOLDER, error) &&
                                        adopt_jobs(workshop, RY_SELFPLAY_FOLDER, error)));
}

void ry_workshop_close(struct ry_workshop *workshop)
{
    struct ry_error ignored;

    ry_selfplay_queue_stop(workshop->selfplay);
    ry_generator_stop(workshop->generator);
    json_decref(workshop->saved_engines);
    if (*workshop->root.text && !workshop->service->settings.data)
        ry_remove_tree(workshop->root.text, &ignored);
}
