/* fairness.h: weighted max-min fair shares. A pure function. */
#ifndef RY_SCHEDULER_FAIRNESS_H
#define RY_SCHEDULER_FAIRNESS_H

#include <stddef.h>

struct ry_claim {
    double weight; /* Above 0. */
    double demand;
    double limit; /* The most that it could use. */
    double share; /* The result. */
};

/* Demands are met as far as `capacity` allows: no share can then grow but at the cost of one that
 * is smaller for its weight. What is left over is spread by weight, up to the limits. */
void ry_share_fairly(double capacity, struct ry_claim *claims, size_t count);

#endif
