/* node.h: an answer as a tree. Nodes never change, live in an arena, and may be shared.
 *
 * Every constructor returns NULL if given a NULL item, or if the tree would pass its limits, so a
 * builder checks only its final result. */
#ifndef RY_VERIFIER_MATH_TREE_NODE_H
#define RY_VERIFIER_MATH_TREE_NODE_H

#include "common/base/arena.h"

enum { RY_MAX_TREE_DEPTH = 128, RY_MAX_TREE_SIZE = 16384 };

/* Comments give the items, then the meaning of `detail` and `text`. */
enum ry_node_kind {
    RY_NODE_NUMBER,  /* text: as RY_TOKEN_NUMBER */
    RY_NODE_NUMERAL, /* detail: the base; text: the digits */
    RY_NODE_SYMBOL,  /* text: the name, with its accents and subscript */
    RY_NODE_INFINITY,
    RY_NODE_ELLIPSIS,
    RY_NODE_SUM,        /* terms; detail: 1 for a mixed number */
    RY_NODE_NEGATION,   /* operand */
    RY_NODE_PLUS_MINUS, /* operand; detail: the upper sign */
    RY_NODE_PRODUCT,    /* factors; detail: enum ry_product_form */
    RY_NODE_QUOTIENT,   /* dividend, divisor; detail: 1 if written with ÷ */
    RY_NODE_POWER,      /* base, exponent */
    RY_NODE_ROOT,       /* radicand, index */
    RY_NODE_FUNCTION,   /* arguments; detail: enum ry_function */
    RY_NODE_CALL,       /* arguments; text: the name of an unknown function */
    RY_NODE_PERCENT,    /* operand */
    RY_NODE_DEGREES,    /* operand */
    RY_NODE_RATIO,      /* terms; detail: enum ry_ratio_form */
    RY_NODE_CASES,      /* value, condition, value, ...; a last value alone is "otherwise" */

    /* These bind the variable named by `text` in their first item. */
    RY_NODE_SERIES_SUM,     /* term, first, last */
    RY_NODE_SERIES_PRODUCT, /* factor, first, last */
    RY_NODE_INTEGRAL,       /* integrand, and if definite: from, to */
    RY_NODE_LIMIT,          /* expression, target; detail: the side, or 0 for both */
    RY_NODE_DERIVATIVE,     /* expression, point; detail: the order */
    RY_NODE_SET_BUILDER,    /* condition */

    /* From here on, as for the set builder, a node is no single number. */
    RY_NODE_LIST,     /* items; detail: the enum ry_joiner flags that were seen */
    RY_NODE_BRACKETS, /* two or more items of a tuple or interval; text: the two brackets */
    RY_NODE_SET,      /* elements */
    RY_NODE_MATRIX,   /* entries, row by row; detail: the number of columns */
    RY_NODE_UNION,
    RY_NODE_INTERSECTION,
    RY_NODE_DIFFERENCE,
    RY_NODE_NUMBER_SET, /* text: its symbol and any sign */
    RY_NODE_RELATION,   /* sides; text: an enum ry_relation between each two */
    RY_NODE_QUALIFIED,  /* answer, condition; detail: 1 if that only gives a variable's domain */
    RY_NODE_QUANTITY,   /* value, then units and words */
    RY_NODE_COMPOUND,   /* quantities, as in 2 hours 30 minutes */
    RY_NODE_UNIT,       /* detail: the exponent; text: the name */
    RY_NODE_WORDS,      /* text: in lower case, without spaces */
    RY_NODE_CHOICE,     /* its text, if any; text: the label; detail: enum ry_choice_form */
};

