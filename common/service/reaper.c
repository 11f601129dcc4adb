#include "common/service/reaper.h"

#include <sys/wait.h>
#include <unistd.h>

enum { SIGNALLED = 128 }; /* As a shell reports it. */

static _Noreturn void reap(pid_t service, const sigset_t *awaited)
{
    for (;;) {
        int number = SIGCHLD;
        int status;

        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
            if (ended == service)
                _exit(WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED + WTERMSIG(status));
        sigwait(awaited, &number);
        if (number != SIGCHLD)
            kill(service, number);
    }
}

void ry_leave_a_reaper(sigset_t endings)
{
    pid_t service = getpid() == 1 ? fork() : -1;

    if (service <= 0)
        return;
    sigaddset(&endings, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);
    reap(service, &endings);
}
