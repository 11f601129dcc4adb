/* characters.h: undoes what encodings and careless escaping did to an answer, before it is lexed.
 */
#ifndef RY_VERIFIER_MATH_LEX_CHARACTERS_H
#define RY_VERIFIER_MATH_LEX_CHARACTERS_H

#include "common/base/arena.h"

/* Spells out superscripts, subscripts, vulgar fractions, full-width forms and other scripts'
 * digits; halves doubled backslashes; restores commands whose first letter became a control
 * character (a form feed and "rac"); and turns other controls but the line feed, and broken UTF-8
 * into spaces. The result borrows from `text` or `arena`. */
struct ry_str ry_plain_characters(struct ry_str text, struct ry_arena *arena);

/* Spaces of any width, controls, and what stands in for broken text. */
bool ry_is_blank_character(uint32_t code);

#endif
