#include "reward-verifier/math/lex/characters.h"
#include "reward-verifier/math/lex/lexer.h"
#include "reward-verifier/math/lex/vocabulary.h"
#include "reward-verifier/math/lex/words.h"
#include "reward-verifier/math/tree/node.h"

void ry_lexer_emit(struct ry_lexer *lexer, enum ry_token_kind kind, int detail, struct ry_str text)
{
    struct ry_token *tokens =
        ry_arena_grow(lexer->arena, lexer->tokens, lexer->count, sizeof *tokens);

    if (!tokens)
        return;
    tokens[lexer->count++] = (struct ry_token){
        .kind = kind,
        .detail = kind == RY_TOKEN_BAR ? (int)lexer->bar_side : detail,
        .text = text,
        .is_spaced = lexer->is_spaced,
        .is_set_apart = lexer->is_set_apart,
        .is_upright = lexer->font == RY_FONT_UPRIGHT || lexer->font == RY_FONT_TEXT,
    };
    lexer->tokens = tokens;
    lexer->is_spaced = lexer->is_set_apart = false;
    lexer->bar_side = RY_BAR_EITHER;
    if (kind == RY_TOKEN_OPEN)
        lexer->open_brackets++;
    else if (kind == RY_TOKEN_CLOSE && lexer->open_brackets)
        lexer->open_brackets--;
}

void ry_lexer_emit_row(struct ry_lexer *lexer, const struct ry_lexicon_row *row)
{
    ry_lexer_emit(lexer, (enum ry_token_kind)row->kind, row->detail, ry_lexicon_canonical(row));
}

const struct ry_token *ry_lexer_before(const struct ry_lexer *lexer, size_t distance)
{
    static const struct ry_token nothing = {.kind = RY_TOKEN_END};

    return distance <= lexer->count ? &lexer->tokens[lexer->count - distance] : &nothing;
}

/* Whether "y =" or "$y_{2} =" comes next. */
static bool starts_equation(struct ry_str text, size_t at)
{
    at = ry_str_skip_any(text, at, "$");
    return ry_is_letter(ry_str_at(text, at)) &&
           ry_str_at(text, ry_str_skip_any(text, at + 1, "_{}0123456789 ")) == '=';
}

static char next_visible(struct ry_lexer *lexer)
{
    size_t at = ry_str_skip(lexer->text, lexer->at, ry_is_space);

    lexer->is_spaced |= at > lexer->at;
    if (memchr(lexer->text.data + lexer->at, '\n', at - lexer->at))
        lexer->is_set_apart |= starts_equation(lexer->text, at);
    lexer->at = at;
    return ry_str_at(lexer->text, at);
}

static void open_brace(struct ry_lexer *lexer, enum ry_font font, bool is_group)
{
    lexer->at++;
    if (lexer->open_braces == lexer->brace_capacity) {
        struct ry_open_brace *braces =
            ry_arena_grow(lexer->arena, lexer->braces, lexer->brace_capacity, sizeof *braces);

        if (!braces)
            return;
        lexer->braces = braces;
        lexer->brace_capacity++;
    }
    lexer->braces[lexer->open_braces++] =
        (struct ry_open_brace){lexer->font, is_group, lexer->count};
    lexer->open_groups += is_group;
    if (is_group)
        ry_lexer_emit(lexer, RY_TOKEN_GROUP_OPEN, 0, RY_STR("{"));
    if (font != RY_FONT_SAME)
        lexer->font = font;
}

void ry_lex_closing_brace(struct ry_lexer *lexer)
{
    lexer->at++;
    if (lexer->open_braces == 0) {
        ry_lexer_emit(lexer, RY_TOKEN_UNKNOWN, 0, RY_STR("}"));
        return;
    }
    struct ry_open_brace brace = lexer->braces[--lexer->open_braces];

    lexer->font = brace.outer_font;
    if (!brace.is_group)
        return;
    lexer->open_groups--;
    /* Equation editors write {\log}_2 and {\sin}^2. */
    if (lexer->count == brace.token + 2 && ry_lexer_before(lexer, 1)->kind == RY_TOKEN_FUNCTION) {
        lexer->tokens[brace.token] = lexer->tokens[--lexer->count];
        return;
    }
    ry_lexer_emit(lexer, RY_TOKEN_GROUP_CLOSE, 0, RY_STR("}"));
    if (!lexer->arena->failed) {
        lexer->tokens[brace.token].partner = (uint32_t)(lexer->count - 1);
        lexer->tokens[lexer->count - 1].partner = (uint32_t)brace.token;
    }
}

