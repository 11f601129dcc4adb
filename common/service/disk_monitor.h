/* disk_monitor.h: the free space of a data directory. A thread of its own measures it every second,
 * so that whoever asks never waits for the disk. Each change of level is logged. */
#ifndef RY_SERVICE_DISK_MONITOR_H
#define RY_SERVICE_DISK_MONITOR_H

#include "common/base/error.h"
#include "common/telemetry/log.h"

#include <stdint.h>

struct ry_disk_reading {
    const char *directory; /* As valid UTF-8. It lasts until the stop. */
    uint64_t free_bytes;
    uint64_t total_bytes;
    uint64_t free_inodes;
    uint64_t total_inodes;   /* 0 where the file system has no limit. */
    struct ry_error trouble; /* What is wrong, and what to do; empty while there is room. */
};

struct ry_disk_monitor;

/* Measures once before it returns. Borrows its arguments until the stop. `advice` says how to make
 * room, and may be NULL. NULL on failure. */
struct ry_disk_monitor *ry_disk_monitor_start(const char *directory, const char *advice,
                                              const struct ry_log *log, struct ry_error *error);

/* The latest. Safe from any thread. */
struct ry_disk_reading ry_disk_monitor_read(struct ry_disk_monitor *monitor);

/* Accepts NULL. */
void ry_disk_monitor_stop(struct ry_disk_monitor *monitor);

#endif
