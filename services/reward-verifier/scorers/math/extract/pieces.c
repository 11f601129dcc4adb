#include "reward-verifier/scorers/math/extract/pieces.h"

#include "reward-verifier/scorers/math/lex/characters.h"
#include "reward-verifier/scorers/math/lex/vocabulary.h"
#include "reward-verifier/scorers/math/lex/words.h"

#include <unictype.h>

enum { LONGEST_FORMULA = 1024, LONGEST_BRACKETS = 256, DEEPEST_BRACKETS = 6 };

/* Whether a word of ordinary language stands outside all braces. */
static bool has_plain_word(struct ry_str text, size_t shortest)
{
    for (size_t at = 0, depth = 0; at < text.size;) {
        size_t end = ry_str_skip(text, at, ry_is_letter);
        struct ry_str run = ry_str_slice(text, at, end);

        if (run.size >= shortest && !depth && ry_str_at(text, at - 1) != '\\' &&
            !ry_vocabulary_find(run))
            return true;
        depth += text.data[at] == '{';
        depth -= depth && text.data[at] == '}';
        at = ry_max(end, at + 1);
    }
    return false;
}

size_t ry_formula_size(struct ry_str text, size_t at)
{
    char first = ry_str_at(text, at);
    char second = ry_str_at(text, at + 1);

    if ((first != '$' && !(first == '\\' && (second == '(' || second == '['))) ||
        (first == '$' && ry_str_at(text, at - 1) == '\\'))
        return 0;
    struct ry_str window = ry_str_slice(text, at, at + LONGEST_FORMULA);

    if (first == '\\' || second == '$') {
        size_t end = ry_str_find(window, 2, first == '$' ? "$$" : second == '(' ? "\\)" : "\\]");

        return end == RY_NOT_FOUND ? 0 : end + 2;
    }
    size_t end = 1;

    while (end < window.size && window.data[end] != '\n' &&
           (window.data[end] != '$' || window.data[end - 1] == '\\'))
        end++;
    if (ry_str_at(window, end) != '$')
        return 0;
    /* In "$5 and $6" the second sign opens a price too. */
    bool is_price =
        ry_is_digit(second) && (ry_is_one_of(ry_str_at(window, end + 1), "0123456789<") ||
                                has_plain_word(ry_str_slice(window, 1, end), 4));

    return is_price ? 0 : end + 1;
}

static uint32_t character_at(struct ry_str text, size_t at, size_t *size)
{
    uint32_t code = (unsigned char)text.data[at];

    *size = code < 0x80 ? 1 : ry_utf8_decode(text, at, &code);
    return code;
}

/* Quotes, bullets, dashes, check marks and emoji, and the punctuation of Chinese. */
static bool is_wide_punctuation(uint32_t code)
{
    return code == 0x2014 || code == 0x201C || code == 0x201D || code == 0x2022 || code == 0x2192 ||
           code == 0x21D2 || (code >= 0x2600 && code <= 0x27BF) ||
           (code >= 0x3001 && code <= 0x3011) || code == 0xFF0C || code == 0xFF1A ||
           code == 0xFF1B || code == 0xFF01 || code == 0xFF1F || code == 0xFE0F || code >= 0x1F000;
}

/* The size of the brackets at `at` and their content, if that is all mathematics; else 0. */
static size_t bracketed_math_size(struct ry_str text, size_t at)
{
    struct ry_str window = ry_str_slice(text, at, at + LONGEST_BRACKETS);

    for (size_t end = 0, depth = 0;
         end < window.size && window.data[end] != '\n' && depth <= DEEPEST_BRACKETS; end++) {
        depth += ry_is_one_of(window.data[end], "([");
        if (ry_is_one_of(window.data[end], ")]") && --depth == 0)
            return has_plain_word(ry_str_slice(window, 0, end), 3) ? 0 : end + 1;
    }
    return 0;
}

/* Models trained on GSM8K write its notes too: $<<10*2=20>>20. */
static size_t calculator_note_size(struct ry_str text, size_t at)
{
    size_t end = ry_str_has_at(text, at, "<<")
                     ? ry_str_find(ry_str_slice(text, at, at + LONGEST_BRACKETS), 0, ">>")
                     : RY_NOT_FOUND;

    return end == RY_NOT_FOUND ? 0 : end + 2;
}

static bool is_power_sign(struct ry_str text, size_t at)
{
    char before = ry_str_at(text, at - 1);
    char after = ry_str_at(text, at + 2);

    return (ry_is_alnum(before) || before == ')') && (ry_is_digit(after) || after == '(');
}

static void skip_between_pieces(struct ry_pieces *pieces, struct ry_piece *piece)
{
    struct ry_str text = pieces->text;

    while ((pieces->at = ry_str_skip_any(text, pieces->at, " ")) < text.size &&
           !ry_is_alnum(text.data[pieces->at])) {
        size_t size;
        uint32_t code = character_at(text, pieces->at, &size);
        char c = text.data[pieces->at];
        char next = ry_str_at(text, pieces->at + 1);

        if (calculator_note_size(text, pieces->at)) {
            size = calculator_note_size(text, pieces->at);
            piece->follows_punctuation = true;
        } else if (c == '*' && next == '*') {
            pieces->in_bold = !pieces->in_bold;
            size = 2;
        } else if (c == '\n' || ry_is_one_of(c, ",;:!?#|)]}") || is_wide_punctuation(code) ||
                   (c == '.' && !ry_is_digit(next)) ||
                   (ry_is_one_of(c, "([") && !bracketed_math_size(text, pieces->at))) {
            piece->follows_punctuation = true;
        } else if (c == '\\' && ry_is_one_of(next, "()[]") && !ry_formula_size(text, pieces->at)) {
            size = 2;
        } else if (!ry_is_blank_character(code) && !ry_is_one_of(c, "\"'`_") &&
                   !(c == '*' && !ry_is_space(next)) &&
                   !(c == '$' && !ry_is_digit(next) && next != '.' &&
                     !ry_formula_size(text, pieces->at))) {
            return;
        }
        pieces->at += size;
    }
}

