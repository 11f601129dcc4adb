#include "reward-verifier/scorers/math/lex/lexer.h"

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

char ry_lexer_skip_space(struct ry_lexer *lexer)
{
    size_t at = ry_str_skip(lexer->text, lexer->at, ry_is_space);

    lexer->is_spaced |= at > lexer->at;
    if (at > lexer->at && memchr(lexer->text.data + lexer->at, '\n', at - lexer->at))
        lexer->is_set_apart |= starts_equation(lexer->text, at);
    lexer->at = at;
    return ry_str_at(lexer->text, at);
}

void ry_lex_opening_brace(struct ry_lexer *lexer, enum ry_font font, bool is_group)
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
        (struct ry_open_brace){lexer->font, is_group, font == RY_FONT_MEASURE, lexer->count};
    lexer->open_groups += is_group;
    if (is_group)
        ry_lexer_emit(lexer, RY_TOKEN_GROUP_OPEN, 0, RY_STR("{"));
    if (font < RY_FONT_MEASURE)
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
    if (brace.is_measure && ry_lexer_skip_space(lexer) == '{') {
        lexer->is_spaced = true;
        ry_lex_opening_brace(lexer, RY_FONT_UPRIGHT, false);
    }
    if (!brace.is_group)
        return;
    lexer->open_groups--;
    /* Equation editors write {\log}_2 and {\sin}^2, and typesetters N{\cdot}m. */
    if (lexer->count == brace.token + 2 && (ry_lexer_before(lexer, 1)->kind == RY_TOKEN_FUNCTION ||
                                            (ry_lexer_before(lexer, 1)->kind == RY_TOKEN_TIMES &&
                                             ry_lexer_before(lexer, 3)->kind != RY_TOKEN_POWER))) {
        lexer->tokens[brace.token] = lexer->tokens[--lexer->count];
        return;
    }
    ry_lexer_emit(lexer, RY_TOKEN_GROUP_CLOSE, 0, RY_STR("}"));
    if (!lexer->arena->failed) {
        lexer->tokens[brace.token].partner = (uint32_t)(lexer->count - 1);
        lexer->tokens[lexer->count - 1].partner = (uint32_t)brace.token;
    }
}
