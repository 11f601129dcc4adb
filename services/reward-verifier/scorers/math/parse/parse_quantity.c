/* What may follow a value: a scale word, units, and the name of what is counted. */
#include "reward-verifier/scorers/math/lex/units.h"
#include "reward-verifier/scorers/math/lex/words.h"
#include "reward-verifier/scorers/math/parse/parser.h"

enum { LONGEST_TAIL = 40, MAX_UNITS = 8 };

struct tail {
    struct unit {
        struct ry_str name;
        int exponent;
    } units[MAX_UNITS];
    size_t unit_count;
    struct ry_nodes words;
    int sign;  /* -1 after "per". */
    int power; /* Of the next unit. */
    unsigned open_brackets;
};

/* Greek letters have no upright form, so Ω, kΩ and μF are known by standing last, after a number.
 */
static bool is_greek_unit_at(const struct ry_parser *parser, size_t ahead)
{
    const struct ry_token *token = ry_peek(parser, ahead);
    size_t size = 1;

    if (parser->at + ahead == 0 || token[-1].kind != RY_TOKEN_NUMBER)
        return false;
    if (ry_sees_letter(parser, ahead, "μ") ||
        ((token->is_upright || token->is_spaced) && ry_sees_letter(parser, ahead + 1, "Ω")))
        size = 2;
    return (ry_sees(parser, ahead + size, RY_TOKEN_END) ||
            ry_peek(parser, ahead + size)->is_upright ||
            ry_peek(parser, ahead + size + 1)->is_upright) &&
           ry_unit_find(ry_peek(parser, ahead + size - 1)->text) &&
           (size == 2 || ry_sees_letter(parser, ahead, "Ω"));
}

/* In the font of variables: m/s, N/m, J/(kg K) and g/mol, but not g/l. */
static bool starts_compound_unit(const struct ry_parser *parser, size_t ahead)
{
    const struct ry_token *token = ry_peek(parser, ahead);
    const struct ry_token *next =
        ry_peek(parser, ahead + 2 + ry_sees(parser, ahead + 2, RY_TOKEN_OPEN));

    if (ry_sees_letter(parser, ahead, "m") && ry_sees(parser, ahead + 1, RY_TOKEN_DIVIDE) &&
        ry_sees_letter(parser, ahead + 2, "s"))
        return true;
    return parser->at + ahead > 0 && token[-1].kind == RY_TOKEN_NUMBER &&
           (ry_sees(parser, ahead + 1, RY_TOKEN_DIVIDE) ||
            ry_sees(parser, ahead + 1, RY_TOKEN_TIMES)) &&
           ry_unit_find(next->text) &&
           (next->kind == RY_TOKEN_WORD || ry_is_one_of(token->text.data[0], "JNW"));
}

static bool is_unit_at(const struct ry_parser *parser, size_t ahead)
{
    const struct ry_token *token = ry_peek(parser, ahead);

    if (token->kind != RY_TOKEN_LETTER)
        return token->kind == RY_TOKEN_WORD || token->kind == RY_TOKEN_SCALE;
    if (ry_sees(parser, ahead + 1, RY_TOKEN_MINUS) && ry_sees(parser, ahead + 2, RY_TOKEN_WORD))
        return true; /* T-shirts */
    if (is_greek_unit_at(parser, ahead))
        return true;
    if (ry_sees(parser, ahead + 1, RY_TOKEN_SUBSCRIPT) || !ry_unit_find(token->text) ||
        ry_str_is(token->text, "μ"))
        return false;
    if (token->is_upright)
        return true;
    if (parser->at + ahead > 0 && token[-1].kind == RY_TOKEN_DEGREE)
        return ry_unit_find(token->text)->kind == RY_UNIT_TEMPERATURE;
    return token->is_spaced && starts_compound_unit(parser, ahead);
}

