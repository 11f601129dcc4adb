/* gold_audit.h: whether the math scorers can compare anything with a row's golds by value. */
#ifndef RY_VERIFIER_MATH_GOLD_AUDIT_H
#define RY_VERIFIER_MATH_GOLD_AUDIT_H

#include "common/base/arena.h"
#include "common/rows/row.h"

enum ry_gold_flaw {
    RY_GOLD_FINE,
    RY_GOLD_TEXT,
    RY_GOLD_PLACEHOLDER,
    RY_GOLD_EMPTY,
    RY_GOLD_TOO_LARGE,
    RY_GOLD_UNREADABLE,
    RY_GOLD_FLAW_COUNT,
};

struct ry_gold_finding {
    enum ry_gold_flaw flaw;
    const char *reason; /* NULL for a gold that is fine. */
};

/* The row needs a gold. Of a list it gives the first flaw, but text only if every answer is text,
 * since words beside a formula do no harm. The reason borrows from `arena`. */
struct ry_gold_finding ry_audit_golds(const struct ry_row *row, struct ry_arena *arena);

#endif
