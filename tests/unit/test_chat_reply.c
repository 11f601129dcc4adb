/* The thinking and the tool calls in a model's text, and the answer that an agent gets. */
#include "rollout-manager/chat/answer.h"
#include "rollout-manager/chat/reply_text.h"
#include "tests/unit/unit.h"

/* In these tests ` stands for ". */
#define HERMES(name) "<tool_call>\n{`name`: `" name "`, `arguments`: {`n`: 1}}\n</tool_call>"
#define QWEN(parameters) "<tool_call>\n<function=f>\n" parameters "</function>\n</tool_call>"
#define PARAMETER(key, value) "<parameter=" key ">\n" value "\n</parameter>\n"
#define DEEPSEEK(calls) "<｜tool▁calls▁begin｜>" calls "<｜tool▁calls▁end｜>"
#define DEEPSEEK_CALL(call) "<｜tool▁call▁begin｜>" call "<｜tool▁call▁end｜>"

static const char TOOLS[] =
    "[{`type`: `function`, `function`: {`name`: `f`, `parameters`: {`properties`: {"
    "`s`: {`type`: `string`}, `n`: {`type`: `integer`}, `b`: {`type`: `boolean`}, "
    "`l`: {`type`: [`array`]}, `e`: {`enum`: [`1`]}, "
    "`o`: {`anyOf`: [{`type`: `string`}, {`type`: `null`}]}}}}}]";

static struct ry_arena arena;

static struct ry_str quoted(const char *text)
{
    size_t size = strlen(text);
    char *copy = ry_arena_alloc(&arena, size);

    for (size_t i = 0; i < size; i++)
        copy[i] = (char)(text[i] == '`' ? '"' : text[i]);
    return (struct ry_str){copy, size};
}

static struct ry_reply_reading reading_of(const char *format)
{
    assert_non_null(ry_call_format_named(format));
    return (struct ry_reply_reading){.format = ry_call_format_named(format),
                                     .splits_thinking = true};
}

static struct ry_chat_message reply_of(struct ry_str text, struct ry_reply_reading reading)
{
    struct ry_chat_message message;

    ry_reply_text_read(text, &reading, &(struct ry_chat_request){.tools = quoted(TOOLS)}, &arena,
                       &message);
    return message;
}

/* As "reasoning|text|name arguments|name arguments". */
static void check_reply(const char *text, struct ry_reply_reading reading, const char *expected)
{
    struct ry_chat_message message = reply_of(quoted(text), reading);
    struct ry_buffer out = {0};

    ry_buffer_format(&out, "%.*s|%.*s", RY_STR_ARG(message.reasoning), RY_STR_ARG(message.text));
    for (size_t i = 0; i < message.call_count; i++)
        ry_buffer_format(&out, "|%.*s %.*s", RY_STR_ARG(message.calls[i].name),
                         RY_STR_ARG(message.calls[i].arguments));
    check_text(ry_arena_take(&arena, &out), quoted(expected), __LINE__);
}

