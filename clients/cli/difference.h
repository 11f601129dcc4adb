/* difference.h: how the old and the new result for one row differ, and why. */
#ifndef RY_CLI_DIFFERENCE_H
#define RY_CLI_DIFFERENCE_H

#include "reward-verifier/verifier.h"

/* In the order of the report. */
enum ry_difference {
    RY_GAINED_NO_ANSWER,
    RY_GAINED_OTHER_ANSWER,
    RY_GAINED_SAME_ANSWER,
    RY_GAINED_UNDECIDED,
    RY_GAINED,
    RY_LOST_NO_ANSWER,
    RY_LOST_OTHER_ANSWER,
    RY_LOST_SAME_ANSWER,
    RY_LOST_UNDECIDED,
    RY_LOST,
    RY_PARTIAL_CREDIT,
    RY_OTHER_VALUE,
    RY_ERROR_OLD,
    RY_ERROR_NEW,
    RY_ERROR_BOTH,
    RY_NO_DIFFERENCE,
};

struct ry_result_pair {
    struct ry_result old;
    struct ry_result new;
};

/* `math` is a verifier with the scorer math. It tells whether two extractions are one answer, since
 * some scorers rewrite what they extract. */
enum ry_difference ry_difference_of(const struct ry_result_pair *pair, struct ry_verifier *math,
                                    struct ry_arena *arena);

/* Neither takes RY_NO_DIFFERENCE. */
const char *ry_difference_name(enum ry_difference kind);
const char *ry_difference_meaning(enum ry_difference kind);

#endif