enum ry_function {
    RY_FUNCTION_SIN,
    RY_FUNCTION_COS,
    RY_FUNCTION_TAN,
    RY_FUNCTION_COT,
    RY_FUNCTION_SEC,
    RY_FUNCTION_CSC,
    RY_FUNCTION_ASIN,
    RY_FUNCTION_ACOS,
    RY_FUNCTION_ATAN,
    RY_FUNCTION_ACOT,
    RY_FUNCTION_ASEC,
    RY_FUNCTION_ACSC,
    RY_FUNCTION_SINH,
    RY_FUNCTION_COSH,
    RY_FUNCTION_TANH,
    RY_FUNCTION_COTH,
    RY_FUNCTION_SECH,
    RY_FUNCTION_CSCH,
    RY_FUNCTION_ASINH,
    RY_FUNCTION_ACOSH,
    RY_FUNCTION_ATANH,
    RY_FUNCTION_EXP,
    RY_FUNCTION_LN,
    RY_FUNCTION_LG,
    RY_FUNCTION_LOG, /* A second argument is the base. */
    RY_FUNCTION_ABS,
    RY_FUNCTION_SIGN,
    RY_FUNCTION_REAL_PART,
    RY_FUNCTION_IMAGINARY_PART,
    RY_FUNCTION_CONJUGATE,
    RY_FUNCTION_MIN,
    RY_FUNCTION_MAX,
    RY_FUNCTION_GAMMA,
    RY_FUNCTION_FLOOR,
    RY_FUNCTION_CEILING,
    RY_FUNCTION_MOD,
    RY_FUNCTION_CONGRUENCE, /* As MOD, but written "(mod m)": a whole class of residues. */
    RY_FUNCTION_GCD,
    RY_FUNCTION_LCM,
    RY_FUNCTION_FACTORIAL,
    RY_FUNCTION_DOUBLE_FACTORIAL,
    RY_FUNCTION_BINOMIAL,
    RY_FUNCTION_PERMUTATIONS,
    RY_FUNCTION_DETERMINANT,
    RY_FUNCTION_TRACE,
    RY_FUNCTION_RANK,
    RY_FUNCTION_NORM,
    RY_FUNCTION_DIAGONAL,
    RY_FUNCTION_COUNT,
};

enum ry_relation {
    RY_RELATION_EQUAL = '=',
    RY_RELATION_ABOUT = '~',
    RY_RELATION_PROPORTIONAL = 'p',
    RY_RELATION_UNEQUAL = '!',
    RY_RELATION_LESS = '<',
    RY_RELATION_GREATER = '>',
    RY_RELATION_AT_MOST = 'l',
    RY_RELATION_AT_LEAST = 'g',
    RY_RELATION_IN = 'e',
    RY_RELATION_NOT_IN = 'n',
    RY_RELATION_SUBSET = '(',
    RY_RELATION_SUPERSET = ')',
    RY_RELATION_WITHIN = '[',
    RY_RELATION_CONTAINS = ']',
};

enum ry_joiner {
    RY_JOINED_BY_COMMA = 1 << 0,
    RY_JOINED_BY_AND = 1 << 1,
    RY_JOINED_BY_SEMICOLON = 1 << 2,
    RY_JOINED_BY_OR = 1 << 3,
    RY_JOINED_AS_BOXES = 1 << 4,
};

enum ry_product_form { RY_PRODUCT_PLAIN, RY_PRODUCT_DOT, RY_PRODUCT_CROSS, RY_PRODUCT_SCALED };
enum ry_ratio_form { RY_RATIO_PLAIN, RY_RATIO_OR_TIME, RY_RATIO_ONLY_TIME };

enum ry_choice_form {
    RY_CHOICE_OPTION,
    RY_CHOICE_OR_NAME, /* "E. coli" */
    RY_CHOICE_PART,    /* One of "(a) 12 (b) 30". */
};

/* What occurs anywhere in a tree, so that nothing needs a walk to ask. */
enum ry_trait {
    RY_HAS_VARIABLE = 1 << 0,
    RY_HAS_I = 1 << 1,
    RY_HAS_E = 1 << 2,
    RY_HAS_NUMBER = 1 << 3,
    RY_HAS_PLUS_MINUS = 1 << 4,
    RY_HAS_PERCENT = 1 << 5,
    RY_HAS_DEGREES = 1 << 6,
    RY_HAS_BARE_LOG = 1 << 7,
    RY_HAS_DISCRETE = 1 << 8, /* Something meant for integers: floor, factorial, (-1)^n. */
    RY_HAS_KINK = 1 << 9,     /* Something whose formula or domain changes from place to place. */
    RY_HAS_ARRAY = 1 << 10,
    RY_HAS_WORDS = 1 << 11,
    RY_HAS_UNIT = 1 << 12,
    RY_HAS_ELLIPSIS = 1 << 13,
    RY_HAS_CALL = 1 << 14,
    RY_HAS_CHAIN = 1 << 15,            /* A relation, of any length. */
    RY_HAS_MATRIX_OPERATION = 1 << 16, /* One that ry_expand_matrices has carried out. */
};

