#include "reward-verifier/scorers/math/extract/prose.h"

#include "reward-verifier/scorers/math/lex/units.h"
#include "reward-verifier/scorers/math/lex/vocabulary.h"
#include "reward-verifier/scorers/math/lex/words.h"
#include "reward-verifier/scorers/math/tree/node.h"

/* A doubt that comes later than this after the value is about something else: "5 boys did not go".
 */
enum { WORDS_IN_REACH = 2 };

RY_INLINE struct ry_piece peek(struct ry_mentions *mentions)
{
    if (!mentions->has_next)
        mentions->next = ry_next_piece(&mentions->pieces);
    mentions->has_next = true;
    return mentions->next;
}

static struct ry_piece take(struct ry_mentions *mentions)
{
    struct ry_piece piece = peek(mentions);

    mentions->has_next = false;
    return piece;
}

static struct ry_piece peek_second(struct ry_mentions *mentions)
{
    peek(mentions);
    struct ry_pieces ahead = mentions->pieces;

    return ry_next_piece(&ahead);
}

static enum ry_token_kind token_kind(struct ry_piece piece)
{
    return piece.word ? (enum ry_token_kind)piece.word->kind : RY_TOKEN_WORD;
}

static bool is_operand(struct ry_piece piece)
{
    return piece.kind == RY_PIECE_OPERAND || piece.kind == RY_PIECE_FORMULA;
}

static bool is_constant_name(struct ry_piece piece)
{
    return token_kind(piece) == RY_TOKEN_LETTER || token_kind(piece) == RY_TOKEN_INFINITY;
}

/* Not Max the person, nor the floor of a house. */
static bool is_function_name(struct ry_piece piece)
{
    return token_kind(piece) == RY_TOKEN_FUNCTION && ry_is_lower(piece.text.data[0]) &&
           piece.word->detail <= RY_FUNCTION_LOG;
}

/* Beside an operator, "xy" is mathematics too. */
static bool can_be_operand(struct ry_piece piece)
{
    return is_operand(piece) || piece.kind == RY_PIECE_LETTER || is_constant_name(piece) ||
           token_kind(piece) == RY_TOKEN_FUNCTION || token_kind(piece) == RY_TOKEN_ROOT ||
           (piece.kind == RY_PIECE_WORD && piece.text.size == 2 &&
            ry_is_letter(piece.text.data[0]) && !ry_str_is(piece.text, "is"));
}

static bool is_option_letter(struct ry_piece piece)
{
    return piece.kind == RY_PIECE_LETTER && piece.text.data[0] >= 'A' && piece.text.data[0] <= 'H';
}

static bool names_option(struct ry_mentions *mentions, struct ry_piece piece,
                         struct ry_str word_before)
{
    struct ry_piece next = peek(mentions);
    bool stands_alone =
        next.kind == RY_PIECE_END || next.follows_punctuation || ry_str_is(next.text, "since");

    return is_option_letter(piece) &&
           (ry_str_equal_nocase(word_before, RY_STR("option")) ||
            ry_str_equal_nocase(word_before, RY_STR("choice")) ||
            (stands_alone && (mentions->word_count == 0 || ry_str_is(word_before, "is"))));
}

static bool starts_value(struct ry_mentions *mentions, struct ry_piece piece,
                         struct ry_str word_before)
{
    if (is_operand(piece))
        return true;
    struct ry_piece next = peek(mentions);

    if (names_option(mentions, piece, word_before))
        return true;
    if (next.follows_punctuation || next.kind == RY_PIECE_WORD || next.kind == RY_PIECE_END)
        return is_constant_name(piece) && mentions->word_count == 0;
    if (next.kind == RY_PIECE_OPERATOR)
        return can_be_operand(piece);
    enum ry_token_kind kind = token_kind(piece);

    if (piece.kind == RY_PIECE_OPERATOR)
        return ry_str_is(piece.text, "±") || ry_str_is(piece.text, "\\pm");
    return kind == RY_TOKEN_MINUS || kind == RY_TOKEN_ROOT || is_function_name(piece);
}

static bool is_known_unit(struct ry_piece piece)
{
    size_t end = 0;

    while (end < piece.text.size && !ry_is_one_of(piece.text.data[end], "/^\xC2"))
        end++;
    return piece.kind != RY_PIECE_END && !piece.follows_punctuation &&
           ry_unit_find(ry_str_slice(piece.text, 0, end));
}

static bool continues_as_unit(struct ry_mentions *mentions, struct ry_piece piece,
                              bool follows_unit)
{
    enum ry_token_kind kind = token_kind(piece);
    const struct ry_lexicon_row *unit = ry_unit_find(piece.text);

    if (kind == RY_TOKEN_SCALE || kind == RY_TOKEN_PERCENT || kind == RY_TOKEN_DEGREE ||
        kind == RY_TOKEN_LETTER || ry_str_is(piece.text, "%"))
        return true;
    /* "万元", "亿人". */
    if (ry_str_has_at(piece.text, 0, "万") || ry_str_has_at(piece.text, 0, "亿"))
        return true;
    if (unit && (unit->kind == RY_UNIT_PER || unit->kind == RY_UNIT_POWER))
        return is_known_unit(peek_second(mentions));
    if (unit && unit->kind == RY_UNIT_POWER_AFTER)
        return follows_unit;
    if (ry_str_is(piece.text, "in"))
        return peek_second(mentions).kind == RY_PIECE_END;
    return is_known_unit(piece);
}

