/* scorer.h: what every scorer provides, and the list of them all. */
#ifndef RY_VERIFIER_CORE_SCORER_H
#define RY_VERIFIER_CORE_SCORER_H

#include "common/base/arena.h"
#include "common/rows/row.h"
#include "reward-verifier/core/facilities.h"
#include "reward-verifier/core/options.h"

enum { RY_LONGEST_REPORTED_ANSWER = 1024, RY_LARGEST_GOLD = 32 * 1024, RY_MOST_GOLDS = 256 };

#define RY_ALLOW_UNUSED_OPTIONS "allow_unused_options"

/* The row of every scorer that grades the reply. Its state has a bool require_think_end. */
#define RY_THINK_END_OPTION(state)                                                                 \
    {                                                                                              \
        "require_think_end", NULL, RY_OPTION_SWITCH, offsetof(state, require_think_end),           \
            .help = "the template opens the thinking, so a response must close it"                 \
    }

/* The options that act before and after a row's scorer, whichever it is. */
struct ry_general_options {
    unsigned on_error; /* RY_ON_ERROR_LOWEST, or 0 for no reward. */
    bool covers_only_failed_calls;
    bool strips_prompt;
    bool allows_unused_options;
};

enum { RY_ON_ERROR_LOWEST = 1 };

extern const struct ry_option ry_general_option_table[];

struct ry_scorer_set;

/* No scorer gives more than 1, unless it weighs others. */
struct ry_scorer {
    const char *name;
    const char *version; /* A profile's, as in NAME@VERSION. The first of a name is plain NAME. */
    const char *summary; /* NULL for one that users are not offered. */
    double lowest_reward;

    /* Outside the quick lane, `score` is called only if the lane has a facility, and inside its
     * semaphore, so it must call no other scorer. `open` is called either way. */
    enum ry_lane lane;

    /* Each thread gets a state of this size, zeroed, into which `options` are read. Both may be 0.
     */
    size_t state_size;
    const struct ry_option *options;

    /* Optional. Completes the state, and may open other scorers of `set`. */
    bool (*open)(void *state, const struct ry_scorer *scorer, struct ry_scorer_set *set,
                 struct ry_error *error);

    /* In the quick lane the same row gives the same result, always. The result may borrow from
     * `row` and `arena`. Where `explanation` is not NULL, the steps may be added to it with
     * ry_explain. */
    struct ry_result (*score)(void *state, const struct ry_row *row, struct ry_arena *arena,
                              struct ry_buffer *explanation);

    /* Optional, in place of `lowest_reward`. NaN where it is not known. */
    double (*lowest_for)(void *state, const struct ry_row *row);

    /* Optional. Frees what the state holds, even if it failed to open, on the thread that last
     * scored. */
    void (*close)(void *state);
};

/* registry.c defines these two. The first scorer is the default. */
extern const struct ry_scorer *const ry_scorers[];
extern const size_t ry_scorer_count;

/* Those of every reward function, which are known even where there is none. */
extern const struct ry_option ry_reward_function_options[];

/* Those of the facilities, which may be NULL, are numbered after ry_scorers. NULL past the last. */
const struct ry_scorer *ry_scorer_at(const struct ry_facilities *facilities, size_t index);

/* Ignores case. Sets the scorer's index, or fails with the names that exist. */
bool ry_scorer_find(const struct ry_facilities *facilities, struct ry_str name, size_t *index,
                    struct ry_error *error);

/* Appends the shortest name that finds it. */
void ry_scorer_write_name(struct ry_buffer *out, size_t index);

bool ry_scorers_have_option(struct ry_str key);

/* Lists in the empty `out` the options of the scorers in use in `set`, or all where that is NULL.
 */
void ry_scorers_write_options(struct ry_buffer *out, const struct ry_scorer_set *set);

/* Fails, with the keys that exist, on a key that no scorer has. */
bool ry_scorers_know_options(const struct ry_options *options, struct ry_error *error);

/* Why the row's golds are not texts within the limits; static. NULL if they are. */
const char *ry_gold_problem(const struct ry_row *row);

/* `correct` with the reward 1, or `incorrect` with 0. */
struct ry_result ry_result_of_match(bool matches, struct ry_str answer);

static inline struct ry_result ry_result_no_answer(const char *reason)
{
    return (struct ry_result){.status = RY_NO_ANSWER, .reason = reason};
}

/* Adds one labelled line, safe to print. */
void ry_explain(struct ry_buffer *explanation, const char *label, struct ry_str text);

#endif
