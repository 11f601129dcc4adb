/* questions.h: the new questions that a base model invents when it runs on after its answer. */
#ifndef RY_VERIFIER_CORE_QUESTIONS_H
#define RY_VERIFIER_CORE_QUESTIONS_H

#include "common/base/scan.h"

/* Adds the pairs of bytes that signal a question. */
void ry_add_question_pairs(struct ry_pairs *pairs);

/* Where the question starts that the pair at `at` signals, or RY_NOT_FOUND. */
size_t ry_question_at(struct ry_str text, size_t at);

/* The start of the first question that starts after `after`, or RY_NOT_FOUND. */
size_t ry_next_question(struct ry_str text, size_t after);

/* Whether the reply starts with a first question, so that the later ones are its steps too. */
bool ry_poses_own_questions(struct ry_str reply);

#endif
