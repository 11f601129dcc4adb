/* Commands and signs from the vocabulary, and what each does to the tokens around it. */
#include "reward-verifier/scorers/math/lex/lexer.h"
#include "reward-verifier/scorers/math/lex/units.h"
#include "reward-verifier/scorers/math/lex/vocabulary.h"
#include "reward-verifier/scorers/math/tree/node.h"

/* The raw text between `opener` and `closer`, if that comes next. */
static struct ry_str take_argument(struct ry_lexer *lexer, char opener, char closer)
{
    if (ry_lexer_skip_space(lexer) != opener)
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
    char next = ry_lexer_skip_space(lexer);

    if (next == '{') {
        ry_lex_opening_brace(lexer, font, is_argument);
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
    char next = ry_lexer_skip_space(lexer);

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

void ry_lex_spelling(struct ry_lexer *lexer, size_t size)
{
    struct ry_str spelling = ry_str_slice(lexer->text, lexer->at, lexer->at + size);
    const struct ry_lexicon_row *row = ry_vocabulary_find(spelling);

    lexer->at += spelling.size;
    if (row)
        lex_known(lexer, row);
    else if (spelling.size > 3 && spelling.data[0] == '\\' &&
             ry_unit_find(ry_str_from(spelling, 1)))
        ry_lexer_emit(lexer, RY_TOKEN_WORD, 0, ry_str_from(spelling, 1)); /* \meter\per\second */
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

/* The ångström, where its sign is put together from an A. */
static bool lex_ringed_a(struct ry_lexer *lexer)
{
    static const char *const spellings[] = {"\\mathring{A}", "\\mathring{\\text{A}}",
                                            "\\mathring{\\mathrm{A}}", "\\overset{\\circ}{A}"};

    RY_UNROLLED
    for (size_t i = 0; i < RY_COUNT(spellings); i++) {
        if (ry_str_has_at(lexer->text, lexer->at, spellings[i])) {
            lexer->at += strlen(spellings[i]);
            ry_lexer_emit(lexer, RY_TOKEN_WORD, 0, RY_STR("Å"));
            return true;
        }
    }
    return false;
}

void ry_lex_command(struct ry_lexer *lexer)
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
    else if (!lex_ringed_a(lexer))
        ry_lex_spelling(lexer, command_size(ry_str_slice(lexer->text, lexer->at, end)));
}
