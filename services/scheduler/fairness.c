#include "scheduler/fairness.h"

#include <math.h>
#include <stdbool.h>

static double room_of(const struct ry_claim *claim, bool stops_at_demand)
{
    return (stops_at_demand ? fmin(claim->demand, claim->limit) : claim->limit) - claim->share;
}

/* Raises all shares together, by weight. Each round fills some claim or spends everything. */
static double pour(double amount, struct ry_claim *claims, size_t count, bool stops_at_demand)
{
    for (bool has_filled = true; has_filled && amount > 0;) {
        double weights = 0;

        for (size_t i = 0; i < count; i++)
            weights += room_of(&claims[i], stops_at_demand) > 0 ? claims[i].weight : 0;
        if (weights == 0)
            break;
        double level = amount / weights;

        has_filled = false;
        for (size_t i = 0; i < count; i++) {
            struct ry_claim *claim = &claims[i];
            double room = room_of(claim, stops_at_demand);

            if (room <= 0)
                continue;
            bool fills = room <= level * claim->weight;

            amount -= fills ? room : level * claim->weight;
            if (fills)
                claim->share = stops_at_demand ? fmin(claim->demand, claim->limit) : claim->limit;
            else
                claim->share += level * claim->weight;
            has_filled |= fills;
        }
        if (!has_filled)
            amount = 0;
    }
    return amount;
}

void ry_share_fairly(double capacity, struct ry_claim *claims, size_t count)
{
    for (size_t i = 0; i < count; i++)
        claims[i].share = 0;
    pour(pour(capacity, claims, count, true), claims, count, false);
}
