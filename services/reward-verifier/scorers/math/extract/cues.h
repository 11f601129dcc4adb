/* cues.h: the words that announce an answer, and the statements that they open. */
#ifndef RY_VERIFIER_MATH_EXTRACT_CUES_H
#define RY_VERIFIER_MATH_EXTRACT_CUES_H

#include "common/base/arena.h"

enum ry_cue_kind {
    RY_CUE_BOX,
    RY_CUE_ANSWER,
    RY_CUE_SHORT, /* "Ans:" */
    RY_CUE_RESULT,
    RY_CUE_VALUE,
    RY_CUE_OPTION,
    RY_CUE_CHINESE,
    RY_CUE_FOREIGN, /* "Answer" in any other language. */
};

struct ry_cue {
    enum ry_cue_kind kind;
    size_t start;
    size_t size;
};

/* The last cue that starts before `end`. False if there is none. */
bool ry_previous_cue(struct ry_str text, size_t end, struct ry_cue *cue);

struct ry_statement {
    struct ry_str text;    /* Up to the end of its sentence, or to its reason. Empty for none. */
    struct ry_str context; /* Holds `text`: the response, or a plainer copy of a part of it. */
    size_t cue_start;      /* In `context`. */
    bool is_predicate;     /* It follows "is", so it need not be a sentence of its own. */
    bool is_weak;          /* Its cue is one that working has too: "the result is". */
    bool is_foreign;
    bool needs_value; /* It commits only if it starts with a value. */
};

/* Where the statement of a cue starts, with the last four members set; or RY_NOT_FOUND. */
size_t ry_cue_end(struct ry_str text, struct ry_cue cue, struct ry_statement *statement);
size_t ry_foreign_cue_end(struct ry_str text, struct ry_cue cue, struct ry_statement *statement);

/* The statement that comes before its cue, as in "B is the answer" and "Option B is correct". */
struct ry_statement ry_statement_before(struct ry_str text, struct ry_cue cue);

/* An option that the last words choose: "I go with D.", "D is correct." */
struct ry_statement ry_closing_choice(struct ry_str text);

/* The statement of a cue, on either side. It ends by `limit`, and borrows from `text` or `arena`.
 */
struct ry_statement ry_statement_at(struct ry_str text, struct ry_cue cue, size_t limit,
                                    struct ry_arena *arena);

/* A foreign statement without the words around its value that pieces.h cannot tell from it. Empty
 * if it has a word that denies, hedges or bounds. */
struct ry_str ry_plain_foreign_statement(struct ry_str text);

#endif
