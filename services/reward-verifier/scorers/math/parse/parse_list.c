/* The outer layers of an answer: lists, conditions, relations and operations on sets. */
#include "reward-verifier/scorers/math/lex/words.h"
#include "reward-verifier/scorers/math/parse/parser.h"

enum {
    STRONG_JOINERS = RY_JOINED_BY_OR | RY_JOINED_BY_SEMICOLON,
    LONGEST_DOMAIN = 16,
    LONGEST_NAME = 16
};

/* intersection := quantity ('∩' quantity)* */
static const struct ry_node *parse_intersection(struct ry_parser *parser)
{
    const struct ry_node *set = ry_parse_quantity(parser);

    while (ry_sees_detail(parser, 0, RY_TOKEN_SET_OPERATOR, RY_NODE_INTERSECTION)) {
        ry_take(parser);
        set = ry_binary(parser->arena, RY_NODE_INTERSECTION, 0, set, ry_parse_quantity(parser));
    }
    return set;
}

/* side := intersection (('∪' | '∖') intersection)* */
static const struct ry_node *parse_side(struct ry_parser *parser)
{
    const struct ry_node *set = parse_intersection(parser);

    while (ry_sees(parser, 0, RY_TOKEN_SET_OPERATOR)) {
        int kind = ry_peek(parser, 0)->detail;
        struct ry_nodes operands = {0};

        ry_nodes_add(parser->arena, &operands, set);
        while (ry_sees_detail(parser, 0, RY_TOKEN_SET_OPERATOR, kind)) {
            ry_take(parser);
            ry_nodes_add(parser->arena, &operands, parse_intersection(parser));
        }
        set = ry_node_of(parser->arena, (enum ry_node_kind)kind, 0, &operands);
    }
    return set;
}

/* What is inside the brackets of [H⁺], ⟨x²⟩, Var(X) or P(A | B) is no arithmetic. Where such a name
 * is given a value, it is taken by its spelling. */
static const struct ry_node *try_bracketed_name(struct ry_parser *parser)
{
    bool has_head = ry_sees(parser, 0, RY_TOKEN_WORD) || ry_sees_letter(parser, 0, "P") ||
                    ry_sees_letter(parser, 0, "E");
    const struct ry_token *open = ry_peek(parser, has_head);
    size_t close = (size_t)has_head + 1;

    if (open->kind != RY_TOKEN_OPEN ||
        (has_head ? open->is_spaced
                  : open->detail != RY_BRACKET_SQUARE && open->detail != RY_BRACKET_ANGLE))
        return NULL;
    for (; !ry_sees(parser, close, RY_TOKEN_CLOSE); close++)
        if (close == LONGEST_NAME || ry_sees(parser, close, RY_TOKEN_OPEN) ||
            (!has_head && ry_sees(parser, close, RY_TOKEN_SEPARATOR)))
            return NULL;
    if (!ry_sees_detail(parser, close + 1, RY_TOKEN_RELATION, RY_RELATION_EQUAL) &&
        !ry_sees_detail(parser, close + 1, RY_TOKEN_RELATION, RY_RELATION_ABOUT))
        return NULL;
    /* P(x) is a function, whose argument may be renamed, and P(5,2) a count. */
    if (ry_sees(parser, 0, RY_TOKEN_LETTER) && open->detail == RY_BRACKET_ROUND &&
        (close == 3 || ry_sees(parser, 3, RY_TOKEN_SEPARATOR)))
        return NULL;
    ry_skip(parser, close + 1);
    return ry_leaf(parser->arena, RY_NODE_SYMBOL,
                   ry_spell_tokens(parser, parser->at - close - 1, parser->at, false));
}

/* relation := side (RELATION side)*, where a colon after words is an equals sign */
const struct ry_node *ry_parse_relation(struct ry_parser *parser)
{
    const struct ry_node *name = try_bracketed_name(parser);
    const struct ry_node *side = name ? name : parse_side(parser);
    struct ry_nodes sides = {0};
    char *links = NULL;

    while (side && (ry_sees(parser, 0, RY_TOKEN_RELATION) ||
                    (side->kind == RY_NODE_WORDS && ry_sees(parser, 0, RY_TOKEN_COLON)))) {
        const struct ry_token *link = ry_take(parser);

        links = ry_arena_grow(parser->arena, links, sides.count, 1);
        if (!links)
            return NULL;
        links[sides.count] =
            (char)(link->kind == RY_TOKEN_COLON ? RY_RELATION_EQUAL : link->detail);
        ry_nodes_add(parser->arena, &sides, side);
        side = parse_side(parser);
    }
    if (!links)
        return side;
    ry_nodes_add(parser->arena, &sides, side);
    if (sides.is_spoiled)
        return NULL;
    return ry_node_new(parser->arena, RY_NODE_RELATION, 0, (struct ry_str){links, sides.count - 1},
                       sides.items, sides.count);
}

