/* The nearest requests that work, found by trying them. */
#include "placement/planning/decide.h"
#include "placement/planning/refusal.h"

#include <stdio.h>

/* Each try costs as much as a plan's search, so a vast cluster gets fewer. */
enum { MOST_TRIES = 16, MOST_GPUS_TRIED = 4 * RY_MOST_GPUS, SHORTEST_CONTEXT = 1024 };

struct offers {
    const struct ry_rules *rules;
    const struct ry_pool *pool;
    struct ry_arena scratch;
    size_t gpus_tried;
    size_t idle_gpus; /* In the last variant that worked, if it splits. */
    char text[256];
};

static bool works(struct offers *offers, const struct ry_rules *rules)
{
    const struct ry_pool *pool = offers->pool;
    struct ry_search search;
    struct ry_inventory inventory;
    struct ry_pool resized;
    struct ry_error ignored;

    if ((offers->gpus_tried += pool->gpu_count) > MOST_GPUS_TRIED)
        return false;
    ry_arena_reset(&offers->scratch);
    if (rules->nodes != offers->rules->nodes) {
        if (!ry_inventory_describe(rules, &inventory, &offers->scratch, &ignored) ||
            !ry_pool_gather(rules, &inventory, &resized, &offers->scratch, &ignored))
            return false;
        pool = &resized;
    }
    if (!ry_decide(rules, pool, &search, &offers->scratch, &ignored))
        return false;
    offers->idle_gpus = rules->mode == RY_BOTH ? ry_idle_gpus(pool, &search, search.best) : 0;
    return true;
}

static void offer(struct offers *offers, const char *key, const char *value)
{
    size_t size = strlen(offers->text);

    snprintf(offers->text + size, sizeof offers->text - size, "%s`%s` %s", size ? "; " : "", key,
             value);
}

/* Either may be 0, for none. */
static void offer_numbers(struct offers *offers, const char *key, size_t below, size_t above)
{
    char value[48];

    if (below && above)
        snprintf(value, sizeof value, "%zu or %zu", below, above);
    else
        snprintf(value, sizeof value, "%zu", below + above);
    if (below || above)
        offer(offers, key, value);
}

static bool is_worth_trying_as_tp(const struct offers *offers, size_t tp)
{
    size_t size = offers->pool->uniform_size;
    struct ry_error ignored;

    return (!size || tp <= size || tp % size == 0) &&
           (!offers->rules->model || ry_model_divides(offers->rules->model, tp, &ignored));
}

/* Steps `value`, a member of `variant`, until the variant works. 0 if it does not. */
static size_t step_until_it_works(struct offers *offers, struct ry_rules *variant, size_t *value,
                                  bool upward, size_t most)
{
    size_t given = *value;
    size_t found = 0;

    for (size_t tries = 0; !found && tries < MOST_TRIES && (upward ? *value < most : *value > 1);) {
        *value = upward ? *value + 1 : *value - 1;
        if (value == &variant->tp && !is_worth_trying_as_tp(offers, *value))
            continue;
        tries++;
        found = works(offers, variant) ? *value : 0;
    }
    *value = given;
    return found;
}

static void offer_nearest(struct offers *offers, const char *key, struct ry_rules *variant,
                          size_t *value, size_t most)
{
    size_t below = step_until_it_works(offers, variant, value, false, most);

    offer_numbers(offers, key, below, step_until_it_works(offers, variant, value, true, most));
}

/* The counts that work may lie far apart, but each is the room that some split leaves. */
static size_t nearest_engines(struct offers *offers, const struct ry_search *search, bool upward)
{
    const Ry__PlanRequest *request = offers->rules->request;
    struct ry_rules variant = *offers->rules;

    for (size_t i = 0, tries = 0; i < search->count && tries < MOST_TRIES; i++) {
        const struct ry_split *split = &search->splits[upward ? search->count - 1 - i : i];
        size_t workers = ry_max(ry_trainer_workers(&variant, split->trainer_gpus), 1);

        if ((upward ? split->room <= variant.engines : split->room >= variant.engines) ||
            !split->room || (size_t)(request->batch_size * request->repeat_times) % workers)
            continue;
        tries++;
        variant.engines = split->room;
        if (works(offers, &variant))
            return split->room;
    }
    return 0;
}

static void offer_options(struct offers *offers)
{
    const struct ry_rules *rules = offers->rules;
    struct ry_rules variant = *rules;

    variant.cut = RY_AT_ANY_GPU;
    if (rules->cut != variant.cut && works(offers, &variant))
        offer(offers, "split",
              offers->idle_gpus
                  ? ry_arena_format(&offers->scratch, "gpus, with %zu idle", offers->idle_gpus)
                  : "gpus");
    variant = *rules;
    variant.mode = RY_COLOCATE;
    variant.utilization = ry_utilization(rules->request, RY_COLOCATE);
    if (rules->mode == RY_BOTH && works(offers, &variant))
        offer(offers, "mode", ry_mode_names[variant.mode]);
    variant = *rules;
    while (rules->model && (variant.context /= 2) >= SHORTEST_CONTEXT) {
        if (works(offers, &variant)) {
            offer_numbers(offers, "context", variant.context, 0);
            break;
        }
    }
}

void ry_offer_changes(const struct ry_rules *rules, const struct ry_pool *pool,
                      const struct ry_search *search, struct ry_error *error)
{
    struct offers offers = {rules, .pool = pool};
    struct ry_rules variant = *rules;
    struct ry_error reason = *error;

    if (rules->engines && rules->mode != RY_TRAIN) {
        size_t below = nearest_engines(&offers, search, false);

        offer_numbers(&offers, "engines", below, nearest_engines(&offers, search, true));
    }
    variant.tp = ry_max(rules->tp, 1);
    if (rules->mode != RY_TRAIN && (rules->tp || !rules->model))
        offer_nearest(&offers, "tp", &variant, &variant.tp, ry_min(pool->gpu_count, RY_LARGEST_TP));
    variant = *rules;
    variant.nodes = pool->node_count;
    if (pool->inventory->is_described && !rules->request->n_hosts)
        offer_nearest(&offers, "nodes", &variant, &variant.nodes, RY_MOST_NODES);
    offer_options(&offers);
    ry_arena_free(&offers.scratch);
    if (*offers.text)
        ry_fail(error, "%s. Any one of these would work: %s", reason.message, offers.text);
}
