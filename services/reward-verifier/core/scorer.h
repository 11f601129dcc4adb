/* scorer.h: what every scorer provides, and the list of them all. */
#ifndef RY_VERIFIER_CORE_SCORER_H
#define RY_VERIFIER_CORE_SCORER_H

#include "common/base/arena.h"
#include "common/rows/row.h"
#include "reward-verifier/core/facilities.h"
#include "reward-verifier/core/options.h"

enum { RY_LONGEST_REPORTED_ANSWER = 1024, RY_LARGEST_GOLD = 32 * 1024, RY_MOST_GOLDS = 256 };

#define RY_ALLOW_UNUSED_OPTIONS "allow_unused_options"

struct ry_option_help {
    const char *form; /* KEY, or KEY=PLACEHOLDER. */
    const char *meaning;
};

struct ry_scorer_set;

/* No scorer gives more than 1, unless it weighs others. */
struct ry_scorer {
    const char *name;
    const char
        *version; /* A profile's; NAME@VERSION is it too. The first of a name is plain NAME. */
    const char *summary;                  /* NULL for one that users are not offered. */
    const struct ry_option_help *options; /* Ends with a NULL form. May be NULL. */
    double lowest_reward;

    /* Outside the quick lane, `score` is called only if the lane has a facility, and inside its
     * semaphore, so it must call no other scorer. `open` is called either way. */
    enum ry_lane lane;

    /* The state for one thread; NULL on failure. It must look up every option that it can use,
     * ignore the others, and may open other scorers of `set`. Optional, together with `close`. */
    void *(*open)(const struct ry_scorer *scorer, struct ry_scorer_set *set,
                  struct ry_error *error);

    /* In the quick lane the same row gives the same result, always. The result may borrow from
     * `row` and `arena`. Where `explanation` is not NULL, the steps may be added to it with
     * ry_explain. */
    struct ry_result (*score)(void *state, const struct ry_row *row, struct ry_arena *arena,
                              struct ry_buffer *explanation);

    /* Optional, in place of `lowest_reward`. NaN where it is not known. */
    double (*lowest_for)(void *state, const struct ry_row *row);

    /* Called on the thread that last scored. */
    void (*close)(void *state);
};

/* The first is the default. */
extern const struct ry_scorer *const ry_scorers[];
extern const size_t ry_scorer_count;

/* The options that work with every scorer. */
extern const struct ry_option_help ry_general_options[];

/* Those of the facilities, which may be NULL, are numbered after ry_scorers. NULL past the last. */
const struct ry_scorer *ry_scorer_at(const struct ry_facilities *facilities, size_t index);

/* Ignores case. Sets the scorer's index, or fails with the names that exist. */
bool ry_scorer_find(const struct ry_facilities *facilities, struct ry_str name, size_t *index,
                    struct ry_error *error);

/* Appends the shortest name that finds it. */
void ry_scorer_write_name(struct ry_buffer *out, size_t index);

bool ry_scorers_have_option(struct ry_str key);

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
