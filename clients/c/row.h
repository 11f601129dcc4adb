/* row.h: one of the caller's rows, on whichever thread scores it. */
#ifndef RY_LIBRARY_ROW_H
#define RY_LIBRARY_ROW_H

#include "clients/c/rollyard.h"
#include "reward-verifier/verifier.h"

#include <locale.h>

/* The host program may have chosen a locale with a decimal comma. Returns what to go back to. */
locale_t ry_enter_c_locale(void);
void ry_leave_c_locale(locale_t earlier);

/* Copies the message, if there is an `error`. Returns NULL. */
void *ry_library_fail(struct rollyard_error *error, const char *message);

/* Uses only the facilities of `lanes`. For a row that needs another it returns that lane, with an
 * error as the result; else RY_LANE_QUICK. The result borrows from the row and the arena. */
enum ry_lane ry_library_score(struct ry_verifier *verifier, const struct rollyard_row *given,
                              unsigned lanes, struct ry_arena *arena, struct ry_result *result);

/* Copies in `arena`. */
struct rollyard_row ry_library_row_copy(const struct rollyard_row *row, struct ry_arena *arena);
struct rollyard_result ry_library_result(const struct ry_result *result, struct ry_arena *arena);
struct ry_verifier_config ry_library_config(const char *scorer, struct ry_options options,
                                            struct ry_arena *arena);

#endif
