/* core.h: the decisions of a rollout job: which samples are generated and scored, which are stale,
 * and which groups fill which step. It has no clock, lock, socket or file, and holds no text.
 *
 * The caller reports events, and after each performs the actions that ry_core_next gives, in order.
 * Each attempt at a sample has a ticket. An event with a ticket that has since become void is
 * ignored, so answers may come in any order, and however late. */
#ifndef RY_MANAGER_ROLLOUTS_CORE_H
#define RY_MANAGER_ROLLOUTS_CORE_H

#include "rollout-manager/rollouts/advantages.h"

struct ry_core;
struct ry_core_group;

/* How much of a sample an earlier run left. */
enum ry_stored_kind { RY_NOT_STORED, RY_STORED_PARTIAL, RY_STORED_GENERATED, RY_STORED_SCORED };

struct ry_core_action {
    enum ry_core_action_kind {
        RY_GENERATE, /* From what the sample has. Answer with _generated, _stale or _failed. */
        RY_SCORE,    /* Answer with _scored. */
        RY_STORE,    /* The sample is finished, with `facts`. */
        RY_DISCARD,  /* Cancel the sample, and forget it on disk too. `facts` if it `was_stored`. */
        RY_CLOSE,    /* Record `fate` and `step`, and cancel what is left. The group is gone. */
    } kind;
    void *owner; /* The group's. */
    size_t index;
    uint64_t ticket; /* Never 0. */
    struct ry_sample_facts facts;
    bool was_stored;
    enum ry_fate fate;
    uint64_t step;
    bool fills_step;
    enum ry_solution { RY_UNTRIED, RY_UNSOLVED, RY_SOLVED } solution; /* Solved by every sample. */
};

enum ry_core_state {
    RY_CORE_GOING,
    RY_CORE_HELD, /* The next step is past the horizon. */
    RY_CORE_FINISHED,
    RY_CORE_SHORT,  /* The prompts ran out before the steps were filled. */
    RY_CORE_OUTAGE, /* The scorer or the engines have failed on too many of a step's samples. */
    RY_CORE_OUT_OF_MEMORY,
};

/* Borrows the settings, whose `steps` may be raised between calls. `kept` is the sequence of
 * the next group to be kept. NULL when out of memory. */
struct ry_core *ry_core_new(const struct ry_rollout_settings *settings, uint64_t kept,
                            int64_t version);

/* Accepts NULL. */
void ry_core_free(struct ry_core *core);

enum ry_core_state ry_core_state(const struct ry_core *core);
bool ry_core_wants_group(const struct ry_core *core);

/* False when there is none. */
bool ry_core_next(struct ry_core *core, struct ry_core_action *action);

/* Takes up a group that has no fate, and `is_second_try` if an earlier run began it. `source` is a
 * hash of its data_source. Both lists have `n` items. NULL when out of memory. */
struct ry_core_group *ry_core_admit(struct ry_core *core, void *owner, uint64_t source,
                                    bool is_second_try, const enum ry_stored_kind *stored,
                                    const struct ry_sample_facts *facts);
void ry_core_set_prompts_ended(struct ry_core *core, bool have_ended);

/* No step from this one on is begun. At first there is no such step. */
void ry_core_set_horizon(struct ry_core *core, uint64_t step);

/* An engine has been sent one of its samples, so its prompt is used up if it becomes surplus. */
void ry_core_begun(struct ry_core_group *group);

void ry_core_set_version(struct ry_core *core, int64_t version);

/* `facts` has what generating tells: the length, the versions and the engine; and after a failure
 * its kind. */
void ry_core_generated(struct ry_core *core, uint64_t ticket, const struct ry_sample_facts *facts);
void ry_core_failed(struct ry_core *core, uint64_t ticket, const struct ry_sample_facts *facts);
void ry_core_stale(struct ry_core *core, uint64_t ticket);

/* The only action that it can bring is the sample's RY_STORE. */
void ry_core_scored(struct ry_core *core, uint64_t ticket, const struct ry_result *result);

/* Gives the groups that are complete their fates, in the order in which they became so. */
void ry_core_settle(struct ry_core *core);

/* Asserts every invariant, in time that grows with the samples in progress. */
void ry_core_check(const struct ry_core *core);

#endif