bool ry_sees_restatement(const struct ry_parser *parser)
{
    size_t number = 1 + ry_sees_detail(parser, 1, RY_TOKEN_RELATION, RY_RELATION_ABOUT);
    size_t close = number + 1 + ry_sees(parser, number + 1, RY_TOKEN_PERCENT);

    return ry_sees(parser, 0, RY_TOKEN_OPEN) && ry_peek(parser, 0)->is_spaced &&
           ry_sees(parser, number, RY_TOKEN_NUMBER) && ry_sees(parser, close, RY_TOKEN_CLOSE) &&
           ry_sees(parser, close + 1, RY_TOKEN_END);
}

/* A value that is said to be approximate continues a chain. Any other is a second answer, unless
 * it is equal. */
static const struct ry_node *with_restatement(struct ry_parser *parser, const struct ry_node *item)
{
    if (!item || !ry_sees_restatement(parser))
        return item;
    if (!ry_sees(parser, 1, RY_TOKEN_RELATION))
        return ry_binary(parser->arena, RY_NODE_LIST, RY_JOINED_BY_OR, item,
                         ry_parse_brackets(parser));
    const struct ry_node *rounded = ry_parse_brackets(parser);
    struct ry_nodes sides = {0};

    if (item->kind != RY_NODE_RELATION)
        return ry_relate(parser->arena, item, RY_RELATION_ABOUT, rounded);
    if (item->text.data[item->text.size - 1] != RY_RELATION_EQUAL)
        return item;
    for (size_t i = 0; i <= item->count; i++)
        ry_nodes_add(parser->arena, &sides, i < item->count ? item->items[i] : rounded);
    const char *links = ry_arena_format(parser->arena, "%.*s~", RY_STR_ARG(item->text));

    if (sides.is_spoiled || !*links)
        return NULL;
    return ry_node_new(parser->arena, RY_NODE_RELATION, 0, ry_str_of(links), sides.items,
                       sides.count);
}

/* item := (FILLER | '=' | '≈')* relation [restatement] */
static const struct ry_node *parse_item(struct ry_parser *parser)
{
    while (!ry_sees(parser, 1, RY_TOKEN_END) &&
           (ry_sees_detail(parser, 0, RY_TOKEN_RELATION, RY_RELATION_EQUAL) ||
            ry_sees_detail(parser, 0, RY_TOKEN_RELATION, RY_RELATION_ABOUT) ||
            (ry_sees(parser, 0, RY_TOKEN_WORD) && !ry_sees(parser, 1, RY_TOKEN_WORD) &&
             (ry_word_class(ry_peek(parser, 0)->text, NULL) == RY_WORD_FILLER ||
              (ry_str_equal_nocase(ry_peek(parser, 0)->text, RY_STR("the")) &&
               ry_sees(parser, 1, RY_TOKEN_NUMBER))))))
        ry_take(parser);
    return with_restatement(parser, ry_parse_relation(parser));
}

/* "n ≥ 1" and "n ≥ 0" say no more than that n is an index. */
static bool sees_index_range(const struct ry_parser *parser, size_t ahead)
{
    const struct ry_token *token = ry_peek(parser, ahead);
    struct ry_str first = ry_peek(parser, ahead + 2)->text;

    return ry_sees_letter(parser, ahead, "n") && parser->at + ahead > 1 &&
           (token[-1].kind == RY_TOKEN_OPEN || token[-1].kind == RY_TOKEN_CONDITION ||
            token[-1].kind == RY_TOKEN_FOR_ALL || token[-1].kind == RY_TOKEN_WORD) &&
           ry_sees_detail(parser, ahead + 1, RY_TOKEN_RELATION, RY_RELATION_AT_LEAST) &&
           (ry_str_is(first, "0") || ry_str_is(first, "1")) &&
           (ry_sees(parser, ahead + 3, RY_TOKEN_END) || ry_sees(parser, ahead + 3, RY_TOKEN_CLOSE));
}

bool ry_sees_domain(const struct ry_parser *parser, size_t ahead)
{
    if (sees_index_range(parser, ahead))
        return true;
    for (size_t i = ahead; i < ahead + LONGEST_DOMAIN && ry_sees(parser, i, RY_TOKEN_LETTER);
         i += 2) {
        if (ry_sees_detail(parser, i + 1, RY_TOKEN_RELATION, RY_RELATION_IN))
            return ry_sees(parser, i + 2, RY_TOKEN_NUMBER_SET);
        if (!ry_sees_detail(parser, i + 1, RY_TOKEN_SEPARATOR, RY_JOINED_BY_COMMA))
            break;
    }
    return false;
}

