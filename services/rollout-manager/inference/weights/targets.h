/* targets.h: what callers have asked of each engine: its pause, its sleep and its weights. This is
 * a plain value with no lock, socket or clock. A change is made on a copy, which is saved before it
 * replaces the pool's.
 *
 * A target is for one URL, and outlives the engine's removal. A target without a URL is a default:
 * engines of its model follow it until a call names them. The default with no model always exists.
 *
 * A stamp orders calls. It is the wall clock in microseconds, forced to grow. */
#ifndef RY_MANAGER_INFERENCE_WEIGHTS_TARGETS_H
#define RY_MANAGER_INFERENCE_WEIGHTS_TARGETS_H

#include "common/base/code.h"
#include "common/http/api_url.h"
#include "common/service/settings.h"
#include "rollout-manager/inference/dialects/dialect.h"

enum {
    RY_LONGEST_MODEL = 512,
    RY_LONGEST_WEIGHTS_PATH = 1024,
    RY_LONGEST_WEIGHT_MARK = 63,
    RY_MOST_ROLLBACKS = 16,
    RY_DIRECTORY_HASHES_SIZE = 8 * 9 + 1, /* Each is 8 digits and a space. */
    RY_MOST_TARGETS = 4096,
};

/* A base, perhaps under an adapter. The base is from `path`; or with only a `path_stamp`, the
 * trainer has sent it; or else it is what each engine started with. */
struct ry_weights {
    int64_t version;
    uint64_t stamp; /* Of the call that first stated them. With 0, no engine is checked. */
    char path[RY_LONGEST_WEIGHTS_PATH + 1];
    uint64_t path_stamp; /* Older than `stamp` under an adapter. */
    int64_t base_version;
    char adapter[RY_LONGEST_WEIGHTS_PATH + 1]; /* A directory too. */
    bool is_reused; /* The version before came from the same directory, so the next may be there. */
    char model[RY_LONGEST_MODEL + 1]; /* That the call's engines served; empty if unknown. */
    char job[RY_LONGEST_NAME + 1];
};

/* What the pool has learnt of an engine. The pool's thread writes it in place. */
struct ry_engine_facts {
    char model[RY_LONGEST_MODEL + 1]; /* Empty if it has not said. */
    uint64_t holds; /* The stamp of the weights that it had last. For the default of every model,
                       the    newest under which a sample was begun. */
    uint64_t base;  /* The `path_stamp` of its base; 0 for the one that it started with. */
    uint64_t inherited_name; /* A hash of one that may be due to another manager's load. */
    uint64_t answered;       /* The `covered_at` that has been acted on. */
    uint64_t missed;         /* The one that found it away, before it had ever answered. */
    bool is_lost;            /* It may no longer have them. */
    bool is_empty;           /* It has none that are fit for use. */
    bool is_asleep;
    bool may_be_paused;                       /* By the manager, in the engine itself. */
    char mark[RY_LONGEST_WEIGHT_MARK + 1];    /* Its version string; empty if that tells nothing. */
    char adapter[RY_LONGEST_WEIGHT_MARK + 1]; /* The name of the one that it was given last. */

    /* These three are not saved. */
    bool is_router;
    bool is_present;                  /* In the pool. */
    const struct ry_dialect *dialect; /* NULL until it has answered. */
};

struct ry_target {
    char url[RY_LONGEST_URL + 1];
    struct ry_engine_facts facts; /* A default has only the model. */

    uint64_t changed_at; /* 0 while it follows a default. */
    uint64_t paused_at;  /* 0 unless it is paused. */
    uint64_t stated_at;  /* Of the latest call that stated a version. */
    uint64_t covered_at; /* Of the latest call that vouched for this very engine. */
    bool is_asleep;
    bool was_present; /* In the pool, at the latest statement. */
    bool is_open;     /* A default's: the latest statement found no engine. */
    struct ry_weights weights;
    char directory_hashes[RY_DIRECTORY_HASHES_SIZE]; /* Of the latest paths, newest first. */

    /* Both the stamps and the versions rise. */
    size_t rollback_count;
    struct ry_rollback {
        uint64_t stamp;
        int64_t version;
    } rollbacks[RY_MOST_ROLLBACKS];
};

