/* facilities.h: the caller's facilities, which each process starts for itself when it needs them.
 * Safe from any thread. */
#ifndef RY_LIBRARY_FACILITIES_H
#define RY_LIBRARY_FACILITIES_H

#include "clients/c/rollyard.h"
#include "reward-verifier/core/facilities.h"

/* The lanes that its settings ask for. Accepts NULL. */
unsigned ry_library_lanes(const struct rollyard_facilities *own);

/* Starts them if need be. Until the release they run on, and `own` is not freed. NULL on failure.
 */
struct ry_facilities *ry_library_acquire(struct rollyard_facilities *own, struct ry_error *error);
void ry_library_release(struct rollyard_facilities *own);

#endif
