/* verifier.h: scores rows, each with the scorer and options that it asks for.
 *
 * Its quick scorers use no signals, timers or global state that changes a result, and it never
 * aborts on input. One thread uses a verifier at a time; make one for each thread. */
#ifndef RY_VERIFIER_H
#define RY_VERIFIER_H

#include "reward-verifier/core/scorer.h"

struct ry_verifier_config {
    const char *scorer; /* For rows that name none; NULL for "math". */
    struct ry_options options;
    struct ry_facilities *facilities; /* NULL for none. */
};

struct ry_verifier;

/* Borrows the options and facilities until the free. NULL on failure, such as an unknown scorer or
 * option. */
struct ry_verifier *ry_verifier_new(const struct ry_verifier_config *config,
                                    struct ry_error *error);

/* Fails on an option, from the index `first` on, that is read neither by its scorer nor by one that
 * it was told to expect. Ask before the first row, and only where no row names another scorer. */
bool ry_verifier_uses_options(const struct ry_verifier *verifier, size_t first,
                              struct ry_error *error);

/* Opens a scorer that a row names. False if it cannot. */
bool ry_verifier_expect(struct ry_verifier *verifier, struct ry_str scorer);

/* Whether any scorer that it has opened routes by data_source. */
bool ry_verifier_has_routes(const struct ry_verifier *verifier);

/* The result borrows from `row` and `arena`; reset that between rows. `explanation` may be NULL. */
struct ry_result ry_verifier_score(struct ry_verifier *verifier, const struct ry_row *row,
                                   struct ry_arena *arena, struct ry_buffer *explanation);

/* The same, unless the row needs a scorer in one of `deferred_lanes`. Then it returns that lane,
 * and there is no result; else RY_LANE_QUICK. */
enum ry_lane ry_verifier_try(struct ry_verifier *verifier, const struct ry_row *row,
                             unsigned deferred_lanes, struct ry_arena *arena,
                             struct ry_result *result);

/* The error for a row that could not be read, or only in part. It borrows `reason`. */
struct ry_result ry_verifier_refuse(struct ry_verifier *verifier, const struct ry_row *row,
                                    const char *reason);

/* Call it on the thread that last scored. Accepts NULL. */
void ry_verifier_free(struct ry_verifier *verifier);

#endif
