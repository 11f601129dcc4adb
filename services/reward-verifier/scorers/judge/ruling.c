#include "reward-verifier/scorers/judge/ruling.h"

#include "common/base/values.h"
#include "common/json/json_texts.h"
#include "common/json/json_write.h"
#include "reward-verifier/core/graded_text.h"

#include <stdio.h>

enum { LONGEST_QUOTE = 300, CROWDED_REPLY_TOKENS = 64, CROWDING_TOKENS = 400 };

static const struct ry_json_value NOTHING = {.type = RY_JSON_NULL};

void ry_question_write(struct ry_buffer *out, const struct ry_question *question,
                       struct ry_str model, bool has_schema)
{
    ry_buffer_append_char(out, '{');
    ry_json_put_string(out, "model", model);
    ry_json_put_integer(out, "temperature", 0);
    ry_json_open(out, "messages", '[');
    ry_buffer_append_char(out, '{');
    ry_json_put_text(out, "role", "user");
    ry_json_put_string(out, "content", question->text);
    ry_buffer_append(out, RY_STR("}]"));
    if (has_schema)
        ry_buffer_format(
            out,
            ", \"response_format\": {\"type\": \"json_schema\", \"json_schema\": {"
            "\"name\": \"grade\", \"strict\": true, \"schema\": {\"type\": \"object\", "
            "\"properties\": {\"reason\": {\"type\": \"string\", \"maxLength\": 600}, \"%s\": %s}, "
            "\"required\": [\"reason\", \"%s\"], \"additionalProperties\": false}}}",
            question->member,
            question->wants_score
                ? "{\"type\": \"number\", \"minimum\": 0, \"maximum\": 1}"
                : "{\"type\": \"string\", \"enum\": [\"correct\", \"incorrect\"]}",
            question->member);
    ry_buffer_append_char(out, '}');
}

static struct ry_ruling rule(enum ry_status status, double score, const char *reason,
                             struct ry_str quote, const char *secret)
{
    struct ry_ruling ruling = {.status = status, .score = score};
    struct ry_buffer printable = {0};

    if (!secret || ry_str_find(quote, 0, secret) == RY_NOT_FOUND)
        ry_buffer_append_printable(&printable, ry_str_clip(ry_str_trim(quote), LONGEST_QUOTE));
    ry_fail(&ruling.reason, "%s%s%.*s", reason, printable.size ? ": " : "",
            RY_STR_ARG(ry_buffer_text(&printable)));
    ry_buffer_free(&printable);
    return ruling;
}

/* Empty for anything but a string. */
static struct ry_str string_of(struct ry_json_value value, struct ry_arena *arena)
{
    return value.type == RY_JSON_STRING ? ry_json_as_text(value, arena) : RY_STR("");
}

/* NaN for anything but a number, bare or in quotes. */
static double number_of(struct ry_json_value value)
{
    struct ry_str text = value.type == RY_JSON_STRING ? ry_json_string_body(value) : value.text;
    double number = NAN;

    ry_str_read_number(text, &number);
    return number;
}

static struct ry_str without_closing_fence(struct ry_str text)
{
    return ry_str_ends_with(text, "```") ? ry_str_trim(ry_str_slice(text, 0, text.size - 3)) : text;
}

/* Empty if the judge's thinking never closes. */
static struct ry_str reply_in(struct ry_str words)
{
    struct ry_arena arena = {0};
    struct ry_graded_text reply =
        ry_find_graded_text(&(struct ry_row){.response = words}, false, &arena);

    ry_arena_free(&arena);
    return ry_str_trim(reply.with_boxes);
}

/* The object that ends the words and starts a line. Drafts inside the judge's thinking do not
 * count, and one outside it makes the verdict ambiguous. */
static struct ry_json_value final_object(struct ry_str words, const char *member)
{
    char name[sizeof((struct ry_question *)NULL)->member + 2];
    struct ry_json_value object = ry_json_whole_object(words);

    if (object.type == RY_JSON_NULL) {
        words = without_closing_fence(reply_in(words));
        size_t start = ry_str_find_last(words, "\n{") + 1; /* 0 if there is none. */

        object = ry_json_whole_object(ry_str_from(words, start));
    }
    snprintf(name, sizeof name, "\"%s\"", member);
    return ry_str_count(words, name) == 1 ? object : NOTHING;
}

static double score_of(const struct ry_question *question, struct ry_json_value verdict)
{
    if (question->wants_score)
        return number_of(verdict);
    if (ry_str_equal_nocase(verdict.text, RY_STR("\"correct\"")))
        return 1;
    return ry_str_equal_nocase(verdict.text, RY_STR("\"incorrect\"")) ? 0 : NAN;
}

struct ry_ruling ry_ruling_of_words(const struct ry_question *question, struct ry_str words,
                                    const char *secret)
{
    struct ry_json_value object = final_object(ry_without_end_tokens(words), question->member);
    double score = score_of(question, ry_json_member(object, question->member));

    if (!(score >= 0 && score <= 1))
        return rule(RY_ERROR, 0,
                    question->wants_score ? "the judge gave no score from 0 to 1"
                                          : "the judge gave no clear verdict",
                    reply_in(words).size ? reply_in(words) : words, secret);
    struct ry_arena arena = {0};
    enum ry_status status = score == 1 ? RY_CORRECT : score == 0 ? RY_INCORRECT : RY_PARTIAL;
    struct ry_ruling ruling = rule(status, fabs(score), "the judge decided",
                                   string_of(ry_json_member(object, "reason"), &arena), secret);

    ry_arena_free(&arena);
    return ruling;
}

/* We set no limit on the reply, and no server's own is this low: the question filled the context.
 */
static bool was_crowded_out(struct ry_json_value usage)
{
    return number_of(ry_json_member(usage, "completion_tokens")) < CROWDED_REPLY_TOKENS &&
           number_of(ry_json_member(usage, "prompt_tokens")) >= CROWDING_TOKENS;
}

static struct ry_ruling read_reply(const struct ry_question *question, struct ry_str body,
                                   const char *secret, struct ry_arena *arena)
{
    struct ry_json_value reply = ry_json_whole_object(body);
    struct ry_json_value choice = NOTHING;

    ry_json_first(ry_json_member(reply, "choices").text, &choice);
    struct ry_json_value message = ry_json_member(choice, "message");
    struct ry_str ending = string_of(ry_json_member(choice, "finish_reason"), arena);
    struct ry_str words = string_of(ry_json_member(message, "content"), arena);

    if (ry_str_is(ending, "content_filter") ||
        string_of(ry_json_member(message, "refusal"), arena).size)
        return RY_RULING_FILTERED;
    if (message.type != RY_JSON_OBJECT)
        return rule(RY_ERROR, 0, "the judge's reply is no chat completion", RY_STR(""), NULL);
    if (ry_str_is(ending, "length") && was_crowded_out(ry_json_member(reply, "usage")))
        return RY_RULING_TOO_LONG;
    if (ry_str_is(ending, "length") || ry_str_is(ending, "abort") || ry_str_is(ending, "error"))
        return rule(RY_ERROR, 0, "the judge's reply was cut short", ending, NULL);
    return ry_ruling_of_words(question, words, secret);
}

struct ry_ruling ry_ruling_of_reply(const struct ry_question *question, struct ry_str body,
                                    const char *secret)
{
    struct ry_arena arena = {0};
    struct ry_ruling ruling = read_reply(question, body, secret, &arena);

    ry_arena_free(&arena);
    return ruling;
}
