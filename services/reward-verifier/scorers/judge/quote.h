/* quote.h: a row's text as data inside a question. */
#ifndef RY_VERIFIER_JUDGE_QUOTE_H
#define RY_VERIFIER_JUDGE_QUOTE_H

#include "common/base/buffer.h"

/* Appends <TAG>, the text and </TAG>, on lines of their own. Whatever in the text could be a tag or
 * a chat template's token has one character replaced by its HTML entity. */
void ry_quote(struct ry_buffer *out, struct ry_str tag, struct ry_str text);

#endif
