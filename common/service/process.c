#include "common/service/process.h"

#include "common/os/files.h"
#include "common/os/host.h"

#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CPUS_PER_ARENA = 4 };
enum { SIGNALLED = 128 }; /* As a shell reports it. */

/* Process 1 inherits every orphan, such as what a reward function leaves behind, and each stays a
 * zombie until it is reaped. So it leaves the work to a child, reaps, passes the `awaited` signals
 * on, and exits as that child does. */
static _Noreturn void reap(pid_t service, sigset_t awaited)
{
    sigaddset(&awaited, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &awaited, NULL);
    for (;;) {
        int number = SIGCHLD;
        int status;

        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
            if (ended == service)
                _exit(WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED + WTERMSIG(status));
        sigwait(&awaited, &number);
        if (number != SIGCHLD)
            kill(service, number);
    }
}

static void tune_heap(void)
{
    /* Or each chunk's memory would go back to the kernel, and be faulted in again for the next. */
    mallopt(M_MMAP_THRESHOLD, 4 * 1024 * 1024);
    mallopt(M_TRIM_THRESHOLD, 16 * 1024 * 1024);

    /* glibc allows eight for each of the host's CPUs, and trims the top of only the first. Rows are
     * scored in arenas of our own, so threads seldom wait for these. */
    mallopt(M_ARENA_MAX, (int)((ry_host_usable_cpus() + CPUS_PER_ARENA - 1) / CPUS_PER_ARENA));
}

sigset_t ry_process_prepare(void)
{
    sigset_t endings;

    sigemptyset(&endings);
    sigaddset(&endings, SIGTERM);
    sigaddset(&endings, SIGINT);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);
    pid_t service = getpid() == 1 ? fork() : -1;

    if (service > 0)
        reap(service, endings);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    tune_heap();
    ry_raise_file_limit();
    return endings;
}

/* Without the trimming, resident memory creeps up with every larger burst. */
void ry_process_await_ending(const sigset_t *endings)
{
    static const struct timespec trim_period = {.tv_sec = 2};

    while (sigtimedwait(endings, NULL, &trim_period) < 0)
        malloc_trim(0);
}

size_t ry_heap_allocated_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();

    return heap.uordblks + heap.hblkhd;
}