bool ry_sees_unit(const struct ry_parser *parser)
{
    const struct ry_token *token = ry_peek(parser, 0);

    switch (token->kind) {
    case RY_TOKEN_CURRENCY:
        return !ry_sees(parser, 1, RY_TOKEN_NUMBER);
    case RY_TOKEN_OPEN:
    case RY_TOKEN_GROUP_OPEN:
    case RY_TOKEN_DIVIDE:
        return is_unit_at(parser, 1);
    case RY_TOKEN_FRACTION:
        return is_unit_at(parser, 2);
    case RY_TOKEN_LETTER:
        /* In 20^{\circ}C the degree mark is two tokens back. */
        if (parser->at >= 2 && token[-2].kind == RY_TOKEN_DEGREE &&
            token[-1].kind == RY_TOKEN_GROUP_CLOSE)
            return ry_sees_letter(parser, 0, "C") || ry_sees_letter(parser, 0, "F") ||
                   is_unit_at(parser, 0);
        return is_unit_at(parser, 0) || (ry_sees_letter(parser, 0, "μ") && is_unit_at(parser, 1));
    default:
        return is_unit_at(parser, 0);
    }
}

static void add_unit(struct tail *tail, struct ry_str name, int exponent)
{
    size_t slash = ry_str_find(name, 0, "/");
    size_t caret = ry_str_find(name, 0, "^");

    if (slash != RY_NOT_FOUND) {
        add_unit(tail, ry_str_slice(name, 0, slash), exponent);
        add_unit(tail, ry_str_from(name, slash + 1), -exponent);
    } else if (caret != RY_NOT_FOUND) {
        add_unit(tail, ry_str_slice(name, 0, caret), exponent * (name.data[caret + 1] - '0'));
    } else if (tail->unit_count < MAX_UNITS) {
        tail->units[tail->unit_count++] = (struct unit){name, exponent};
    }
}

static void raise_last_unit(struct tail *tail, int power)
{
    int *exponent = &tail->units[ry_max(tail->unit_count, 1) - 1].exponent;

    if (*exponent == 1 || *exponent == -1)
        *exponent *= power;
}

static bool take_known_unit(struct tail *tail, struct ry_str word)
{
    const struct ry_lexicon_row *unit = ry_unit_find(word);

    /* After a plain word the rest is prose, where "in" is no inch. */
    if (!unit || unit->kind == RY_UNIT_PREFIX || tail->words.count)
        return false;
    if (unit->kind == RY_UNIT_PER) {
        tail->sign = -1;
    } else if (unit->kind == RY_UNIT_POWER) {
        tail->power = unit->detail;
    } else if (unit->kind == RY_UNIT_POWER_AFTER) {
        raise_last_unit(tail, unit->detail);
        return tail->unit_count > 0;
    } else {
        add_unit(tail, ry_lexicon_canonical(unit), tail->sign * tail->power);
        tail->power = 1;
    }
    return true;
}

/* A prefix that is a token of its own: \mu F, k\Omega, \kilo\gram. */
static bool take_prefixed_unit(struct ry_parser *parser, struct tail *tail)
{
    const struct ry_token *token = ry_peek(parser, 0);
    const struct ry_lexicon_row *unit = ry_unit_find(token[1].text);
    const struct ry_lexicon_row *prefix = unit ? ry_unit_find(token->text) : NULL;
    char letter = (char)(prefix ? prefix->detail : 0);
    struct ry_str start = letter ? (struct ry_str){&letter, 1} : RY_STR("μ");

    if (ry_sees(parser, 0, RY_TOKEN_LETTER) && unit && ry_str_is(ry_lexicon_canonical(unit), "Ω"))
        start = token->text;
    else if (!prefix || prefix->kind != RY_UNIT_PREFIX)
        return false;
    const char *name = ry_arena_format(parser->arena, "%.*s%.*s", RY_STR_ARG(start),
                                       RY_STR_ARG(ry_lexicon_canonical(unit)));

    if (!take_known_unit(tail, ry_str_of(name)))
        return false;
    ry_skip(parser, 2);
    return true;
}

