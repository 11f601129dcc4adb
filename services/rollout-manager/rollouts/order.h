/* order.h: the order in which a job uses its prompts: epochs, the shuffle and the mix. It is pure,
 * and its state is a few numbers for each source, however many prompts there are. */
#ifndef RY_MANAGER_ROLLOUTS_ORDER_H
#define RY_MANAGER_ROLLOUTS_ORDER_H

#include "rollout-manager/rollouts/settings.h"

/* The prompts of one data_source of `mix`, or all of a job without one. A prompt's rank is its
 * place among them. The owner sets `weight`, and zeroes the rest. */
struct ry_prompt_source {
    double weight;
    uint64_t prompts;
    uint64_t draws;
    uint64_t passed_over; /* Since the last draw. */

    /* The ranks that are being shuffled. Those appended meanwhile follow. */
    uint64_t epoch;
    uint64_t start;
    uint64_t end;
    uint64_t next;
};

struct ry_prompt_order {
    const struct ry_rollout_settings *settings;
    struct ry_prompt_source *sources;
    size_t count;
};

struct ry_prompt_draw {
    size_t source;
    uint64_t rank;
    uint64_t epoch;
    uint64_t passed_over; /* Its source's, before it. */
};

/* Returns the new prompt's rank. */
uint64_t ry_source_add_prompt(struct ry_prompt_source *source);

/* False once every source has had its epochs. Until then, one that has had them starts again. */
bool ry_order_draw(struct ry_prompt_order order, struct ry_prompt_draw *draw);

/* The prompt just drawn is not used. Its source keeps its turn, but only during its epochs, or its
 * last few prompts would fill its whole share. A source that has only such prompts is left out. */
void ry_order_pass_over(struct ry_prompt_order order, const struct ry_prompt_draw *draw);

/* As so many draws from the start, in time that does not grow with them. */
void ry_order_skip(struct ry_prompt_order order, uint64_t draws);

/* No more than so many draws succeed in all. */
uint64_t ry_order_capacity(struct ry_prompt_order order);

#endif
