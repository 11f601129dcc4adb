/* row_options.h: the options that a row has of its own. */
#ifndef RY_VERIFIER_CORE_ROW_OPTIONS_H
#define RY_VERIFIER_CORE_ROW_OPTIONS_H

#include "common/scoring/scorer_list.h"

/* From a row's `options`. The list is in `arena`, and is empty where the column holds the choices
 * of a question, as it does in many data sets. Fails on a key that no scorer has. */
bool ry_row_options_read(struct ry_str text, struct ry_arena *arena, struct ry_option_list *list,
                         struct ry_error *error);

#endif