static const struct {
    const char *format;
    const char *text;
    const char *reply;
} calls[] = {
    {"hermes", "So\n" HERMES("f") "\n" HERMES("a.b/c"), "|So|f {`n`: 1}|a.b/c {`n`: 1}"},
    {"hermes", "<tool_call>{`arguments`:{`s`:`</tool_call>`},`name`:`f`}</tool_call>",
     "||f {`s`:`</tool_call>`}"},
    {"hermes", "<tool_call>{`name`: `f`}</tool_call>", "||f {}"},
    {"hermes", "<tool_call>{</tool_call>" HERMES("f") "!", "|<tool_call>{</tool_call>!|f {`n`: 1}"},
    {"qwen-xml", QWEN(PARAMETER("s", " 1\n") PARAMETER("n", "1") PARAMETER("b", "False")),
     "||f {`s`: ` 1\\n`, `n`: 1, `b`: false}"},
    {"qwen-xml", QWEN(PARAMETER("l", "[1]") PARAMETER("e", "1") PARAMETER("o", "None")),
     "||f {`l`: [1], `e`: `1`, `o`: null}"},
    {"qwen-xml", QWEN(PARAMETER("n", "one") PARAMETER("o", "2") PARAMETER("new", "2")) QWEN(""),
     "||f {`n`: `one`, `o`: `2`, `new`: 2}|f {}"},
    {"qwen-xml", QWEN(PARAMETER("l", "['a', None]") PARAMETER("b", "[1]") PARAMETER("new", "NaN")),
     "||f {`l`: [`a`, null], `b`: `[1]`, `new`: `NaN`}"},
    {"glm",
     "<tool_call>f\n<arg_key>s</arg_key>\n<arg_value>true</arg_value><arg_key>b</arg_key>"
     "<arg_value>true</arg_value></tool_call>",
     "||f {`s`: `true`, `b`: true}"},
    {"llama", "<|python_tag|>{`name`: `f`, `parameters`: {}}; {`name`: `g`, `parameters`: {}}\n",
     "||f {}|g {}"},
    {"mistral", "[TOOL_CALLS] [{`name`: `f`, `arguments`: {}, `id`: `a`}, {`name`: `g`}]",
     "||f {}|g {}"},
    {"mistral", "[THINK]a[/THINK]b[TOOL_CALLS]f[ARGS]{}[TOOL_CALLS]g[CALL_ID]x[ARGS]{}",
     "a|b|f {}|g {}"},
    {"deepseek",
     DEEPSEEK(DEEPSEEK_CALL("f<｜tool▁sep｜>{}") "\n" DEEPSEEK_CALL("g<｜tool▁sep｜>{}")),
     "||f {}|g {}"},
    {"harmony",
     "<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>commentary "
     "to=functions.f <|constrain|>json<|message|>{}",
     "a||f {}"},
    {"harmony", " to=functions.f<|channel|>commentary json<|message|>{}<|call|>", "||f {}"},
    {"gemma", "<|tool_call>call:f{s:<|`|>a`,b<|`|>,l:[1,{k:None}]}<tool_call|>",
     "||f {`s`: `a\\`,b`, `l`: [1, {`k`: null}]}"},
    {"lfm", "<|tool_call_start|>[f(s='\\'\\x41\\d', l=[True, {'k': -1.5},]), g()]<|tool_call_end|>",
     "||f {`s`: `'A\\\\d`, `l`: [true, {`k`: -1.5}]}|g {}"},
    {"olmo", "<function_calls>f(s=`a\\n`)\ng()</function_calls>", "||f {`s`: `a\\n`}|g {}"},
};

static void test_calls_in_each_format(void **state)
{
    (void)state;
    for (size_t i = 0; i < RY_COUNT(calls); i++)
        check_reply(calls[i].text, reading_of(calls[i].format), calls[i].reply);
}

static void test_a_format_is_told_from_a_rendering(void **state)
{
    (void)state;
    for (size_t i = 0; i < RY_COUNT(calls); i++) {
        const char *opener =
            strcmp(calls[i].format, "llama") == 0 ? "assistant<|end_header_id|>\n\n" : "";
        struct ry_str rendering =
            quoted(ry_arena_format(&arena, "%s %s<|start|>assistant%s%s", TOOLS, HERMES("example"),
                                   opener, calls[i].text));

        assert_ptr_equal(ry_call_format_of(rendering, "f"), ry_call_format_named(calls[i].format));
        assert_null(ry_call_format_of(rendering, "other"));
        assert_non_null(strstr(RY_CALL_FORMAT_NAMES, calls[i].format));
    }
    assert_null(ry_call_format_named("json"));
}

static void test_a_malformed_call_is_text(void **state)
{
    static const char *const rows[][2] = {
        {"hermes", "<tool_call>{`name`: `f`, `arguments`: {}}"},
        {"hermes", "<tool_call>{`name`: `f`, `argumnets`: {}}</tool_call>"},
        {"hermes", "<tool_call>{`name`: `f`, `name`: `g`}</tool_call>"},
        {"hermes", "<tool_call>{`name`: `f`, `arguments`: `{}`}</tool_call>"},
        {"hermes", "<tool_call>{`name`: `f`, `arguments`: {`n`: 1, `\\u006e`: 2}}</tool_call>"},
        {"hermes", "<tool_call>{`name`: `f`, `arguments`: {`n`: NaN}}</tool_call>"},
        {"hermes", "<tool_call>{`name`: `f`, `arguments`: {`n`: 1e999}}</tool_call>"},
        {"hermes", "<tool_call>{`name`: `f`, `arguments`: {`s`: `a\nb`}}</tool_call>"},
        {"hermes", "<tool_call>{`name`: `f`, `arguments`: {`s`: `\\d`}}</tool_call>"},
        {"hermes", "<tool_call>{`name`: `f`, `arguments`: {`s`: `\\ud800`}}</tool_call>"},
        {"hermes", " " HERMES("<|im_end|>") " "},
        {"hermes", HERMES("")},
        {"qwen-xml", HERMES("f")},
        {"qwen-xml", QWEN("<parameter=s>\na\n" PARAMETER("n", "1"))},
        {"qwen-xml", QWEN(PARAMETER("n", "1") PARAMETER("n", "2"))},
        {"glm", "<tool_call>f<arg_key>s</arg_key></tool_call>"},
        {"llama", "{`name`: `Ada`}"},
        {"llama", "{`name`: `f`, `parameters`: {}} is how"},
        {"mistral", "[TOOL_CALLS][{`name`: `f`}, 1]"},
        {"deepseek", DEEPSEEK("")},
        {"gemma", "<|tool_call>call:f{s:bare}<tool_call|>"},
        {"lfm", "<|tool_call_start|>[f(1)]<|tool_call_end|>"},
        {"olmo", "<function_calls>f(n=1 + 1)</function_calls>"},
    };

    (void)state;
    for (size_t i = 0; i < RY_COUNT(rows); i++)
        check_reply(rows[i][1], reading_of(rows[i][0]), ry_arena_format(&arena, "|%s", rows[i][1]));
    check_reply(" to=functions.f<|channel|>commentary<|message|>{", reading_of("harmony"), "|{");
}

