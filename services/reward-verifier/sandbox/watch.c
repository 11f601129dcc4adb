#include "reward-verifier/sandbox/watch.h"

#include "common/base/clock.h"
#include "reward-verifier/sandbox/proc_stats.h"

#include <math.h>
#include <poll.h>
#include <sched.h>
#include <unistd.h>

enum { PIPE_BYTES = 1 << 16 };

/* A run may be blocked for as long as it may compute, and this much longer. */
static const double BLOCKED_GRACE = 1;

/* On top of the program's limit. It must have one, as a program can keep its examiner busy. */
static const double EXAMINER_SECONDS = 30;

/* At most, for each second of the examiner's. The program's side also looks for changes. */
static const double LINK_COST = 4;

static double examiner_limit(const struct ry_sandbox_job *job)
{
    return job->cpu_seconds + EXAMINER_SECONDS;
}

static double program_limit(const struct ry_sandbox_job *job, double examiner_seconds)
{
    return job->cpu_seconds + job->harness_seconds + LINK_COST * examiner_seconds;
}

double ry_run_monitor_most_cpu(const struct ry_sandbox_job *job, bool is_examiner)
{
    return is_examiner ? examiner_limit(job)
                       : program_limit(job, job->examiner.size ? examiner_limit(job) : 0);
}

/* A failure costs only latency. */
void ry_give_way(pid_t pid, double until)
{
    cpu_set_t cpus;
    size_t first = 0;

    if (until == 0 || sched_getaffinity(0, sizeof cpus, &cpus) != 0 || CPU_COUNT(&cpus) < 2)
        return;
    while (!CPU_ISSET(first, &cpus))
        first++;
    if (ry_now() < until)
        CPU_CLR(first, &cpus);
    sched_setaffinity(pid, sizeof cpus, &cpus);
}

static void meet(struct ry_run_monitor *watch, enum ry_sandbox_ending limit)
{
    if (!watch->limit)
        watch->limit = limit;
}

/* Returns whether there may be more to read at once. */
static bool read_stream(struct ry_run_monitor *watch, enum ry_run_stream which)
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

/* Takes each process's time so far. Returns how much of their sum is new. */
static double check_cpu(struct ry_run_monitor *watch, const double seconds[RY_MOST_FORKS])
{
    double program = seconds[0], examiner = seconds[1];
    double more = fmax(0, program + examiner - watch->cpu_seconds);

    if (program > program_limit(watch->job, examiner) || examiner > examiner_limit(watch->job))
        meet(watch, RY_SANDBOX_OUT_OF_CPU);
    *watch->cpu_microseconds += (uint64_t)(more * 1e6);
    watch->cpu_seconds += more;
    return more;
}

static void check_disk(struct ry_run_monitor *watch, struct ry_disk_use unlinked)
{
    struct ry_disk_use use = ry_scratch_measure(watch->scratch, watch->most_disk.entries);

    if (use.bytes + unlinked.bytes > watch->most_disk.bytes ||
        use.entries > watch->most_disk.entries)
        meet(watch, RY_SANDBOX_OUT_OF_OUTPUT);
}

/* A period counts as blocked only if no thread wants a CPU at its end, and then for no more than
 * was planned: the rest is time for which this thread was itself kept waiting. */
static void sample(struct ry_run_monitor *watch)
{
    struct ry_disk_use unlinked = {0};
    double seconds[RY_MOST_FORKS] = {0}, weight = 1;

    for (size_t i = 0; i < watch->process_count; i++)
        seconds[i] = ry_process_cpu_seconds(watch->pids[i]);
    for (size_t i = 0; i < watch->process_count; i++) {
        struct ry_process_sample now = ry_sample_process(watch->pids[i], watch->scratch, &unlinked);

        if (now.threads > RY_MOST_PROGRAM_THREADS)
            meet(watch, RY_SANDBOX_OUT_OF_MEMORY);
        ry_give_way(watch->pids[i], *watch->gives_way_until);
        weight = fmin(weight, ry_blocked_weight(now));
    }
    /* Two that take turns can each be seen asleep, one after the other. */
    if (watch->process_count > 1 && ry_process_cpu_seconds(watch->pids[1]) > seconds[1])
        weight = 0;
    watch->blocked_seconds += weight * fmax(0, RY_SAMPLE_PERIOD - check_cpu(watch, seconds));
    if (watch->blocked_seconds > watch->job->cpu_seconds + BLOCKED_GRACE)
        meet(watch, RY_SANDBOX_OUT_OF_WALL_TIME);
    check_disk(watch, unlinked);
}

void ry_run_monitor_until_end(struct ry_run_monitor *watch)
{
    double next_sample = ry_now() + RY_SAMPLE_PERIOD;

    while (!watch->limit && (watch->pidfds[0] >= 0 || watch->pidfds[1] >= 0)) {
        struct pollfd files[RY_RUN_TROUBLE + RY_MOST_FORKS], *exits = files + RY_RUN_TROUBLE;
        struct timespec wait = ry_timespec(fmax(0, next_sample - ry_now()));

        /* Trouble ends its process, so it can be read afterwards. */
        for (size_t i = 0; i < RY_RUN_TROUBLE; i++)
            files[i] = (struct pollfd){.fd = watch->pipes[i], .events = POLLIN};
        for (size_t i = 0; i < RY_MOST_FORKS; i++)
            exits[i] = (struct pollfd){.fd = watch->pidfds[i], .events = POLLIN};
        ppoll(files, RY_COUNT(files), &wait, NULL);
        for (size_t i = 0; i < RY_MOST_FORKS; i++)
            if (exits[i].revents) {
                close(watch->pidfds[i]);
                watch->pidfds[i] = -1;
            }
        for (enum ry_run_stream i = 0; i < RY_RUN_TROUBLE; i++)
            if (files[i].revents)
                read_stream(watch, i);
        if (ry_now() >= next_sample) {
            sample(watch);
            next_sample = ry_now() + RY_SAMPLE_PERIOD;
        }
    }
}

void ry_run_monitor_finish(struct ry_run_monitor *watch, const struct ry_fork_ending *endings)
{
    double seconds[RY_MOST_FORKS] = {0};

    for (enum ry_run_stream i = 0; i < RY_RUN_STREAMS; i++)
        while (read_stream(watch, i))
            continue;
    for (size_t i = 0; i < watch->process_count; i++)
        seconds[i] = endings[i].cpu_seconds;
    check_cpu(watch, seconds);
    check_disk(watch, (struct ry_disk_use){0});
}
