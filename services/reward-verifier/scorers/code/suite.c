#include "reward-verifier/scorers/code/suite.h"

#include "common/base/take.h"
#include "common/json/json_texts.h"
#include "reward-verifier/scorers/text/python_text.h"

enum member { INPUTS, OUTPUTS, FUNCTION, TEST, ENTRY_POINT, IMPORTS, SETUP, PROMPT, MEMBER_COUNT };

/* A null value and an empty key where the gold has none. */
struct members {
    struct ry_json_value values[MEMBER_COUNT];
    struct ry_str keys[MEMBER_COUNT];
    struct ry_str unsupported_key;
};

static const struct {
    const char *key;
    enum member member;
} keys[] = {
    {"inputs", INPUTS},           {"outputs", OUTPUTS},
    {"fn_name", FUNCTION},        {"test", TEST},
    {"test_list", TEST},          {"assert_case", TEST},
    {"entry_point", ENTRY_POINT}, {"test_imports", IMPORTS},
    {"test_setup_code", SETUP},   {"prompt", PROMPT},
};

/* Keys that describe a problem, and say nothing of how it is judged. */
static const char DESCRIPTIONS[] =
    "id task_id problem_id question_id uid index idx name title question_title slug url link "
    "source data_source dataset split platform contest_id contest_date date version license "
    "difficulty level rating category topic tags description text question question_content "
    "problem statement starter_code solution solutions canonical_solution reference_solution code "
    "explanation note notes comment remarks num_tests "
    /* MBPP, TACO and LeetCodeDataset */
    "source_file raw_tags skill_types picture_num problem_description estimated_date completion "
    "query response "
    /* CodeContests */
    "cf_contest_id cf_index cf_points cf_rating cf_tags incorrect_solutions "
    "is_description_translated untranslated_description "
    /* HumanEvalPack and BigCodeBench */
    "declaration docstring signature instruction buggy_solution bug_type failure_symptoms "
    "example_test complete_prompt instruct_prompt code_prompt doc_struct libs "
    /* KodCode */
    "style subset test_info trials chosen_trial filter_reason benchmark_similarity "
    "benchmark_instruction benchmark_task_id gpt_difficulty gpt_pass_percentage gpt_pass_sequence "
    "gpt_pass_trial_num r1_correctness r1_pass_sequence r1_pass_trial_num r1_solution "
    "conversations";

/* Keys that ask for nothing when they are false, unlike case_sensitive. */
static const char SWITCHES[] = "interactive is_interactive special_judge spj checker has_checker "
                               "custom_checker unordered ignore_case ignore_order";

static bool is_listed(struct ry_str word, const char *list)
{
    for (struct ry_str rest = ry_str_of(list); rest.size;)
        if (ry_str_equal_nocase(word, ry_take_word(&rest, ry_is_space)))
            return true;
    return false;
}

/* As a table's column is, in the rows that have no use for it. */
static bool is_empty(struct ry_json_value value)
{
    if (value.type == RY_JSON_NULL || value.type == RY_JSON_BOOLEAN)
        return !ry_str_is(value.text, "true");
    return value.type != RY_JSON_NUMBER &&
           !ry_str_trim(ry_str_slice(value.text, 1, value.text.size - 1)).size;
}

static bool changes_nothing(struct ry_str key, struct ry_json_value value)
{
    return (is_empty(value) && (value.type != RY_JSON_BOOLEAN || is_listed(key, SWITCHES))) ||
           is_listed(key, DESCRIPTIONS) || ry_str_is(key, "Expected Time Complexity") ||
           ry_str_is(key, "Expected Auxiliary Space") ||
           (is_listed(key, "language lang") && value.type == RY_JSON_STRING &&
            is_listed(ry_json_string_body(value), "python python3 py"));
}

static void add_member(struct members *members, struct ry_str key, struct ry_json_value value)
{
    for (size_t i = 0; i < RY_COUNT(keys); i++) {
        struct ry_json_value *held = &members->values[keys[i].member];

        if (ry_str_is(key, keys[i].key) &&
            (is_empty(*held) || ry_str_equal(held->text, value.text))) {
            *held = value;
            members->keys[keys[i].member] = key;
            return;
        }
    }
    if (!changes_nothing(key, value))
        members->unsupported_key = key;
}

