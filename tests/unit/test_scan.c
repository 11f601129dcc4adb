/* Every test runs with each scanner. */
#include "common/base/take.h"
#include "tests/support/jansson_oracle.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

static const struct ry_scanner *scanner_of(void **state)
{
    if (!*state) {
        print_message("this CPU has no AVX2\n");
        skip();
    }
    return *state;
}

/* Exactly as large as the text, so that AddressSanitizer sees a read past its end. */
static struct ry_str tight_copy(const struct ry_buffer *text)
{
    char *copy = malloc(ry_max(text->size, 1));

    memcpy(copy, ry_buffer_text(text).data, text->size);
    return (struct ry_str){copy, text->size};
}

static void append_pieces(struct ry_buffer *text, uint64_t *seed, const char *const *pieces,
                          size_t kinds)
{
    size_t plain_share = random_below(seed, 20);

    for (size_t count = random_below(seed, 400); count; count--)
        ry_buffer_append(text, ry_str_of(random_below(seed, 20) < plain_share
                                             ? "x"
                                             : pieces[random_below(seed, kinds)]));
}

static void test_strings_decode_as_in_jansson(void **state)
{
    static const char *const pieces[] = {"\\\\",    "\\\\\\\\", "\\\"",    "\\n",
                                         "\\t",     "\\/",      "\\b",     "\\f",
                                         "\\r",     "\u03C0",   "\u7B54",  "\U0001F600",
                                         "\\u0000", "\\u00e9",  "\\u7B54", "\\ud83d\\ude00",
                                         "u",       "n",        " ",       "}"};
    const struct ry_scanner *scanner = scanner_of(state);
    uint64_t seed = 1;

    for (int round = 0; round < 4000; round++) {
        struct ry_buffer json = {0};

        ry_buffer_append_char(&json, '"');
        append_pieces(&json, &seed, pieces, round % 2 ? RY_COUNT(pieces) : 9);
        ry_buffer_append_char(&json, '"');
        struct ry_str text = tight_copy(&json);
        json_t *valid = jansson_read(text);
        const char *problem =
            valid ? disagreement_with_jansson(scanner, text) : "jansson refused it";

        if (problem)
            fail_msg("%s: %.*s", problem, RY_STR_ARG(text));
        assert_int_equal(scanner->string_end(ry_str_slice(text, 1, text.size - 1)), RY_NOT_FOUND);
        json_decref(valid);
        free((void *)text.data);
        ry_buffer_free(&json);
    }
}

static void test_decoding_stops_where_the_portable_scanner_does(void **state)
{
    static const char *const pieces[] = {"\\\\", "\\n", "n", "\\\"", "\\t", "\\", "\"", "\\u"};
    const struct ry_scanner *scanner = scanner_of(state);
    uint64_t seed = 3;

    for (int round = 0; round < 20000; round++) {
        struct ry_buffer json = {0};
        size_t sizes[2];

        append_pieces(&json, &seed, pieces, 4 + (size_t)round % 2);
        json.size = ry_min(json.size, random_below(&seed, 200));
        append_pieces(&json, &seed, pieces, round % 3 ? RY_COUNT(pieces) : 1);
        json.size = ry_min(json.size, random_below(&seed, 400));
        struct ry_str text = tight_copy(&json);
        char *out[] = {malloc(text.size + RY_UNESCAPE_SLACK),
                       malloc(text.size + RY_UNESCAPE_SLACK)};

        assert_int_equal(scanner->unescape(text, out[0], &sizes[0]),
                         ry_scanner_portable.unescape(text, out[1], &sizes[1]));
        assert_int_equal(sizes[0], sizes[1]);
        assert_memory_equal(out[0], out[1], sizes[0]);
        assert_int_equal(scanner->string_end(text), ry_scanner_portable.string_end(text));
        free(out[0]);
        free(out[1]);
        free((void *)text.data);
        ry_buffer_free(&json);
    }
}

