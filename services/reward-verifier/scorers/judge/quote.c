#include "reward-verifier/scorers/judge/quote.h"

enum { LONGEST_TOKEN = 64 };

/* A closing tag however it is spaced, or <WORD>. "0 < x" and "a<b" stay as they are. */
static bool opens_tag(struct ry_str text, size_t at)
{
    size_t end = at + 1;

    if (ry_str_at(text, ry_str_skip(text, end, ry_is_space)) == '/')
        return true;
    while (end < ry_min(text.size, at + LONGEST_TOKEN) && text.data[end] != '>' &&
           !ry_is_space(text.data[end]))
        end++;
    return end > at + 1 && ry_str_at(text, end) == '>';
}

/* Mistral, GLM, EXAONE and MiniMax mark turns with square brackets. */
static bool opens_bracket_token(struct ry_str text, size_t at)
{
    static const char *const starts[] = {
        "INST]",    "SYSTEM_PROMPT]",
        "TOOL_",    "AVAILABLE_TOOLS]",
        "THINK]",   "ARGS]",
        "CALL_ID]", "IMG",
        "BOS]",     "EOS]",
        "MASK]",    "gMASK]",
        "sMASK]",   "e~[",
    };
    size_t name = at + 1 + (ry_str_at(text, at + 1) == '/');

    for (size_t i = 0; i < RY_COUNT(starts); i++)
        if (ry_str_has_at(text, name, starts[i]))
            return true;
    return ry_str_at(text, name) == '|' &&
           ry_str_find(ry_str_slice(text, name + 1, name + LONGEST_TOKEN), 0, "|]") != RY_NOT_FOUND;
}

static const char *entity_for(struct ry_str text, size_t at)
{
    switch (text.data[at]) {
    case '<':
        return opens_tag(text, at) ? "&lt;" : NULL;
    case '[':
        return opens_bracket_token(text, at) ? "&#91;" : NULL;
    case ']':
        return ry_str_has_at(text, at, "]~b]") || ry_str_has_at(text, at, "]~!b[") ? "&#93;" : NULL;
    default:
        return NULL;
    }
}

void ry_quote(struct ry_buffer *out, struct ry_str tag, struct ry_str text)
{
    size_t copied = 0;

    ry_buffer_format(out, "<%.*s>\n", RY_STR_ARG(tag));
    for (size_t at = 0; at < text.size; at++) {
        const char *entity = entity_for(text, at);

        if (entity) {
            ry_buffer_append(out, ry_str_slice(text, copied, at));
            ry_buffer_append(out, ry_str_of(entity));
            copied = at + 1;
        }
    }
    ry_buffer_append(out, ry_str_from(text, copied));
    ry_buffer_format(out, "\n</%.*s>", RY_STR_ARG(tag));
}
