/* variety.h: notices an engine that ignores the temperature, as some chat servers do unless they
 * are told to sample. Its samples of one prompt are all the same. */
#ifndef RY_MANAGER_INFERENCE_VARIETY_H
#define RY_MANAGER_INFERENCE_VARIETY_H

#include "rollout-manager/inference/dialects/request.h"
#include "rollout-manager/inference/generation.h"

/* Zero is a new engine. */
struct ry_variety {
    bool has_varied;
    bool has_repeated;
    size_t repeated_prompts; /* With long responses. */
};

/* Zero is a prompt without a sample. */
struct ry_first_sample {
    const struct ry_variety *source; /* Only compared. */
    uint64_t hash;
    bool is_counted;
};

enum ry_variety_verdict {
    RY_MAY_VARY,
    RY_FIRST_REPEAT, /* Chance may explain it. */
    RY_NEVER_VARIES,
};

/* For each finished sample. */
enum ry_variety_verdict ry_variety_judge(struct ry_variety *variety, struct ry_first_sample *first,
                                         const struct ry_generation *generation,
                                         const struct ry_sampling *sampling);

#endif