static bool ends_chunk(struct ry_str text, size_t start, size_t at, uint32_t code)
{
    char c = text.data[at];
    char next = ry_str_at(text, at + 1);

    if (ry_is_blank_character(code) || ry_is_chinese(code) || is_wide_punctuation(code) ||
        ry_is_one_of(c, "\"`?;)]}"))
        return true;
    if (c == '*')
        return next == '*' ? !is_power_sign(text, at)
                           : at > start && (!next || ry_is_one_of(next, " .,\n"));
    if (c == ',' || c == ':' || c == '.')
        return !ry_is_digit(next) && !(c == ',' && next == '\\') &&
               !(c == '.' && (next == '\\' || ry_to_lower(next) == 'm'));
    if (c == '(' || c == '[')
        return !bracketed_math_size(text, at);
    if (c == '-' && ry_is_digit(ry_str_at(text, at - 1)))
        return ry_str_skip(text, at + 1, ry_is_letter) > at + 3;
    if (c == '\\')
        return ry_is_one_of(next, "()[]");
    return c == '$' && at > start && (ry_formula_size(text, at) || !ry_is_digit(next));
}

static size_t end_of_braces(struct ry_str text, size_t at)
{
    size_t limit = ry_min(text.size, at + LONGEST_FORMULA);

    for (size_t end = at, depth = 0; end < limit; end++) {
        depth += text.data[end] == '{';
        if (text.data[end] == '}' && --depth == 0)
            return end + 1;
    }
    return limit;
}

static size_t end_of_chunk(struct ry_str text, size_t start)
{
    size_t at = start;

    while (at < text.size) {
        size_t size;

        if (ry_is_alnum(text.data[at])) {
            at++;
            continue;
        }
        uint32_t code = character_at(text, at, &size);

        if (ends_chunk(text, start, at, code))
            break;
        if (code == '{')
            size = end_of_braces(text, at) - at;
        else if (code == '(' || code == '[')
            size = bracketed_math_size(text, at);
        else if (code == '\\' || ry_str_has_at(text, at, "**"))
            size = 2;
        at += size;
    }
    return ry_min(ry_max(at, start + 1), text.size);
}

static bool is_operator(const struct ry_lexicon_row *row)
{
    return row->kind >= RY_TOKEN_PLUS && row->kind <= RY_TOKEN_SET_OPERATOR;
}

static enum ry_piece_kind classify(struct ry_str chunk)
{
    size_t letters = ry_str_skip(chunk, 0, ry_is_letter);

    if (letters == chunk.size)
        return letters == 1 ? RY_PIECE_LETTER : RY_PIECE_WORD;
    const struct ry_lexicon_row *row = ry_vocabulary_find(chunk);

    if (row && is_operator(row))
        return RY_PIECE_OPERATOR;
    bool has_sign = row != NULL;
    bool has_letter = false;

    for (size_t at = 0, size; at < chunk.size; at += size) {
        uint32_t code = character_at(chunk, at, &size);

        if (ry_is_digit(chunk.data[at]) || code == '\\' || (code >= 0xBC && code <= 0xBE) ||
            (code >= 0x370 && code <= 0x3FF) || code == 0x221E ||
            (code > 0x7F && uc_decimal_value(code) >= 0))
            return RY_PIECE_OPERAND;
        has_sign |=
            ry_is_one_of(chunk.data[at], "+-*/^=<>([{") || (code >= 0x2200 && code <= 0x22FF);
        has_letter |= ry_is_letter(chunk.data[at]);
    }
    return has_sign && has_letter && !has_plain_word(chunk, 3) ? RY_PIECE_OPERAND : RY_PIECE_WORD;
}

static size_t end_of_chinese(struct ry_str text, size_t at)
{
    size_t size;

    while (at < text.size && ry_is_chinese(character_at(text, at, &size)))
        at += size;
    return at;
}

struct ry_piece ry_next_piece(struct ry_pieces *pieces)
{
    struct ry_piece piece = {.kind = RY_PIECE_END, .text = RY_STR("")};
    struct ry_str text = pieces->text;

    skip_between_pieces(pieces, &piece);
    size_t start = pieces->at;

    if (start >= text.size)
        return piece;
    size_t end = start + ry_formula_size(text, start);

    if (end > start) {
        piece.kind = RY_PIECE_FORMULA;
    } else if ((end = end_of_chinese(text, start)) > start) {
        piece.kind = RY_PIECE_WORD;
    } else {
        end = end_of_chunk(text, start);
        piece.kind = classify(ry_str_slice(text, start, end));
    }
    piece.text = ry_str_slice(text, start, end);
    piece.word = piece.kind == RY_PIECE_WORD ? ry_vocabulary_find(piece.text) : NULL;
    piece.is_bold = pieces->in_bold;
    piece.is_attribute = piece.kind == RY_PIECE_OPERAND && ry_str_at(text, end) == '-';
    pieces->at = end + piece.is_attribute;
    return piece;
}
