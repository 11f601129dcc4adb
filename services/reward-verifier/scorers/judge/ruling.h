/* ruling.h: what a judge is asked, and what comes of it. No sockets here. */
#ifndef RY_VERIFIER_JUDGE_RULING_H
#define RY_VERIFIER_JUDGE_RULING_H

#include "common/base/error.h"
#include "common/rows/row.h"

struct ry_question {
    struct ry_str text; /* Borrowed. */
    bool wants_score;

    /* It has a trivial response, and follows an `undecided` to tell whether the real one was the
     * cause. It is never `undecided` itself, and never answered from the cache. */
    bool is_control;

    /* The JSON member that must hold the verdict. No quoted text contains this name. */
    char member[32];
};

struct ry_ruling {
    enum ry_status status;
    double score; /* From 0 to 1. */
    struct ry_error reason;
};

/* Appends the body of a request for a chat completion. */
void ry_question_write(struct ry_buffer *out, const struct ry_question *question,
                       struct ry_str model, bool has_schema);

/* From what the judge said. `secret` may be NULL; no reason repeats it. */
struct ry_ruling ry_ruling_of_words(const struct ry_question *question, struct ry_str words,
                                    const char *secret);

/* Likewise from the body of a chat completion. */
struct ry_ruling ry_ruling_of_reply(const struct ry_question *question, struct ry_str body,
                                    const char *secret);

/* For a response that the judge cannot be shown. An error would spare it the lowest reward. */
#define RY_RULING_TOO_LONG                                                                         \
    ((struct ry_ruling){RY_UNDECIDED, 0, {"too long for the judge's context"}})
#define RY_RULING_FILTERED ((struct ry_ruling){RY_UNDECIDED, 0, {"the judge refused to read it"}})

#endif
