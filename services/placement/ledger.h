/* ledger.h: who holds which GPU: services by the scheduler's quotas, and runs by reservations. It
 * has no lock, disk or clock. Times are Unix times, so that a lease means the same after a restart.
 */
#ifndef RY_PLACEMENT_LEDGER_H
#define RY_PLACEMENT_LEDGER_H

#include "common/base/code.h"
#include "placement/planning/inventory.h"

enum { RY_MOST_RESERVATIONS = 1024 };

/* Zero is empty. It owns its messages. */
struct ry_ledger {
    const struct ry_inventory *stated; /* Borrowed; NULL to plan on the nodes that report. */
    Ry__GpuClaims *claims;             /* The last ones, with those nodes; NULL before the first. */
    Ry__GpuGrants *grants;
    bool is_alone; /* No scheduler will send claims, so no service holds a GPU. */
    Ry__Reservation *reservations[RY_MOST_RESERVATIONS]; /* Each has a sound plan. */
    size_t count;
};

/* As ry_grant_gpus, on what is not reserved, and remembers the result. Refuses claims that it has
 * had, or that later ones have overtaken. */
enum ry_code ry_ledger_grant(struct ry_ledger *ledger, const Ry__GpuClaims *claims,
                             Ry__GpuGrants *grants, struct ry_arena *arena, struct ry_error *error);

/* RY_OK once it knows the nodes, and what services hold. Until then nothing new is reserved. */
enum ry_code ry_ledger_check_informed(const struct ry_ledger *ledger, struct ry_error *error);

/* The results of the next four are in `arena`, and borrow from the ledger until it changes. */

/* As ry_plan, on what nobody holds. */
enum ry_code ry_ledger_plan(const struct ry_ledger *ledger, const Ry__PlanRequest *request,
                            Ry__Plan *plan, struct ry_arena *arena, struct ry_error *error);

void ry_ledger_inventory(const struct ry_ledger *ledger, Ry__Inventory *inventory,
                         struct ry_arena *arena);

/* These two change nothing. The caller makes the draft durable, and then puts it. */
enum ry_code ry_ledger_draft(const struct ry_ledger *ledger, const Ry__ReservationRequest *request,
                             double now, Ry__Reservation *draft, struct ry_arena *arena,
                             struct ry_error *error);
enum ry_code ry_ledger_draft_renewal(const struct ry_ledger *ledger, const Ry__Renewal *renewal,
                                     double now, Ry__Reservation *draft, struct ry_error *error);

/* Takes a result of ry_message_copy, in place of any of its name. There must be room. */
void ry_ledger_put(struct ry_ledger *ledger, Ry__Reservation *reservation);

/* Both borrow. NULL for none; the first then sets `error`. */
const Ry__Reservation *ry_ledger_find(const struct ry_ledger *ledger, const char *name,
                                      struct ry_error *error);
const Ry__Reservation *ry_ledger_first_expired(const struct ry_ledger *ledger, double now);

/* Harmless for a name that is not held. */
void ry_ledger_remove(struct ry_ledger *ledger, const char *name);

void ry_ledger_free(struct ry_ledger *ledger);

#endif
