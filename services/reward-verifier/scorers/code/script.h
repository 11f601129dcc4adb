/* script.h: a sandbox job's `program` that runs a source as `python main.py` would: as __main__,
 * with a traceback on standard error, and with Python's exit code. */
#ifndef RY_VERIFIER_CODE_SCRIPT_H
#define RY_VERIFIER_CODE_SCRIPT_H

#include "common/base/arena.h"

/* Borrows from `arena`, which is marked as failed if it has no room. */
struct ry_str ry_script_program(struct ry_str source, struct ry_arena *arena);

#endif