static void take_word(struct ry_parser *parser, struct tail *tail)
{
    const struct ry_token *token = ry_peek(parser, 0);
    enum ry_word_class class = ry_word_class(token->text, NULL);

    if (take_prefixed_unit(parser, tail))
        return;
    if (take_known_unit(tail, token->text)) {
        ry_take(parser);
        return;
    }
    if (ry_word_changes_value(token, !tail->words.count && !tail->open_brackets)) {
        ry_parse_fail(parser, "a word here changes or hedges the value");
        return;
    }
    /* A lone letter belongs to the words only as in "a", "T-shirts" or "Ann's". */
    bool is_greek_unit = ry_str_is(token->text, "μ") || ry_str_is(token->text, "Ω") ||
                         ry_str_is(token[-1].text, "μ");

    if (token->kind == RY_TOKEN_LETTER && !token->is_upright && !is_greek_unit &&
        token[-1].kind != RY_TOKEN_PRIME && !ry_sees(parser, 1, RY_TOKEN_WORD) &&
        !tail->open_brackets) {
        ry_parse_fail(parser, "a variable follows a word");
        return;
    }
    struct ry_str word = ry_spell_tokens(parser, parser->at, parser->at + 1, true);

    if (class != RY_WORD_FILLER)
        ry_nodes_add(parser->arena, &tail->words, ry_leaf(parser->arena, RY_NODE_WORDS, word));
    ry_take(parser);
}

static void take_unit_power(struct ry_parser *parser, struct tail *tail)
{
    int power = 0;

    ry_take(parser);
    const struct ry_node *exponent = ry_parse_argument(parser);

    if (!exponent || !ry_node_small_integer(ry_node_unsigned(exponent), &power) || power > 9)
        ry_parse_fail(parser, "expected a unit's exponent");
    raise_last_unit(tail, exponent && exponent->kind == RY_NODE_NEGATION ? -power : power);
}

static bool is_word_at(const struct ry_parser *parser, size_t ahead)
{
    return ry_sees(parser, ahead, RY_TOKEN_WORD) || ry_sees(parser, ahead, RY_TOKEN_LETTER);
}

/* Whether a bracket or a degree mark, and then a known unit, follows the next token. */
static bool continues_unit(const struct ry_parser *parser)
{
    struct ry_parser rest = *parser;

    ry_take(&rest);
    size_t between = ry_sees(&rest, 0, RY_TOKEN_OPEN) ? 1 : ry_degree_mark_size(&rest);

    return between && ry_unit_find(ry_peek(&rest, between)->text);
}

/* Takes one token of the tail; false at the first that is none. */
static bool take_tail_token(struct ry_parser *parser, struct tail *tail)
{
    size_t degree_mark = ry_degree_mark_size(parser);

    /* J/(kg °C) */
    if (degree_mark && ry_unit_find(ry_peek(parser, degree_mark)->text))
        ry_skip(parser, degree_mark);
    switch (ry_peek(parser, 0)->kind) {
    case RY_TOKEN_WORD:
    case RY_TOKEN_LETTER:
    case RY_TOKEN_CURRENCY:
        take_word(parser, tail);
        return true;
    case RY_TOKEN_POWER:
        take_unit_power(parser, tail);
        return true;
    case RY_TOKEN_OPEN:
    case RY_TOKEN_GROUP_OPEN:
        if (!is_word_at(parser, 1) || ry_sees_domain(parser, 1))
            return false;
        tail->open_brackets++;
        break;
    case RY_TOKEN_CLOSE:
    case RY_TOKEN_GROUP_CLOSE:
        if (!tail->open_brackets)
            return false;
        tail->open_brackets--;
        if (ry_sees(parser, 1, RY_TOKEN_GROUP_OPEN))
            tail->sign = -1; /* The lower half of \frac{m}{s}. */
        break;
    case RY_TOKEN_DIVIDE:
    case RY_TOKEN_TIMES:
    case RY_TOKEN_MINUS:
        if (!is_word_at(parser, 1) && !continues_unit(parser))
            return false;
        tail->sign = ry_sees(parser, 0, RY_TOKEN_DIVIDE) ? -1 : tail->sign;
        break;
    case RY_TOKEN_FRACTION:
        if (!ry_sees_unit(parser))
            return false;
        break;
    case RY_TOKEN_SUBSCRIPT: /* mol H₂O */
        if (!ry_peek(parser, 0)[-1].is_upright || !tail->unit_count)
            return false;
        ry_take(parser);
        ry_nodes_add(parser->arena, &tail->words, ry_parse_argument(parser));
        return true;
    case RY_TOKEN_PRIME:
    case RY_TOKEN_PERIOD:
        break;
    default:
        return false;
    }
    ry_take(parser);
    return true;
}

