/* engines.json: the pool's engines, and their targets. An engine with a key has only its target
 * there, as the key must not be written, so whoever added it adds it again after a restart.
 *
 * Every change is made on a copy and saved. Only then does the pool learn of it. */
#include "common/base/clock.h"
#include "common/json/json_dump.h"
#include "common/json/json_read.h"
#include "common/os/input.h"
#include "rollout-manager/api/manager.h"
#include "rollout-manager/inference/weights/orders.h"
#include "rollout-manager/inference/weights/targets_json.h"
#include "rollout-manager/rollouts/engine_scope.h"

#define POOL_FILE "engines.json"

enum { FORMAT_VERSION = 2, LARGEST_FILE = 64 * 1024 * 1024 };

struct change {
    struct ry_manager *manager;
    struct ry_targets *targets;
    json_t *engines;
};

static uint64_t microseconds(double seconds)
{
    return (uint64_t)(seconds * 1e6);
}

static uint64_t wall_clock(void)
{
    return microseconds(ry_clock_seconds(CLOCK_REALTIME));
}

/* The end is due after a failure too. */
static enum ry_code begin(struct change *change, struct ry_manager *manager, struct ry_error *error)
{
    pthread_mutex_lock(&manager->pool_file_lock);
    *change = (struct change){manager, ry_engine_pool_targets(manager->pool),
                              json_copy(manager->saved_engines)};
    return change->targets && change->engines ? RY_OK
                                              : ry_refuse(error, RY_INTERNAL, "out of memory");
}

static enum ry_code end(struct change *change, enum ry_code code)
{
    ry_targets_free(change->targets);
    json_decref(change->engines);
    pthread_mutex_unlock(&change->manager->pool_file_lock);
    return code;
}

static bool save(const struct change *change, struct ry_error *error)
{
    struct ry_manager *manager = change->manager;
    const char *data = manager->service->settings.data;

    if (!data)
        return true;
    json_t *document = json_pack("{si sO so}", "version", FORMAT_VERSION, "engines",
                                 change->engines, "targets", ry_targets_json(change->targets));
    bool is_saved = json_equal(document, manager->saved_pool) ||
                    ry_json_save(ry_path_in(data, POOL_FILE).text, document, error);

    json_decref(manager->saved_pool);
    manager->saved_pool = is_saved ? json_incref(document) : NULL;
    json_decref(document);
    return is_saved;
}

/* `order` may be NULL. */
static enum ry_code commit(struct change *change, const struct ry_engine_order *order,
                           struct ry_error *error)
{
    struct ry_manager *manager = change->manager;
    struct ry_error cause;

    if (!save(change, &cause))
        return ry_refuse(error, RY_INTERNAL, "nothing was changed: %s", cause.message);
    json_decref(manager->saved_engines);
    manager->saved_engines = json_incref(change->engines);
    ry_engine_pool_commit(manager->pool, change->targets, order);
    change->targets = NULL;
    return RY_OK;
}

/* Any job for which a version was stated may have a longer list of engines by now. */
static bool follow_jobs(struct change *change, struct ry_error *error)
{
    struct ry_targets *targets = change->targets;
    json_t *ids = json_object();
    bool is_done = true;
    const char *id;
    json_t *job;

    for (size_t i = 0; i < targets->count; i++)
        if (*targets->items[i]->weights.job)
            is_done &= json_object_set(ids, targets->items[i]->weights.job, json_null()) == 0 ||
                       ry_fail(error, "out of memory");
    json_object_foreach (ids, id, job) {
        if (ry_rollout_scope(ry_rollouts_table(change->manager), id, NULL, &job,
                             &(struct ry_error){0}) == RY_OK &&
            ry_scope_of(job).engines)
            is_done &=
                ry_targets_extend(targets, ry_scope_of(job),
                                  microseconds(ry_number_at(job, "created")), wall_clock(), error);
        json_decref(job);
    }
    json_decref(ids);
    return is_done;
}

static enum ry_code admit(struct change *change, const struct ry_engine_spec *spec, bool with_job,
                          struct ry_error *error)
{
    size_t present = 0;

    for (size_t i = 0; i < change->targets->count; i++)
        present += change->targets->items[i]->facts.is_present;
    if (present == RY_MOST_ENGINES)
        return ry_refuse(error, RY_FAILED_PRECONDITION, "the pool has %d engines already",
                         RY_MOST_ENGINES);
    return ry_targets_admit(change->targets, spec->url, with_job, error) ? RY_OK : RY_INTERNAL;
}

static bool is_present(const struct change *change, const char *url)
{
    const struct ry_target *target = ry_targets_find(change->targets, url, "");

    return target && target->facts.is_present;
}

