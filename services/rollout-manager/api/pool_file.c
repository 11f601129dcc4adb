/* engines.json: the pool's engines, its pause and its weight version. An engine with a key is left
 * out, as the key must not be written, so whoever added it adds it again after a restart. */
#include "common/json/json_dump.h"
#include "common/os/input.h"
#include "common/rpc/message_json.h"
#include "rollout-manager/api/manager.h"

#define POOL_FILE "engines.json"

enum { FORMAT_VERSION = 1, LARGEST_FILE = 16 * 1024 * 1024 };

/* Gives the lock back. */
static enum ry_code save(struct ry_manager *manager, enum ry_code code, struct ry_error *error)
{
    const char *data = manager->service->settings.data;

    if (!code && data) {
        json_t *pool = ry_engine_pool_json(manager->pool);
        json_t *document =
            json_pack("{si so sO sO}", "version", FORMAT_VERSION, "engines",
                      json_copy(manager->saved_engines), "paused", json_object_get(pool, "paused"),
                      "weight_version", json_object_get(pool, "weight_version"));

        if (!json_equal(document, manager->saved_pool) &&
            !ry_json_save(ry_path_in(data, POOL_FILE).text, document, error))
            code = RY_INTERNAL;
        json_decref(manager->saved_pool);
        manager->saved_pool = code ? NULL : json_incref(document);
        json_decref(document);
        json_decref(pool);
    }
    pthread_mutex_unlock(&manager->pool_file_lock);
    return code;
}

enum ry_code ry_manager_add_engine(struct ry_manager *manager, const struct ry_engine_spec *spec,
                                   bool replaces, struct ry_error *error)
{
    pthread_mutex_lock(&manager->pool_file_lock);
    enum ry_code code = ry_engine_pool_add(manager->pool, spec, replaces, error);

    if (!code && spec->key)
        json_object_del(manager->saved_engines, spec->url);
    else if (!code &&
             json_object_set_new(manager->saved_engines, spec->url, ry_engine_spec_json(spec)) != 0)
        code = ry_refuse(error, RY_INTERNAL, "out of memory");
    code = save(manager, code, error);
    return code == RY_ALREADY_EXISTS ? RY_OK : code;
}

enum ry_code ry_manager_remove_engine(struct ry_manager *manager, const char *url,
                                      struct ry_error *error)
{
    pthread_mutex_lock(&manager->pool_file_lock);
    bool was_there = ry_engine_pool_remove(manager->pool, url);

    json_object_del(manager->saved_engines, url);
    return save(manager,
                was_there ? RY_OK : ry_refuse(error, RY_ABSENT, "%s is not in the pool", url),
                error);
}

enum ry_code ry_manager_pause(struct ry_manager *manager, bool lets_requests_finish,
                              struct ry_error *error)
{
    pthread_mutex_lock(&manager->pool_file_lock);
    ry_engine_pool_pause(manager->pool, lets_requests_finish);
    return save(manager, RY_OK, error);
}

enum ry_code ry_manager_resume(struct ry_manager *manager, const int64_t *weight_version,
                               struct ry_error *error)
{
    pthread_mutex_lock(&manager->pool_file_lock);
    ry_engine_pool_resume(manager->pool, weight_version);
    return save(manager, RY_OK, error);
}

static bool restore(struct ry_manager *manager, json_t *document, struct ry_error *error)
{
    json_int_t version = json_integer_value(json_object_get(document, "version"));
    int64_t weight_version = json_integer_value(json_object_get(document, "weight_version"));
    json_t *engines = json_object_get(document, "engines");
    struct ry_engine_spec spec;
    const char *url;
    json_t *description;

    if (version > FORMAT_VERSION)
        return ry_fail(error, "it has format version %lld, from a newer Rollyard", version);
    if (version != FORMAT_VERSION || !json_is_object(engines) || weight_version < 0)
        return ry_fail(error, "expected {\"version\": %d, \"engines\": {...}}", FORMAT_VERSION);
    json_object_foreach (engines, url, description)
        if (!ry_engine_spec_read(description, &spec, error) ||
            ry_engine_pool_add(manager->pool, &spec, true, error) != RY_OK)
            return false;
    ry_engine_pool_resume(manager->pool, &weight_version);
    if (json_is_true(json_object_get(document, "paused")))
        ry_engine_pool_pause(manager->pool, false);
    return json_object_update(manager->saved_engines, engines) == 0 ||
           ry_fail(error, "out of memory");
}

bool ry_manager_load_pool(struct ry_manager *manager, struct ry_error *error)
{
    const char *data = manager->service->settings.data;
    struct ry_buffer text = {0};
    struct ry_error problem;

    if (!(manager->saved_engines = json_object()))
        return ry_fail(error, "out of memory");
    if (!data || !ry_directory_has(data, POOL_FILE))
        return true;
    struct ry_path path = ry_path_in(data, POOL_FILE);
    json_t *document = ry_input_read_file(path.text, LARGEST_FILE, &text, &problem)
                           ? ry_json_parse(ry_buffer_text(&text), &problem)
                           : NULL;
    bool is_restored = document && restore(manager, document, &problem);

    json_decref(document);
    ry_buffer_free(&text);
    return is_restored || ry_fail(error, "%s: %s. Mend it, or remove it to start with no engines",
                                  path.text, problem.message);
}
