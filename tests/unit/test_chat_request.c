/* What the gateway reads from OpenAI's and Anthropic's requests, and what it refuses. */
#include "rollout-manager/chat/content_hash.h"
#include "rollout-manager/chat/request.h"
#include "tests/unit/unit.h"

#define OPENAI RY_OPENAI_CHAT
#define ANTHROPIC RY_ANTHROPIC_MESSAGES

/* In these tests ' stands for ", and ` for \". */
#define USER "{'role': 'user', 'content': 'hi'}"
#define WITH(members) "{'messages': [" USER "], " members "}"
#define OF(messages) "{'messages': [" messages "]}"
#define BLOCKS(role, blocks) "{'role': '" role "', 'content': [" blocks "]}"
#define CALL(arguments) "{'id': 'x', 'function': {'name': 'f', 'arguments': " arguments "}}"
#define CALLING(arguments) "{'role': 'assistant', 'tool_calls': [" CALL(arguments) "]}"

static struct ry_arena arena;
static struct ry_chat_request request;
static struct ry_error error;

static struct ry_str quoted(const char *text)
{
    struct ry_buffer out = {0};

    for (; *text; text++) {
        if (*text == '`')
            ry_buffer_append_char(&out, '\\');
        ry_buffer_append_char(&out, (char)(ry_is_one_of(*text, "'`") ? '"' : *text));
    }
    return ry_arena_take(&arena, &out);
}

static bool is_read(enum ry_chat_api api, const char *body)
{
    ry_chat_request_free(&request);
    return ry_chat_request_read(&request, api, quoted(body), &error);
}

static void must_read(enum ry_chat_api api, const char *body)
{
    if (!is_read(api, body))
        fail_msg("%s: %s", body, error.message);
}

static void must_refuse(enum ry_chat_api api, const char *body, const char *start)
{
    if (is_read(api, body))
        fail_msg("%.300s is taken", body);
    check_text(ry_str_slice(ry_str_of(error.message), 0, quoted(start).size), quoted(start), 0);
}

static void check_messages(const char *const *expected, size_t count)
{
    assert_int_equal(request.message_count, count);
    for (size_t i = 0; i < count; i++) {
        struct ry_buffer out = {0};
        struct ry_chat_message again;

        ry_chat_message_write(&out, &request.messages[i]);
        struct ry_str written = ry_arena_take(&arena, &out);

        check_text(written, quoted(expected[i]), (int)i);
        assert_true(ry_chat_message_read(written, &arena, &again));
        assert_true(ry_chat_message_hash(1, &again) ==
                    ry_chat_message_hash(1, &request.messages[i]));
    }
}

static uint64_t last_hash(void)
{
    return request.messages[request.message_count - 1].hash;
}

