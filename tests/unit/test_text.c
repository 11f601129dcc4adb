#include "common/base/arena.h"
#include "common/base/buffer.h"
#include "common/base/encoding.h"
#include "tests/unit/unit.h"

static void test_every_character_survives_utf8(void **state)
{
    (void)state;
    for (uint32_t code = 0; code <= 0x10FFFF; code++) {
        char bytes[4];
        uint32_t decoded;
        size_t size = ry_utf8_encode(code, bytes);
        bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;

        assert_int_equal(ry_utf8_decode((struct ry_str){bytes, size}, 0, &decoded), size);
        assert_int_equal(decoded, is_surrogate ? RY_REPLACEMENT_CHARACTER : code);
    }
}

static void test_broken_utf8_costs_one_byte(void **state)
{
    static const char *const broken[] = {
        "\x80", "\xC0\xAF", "\xE0\x80\xAF", "\xE4\xB8", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xFF"};

    (void)state;
    for (size_t i = 0; i < RY_COUNT(broken); i++) {
        uint32_t code;

        assert_int_equal(ry_utf8_decode(ry_str_of(broken[i]), 0, &code), 1);
        assert_int_equal(code, RY_REPLACEMENT_CHARACTER);
    }
}

static void test_utf8_is_told_at_any_place_in_a_text(void **state)
{
    static const struct {
        const char *bytes;
        bool is_utf8;
    } cases[] = {
        {"é", true},         {"答案", true},      {"\xF0\x9F\x98\x80", true},  {"\x80", false},
        {"\xE9", false},     {"\xE4\xB8", false}, {"\xF0\x9F\x98", false},     {"é\xA9", false},
        {"\xC1\xAA", false}, {"\xCA\xC7", false}, {"\xF8\x88\x80\x80", false},
    };
    char text[200];

    (void)state;
    assert_true(ry_is_utf8((struct ry_str){0}));
    for (size_t i = 0; i < RY_COUNT(cases); i++) {
        size_t size = strlen(cases[i].bytes);

        for (size_t at = 0; at + size <= sizeof text; at++) {
            memset(text, 'a', sizeof text);
            memcpy(text + at, cases[i].bytes, size);
            for (size_t end = at + size; end <= sizeof text; end++)
                assert_int_equal(ry_is_utf8((struct ry_str){text, end}), cases[i].is_utf8);
        }
    }
}

static void test_spans_stay_in_range(void **state)
{
    struct ry_str text = RY_STR("aπb");

    (void)state;
    assert_text(ry_str_slice(text, 3, 99), "b");
    assert_text(ry_str_slice(text, 3, 1), "");
    assert_text(ry_str_clip(text, 2), "a");
    assert_int_equal(ry_str_at(text, SIZE_MAX), '\0');
    assert_false(ry_str_has_at(text, SIZE_MAX - 1, "a"));
    assert_false(ry_str_ends_with(text, "longer than the text"));
}

static void test_printable_text_cannot_drive_a_terminal(void **state)
{
    struct ry_buffer out = {0};

    (void)state;
    ry_buffer_append_printable(&out, RY_STR("a\033[2J\n\0\xFF\xC2\x9Bπ"));
    assert_text(ry_buffer_text(&out), "a<1B>[2J <00>\uFFFD<9B>π");
    ry_buffer_free(&out);
}

static void test_arena_arrays_keep_their_items_and_reset_returns_memory(void **state)
{
    struct ry_arena arena = {0};
    size_t *numbers = NULL;

    (void)state;
    for (size_t i = 0; i < 100000; i++) {
        numbers = ry_arena_grow(&arena, numbers, i, sizeof *numbers);
        numbers[i] = i;
    }
    for (size_t i = 0; i < 100000; i++)
        assert_int_equal(numbers[i], i);
    size_t reserved = arena.reserved;

    assert_null(ry_arena_alloc(&arena, SIZE_MAX - 3));
    assert_true(arena.failed);
    ry_arena_reset(&arena);
    assert_false(arena.failed);
    assert_true(arena.reserved < reserved / 4);
    ry_arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_character_survives_utf8),
        cmocka_unit_test(test_broken_utf8_costs_one_byte),
        cmocka_unit_test(test_utf8_is_told_at_any_place_in_a_text),
        cmocka_unit_test(test_spans_stay_in_range),
        cmocka_unit_test(test_printable_text_cannot_drive_a_terminal),
        cmocka_unit_test(test_arena_arrays_keep_their_items_and_reset_returns_memory),
    };

    return cmocka_run_group_tests_name("text", tests, NULL, NULL);
}