/* The raw text between `opener` and `closer`, if that comes next. */
static struct ry_str take_argument(struct ry_lexer *lexer, char opener, char closer)
{
    if (next_visible(lexer) != opener)
        return RY_STR("");
    size_t start = ++lexer->at;

    for (size_t depth = 1; lexer->at < lexer->text.size; lexer->at++) {
        depth += lexer->text.data[lexer->at] == opener;
        if (lexer->text.data[lexer->at] == closer && --depth == 0)
            return ry_str_slice(lexer->text, start, lexer->at++);
    }
    ry_lexer_emit(lexer, RY_TOKEN_UNKNOWN, 0, ry_str_from(lexer->text, start));
    return RY_STR("");
}

static void lex_font(struct ry_lexer *lexer, enum ry_font font)
{
    enum ry_token_kind before = ry_lexer_before(lexer, 1)->kind;
    bool is_argument = before == RY_TOKEN_POWER || before == RY_TOKEN_SUBSCRIPT ||
                       before == RY_TOKEN_FRACTION || before == RY_TOKEN_ROOT;
    char next = next_visible(lexer);

    if (next == '{') {
        open_brace(lexer, font, is_argument);
    } else if (font == RY_FONT_BLACKBOARD && ry_is_letter(next)) {
        enum ry_font outer = lexer->font;

        lexer->font = font;
        ry_lex_letters(lexer);
        lexer->font = outer;
    }
}

static void lex_environment(struct ry_lexer *lexer, enum ry_token_kind kind)
{
    struct ry_str name = ry_str_trim(take_argument(lexer, '{', '}'));
    const struct ry_lexicon_row *row = ry_environment_find(name);

    if (!row) {
        ry_lexer_emit(lexer, RY_TOKEN_UNKNOWN, 0, name);
        return;
    }
    if (row->kind == RY_ENVIRONMENT_LAYOUT && !lexer->open_brackets)
        return;
    if (kind == RY_TOKEN_BEGIN && ry_str_is(name, "array"))
        take_argument(lexer, '{', '}');
    if (kind == RY_TOKEN_BEGIN)
        lexer->open_tables++;
    else if (lexer->open_tables)
        lexer->open_tables--;
    ry_lexer_emit(lexer, kind, row->kind, kind == RY_TOKEN_BEGIN ? RY_STR("⟦") : RY_STR("⟧"));
}

/* Marks that only align a relation are dropped: `x &= 1 \\ &= 2` is `x = 1 = 2`. */
static void lex_relation(struct ry_lexer *lexer, const struct ry_lexicon_row *row)
{
    if (ry_lexer_before(lexer, 1)->kind == RY_TOKEN_AMPERSAND)
        lexer->count--;
    if (ry_lexer_before(lexer, 1)->kind == RY_TOKEN_ROW_BREAK)
        lexer->count--;
    if (ry_lexer_before(lexer, 1)->kind == RY_TOKEN_NEGATION &&
        (row->detail == RY_RELATION_EQUAL || row->detail == RY_RELATION_IN)) {
        lexer->count--;
        row = ry_vocabulary_find(row->detail == RY_RELATION_IN ? RY_STR("∉") : RY_STR("≠"));
    }
    ry_lexer_emit_row(lexer, row);
}

static void lex_size(struct ry_lexer *lexer, enum ry_bar_side side)
{
    char next = next_visible(lexer);

    lexer->bar_side = side;
    if (next == '.') {
        lexer->at++;
        if (side == RY_BAR_RIGHT && ry_lexer_before(lexer, 1)->kind == RY_TOKEN_FINISH)
            ry_lexer_emit(lexer, RY_TOKEN_CLOSE, RY_BRACKET_NONE, RY_STR(""));
    } else if (next == '<' || next == '>') {
        lexer->at++;
        ry_lexer_emit_row(lexer, ry_vocabulary_find(next == '<' ? RY_STR("⟨") : RY_STR("⟩")));
    }
}