enum ry_code ry_manager_add_engine(struct ry_manager *manager, const struct ry_engine_spec *spec,
                                   bool replaces, struct ry_error *error)
{
    struct change change;
    enum ry_code code = begin(&change, manager, error);
    bool is_new = !code && !is_present(&change, spec->url);

    if (is_new)
        code = admit(&change, spec, !replaces, error);
    if (!code && !replaces && !follow_jobs(&change, error))
        code = RY_INTERNAL;
    if (code || !(is_new || replaces))
        return end(&change, code ? code : commit(&change, NULL, error));
    if (spec->key)
        json_object_del(change.engines, spec->url);
    else if (json_object_set_new(change.engines, spec->url, ry_engine_spec_json(spec)) != 0)
        return end(&change, ry_refuse(error, RY_INTERNAL, "out of memory"));
    code = commit(&change, NULL, error);
    return end(&change, code ? code : ry_engine_pool_add(manager->pool, spec, true, error));
}

enum ry_code ry_manager_remove_engine(struct ry_manager *manager, const char *url,
                                      struct ry_error *error)
{
    struct change change;
    enum ry_code code = begin(&change, manager, error);

    if (!code && !is_present(&change, url))
        code = ry_refuse(error, RY_ABSENT, "%s is not in the pool", url);
    json_object_del(change.engines, url);
    if (!code && !(code = commit(&change, NULL, error)))
        ry_engine_pool_remove(manager->pool, url);
    return end(&change, code);
}

static enum ry_code check_one_trainer(const struct change *change, struct ry_error *error)
{
    json_t *jobs = ry_training_scopes(ry_rollouts_table(change->manager));
    struct ry_engine_scope first = ry_scope_of(json_array_get(jobs, 0));
    enum ry_code code = jobs ? RY_OK : ry_refuse(error, RY_INTERNAL, "out of memory");

    for (size_t i = 1; !code && i < json_array_size(jobs); i++) {
        struct ry_engine_scope other = ry_scope_of(json_array_get(jobs, i));

        if (!ry_targets_agree(change->targets, first, other))
            code = ry_refuse(error, RY_ALREADY_EXISTS,
                             "the jobs \"%s\" and \"%s\" train on different engines, so name a "
                             "`job` or its `engines`; or cancel the job whose training is over",
                             first.job, other.job);
    }
    json_decref(jobs);
    return code;
}

enum ry_code ry_manager_order(struct ry_manager *manager, struct ry_engine_order *order,
                              struct ry_error *error)
{
    struct change change;
    enum ry_code code = begin(&change, manager, error);

    if (!code && !order->scope.job && !order->scope.engines)
        code = check_one_trainer(&change, error);
    if (!code)
        code = ry_targets_apply(change.targets, order, wall_clock(), error);
    return end(&change, code ? code : commit(&change, order, error));
}

void ry_manager_save_facts(struct ry_manager *manager)
{
    uint64_t changes = ry_engine_pool_fact_changes(manager->pool);
    struct change change;
    struct ry_error ignored;

    if (changes == manager->saved_fact_changes || !manager->service->settings.data)
        return;
    if (begin(&change, manager, &ignored) == RY_OK && save(&change, &ignored))
        manager->saved_fact_changes = changes;
    /* After a failure too, as a full disk must not keep engines from their weights. */
    ry_engine_pool_note_saved(manager->pool, changes);
    end(&change, RY_OK);
}

/* Version 1 had one pause and one weight version, which no engine was checked for. */
static bool read_version_1(struct ry_targets *targets, const json_t *document,
                           struct ry_error *error)
{
    struct ry_target *whole = ry_targets_find(targets, "", "");

    whole->weights.version = json_integer_value(json_object_get(document, "weight_version"));
    whole->changed_at = targets->stamp = 1;
    whole->paused_at = json_is_true(json_object_get(document, "paused"));
    return whole->weights.version >= 0 || ry_fail(error, "\"weight_version\" is negative");
}

static bool restore(struct ry_manager *manager, json_t *document, struct ry_error *error)
{
    json_int_t version = json_integer_value(json_object_get(document, "version"));
    json_t *engines = json_object_get(document, "engines");
    struct ry_engine_spec spec;
    const char *url;
    json_t *description;

    if (version > FORMAT_VERSION)
        return ry_fail(error, "it has format version %lld, from a newer Rollyard", version);
    if (version < 1 || !json_is_object(engines))
        return ry_fail(error, "expected {\"version\": %d, \"engines\": {...}}", FORMAT_VERSION);
    struct ry_targets *targets = ry_targets_new();

    if (!targets)
        return ry_fail(error, "out of memory");
    if (version == 1 ? !read_version_1(targets, document, error)
                     : !ry_targets_read(targets, json_object_get(document, "targets"), error)) {
        ry_targets_free(targets);
        return false;
    }
    ry_targets_doubt_facts(targets);
    ry_engine_pool_commit(manager->pool, targets, NULL);
    json_object_foreach (engines, url, description)
        if (!ry_engine_spec_read(description, &spec, error) ||
            ry_engine_pool_add(manager->pool, &spec, true, error) != RY_OK)
            return false;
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
    if (data)
        ry_engine_pool_note_saved(manager->pool, 0);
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
