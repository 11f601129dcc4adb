#include "reward-verifier/sandbox/watch.h"

#include "common/clock.h"
#include "reward-verifier/sandbox/right_of_way.h"
#include "reward-verifier/sandbox/sample.h"

#include <math.h>
#include <poll.h>
#include <unistd.h>

enum { MOST_THREADS = 256, PIPE_BYTES = 1 << 16 };

/* Seconds. Most runs end before the first sample. */
static const double SAMPLE_PERIOD = 0.02;

/* A run may be blocked for as long as it may compute, and this much longer. */
static const double BLOCKED_GRACE = 1;

/* A slow disk is seldom the program's fault, but the wait must end. */
static const double DISK_WAIT_WEIGHT = 0.1;

static void meet(struct ry_watch *watch, enum ry_sandbox_ending limit)
{
    if (!watch->limit)
        watch->limit = limit;
}

/* Returns whether there may be more to read at once. */
static bool read_stream(struct ry_watch *watch, enum ry_run_stream which)
{
    struct ry_buffer *stream = &watch->streams[which];
    size_t most = which == RY_RUN_TROUBLE ? PIPE_BYTES : watch->job->output_bytes;
    char bytes[PIPE_BYTES];

    if (watch->pipes[which] < 0)
        return false;
    ssize_t size = TEMP_FAILURE_RETRY(read(watch->pipes[which], bytes, sizeof bytes));

    if (size == 0) {
        close(watch->pipes[which]);
        watch->pipes[which] = -1;
    }
    if (size <= 0)
        return false;
    if ((size_t)size > most - stream->size)
        meet(watch, RY_SANDBOX_OUT_OF_OUTPUT);
    ry_buffer_append(stream,
                     ry_str_slice((struct ry_str){bytes, (size_t)size}, 0, most - stream->size));
    return true;
}

/* Returns how much is new. */
static double count_cpu(struct ry_watch *watch, double seconds)
{
    double more = fmax(0, seconds - watch->cpu_seconds);

    *watch->cpu_microseconds += (uint64_t)(more * 1e6);
    watch->cpu_seconds += more;
    return more;
}

static void check_disk(struct ry_watch *watch, struct ry_disk_use unlinked)
{
    struct ry_disk_use use = ry_scratch_measure(watch->scratch, watch->most_disk.entries);

    if (use.bytes + unlinked.bytes > watch->most_disk.bytes ||
        use.entries > watch->most_disk.entries)
        meet(watch, RY_SANDBOX_OUT_OF_OUTPUT);
}

/* A period counts as blocked only if no thread wants a CPU at its end, and then for no more than
 * was planned: the rest is time for which this thread was itself kept waiting. */
static void sample(struct ry_watch *watch)
{
    struct ry_disk_use unlinked = {0};
    double cpu_seconds = 0, weight = 1;

    for (size_t i = 0; i < watch->process_count; i++) {
        struct ry_process_sample now = ry_sample_process(watch->pids[i], watch->scratch, &unlinked);

        if (now.cpu_seconds > watch->job->cpu_seconds)
            meet(watch, RY_SANDBOX_OUT_OF_CPU);
        if (now.threads > MOST_THREADS)
            meet(watch, RY_SANDBOX_OUT_OF_MEMORY);
        ry_give_way(watch->pids[i], *watch->gives_way_until);
        cpu_seconds += now.cpu_seconds;
        weight = fmin(weight, now.is_runnable ? 0 : now.awaits_disk ? DISK_WAIT_WEIGHT : 1);
    }
    watch->blocked_seconds += weight * fmax(0, SAMPLE_PERIOD - count_cpu(watch, cpu_seconds));
    if (watch->blocked_seconds > watch->job->cpu_seconds + BLOCKED_GRACE)
        meet(watch, RY_SANDBOX_OUT_OF_WALL_TIME);
    check_disk(watch, unlinked);
}

void ry_watch_until_end(struct ry_watch *watch)
{
    double next_sample = ry_now() + SAMPLE_PERIOD;

    while (!watch->limit) {
        struct pollfd files[RY_RUN_TROUBLE + 1];
        struct timespec wait = ry_timespec(fmax(0, next_sample - ry_now()));

        /* Trouble ends its process, so it can be read afterwards. */
        for (size_t i = 0; i < RY_RUN_TROUBLE; i++)
            files[i] = (struct pollfd){.fd = watch->pipes[i], .events = POLLIN};
        files[RY_RUN_TROUBLE] = (struct pollfd){.fd = watch->last_process, .events = POLLIN};
        ppoll(files, RY_COUNT(files), &wait, NULL);
        if (files[RY_RUN_TROUBLE].revents)
            return;
        for (enum ry_run_stream i = 0; i < RY_RUN_TROUBLE; i++)
            if (files[i].revents)
                read_stream(watch, i);
        if (ry_now() >= next_sample) {
            sample(watch);
            next_sample = ry_now() + SAMPLE_PERIOD;
        }
    }
}

void ry_watch_finish(struct ry_watch *watch, const struct ry_fork_ending *endings)
{
    double cpu_seconds = 0;

    for (enum ry_run_stream i = 0; i < RY_RUN_STREAMS; i++)
        while (read_stream(watch, i))
            continue;
    for (size_t i = 0; i < watch->process_count; i++) {
        if (endings[i].cpu_seconds > watch->job->cpu_seconds)
            meet(watch, RY_SANDBOX_OUT_OF_CPU);
        cpu_seconds += endings[i].cpu_seconds;
    }
    count_cpu(watch, cpu_seconds);
    check_disk(watch, (struct ry_disk_use){0});
}