static void test_a_list_ends_at_its_own_bracket(void **state)
{
    static const char *const in_string[] = {"\\\\", "\\\"", "]", "[", "\",\"", "\"],[\"", "\\n"};
    const struct ry_scanner *scanner = scanner_of(state);
    uint64_t seed = 1;

    for (int round = 0; round < 4000; round++) {
        struct ry_buffer json = {0};

        ry_buffer_append(&json, RY_STR("[[\""));
        append_pieces(&json, &seed, in_string, RY_COUNT(in_string));
        ry_buffer_append(&json, RY_STR("\"]]"));
        size_t end = json.size - 1;

        append_pieces(&json, &seed, in_string, RY_COUNT(in_string));
        struct ry_str text = tight_copy(&json);

        assert_int_equal(scanner->list_end(text), end);
        assert_int_equal(scanner->list_end(ry_str_slice(text, 0, end)), RY_NOT_FOUND);
        free((void *)text.data);
        ry_buffer_free(&json);
    }
}

static void test_structure_is_judged_as_in_jansson(void **state)
{
    static const char *const pieces[] = {"{",      "}", "[", "]", ",",  ":",  " ",    "\"a\"",
                                         "\"b\":", "1", "0", "-", ".5", "e3", "true", "null"};
    const struct ry_scanner *scanner = scanner_of(state);
    uint64_t seed = 2;
    int accepted = 0;

    for (int round = 0; round < 100000; round++) {
        struct ry_buffer json = {0};
        struct ry_json_value value;
        json_error_t error;

        for (size_t count = 1 + random_below(&seed, 7); count; count--)
            ry_buffer_append(&json, ry_str_of(pieces[random_below(&seed, RY_COUNT(pieces))]));
        struct ry_json_cursor cursor = {.text = ry_str_trim(ry_buffer_text(&json)),
                                        .scanner = scanner};
        bool is_valid = ry_json_read_value(&cursor, &value) && cursor.at == cursor.text.size;
        json_t *expected = json_loadb(json.data, json.size, JSON_DECODE_ANY, &error);

        if (is_valid != (expected != NULL) && !strstr(error.text, "overflow"))
            fail_msg("%s: %.*s", is_valid ? "accepted" : "refused", RY_STR_ARG(cursor.text));
        accepted += is_valid;
        json_decref(expected);
        ry_buffer_free(&json);
    }
    assert_true(accepted > 1000);
}

static void test_what_jansson_refuses_is_mended(void **state)
{
    struct ry_json_value string = {RY_JSON_STRING, RY_STR("\"a\\ud83d b\\ude00\xFF\0\"")};
    struct ry_arena arena = {0};
    struct ry_str text;

    assert_true(ry_json_decode(scanner_of(state), string, &arena, &text));
    assert_text(text, "a\uFFFD b\uFFFD\xFF\0");
    string.text = RY_STR("\"\\sqrt\"");
    assert_false(ry_json_decode(scanner_of(state), string, &arena, &text));
    assert_text(text, "\\sqrt");
    ry_arena_free(&arena);
}

static void test_pairs_and_keywords_are_found_at_every_offset(void **state)
{
    const struct ry_scanner *scanner = scanner_of(state);
    static const char *const words[] = {"ab", "\xAD\x94"};
    struct ry_keywords keywords = {0};
    struct ry_pairs pairs = {0};
    size_t found[RY_PAIR_BATCH];

    ry_pairs_add(&pairs, 'a', "bc");
    ry_pairs_add(&pairs, '\xAD', "\x94");
    ry_keywords_add(&keywords, 0, "AB");
    ry_keywords_add(&keywords, RY_SCAN_GROUPS - 1, words[1]);
    for (size_t size = 2; size < 140; size++) {
        char *bytes = malloc(size);
        struct ry_str text = {bytes, size};

        memset(bytes, 'a', size);
        assert_int_equal(scanner->next_pairs(text, &(size_t){0}, &pairs, found), 0);
        assert_int_equal(scanner->last_keyword(text, size, &keywords), RY_NOT_FOUND);
        assert_int_equal(scanner->last_pair(text, "ab"), RY_NOT_FOUND);
        assert_int_equal(scanner->ascii_size(text), size);
        for (size_t wide = size; wide-- > 0;) {
            bytes[wide] = (char)0xC3;
            assert_int_equal(scanner->ascii_size(text), wide);
        }
        for (size_t first = 0; first + 2 <= size; first++) {
            size_t last = first + 9 <= size ? first + 7 : first;

            memset(bytes, '.', size);
            memcpy(bytes + first, words[size % 2], 2);
            memcpy(bytes + last, words[size % 2], 2);
            assert_int_equal(scanner->next_pairs(text, &(size_t){0}, &pairs, found),
                             1 + (last > first));
            assert_int_equal(found[0], first);
            assert_int_equal(found[last > first], last);
            assert_int_equal(scanner->next_pairs(text, &(size_t){last + 1}, &pairs, found), 0);
            assert_int_equal(scanner->last_pair(text, words[size % 2]), last);
            if (last + RY_KEYWORD_BYTES > size)
                continue;
            assert_int_equal(scanner->last_keyword(text, size, &keywords), last);
            assert_int_equal(scanner->last_keyword(text, first + 1, &keywords), first);
            assert_int_equal(scanner->last_keyword(text, first, &keywords), RY_NOT_FOUND);
        }
        free(bytes);
    }
}

