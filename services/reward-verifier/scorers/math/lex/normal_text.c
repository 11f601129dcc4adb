#include "common/base/buffer.h"
#include "reward-verifier/scorers/math/lex/lex.h"

static bool is_article(const struct ry_token *token)
{
    return token[1].kind == RY_TOKEN_WORD &&
           (ry_str_equal_nocase(token->text, RY_STR("the")) || ry_str_is(token->text, "a") ||
            ry_str_is(token->text, "an"));
}

/* A phrase is words with at most some punctuation; there a letter's case means nothing either. */
static bool is_phrase(const struct ry_tokens *tokens)
{
    bool has_word = false;

    for (size_t i = 0; i < tokens->count; i++) {
        enum ry_token_kind kind = tokens->items[i].kind;

        has_word |= kind == RY_TOKEN_WORD;
        if (kind == RY_TOKEN_PLUS || kind == RY_TOKEN_POWER || kind == RY_TOKEN_RELATION ||
            kind == RY_TOKEN_FRACTION || kind == RY_TOKEN_SUBSCRIPT)
            return false;
    }
    return has_word;
}

static bool encloses_one_token(const struct ry_tokens *tokens, size_t index)
{
    const struct ry_token *token = &tokens->items[index];

    return (token->kind == RY_TOKEN_GROUP_OPEN && token->partner == index + 2) ||
           (token->kind == RY_TOKEN_GROUP_CLOSE && token->partner + 2 == index);
}

struct ry_str ry_normal_text(const struct ry_tokens *tokens, struct ry_arena *arena)
{
    struct ry_buffer out = {0};
    bool folds_letters = is_phrase(tokens);

    for (size_t i = tokens->count && is_article(tokens->items); i < tokens->count; i++) {
        const struct ry_token *token = &tokens->items[i];
        bool folds = token->kind == RY_TOKEN_WORD || token->kind == RY_TOKEN_NUMERAL ||
                     (folds_letters && token->kind == RY_TOKEN_LETTER);
        char last = ry_str_at(ry_buffer_text(&out), out.size - 1);

        if (encloses_one_token(tokens, i))
            continue;
        if (token->kind == RY_TOKEN_EXPONENT)
            ry_buffer_append(&out, RY_STR("⏨"));
        else if (ry_is_digit(ry_str_at(token->text, 0)) && (ry_is_digit(last) || last == '.'))
            ry_buffer_append_char(&out, ' ');
        for (size_t j = 0; j < token->text.size; j++)
            ry_buffer_append_char(
                &out, (char)(folds ? ry_to_lower(token->text.data[j]) : token->text.data[j]));
        if (token->kind == RY_TOKEN_NUMERAL)
            ry_buffer_format(&out, "_{%d}", token->detail);
    }
    struct ry_str text = ry_arena_copy(arena, ry_buffer_text(&out));

    arena->failed |= out.failed;
    ry_buffer_free(&out);
    return text;
}
