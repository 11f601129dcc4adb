#include "reward-verifier/scorers/math/tree/describe.h"

/* A node is written as `before`, its items with `between`, and `after`. */
static const struct notation {
    const char *sort;
    const char *before;
    const char *between;
    const char *after;
} notations[RY_NODE_CHOICE + 1] = {
    [RY_NODE_NUMERAL] = {"number in a base", NULL, NULL, NULL},
    [RY_NODE_INFINITY] = {NULL, "∞", "", ""},
    [RY_NODE_ELLIPSIS] = {NULL, "…", "", ""},
    [RY_NODE_SUM] = {NULL, "", " + ", ""},
    [RY_NODE_NEGATION] = {NULL, "-", "", ""},
    [RY_NODE_PLUS_MINUS] = {NULL, "±", "", ""},
    [RY_NODE_PRODUCT] = {NULL, "", " * ", ""},
    [RY_NODE_QUOTIENT] = {NULL, "", " / ", ""},
    [RY_NODE_POWER] = {NULL, "", "^", ""},
    [RY_NODE_ROOT] = {NULL, "root(", ", ", ")"},
    [RY_NODE_FUNCTION] = {NULL, "(", ", ", ")"},
    [RY_NODE_CALL] = {NULL, "(", ", ", ")"},
    [RY_NODE_PERCENT] = {"percentage", "", "", "%"},
    [RY_NODE_DEGREES] = {"angle", "", "", "°"},
    [RY_NODE_RATIO] = {"ratio or time", "", " : ", ""},
    [RY_NODE_CASES] = {"piecewise form", "cases(", "; ", ")"},
    [RY_NODE_SERIES_SUM] = {NULL, "sum(", ", ", ")"},
    [RY_NODE_SERIES_PRODUCT] = {NULL, "product(", ", ", ")"},
    [RY_NODE_INTEGRAL] = {NULL, "integral(", ", ", ")"},
    [RY_NODE_LIMIT] = {NULL, "limit(", ", ", ")"},
    [RY_NODE_DERIVATIVE] = {NULL, "derivative(", ", ", ")"},
    [RY_NODE_SET_BUILDER] = {"set", "{", "", "}"},
    [RY_NODE_LIST] = {"list", "", ", ", ""},
    [RY_NODE_BRACKETS] = {"tuple or interval", "", ", ", ""},
    [RY_NODE_SET] = {"set", "{", ", ", "}"},
    [RY_NODE_MATRIX] = {"matrix", "[", ", ", "]"},
    [RY_NODE_UNION] = {"set", "", " ∪ ", ""},
    [RY_NODE_INTERSECTION] = {"set", "", " ∩ ", ""},
    [RY_NODE_DIFFERENCE] = {"set", "", " ∖ ", ""},
    [RY_NODE_NUMBER_SET] = {"set", NULL, NULL, NULL},
    [RY_NODE_RELATION] = {"relation", "", "", ""},
    [RY_NODE_QUALIFIED] = {"answer with a condition", "", " where ", ""},
    [RY_NODE_QUANTITY] = {"quantity", "", " ", ""},
    [RY_NODE_COMPOUND] = {"quantity", "", " + ", ""},
    [RY_NODE_WORDS] = {"words", NULL, NULL, NULL},
    [RY_NODE_CHOICE] = {"option", "", "", ""},
};

static const char *const function_names[RY_FUNCTION_COUNT] = {
    "sin",        "cos",      "tan",    "cot",    "sec",      "csc",  "arcsin", "arccos",
    "arctan",     "arccot",   "arcsec", "arccsc", "sinh",     "cosh", "tanh",   "coth",
    "sech",       "csch",     "arsinh", "arcosh", "artanh",   "exp",  "ln",     "lg",
    "log",        "abs",      "sgn",    "Re",     "Im",       "conj", "min",    "max",
    "Gamma",      "floor",    "ceil",   "mod",    "residues", "gcd",  "lcm",    "factorial",
    "factorial2", "binomial", "perm",   "det",    "trace",    "rank", "norm",   "diag",
};

const char *ry_describe_sort(const struct ry_node *node)
{
    if (notations[node->kind].sort)
        return notations[node->kind].sort;
    return node->traits & RY_HAS_VARIABLE ? "expression" : "number";
}