static void test_thinking(void **state)
{
    struct ry_reply_reading reading = reading_of("hermes");
    struct ry_chat_message message;

    (void)state;
    check_reply("<think>\na\n</think>\n\nb", reading, "a|b");
    check_reply("<think>a", reading, "a|");
    check_reply("a</think>b", reading, "|a</think>b");
    check_reply("<think>" HERMES("g") "</think>" HERMES("f"), reading, HERMES("g") "||f {`n`: 1}");
    check_reply("a<think>" HERMES("g") "</think>", reading, "|a<think>" HERMES("g") "</think>");
    check_reply("The <think> tag" HERMES("f"), reading, "|The <think> tag|f {`n`: 1}");
    check_reply("<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>final"
                "<|message|>b<|return|>",
                reading, "a|b");
    assert_true(ry_reply_text_read(RY_STR("<think></think>"), &reading,
                                   &(struct ry_chat_request){0}, &arena, &message));
    assert_false(
        ry_reply_text_read(RY_STR(""), &reading, &(struct ry_chat_request){0}, &arena, &message));

    reading.prompt_ending = RY_STR("<|im_start|>assistant\n<think>\n");
    check_reply("a</think>b", reading, "a|b");
    check_reply(HERMES("f"), reading, HERMES("f") "|");
    reading.splits_thinking = false;
    check_reply(HERMES("g") "</think>" HERMES("f"), reading, "|" HERMES("g") "</think>|f {`n`: 1}");
}

static void test_when_nothing_is_a_call(void **state)
{
    const struct ry_chat_request requests[] = {{.forbids_calls = false},
                                               {.tools = quoted(TOOLS), .forbids_calls = true}};
    struct ry_reply_reading reading = reading_of("hermes");
    struct ry_chat_message message;

    (void)state;
    for (size_t i = 0; i < RY_COUNT(requests); i++) {
        ry_reply_text_read(quoted(HERMES("f")), &reading, &requests[i], &arena, &message);
        check_text(message.text, quoted(HERMES("f")), __LINE__);
        assert_int_equal(message.call_count, 0);
    }
    reading.is_cut = true;
    check_reply(HERMES("f"), reading, "|" HERMES("f"));
    check_reply("a\xFF" HERMES("f"), (struct ry_reply_reading){0}, "|a\xEF\xBF\xBD" HERMES("f"));
}

static struct ry_str repeated(const char *text, size_t count)
{
    struct ry_buffer out = {0};
    struct ry_str once = quoted(text);

    for (size_t i = 0; i < count; i++)
        ry_buffer_append(&out, once);
    return ry_arena_take(&arena, &out);
}

static void test_ids_and_the_most_calls(void **state)
{
    struct ry_reply_reading reading = reading_of("hermes");
    struct ry_chat_message message =
        reply_of(repeated(HERMES("f"), RY_MOST_MESSAGE_CALLS + 1), reading);

    (void)state;
    assert_int_equal(message.call_count, RY_MOST_MESSAGE_CALLS);
    check_text(message.text, quoted(HERMES("f")), __LINE__);
    check_text(reply_of(quoted(HERMES("g")), reading).calls[0].id, message.calls[0].id, __LINE__);
    reading.id_seed++;
    struct ry_str next = reply_of(quoted(HERMES("f")), reading).calls[0].id;

    for (size_t i = 0; i < message.call_count; i++) {
        struct ry_str id = message.calls[i].id;

        assert_true(id.size == 9 && ry_str_skip(id, 0, ry_is_alnum) == 9 &&
                    !ry_str_equal(id, next));
        for (size_t j = 0; j < i; j++)
            assert_false(ry_str_equal(id, message.calls[j].id));
    }
}

