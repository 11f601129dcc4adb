/* Tables: matrices, piecewise forms and systems of equations. */
#include "reward-verifier/scorers/math/parse/parser.h"

/* Takes the end of a row; false if the table ends there too. */
static bool has_next_row(struct ry_parser *parser)
{
    while (ry_accept(parser, RY_TOKEN_SEPARATOR) || ry_accept(parser, RY_TOKEN_PERIOD))
        continue;
    bool has_break = ry_accept(parser, RY_TOKEN_ROW_BREAK);

    if (ry_accept(parser, RY_TOKEN_FINISH))
        return false;
    if (!has_break)
        ry_parse_fail(parser, "expected the end of a row");
    return has_break;
}

/* matrix := row ('\\' row)*, row := relation ('&' relation)* */
static const struct ry_node *parse_matrix(struct ry_parser *parser)
{
    struct ry_nodes entries = {0};
    size_t columns = 0;

    do {
        size_t count = 0;

        do {
            ry_nodes_add(parser->arena, &entries, ry_parse_relation(parser));
            count++;
        } while (ry_accept(parser, RY_TOKEN_AMPERSAND));
        if (columns && count != columns)
            return ry_parse_fail(parser, "the rows of a matrix differ in length");
        columns = count;
    } while (has_next_row(parser));
    return ry_node_of(parser->arena, RY_NODE_MATRIX, (int)columns, &entries);
}

static bool sees_row_end(const struct ry_parser *parser, size_t ahead)
{
    return ry_sees(parser, ahead, RY_TOKEN_ROW_BREAK) || ry_sees(parser, ahead, RY_TOKEN_FINISH) ||
           ry_sees(parser, ahead, RY_TOKEN_PERIOD);
}

/* condition := relation (SEPARATOR relation)* */
static const struct ry_node *parse_condition(struct ry_parser *parser)
{
    const struct ry_node *condition = ry_parse_relation(parser);

    while (ry_sees(parser, 0, RY_TOKEN_SEPARATOR) && !sees_row_end(parser, 1)) {
        int joiner = ry_take(parser)->detail;

        condition =
            ry_binary(parser->arena, RY_NODE_LIST, joiner, condition, ry_parse_relation(parser));
    }
    return condition;
}

/* cases := case ('\\' case)*, case := relation [('&' | ',' | IF)+ (condition | OTHERWISE)] */
static const struct ry_node *parse_cases(struct ry_parser *parser)
{
    struct ry_nodes items = {0};
    size_t conditions = 0;
    size_t rows = 0;

    do {
        ry_accept(parser, RY_TOKEN_AMPERSAND);
        ry_nodes_add(parser->arena, &items, ry_parse_relation(parser));
        rows++;
        while (ry_accept(parser, RY_TOKEN_AMPERSAND) || ry_accept(parser, RY_TOKEN_SEPARATOR) ||
               ry_accept(parser, RY_TOKEN_CONDITION))
            continue;
        if (!ry_accept(parser, RY_TOKEN_OTHERWISE) && !sees_row_end(parser, 0)) {
            if (++conditions != rows)
                return ry_parse_fail(parser, "an earlier case lacks its condition");
            ry_nodes_add(parser->arena, &items, parse_condition(parser));
        }
    } while (has_next_row(parser));
    if (!conditions)
        return ry_node_of(parser->arena, RY_NODE_LIST, RY_JOINED_BY_AND, &items);
    if (conditions + 1 < rows)
        return ry_parse_fail(parser, "a case lacks its condition");
    return ry_node_of(parser->arena, RY_NODE_CASES, 0, &items);
}

/* environment := BEGIN (matrix | cases) FINISH | '\{' BEGIN cases FINISH '\right.' */
const struct ry_node *ry_parse_environment(struct ry_parser *parser)
{
    bool is_one_sided = ry_accept(parser, RY_TOKEN_OPEN);
    int environment = ry_take(parser)->detail;
    bool is_cases = is_one_sided || environment == RY_ENVIRONMENT_CASES;
    const struct ry_node *table = ry_parse_nested(parser, is_cases ? parse_cases : parse_matrix);

    if (is_one_sided && !ry_accept(parser, RY_TOKEN_CLOSE))
        return ry_parse_fail(parser, "expected a closing bracket");
    if (environment == RY_ENVIRONMENT_DETERMINANT)
        return ry_unary(parser->arena, RY_NODE_FUNCTION, RY_FUNCTION_DETERMINANT, table);
    return table;
}