static const char *relation_symbol(char relation)
{
    static const char *const symbols[128] = {
        [RY_RELATION_EQUAL] = " = ",    [RY_RELATION_ABOUT] = " ≈ ",
        [RY_RELATION_UNEQUAL] = " ≠ ",  [RY_RELATION_LESS] = " < ",
        [RY_RELATION_GREATER] = " > ",  [RY_RELATION_AT_MOST] = " ≤ ",
        [RY_RELATION_AT_LEAST] = " ≥ ", [RY_RELATION_IN] = " ∈ ",
        [RY_RELATION_NOT_IN] = " ∉ ",   [RY_RELATION_SUBSET] = " ⊂ ",
        [RY_RELATION_SUPERSET] = " ⊃ ", [RY_RELATION_WITHIN] = " ⊆ ",
        [RY_RELATION_CONTAINS] = " ⊇ ", [RY_RELATION_PROPORTIONAL] = " ∝ ",
    };

    return symbols[(unsigned char)relation];
}

static const char *separator(const struct ry_node *node, size_t index)
{
    if (node->kind == RY_NODE_RELATION)
        return relation_symbol(node->text.data[index - 1]);
    if (node->kind == RY_NODE_MATRIX && index % (size_t)node->detail == 0)
        return "; ";
    if (node->kind == RY_NODE_CASES && index % 2)
        return " if ";
    if (node->kind == RY_NODE_LIST && (node->detail & RY_JOINED_BY_OR))
        return " or ";
    return notations[node->kind].between;
}

static bool needs_parentheses(const struct ry_node *parent, const struct ry_node *item)
{
    if (item->kind == RY_NODE_LIST)
        return parent->kind == RY_NODE_LIST;
    return parent->kind >= RY_NODE_SUM && parent->kind <= RY_NODE_RATIO &&
           parent->kind != RY_NODE_ROOT && parent->kind != RY_NODE_FUNCTION &&
           parent->kind != RY_NODE_CALL && item->kind >= RY_NODE_SUM && item->kind <= RY_NODE_POWER;
}

static void describe_leaf(struct ry_buffer *out, const struct ry_node *node)
{
    ry_buffer_append(out, node->text);
    if (node->kind == RY_NODE_NUMERAL)
        ry_buffer_format(out, " (base %d)", node->detail);
    else if (node->kind == RY_NODE_UNIT && node->detail != 1)
        ry_buffer_format(out, "^%d", node->detail);
}

static void describe_opening(struct ry_buffer *out, const struct ry_node *node)
{
    if (node->kind == RY_NODE_FUNCTION)
        ry_buffer_append(out, ry_str_of(function_names[node->detail]));
    else if (node->kind == RY_NODE_CALL)
        ry_buffer_append(out, node->text);
    else if (node->kind == RY_NODE_BRACKETS)
        ry_buffer_append_char(out, node->text.data[0]);
    else if (node->kind == RY_NODE_CHOICE)
        ry_buffer_format(out, "(%.*s)%s", RY_STR_ARG(node->text), node->count ? " " : "");
    ry_buffer_append(out, ry_str_of(notations[node->kind].before));
    if (ry_node_binds(node))
        ry_buffer_format(out, "%.*s: ", RY_STR_ARG(node->text));
}

void ry_describe(struct ry_buffer *out, const struct ry_node *node)
{
    if (!notations[node->kind].before) {
        describe_leaf(out, node);
        return;
    }
    describe_opening(out, node);
    for (size_t i = 0; i < node->count; i++) {
        const struct ry_node *item = node->items[i];
        bool is_subtracted = node->kind == RY_NODE_SUM && i > 0 && item->kind == RY_NODE_NEGATION;

        item = is_subtracted ? item->items[0] : item;
        if (i > 0)
            ry_buffer_append(out, ry_str_of(is_subtracted ? " - " : separator(node, i)));
        ry_buffer_append(out, needs_parentheses(node, item) ? RY_STR("(") : RY_STR(""));
        ry_describe(out, item);
        ry_buffer_append(out, needs_parentheses(node, item) ? RY_STR(")") : RY_STR(""));
    }
    if (node->kind == RY_NODE_BRACKETS)
        ry_buffer_append_char(out, node->text.data[1]);
    ry_buffer_append(out, ry_str_of(notations[node->kind].after));
}