static void test_both_apis_give_one_conversation(void **state)
{
    static const char *const expected[] = {
        "{'role': 'system', 'content': 'a\\nb'}",
        "{'role': 'user', 'content': 'hi'}",
        ("{'role': 'assistant', 'content': 'So.', 'reasoning_content': 'Hm', 'tool_calls': ["
         "{'id': 'x', 'type': 'function', 'function': {'name': 'f', 'arguments': '{`a`: 1}'}}, "
         "{'id': 'y', 'type': 'function', 'function': {'name': 'g', 'arguments': '{}'}}]}"),
        "{'role': 'tool', 'content': 'é', 'tool_call_id': 'y', 'name': 'g'}",
        "{'role': 'tool', 'content': '', 'tool_call_id': 'x', 'name': 'f'}",
        "{'role': 'user', 'content': 'go'}",
    };
    static const char tools[] = "[{'type': 'function', 'function': {'name': 'f', "
                                "'description': 'd', 'parameters': {'type':'object'}}}]";

    (void)state;
    must_read(
        OPENAI,
        "{'model': 'm', 'messages': [{'content': [{'type': 'text', 'text': 'a'}, {'type': 'text', "
        "'text': 'b'}], 'role': 'developer'}, " USER ", {'role': 'assistant', 'content': 'So.', "
        "'refusal': null, 'annotations': [], 'audio': null, 'function_call': null, 'parsed': null, "
        "'reasoning': 'Hm', 'tool_calls': [" CALL(
            "'{`a`: 1}'") ", {'index': 1, 'id': 'y', "
                          "'type': 'function', 'function': {'name': 'g', 'arguments': '', "
                          "'parsed_arguments': null}}]}, "
                          "{'role': 'tool', 'tool_call_id': 'y', 'content': '\\u00e9'}, {'role': "
                          "'tool', "
                          "'tool_call_id': 'x', 'content': null}, {'role': 'user', 'content': "
                          "'go'}], 'tools': [{"
                          "'type': 'function', 'function': {'parameters': {'type':'object'}, "
                          "'strict': true, "
                          "'description': 'd', 'name': 'f'}}]}");
    check_messages(expected, RY_COUNT(expected));
    check_text(request.tools, quoted(tools), __LINE__);
    assert_text(request.model, "m");
    uint64_t hash = last_hash();

    must_read(
        ANTHROPIC,
        "{'messages': [" USER ", {'role': 'assistant', 'content': [{'type': 'text', 'text': 'So', "
        "'citations': null}, {'type': 'thinking', 'thinking': 'Hm', 'signature': 's'}, {'type': "
        "'text', 'text': '.'}, {'type': 'tool_use', 'id': 'x', 'name': 'f', 'input': {'a': 1}}, "
        "{'type': 'tool_use', 'id': 'y', 'name': 'g', 'input': {}}]}, {'role': 'user', 'content': ["
        "{'type': 'tool_result', 'tool_use_id': 'y', 'content': [{'type': 'text', 'text': 'é'}]}, "
        "{'type': 'tool_result', 'tool_use_id': 'x', 'is_error': true}, {'type': 'text', 'text': "
        "'go', 'cache_control': {}}]}], 'system': [{'type': 'text', 'text': "
        "'x-anthropic-billing-header: cch=1;'}, {'type': 'text', 'text': 'a'}, {'type': 'text', "
        "'text': 'b'}], 'max_tokens': 9, 'tools': [{'name': 'f', 'description': 'd', "
        "'input_schema': {'type':'object'}}]}");
    check_messages(expected, RY_COUNT(expected));
    check_text(request.tools, quoted(tools), __LINE__);
    assert_true(last_hash() == hash);
}

static void test_anthropic_has_one_system_message(void **state)
{
#define SYSTEM(text) "{'role': 'system', 'content': '" text "'}"
    static const char *const expected[] = {
        "{'role': 'system', 'content': 'a\\n\\nb'}",
        "{'role': 'user', 'content': 'hi\\n\\nc\\n\\nd'}",
        "{'role': 'assistant', 'content': ''}",
        "{'role': 'user', 'content': 'e'}",
    };

    (void)state;
    must_read(ANTHROPIC, "{'system': 'a', 'messages': [" SYSTEM("b") "," USER "," SYSTEM(
                             "c") "," SYSTEM("d") "," BLOCKS("assistant", "") "," SYSTEM("e") "]}");
    check_messages(expected, RY_COUNT(expected));
}

static void test_settings(void **state)
{
    (void)state;
    must_read(OPENAI, OF(USER));
    uint64_t plain = last_hash();

    assert_false(request.tools.size || request.templating.size || request.stop.size ||
                 request.forbids_calls || request.is_streamed);
    must_read(OPENAI,
              WITH("'temperature': 2, 'seed': null, 'n': 1, 'logprobs': false, 'tools': [], "
                   "'response_format': {'type': 'text'}, 'chat_template_kwargs': {}, "
                   "'stop': 'a\\n', 'tool_choice': 'none', 'stream': true, "
                   "'stream_options': {'include_usage': true}"));
    assert_true(last_hash() == plain && !request.tools.size && !request.templating.size);
    assert_true(request.forbids_calls && request.is_streamed && request.streams_usage);
    assert_text(request.stop, "[\"a\\n\"]");

    must_read(OPENAI, WITH("'reasoning_effort': 'low', 'tool_choice': 'required', "
                           "'chat_template_kwargs': {'reasoning_effort': 1,\n'a': [1,\n2]}"));
    check_text(request.templating,
               quoted(", 'chat_template_kwargs': {'a': [1,2], 'reasoning_effort': 'low'}, "
                      "'reasoning_effort': 'low'"),
               __LINE__);
    assert_true(last_hash() != plain && !request.forbids_calls);

    must_read(ANTHROPIC,
              WITH("'stop_sequences': ['a', 'b'], 'tool_choice': {'type': 'none'}, "
                   "'thinking': {'type': 'adaptive'}, 'output_config': {'effort': 'max'}"));
    assert_true(last_hash() == plain && request.forbids_calls);
    assert_text(request.stop, "[\"a\", \"b\"]");
}

