/* Answers in a marked place: an <answer> block, a JSON field, or the last line. */
#include "common/json/json_scan.h"
#include "reward-verifier/scorers/math/extract/commitments.h"
#include "reward-verifier/scorers/math/extract/prose.h"
#include "reward-verifier/scorers/math/extract/stance.h"

enum { WORD_SIZE = sizeof "answer" - 1, LONGEST_PROSE = 2048, LONGEST_LAST_LINE = 256 };

/* The place itself is the commitment, so whatever it holds is the answer. */
static struct ry_extraction commit(enum ry_source source, struct ry_str content,
                                   struct ry_arena *arena)
{
    struct ry_str text = ry_str_trim(content);
    struct ry_extraction found = {.source = source, .text = text, .stated = text};

    if (text.size > LONGEST_PROSE || ry_str_is_digits(text))
        return found;
    struct ry_commitment inner =
        ry_read_statement(&(struct ry_statement){.text = text, .context = text}, arena);

    if (inner.firmness != RY_FIRM_COMMITMENT)
        return found;
    if (inner.after.size && ry_read_sequel(inner.after, inner.answer.text, false).kind)
        return found;
    found.text = inner.answer.text;
    return found;
}

static struct ry_commitment in_place(struct ry_extraction answer, struct ry_str text, size_t start,
                                     size_t end)
{
    return (struct ry_commitment){.answer = answer,
                                  .firmness = RY_FIRM_COMMITMENT,
                                  .start = start,
                                  .before = ry_str_slice(text, 0, start),
                                  .after = ry_str_from(text, end)};
}

static struct ry_commitment unfinished(enum ry_source source, const char *problem)
{
    return (struct ry_commitment){.answer = {.source = source, .problem = problem},
                                  .firmness = RY_FIRM_COMMITMENT};
}

bool ry_is_placeholder(struct ry_str content)
{
    static const char *const words[] = {"text",  "your", "final", "answer", "here", "result",
                                        "ldots", "dots", "cdots", "quad",   "qquad"};

    for (size_t at = 0; at < content.size && !ry_str_has_at(content, 0, "\\phantom{"); at++)
        if (ry_is_digit(content.data[at]))
            return false;
    if (ry_str_has_at(content, 0, "\\phantom{") && ry_str_find(content, 0, "}") == content.size - 1)
        return true;
    for (size_t at = 0; (at = ry_str_skip_any(content, at, " \t\n\\,;~.?_<>{}")) < content.size;) {
        struct ry_str word = ry_str_slice(content, at, ry_str_skip(content, at, ry_is_letter));
        bool is_known = false;

        for (size_t i = 0; word.size > 3 && !is_known && i < RY_COUNT(words); i++)
            is_known |= ry_str_equal_nocase(word, ry_str_of(words[i]));
        if (!is_known)
            return false;
        at += word.size;
    }

    /* A comparison's sign and an empty set are answers. */
    return !ry_str_is(content, "<") && !ry_str_is(content, ">") &&
           ry_str_find(content, 0, "\\{") == RY_NOT_FOUND && !ry_str_is(content, "{}");
}

struct ry_commitment ry_read_answer_block(struct ry_str text, size_t word, struct ry_arena *arena)
{
    size_t start = word + WORD_SIZE + 1;

    if (ry_str_at(text, word - 1) != '<' || ry_str_at(text, start - 1) != '>' ||
        ry_str_has_at(text, start, " tag"))
        return (struct ry_commitment){0};
    for (size_t end = start; (end = ry_str_find(text, end, "</")) != RY_NOT_FOUND; end++) {
        struct ry_str content = ry_str_trim(ry_str_slice(text, start, end));

        if (!ry_str_equal_nocase(ry_str_slice(text, end + 2, end + 2 + WORD_SIZE + 1),
                                 RY_STR("answer>")))
            continue;
        if (ry_is_placeholder(content))
            return (struct ry_commitment){0};
        return in_place(commit(RY_SOURCE_ANSWER_BLOCK, content, arena), text, word - 1,
                        end + strlen("</answer>"));
    }
    return unfinished(RY_SOURCE_ANSWER_BLOCK, "the last <answer> block is never closed");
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

struct ry_commitment ry_read_json_field(struct ry_str text, size_t word, struct ry_arena *arena)
{
    char quote = ry_str_at(text, word + WORD_SIZE);
    bool is_final =
        word >= 6 && ry_str_equal_nocase(ry_str_slice(text, word - 6, word - 1), RY_STR("final"));

    if ((quote != '"' && quote != '\'') || ry_str_at(text, word - (is_final ? 7 : 1)) != quote)
        return (struct ry_commitment){0};
    size_t colon = ry_str_skip(text, word + WORD_SIZE + 1, ry_is_space);

    if (ry_str_at(text, colon) != ':')
        return (struct ry_commitment){0};
    size_t start = ry_str_skip(text, colon + 1, ry_is_space);
    char opener = ry_str_at(text, start);
    struct ry_str rest = ry_str_from(text, start + (opener == '"' || opener == '\''));
    size_t size = opener == '"'    ? ry_scanner()->string_end(rest)
                  : opener == '\'' ? ry_str_find(rest, 0, "'")
                                   : end_of_bare_value(rest, 0);

    if (size == RY_NOT_FOUND)
        return unfinished(RY_SOURCE_JSON_FIELD, "the \"answer\" field is cut short");
    struct ry_str value = ry_str_slice(rest, 0, size);

    if (ry_str_is(value, "null") || !ry_str_trim(value).size)
        return unfinished(RY_SOURCE_JSON_FIELD, "the answer is empty");

    /* The object's other members say nothing of the answer. */
    size_t end = ry_str_skip_any(text, (size_t)(value.data - text.data) + size, "\"' \n");

    return in_place(commit(RY_SOURCE_JSON_FIELD, decode_loosely(value, arena), arena), text,
                    word - (is_final ? 7 : 1), ry_str_at(text, end) == '}' ? end : text.size);
}

struct ry_commitment ry_read_last_line(struct ry_str text)
{
    struct ry_prose prose;

    while (ry_is_space(ry_str_at(text, text.size - 1)))
        text.size--;
    struct ry_str tail = ry_str_from(text, text.size - ry_min(text.size, LONGEST_LAST_LINE));
    size_t start = ry_str_line_start(tail, tail.size);
    struct ry_str line = ry_str_trim(ry_str_from(tail, start));
    size_t mark = ry_str_has_at(line, 0, "####") ? 4 : ry_str_has_at(line, 0, "A:") ? 2 : 0;

    if (!mark || (start == 0 && tail.size < text.size) || ry_str_at(line, mark) == '#')
        return (struct ry_commitment){0};
    line = ry_str_trim(ry_str_from(line, mark));
    ry_read_prose(line, &prose);
    if (!prose.is_all_math || ry_str_find(line, 0, "box") != RY_NOT_FOUND)
        return (struct ry_commitment){0};
    return in_place((struct ry_extraction){.source = RY_SOURCE_LAST_LINE, .text = line}, text,
                    text.size - tail.size + start, text.size);
}
