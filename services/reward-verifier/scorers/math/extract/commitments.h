/* commitments.h: the forms that an answer can take. Others use extract.h.
 * Each reader gives the source RY_SOURCE_NONE where its form does not occur. What it returns
 * borrows from its text and its arena. */
#ifndef RY_VERIFIER_MATH_EXTRACT_COMMITMENTS_H
#define RY_VERIFIER_MATH_EXTRACT_COMMITMENTS_H

#include "reward-verifier/scorers/math/extract/cues.h"
#include "reward-verifier/scorers/math/extract/extract.h"

enum ry_firmness {
    RY_NO_COMMITMENT,
    RY_WEAK_COMMITMENT, /* Plain words or a remark, which count only if nothing firmer does. */
    RY_FIRM_COMMITMENT,
};

/* An answer in its place, whatever the words around it make of it. */
struct ry_commitment {
    struct ry_extraction answer;
    enum ry_firmness firmness;
    size_t start;         /* In the text. */
    struct ry_str before; /* Up to the box, the tag or the cue. */
    struct ry_str after;  /* From the end of the value. */
    unsigned cue_roles;   /* enum ry_role, of the words between `before` and the value. */
    bool is_predicate;    /* As for a statement. */
};

/* The box whose name has its "ox" at `pair`, with those joined to it. */
struct ry_commitment ry_read_boxes(struct ry_str text, size_t pair, struct ry_arena *arena);

/* Whether `at` is inside a box. */
bool ry_is_boxed(struct ry_str text, size_t at);

/* The whole formula, if the box from `start` to `end` is an operand in one; else empty. */
struct ry_str ry_formula_around(struct ry_str text, size_t start, size_t end, bool is_option);

/* These look at the word "answer", in any case, that starts at `word`. */
struct ry_commitment ry_read_answer_block(struct ry_str text, size_t word, struct ry_arena *arena);
struct ry_commitment ry_read_json_field(struct ry_str text, size_t word, struct ry_arena *arena);

/* "#### 72" or "A: 72" as the last line. */
struct ry_commitment ry_read_last_line(struct ry_str text);

/* Whether the content of a box or block only shows where an answer would go: "...", "answer". */
bool ry_is_placeholder(struct ry_str content);

/* What a statement commits to. Its `stated` is set even if that is nothing. */
struct ry_commitment ry_read_statement(const struct ry_statement *statement,
                                       struct ry_arena *arena);

/* The most prominent value of a statement, and the last value of a text. Empty where there is none.
 */
struct ry_str ry_prominent_value(struct ry_str statement);
struct ry_str ry_last_value(struct ry_str text);

#endif
