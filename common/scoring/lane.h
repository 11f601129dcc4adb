/* lane.h: the kinds of scoring work. Each has its own queue and its own bounded pool, so a row that
 * takes microseconds never waits behind one that takes seconds. */
#ifndef RY_SCORING_LANE_H
#define RY_SCORING_LANE_H

/* The numbers are on the wire. */
enum ry_lane { RY_LANE_QUICK, RY_LANE_CODE, RY_LANE_PYTHON, RY_LANE_JUDGE, RY_LANE_COUNT };

/* A set of lanes is a sum of these. */
static inline unsigned ry_lane_bit(enum ry_lane lane)
{
    return 1U << lane;
}

static inline const char *ry_lane_name(enum ry_lane lane)
{
    static const char *const names[RY_LANE_COUNT] = {"quick", "code", "python", "judge"};

    return names[lane];
}

#endif
