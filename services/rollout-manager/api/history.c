#include "rollout-manager/api/history.h"

#include <math.h>

static const struct ry_moment *moment_at(const struct ry_history *history, uint64_t number)
{
    return &history->ring[number % RY_HISTORY_MOMENTS];
}

void ry_history_offer(struct ry_history *history, const struct ry_moment *now)
{
    if (!history->count ||
        now->at - moment_at(history, history->count - 1)->at >= RY_HISTORY_PERIOD)
        history->ring[history->count++ % RY_HISTORY_MOMENTS] = *now;
}

static json_t *verdicts_since(const struct ry_result_totals *then,
                              const struct ry_result_totals *now)
{
    json_t *verdicts = json_object();

    for (enum ry_status status = 0; status < RY_STATUS_COUNT; status++)
        json_object_set_new(verdicts, ry_status_name(status),
                            json_integer((json_int_t)(now->rows[status] - then->rows[status])));
    return verdicts;
}

static json_t *lanes_json(const struct ry_dispatcher_load *load)
{
    json_t *lanes = json_object();

    for (enum ry_lane lane = 0; lane < RY_LANE_COUNT; lane++)
        json_object_set_new(lanes, ry_lane_name(lane),
                            json_integer((json_int_t)load->waiting_by_lane[lane]));
    return lanes;
}

static json_t *moment_json(const struct ry_moment *moment, double now)
{
    const struct ry_result_totals *results = &moment->load.results;
    uint64_t rows = 0;

    for (enum ry_status status = 0; status < RY_STATUS_COUNT; status++)
        rows += results->rows[status];
    return json_pack("[f I I I f I]", round((now - moment->at) * 1000) / 1000, (json_int_t)rows,
                     (json_int_t)results->rows[RY_ERROR], (json_int_t)results->unrewarded_rows,
                     results->reward_sum, (json_int_t)moment->load.waiting_rows);
}

json_t *ry_history_json(const struct ry_history *history, const struct ry_moment *now)
{
    uint64_t first = history->count > RY_HISTORY_MOMENTS ? history->count - RY_HISTORY_MOMENTS : 0;
    const struct ry_result_totals *results = &now->load.results;
    json_t *moments = json_array();

    for (uint64_t number = first; number < history->count; number++)
        json_array_append_new(moments, moment_json(moment_at(history, number), now->at));
    json_array_append_new(moments, moment_json(now, now->at));
    return json_pack("{sI so so so so}", "verifiers", (json_int_t)now->load.verifiers, "waiting",
                     lanes_json(&now->load), "verdicts",
                     verdicts_since(&(struct ry_result_totals){0}, results), "recent_verdicts",
                     verdicts_since(&moment_at(history, first)->load.results, results), "history",
                     moments);
}
