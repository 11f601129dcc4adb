/* stance.h: what the words around a commitment do to it. Only an unbroken run of the words in
 * stance_words.h counts: any other word may bring in another subject, as in "those who did not pass
 * are \boxed{5}". The results borrow from the text. */
#ifndef RY_VERIFIER_MATH_EXTRACT_STANCE_H
#define RY_VERIFIER_MATH_EXTRACT_STANCE_H

#include "reward-verifier/scorers/math/extract/stance_words.h"

struct ry_lead_in {
    bool denies;         /* "not", "if the answer is", "twice". */
    bool offers_another; /* Beside an earlier commitment: "it could also be". */
    bool approximates;   /* An earlier commitment: "or about". */
    bool is_whole_clause;
    bool names_answer;
    bool concludes;      /* "Therefore" */
    struct ry_str rival; /* The 17 of "17 or", with the words after it. */
};

/* Reads back from the end of `before`. `roles` are those of the cue that follows it, if any. */
struct ry_lead_in ry_read_lead_in(struct ry_str before, unsigned roles);

enum ry_sequel_kind {
    RY_SEQUEL_NONE,
    RY_SEQUEL_DENIES,       /* "is wrong", "squared". */
    RY_SEQUEL_RETRACTS,     /* "Wait, no." */
    RY_SEQUEL_ADDS,         /* To an earlier commitment: "is also possible". */
    RY_SEQUEL_REPLACES,     /* "I meant 17." */
    RY_SEQUEL_OFFERS,       /* "or 17" */
    RY_SEQUEL_APPROXIMATES, /* "or about 0.33" */
};

struct ry_sequel {
    enum ry_sequel_kind kind;
    struct ry_str value;  /* For the last three. */
    bool is_closing_fact; /* It denies with a word such as "false", and ends the text. */
};

/* Reads the text after `answer`. `is_named` is whether the answer follows "the answer is". */
struct ry_sequel ry_read_sequel(struct ry_str after, struct ry_str answer, bool is_named);

#endif
