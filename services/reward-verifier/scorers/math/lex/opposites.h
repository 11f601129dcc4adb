/* opposites.h: the words beside a value that exclude each other, as "north" and "south" do. */
#ifndef RY_VERIFIER_MATH_LEX_OPPOSITES_H
#define RY_VERIFIER_MATH_LEX_OPPOSITES_H

#include "common/base/lexicon.h"

/* The words of this group negate the next word: "non", "anti". */
enum { RY_NEGATING_GROUP = 0, RY_OPPOSITE_GROUPS = 12 };

/* The row's kind is the word's group, and its detail the word's sense there. Two words of a group
 * are opposites if their senses differ. NULL for any other word. */
const struct ry_lexicon_row *ry_opposite_find(struct ry_str word);

#endif
