/* verifier.h: scores rows, each with the scorer that it asks for. This is the library's front door.
 *
 * Its quick scorers use no signals, timers or global state that changes a result, and it never
 * aborts on input. One thread uses a verifier at a time; make one for each thread. */
#ifndef RY_VERIFIER_H
#define RY_VERIFIER_H

#include "reward-verifier/scorer.h"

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

/* The result for a row that must not be scored, as it crashes or hangs whatever tries. */
struct ry_result ry_verifier_abandon(struct ry_verifier *verifier, const struct ry_row *row);

/* Call it on the thread that last scored. Accepts NULL. */
void ry_verifier_free(struct ry_verifier *verifier);

#endif
