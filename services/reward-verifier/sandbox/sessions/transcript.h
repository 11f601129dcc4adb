/* transcript.h: what a run printed, as text for a model. Of a long output it keeps the start, and
 * the end, which has the result or the traceback. */
#ifndef RY_VERIFIER_SANDBOX_SESSIONS_TRANSCRIPT_H
#define RY_VERIFIER_SANDBOX_SESSIONS_TRANSCRIPT_H

#include "common/base/buffer.h"

/* Set `most`, and zero the rest. */
struct ry_transcript {
    size_t most; /* Bytes of the finished text. */
    uint64_t total;
    struct ry_buffer head;
    struct ry_buffer tail;
};

void ry_transcript_add(struct ry_transcript *transcript, struct ry_str bytes);

/* Appends the text, with `note` (ASCII, perhaps empty) as its last line. NUL, and each byte that is
 * not UTF-8, becomes a question mark. Only `text->failed` tells of a failure. */
void ry_transcript_finish(const struct ry_transcript *transcript, struct ry_str note,
                          struct ry_buffer *text);

void ry_transcript_free(struct ry_transcript *transcript);

#endif
