#include "common/service/disk_monitor.h"

#include "common/base/buffer.h"
#include "common/base/clock.h"
#include "common/base/thread.h"
#include "common/base/values.h"
#include "common/service/free_space.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/statvfs.h>

enum { LONGEST_SHOWN_NAME = 200 }; /* It leaves room for the advice. */

static const double PERIOD = 1;

struct ry_disk_monitor {
    const char *directory;
    struct ry_error shown_name;
    const char *advice;
    const struct ry_log *log;
    struct ry_ticker ticker;

    /* The ticker's own. */
    struct ry_free_space bytes;
    struct ry_free_space inodes;
    enum ry_space_level level;

    pthread_mutex_t lock;
    struct ry_disk_reading reading;
};

static enum ry_space_level judge(const struct ry_disk_monitor *monitor, struct ry_error *trouble)
{
    const struct ry_free_space *bytes = &monitor->bytes, *inodes = &monitor->inodes;
    enum ry_space_level of_bytes = ry_free_space_level(bytes, RY_RESERVE_BYTES);
    enum ry_space_level of_inodes = ry_free_space_level(inodes, RY_RESERVE_INODES);
    enum ry_space_level level = of_inodes > of_bytes ? of_inodes : of_bytes;
    struct ry_error figures;

    if (level == RY_SPACE_AMPLE)
        return level;
    if (of_inodes > of_bytes)
        ry_fail(&figures, "%" PRIu64 " of %" PRIu64 " inodes are free, and %" PRIu64 " were",
                inodes->free, inodes->total, ry_free_space_used_lately(inodes));
    else
        ry_fail(&figures, "%s of %s is free, and %s was", ry_size_words((double)bytes->free).text,
                ry_size_words((double)bytes->total).text,
                ry_size_words((double)ry_free_space_used_lately(bytes)).text);
    ry_fail(trouble, "the data directory %s is %s: %s used up in the last %d hours. %s",
            monitor->shown_name.message, level == RY_SPACE_FULL ? "full" : "running out of space",
            figures.message, RY_SPACE_HOURS, monitor->advice);
    return level;
}

static void log_level(const struct ry_disk_monitor *monitor, const struct ry_disk_reading *reading)
{
    if (monitor->level == RY_SPACE_AMPLE)
        RY_LOG(monitor->log, RY_INFO, "the disk has room again",
               ry_log_text("directory", monitor->directory),
               ry_log_number("free_bytes", (double)reading->free_bytes));
    else if (monitor->level == RY_SPACE_LOW)
        RY_LOG(monitor->log, RY_WARNING, "the disk is low",
               ry_log_text("reason", reading->trouble.message));
    else
        RY_LOG(monitor->log, RY_FAILURE, "the disk takes no more",
               ry_log_text("reason", reading->trouble.message));
}

static void measure(void *opaque)
{
    struct ry_disk_monitor *monitor = opaque;
    struct ry_disk_reading reading = {.directory = monitor->shown_name.message};
    enum ry_space_level before = monitor->level;
    struct statvfs disk;

    if (statvfs(monitor->directory, &disk) == 0) {
        reading.free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
        reading.total_bytes = (uint64_t)disk.f_blocks * disk.f_frsize;
        reading.free_inodes = disk.f_favail;
        reading.total_inodes = disk.f_files;
        ry_free_space_note(&monitor->bytes, reading.free_bytes, reading.total_bytes, ry_now());
        ry_free_space_note(&monitor->inodes, reading.free_inodes, reading.total_inodes, ry_now());
        monitor->level = judge(monitor, &reading.trouble);
    } else {
        ry_fail_errno(&reading.trouble, "the data directory %s cannot be used", reading.directory);
        monitor->level = RY_SPACE_FULL;
    }
    if (monitor->level != before)
        log_level(monitor, &reading);
    pthread_mutex_lock(&monitor->lock);
    monitor->reading = reading;
    pthread_mutex_unlock(&monitor->lock);
}

struct ry_disk_monitor *ry_disk_monitor_start(const char *directory, const char *advice,
                                              const struct ry_log *log, struct ry_error *error)
{
    struct ry_disk_monitor *monitor = ry_allocate(sizeof *monitor, error);
    struct ry_buffer name = {0};

    if (!monitor)
        return NULL;
    monitor->directory = directory;
    monitor->advice = advice ? advice : "Make room on its disk";
    monitor->log = log;
    ry_buffer_append_printable(&name, ry_str_of(directory));
    ry_fail(&monitor->shown_name, "%.*s",
            RY_STR_ARG(ry_str_clip(ry_buffer_text(&name), LONGEST_SHOWN_NAME)));
    ry_buffer_free(&name);
    pthread_mutex_init(&monitor->lock, NULL);
    measure(monitor);
    ry_ticker_init(&monitor->ticker, measure, monitor, PERIOD);
    if (ry_ticker_start(&monitor->ticker, error))
        return monitor;
    free(monitor);
    return NULL;
}

struct ry_disk_reading ry_disk_monitor_read(struct ry_disk_monitor *monitor)
{
    pthread_mutex_lock(&monitor->lock);
    struct ry_disk_reading reading = monitor->reading;

    pthread_mutex_unlock(&monitor->lock);
    return reading;
}

void ry_disk_monitor_stop(struct ry_disk_monitor *monitor)
{
    if (!monitor)
        return;
    ry_ticker_stop(&monitor->ticker);
    free(monitor);
}
