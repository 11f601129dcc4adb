/* identity.h: what a service tells the scheduler of itself, and how others are to reach it. */
#ifndef RY_SERVICE_IDENTITY_H
#define RY_SERVICE_IDENTITY_H

#include "common/service/service.h"

/* The report points to the other two, so this must not be copied. */
struct ry_identity {
    Ry__Report report;
    Ry__Ask ask;
    struct ry_url address;
};

/* `identity` must be zeroed. It borrows from `service`. False when out of memory. */
bool ry_identity_init(struct ry_identity *identity, struct ry_service *service);

/* Fills in the address, and keeps it current. `own` is this host's side towards the scheduler, or
 * NULL if that is not known now. False until the scheduler's name has resolved. */
bool ry_identity_find_address(struct ry_identity *identity, const struct ry_service *service,
                              const struct ry_address *own);

/* Rewrites, from `arena`, each address that stands for the scheduler's host. */
void ry_locate_peers(Ry__Assignment *assignment, const struct ry_address *scheduler,
                     struct ry_arena *arena);

#endif
