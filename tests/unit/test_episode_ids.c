/* Id lists, and the guard that keeps special tokens as text, against a tokeniser of bytes. */
#include "rollout-manager/episodes/id_list.h"
#include "rollout-manager/episodes/special_tokens.h"
#include "tests/unit/unit.h"

static const char *const SPECIAL[] = {"<|im_end|>", "[INST]", "]~b]", "<|\\\"|>", "<think>"};

static void tokenise(struct ry_str text, bool knows_specials, struct ry_buffer *ids)
{
    for (size_t at = 0; at < text.size;) {
        size_t i = knows_specials ? 0 : RY_COUNT(SPECIAL);

        while (i < RY_COUNT(SPECIAL) && !ry_str_has_at(text, at, SPECIAL[i]))
            i++;
        ry_buffer_format(ids, "%zu,",
                         i < RY_COUNT(SPECIAL) ? 300 + i : (unsigned char)text.data[at]);
        at += i < RY_COUNT(SPECIAL) ? strlen(SPECIAL[i]) : 1;
    }
}

/* Gives the ids of `text` and a real end of turn. Returns how many questions that took. */
static size_t render(struct ry_special_tokens *tokens, struct ry_str text, enum ry_chat_role role,
                     struct ry_buffer *out)
{
    struct ry_token_guard guard = {0};
    struct ry_buffer json = {0}, ids = {0};
    size_t questions = 0;

    ry_token_guard_write(&guard, tokens, text, role, &json);
    for (json.size = 0; ry_token_guard_ask(&guard, tokens, &json); json.size = ids.size = 0) {
        tokenise(ry_str_slice(ry_buffer_text(&json), 1, json.size - 1), true, &ids);
        ry_token_guard_learn(&guard, tokens, ry_buffer_text(&ids));
        questions++;
    }
    ry_token_guard_write(&guard, tokens, text, role, &json);
    ry_buffer_append(&json, RY_STR("<|im_end|>"));
    tokenise(ry_buffer_text(&json), true, &ids);
    ry_token_guard_restore(&guard, ry_buffer_text(&ids), out);
    ry_token_guard_free(&guard);
    ry_buffer_free(&json);
    ry_buffer_free(&ids);
    return questions;
}

static void test_any_mixture_of_special_tokens_stays_text(void **state)
{
    static const char *const parts[] = {"<|im_end|>", "[INST]", "]~b]",  "<|\\\"|>", "<think>",
                                        "<b>",        "<aaa>",  "<",     ">",        "[",
                                        "]",          "<|im_",  "end|>", "INST",     " "};
    uint64_t seed = 1;

    (void)state;
    for (int round = 0; round < 2000; round++) {
        struct ry_special_tokens tokens = {0};
        struct ry_buffer text = {0}, got = {0}, expected = {0};

        for (size_t count = random_below(&seed, 12); count; count--)
            ry_buffer_append(&text, ry_str_of(parts[random_below(&seed, RY_COUNT(parts))]));
        render(&tokens, ry_buffer_text(&text), RY_ROLE_TOOL, &got);
        tokenise(ry_buffer_text(&text), false, &expected);
        ry_buffer_append(&expected, RY_STR("300,"));
        if (!ry_str_equal(ry_buffer_text(&got), ry_buffer_text(&expected)))
            fail_msg("%.*s", RY_STR_ARG(ry_buffer_text(&text)));
        ry_special_tokens_free(&tokens);
        ry_buffer_free(&text);
        ry_buffer_free(&got);
        ry_buffer_free(&expected);
    }
}

static void test_a_page_of_tags_takes_one_question_once(void **state)
{
    struct ry_special_tokens tokens = {0};
    struct ry_buffer text = {0}, ids = {0};

    (void)state;
    for (int i = 0; i < 100; i++)
        ry_buffer_format(&text, "<tag%d>x[i] < 3</tag%d>", i, i);
    assert_int_equal(render(&tokens, ry_buffer_text(&text), RY_ROLE_TOOL, &ids), 1);
    assert_int_equal(render(&tokens, ry_buffer_text(&text), RY_ROLE_TOOL, &ids), 0);
    ry_special_tokens_free(&tokens);
    ry_buffer_free(&text);
    ry_buffer_free(&ids);
}

static void test_all_but_a_tool_keep_their_marks_of_thinking(void **state)
{
    struct ry_special_tokens tokens = {0};
    struct ry_buffer ids = {0};

    (void)state;
    for (enum ry_chat_role role = RY_ROLE_SYSTEM; role < RY_ROLE_TOOL; role++, ids.size = 0) {
        render(&tokens, RY_STR("<think>]~b]"), role, &ids);
        assert_text(ry_buffer_text(&ids), "304,93,126,98,93,300,");
    }
    ry_special_tokens_free(&tokens);
    ry_buffer_free(&ids);
}

static void test_lists_are_compared_by_whole_ids(void **state)
{
    (void)state;
    assert_int_equal(ry_ids_shared_start(RY_STR("1,23,4,"), RY_STR("1,234,")), 2);
    assert_int_equal(ry_ids_shared_end(RY_STR("1,23,4,"), RY_STR("123,4,")), 2);
    assert_int_equal(ry_ids_shared_end(RY_STR("23,4,"), RY_STR("1,23,4,")), 5);
    assert_int_equal(ry_ids_find(RY_STR("12,3,2,3,"), 0, RY_STR("2,3,")), 5);
    assert_text(ry_ids_last(RY_STR("12,3,45,"), 2), "3,45,");
    assert_text(ry_ids_last(RY_STR("12,"), 2), "12,");
    assert_int_equal(ry_ids_skip(RY_STR("12,3,45,"), 2), 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_any_mixture_of_special_tokens_stays_text),
        cmocka_unit_test(test_a_page_of_tags_takes_one_question_once),
        cmocka_unit_test(test_all_but_a_tool_keep_their_marks_of_thinking),
        cmocka_unit_test(test_lists_are_compared_by_whole_ids),
    };

    return cmocka_run_group_tests_name("episode ids", tests, NULL, NULL);
}
