/* A sample through its record and back, and an episode's on to its sequences. */
#include "rollout-manager/rollouts/store/record.h"
#include "rollout-manager/rollouts/store/sequences.h"
#include "tests/unit/unit.h"

static void add(struct ry_sample *sample, int64_t version, const char *id, const char *logprob)
{
    ry_sample_add_segment(sample, (struct ry_segment){sample->generation.token_ids.count, version});
    ry_number_list_add(&sample->generation.token_ids, ry_str_of(id));
    ry_number_list_add(&sample->generation.logprobs, ry_str_of(logprob));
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
    add(&sample, 3, "10", "-0.5");
    add(&sample, 3, "11", "-0.5");
    add(&sample, 4, "12", "-0.5");
    struct ry_buffer record = record_of(&sample);

    assert_true(has(&record, "\"weight_versions\": [3, 4], \"version_starts\": [0, 2]"));
    assert_false(has(&record, "turns"));
    assert_int_equal(ry_sample_turns(&sample), 1);
    ry_buffer_free(&record);
    ry_sample_free(&sample);
}

/* Two turns go on from the first, and the last shares only a part of the second's reply. */
static struct ry_sample branching_episode(void)
{
    struct ry_sample sample = {.turns = 4};

    add(&sample, 3, "10", "-0.1");
    add(&sample, 4, "11", "-0.2");
    add(&sample, 4, "20", "-0.3");
    add(&sample, 4, "21", "-0.4");
    add(&sample, 5, "30", "-0.5");
    add(&sample, 5, "40", "null");
    ry_buffer_append(&sample.episode, RY_STR("\"attempt\": 0, \"messages\": []"));
    ry_buffer_append_char(&sample.turn_tree, '[');
    ry_sequences_add_turn(&sample.turn_tree, -1, 0, RY_STR("1,2"), 2);
    ry_sequences_add_turn(&sample.turn_tree, 0, 4, RY_STR("3"), 2);
    ry_sequences_add_turn(&sample.turn_tree, 0, 4, RY_STR(""), 1);
    ry_sequences_add_turn(&sample.turn_tree, 1, 6, RY_STR("4"), 1);
    ry_buffer_append_char(&sample.turn_tree, ']');
    return sample;
}

static void test_each_turn_is_trained_in_one_sequence(void **state)
{
    struct ry_sample sample = branching_episode();
    struct ry_buffer record = record_of(&sample);

    (void)state;
    assert_int_equal(ry_sample_turns(&sample), 4);
    ry_record_reopen_episode(&record, 0);
    check_text(
        ry_str_from(ry_buffer_text(&record), ry_str_find(ry_buffer_text(&record), 0, "\"turns")),
        RY_STR("\"turns\": 4, \"attempt\": 0, \"messages\": [], \"sequences\": ["
               "{\"token_ids\": [1,2,10,11,3,20,21], \"loss_mask\": [0,0,1,1,0,1,1], "
               "\"logprobs\": [0.0,0.0,-0.1,-0.2,0.0,-0.3,-0.4], "
               "\"weight_versions\": [3, 4, 4], \"version_starts\": [2, 3, 5]}, "
               "{\"token_ids\": [1,2,10,11,30], \"loss_mask\": [0,0,0,0,1], "
               "\"logprobs\": [0.0,0.0,0.0,0.0,-0.5], "
               "\"weight_versions\": [5], \"version_starts\": [4]}, "
               "{\"token_ids\": [1,2,10,11,3,20,4,40], \"loss_mask\": [0,0,0,0,0,0,0,1], "
               "\"logprobs\": [0.0,0.0,0.0,0.0,0.0,0.0,0.0,null], "
               "\"weight_versions\": [5], \"version_starts\": [7]}]"),
        __LINE__);
    ry_buffer_free(&record);
    ry_sample_free(&sample);
}

static void test_a_tree_that_leaves_tokens_over_is_refused(void **state)
{
    struct ry_sample sample = branching_episode();
    struct ry_buffer out = {0};

    (void)state;
    add(&sample, 5, "50", "-0.6");
    assert_false(ry_sequences_write(&out, &sample));
    ry_buffer_free(&out);
    ry_sample_free(&sample);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_single_turn_needs_only_its_versions),
        cmocka_unit_test(test_each_turn_is_trained_in_one_sequence),
        cmocka_unit_test(test_a_tree_that_leaves_tokens_over_is_refused),
    };

    return cmocka_run_group_tests_name("records", tests, NULL, NULL);
}
