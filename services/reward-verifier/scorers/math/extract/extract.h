/* extract.h: the answer that a response commits to. The rules are in docs/grading.md. */
#ifndef RY_VERIFIER_MATH_EXTRACT_EXTRACT_H
#define RY_VERIFIER_MATH_EXTRACT_EXTRACT_H

#include "reward-verifier/core/graded_text.h"

enum ry_source {
    RY_SOURCE_NONE,
    RY_SOURCE_BOX,
    RY_SOURCE_BOXES,
    RY_SOURCE_FORMULA,
    RY_SOURCE_ALTERNATIVES,
    RY_SOURCE_ANSWER_BLOCK,
    RY_SOURCE_JSON_FIELD,
    RY_SOURCE_STATEMENT,
    RY_SOURCE_LAST_LINE,
    RY_SOURCE_LAST_VALUE, /* No commitment; only a lenient reading takes it. */
};

struct ry_extract_options {
    bool require_box;
    bool is_lenient;
};

struct ry_extraction {
    enum ry_source source;
    struct ry_str text;
    struct ry_str repeated; /* Where all of several boxes hold the same text, that text. */
    struct ry_str list;     /* Where the boxes of the last sentence may be a list, that list. */
    struct ry_str
        stated; /* The statement as written, even with a problem: a gold may be that text. */
    struct ry_str words;  /* Those after a stated value that say what it counts: "even factors". */
    struct ry_str before; /* The text around a lone box or statement, for surroundings.h. */
    struct ry_str after;
    const char *problem; /* Why there is no answer; static. NULL if there is one. */
};

/* The result borrows from the reply's text and `arena`. */
struct ry_extraction ry_extract(const struct ry_graded_text *reply,
                                const struct ry_extract_options *options, struct ry_arena *arena);

const char *ry_source_name(enum ry_source source);

#endif
