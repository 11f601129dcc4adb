/* A sample of several turns, through its record and back. */
#include "rollout-manager/rollouts/store/record.h"
#include "tests/unit/unit.h"

static void add(struct ry_sample *sample, enum ry_segment_role role, int64_t version,
                bool is_trainable, const char *id)
{
    ry_sample_add_segment(sample, (struct ry_segment){role, sample->generation.token_ids.count,
                                                      version, is_trainable});
    ry_number_list_add(&sample->generation.token_ids, ry_str_of(id));
    ry_number_list_add(&sample->generation.logprobs,
                       is_trainable ? RY_STR("-0.5") : RY_STR("null"));
}

/* The caller frees the record, which it has checked to give the same sample again. */
static struct ry_buffer record_of(const struct ry_sample *sample)
{
    struct ry_buffer record = {0}, again = {0};
    struct ry_sample read = {0};

    ry_record_write(&record, &(struct ry_record_fields){RY_STR("7"), .sample = sample});
    assert_true(ry_record_read(ry_buffer_text(&record), &read));
    assert_int_equal(ry_segment_count(&read), ry_segment_count(sample));
    ry_record_write(&again, &(struct ry_record_fields){RY_STR("7"), .sample = &read});
    check_text(ry_buffer_text(&again), ry_buffer_text(&record), __LINE__);
    ry_sample_free(&read);
    ry_buffer_free(&again);
    return record;
}

static bool has(const struct ry_buffer *record, const char *text)
{
    return ry_str_find(ry_buffer_text(record), 0, text) != RY_NOT_FOUND;
}

static void test_a_single_turn_needs_only_its_versions(void **state)
{
    struct ry_sample sample = {0};

    (void)state;
    add(&sample, RY_SEGMENT_ASSISTANT, 3, true, "10");
    add(&sample, RY_SEGMENT_ASSISTANT, 3, true, "11");
    add(&sample, RY_SEGMENT_ASSISTANT, 4, true, "12");
    struct ry_buffer record = record_of(&sample);

    assert_true(has(&record, "\"weight_versions\": [3, 4], \"version_starts\": [0, 2]"));
    assert_false(has(&record, "segments"));
    assert_int_equal(ry_sample_turns(&sample), 1);
    ry_buffer_free(&record);
    ry_sample_free(&sample);
}

static void test_other_roles_are_kept_and_have_no_version(void **state)
{
    struct ry_sample sample = {0};

    (void)state;
    add(&sample, RY_SEGMENT_ASSISTANT, 3, false, "10");
    add(&sample, RY_SEGMENT_TOOL, 0, false, "20");
    add(&sample, RY_SEGMENT_USER, 0, false, "30");
    add(&sample, RY_SEGMENT_ASSISTANT, 5, true, "11");
    struct ry_buffer record = record_of(&sample);

    assert_true(has(&record, "\"token_ids\": [10,20,30,11], \"logprobs\": [null,null,null,-0.5]"));
    assert_true(has(&record, "\"weight_versions\": [3, 5], \"version_starts\": [0, 3]"));
    assert_true(has(&record, "{\"role\": \"tool\", \"first_token\": 1, \"weight_version\": 0, "
                             "\"trainable\": false}"));
    assert_int_equal(ry_sample_turns(&sample), 2);
    assert_int_equal(ry_sample_versions(&sample).oldest, 3);
    assert_int_equal(ry_sample_versions(&sample).newest, 5);
    ry_buffer_free(&record);
    ry_sample_free(&sample);
}

static void test_a_tool_is_never_trained_on(void **state)
{
    struct ry_sample sample = {0};

    (void)state;
    assert_false(ry_record_read(
        RY_STR("{\"segments\": [{\"role\": \"tool\", \"trainable\": true}]}"), &sample));
    ry_sample_free(&sample);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_single_turn_needs_only_its_versions),
        cmocka_unit_test(test_other_roles_are_kept_and_have_no_version),
        cmocka_unit_test(test_a_tool_is_never_trained_on),
    };

    return cmocka_run_group_tests_name("records", tests, NULL, NULL);
}