static const struct ry_node *with_tail(struct ry_parser *parser, const struct ry_node *value,
                                       const struct tail *tail)
{
    struct ry_nodes items = {.is_spoiled = tail->words.is_spoiled};

    if (!tail->unit_count && !tail->words.count)
        return value;
    ry_nodes_add(parser->arena, &items, value);
    for (size_t i = 0; i < tail->unit_count; i++)
        ry_nodes_add(parser->arena, &items,
                     ry_node_new(parser->arena, RY_NODE_UNIT, tail->units[i].exponent,
                                 tail->units[i].name, NULL, 0));
    for (size_t i = 0; i < tail->words.count; i++)
        ry_nodes_add(parser->arena, &items, tail->words.items[i]);
    return ry_node_of(parser->arena, RY_NODE_QUANTITY, 0, &items);
}

/* measure := [CURRENCY] ratio SCALE* [tail] */
static const struct ry_node *parse_measure(struct ry_parser *parser)
{
    const struct ry_node *value = ry_parse_ratio(parser);
    bool is_outermost = parser->depth == 0;

    while (ry_sees(parser, 0, RY_TOKEN_SCALE)) {
        const struct ry_node *scale =
            ry_binary(parser->arena, RY_NODE_POWER, 0, ry_integer(parser->arena, 10),
                      ry_integer(parser->arena, ry_take(parser)->detail));

        value = ry_binary(parser->arena, RY_NODE_PRODUCT, RY_PRODUCT_SCALED, value, scale);
    }
    if (!value || !(ry_sees_unit(parser) || (is_outermost && parser->currency.size)))
        return value;
    struct tail tail = {.sign = 1, .power = 1};

    if (is_outermost && parser->currency.size) {
        take_known_unit(&tail, parser->currency);
        parser->currency = RY_STR("");
    }
    if (ry_sees_unit(parser))
        for (size_t taken = 0; taken < LONGEST_TAIL && take_tail_token(parser, &tail);)
            taken++;
    if (tail.open_brackets)
        return ry_parse_fail(parser, "expected a closing bracket");
    return with_tail(parser, value, &tail);
}

/* quantity := measure measure*, where each ends in a known unit */
const struct ry_node *ry_parse_quantity(struct ry_parser *parser)
{
    const struct ry_node *measure = parse_measure(parser);
    struct ry_nodes parts = {0};

    while (measure && measure->kind == RY_NODE_QUANTITY &&
           ry_node_last(measure)->kind == RY_NODE_UNIT && ry_sees(parser, 0, RY_TOKEN_NUMBER)) {
        ry_nodes_add(parser->arena, &parts, measure);
        measure = parse_measure(parser);
    }
    if (!parts.count)
        return measure;
    ry_nodes_add(parser->arena, &parts, measure);
    return ry_node_of(parser->arena, RY_NODE_COMPOUND, 0, &parts);
}
