/* qa_words.h: the clean-up that question answering has used since SQuAD. */
#ifndef RY_VERIFIER_PROFILES_QA_WORDS_H
#define RY_VERIFIER_PROFILES_QA_WORDS_H

#include "common/base/arena.h"

/* In lower case, without ASCII punctuation or English articles, and one space between words. */
struct ry_str ry_qa_words(struct ry_str text, struct ry_arena *arena);

#endif
