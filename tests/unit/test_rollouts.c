/* The rules of a step, the routing, and replies that the simulated engines do not give. */
#include "rollout-manager/inference/dialects/reply.h"
#include "rollout-manager/inference/routing.h"
#include "rollout-manager/rollouts/advantages.h"
#include "tests/unit/unit.h"

#include <math.h>

static void test_the_worked_advantages(void **state)
{
    const struct ry_sample_facts group[] = {{RY_CORRECT, .reward = 1},
                                            {RY_INCORRECT, .reward = 0},
                                            {RY_NO_ANSWER, .reward = 0},
                                            {RY_UNDECIDED, .reward = 0},
                                            {RY_ERROR, .reward = 0}};
    const double expected[][2] = {
        [RY_GRPO] = {1.5, -0.5}, [RY_DR_GRPO] = {0.75, -0.25}, [RY_RLOO] = {1, -1.0 / 3}};
    double advantages[RY_COUNT(group)];

    (void)state;
    for (enum ry_estimator estimator = RY_GRPO; estimator <= RY_RLOO; estimator++) {
        ry_group_advantages(estimator, group, RY_COUNT(group), advantages);
        for (size_t i = 0; i < 4; i++)
            assert_true(fabs(advantages[i] - expected[estimator][i > 0]) < 1e-5);
        assert_true(isnan(advantages[4]));
        ry_group_advantages(estimator, group, 1, advantages);
        assert_true(advantages[0] == 0);
    }
}

static void test_equality_is_judged_without_errors_or_the_penalty(void **state)
{
    const struct ry_sample_facts group[] = {{RY_ERROR, .score = 0},
                                            {RY_CORRECT, .score = 1, .reward = 0.5},
                                            {RY_CORRECT, .score = 1, .reward = 1},
                                            {RY_INCORRECT, .score = 0}};
    struct ry_rollout_settings settings = {.groups = 1, .drops_equal = true};
    const enum ry_fate fates[] = {RY_FATE_FAILED, RY_FATE_EQUAL, RY_FATE_EQUAL, RY_FATE_KEPT};

    (void)state;
    for (settings.n = 1; settings.n <= RY_COUNT(group); settings.n++)
        assert_int_equal(ry_group_fate(&settings, group), fates[settings.n - 1]);
}

static struct ry_breaker open_breaker(size_t limit, size_t in_flight)
{
    return (struct ry_breaker){RY_BREAKER_PASSING, limit, in_flight, .window = (double)limit};
}

static void test_the_least_loaded_wins_unless_home_is_near(void **state)
{
    struct ry_breaker small = open_breaker(10, 5), large = open_breaker(100, 20),
                      home = open_breaker(100, 31), full = open_breaker(1, 1);
    const struct ry_breaker *breakers[] = {&small, &large, NULL, &home, &full};

    (void)state;
    assert_int_equal(ry_route(breakers, 5, NULL, NULL, 0), 1);
    assert_int_equal(ry_route(breakers, 5, &home, NULL, 0), 3);
    assert_int_equal(ry_route(breakers, 5, &full, NULL, 0), 1);
    home.in_flight = 33;
    assert_int_equal(ry_route(breakers, 5, &home, NULL, 0), 1);
    assert_int_equal(ry_route(breakers, 5, &large, &large, 0), 3);
    assert_int_equal(ry_route(breakers, 1, NULL, &small, 0), 0);
    assert_int_equal(ry_route(breakers + 4, 1, NULL, NULL, 0), RY_NOT_FOUND);
}

static void test_the_breaker_trips_and_recovers(void **state)
{
    struct ry_breaker breaker = open_breaker(64, 0);

    (void)state;
    for (int i = 0; i < 100; i++)
        ry_breaker_record(&breaker, RY_BROKEN, 0, true, 0);
    for (int i = 0; i < RY_FAILURES_TO_TRIP; i++) {
        assert_true(ry_breaker_has_room(&breaker, 0));
        ry_breaker_record(&breaker, RY_BROKEN, 0, false, 0);
    }
    assert_false(ry_breaker_has_room(&breaker, 100));
    ry_breaker_reset(&breaker, 100);
    assert_true(ry_breaker_has_room(&breaker, 100));
    breaker.in_flight = 1;
    ry_breaker_widen(&breaker, 100.5);
    assert_false(ry_breaker_has_room(&breaker, 100.5));
    ry_breaker_widen(&breaker, 102);
    assert_true(ry_breaker_has_room(&breaker, 102));
    ry_breaker_record(&breaker, RY_GENERATED, 0, false, 103);
    assert_true(breaker.window == 64);
}

static void test_an_overloaded_engine_gets_what_it_holds(void **state)
{
    struct ry_breaker breaker = open_breaker(64, 4);

    (void)state;
    ry_breaker_record(&breaker, RY_OVERLOADED, 30, false, 0);
    assert_false(ry_breaker_has_room(&breaker, 0));
    breaker.in_flight = 3;
    assert_true(ry_breaker_has_room(&breaker, 0));
    breaker.in_flight = 0;
    ry_breaker_record(&breaker, RY_OVERLOADED, 30, false, 0);
    assert_false(ry_breaker_has_room(&breaker, 29));
    assert_true(ry_breaker_has_room(&breaker, 30));
}

