/* engine_choice.h: which of a pool's engines a client may use, and why none will do. It needs the
 * pool's lock. */
#ifndef RY_MANAGER_INFERENCE_ENGINE_CHOICE_H
#define RY_MANAGER_INFERENCE_ENGINE_CHOICE_H

#include "rollout-manager/inference/pool_state.h"

/* The caller sets the first four members, and zeroes the rest. */
struct ry_engine_choice {
    const struct ry_engine_pool *pool;
    const struct ry_client_config *config;
    json_t
        *sources; /* [{"url", "model"}]: a copy of the earlier engines, and then this client's. */
    double opened_at;

    /* Under the pool's indexes. NULL for an engine that it may not use now. */
    const struct ry_breaker *usable[RY_MOST_ENGINES];
    const struct ry_breaker *exact[RY_MOST_ENGINES];
    bool has_exact;     /* Even if it is paused. */
    bool are_busy;      /* With anyone's requests. */
    bool is_settling;   /* A new engine is about to answer, and should get its share. */
    bool is_paused;     /* All in its scope are. */
    const char *update; /* Static: why none takes requests, if that is as it should be. */
    const struct ry_engine
        *lacking;            /* One without its weights. Valid until the lock is given back. */
    int64_t version;         /* It goes down only by a rollback. */
    int64_t present_version; /* The newest among the engines in the pool that it could use. */
    uint64_t stamp;          /* Up to which it knows of rollbacks. */
    size_t slots;
    size_t free_slots;

    struct ry_error refusal; /* Why the client must not go on; empty for nothing. */
    double mixed_since;      /* 0 unless its engines seem to serve different models. */

    bool are_names_known; /* Clear it after the policy has changed. */
    uint64_t pool_changes;
    bool is_named[RY_MOST_ENGINES];
    bool are_some_missing; /* Named, and not in the pool. */
    size_t new_sources;
    enum ry_model_name {
        RY_NAME_IN_DOUBT, /* An engine that has not answered yet may list it. */
        RY_NAME_LISTED,
        RY_NAME_UNLISTED, /* Perhaps an adapter's, which only engines that check names can have. */
        RY_NAME_ALIAS,    /* The engines all have one model, and take any name for it. */
    } model_name;
};

/* After targets or the policy have changed. Returns the lowest version that an engine has gone back
 * to since the last call, or INT64_MAX. */
int64_t ry_engine_choice_follow_targets(struct ry_engine_choice *choice);

void ry_engine_choice_refresh(struct ry_engine_choice *choice, bool has_begun, double now);

/* Whether the engine's weights were stated for another job than the client's. */
bool ry_engine_choice_is_foreign(const struct ry_engine_choice *choice,
                                 const struct ry_engine *engine);

/* Says why no engine takes the client's requests. Returns how long that is worth waiting for. */
double ry_engine_choice_explain(const struct ry_engine_choice *choice, struct ry_error *reason);

/* Names `engine` and its model in the sample, with texts from `sources`. */
void ry_engine_choice_label(struct ry_engine_choice *choice, const struct ry_engine *engine,
                            struct ry_sample *sample);

#endif
