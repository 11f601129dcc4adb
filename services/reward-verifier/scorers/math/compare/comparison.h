/* comparison.h: what the parts of the comparison share. Others use compare.h. */
#ifndef RY_VERIFIER_MATH_COMPARE_COMPARISON_H
#define RY_VERIFIER_MATH_COMPARE_COMPARISON_H

#include "reward-verifier/scorers/math/compare/compare.h"
#include "reward-verifier/scorers/math/eval/value.h"

struct ry_comparison {
    const struct ry_compare_options *options;
    int64_t *work_left;
    struct ry_arena *arena;
    struct ry_conventions conventions;
    bool marks_matter; /* The other side has a unit, so ° and % may not be ignored. */
};

static inline struct ry_verdict ry_equal(const char *reason)
{
    return (struct ry_verdict){RY_EQUAL, reason};
}

static inline struct ry_verdict ry_different(const char *reason)
{
    return (struct ry_verdict){RY_DIFFERENT, reason};
}

static inline struct ry_verdict ry_unsettled(const char *reason)
{
    return (struct ry_verdict){RY_UNSETTLED, reason};
}

static inline struct ry_verdict ry_over_budget(void)
{
    return ry_unsettled("the work budget ran out");
}

/* For two ways to match, of which one is enough. The first wins a tie. */
static inline struct ry_verdict ry_either(struct ry_verdict a, struct ry_verdict b)
{
    return b.outcome > a.outcome ? b : a;
}

/* For two parts that must both match. The first wins a tie. */
static inline struct ry_verdict ry_both(struct ry_verdict a, struct ry_verdict b)
{
    return b.outcome < a.outcome ? b : a;
}

static inline struct ry_verdict ry_if_equal(struct ry_verdict verdict, const char *reason)
{
    return verdict.outcome == RY_EQUAL ? ry_equal(reason) : verdict;
}

static inline bool ry_charge(struct ry_comparison *comparison, int64_t work)
{
    if (work > *comparison->work_left)
        return false;
    *comparison->work_left -= work;
    return true;
}

typedef struct ry_verdict ry_matcher(struct ry_comparison *comparison, const struct ry_node *gold,
                                     const struct ry_node *answer);

/* Any two trees; a NULL one, from a rewrite that failed, is unsettled. The rest are its cases. */
ry_matcher ry_match;
ry_matcher ry_match_scalars;
ry_matcher ry_match_quantities;  /* One has a unit or a base, or is a time. */
ry_matcher ry_match_relations;   /* One is a relation. */
ry_matcher ry_match_collections; /* One is a list, tuple, set or matrix. */
ry_matcher ry_match_choices;     /* One is an option or a labelled part, or both are letters. */
ry_matcher ry_match_in_order;    /* Item by item. */
ry_matcher ry_match_any_order;

/* Gives no reason where the two are not both sets of reals, and other rules must decide. */
ry_matcher ry_match_real_sets;

/* What a relation, or a list of them, is solved for: the middle of three sides, or a lone symbol.
 * NULL if there is no such thing. */
const struct ry_node *ry_subject_of(const struct ry_node *node);

/* Inequalities in one variable, unions, set builders: notation that only a set can have. */
bool ry_is_real_set_notation(const struct ry_node *node);

/* Whether `gold` and `answer` differ by a constant factor that is not zero, and that is positive if
 * `must_be_positive`. */
struct ry_verdict ry_match_proportional(struct ry_comparison *comparison,
                                        const struct ry_node *gold, const struct ry_node *answer,
                                        bool must_be_positive);

/* For two unequal constants: the reason to accept them anyway, or NULL. */
const char *ry_why_close_enough(struct ry_comparison *comparison, const struct ry_node *gold,
                                const struct ry_node *answer);

/* Whether a decimal is the constant `exact`, rounded or cut off after its last digit. */
bool ry_is_rounding_of(struct ry_comparison *comparison, const struct ry_node *exact,
                       const struct ry_node *decimal);

/* Whether two constants differ by at most `share` of the first. */
bool ry_is_near(struct ry_comparison *comparison, const struct ry_node *a, const struct ry_node *b,
                double share);

/* The answer with its constants of integration named as the gold's are, in the way numbered
 * `attempt`, from 0. NULL if there is no such way. */
const struct ry_node *ry_rename_constants(struct ry_arena *arena, const struct ry_node *gold,
                                          const struct ry_node *answer, unsigned attempt);

/* For an answer that equals the gold: why it has left the work to the grader, or NULL. */
const char *ry_why_unevaluated(struct ry_comparison *comparison, const struct ry_node *gold,
                               const struct ry_node *answer);

/* Whether the answer leaves no more undone than the gold does. */
bool ry_is_as_simple(struct ry_comparison *comparison, const struct ry_node *gold,
                     const struct ry_node *answer);

#endif
