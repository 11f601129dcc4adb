/* grade.h: an extracted answer against one gold, over the ways in which the two can be read. */
#ifndef RY_VERIFIER_MATH_GRADE_H
#define RY_VERIFIER_MATH_GRADE_H

#include "reward-verifier/scorers/math/compare/compare.h"
#include "reward-verifier/scorers/math/extract/extract.h"
#include "reward-verifier/scorers/math/reading.h"

struct ry_grading {
    struct ry_compare_options options;
    bool is_lenient;
    int64_t work_left; /* Start at RY_WORK_BUDGET for each row. */
    struct ry_arena *arena;
    struct ry_str prompt; /* The row's, as JSON. */
};

/* The verdict, and the readings that gave it. */
struct ry_grade {
    struct ry_verdict verdict;
    struct ry_reading gold;
    struct ry_reading answer;
};

/* The usual reading of an extraction. */
struct ry_reading ry_read_answer(const struct ry_extraction *extraction, struct ry_arena *arena);

/* Some data sets give the whole worked solution as the gold, with its answer boxed or after ####.
 * If `gold` is such, it becomes that answer. */
bool ry_read_worked_solution(struct ry_reading *gold, struct ry_arena *arena);

struct ry_grade ry_grading(struct ry_grading *judge, const struct ry_reading *gold,
                           const struct ry_extraction *extraction, const struct ry_reading *answer);

#endif
