/* suite.h: the tests that a row's gold holds. */
#ifndef RY_VERIFIER_CODE_SUITE_H
#define RY_VERIFIER_CODE_SUITE_H

#include "common/base/arena.h"

enum ry_suite_kind { RY_SUITE_STREAMS, RY_SUITE_CALLS, RY_SUITE_ASSERTS };

/* Standard input and output; or a JSON list of arguments and a JSON value; or only Python. */
struct ry_code_test {
    struct ry_str given;
    struct ry_str expected;
};

struct ry_suite {
    enum ry_suite_kind kind;
    struct ry_code_test *tests;
    size_t count; /* From 1. */

    struct ry_str name;   /* fn_name or entry_point; may be empty. */
    struct ry_str setup;  /* Python to run before each assert-style test. */
    struct ry_str prompt; /* The gold's own, as in a whole record of HumanEval; may be empty. */
    bool may_be_wrapped;  /* Every output is a list of one, and none is JSON in a text. */

    /* A key that may bear on the verdict and was not used; empty if there is none. */
    struct ry_str unsupported_key;
};

/* Returns NULL, or what is wrong with the gold. Both borrow from `gold` and `arena`. */
const char *ry_suite_read(struct ry_str gold, struct ry_arena *arena, struct ry_suite *suite);

#endif
