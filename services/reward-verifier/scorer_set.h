/* scorer_set.h: one thread's scorers, each opened when it is first needed, with the same options.
 */
#ifndef RY_VERIFIER_SCORER_SET_H
#define RY_VERIFIER_SCORER_SET_H

#include "reward-verifier/scorer.h"

struct ry_open_scorer {
    const struct ry_scorer *type; /* NULL until it is open. */
    struct ry_scorer_set *set;
    void *state;
    bool is_opening;
};

struct ry_scorer_set {
    struct ry_options options;
    struct ry_facilities *facilities; /* May be NULL. */

    /* A scorer in one of these lanes gives an error at once, and notes its lane. */
    unsigned deferred_lanes;
    enum ry_lane wanted_lane;

    size_t count;
    struct ry_open_scorer scorers[]; /* As ry_scorer_at numbers them. */
};

/* Borrows its arguments until the free. NULL on failure. */
struct ry_scorer_set *ry_scorer_set_new(struct ry_options options, struct ry_facilities *facilities,
                                        struct ry_error *error);

/* The set owns the result. NULL on failure. */
const struct ry_open_scorer *ry_scorer_set_open(struct ry_scorer_set *set, struct ry_str name,
                                                struct ry_error *error);

/* The state of a scorer whose only option is this flag, for free(). NULL on failure. */
bool *ry_scorer_open_flag(const struct ry_scorer_set *set, const char *key, struct ry_error *error);

/* Accepts NULL. */
void ry_scorer_set_free(struct ry_scorer_set *set);

/* Only for ry_scorer_score. */
struct ry_result ry_scorer_score_in_lane(const struct ry_open_scorer *scorer,
                                         const struct ry_row *row, struct ry_arena *arena,
                                         struct ry_buffer *explanation);

static inline struct ry_result ry_scorer_score(const struct ry_open_scorer *scorer,
                                               const struct ry_row *row, struct ry_arena *arena,
                                               struct ry_buffer *explanation)
{
    if (scorer->type->lane != RY_LANE_QUICK)
        return ry_scorer_score_in_lane(scorer, row, arena, explanation);
    return scorer->type->score(scorer->state, row, arena, explanation);
}

static inline double ry_scorer_lowest(const struct ry_open_scorer *scorer, const struct ry_row *row)
{
    return scorer->type->lowest_for ? scorer->type->lowest_for(scorer->state, row)
                                    : scorer->type->lowest_reward;
}

#endif