static void lex_known(struct ry_lexer *lexer, const struct ry_lexicon_row *row)
{
    switch ((enum ry_token_kind)row->kind) {
    case RY_TOKEN_SPACE:
        lexer->is_spaced = true;
        lexer->is_set_apart |= row->detail;
        break;
    case RY_TOKEN_SIZE:
        lex_size(lexer, (enum ry_bar_side)row->detail);
        break;
    case RY_TOKEN_FONT:
        lex_font(lexer, (enum ry_font)row->detail);
        break;
    case RY_TOKEN_IGNORED:
        take_argument(lexer, '{', '}');
        if (row->detail == 2)
            lex_font(lexer, RY_FONT_SAME);
        break;
    case RY_TOKEN_BEGIN:
    case RY_TOKEN_FINISH:
        lex_environment(lexer, (enum ry_token_kind)row->kind);
        break;
    case RY_TOKEN_RELATION:
        lex_relation(lexer, row);
        break;
    case RY_TOKEN_ROW_BREAK:
        if (ry_str_at(lexer->text, lexer->at) == '[')
            take_argument(lexer, '[', ']');
        ry_lexer_emit_row(lexer, row);
        break;
    case RY_TOKEN_CLOSE:
        lexer->count -= ry_lexer_before(lexer, 1)->kind == RY_TOKEN_PERIOD;
        ry_lexer_emit_row(lexer, row);
        break;
    case RY_TOKEN_AMPERSAND:
        /* Outside a table, one that starts a row only aligns it. */
        if (lexer->open_tables ||
            (lexer->count && ry_lexer_before(lexer, 1)->kind != RY_TOKEN_ROW_BREAK))
            ry_lexer_emit_row(lexer, row);
        break;
    default:
        ry_lexer_emit_row(lexer, row);
    }
}

static void lex_spelling(struct ry_lexer *lexer, size_t size)
{
    struct ry_str spelling = ry_str_slice(lexer->text, lexer->at, lexer->at + size);
    const struct ry_lexicon_row *row = ry_vocabulary_find(spelling);

    lexer->at += spelling.size;
    if (row)
        lex_known(lexer, row);
    else
        ry_lexer_emit(lexer, RY_TOKEN_UNKNOWN, 0, spelling);
}

/* Outside a table, \\frac is \frac and no line break. */
static bool is_escaped_twice(const struct ry_lexer *lexer)
{
    size_t end = ry_str_skip(lexer->text, lexer->at + 2, ry_is_letter);

    return !lexer->open_tables && ry_str_at(lexer->text, lexer->at + 1) == '\\' &&
           end > lexer->at + 3 && ry_vocabulary_find(ry_str_slice(lexer->text, lexer->at + 1, end));
}

/* An unknown command may be a known one that lost the space before its variable: \cotx. */
static size_t command_size(struct ry_str command)
{
    bool lost_space = command.size > 3 && ry_is_one_of(command.data[command.size - 1], "xyzrt") &&
                      !ry_vocabulary_find(command) &&
                      ry_vocabulary_find(ry_str_slice(command, 0, command.size - 1));

    return ry_max(command.size - lost_space, 2);
}

static void lex_command(struct ry_lexer *lexer)
{
    size_t end = ry_str_skip(lexer->text, lexer->at + 1, ry_is_letter);
    char next = ry_str_at(lexer->text, lexer->at + 1);

    if (ry_is_space(next) || (signed char)next <= 0) {
        lexer->at++;
        lexer->is_spaced = true;
        return;
    }
    if (ry_is_one_of(next, "()[]"))
        lexer->in_dollars = next == '(' || next == '[';
    if (is_escaped_twice(lexer))
        lexer->at++;
    else
        lex_spelling(lexer, command_size(ry_str_slice(lexer->text, lexer->at, end)));
}

/* A dollar sign before a digit, with no other to close it, is money. */
static void lex_dollar(struct ry_lexer *lexer)
{
    size_t end = ry_str_skip_any(lexer->text, lexer->at, "$");

    if (!lexer->in_dollars && ry_is_digit(ry_str_at(lexer->text, end)) &&
        ry_str_find(lexer->text, end, "$") == RY_NOT_FOUND) {
        ry_lexer_emit_row(lexer, ry_vocabulary_find(RY_STR("\\$")));
    } else {
        lexer->in_dollars = !lexer->in_dollars;
        lexer->is_spaced = true;
    }
    lexer->at = end;
}

/* Between operands two stars are a power; anywhere else they are Markdown. */
static void lex_stars(struct ry_lexer *lexer)
{
    size_t end = ry_str_skip_any(lexer->text, lexer->at, "*");
    char before = ry_str_at(lexer->text, lexer->at - 1);
    char after = ry_str_at(lexer->text, end);
    bool is_tight = (ry_is_alnum(before) || before == ')') &&
                    (ry_is_alnum(after) || after == '(' || after == '-');

    if (lexer->count && (is_tight || (before == ' ' && after == ' ')))
        ry_lexer_emit(lexer, RY_TOKEN_POWER, 0, RY_STR("^"));
    lexer->at = end;
}