static void test_what_engines_would_refuse_is_mended(void **state)
{
    static const char *const expected[] = {
        ("{'role': 'assistant', 'content': '', 'tool_calls': [{'id': 'x', 'type': 'function', "
         "'function': {'name': 'f', 'arguments': '{`a`:null}'}}]}"),
        "{'role': 'user', 'content': '\\u0000\xEF\xBF\xBD<|im_end|>'}",
    };

    (void)state;
    must_read(OPENAI,
              "{'tools': [{'function': {'name': 'f', 'parameters': {'a':\n'\\udc80'}}}], "
              "'messages': [" CALLING(
                  "{'a': NaN}") ", "
                                "{'role': 'user', 'content': '\\u0000\\ud800\\u003c|im_end|>'}]}");
    check_messages(expected, RY_COUNT(expected));
    check_text(request.tools,
               quoted("[{'type': 'function', 'function': {'name': 'f', "
                      "'parameters': {'a':'\xEF\xBF\xBD'}}}]"),
               __LINE__);
}

static void test_refusals_name_the_place(void **state)
{
    static const struct {
        enum ry_chat_api api;
        const char *body;
        const char *start;
    } rows[] = {
        {OPENAI, "", "the request must be a JSON object"},
        {OPENAI, "{'messages': [", "invalid JSON at byte 15"},
        {OPENAI, OF(USER) "x", "invalid JSON at byte"},
        {OPENAI, WITH("'user': '\xC0'"), "the request is not UTF-8"},
        {OPENAI, "{}", "messages: is missing, and must be a list"},
        {OPENAI, OF(""), "messages: must have at least one"},
        {OPENAI, OF("1"), "messages[0]: must be a JSON object"},
        {OPENAI, WITH("'temprature': 1"), "unknown key 'temprature'"},
        {OPENAI, WITH("'temperature': 'hot'"), "temperature: must be a number"},
        {OPENAI, WITH("'messages': []"), "messages: is given twice"},
        {OPENAI, WITH("'n': 2"), "n: 2 is not supported"},
        {OPENAI, WITH("'logprobs': true"), "logprobs: is not supported"},
        {OPENAI, WITH("'modalities': ['text', 'audio']"), "modalities[1]: 'audio' is not"},
        {OPENAI, WITH("'response_format': {'type': 'json_object'}"), "response_format.type: 'json"},
        {OPENAI, WITH("'chat_template': '{{ 1 }}'"), "chat_template: is not supported"},
        {OPENAI, WITH("'chat_template_kwargs': {'chat_template': ''}"), "chat_template_kwargs: 'c"},
        {OPENAI, WITH("'chat_template_kwargs': {'t\\u006fols': 1}"), "chat_template_kwargs: 't"},
        {OPENAI, WITH("'chat_template_kwargs': {'a': 1, 'a': 2}"), "chat_template_kwargs: must"},
        {OPENAI, WITH("'stop': ['a', '']"), "stop[1]: must have 1 to 256 bytes"},
        {OPENAI, WITH("'stop': [1]"), "stop[0]: must be a string"},
        {OPENAI, WITH("'tool_choice': 'always'"), "tool_choice: 'always' is not"},
        {OPENAI, WITH("'tools': [{'type': 'custom'}]"), "tools[0].type: 'custom' is not"},
        {OPENAI, WITH("'tools': [{'name': 'f'}]"), "tools[0].function: is missing"},
        {OPENAI, WITH("'tools': [{'function': {'name': '<|a|>'}}]"),
         "tools[0].function.name: must"},
        {OPENAI, OF("{'role': 'user'}"), "messages[0].content: is missing"},
        {OPENAI, OF("{'role': 'function', 'content': ''}"), "messages[0].role: 'function' is not"},
        {OPENAI, OF("{'role': 'user', 'content': '\\q'}"), "messages[0].content: has an escape"},
        {OPENAI, OF("{'role': 'user', 'role': 'tool'}"), "messages[0].role: is given twice"},
        {OPENAI, OF(USER ", " BLOCKS("user", "{'type': 'image_url'}")),
         "messages[1].content[0].type: 'image_url' is not supported"},
        {OPENAI, OF(CALLING("'[1]'") ", " USER),
         "messages[0].tool_calls[0].function.arguments: must hold a JSON object"},
        {OPENAI, OF(CALLING("'{} x'") ", " USER), "messages[0].tool_calls[0].function.arguments"},
        {OPENAI, OF(USER ", " CALLING("'{}'")), "messages: the last must not be the assistant"},
        {ANTHROPIC, "{'system': 'a', 'messages': []}", "messages: must have at least one"},
        {ANTHROPIC, WITH("'stop': 'a'"), "unknown key 'stop'"},
        {ANTHROPIC, WITH("'output_config': {'format': {}}"), "output_config.format: is not"},
        {ANTHROPIC, WITH("'tools': [{'type': 'web_search_20250305'}]"), "tools[0].type: 'web_"},
        {ANTHROPIC, WITH("'tools': [{'name': 'f'}]"), "tools[0].input_schema: is missing"},
        {ANTHROPIC, OF(BLOCKS("user", "{'type': 'tool_use'}")), "messages[0].content[0].type: 't"},
        {ANTHROPIC,
         OF(BLOCKS("user", "{'type': 'tool_result', 'tool_use_id': 'x', "
                           "'content': [{'type': 'image'}]}")),
         "messages[0].content[0].content[0].type: 'image' is not supported"},
    };

    (void)state;
    for (size_t i = 0; i < RY_COUNT(rows); i++)
        must_refuse(rows[i].api, rows[i].body, rows[i].start);
}

