/* Answers in a marked place: an <answer> block, a JSON field, or the last line. */
#include "common/rows/json_scan.h"
#include "reward-verifier/math/extract/commitments.h"
#include "reward-verifier/math/extract/prose.h"

enum { WORD_SIZE = sizeof "answer" - 1, LONGEST_PROSE = 2048, LONGEST_LAST_LINE = 256 };

/* The place itself is the commitment, so whatever it holds is the answer. */
static struct ry_extraction commit(enum ry_source source, struct ry_str content)
{
    struct ry_extraction found = {.source = source, .text = ry_str_trim(content)};
    struct ry_str value;

    if (!found.text.size)
        return (struct ry_extraction){.source = source, .problem = "the answer is empty"};
    if (found.text.size <= LONGEST_PROSE &&
        ry_read_statement(found.text, &value) == RY_FIRM_COMMITMENT)
        found.text = value;
    return found;
}

struct ry_extraction ry_read_answer_block(struct ry_str text, size_t word)
{
    size_t start = word + WORD_SIZE + 1;

    if (ry_str_at(text, word - 1) != '<' || ry_str_at(text, start - 1) != '>')
        return (struct ry_extraction){0};
    for (size_t end = start; (end = ry_str_find(text, end, "</")) != RY_NOT_FOUND; end++)
        if (ry_str_equal_nocase(ry_str_slice(text, end + 2, end + 2 + WORD_SIZE + 1),
                                RY_STR("answer>")))
            return commit(RY_SOURCE_ANSWER_BLOCK, ry_str_slice(text, start, end));
    return (struct ry_extraction){.source = RY_SOURCE_ANSWER_BLOCK,
                                  .problem = "the last <answer> block is never closed"};
}

/* Models put raw LaTeX in JSON strings, so \f and \t are the starts of \frac and \times. */
static struct ry_str decode_loosely(struct ry_str body, struct ry_arena *arena)
{
    char *decoded = ry_arena_alloc(arena, body.size);
    size_t size = 0;

    for (size_t at = 0; decoded && at < body.size;) {
        uint32_t code;
        size_t escape = ry_json_escape_at(body, at, &code);
        bool is_line_break = escape == 2 && code == '\n' && !ry_is_letter(ry_str_at(body, at + 2));

        if (escape > 2 || is_line_break || (escape && (code == '\\' || code == '"'))) {
            size += ry_utf8_encode(code, decoded + size);
            at += escape;
        } else {
            decoded[size++] = body.data[at++];
        }
    }
    return decoded ? (struct ry_str){decoded, size} : RY_STR("");
}

/* A number or list, up to the comma or brace that ends the member. RY_NOT_FOUND if nothing does. */
static size_t end_of_bare_value(struct ry_str text, size_t at)
{
    for (size_t depth = 0; at < text.size; at++) {
        char c = text.data[at];

        if (depth == 0 &&
            (c == '}' || c == '\n' || (c == ',' && !ry_is_digit(ry_str_at(text, at + 1)))))
            return at;
        depth += c == '[' || c == '{' || c == '(';
        depth -= depth && (c == ']' || c == '}' || c == ')');
    }
    return RY_NOT_FOUND;
}

struct ry_extraction ry_read_json_field(struct ry_str text, size_t word, struct ry_arena *arena)
{
    static const struct ry_extraction cut_short = {.source = RY_SOURCE_JSON_FIELD,
                                                   .problem = "the \"answer\" field is cut short"};
    char quote = ry_str_at(text, word + WORD_SIZE);
    bool is_final =
        word >= 6 && ry_str_equal_nocase(ry_str_slice(text, word - 6, word - 1), RY_STR("final"));

    if ((quote != '"' && quote != '\'') || ry_str_at(text, word - (is_final ? 7 : 1)) != quote)
        return (struct ry_extraction){0};
    size_t colon = ry_str_skip(text, word + WORD_SIZE + 1, ry_is_space);

    if (ry_str_at(text, colon) != ':')
        return (struct ry_extraction){0};
    size_t start = ry_str_skip(text, colon + 1, ry_is_space);
    char opener = ry_str_at(text, start);
    struct ry_str rest = ry_str_from(text, start + (opener == '"' || opener == '\''));
    size_t size = opener == '"'    ? ry_scanner()->string_end(rest)
                  : opener == '\'' ? ry_str_find(rest, 0, "'")
                                   : end_of_bare_value(rest, 0);

    if (size == RY_NOT_FOUND)
        return cut_short;
    struct ry_str value = ry_str_slice(rest, 0, size);

    return commit(RY_SOURCE_JSON_FIELD,
                  ry_str_is(value, "null") ? RY_STR("") : decode_loosely(value, arena));
}

struct ry_extraction ry_read_last_line(struct ry_str text)
{
    struct ry_prose prose;

    text = ry_str_trim(text);
    struct ry_str tail = ry_str_from(text, text.size - ry_min(text.size, LONGEST_LAST_LINE));
    size_t start = ry_str_line_start(tail, tail.size);
    struct ry_str line = ry_str_trim(ry_str_from(tail, start));
    size_t mark = ry_str_has_at(line, 0, "####") ? 4 : ry_str_has_at(line, 0, "A:") ? 2 : 0;

    if (!mark || (start == 0 && tail.size < text.size) || ry_str_at(line, mark) == '#')
        return (struct ry_extraction){0};
    line = ry_str_trim(ry_str_from(line, mark));
    ry_read_prose(line, &prose);
    if (!prose.is_all_math)
        return (struct ry_extraction){0};
    return (struct ry_extraction){.source = RY_SOURCE_LAST_LINE, .text = line};
}