/* In one pass, since a gold can be many megabytes. */
static const char *read_members(struct ry_str gold, struct ry_arena *arena, struct members *members)
{
    struct ry_json_cursor cursor = ry_json_cursor(gold = ry_str_trim(gold));

    if (ry_str_at(gold, 0) != '{')
        return "the gold is not an object of tests: {inputs, outputs} or {test}";
    struct ry_json_items items = ry_json_enter(&cursor);

    while (ry_json_next(&cursor, &items))
        add_member(members, ry_json_string_body(items.key), items.value);
    if (!cursor.problem && cursor.at == gold.size)
        return NULL;
    return ry_arena_format(arena, "invalid JSON at byte %zu of the gold: %s", cursor.at + 1,
                           cursor.problem ? cursor.problem : "text after the object");
}

/* A text, a number, or a list of them as lines. A list in that list is a line's words. */
static bool append_text(struct ry_buffer *out, struct ry_json_value value, const char *separators,
                        struct ry_arena *arena)
{
    struct ry_str text = value.text;

    if (value.type == RY_JSON_ARRAY && *separators) {
        struct ry_json_cursor cursor = ry_json_cursor(value.text);
        struct ry_json_items items = ry_json_enter(&cursor);

        for (size_t i = 0; ry_json_next(&cursor, &items); i++) {
            ry_buffer_append(out, (struct ry_str){separators, i > 0});
            if (!append_text(out, items.value, separators + 1, arena))
                return false;
        }
        return true;
    }
    if (value.type == RY_JSON_STRING ? !ry_json_decode(ry_scanner(), value, arena, &text)
                                     : value.type != RY_JSON_NUMBER)
        return false;
    ry_buffer_append(out, text);
    return true;
}

static bool read_text(struct ry_json_value value, struct ry_arena *arena, struct ry_str *text)
{
    struct ry_buffer out = {0};

    if (value.type == RY_JSON_STRING)
        return ry_json_decode(ry_scanner(), value, arena, text);
    bool is_text = append_text(&out, value, "\n ", arena);

    *text = ry_arena_take(arena, &out);
    return is_text;
}

static bool read_argument_lines(struct ry_str lines, struct ry_arena *arena, struct ry_str *list)
{
    struct ry_buffer out = {0};
    struct ry_json_value value;
    bool is_valid = true;

    ry_buffer_append_char(&out, '[');
    while (lines.size && is_valid) {
        struct ry_str line = ry_str_trim(ry_take_line(&lines));

        if (!line.size)
            continue;
        is_valid = ry_json_read_whole(line, &value);
        ry_buffer_append(&out, out.size > 1 ? RY_STR(",") : RY_STR(""));
        ry_buffer_append(&out, line);
    }
    ry_buffer_append_char(&out, ']');
    *list = ry_arena_take(arena, &out);
    return is_valid;
}

/* Where the arguments are lines of JSON, the expected value is JSON in a text too. One that is not
 * is the text itself, which is how SandboxFusion's wrapper prints a string. */
static const char *read_call(struct ry_json_value input, struct ry_json_value output,
                             struct ry_arena *arena, struct ry_code_test *test)
{
    struct ry_str text;
    struct ry_json_value inner;

    *test = (struct ry_code_test){input.text, output.text};
    if (input.type == RY_JSON_ARRAY)
        return NULL;
    if (input.type != RY_JSON_STRING || !read_text(input, arena, &text) ||
        !read_argument_lines(text, arena, &test->given))
        return "its input is neither a list of arguments nor lines of JSON";
    if (output.type == RY_JSON_STRING && read_text(output, arena, &text) &&
        ry_json_read_whole(text, &inner))
        test->expected = inner.text;
    return NULL;
}

static const char *read_streams(struct ry_json_value input, struct ry_json_value output,
                                struct ry_arena *arena, struct ry_code_test *test)
{
    if (!read_text(input, arena, &test->given))
        return "its input is neither a text nor a list of lines";
    return read_text(output, arena, &test->expected)
               ? NULL
               : "its output is neither a text nor a list of lines";
}

static bool add_test(struct ry_suite *suite, struct ry_code_test test, struct ry_arena *arena)
{
    struct ry_code_test *tests = ry_arena_grow(arena, suite->tests, suite->count, sizeof *tests);

    if (!tests)
        return false;
    tests[suite->count++] = test;
    suite->tests = tests;
    return true;
}

static const char *read_pairs(const struct ry_json_value members[MEMBER_COUNT],
                              struct ry_arena *arena, struct ry_suite *suite)
{
    if (members[INPUTS].type != RY_JSON_ARRAY || members[OUTPUTS].type != RY_JSON_ARRAY)
        return "the gold needs the lists inputs and outputs, or else test";
    struct ry_json_cursor in = ry_json_cursor(members[INPUTS].text);
    struct ry_json_cursor out = ry_json_cursor(members[OUTPUTS].text);
    struct ry_json_items inputs = ry_json_enter(&in);
    struct ry_json_items outputs = ry_json_enter(&out);
    bool is_call = suite->name.size;

