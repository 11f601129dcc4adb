/* token.h: the pieces of an answer, the same whether it was written in LaTeX, ASCII or Unicode. */
#ifndef RY_VERIFIER_MATH_LEX_TOKEN_H
#define RY_VERIFIER_MATH_LEX_TOKEN_H

#include "common/base/text.h"

/* A comment gives the meaning of the token's `detail`. */
enum ry_token_kind {
    RY_TOKEN_END,
    RY_TOKEN_UNKNOWN,

    RY_TOKEN_NUMBER,   /* Its text is digits, a point, and repeating digits in parentheses. */
    RY_TOKEN_EXPONENT, /* Of E notation; its text is the signed digits. */
    RY_TOKEN_NUMERAL,  /* The base. */
    RY_TOKEN_LETTER,
    RY_TOKEN_WORD,
    RY_TOKEN_INFINITY,
    RY_TOKEN_ELLIPSIS,
    RY_TOKEN_EMPTY_SET,
    RY_TOKEN_NUMBER_SET,

    RY_TOKEN_PLUS,
    RY_TOKEN_MINUS,
    RY_TOKEN_PLUS_MINUS, /* 1, or -1 for minus-plus. */
    RY_TOKEN_TIMES,      /* enum ry_product_form */
    RY_TOKEN_DIVIDE,     /* 1 for ÷. */
    RY_TOKEN_MOD,        /* 1 for \pmod. */
    RY_TOKEN_POWER,
    RY_TOKEN_SUBSCRIPT,
    RY_TOKEN_RELATION,     /* enum ry_relation */
    RY_TOKEN_SET_OPERATOR, /* enum ry_node_kind */
    RY_TOKEN_ARROW,

    RY_TOKEN_BANG,
    RY_TOKEN_PRIME,
    RY_TOKEN_PERCENT,
    RY_TOKEN_DEGREE,
    RY_TOKEN_CURRENCY,
    RY_TOKEN_SCALE, /* The power of ten. */

    RY_TOKEN_FUNCTION,     /* enum ry_function */
    RY_TOKEN_FRACTION,     /* 1 for a binomial coefficient. */
    RY_TOKEN_OVER,         /* 1 for \choose. */
    RY_TOKEN_ROOT,         /* The index. */
    RY_TOKEN_BIG_OPERATOR, /* enum ry_node_kind */
    RY_TOKEN_ACCENT,

    RY_TOKEN_OPEN,  /* enum ry_bracket */
    RY_TOKEN_CLOSE, /* enum ry_bracket */
    RY_TOKEN_BAR,   /* enum ry_bar_side */
    RY_TOKEN_GROUP_OPEN,
    RY_TOKEN_GROUP_CLOSE,
    RY_TOKEN_BEGIN, /* enum ry_environment */
    RY_TOKEN_FINISH,
    RY_TOKEN_AMPERSAND,
    RY_TOKEN_ROW_BREAK,

    RY_TOKEN_SEPARATOR, /* enum ry_joiner */
    RY_TOKEN_COLON,
    RY_TOKEN_PERIOD,
    RY_TOKEN_SUCH_THAT,
    RY_TOKEN_CONDITION,
    RY_TOKEN_OTHERWISE,
    RY_TOKEN_FOR_ALL,

    /* The lexer acts on these and passes none of them on. */
    RY_TOKEN_SPACE,    /* 1 for a wide one. */
    RY_TOKEN_SIZE,     /* enum ry_bar_side */
    RY_TOKEN_FONT,     /* enum ry_font */
    RY_TOKEN_IGNORED,  /* How many arguments go with it. */
    RY_TOKEN_NEGATION, /* \not */
};

enum ry_bracket {
    RY_BRACKET_NONE, /* \right. */
    RY_BRACKET_ROUND,
    RY_BRACKET_SQUARE,
    RY_BRACKET_CURLY,
    RY_BRACKET_ANGLE,
    RY_BRACKET_FLOOR,
    RY_BRACKET_CEILING,
};

enum ry_bar_side { RY_BAR_EITHER, RY_BAR_LEFT, RY_BAR_RIGHT };

enum ry_font {
    RY_FONT_MATH,
    RY_FONT_UPRIGHT,
    RY_FONT_TEXT,
    RY_FONT_BLACKBOARD,
    RY_FONT_MEASURE, /* The number of \SI{number}{unit}. */
    RY_FONT_SAME,
};

enum ry_environment {
    RY_ENVIRONMENT_MATRIX,
    RY_ENVIRONMENT_DETERMINANT,
    RY_ENVIRONMENT_ARRAY,
    RY_ENVIRONMENT_CASES,
    RY_ENVIRONMENT_LAYOUT,
};

struct ry_token {
    enum ry_token_kind kind;
    int detail;
    struct ry_str text; /* The canonical spelling. */
    uint32_t partner;   /* For a group's braces, the index of the other one; else 0. */
    bool is_spaced;     /* Some space comes before it. */
    bool is_set_apart;  /* So much space that it starts a new item. */
    bool is_upright;    /* Set in a text or roman font, as units are. */
};

/* Ways to read text that has more than one meaning. Zero is the usual reading. */
enum ry_reading_flag {
    RY_READ_COMMAS_AS_LIST = 1 << 0, /* 100,200 */
    RY_READ_DECIMAL_COMMA = 1 << 1,  /* 3,14 */
    RY_READ_E_AS_CONSTANT = 1 << 2,  /* 2e-1 */
    RY_READ_AS_PROSE = 1 << 3,       /* "5 m" outside any formula is five metres. */
    RY_READ_AS_PRODUCT = 1 << 4,     /* 2km */
    RY_READ_AS_OPTION = 1 << 5,      /* B (12) */
};

#endif
