/* store.h: reservations on disk, as DIRECTORY/reservation-NAME.json. Each is written whole or not
 * at all: {"version": 1, "reservation": {...}}, under the names in placement.proto. */
#ifndef RY_PLACEMENT_STORE_H
#define RY_PLACEMENT_STORE_H

#include "placement/ledger.h"

/* Fails on a file that it cannot read, rather than give out its GPUs. */
bool ry_store_load(const char *directory, struct ry_ledger *ledger, struct ry_error *error);

bool ry_store_save(const char *directory, const Ry__Reservation *reservation,
                   struct ry_error *error);

/* Harmless if there is no such file. */
bool ry_store_remove(const char *directory, const char *name, struct ry_error *error);

/* Appends one file's text. */
void ry_store_format(const Ry__Reservation *reservation, struct ry_buffer *out);

/* One file's text, as a reservation with a sound plan, in `arena`. NULL on failure. */
Ry__Reservation *ry_store_parse(struct ry_str text, struct ry_arena *arena, struct ry_error *error);

#endif