/* In quadratic time, each of these would take minutes. */
static void test_hostile_text(void **state)
{
    static const char *const rows[][2] = {
        {"hermes", "a<think>"},
        {"qwen-xml", "<tool_call><function=f><parameter=s>"},
        {"glm", "<tool_call>f<arg_key>"},
        {"gemma", "<|tool_call>call:f{s:[[[["},
        {"lfm", "<|tool_call_start|>[f(s=\\'"},
        {"harmony", "<|channel|>final<|message|><|"},
    };

    (void)state;
    for (size_t i = 0; i < RY_COUNT(rows); i++)
        assert_int_equal(reply_of(repeated(rows[i][1], 30000), reading_of(rows[i][0])).call_count,
                         0);
}

static void check_has(struct ry_buffer *out, const char *part)
{
    struct ry_str text = ry_arena_take(&arena, out);

    if (ry_str_search(text, 0, quoted(part)) == RY_NOT_FOUND)
        fail_msg("%.*s lacks %s", RY_STR_ARG(text), part);
}

/* tests/external/chat gives these to the real SDKs. */
static void test_answers(void **state)
{
    static const struct {
        enum ry_chat_api api;
        bool is_streamed;
        bool is_cut;
        const char *part;
    } rows[] = {
        {RY_OPENAI_CHAT, false, false,
         "`content`: null, `reasoning_content`: `a`, `tool_calls`: [{"},
        {RY_OPENAI_CHAT, false, false,
         "`tool_calls`}], `usage`: {`prompt_tokens`: 5, "
         "`completion_tokens`: 2, `total_tokens`: 7}}"},
        {RY_OPENAI_CHAT, true, false, "`delta`: {`tool_calls`: [{`index`: 1, `id`: "},
        {RY_OPENAI_CHAT, true, true, "`finish_reason`: `length`}]}\n\ndata: [DONE]\n\n"},
        {RY_ANTHROPIC_MESSAGES, false, false,
         "`name`: `g`, `input`: {`n`: 1}}], `stop_reason`: `tool_use`"},
        {RY_ANTHROPIC_MESSAGES, true, false, "`index`: 2, `delta`: {`type`: `input_json_delta`"},
        {RY_ANTHROPIC_MESSAGES, true, true, "`delta`: {`stop_reason`: `max_tokens`"},
    };
    struct ry_chat_answer answer = {
        .message =
            reply_of(quoted("<think>a</think>" HERMES("f") HERMES("g")), reading_of("hermes")),
        .prompt_tokens = 5,
        .reply_tokens = 2};
    struct ry_buffer out = {0};

    (void)state;
    for (size_t i = 0; i < RY_COUNT(rows); i++) {
        answer.is_cut = rows[i].is_cut;
        ry_chat_answer_write(
            &out, &(struct ry_chat_request){.api = rows[i].api, .is_streamed = rows[i].is_streamed},
            &answer);
        check_has(&out, rows[i].part);
    }
    ry_chat_refusal_write(&out, RY_OPENAI_CHAT, 400, "c", "m", false);
    check_has(&out, "{`error`: {`type`: `invalid_request_error`, `message`: `m`, `code`: `c`");
    ry_chat_refusal_write(&out, RY_ANTHROPIC_MESSAGES, 502, NULL, "m", true);
    check_has(&out, "event: error\ndata: {`type`: `error`, `error`: {`type`: `api_error`");
    ry_chat_models_write(&out, "m");
    check_has(&out, "`data`: [{`id`: `m`");
}

static int free_arena(void **state)
{
    (void)state;
    ry_arena_free(&arena);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_calls_in_each_format),
        cmocka_unit_test(test_a_format_is_told_from_a_rendering),
        cmocka_unit_test(test_a_malformed_call_is_text),
        cmocka_unit_test(test_thinking),
        cmocka_unit_test(test_when_nothing_is_a_call),
        cmocka_unit_test(test_ids_and_the_most_calls),
        cmocka_unit_test(test_hostile_text),
        cmocka_unit_test(test_answers),
    };

    return cmocka_run_group_tests_name("chat replies", tests, NULL, free_arena);
}