extern const struct ry_dialect ry_vllm_dialect, ry_sglang_dialect, ry_llama_cpp_dialect;

static struct ry_generation kept;

/* What could be continued stays in `kept` after a failure. */
static enum ry_call_outcome read_reply(const struct ry_dialect *dialect, const char *text)
{
    struct ry_reply_piece scratch = {0};
    struct ry_reply reply = {dialect, 4, true, false, &kept, .scratch = &scratch};

    ry_generation_free(&kept);
    ry_reply_finish(&reply,
                    ry_str_from(ry_str_of(text), ry_reply_read_events(&reply, ry_str_of(text))));
    if (reply.outcome)
        ry_generation_rewind(&kept, reply.safe);
    ry_reply_piece_free(&scratch);
    return reply.outcome;
}

#define LLAMA_EVENT(text, id, count)                                                               \
    "data: {\"content\":\"" text "\",\"tokens\":[" #id "],\"tokens_predicted\":" #count            \
    ",\"completion_probabilities\":[{\"id\":" #id ",\"logprob\":-1}]}\r\n\r\n"

static void test_a_sample_is_not_continued_past_its_end(void **state)
{
    (void)state;
    assert_int_equal(
        read_reply(&ry_llama_cpp_dialect, ": ping\n" LLAMA_EVENT("a", 5, 1) LLAMA_EVENT("", 2, 2)),
        RY_BROKEN);
    assert_text(ry_buffer_text(&kept.token_ids.json), "5");
    assert_int_equal(
        read_reply(&ry_llama_cpp_dialect, LLAMA_EVENT("a", 5, 1) LLAMA_EVENT("b", 6, 3)),
        RY_GAPPED);
}

static void test_missing_logprobs_are_null_only_where_llama_cpp_leaves_them_out(void **state)
{
    (void)state;
    assert_int_equal(read_reply(&ry_llama_cpp_dialect,
                                "{\"content\":\"x\",\"tokens\":[7,8,9],\"stop_type\":\"word\","
                                "\"completion_probabilities\":[{\"id\":8,\"logprob\":-2e-3}]}"),
                     RY_GENERATED);
    assert_text(ry_buffer_text(&kept.logprobs.json), "null,-2e-3,null");
    assert_int_equal(read_reply(&ry_llama_cpp_dialect,
                                "{\"content\":\"x\",\"tokens\":[7],\"stop_type\":\"eos\","
                                "\"completion_probabilities\":[{\"id\":8,\"logprob\":-1}]}"),
                     RY_BROKEN);
    assert_int_equal(
        read_reply(&ry_vllm_dialect,
                   "{\"choices\":[{\"text\":\"x\",\"token_ids\":[7],\"finish_reason\":\"stop\"}]}"),
        RY_BROKEN);
}

static void test_errors_inside_a_200(void **state)
{
    (void)state;
    assert_int_equal(read_reply(&ry_sglang_dialect,
                                "{\"text\":\"\",\"meta_info\":{\"finish_reason\":{"
                                "\"type\":\"abort\",\"status_code\":null}}}"),
                     RY_ABORTED);
    assert_int_equal(
        read_reply(&ry_sglang_dialect,
                   "{\"meta_info\":{\"finish_reason\":{\"type\":\"abort\",\"status_code\":503}}}"),
        RY_OVERLOADED);
    assert_int_equal(
        read_reply(
            &ry_vllm_dialect,
            "data: {\"error\":{\"message\":\"maximum context length is 9\",\"code\":400}}\n"),
        RY_OVERFLOWED);
    assert_int_equal(read_reply(&ry_chat_dialect, "{\"choices\":[]}"), RY_BROKEN);
}

static void test_thinking_that_used_up_the_tokens_is_an_empty_response(void **state)
{
    (void)state;
    assert_int_equal(read_reply(&ry_chat_dialect,
                                "{\"choices\":[{\"message\":{\"content\":null,\"reasoning_"
                                "content\":\"hm\"},\"finish_reason\":\"length\"}]}"),
                     RY_GENERATED);
    assert_int_equal(kept.text.size, 0);
    assert_text(ry_buffer_text(&kept.reasoning), "hm");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_worked_advantages),
        cmocka_unit_test(test_equality_is_judged_without_errors_or_the_penalty),
        cmocka_unit_test(test_the_least_loaded_wins_unless_home_is_near),
        cmocka_unit_test(test_the_breaker_trips_and_recovers),
        cmocka_unit_test(test_an_overloaded_engine_gets_what_it_holds),
        cmocka_unit_test(test_a_sample_is_not_continued_past_its_end),
        cmocka_unit_test(test_missing_logprobs_are_null_only_where_llama_cpp_leaves_them_out),
        cmocka_unit_test(test_errors_inside_a_200),
        cmocka_unit_test(test_thinking_that_used_up_the_tokens_is_an_empty_response),
    };

    return cmocka_run_group_tests_name("rollouts", tests, NULL, NULL);
}
