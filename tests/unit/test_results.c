/* A result's JSON, and reading it back. */
#include "common/rows/row.h"
#include "tests/unit/unit.h"

static void test_an_error_keeps_its_line_and_code_apart_from_its_reason(void **state)
{
    struct ry_result error = ry_result_error("line 7: \"off\"");
    struct ry_result read;
    struct ry_buffer line = {0};
    struct ry_arena arena = {0};

    (void)state;
    error.line = 120;
    error.code = RY_PERMISSION_DENIED;
    ry_result_write(&line, RY_STR(""), 4, &error);
    ry_buffer_append_char(&line, '\0');
    assert_string_equal(line.data,
                        "{\"id\": 4, \"reward\": null, \"status\": \"error\", \"extracted\": null, "
                        "\"reason\": \"line 120: line 7: \\\"off\\\"\", \"line\": 120, "
                        "\"code\": \"permission_denied\"}\n");
    assert_true(ry_result_read(ry_buffer_text(&line), &arena, &read));
    assert_string_equal(read.reason, error.reason);
    assert_int_equal(read.line, 120);
    assert_int_equal(read.code, RY_PERMISSION_DENIED);
    assert_true(read.status == RY_ERROR && isnan(read.reward) && !read.extracted.data);
    ry_buffer_free(&line);
    ry_arena_free(&arena);
}

static void test_what_is_no_result_is_refused(void **state)
{
    static const char *const texts[] = {
        "[]",
        "{\"status\": \"correct\"}",
        "{\"status\": \"fine\", \"reason\": \"\"}",
        "{\"status\": \"correct\", \"reason\": \"\", \"reward\": \"much\"}",
        "{\"status\": \"error\", \"reason\": \"\", \"line\": -1}",
    };
    struct ry_result read;
    struct ry_arena arena = {0};

    (void)state;
    for (size_t i = 0; i < RY_COUNT(texts); i++)
        if (ry_result_read(ry_str_of(texts[i]), &arena, &read))
            fail_msg("%s was read", texts[i]);
    ry_arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_error_keeps_its_line_and_code_apart_from_its_reason),
        cmocka_unit_test(test_what_is_no_result_is_refused),
    };

    return cmocka_run_group_tests_name("results", tests, NULL, NULL);
}
