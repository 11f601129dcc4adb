/* commitments.h: the forms that an answer can take. Others use extract.h.
 * Each finder gives the source RY_SOURCE_NONE where its form does not occur. */
#ifndef RY_MATH_COMMITMENTS_H
#define RY_MATH_COMMITMENTS_H

#include "reward-verifier/math/extract/extract.h"

/* The last box, with those joined to it. Sets `end` to where the text after it starts. */
struct ry_extraction ry_find_box(struct ry_str text, struct ry_arena *arena, size_t *end);

/* These look at the word "answer", in any case, that starts at `word`. */
struct ry_extraction ry_read_answer_block(struct ry_str text, size_t word);
struct ry_extraction ry_read_json_field(struct ry_str text, size_t word, struct ry_arena *arena);

/* What follows an answer cue, up to the end of its sentence. Empty if the English word "answer" or
 * the Chinese cue at `word` opens no statement. Borrows from `text` or `arena`. */
struct ry_str ry_statement_at(struct ry_str text, size_t word, struct ry_arena *arena);

enum ry_firmness {
    RY_NO_COMMITMENT,
    RY_WEAK_COMMITMENT, /* Plain words or a remark, which count only if nothing firmer does. */
    RY_FIRM_COMMITMENT,
};

/* Sets `answer` to what the statement commits to. */
enum ry_firmness ry_read_statement(struct ry_str statement, struct ry_str *answer);

/* "#### 72" or "A: 72" as the last line. */
struct ry_extraction ry_read_last_line(struct ry_str text);

/* For a lenient reading: the most prominent value of a statement, and the last value of a text.
 * Empty where there is none. */
struct ry_str ry_prominent_value(struct ry_str statement);
struct ry_str ry_last_value(struct ry_str text);

#endif
