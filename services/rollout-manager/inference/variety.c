#include "rollout-manager/inference/variety.h"

/* A model that is sampled does not repeat so many long responses, and never differ. */
enum { LONG_RESPONSE = 128, PROMPTS_TO_BE_SURE = 8 };

static bool should_vary(const struct ry_sampling *sampling)
{
    return sampling->temperature >= 0.5 && sampling->top_p >= 0.5 && sampling->min_p <= 0.5 &&
           sampling->top_k != 1;
}

enum ry_variety_verdict ry_variety_judge(struct ry_variety *variety, struct ry_first_sample *first,
                                         const struct ry_generation *generation,
                                         const struct ry_sampling *sampling)
{
    if (variety->has_varied || !should_vary(sampling))
        return RY_MAY_VARY;
    uint64_t hash = ry_hash_text(ry_hash_text(RY_HASH_SEED, ry_buffer_text(&generation->reasoning)),
                                 ry_buffer_text(&generation->text));

    if (first->source != variety) {
        *first = (struct ry_first_sample){variety, hash, false};
        return RY_MAY_VARY;
    }
    if ((variety->has_varied = hash != first->hash))
        return RY_MAY_VARY;
    bool is_first = !variety->has_repeated;

    variety->has_repeated = true;
    variety->repeated_prompts +=
        !first->is_counted && generation->text.size + generation->reasoning.size >= LONG_RESPONSE;
    first->is_counted = true;
    if (variety->repeated_prompts >= PROMPTS_TO_BE_SURE)
        return RY_NEVER_VARIES;
    return is_first ? RY_FIRST_REPEAT : RY_MAY_VARY;
}