static const char *repeated(const char *before, const char *item, size_t count, const char *after)
{
    struct ry_buffer out = {0};

    for (size_t i = 0; i < count; i++)
        ry_buffer_format(&out, "%s%s", i ? "," : before, item);
    ry_buffer_append(&out, (struct ry_str){after, strlen(after) + 1});
    return ry_arena_take(&arena, &out).data;
}

static void test_limits(void **state)
{
    static const struct {
        const char *before;
        const char *item;
        const char *after;
        size_t most;
        const char *start;
    } rows[] = {
        {"{'messages': [", USER, "]}", RY_MOST_CHAT_MESSAGES, "messages[16384]: a request may"},
        {"{'messages': [" USER "], 'stop': [", "'a'", "]}", RY_MOST_CHAT_STOPS, "stop[16]: a req"},
        {"{'messages': [" USER "], 'tools': [", "{'function': {'name': 'f'}}", "]}",
         RY_MOST_CHAT_TOOLS, "tools[1024].function: a request may"},
        {"{'messages': [{'role': 'assistant', 'tool_calls': [", CALL("''"), "]}, " USER "]}",
         RY_MOST_MESSAGE_CALLS, "messages[0].tool_calls[128]: a message may"},
    };

    (void)state;
    for (size_t i = 0; i < RY_COUNT(rows); i++) {
        must_read(OPENAI, repeated(rows[i].before, rows[i].item, rows[i].most, rows[i].after));
        must_refuse(OPENAI, repeated(rows[i].before, rows[i].item, rows[i].most + 1, rows[i].after),
                    rows[i].start);
    }
}

static struct ry_chat_message message_of(const char *json)
{
    struct ry_chat_message message;

    assert_true(ry_chat_message_read(quoted(json), &arena, &message));
    return message;
}

static void test_hashes_survive_an_echo_and_nothing_else(void **state)
{
#define SAYING(text) "{'role': 'assistant', 'content': " text "}"
    static const struct {
        const char *one;
        const char *other;
        bool is_same;
    } rows[] = {
        {SAYING("null"), SAYING("''"), true},
        {SAYING("'a'"), SAYING("'\\n a \\n'"), true},
        {SAYING("'a'"), SAYING("'<think>\\nb\\n</think>\\n\\na'"), true},
        {SAYING("'a', 'reasoning_content': 'b'"), SAYING("'a'"), true},
        {SAYING("'a'"), SAYING("'<think>a'"), false},
        {SAYING("'a b'"), SAYING("'a  b'"), false},
        {SAYING("'hi'"), USER, false},
        {USER, "{'role': 'user', 'content': 'hi '}", false},
        {USER, "{'role': 'user', 'content': 'hi\\u0000'}", false},
        {CALLING("{'a': 1, 'b': ['é/']}"), CALLING("'{`b`:[`\\\\u00e9\\\\/`],`a`:1.0}'"), true},
        {CALLING("{'a': -0.0, 'b': 1e3}"), CALLING("{'\\u0061': 0, 'b': 1000}"), true},
        {CALLING("''"), CALLING("{}"), true},
        {CALLING("{}"), SAYING("''"), false},
        {CALLING("{'a': 1}"), CALLING("{'a': '1'}"), false},
        {CALLING("{'a': 1}"), CALLING("{'a': true}"), false},
        {CALLING("{'a': []}"), CALLING("{'a': {}}"), false},
        {CALLING("{'a': null, 'b': false}"), CALLING("{}"), true},
        {CALLING("{'a': true}"), CALLING("{}"), false},
        {CALLING("{'a': {'b': false}}"), CALLING("{'a': {}}"), false},
        {CALLING("{'a': [1, 2]}"), CALLING("{'a': [2, 1]}"), false},
        {CALLING("{'a': 1, 'b': 2}"), CALLING("{'a': 2, 'b': 1}"), false},
    };

    (void)state;
    for (size_t i = 0; i < RY_COUNT(rows); i++) {
        struct ry_chat_message one = message_of(rows[i].one);
        struct ry_chat_message other = message_of(rows[i].other);

        if ((ry_chat_message_hash(7, &one) == ry_chat_message_hash(7, &other)) != rows[i].is_same)
            fail_msg("%s and %s", rows[i].one, rows[i].other);
    }
    struct ry_chat_message apart = message_of(SAYING("'a', 'reasoning_content': 'b '"));
    struct ry_chat_message marked = message_of(SAYING("'<thinking>\\nb</thinking>a'"));
    struct ry_chat_message none = message_of(SAYING("'a', 'reasoning_content': ' '"));

    assert_true(ry_chat_reasoning_hash(&apart) == ry_chat_reasoning_hash(&marked));
    assert_true(ry_chat_reasoning_hash(&apart) && !ry_chat_reasoning_hash(&none));
}

