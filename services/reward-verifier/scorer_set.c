#include "reward-verifier/scorer_set.h"

#include <stdlib.h>

struct ry_scorer_set *ry_scorer_set_new(struct ry_options options, struct ry_facilities *facilities,
                                        struct ry_error *error)
{
    size_t count = ry_scorer_count + (facilities ? facilities->scorer_count : 0);
    struct ry_scorer_set *set =
        ry_scorers_know_options(&options, error)
            ? ry_allocate(sizeof *set + count * sizeof set->scorers[0], error)
            : NULL;

    if (set)
        *set = (struct ry_scorer_set){options, facilities, .count = count};
    return set;
}

const struct ry_open_scorer *ry_scorer_set_open(struct ry_scorer_set *set, struct ry_str name,
                                                struct ry_error *error)
{
    size_t index;

    if (!ry_scorer_find(set->facilities, name, &index, error))
        return NULL;
    const struct ry_scorer *type = ry_scorer_at(set->facilities, index);
    struct ry_open_scorer *scorer = &set->scorers[index];

    if (scorer->is_opening) {
        ry_fail(error, "the scorer %s cannot be one of its own parts or routes", type->name);
        return NULL;
    }
    if (!scorer->type && type->open) {
        scorer->is_opening = true;
        scorer->state = type->open(type, set, error);
        scorer->is_opening = false;
        if (!scorer->state)
            return NULL;
    }
    scorer->type = type;
    scorer->set = set;
    return scorer;
}

struct ry_result ry_scorer_score_in_lane(const struct ry_open_scorer *scorer,
                                         const struct ry_row *row, struct ry_arena *arena,
                                         struct ry_buffer *explanation)
{
    static const char *const absences[RY_LANE_COUNT] = {
        [RY_LANE_CODE] = "running code is off; the operator turns it on with --allow-code",
        [RY_LANE_PYTHON] = "there is no reward function; the operator names one with --rewards",
        [RY_LANE_JUDGE] = "there is no judge; the operator names one with --judge-url",
    };
    struct ry_scorer_set *set = scorer->set;
    enum ry_lane lane = scorer->type->lane;

    if (set->deferred_lanes & ry_lane_bit(lane)) {
        set->wanted_lane = set->wanted_lane ? set->wanted_lane : lane;
        return ry_result_error("deferred");
    }
    if (!ry_facility_state(set->facilities, lane))
        return ry_result_error(absences[lane]);
    ry_gate_enter(&set->facilities->of[lane].gate);
    struct ry_result result = scorer->type->score(scorer->state, row, arena, explanation);

    ry_gate_leave(&set->facilities->of[lane].gate);
    return result;
}

bool *ry_scorer_open_flag(const struct ry_scorer_set *set, const char *key, struct ry_error *error)
{
    bool *value = ry_allocate(sizeof *value, error);

    if (value && ry_option_flag(&set->options, key, value, error))
        return value;
    free(value);
    return NULL;
}

void ry_scorer_set_free(struct ry_scorer_set *set)
{
    for (size_t i = 0; set && i < set->count; i++)
        if (set->scorers[i].state)
            set->scorers[i].type->close(set->scorers[i].state);
    free(set);
}