static void test_more_pairs_than_a_batch_holds(void **state)
{
    const struct ry_scanner *scanner = scanner_of(state);
    struct ry_pairs pairs = {0};
    size_t found[RY_PAIR_BATCH];
    char bytes[400];

    ry_pairs_add(&pairs, 'a', "a");
    memset(bytes, 'a', sizeof bytes);
    for (size_t size = 1; size <= sizeof bytes; size++) {
        size_t next = 0;

        for (size_t from = 0, count;
             (count = scanner->next_pairs((struct ry_str){bytes, size}, &from, &pairs, found));) {
            assert_true(count <= RY_PAIR_BATCH);
            for (size_t i = 0; i < count; i++)
                assert_int_equal(found[i], next++);
        }
        assert_int_equal(next, size - 1);
    }
}

/* Long lists of whole numbers are skipped a word at a time. */
static void test_lists_of_numbers_are_judged_as_in_jansson(void **state)
{
    static const char *const faults[] = {",", "0", "00", " ", "-", ".5", "x", "\xAC", "123456789"};
    uint64_t seed = 11;
    size_t valid_count = 0;

    (void)state;
    for (int round = 0; round < 5000; round++) {
        struct ry_buffer text = {0};
        struct ry_json_value value;

        ry_buffer_append_char(&text, '[');
        for (size_t count = 1 + random_below(&seed, 30); count; count--) {
            if (!random_below(&seed, 20))
                ry_buffer_append(&text, ry_str_of(faults[random_below(&seed, RY_COUNT(faults))]));
            ry_buffer_append_number(&text, random_below(&seed, 1U << random_below(&seed, 25)));
            ry_buffer_append_char(&text, count > 1 ? ',' : ']');
        }
        struct ry_str list = tight_copy(&text);
        struct ry_json_cursor cursor = ry_json_cursor(list);
        json_t *expected = json_loadb(list.data, list.size, 0, NULL);

        assert_int_equal(ry_json_read_value(&cursor, &value), expected != NULL);
        if (expected)
            assert_int_equal(ry_str_count_byte(value.text, ',') + 1, json_array_size(expected));
        for (struct ry_str run = ry_str_slice(list, 1, ry_json_skip_counts(list, 1)); run.size;)
            assert_in_range(ry_take_until(&run, ",").size, 1, RY_JSON_COUNT_DIGITS);
        valid_count += expected != NULL;
        json_decref(expected);
        free((char *)list.data);
        ry_buffer_free(&text);
    }
    assert_in_range(valid_count, 1000, 4000);
}

static int run_with(const char *name, const struct ry_scanner *scanner)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(test_strings_decode_as_in_jansson, (void *)scanner),
        cmocka_unit_test_prestate(test_decoding_stops_where_the_portable_scanner_does,
                                  (void *)scanner),
        cmocka_unit_test_prestate(test_a_list_ends_at_its_own_bracket, (void *)scanner),
        cmocka_unit_test_prestate(test_structure_is_judged_as_in_jansson, (void *)scanner),
        cmocka_unit_test(test_lists_of_numbers_are_judged_as_in_jansson),
        cmocka_unit_test_prestate(test_what_jansson_refuses_is_mended, (void *)scanner),
        cmocka_unit_test_prestate(test_pairs_and_keywords_are_found_at_every_offset,
                                  (void *)scanner),
        cmocka_unit_test_prestate(test_more_pairs_than_a_batch_holds, (void *)scanner),
    };

    return cmocka_run_group_tests_name(name, tests, NULL, NULL);
}

int main(void)
{
    return run_with("portable scanner", &ry_scanner_portable) +
           run_with("AVX2 scanner", ry_scanner_avx2());
}
