#include "reward-verifier/scorers/math/parse/parser.h"

#include "reward-verifier/scorers/math/tree/rewrite.h"

const struct ry_node *ry_parse_fail(struct ry_parser *parser, const char *problem)
{
    if (!parser->failure.problem)
        parser->failure = (struct ry_parse_failure){problem, parser->at, false};
    parser->at = parser->count;
    return NULL;
}

static const struct ry_node *fail_at_limit(struct ry_parser *parser, const char *problem)
{
    if (!parser->failure.problem)
        parser->failure = (struct ry_parse_failure){problem, parser->at, true};
    return ry_parse_fail(parser, problem);
}

const struct ry_node *ry_parse_nested(struct ry_parser *parser, ry_production *production)
{
    bool was_in_bars = parser->in_bars;

    if (parser->depth == RY_MAX_NESTING)
        return fail_at_limit(parser, "nested too deeply");
    parser->depth++;
    parser->in_bars = false;
    const struct ry_node *node = production(parser);

    parser->in_bars = was_in_bars;
    parser->depth--;
    return node;
}

const struct ry_node *ry_parse_part(const struct ry_parser *parser, size_t from, size_t to)
{
    size_t count = to - from;
    struct ry_token *tokens =
        from < to ? ry_arena_alloc(parser->arena, (count + 1) * sizeof *tokens) : NULL;

    if (!tokens || parser->depth == RY_MAX_NESTING)
        return NULL;
    memcpy(tokens, parser->tokens + from, count * sizeof *tokens);
    tokens[count] = parser->tokens[parser->count];
    for (size_t i = 0; i < count; i++)
        tokens[i].partner =
            tokens[i].partner - from < count ? (uint32_t)(tokens[i].partner - from) : 0;
    struct ry_parser part = {
        .tokens = tokens, .count = count, .arena = parser->arena, .depth = parser->depth + 1};
    const struct ry_node *node = ry_parse_list(&part);

    return part.at == count && !part.failure.problem ? node : NULL;
}

struct ry_str ry_spell_tokens(struct ry_parser *parser, size_t from, size_t to, bool lower_case)
{
    size_t size = 0;

    if (to == from + 1 && !lower_case)
        return parser->tokens[from].text;
    for (size_t i = from; i < to; i++)
        size += parser->tokens[i].text.size;
    char *spelling = ry_arena_alloc(parser->arena, size);

    size = 0;
    for (size_t i = from; spelling && i < to; i++) {
        const struct ry_token *token = &parser->tokens[i];

        if (token->kind == RY_TOKEN_GROUP_OPEN || token->kind == RY_TOKEN_GROUP_CLOSE)
            continue;
        for (size_t j = 0; j < token->text.size; j++)
            spelling[size++] =
                (char)(lower_case ? ry_to_lower(token->text.data[j]) : token->text.data[j]);
    }
    return spelling ? (struct ry_str){spelling, size} : RY_STR("");
}

const struct ry_node *ry_parse_text(struct ry_parser *parser, size_t from, size_t to)
{
    const struct ry_node *value = ry_parse_part(parser, from, to);

    if (value || from >= to)
        return value;
    return ry_leaf(parser->arena, RY_NODE_WORDS, ry_spell_tokens(parser, from, to, true));
}

const struct ry_node *ry_with_items_of(struct ry_parser *parser, enum ry_node_kind kind, int detail,
                                       struct ry_str text, const struct ry_node *list)
{
    if (list && list->kind == RY_NODE_LIST)
        return ry_node_new(parser->arena, kind, detail, text, list->items, list->count);
    return ry_node_new(parser->arena, kind, detail, text, &list, 1);
}

/* answer := parts | choice | list */
static const struct ry_node *parse_answer(struct ry_parser *parser)
{
    if (parser->count > RY_MAX_PARSED_TOKENS)
        return fail_at_limit(parser, "too long");
    /* Half of all answers are a lone number, which need not descend through every rule. */
    if (parser->count == 1 && ry_sees(parser, 0, RY_TOKEN_NUMBER))
        return ry_parse_primary(parser);
    const struct ry_node *tree = ry_try_parts(parser);

    if (!tree)
        tree = ry_try_choice(parser);
    if (!tree)
        tree = ry_parse_list(parser);
    if (!ry_sees(parser, 0, RY_TOKEN_END))
        ry_parse_fail(parser, "expected the end of the answer");
    if (parser->failure.problem)
        return NULL;
    tree = ry_expand_matrices(parser->arena, ry_expand_signs(parser->arena, tree));
    return tree ? tree : fail_at_limit(parser, "too large");
}

const struct ry_node *ry_parse(const struct ry_tokens *tokens, unsigned flags,
                               struct ry_arena *arena, struct ry_parse_failure *failure)
{
    struct ry_parser parser = {
        .tokens = tokens->items, .count = tokens->count, .flags = flags, .arena = arena};
    const struct ry_node *tree = parse_answer(&parser);

    *failure = parser.failure;
    return tree;
}
