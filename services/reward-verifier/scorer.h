/* scorer.h: what every scorer provides, and the list of them all. */
#ifndef RY_VERIFIER_SCORER_H
#define RY_VERIFIER_SCORER_H

#include "common/arena.h"
#include "common/rows/row.h"
#include "reward-verifier/options.h"

struct ry_option_help {
    const char *form; /* KEY, or KEY=PLACEHOLDER. */
    const char *meaning;
};

struct ry_scorer {
    const char *name;
    const char *summary;
    const struct ry_option_help *options; /* Ends with a NULL form. */
    double lowest_reward;

    /* The state for one thread; NULL on failure. It must ignore options that are not its own. */
    void *(*open)(const struct ry_scorer *scorer, const struct ry_options *options,
                  struct ry_error *error);

    /* Gives the same result for the same row, always. The result may borrow from `row` and `arena`.
     * Where `explanation` is not NULL, the steps are added to it with ry_explain. */
    struct ry_result (*score)(void *state, const struct ry_row *row, struct ry_arena *arena,
                              struct ry_buffer *explanation);

    /* Called on the thread that last scored. */
    void (*close)(void *state);
};

/* The first is the default. */
extern const struct ry_scorer *const ry_scorers[];
extern const size_t ry_scorer_count;

/* Ignores case. Sets the scorer's index in ry_scorers, or fails with the names that exist. */
bool ry_scorer_find(struct ry_str name, size_t *index, struct ry_error *error);

/* Fails, with the keys that exist, on a key that no scorer has. */
bool ry_scorers_know_options(const struct ry_options *options, struct ry_error *error);

/* Adds one labelled line, safe to print. */
void ry_explain(struct ry_buffer *explanation, const char *label, struct ry_str text);

#endif