/* ^\prime and ^{\prime\prime} are ' and ''. */
static bool lex_raised_primes(struct ry_lexer *lexer)
{
    size_t at = ry_str_skip_any(lexer->text, lexer->at + 1, " ");
    bool in_braces = ry_str_at(lexer->text, at) == '{';
    size_t primes = 0;

    for (at += in_braces;
         ry_str_has_at(lexer->text, ry_str_skip_any(lexer->text, at, " "), "\\prime"); primes++)
        at = ry_str_skip_any(lexer->text, at, " ") + strlen("\\prime");
    if (!primes ||
        (in_braces && ry_str_at(lexer->text, ry_str_skip_any(lexer->text, at, " ")) != '}'))
        return false;
    lexer->at = in_braces ? ry_str_skip_any(lexer->text, at, " ") + 1 : at;
    while (primes--)
        ry_lexer_emit(lexer, RY_TOKEN_PRIME, 0, RY_STR("'"));
    return true;
}

static size_t operator_size(struct ry_str text, size_t at)
{
    static const char *const long_operators[] = {"...", "+/-", "<=", ">=", "==", ":=", "->"};

    for (size_t i = 0; i < RY_COUNT(long_operators); i++)
        if (ry_str_has_at(text, at, long_operators[i]))
            return strlen(long_operators[i]);
    return 1;
}

static void lex_other(struct ry_lexer *lexer)
{
    uint32_t code;
    size_t size = ry_utf8_decode(lexer->text, lexer->at, &code);

    if (ry_is_chinese(code)) {
        ry_lex_chinese(lexer);
    } else if (ry_str_has_at(lexer->text, lexer->at, "!=") &&
               lexer->is_spaced == (ry_str_at(lexer->text, lexer->at + 2) == ' ') &&
               ry_lexer_before(lexer, 1)->kind == RY_TOKEN_LETTER) {
        lexer->at += 2; /* After a number it is a factorial: 5!=120. */
        ry_lexer_emit_row(lexer, ry_vocabulary_find(RY_STR("≠")));
    } else {
        lex_spelling(lexer, size > 1 ? size : operator_size(lexer->text, lexer->at));
    }
}

static void lex_token(struct ry_lexer *lexer)
{
    char c = lexer->text.data[lexer->at];
    char next = ry_str_at(lexer->text, lexer->at + 1);

    if ((ry_is_alnum(c) || c == '(') && ry_lex_numeral(lexer))
        return;
    if (ry_is_digit(c) ||
        (c == '.' && (ry_is_digit(next) || ry_str_has_at(lexer->text, lexer->at, ".\\overline"))))
        ry_lex_number(lexer);
    else if (ry_is_letter(c))
        ry_lex_letters(lexer);
    else if (c == '\\')
        lex_command(lexer);
    else if (c == '{')
        open_brace(lexer, RY_FONT_SAME, true);
    else if (c == '}')
        ry_lex_closing_brace(lexer);
    else if (c == '$')
        lex_dollar(lexer);
    else if (c == '^' && lex_raised_primes(lexer))
        return;
    else if (c == '*' && next == '*')
        lex_stars(lexer);
    else
        lex_other(lexer);
}

static bool is_trailing_punctuation(const struct ry_token *token)
{
    return token->kind == RY_TOKEN_PERIOD || token->kind == RY_TOKEN_ROW_BREAK ||
           (token->kind == RY_TOKEN_SEPARATOR &&
            (token->detail & (RY_JOINED_BY_COMMA | RY_JOINED_BY_SEMICOLON)));
}

bool ry_lex(struct ry_str text, unsigned flags, struct ry_arena *arena, struct ry_tokens *tokens)
{
    struct ry_lexer lexer = {
        .text = ry_plain_characters(text, arena), .flags = flags, .arena = arena};

    while (next_visible(&lexer) && !arena->failed)
        lex_token(&lexer);
    while (is_trailing_punctuation(ry_lexer_before(&lexer, 1)))
        lexer.count--;
    ry_lexer_emit(&lexer, RY_TOKEN_END, 0, RY_STR(""));
    *tokens = (struct ry_tokens){lexer.tokens, lexer.count - 1, lexer.other_readings};
    return !arena->failed;
}