/* The working in "14 pizzas (6 + 8)". */
static bool is_aside(struct ry_piece piece)
{
    return ry_str_at(piece.text, 0) == '(' && ry_is_digit(ry_str_at(piece.text, 1));
}

/* Whether the next piece still belongs to the value that ends in `last`. */
static bool continues_value(struct ry_mentions *mentions, struct ry_piece last)
{
    struct ry_piece next = peek(mentions);

    if (next.kind == RY_PIECE_END || next.follows_punctuation || last.is_attribute)
        return false;
    if (last.kind == RY_PIECE_OPERATOR)
        return true;
    if (next.kind == RY_PIECE_OPERATOR || token_kind(next) == RY_TOKEN_MOD) {
        struct ry_piece second = peek_second(mentions);

        return !second.follows_punctuation &&
               (can_be_operand(second) || second.kind == RY_PIECE_OPERATOR);
    }
    if (next.kind == RY_PIECE_LETTER)
        return !ry_is_one_of(next.text.data[0], "aAI");
    if (is_operand(next))
        return !next.is_attribute && !is_aside(next);
    return token_kind(next) == RY_TOKEN_FUNCTION
               ? can_be_operand(peek_second(mentions)) || is_known_unit(next)
               : continues_as_unit(mentions, next, ry_unit_find(last.text));
}

static void pass_word(struct ry_mentions *mentions, struct ry_piece piece)
{
    if (piece.kind == RY_PIECE_LETTER) {
        mentions->letter_count++;
        return;
    }
    if (piece.kind != RY_PIECE_WORD)
        return;
    enum ry_word_class class = ry_word_class(piece.text, NULL);
    bool is_in_reach = !mentions->value_count || mentions->words_since_value < WORDS_IN_REACH;

    mentions->is_hedged |= (class == RY_WORD_DOUBT && is_in_reach) ||
                           ry_chinese_has_doubt(piece.text) || ry_str_is(piece.text, "wrong") ||
                           ry_str_is(piece.text, "incorrect") ||
                           (class == RY_WORD_ARITHMETIC && mentions->value_count && is_in_reach);
    mentions->has_remark |= class == RY_WORD_REMARK || class == RY_WORD_METHOD;
    mentions->words_since_value++;
    mentions->word_count += token_kind(piece) != RY_TOKEN_SEPARATOR;
}

/* Whether the words before a value make it a bound or an operand: "at least 5", "a multiple of 3".
 */
static bool is_qualified_by(struct ry_str second_last, struct ry_str last)
{
    bool is_link = ry_str_is(last, "of") || ry_str_is(last, "by") || ry_str_is(last, "from");
    enum ry_word_class class = ry_word_class(is_link ? second_last : last, NULL);

    return class == RY_WORD_ARITHMETIC || class == (is_link ? RY_WORD_RELATIVE : RY_WORD_BOUND) ||
           (ry_str_is(second_last, "up") && ry_str_is(last, "to"));
}

bool ry_next_mention(struct ry_mentions *mentions, struct ry_mention *mention)
{
    struct ry_str second_last = RY_STR("");
    struct ry_piece piece = take(mentions);

    mention->word_before = RY_STR("");
    for (; piece.kind != RY_PIECE_END && !starts_value(mentions, piece, mention->word_before);
         piece = take(mentions)) {
        pass_word(mentions, piece);
        second_last = mention->word_before;
        mention->word_before = piece.text;
    }
    if (piece.kind == RY_PIECE_END)
        return false;
    mention->text = piece.text;
    mention->is_bold = piece.is_bold;
    while (continues_value(mentions, piece))
        piece = take(mentions);
    mention->text.size = (size_t)(piece.text.data - mention->text.data) + piece.text.size;
    mention->is_incidental = piece.is_attribute ||
                             ry_word_class(peek(mentions).text, NULL) == RY_WORD_PRECISION ||
                             (ry_word_class(mention->word_before, NULL) == RY_WORD_REFERENCE &&
                              mention->text.size <= strlen("(10)"));
    mentions->is_hedged |= is_qualified_by(second_last, mention->word_before);
    mentions->value_count++;
    mentions->words_since_value = 0;
    return true;
}

void ry_read_prose(struct ry_str text, struct ry_prose *prose)
{
    struct ry_mentions mentions = {.pieces.text = text};
    struct ry_mention mention;

    *prose = (struct ry_prose){0};
    while (ry_next_mention(&mentions, &mention)) {
        if (!prose->value_count) {
            prose->first = mention.text;
            prose->is_first_incidental = mention.is_incidental;
        }
        if (!prose->value_count || !ry_str_equal(prose->first, mention.text))
            prose->value_count = ry_min(prose->value_count + 1, 2);
    }
    prose->word_count = mentions.word_count;
    prose->is_all_math = !mentions.word_count && (prose->value_count || mentions.letter_count);
    prose->is_hedged = mentions.is_hedged;
    prose->has_remark = mentions.has_remark;
}
