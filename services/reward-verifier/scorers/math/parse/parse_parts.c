/* Answers to a question in several parts, each behind its label: (a) 12 (b) 30. */
#include "reward-verifier/scorers/math/parse/parser.h"

enum { MOST_PARTS = 10, LONGEST_LABEL = 4 };

static const char *const label_series[][MOST_PARTS] = {
    {"i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x"},
    {"I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X"},
    {"a", "b", "c", "d", "e", "f", "g", "h", "i", "j"},
    {"A", "B", "C", "D", "E", "F", "G", "H", "I", "J"},
    {"1", "2", "3", "4", "5", "6", "7", "8", "9", "10"},
};

struct label {
    size_t start;
    size_t end; /* 0 for none. */
    size_t place;
};

/* "(b)" or "b)" at token `start`, if it is in the series at `least` or later. */
static struct label label_at(struct ry_parser *parser, size_t start, const char *const *series,
                             size_t least)
{
    size_t from = start + ry_sees_detail(parser, start, RY_TOKEN_OPEN, RY_BRACKET_ROUND);
    size_t to = from + 1;

    while (to < from + LONGEST_LABEL && ry_sees(parser, to, RY_TOKEN_LETTER))
        to++;
    if (!ry_sees_detail(parser, to, RY_TOKEN_CLOSE, RY_BRACKET_ROUND))
        return (struct label){0};
    struct ry_str name = ry_spell_tokens(parser, from, to, false);

    for (size_t place = least; place < MOST_PARTS; place++)
        if (ry_str_is(name, series[place]))
            return (struct label){start, to + 1 + ry_sees(parser, to + 1, RY_TOKEN_COLON), place};
    return (struct label){0};
}

static bool is_between_parts(const struct ry_token *token)
{
    return token->kind == RY_TOKEN_PERIOD || token->kind == RY_TOKEN_ROW_BREAK ||
           (token->kind == RY_TOKEN_SEPARATOR && token->detail != RY_JOINED_BY_OR);
}

/* The next label that stands free, outside any brackets. */
static struct label next_label(struct ry_parser *parser, struct label last,
                               const char *const *series)
{
    size_t depth = 0;

    for (size_t at = last.end; at < parser->count; at++) {
        const struct ry_token *token = ry_peek(parser, at);

        if (!depth && at > last.end && (token->is_spaced || is_between_parts(token - 1))) {
            struct label label = label_at(parser, at, series, last.place + 1);

            if (label.end)
                return label;
        }
        depth += token->kind == RY_TOKEN_OPEN || token->kind == RY_TOKEN_GROUP_OPEN;
        depth -= depth && (token->kind == RY_TOKEN_CLOSE || token->kind == RY_TOKEN_GROUP_CLOSE);
    }
    return (struct label){0};
}

static const struct ry_node *parse_parts(struct ry_parser *parser, const char *const *series)
{
    struct ry_nodes parts = {0};

    for (struct label label = label_at(parser, 0, series, 0), next; label.end; label = next) {
        next = next_label(parser, label, series);
        size_t end = next.end ? next.start : parser->count;

        if (!next.end && !parts.count)
            return NULL;
        while (end > label.end && is_between_parts(ry_peek(parser, end - 1)))
            end--;
        const struct ry_node *value = ry_parse_text(parser, label.end, end);

        ry_nodes_add(parser->arena, &parts,
                     ry_node_new(parser->arena, RY_NODE_CHOICE, RY_CHOICE_PART,
                                 ry_str_of(series[label.place]), &value, 1));
    }
    return parts.count ? ry_node_of(parser->arena, RY_NODE_LIST, RY_JOINED_BY_COMMA, &parts) : NULL;
}

/* parts := label text (label text)+, with the labels of one series in rising order */
const struct ry_node *ry_try_parts(struct ry_parser *parser)
{
    size_t closers = 0;

    if (!ry_sees(parser, 0, RY_TOKEN_OPEN) && !ry_sees(parser, 1, RY_TOKEN_CLOSE))
        return NULL;
    for (size_t i = 0; i < parser->count; i++)
        closers += ry_sees(parser, i, RY_TOKEN_CLOSE);
    for (size_t i = 0; closers > 1 && i < RY_COUNT(label_series); i++) {
        const struct ry_node *parts = parse_parts(parser, label_series[i]);

        if (parts) {
            parser->at = parser->count;
            return parts;
        }
    }
    return NULL;
}
