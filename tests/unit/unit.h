/* unit.h: cmocka, and what the unit tests share. */
#ifndef RY_TESTS_UNIT_H
#define RY_TESTS_UNIT_H

#include "common/base/text.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define assert_text(text, expected) check_text(text, RY_STR(expected), __LINE__)

static inline void check_text(struct ry_str text, struct ry_str expected, int line)
{
    if (!ry_str_equal(text, expected))
        fail_msg("line %d: \"%.*s\" is not \"%.*s\"", line, RY_STR_ARG(text), RY_STR_ARG(expected));
}

/* Seeded, so that a failure repeats. */
static inline size_t random_below(uint64_t *seed, size_t limit)
{
    *seed += 1;
    return ry_hash_mix(*seed, *seed) % limit;
}

#endif
