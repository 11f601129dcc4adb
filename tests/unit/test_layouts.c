#include "tests/support/layout_oracle.h"
#include "tests/unit/unit.h"

enum { ROWS = 40, MEMBERS = 5 };

static const char *const keys[] = {"response",       "ground_truth", "id",   "completion", "answer",
                                   "gold",           "reward_model", "meta", "Response",   "group",
                                   "r\\u0065sponse", "prompt"};
static const char *const values[] = {"\"5\"",
                                     "\"so \\\\boxed{5}\\n\"",
                                     "\"\"",
                                     "\"\\u7b54\\t\\\"\"",
                                     "5",
                                     "true",
                                     "null",
                                     "NaN",
                                     "[\"a\"]",
                                     "{\"ground_truth\": 7}",
                                     "{\"role\": \"assistant\", \"content\": \"hi\"}",
                                     " \"5\"",
                                     "\"\\sqrt\"",
                                     "\"open",
                                     "-"};

/* Rows of one file differ little, which is when a layout could be taken for another. */
static void write_row(struct ry_buffer *text, size_t chosen[MEMBERS], uint64_t *seed)
{
    size_t count = MEMBERS - random_below(seed, 2);

    if (random_below(seed, 8) == 0)
        chosen[random_below(seed, MEMBERS)] = random_below(seed, RY_COUNT(keys));
    for (size_t i = 0; i < count; i++)
        ry_buffer_format(text, "%s\"%s\": %s", i ? ", " : "{", keys[chosen[i]],
                         values[random_below(seed, random_below(seed, 6) ? 2 : RY_COUNT(values))]);
    ry_buffer_append(text, ry_str_of(random_below(seed, 20) ? "}" : "} x"));
}

static void test_a_layout_changes_no_row(void **state)
{
    static const struct ry_column_names namings[] = {
        {.needs = RY_NEEDS_RESPONSES},
        {.needs = RY_NEEDS_PROMPTS},
        {.of[RY_FIELD_GOLD] = "meta.ground_truth"},
        {.of = {[RY_FIELD_RESPONSE] = "id", [RY_FIELD_GOLD] = "id"}}};
    uint64_t seed = 1;
    size_t shortcuts = 0;

    (void)state;
    for (size_t file = 0; file < 2000; file++) {
        struct ry_buffer rows[ROWS] = {0};
        struct ry_json_layouts layouts = {0};
        struct ry_arena arena = {0};
        size_t chosen[MEMBERS] = {0, 1, 2, 7, random_below(&seed, RY_COUNT(keys))};

        for (size_t i = 0; i < ROWS; i++) {
            struct ry_json_value fields[RY_FIELD_COUNT];
            struct ry_str response;

            write_row(&rows[i], chosen, &seed);
            struct ry_str json = ry_buffer_text(&rows[i]);

            shortcuts += ry_json_layouts_read(&layouts, json, &arena, fields, &response);
            if (!layouts_change_nothing(json, &namings[file % RY_COUNT(namings)], &layouts))
                fail_msg("%.*s", RY_STR_ARG(json));
        }
        for (size_t i = 0; i < ROWS; i++)
            ry_buffer_free(&rows[i]);
        ry_arena_free(&arena);
    }
    assert_true(shortcuts > 5000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_a_layout_changes_no_row)};

    return cmocka_run_group_tests_name("layouts", tests, NULL, NULL);
}
