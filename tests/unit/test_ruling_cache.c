#include "reward-verifier/scorers/judge/ruling_cache.h"
#include "tests/unit/unit.h"

enum { QUESTION_SIZE = 10000 };

static struct ry_ruling note_call(void *calls, const struct ry_question *question)
{
    char letter = question->text.data[QUESTION_SIZE - 1];

    ry_buffer_append_char(calls, letter);
    return (struct ry_ruling){letter == '!' ? RY_ERROR : RY_PARTIAL, letter / 128.0, {""}};
}

/* Each letter is a question that differs from the others only in its last byte. */
static void expect_calls(size_t capacity, const char *letters, const char *expected)
{
    struct ry_error error;
    struct ry_ruling_cache *cache = ry_ruling_cache_new(capacity, &error);
    struct ry_buffer calls = {0};
    char text[QUESTION_SIZE] = "";
    struct ry_question question = {.text = {text, sizeof text}};

    for (; *letters; letters++) {
        text[QUESTION_SIZE - 1] = *letters;
        assert_true(ry_ruling_cache_get(cache, &question, note_call, &calls).score * 128 ==
                    *letters);
    }
    ry_buffer_append_char(&calls, '\0');
    assert_string_equal(calls.data, expected);
    ry_buffer_free(&calls);
    ry_ruling_cache_free(cache);
}

static void test_forgets_what_was_used_longest_ago(void **state)
{
    (void)state;
    expect_calls(QUESTION_SIZE * 5 / 2, "abacabc", "abcbc");
}

static void test_keeps_no_error(void **state)
{
    (void)state;
    expect_calls(QUESTION_SIZE * 5 / 2, "ab!!ab", "ab!!");
}

static void test_answers_a_question_larger_than_itself(void **state)
{
    (void)state;
    expect_calls(QUESTION_SIZE / 2, "aa", "aa");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_forgets_what_was_used_longest_ago),
        cmocka_unit_test(test_keeps_no_error),
        cmocka_unit_test(test_answers_a_question_larger_than_itself),
    };

    return cmocka_run_group_tests_name("ruling cache", tests, NULL, NULL);
}