struct ry_targets {
    uint64_t stamp; /* The latest. */
    size_t count;
    struct ry_target *items[RY_MOST_TARGETS]; /* Owned, and sorted by URL and then by model. */
};

/* Some engines. Everything is borrowed. */
struct ry_engine_scope {
    const json_t *engines; /* URLs, or NULL for all, with those that join later. */
    const char *model;     /* A job's, which narrows them; or NULL. */
    const char *job;       /* Whose engines they are, or NULL. */
};

/* A call that changes targets. Everything is borrowed. */
struct ry_engine_order {
    enum ry_order_kind { RY_PAUSE, RY_RESUME, RY_LOAD, RY_SLEEP, RY_WAKE } kind;
    struct ry_engine_scope scope;
    bool lets_requests_finish;
    int64_t version;  /* Negative for no change. */
    const char *path; /* For RY_LOAD. */
    bool is_adapter;
    uint64_t stamp; /* Set when it is applied. */
};

enum { RY_NO_DIRECTORIES = 2 };

struct ry_weight_history {
    bool is_stated;  /* Some call has stated a version for these engines. */
    int64_t version; /* The newest among them, as a client's view has it. */
    int64_t lowest;  /* The lowest that any has gone back to after `since`; INT64_MAX for none. */
    uint64_t stamp;  /* Pass it as `since` next time. */
    char job[RY_LONGEST_NAME + 1]; /* That the latest statement of a version named; or empty. */
    uint64_t directories; /* A hash of those that it named, which is odd; or RY_NO_DIRECTORIES. */
};

/* As far as they are saved. */
bool ry_facts_are_equal(const struct ry_engine_facts *a, const struct ry_engine_facts *b);

/* After a manager has started: the last one may have taken steps that it had not saved yet. */
void ry_targets_doubt_facts(struct ry_targets *targets);

/* SGLang takes the directory that it loads for its name, and may still list one of these after the
 * next call. Such a name is not another model. */
void ry_target_note_directory(struct ry_target *target, const char *path);
bool ry_target_has_had_directory(const struct ry_target *target, const char *name);

/* Both are NULL when out of memory. */
struct ry_targets *ry_targets_new(void);
struct ry_targets *ry_targets_copy(const struct ry_targets *targets);

/* Accepts NULL. */
void ry_targets_free(struct ry_targets *targets);

/* The URL's own target, or with an empty URL the default of `model`. NULL if there is none. */
struct ry_target *ry_targets_find(const struct ry_targets *targets, const char *url,
                                  const char *model);

/* The index of a URL's target, which must exist. */
size_t ry_targets_index(const struct ry_targets *targets, const char *url);

/* As ry_targets_find, but made if need be. At the limit it takes the place of the absent engine
 * that was changed longest ago. NULL on failure. */
struct ry_target *ry_targets_add(struct ry_targets *targets, const char *url, const char *model,
                                 struct ry_error *error);

/* `target` itself, or the default that it follows. */
const struct ry_target *ry_targets_resolve(const struct ry_targets *targets,
                                           const struct ry_target *target);

/* Sets a flag, by index, for each URL's target that is in the scope. False if that is in doubt, as
 * no engine lists the scope's model and one has yet to answer. */
bool ry_targets_select(const struct ry_targets *targets, struct ry_engine_scope scope,
                       bool is_selected[RY_MOST_TARGETS]);

/* Whether both mean the same engines now. */
bool ry_targets_agree(const struct ry_targets *targets, struct ry_engine_scope a,
                      struct ry_engine_scope b);

/* What an engine that joins the scope would follow. */
const struct ry_target *ry_targets_default(const struct ry_targets *targets, const char *model);

/* Of the scope's engines in the pool, or failing those of the ones that would join. */
struct ry_scope_state {
    bool is_paused;  /* All are. */
    int64_t version; /* The newest. */
};

struct ry_scope_state ry_targets_state(const struct ry_targets *targets,
                                       struct ry_engine_scope scope);

struct ry_weight_history ry_targets_history(const struct ry_targets *targets,
                                            struct ry_engine_scope scope, uint64_t since);

#endif