    suite->kind = is_call ? RY_SUITE_CALLS : RY_SUITE_STREAMS;
    suite->may_be_wrapped = is_call;
    for (;;) {
        bool has_input = ry_json_next(&in, &inputs);
        struct ry_code_test test;
        struct ry_json_value first;

        if (has_input != ry_json_next(&out, &outputs))
            return "the gold's inputs and outputs differ in number";
        if (!has_input)
            return NULL;
        const char *problem =
            (is_call ? read_call : read_streams)(inputs.value, outputs.value, arena, &test);

        if (problem)
            return ry_arena_format(arena, "test %zu of the gold: %s", suite->count + 1, problem);
        suite->may_be_wrapped = suite->may_be_wrapped && outputs.value.type == RY_JSON_ARRAY &&
                                ry_json_first(test.expected, &first) == 1;
        if (!add_test(suite, test, arena))
            return "out of memory";
    }
}

static const char *add_assert(struct ry_suite *suite, struct ry_json_value value,
                              struct ry_arena *arena)
{
    struct ry_code_test test = {0};

    if (value.type != RY_JSON_STRING || !read_text(value, arena, &test.given))
        return "the gold's test is neither a text nor a list of texts";
    return !ry_str_trim(test.given).size || add_test(suite, test, arena) ? NULL : "out of memory";
}

static const char *read_asserts(const struct ry_json_value members[MEMBER_COUNT],
                                struct ry_arena *arena, struct ry_suite *suite)
{
    struct ry_buffer setup = {0};
    const char *problem = NULL;

    for (enum member member = IMPORTS; member <= SETUP; member++) {
        if (members[member].type != RY_JSON_NULL &&
            !append_text(&setup, members[member], "\n", arena))
            problem = "the gold's test_imports and test_setup_code must be texts, or lists of them";
        ry_buffer_append(&setup, setup.size ? RY_STR("\n") : RY_STR(""));
    }
    suite->kind = RY_SUITE_ASSERTS;
    suite->setup = ry_arena_take(arena, &setup);
    if (members[TEST].type != RY_JSON_ARRAY)
        return problem ? problem : add_assert(suite, members[TEST], arena);
    RY_JSON_FOR_EACH (test, members[TEST].text)
        problem = problem ? problem : add_assert(suite, test.value, arena);
    return problem;
}

/* Also one that belongs to the other kind of test. */
static struct ry_str unsupported_key(const struct members *members, bool has_asserts)
{
    const struct ry_json_value *values = members->values;
    bool names_differ = !ry_str_equal(values[FUNCTION].text, values[ENTRY_POINT].text);
    bool is_unused[MEMBER_COUNT] = {
        [INPUTS] = has_asserts,
        [OUTPUTS] = has_asserts,
        [IMPORTS] = !has_asserts,
        [SETUP] = !has_asserts,
        [FUNCTION] = has_asserts && names_differ,
        [ENTRY_POINT] = !has_asserts && names_differ,
    };

    for (size_t i = 0; i < MEMBER_COUNT; i++)
        if (is_unused[i] && !is_empty(values[i]))
            return members->keys[i];
    return members->unsupported_key;
}

const char *ry_suite_read(struct ry_str gold, struct ry_arena *arena, struct ry_suite *suite)
{
    struct members read = {0};
    const char *problem = read_members(gold, arena, &read);
    const struct ry_json_value *members = read.values;
    bool has_asserts = members[TEST].type != RY_JSON_NULL &&
                       (!is_empty(members[TEST]) || is_empty(members[INPUTS]));
    struct ry_json_value name = members[has_asserts ? ENTRY_POINT : FUNCTION];

    *suite = (struct ry_suite){.name = RY_STR(""), .setup = RY_STR(""), .prompt = RY_STR("")};
    if (problem)
        return problem;
    suite->unsupported_key = unsupported_key(&read, has_asserts);
    if (members[PROMPT].type == RY_JSON_STRING)
        suite->prompt = ry_json_as_text(members[PROMPT], arena);
    if (name.type != RY_JSON_NULL &&
        (name.type != RY_JSON_STRING || !read_text(name, arena, &suite->name)))
        return "the gold's fn_name or entry_point is not a text";
    suite->name = ry_str_trim(suite->name);
    if (!has_asserts && ry_str_skip(suite->name, 0, ry_py_is_name_byte) < suite->name.size)
        return "the gold's fn_name is not a Python name";
    problem = (has_asserts ? read_asserts : read_pairs)(members, arena, suite);
    if (arena->failed)
        return "out of memory";
    return problem || suite->count ? problem : "the gold has no tests";
}
