#include "clients/c/facilities.h"

#include "clients/c/row.h"
#include "common/os/host.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

/* One process's. A forked child leaves its parent's untouched: the workers are not its own, and a
 * thread that it lacks may hold the lock. */
struct instance {
    pid_t process;
    pthread_mutex_t lock;
    struct ry_facilities *started;
    unsigned users;
    bool stops_when_idle;
};

struct rollyard_facilities {
    struct ry_facility_settings settings;
    struct ry_arena texts;
    _Atomic(struct instance *) instance;
    atomic_uint references;
};

static bool is_for_the_judge(const struct ry_setting *setting)
{
    return ry_str_has_at(ry_str_of(setting->flag), 0, "--judge");
}

static bool has_key(const struct ry_setting *setting, struct ry_str key)
{
    struct ry_str own = ry_str_of(setting->flag + strlen("--"));

    for (size_t i = 0; i < key.size; i++)
        if ((key.data[i] == '_' ? '-' : key.data[i]) != ry_str_at(own, i))
            return false;
    return key.size == own.size;
}

static bool take_setting(const char *text, struct ry_given *given, struct ry_arena *arena,
                         struct ry_error *error)
{
    struct ry_str key = ry_option_key(text);

    for (size_t i = 0; i < RY_FACILITY_SETTING_COUNT; i++) {
        if (!has_key(&ry_facility_setting_table[i], key))
            continue;
        if (is_for_the_judge(&ry_facility_setting_table[i]))
            return ry_fail(error, "the judge needs a service; give %s to one",
                           ry_facility_setting_table[i].flag);
        given[i].text = text[key.size] ? ry_arena_format(arena, "%s", text + key.size + 1) : "true";
        given[i].place = ry_arena_format(arena, "%.*s", RY_STR_ARG(key));
        return true;
    }
    return ry_fail(error, "unknown setting \"%.*s\"", RY_STR_ARG(ry_str_clip(key, 64)));
}

static bool read_settings(struct rollyard_facilities *own, const char *const *texts, size_t count,
                          struct ry_error *error)
{
    struct ry_given given[RY_FACILITY_SETTING_COUNT];

    for (size_t i = 0; i < RY_FACILITY_SETTING_COUNT; i++) {
        ry_setting_flag(&ry_facility_setting_table[i], &given[i]);
        if (!is_for_the_judge(&ry_facility_setting_table[i]))
            ry_setting_take_variable(&given[i], &own->texts);
    }
    for (size_t i = 0; i < count; i++)
        if (!take_setting(texts[i], given, &own->texts, error))
            return false;
    for (size_t i = 0; i < RY_FACILITY_SETTING_COUNT; i++) {
        /* So that an argument can turn off what a variable names. */
        if (given[i].text && !*given[i].text)
            given[i].text = NULL;
        if (!ry_setting_read(&ry_facility_setting_table[i], &given[i], &own->settings, error))
            return false;
    }
    return !own->texts.failed || ry_fail(error, "out of memory");
}

struct rollyard_facilities *rollyard_facilities_new(const char *const *settings, size_t count,
                                                    struct rollyard_error *error)
{
    struct ry_error problem;
    struct rollyard_facilities *own = ry_allocate(sizeof *own, &problem);

    if (!own)
        return ry_library_fail(error, problem.message);
    own->references = 1;
    if (read_settings(own, settings, count, &problem))
        return own;
    rollyard_facilities_free(own);
    return ry_library_fail(error, problem.message);
}

unsigned ry_library_lanes(const struct rollyard_facilities *own)
{
    if (!own)
        return 0;
    return (own->settings.allows_code ? ry_lane_bit(RY_LANE_CODE) : 0) |
           (own->settings.rewards ? ry_lane_bit(RY_LANE_PYTHON) : 0);
}

/* NULL if this process has none yet. */
static struct instance *present_instance(struct rollyard_facilities *own)
{
    struct instance *instance = own->instance;

    return instance && instance->process == getpid() ? instance : NULL;
}

static struct instance *make_instance(struct rollyard_facilities *own, struct ry_error *error)
{
    struct instance *seen = own->instance;

    if (seen && seen->process == getpid())
        return seen;
    struct instance *made = ry_allocate(sizeof *made, error);

    if (!made)
        return NULL;
    *made = (struct instance){getpid(), .lock = PTHREAD_MUTEX_INITIALIZER};
    if (atomic_compare_exchange_strong(&own->instance, &seen, made))
        return made;
    free(made);
    return seen;
}

struct ry_facilities *ry_library_acquire(struct rollyard_facilities *own, struct ry_error *error)
{
    struct instance *instance = make_instance(own, error);

    if (!instance)
        return NULL;
    pthread_mutex_lock(&instance->lock);
    if (!instance->started)
        instance->started = ry_facilities_start(
            &own->settings, NULL, (struct ry_allowance){.cpus = ry_host_usable_cpus()}, error);
    struct ry_facilities *started = instance->started;

    instance->users += started != NULL;
    own->references += started != NULL;
    pthread_mutex_unlock(&instance->lock);
    return started;
}

static void stop_if_due(struct instance *instance)
{
    if (!instance->stops_when_idle || instance->users)
        return;
    ry_facilities_stop(instance->started);
    instance->started = NULL;
    instance->stops_when_idle = false;
}

static void drop_reference(struct rollyard_facilities *own)
{
    if (--own->references)
        return;
    free(present_instance(own));
    ry_arena_free(&own->texts);
    free(own);
}

void ry_library_release(struct rollyard_facilities *own)
{
    struct instance *instance = own->instance;

    pthread_mutex_lock(&instance->lock);
    instance->users--;
    stop_if_due(instance);
    pthread_mutex_unlock(&instance->lock);
    drop_reference(own);
}

void rollyard_facilities_stop(struct rollyard_facilities *facilities)
{
    struct instance *instance = present_instance(facilities);

    if (!instance)
        return;
    pthread_mutex_lock(&instance->lock);
    instance->stops_when_idle = true;
    stop_if_due(instance);
    pthread_mutex_unlock(&instance->lock);
}

void rollyard_facilities_free(struct rollyard_facilities *facilities)
{
    if (!facilities)
        return;
    rollyard_facilities_stop(facilities);
    drop_reference(facilities);
}
