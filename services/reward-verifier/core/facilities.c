#include "reward-verifier/core/facilities.h"

#include "common/base/clock.h"

#include <stdlib.h>

static const double GIVE_WAY_SECONDS = 1;

static bool start_one(struct ry_facilities *facilities, const struct ry_facility_type *type,
                      struct ry_error *error)
{
    struct ry_facility *facility = &facilities->of[type->lane];

    if (!type->is_wanted(&facilities->settings))
        return true;
    facility->type = type;
    facility->state = type->start(&facilities->settings, error);
    if (!facility->state)
        return false;
    ry_semaphore_init(&facility->semaphore, 1);
    ry_thread_pool_init(&facility->thread_pool);
    facilities->lanes |= ry_lane_bit(type->lane);
    if (type->scorers)
        facilities->scorers = type->scorers(facility->state, &facilities->scorer_count);
    return true;
}

struct ry_facilities *ry_facilities_start(const struct ry_facility_settings *settings,
                                          const struct ry_facility_type *judge,
                                          struct ry_allowance allowance, struct ry_error *error)
{
    struct ry_facilities *facilities = ry_allocate(sizeof *facilities, error);

    if (!facilities)
        return NULL;
    facilities->settings = *settings;
    bool is_started = true;

    for (size_t i = 0; is_started && ry_facility_types[i]; i++)
        is_started = start_one(facilities, ry_facility_types[i], error);
    if (!is_started || (judge && !start_one(facilities, judge, error))) {
        ry_facilities_stop(facilities);
        return NULL;
    }
    ry_facilities_resize(facilities, allowance);
    return facilities;
}

void ry_facilities_resize(struct ry_facilities *facilities, struct ry_allowance allowance)
{
    allowance.cpus = (unsigned)ry_max(1, ry_min(allowance.cpus, RY_MOST_LANE_WORKERS));
    if (facilities->of[RY_LANE_CODE].state && facilities->of[RY_LANE_PYTHON].state)
        allowance.memory_bytes /= 2;
    for (struct ry_facility *at = facilities->of; at < facilities->of + RY_LANE_COUNT; at++)
        if (at->state)
            ry_semaphore_resize(&at->semaphore, at->type->resize(at->state, allowance));
}

void ry_facilities_add_task(struct ry_facilities *facilities, enum ry_lane lane,
                            struct ry_task *task)
{
    ry_thread_pool_add(&facilities->of[lane].thread_pool, task,
                       facilities->of[lane].semaphore.width);
}

void ry_facilities_give_way(struct ry_facilities *facilities)
{
    for (struct ry_facility *at = facilities->of; at < facilities->of + RY_LANE_COUNT; at++)
        if (at->state && at->type->give_way)
            at->type->give_way(at->state, ry_now() + GIVE_WAY_SECONDS);
}

struct ry_facility_report ry_facilities_report(const struct ry_facilities *facilities,
                                               enum ry_lane lane)
{
    const struct ry_facility *facility = &facilities->of[lane];
    struct ry_facility_report report = {0};

    if (facility->state)
        facility->type->report(facility->state, &report);
    return report;
}

double ry_facilities_child_seconds(const struct ry_facilities *facilities)
{
    double seconds = 0;

    for (enum ry_lane lane = 0; lane < RY_LANE_COUNT; lane++)
        seconds += ry_facilities_report(facilities, lane).child_cpu_seconds;
    return seconds;
}

void ry_facilities_stop(struct ry_facilities *facilities)
{
    for (enum ry_lane lane = 0; facilities && lane < RY_LANE_COUNT; lane++)
        if (facilities->of[lane].state)
            ry_thread_pool_stop(&facilities->of[lane].thread_pool);
    for (enum ry_lane lane = 0; facilities && lane < RY_LANE_COUNT; lane++)
        if (facilities->of[lane].state)
            facilities->of[lane].type->stop(facilities->of[lane].state);
    free(facilities);
}