static bool sees_condition(const struct ry_parser *parser, size_t ahead)
{
    return ry_sees(parser, ahead, RY_TOKEN_CONDITION) || ry_sees(parser, ahead, RY_TOKEN_FOR_ALL) ||
           ry_sees_domain(parser, ahead + ry_sees(parser, ahead, RY_TOKEN_OPEN));
}

/* The joiner flags of ",", "or", ", and" and the like; 0 if none comes next. */
static int take_separator(struct ry_parser *parser)
{
    int joiner = ry_sees_item_set_apart(parser) ? RY_JOINED_BY_COMMA : 0;

    if (ry_sees(parser, 0, RY_TOKEN_SEPARATOR) && sees_condition(parser, 1)) {
        ry_take(parser);
        return 0;
    }
    while (ry_sees(parser, 0, RY_TOKEN_SEPARATOR) || ry_sees(parser, 0, RY_TOKEN_ROW_BREAK)) {
        const struct ry_token *token = ry_take(parser);

        joiner = token->kind == RY_TOKEN_ROW_BREAK ? RY_JOINED_BY_COMMA : token->detail;
        if (joiner & (RY_JOINED_BY_AND | RY_JOINED_BY_OR))
            break;
    }
    return joiner;
}

static const struct ry_node *list_of(struct ry_parser *parser, int joiners,
                                     const struct ry_nodes *items)
{
    if (items->count == 1 && !items->is_spoiled)
        return items->items[0];
    return ry_node_of(parser->arena, RY_NODE_LIST, joiners, items);
}

/* items := item (SEPARATOR item)*
 * "x=1, y=2 or x=3, y=4" is two groups, but "1, 2 or 3" is one list of three. */
static const struct ry_node *parse_items(struct ry_parser *parser)
{
    struct ry_nodes all = {0};
    struct ry_nodes group = {0};
    struct ry_nodes groups = {0};
    int joiners = 0;
    bool has_lone_item = false;

    for (int joiner = 1; joiner;) {
        const struct ry_node *item = parse_item(parser);

        joiner = take_separator(parser);
        if (!joiner && !joiners)
            return item;
        joiners |= joiner;
        ry_nodes_add(parser->arena, &all, item);
        ry_nodes_add(parser->arena, &group, item);
        if (!joiner || (joiner & STRONG_JOINERS)) {
            has_lone_item |= group.count == 1;
            ry_nodes_add(parser->arena, &groups,
                         list_of(parser, joiners & ~STRONG_JOINERS, &group));
            group = (struct ry_nodes){0};
        }
    }
    if (groups.count > 1 && (!has_lone_item || (joiners & RY_JOINED_BY_AND)))
        return list_of(parser, joiners & STRONG_JOINERS, &groups);
    return list_of(parser, joiners, &all);
}

/* Takes a remark such as "all positive integers n", if that is all that is left. */
static bool take_domain_in_words(struct ry_parser *parser)
{
    bool has_word = false;

    for (size_t i = parser->at; i < parser->count; i++) {
        const struct ry_token *token = &parser->tokens[i];

        has_word |= token->kind == RY_TOKEN_WORD;
        if (token->kind == RY_TOKEN_WORD
                ? ry_word_class(token->text, NULL) != RY_WORD_DOMAIN
                : token->kind != RY_TOKEN_LETTER && token->kind != RY_TOKEN_SEPARATOR)
            return false;
    }
    if (has_word)
        parser->at = parser->count;
    return has_word;
}

/* list := items [CONDITION items] */
const struct ry_node *ry_parse_list(struct ry_parser *parser)
{
    const struct ry_node *answer = parse_items(parser);

    if (!sees_condition(parser, 0))
        return answer;
    ry_accept(parser, RY_TOKEN_CONDITION);
    ry_accept(parser, RY_TOKEN_FOR_ALL);
    if (take_domain_in_words(parser))
        return answer;
    while (ry_sees(parser, 0, RY_TOKEN_WORD) &&
           ry_word_class(ry_peek(parser, 0)->text, NULL) == RY_WORD_DOMAIN)
        ry_take(parser);
    bool in_parentheses = ry_sees(parser, 0, RY_TOKEN_OPEN) && ry_sees_domain(parser, 1);

    ry_skip(parser, in_parentheses);
    bool is_domain = true;
    struct ry_nodes conditions = {0};

    do {
        is_domain &= ry_sees_domain(parser, 0);
        ry_nodes_add(parser->arena, &conditions, parse_item(parser));
    } while (!ry_sees_detail(parser, 0, RY_TOKEN_SEPARATOR, RY_JOINED_BY_OR) &&
             ry_accept(parser, RY_TOKEN_SEPARATOR));
    if (in_parentheses && !ry_accept(parser, RY_TOKEN_CLOSE))
        return ry_parse_fail(parser, "expected a closing bracket");
    return ry_binary(parser->arena, RY_NODE_QUALIFIED, is_domain, answer,
                     list_of(parser, RY_JOINED_BY_AND, &conditions));
}