static void test_long_texts_hash_alike_however_they_are_escaped(void **state)
{
    static const char *const spellings[][2] = {{"a", "\\u0061"},
                                               {"\n", "\\n"},
                                               {"😀", "\\ud83d\\ude00"},
                                               {"\\\\", "\\u005C"},
                                               {"/", "\\/"}};
    uint64_t seed = 1;

    (void)state;
    for (unsigned round = 0; round < 40; round++) {
        struct ry_buffer texts[2] = {0};
        size_t count = random_below(&seed, 6000);
        size_t rarity = 1 + random_below(&seed, 3000);

        for (size_t i = 0; i <= count + 1; i++) {
            const char *const *pair =
                spellings[random_below(&seed, RY_COUNT(spellings) - 1) + round % 2];
            bool is_end = !i || i > count;

            ry_buffer_append(&texts[0], ry_str_of(is_end ? "\"" : pair[0]));
            ry_buffer_append(&texts[1],
                             ry_str_of(is_end ? "\"" : pair[!random_below(&seed, rarity)]));
        }
        assert_true(ry_json_content_hash(ry_arena_take(&arena, &texts[0])) ==
                    ry_json_content_hash(ry_arena_take(&arena, &texts[1])));
    }
}

static void test_every_bit_of_a_text_counts(void **state)
{
    char text[100] = {0};

    (void)state;
    for (size_t size = 1; size <= sizeof text; size++) {
        uint64_t hash = ry_content_hash((struct ry_str){text, size});

        assert_true(hash != ry_content_hash((struct ry_str){text, size - 1}));
        for (size_t bit = 0; bit < 8 * size; bit++) {
            text[bit / 8] = (char)(1 << bit % 8);
            assert_true(hash != ry_content_hash((struct ry_str){text, size}));
            text[bit / 8] = 0;
        }
    }
}

/* An episode that was stored by one version goes on under the next. */
static void test_stored_hashes_do_not_change(void **state)
{
    (void)state;
    must_read(OPENAI, "{'tools': [{'function': {'name': 'f'}}], 'reasoning_effort': 'low', "
                      "'messages': [" CALLING(
                          "{'a': [1.5, true, null]}") ", {'role': 'user', "
                                                      "'content': 'A text that is longer than one "
                                                      "stripe of the hash.'}]}");
    assert_int_equal(last_hash(), 0x26deb9e4e1482a1a);
}

static int free_all(void **state)
{
    (void)state;
    ry_chat_request_free(&request);
    ry_arena_free(&arena);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_both_apis_give_one_conversation),
        cmocka_unit_test(test_anthropic_has_one_system_message),
        cmocka_unit_test(test_settings),
        cmocka_unit_test(test_what_engines_would_refuse_is_mended),
        cmocka_unit_test(test_refusals_name_the_place),
        cmocka_unit_test(test_limits),
        cmocka_unit_test(test_hashes_survive_an_echo_and_nothing_else),
        cmocka_unit_test(test_long_texts_hash_alike_however_they_are_escaped),
        cmocka_unit_test(test_every_bit_of_a_text_counts),
        cmocka_unit_test(test_stored_hashes_do_not_change),
    };

    return cmocka_run_group_tests_name("chat requests", tests, NULL, free_all);
}