struct ry_node {
    enum ry_node_kind kind;
    int detail;
    struct ry_str text;
    uint64_t hash;
    uint32_t traits;
    uint32_t depth;
    uint32_t size;   /* Nodes, counting shared ones each time. */
    uint32_t digits; /* In all its numbers. */
    size_t count;
    const struct ry_node *items[];
};

/* Items as they are gathered. Zero is empty. Adding NULL spoils the node that is made from it. */
struct ry_nodes {
    const struct ry_node **items;
    size_t count;
    bool is_spoiled;
};

void ry_nodes_add(struct ry_arena *arena, struct ry_nodes *nodes, const struct ry_node *node);

/* Borrows `text`, and copies the array of items. */
const struct ry_node *ry_node_new(struct ry_arena *arena, enum ry_node_kind kind, int detail,
                                  struct ry_str text, const struct ry_node *const *items,
                                  size_t count);

const struct ry_node *ry_node_of(struct ry_arena *arena, enum ry_node_kind kind, int detail,
                                 const struct ry_nodes *nodes);
const struct ry_node *ry_leaf(struct ry_arena *arena, enum ry_node_kind kind, struct ry_str text);
const struct ry_node *ry_unary(struct ry_arena *arena, enum ry_node_kind kind, int detail,
                               const struct ry_node *operand);
const struct ry_node *ry_binary(struct ry_arena *arena, enum ry_node_kind kind, int detail,
                                const struct ry_node *left, const struct ry_node *right);
const struct ry_node *ry_integer(struct ry_arena *arena, int64_t value);
const struct ry_node *ry_subtract(struct ry_arena *arena, const struct ry_node *left,
                                  const struct ry_node *right);
const struct ry_node *ry_multiply(struct ry_arena *arena, const struct ry_node *left,
                                  const struct ry_node *right);
const struct ry_node *ry_relate(struct ry_arena *arena, const struct ry_node *left,
                                enum ry_relation relation, const struct ry_node *right);

/* A copy that also has `trait`, until it is rewritten. */
const struct ry_node *ry_with_trait(struct ry_arena *arena, const struct ry_node *node,
                                    enum ry_trait trait);

bool ry_node_same(const struct ry_node *a, const struct ry_node *b);

/* Whether the symbol occurs outside anything that binds it. */
bool ry_node_mentions(const struct ry_node *node, struct ry_str name);

/* Whether every variable in it is bound, as in a definite integral. */
bool ry_node_is_constant(const struct ry_node *node);

/* A number of at most nine digits, without a point. */
bool ry_node_small_integer(const struct ry_node *node, int *value);

/* The relation that holds with the sides swapped. */
enum ry_relation ry_relation_flipped(enum ry_relation relation);

static inline bool ry_node_is_scalar(const struct ry_node *node)
{
    return node->kind < RY_NODE_SET_BUILDER;
}

static inline bool ry_node_binds(const struct ry_node *node)
{
    return node->kind >= RY_NODE_SERIES_SUM && node->kind <= RY_NODE_SET_BUILDER;
}

/* Not a mixed number. */
static inline bool ry_node_is_sum(const struct ry_node *node)
{
    return node->kind == RY_NODE_SUM && !node->detail;
}

static inline bool ry_node_is_function(const struct ry_node *node, enum ry_function function)
{
    return node->kind == RY_NODE_FUNCTION && node->detail == (int)function;
}

static inline const struct ry_node *ry_node_unsigned(const struct ry_node *node)
{
    return node->kind == RY_NODE_NEGATION ? node->items[0] : node;
}

static inline const struct ry_node *ry_node_last(const struct ry_node *node)
{
    return node->items[node->count - 1];
}

#endif
