#include "rollout-manager/selfplay/run/status.h"

#include "common/json/json_dump.h"

#include <math.h>

json_t *ry_selfplay_status(enum ry_job_state state, const char *problem,
                           const struct ry_selfplay_tally *tally)
{
    bool is_running = state == RY_JOB_RUNNING;

    return json_pack("{ss so so sI sI sf so so}", "state", ry_job_state_name(state), "problem",
                     ry_message_or_null(problem), "held_back",
                     ry_message_or_null(is_running && tally->is_exporting ? "exporting" : ""),
                     "games", (json_int_t)tally->games, "samples", (json_int_t)tally->samples,
                     "progress", tally->progress, "positions_per_second",
                     ry_real_or_null(is_running ? tally->positions_per_second : NAN),
                     "seconds_left", ry_real_or_null(is_running ? tally->seconds_left : NAN));
}
