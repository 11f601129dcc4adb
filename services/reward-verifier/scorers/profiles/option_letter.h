/* option_letter.h: which option slime takes a response to have chosen. */
#ifndef RY_VERIFIER_PROFILES_OPTION_LETTER_H
#define RY_VERIFIER_PROFILES_OPTION_LETTER_H

#include "common/base/text.h"

/* One of the capitals in `valid`, or NUL. */
char ry_chosen_letter(struct ry_str text, const char *valid);

#endif
