#include "common/http/refusal.h"

enum { LONGEST_QUOTE = 300, QUOTED_END = 100, SEARCHED_BYTES = 2048 };

bool ry_refusal_mentions(struct ry_str text, const char *const *phrases)
{
    char folded[SEARCHED_BYTES];

    text = ry_str_slice(text, 0, sizeof folded);
    for (size_t i = 0; i < text.size; i++)
        folded[i] = (char)(text.data[i] == '_' ? ' ' : ry_to_lower(text.data[i]));
    for (; *phrases; phrases++)
        if (ry_str_find((struct ry_str){folded, text.size}, 0, *phrases) != RY_NOT_FOUND)
            return true;
    return false;
}

enum ry_call_outcome ry_refusal_outcome(unsigned status, struct ry_str message)
{
    static const char *const overflow[] = {
        "context length",    "model length",           "available context",
        "exceed context",    "context window",         "prompt is too long",
        "input is too long", "maximum allowed length", NULL};
    static const char *const template[] = {"jinja exception", NULL};
    static const char *const model[] = {"model", NULL};

    if (status == 429 || status == 503)
        return RY_OVERLOADED;
    if (status == 401 || status == 403 || (status == 404 && ry_refusal_mentions(message, model)))
        return RY_BARRED;
    if (status == 404 || status == 405 || status == 501)
        return RY_ROUTE_ABSENT;
    if (status == 413 || ry_refusal_mentions(message, overflow))
        return RY_OVERFLOWED;
    if (status == 500 && ry_refusal_mentions(message, template))
        return RY_REJECTED;
    if (status >= 300 && status < 400)
        return RY_BARRED; /* A redirect would take the key along. */
    return status >= 400 && status < 500 && status != 408 && status != 409 && status != 499
               ? RY_REJECTED
               : RY_BROKEN;
}

/* A long message keeps its end too, where llama.cpp puts a template's own complaint. */
static void append_quote(struct ry_buffer *out, struct ry_str text)
{
    if (text.size > LONGEST_QUOTE) {
        ry_buffer_append_printable(out, ry_str_clip(text, LONGEST_QUOTE - QUOTED_END));
        ry_buffer_append(out, RY_STR(" ... "));
        text = ry_str_from(text, ry_str_clip(text, text.size - QUOTED_END).size);
    }
    ry_buffer_append_printable(out, text);
}

void ry_refusal_quote(struct ry_error *problem, const char *opening, unsigned status,
                      struct ry_json_value message)
{
    struct ry_arena arena = {0};
    struct ry_buffer printable = {0};
    struct ry_str text = message.text;

    if (message.type == RY_JSON_STRING)
        ry_json_decode(ry_scanner(), message, &arena, &text);
    append_quote(&printable, ry_str_trim(text));
    ry_fail(problem, "%s %u%s%.*s", opening, status, printable.size ? ": " : "",
            RY_STR_ARG(ry_buffer_text(&printable)));
    ry_buffer_free(&printable);
    ry_arena_free(&arena);
}

enum ry_call_outcome ry_reply_classify(unsigned status, struct ry_str body,
                                       struct ry_error *problem)
{
    struct ry_json_cursor cursor = ry_json_cursor(body);
    struct ry_json_value whole;
    struct ry_json_value message = {RY_JSON_NULL, body};

    if (ry_json_read_value(&cursor, &whole)) {
        struct ry_json_value error = ry_json_member(whole, "error");
        struct ry_json_value places[] = {ry_json_member(whole, "detail"),
                                         ry_json_member(whole, "message"), error,
                                         ry_json_member(error, "message")};

        for (size_t i = 0; i < RY_COUNT(places); i++)
            if (places[i].type == RY_JSON_STRING)
                message = places[i];
    }
    ry_refusal_quote(problem, "it answered", status, message);
    return ry_refusal_outcome(status, body);
}
