/* words.h: what an English or Chinese word does to a value that stands near it. */
#ifndef RY_VERIFIER_MATH_LEX_WORDS_H
#define RY_VERIFIER_MATH_LEX_WORDS_H

#include "common/base/text.h"

enum ry_word_class {
    RY_WORD_PLAIN,
    RY_WORD_DOUBT,      /* Negates or hedges the clause: "not", "maybe". */
    RY_WORD_BOUND,      /* Makes the next value a bound: "than", "least". */
    RY_WORD_ARITHMETIC, /* Changes the value beside it: "twice", "thirds". */
    RY_WORD_PART,       /* A fraction only after a number in words: "three quarters". */
    RY_WORD_RELATIVE,   /* Names something else through "of" or "from": "a power of 2". */
    RY_WORD_REFERENCE,  /* Makes the next number a label: "step 2". */
    RY_WORD_PRECISION,  /* Makes the number before it a format: "2 decimal places". */
    RY_WORD_METHOD,     /* Says how an answer is given, and perhaps not what it is: "rounded". */
    RY_WORD_NUMBER,     /* "seven" */
    RY_WORD_FILLER,     /* May lead a value and adds nothing: "about". */
    RY_WORD_VERDICT,    /* Is an answer by itself: "yes", "undefined". */
    RY_WORD_REMARK,     /* Is said about an answer: "correct". */
    RY_WORD_CHECKING,   /* Opens a check of an answer: "verify". */
    RY_WORD_DOMAIN,     /* Says what a variable ranges over: "all", "integers". */
};

/* Ignores case. Sets `number`, where it is not NULL, to a number's value or a part's denominator.
 */
enum ry_word_class ry_word_class(struct ry_str word, int *number);

/* 3 for "third"; 0 for a word that is no ordinal. */
int ry_ordinal_value(struct ry_str word);

/* Whether a run of Chinese characters negates, hedges, bounds or changes a value. */
bool ry_chinese_has_doubt(struct ry_str text);

static inline bool ry_is_chinese(uint32_t code)
{
    return code >= 0x3400 && code <= 0x9FFF;
}

#endif
