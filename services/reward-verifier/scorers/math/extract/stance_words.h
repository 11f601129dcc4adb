/* stance_words.h: the words with which a response denies, hedges or corrects an answer. */
#ifndef RY_VERIFIER_MATH_EXTRACT_STANCE_WORDS_H
#define RY_VERIFIER_MATH_EXTRACT_STANCE_WORDS_H

#include "common/base/text.h"

/* A word may have several roles. */
enum ry_role {
    RY_ROLE_LIGHT = 1 << 0,     /* Has no role, but brings in no other subject: "the", "it". */
    RY_ROLE_IS = 1 << 1,        /* "is" */
    RY_ROLE_REPORTS = 1 << 2,   /* Puts what follows under an earlier "not": "that", "think". */
    RY_ROLE_NOT = 1 << 3,       /* "never" */
    RY_ROLE_NO = 1 << 4,        /* "no" */
    RY_ROLE_WRONG = 1 << 5,     /* "incorrect" */
    RY_ROLE_FAILS = 1 << 6,     /* The same, with no need of an "is": "fails". */
    RY_ROLE_RIGHT = 1 << 7,     /* Is wrong after "not": "correct", "work". */
    RY_ROLE_ANSWER = 1 << 8,    /* "answer" */
    RY_ROLE_OWN = 1 << 9,       /* Points at the response's own answer: "my", "above". */
    RY_ROLE_DOUBTS = 1 << 10,   /* "doubt", "tempting" */
    RY_ROLE_OR = 1 << 11,       /* "otherwise" */
    RY_ROLE_MAYBE = 1 << 12,    /* "could" */
    RY_ROLE_OTHER = 1 << 13,    /* "also", "another" */
    RY_ROLE_IF = 1 << 14,       /* "suppose" */
    RY_ROLE_THEN = 1 << 15,     /* Ends a condition. */
    RY_ROLE_PAUSE = 1 << 16,    /* "wait", "oops" */
    RY_ROLE_UNDO = 1 << 17,     /* "disregard" */
    RY_ROLE_CORRECTS = 1 << 18, /* Brings in a value in the answer's place: "meant", "real". */
    RY_ROLE_ABOUT = 1 << 19,    /* "roughly" */
    RY_ROLE_CONTRAST = 1 << 20, /* With the next role, a denial: "rather than", "instead of". */
    RY_ROLE_THAN = 1 << 21,
    RY_ROLE_BOUND = 1 << 22,    /* "least" */
    RY_ROLE_OPERATES = 1 << 23, /* On the value after it: "twice", "root". */
    RY_ROLE_OPERATED = 1 << 24, /* On the value before it: "squared". */
    RY_ROLE_LINK = 1 << 25,     /* Opens a remark: "which", "and". */
    RY_ROLE_BECAUSE = 1 << 26,  /* Opens a reason. */
    RY_ROLE_OF_FACTS = 1 << 27, /* Is said of the problem as well as of an answer: "impossible". */
    RY_ROLE_AMENDS = 1 << 28,   /* Opens more working, which may change the answer: "forgot". */
};

/* Ignores the case of ASCII letters. 0 for any other word. */
unsigned ry_roles_of(struct ry_str word);

/* Whether the byte at `at` is a letter of any script, or an apostrophe between letters. */
bool ry_is_in_word(struct ry_str text, size_t at);

/* The word that starts at `at`, or ends at `end`; empty if none does. */
struct ry_str ry_word_at(struct ry_str text, size_t at);
struct ry_str ry_word_before(struct ry_str text, size_t end);

/* Whether the text is a capital from A to J, bare or in brackets. */
bool ry_is_option_label(struct ry_str text);

/* Whether the text starts with such a label, perhaps in a font: "\textbf{(B) } 36". */
bool ry_names_option(struct ry_str text);

#endif
