/* scorer_set.h: one thread's scorers, each opened when it is first needed, with the same options.
 * A route or a part that has options of its own gets a set within the set. */
#ifndef RY_VERIFIER_CORE_SCORER_SET_H
#define RY_VERIFIER_CORE_SCORER_SET_H

#include "common/scoring/scorer_list.h"
#include "reward-verifier/core/scorer.h"

struct ry_open_scorer {
    const struct ry_scorer *type;    /* NULL until it is open. */
    const struct ry_option *options; /* Kept even if it failed to open, as they are not unused. */
    struct ry_scorer_set *set;
    void *state;
    bool is_opening;
    bool calls_function; /* It is a reward function, or has one as a route or a part. */
};

struct ry_scorer_set {
    struct ry_options options;
    size_t row_option_count; /* The last of the options are a row's. They win in inner sets too. */
    struct ry_general_options general;
    struct ry_facilities *facilities; /* May be NULL. */

    struct ry_scorer_set *outer;
    struct ry_scorer_set *first_inner; /* It owns them. */
    struct ry_scorer_set *next_inner;

    /* Only in the outermost set. A scorer in one of these lanes gives an error at once, and notes
     * its lane. */
    unsigned deferred_lanes;
    enum ry_lane wanted_lane;

    /* Only in the outermost set. Unless it is NULL, every row has this data_source, so no other
     * route is opened. */
    const struct ry_str *only_source;
    size_t function_uses; /* How often an opening has given a scorer that calls a function. */

    size_t count;
    struct ry_open_scorer scorers[]; /* As ry_scorer_at numbers them. */
};

/* Has a row's options laid over the request's. Borrows the texts of both, and the facilities, until
 * the free. NULL on failure. */
struct ry_scorer_set *ry_scorer_set_new(struct ry_options options, struct ry_option_list of_row,
                                        struct ry_facilities *facilities, struct ry_error *error);

/* The set owns the result. NULL on failure. */
const struct ry_open_scorer *ry_scorer_set_open(struct ry_scorer_set *set, struct ry_str name,
                                                struct ry_error *error);

/* The same for a route or a part, whose options must last until its last row. */
const struct ry_open_scorer *ry_scorer_set_open_listed(struct ry_scorer_set *set,
                                                       const struct ry_listed_scorer *listed,
                                                       struct ry_error *error);

/* Whether a scorer in use in the set, or of a set within it, has that option. */
bool ry_scorer_set_has_option(const struct ry_scorer_set *set, struct ry_str key);

/* Fails on the first of these options that neither is general nor belongs to a scorer in use.
 * `name` is the one that was opened. */
bool ry_scorer_set_reads(const struct ry_scorer_set *set, struct ry_str name,
                         const char *const *options, size_t count, struct ry_error *error);

/* The set's own `only_source`, or that of a set around it. */
const struct ry_str *ry_scorer_set_only_source(struct ry_scorer_set *set);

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
