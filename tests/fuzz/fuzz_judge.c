/* The judge's template, question and reply. The input is a template, a response, a prompt,
 * extra_info and a reply, with the byte 1 between them. */
#include "common/json/json_scan.h"
#include "reward-verifier/scorers/judge/question.h"
#include "reward-verifier/scorers/judge/quote.h"
#include "tests/fuzz/fuzz.h"

static struct ry_str take_field(struct ry_str *input)
{
    struct ry_str field = ry_str_slice(*input, 0, ry_str_find(*input, 0, "\1"));

    *input = ry_str_from(*input, field.size + 1);
    return field;
}

static void check_ruling(struct ry_ruling ruling)
{
    require(*ruling.reason.message, "every ruling has a reason");
    require(ruling.score >= 0 && ruling.score <= 1, "a score is from 0 to 1");
    require((ruling.score == 1) == (ruling.status == RY_CORRECT), "only a full score is correct");
}

static void check_quotation(struct ry_str response)
{
    struct ry_buffer quoted = {0};

    ry_quote(&quoted, RY_STR("response"), response);
    require(ry_str_count(ry_buffer_text(&quoted), "</") == 1, "a quotation is closed once");
    require(ry_str_count(ry_buffer_text(&quoted), "<|a|>") == 0, "it holds no special token");
    ry_buffer_free(&quoted);
}

static void check_question(const struct ry_question *question, struct ry_str response)
{
    struct ry_buffer body = {0};
    struct ry_json_value value;

    ry_question_write(&body, question, RY_STR("m"), true);
    struct ry_json_cursor cursor = ry_json_cursor(ry_buffer_text(&body));

    require(ry_json_read_value(&cursor, &value) && value.text.size == body.size, "it is JSON");
    require(ry_ruling_of_words(question, response, NULL).status == RY_ERROR,
            "a judge that repeats the response gives no verdict");
    ry_buffer_free(&body);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ry_str input = {(const char *)data, size};
    struct ry_str text = take_field(&input);
    struct ry_row row = {.golds = &RY_STR("1"), .gold_count = 1, .response = take_field(&input)};
    struct ry_question question = {.member = "grade_verdict"};
    struct ry_judge_template template = {0};
    struct ry_arena arena = {0};
    struct ry_error error;

    row.prompt = take_field(&input);
    row.extra_info = take_field(&input);
    check_quotation(row.response);
    if (ry_template_parse(&template, "t", text, &error) &&
        ry_question_make(&template, &row, row.response, &arena, &question, &error))
        check_question(&question, row.response);
    check_ruling(ry_ruling_of_reply(&question, input, "key"));
    check_ruling(ry_ruling_of_words(&question, input, NULL));
    ry_arena_free(&arena);
    ry_arena_free(&template.arena);
    return 0;
}
