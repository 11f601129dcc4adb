/* compare.h: whether two answers mean the same, under the rules of docs/grading.md. */
#ifndef RY_VERIFIER_MATH_COMPARE_COMPARE_H
#define RY_VERIFIER_MATH_COMPARE_COMPARE_H

#include "reward-verifier/scorers/math/tree/node.h"

/* For one response against one gold: some ten milliseconds at worst, counted and never timed. */
enum { RY_WORK_BUDGET = 800000 };

enum ry_outcome { RY_DIFFERENT, RY_UNSETTLED, RY_EQUAL };

struct ry_verdict {
    enum ry_outcome outcome;
    const char *reason; /* Static. */
};

struct ry_compare_options {
    double relative_tolerance; /* 0 for none. */
    bool require_evaluated;    /* Refuses work left undone that the gold has done. */
    bool require_simplified;
    bool rounds; /* A decimal then equals whatever rounds to the same `places`. */
    int places;
};

/* Takes what it spends from `work_left`, and scratch trees from `arena`. */
struct ry_verdict ry_compare(const struct ry_node *gold, const struct ry_node *answer,
                             const struct ry_compare_options *options, int64_t *work_left,
                             struct ry_arena *arena);

/* Whether every link of a chain of = and ≈ holds, as far as that can be checked. */
bool ry_chain_holds(const struct ry_node *chain, int64_t *work_left, struct ry_arena *arena);

/* Whether the node is a letter from A to J, alone or with the text of its option. */
bool ry_is_option(const struct ry_node *node);

/* Whether a word, in lower case, also stands for options, as "abd" does for A, B and D. */
bool ry_spells_options(struct ry_str word);

/* Frees what the arithmetic libraries keep for this thread. They can still be used afterwards. */
void ry_compare_release_thread(void);

#endif
