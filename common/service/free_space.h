/* free_space.h: when a disk counts as low. It has no lock or clock, and touches no disk.
 *
 * Bytes and inodes are each low when less is free than was used up in the last RY_SPACE_HOURS, or
 * than a reserve. So a job that fills a large disk is told hours ahead, while a disk that is mostly
 * full but steady raises no alarm. */
#ifndef RY_SERVICE_FREE_SPACE_H
#define RY_SERVICE_FREE_SPACE_H

#include <stdint.h>

enum { RY_SPACE_HOURS = 3, RY_SPACE_PERIODS = 18 };

/* The reserve is a tenth of the disk, up to these. */
#define RY_RESERVE_BYTES (UINT64_C(5) << 30)
#define RY_RESERVE_INODES UINT64_C(10000)

enum ry_space_level { RY_SPACE_AMPLE, RY_SPACE_LOW, RY_SPACE_FULL };

/* Of bytes or of inodes. Zero is one without readings. */
struct ry_free_space {
    uint64_t free;
    uint64_t total; /* 0 on a file system that has no such limit. */
    uint64_t period;
    uint64_t most_free[RY_SPACE_PERIODS]; /* In each recent period, as a ring. */
};

/* `now` is in seconds, and never falls. */
void ry_free_space_note(struct ry_free_space *space, uint64_t free, uint64_t total, double now);

/* How far it has fallen from its highest within those hours. */
uint64_t ry_free_space_used_lately(const struct ry_free_space *space);

enum ry_space_level ry_free_space_level(const struct ry_free_space *space, uint64_t most_reserve);

#endif
