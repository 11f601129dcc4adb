/* What the scorer code reads. The input is a gold, the byte 1, and a response. */
#include "reward-verifier/scorers/code/blocks.h"
#include "reward-verifier/scorers/code/compare.h"
#include "reward-verifier/scorers/code/suite.h"
#include "tests/fuzz/fuzz.h"

static void compare(const struct ry_suite *suite, const struct ry_code_test *test,
                    struct ry_str output, struct ry_arena *arena)
{
    struct ry_str expected = test->expected;

    if (suite->kind == RY_SUITE_CALLS) {
        require(ry_same_value(expected, expected, 0, arena), "an expected value can be met");
        require(ry_same_value(output, expected, 0, arena) <=
                    ry_same_value(output, expected, 0.1, arena),
                "a tolerance fails no value");
    } else if (suite->kind == RY_SUITE_STREAMS) {
        require(ry_same_output(expected, expected, 0) &&
                    ry_same_output_for_verl(expected, expected),
                "an expected output can be met");
        require(ry_same_output(output, expected, 0) <= ry_same_output(output, expected, 0.1),
                "a tolerance fails no output");
        ry_same_output_for_verl(output, expected);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ry_str input = {(const char *)data, size};
    struct ry_str gold = ry_str_slice(input, 0, ry_str_find(input, 0, "\1"));
    struct ry_str response = ry_str_from(input, gold.size + 1);
    struct ry_arena arena = {0};
    struct ry_suite suite;
    struct ry_code_blocks blocks;

    if (!ry_suite_read(gold, &arena, &suite)) {
        require(suite.count > 0, "a suite has a test");
        for (size_t i = 0; i < suite.count; i++)
            compare(&suite, &suite.tests[i], response, &arena);
    }
    ry_find_code(response, ry_prompt_code(response), &arena, &blocks);
    for (size_t i = 0; i < blocks.count; i++)
        require(ry_str_trim(blocks.texts[i]).size > 0, "no block is blank");
    ry_arena_free(&arena);
    return 0;
}
