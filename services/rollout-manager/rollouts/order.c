#include "rollout-manager/rollouts/order.h"

#include <math.h>

enum { FEISTEL_ROUNDS = 8 };

/* Of a draw: shares that differ by less are equal. */
static const double ROUNDING = 1e-6;

/* SplitMix64's finaliser. Stored jobs depend on it, so it must not change. */
static uint64_t scramble(uint64_t value)
{
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9;
    value = (value ^ value >> 27) * 0x94D049BB133111EB;
    return value ^ value >> 31;
}

/* A Feistel network permutes the numbers under a power of four. Applying it until the result is
 * under `size` permutes those, with no table. */
static uint64_t permute(uint64_t index, uint64_t size, uint64_t key)
{
    unsigned half = 3;

    while (half < 32 && size > UINT64_C(1) << 2 * half)
        half++;
    uint64_t mask = (UINT64_C(1) << half) - 1;

    do {
        uint64_t left = index >> half, right = index & mask;

        for (uint64_t round = 1; round <= FEISTEL_ROUNDS; round++) {
            uint64_t mixed = left ^ (scramble(scramble(key + round) + right) & mask);

            left = right;
            right = mixed;
        }
        index = left << half | right;
    } while (index >= size);
    return index;
}

uint64_t ry_source_add_prompt(struct ry_prompt_source *source)
{
    source->passed_over = 0;
    return source->prompts++;
}

/* Twice its size in a row holds a whole epoch, wherever that began. */
static bool is_in_use(const struct ry_prompt_source *source)
{
    return source->weight > 0 && source->passed_over < 2 * source->prompts;
}

static bool has_had_epochs(const struct ry_prompt_source *source, uint64_t epochs)
{
    return source->epoch + (source->next == source->prompts) >= epochs;
}

/* Jefferson's method of apportionment: no source is ever a whole draw behind its share. A tie goes
 * to one that has had its epochs, so that the job's last step has its share of that too. */
static struct ry_prompt_source *choose_source(struct ry_prompt_order order)
{
    struct ry_prompt_source *best = NULL;
    double soonest = INFINITY;
    bool has_more = false;

    for (struct ry_prompt_source *source = order.sources; source < order.sources + order.count;
         source++) {
        if (!is_in_use(source))
            continue;
        bool is_through = has_had_epochs(source, order.settings->epochs);
        double due = ((double)source->draws + (is_through ? 1 - ROUNDING : 1)) / source->weight;

        has_more |= !is_through;
        if (due < soonest) {
            soonest = due;
            best = source;
        }
    }
    return has_more ? best : NULL;
}

/* A job without steps starts at once, while prompts may still be coming. So there each run of
 * prompts gets all its epochs, before those that were appended meanwhile get theirs. */
static void choose_ranks(struct ry_prompt_source *source,
                         const struct ry_rollout_settings *settings)
{
    if (!settings->groups && source->end && source->epoch + 1 < settings->epochs) {
        source->epoch++;
    } else if (source->end < source->prompts) {
        source->epoch = settings->groups ? source->epoch : 0;
        source->start = source->end;
        source->end = source->prompts;
    } else {
        source->epoch++;
        source->start = 0;
    }
    source->next = source->start;
}

bool ry_order_draw(struct ry_prompt_order order, struct ry_prompt_draw *draw)
{
    struct ry_prompt_source *source = choose_source(order);

    if (!source)
        return false;
    if (source->next == source->end)
        choose_ranks(source, order.settings);
    *draw = (struct ry_prompt_draw){(size_t)(source - order.sources), source->next++, source->epoch,
                                    source->passed_over};
    if (order.settings->shuffles) {
        uint64_t key =
            scramble(scramble(scramble(order.settings->seed + 1) + draw->source) + source->epoch) +
            source->start;

        draw->rank = source->start + permute(draw->rank - source->start,
                                             source->end - source->start, scramble(key));
    }
    source->draws++;
    /* Or one that comes back into use would make up for all the turns that it has missed. */
    for (struct ry_prompt_source *idle = order.sources; idle < order.sources + order.count; idle++)
        if (!is_in_use(idle))
            idle->draws = (uint64_t)((double)source->draws / source->weight * idle->weight);
    source->passed_over = 0;
    return true;
}

void ry_order_pass_over(struct ry_prompt_order order, const struct ry_prompt_draw *draw)
{
    order.sources[draw->source].draws -= draw->epoch < order.settings->epochs;
    order.sources[draw->source].passed_over = draw->passed_over + 1;
}

static double total_weight(struct ry_prompt_order order)
{
    double sum = 0;

    for (size_t i = 0; i < order.count; i++)
        sum += is_in_use(&order.sources[i]) ? order.sources[i].weight : 0;
    return sum;
}

/* Each source is sure of the whole part of its share. One less allows for rounding. */
void ry_order_skip(struct ry_prompt_order order, uint64_t draws)
{
    double share = (double)draws / total_weight(order);
    struct ry_prompt_draw ignored;

    for (struct ry_prompt_source *source = order.sources; source < order.sources + order.count;
         source++) {
        if (!is_in_use(source) || share * source->weight < 2)
            continue;
        source->draws = (uint64_t)(share * source->weight) - 1;
        source->epoch = (source->draws - 1) / source->prompts;
        source->next = (source->draws - 1) % source->prompts + 1;
        source->end = source->prompts;
        draws -= source->draws;
    }
    while (draws && ry_order_draw(order, &ignored))
        draws--;
}

uint64_t ry_order_capacity(struct ry_prompt_order order)
{
    double longest = 0, sum = 0;

    for (const struct ry_prompt_source *at = order.sources; at < order.sources + order.count; at++)
        if (at->weight > 0)
            longest = fmax(longest, (double)(at->prompts * order.settings->epochs) / at->weight);
    for (size_t i = 0; i < order.count; i++)
        sum += floor(longest * order.sources[i].weight + ROUNDING);
    return (uint64_t)fmin(sum, 0x1p62);
}
