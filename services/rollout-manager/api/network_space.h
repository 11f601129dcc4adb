/* network_space.h: keeps the uploaded networks, with the uploads in progress, within
 * --network-space. Safe from any thread. */
#ifndef RY_MANAGER_API_NETWORK_SPACE_H
#define RY_MANAGER_API_NETWORK_SPACE_H

#include "common/base/error.h"

#include <pthread.h>
#include <stdint.h>

/* The caller sets `limit`, and initialises the lock. */
struct ry_network_space {
    double limit;
    pthread_mutex_t lock;
    uint64_t stored; /* As last measured. */
    uint64_t claimed;
};

/* An upload's share. The caller sets the first two members, which are borrowed. */
struct ry_space_claim {
    struct ry_network_space *space;
    const char *folder; /* Of all networks. */
    uint64_t bytes;
};

/* Makes it enough for a file of `size`, or fails and says what to do. */
bool ry_space_claim_grow(struct ry_space_claim *claim, uint64_t size, struct ry_error *error);

/* Once the file is in place, or is given up. Harmless when repeated. */
void ry_space_claim_end(struct ry_space_claim *claim);

#endif
