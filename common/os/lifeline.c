/* When one end of a pipe closes, the kernel signals the owner of the other. Only this process holds
 * the ends, and either may be the first to close. */
#include "common/os/lifeline.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static bool tie_end(int end, pid_t group)
{
    return fcntl(end, F_SETOWN, -group) == 0 && fcntl(end, F_SETSIG, SIGKILL) == 0 &&
           fcntl(end, F_SETFL, O_ASYNC) == 0;
}

bool ry_lifeline_tie(struct ry_lifeline *lifeline, pid_t group)
{
    *lifeline = (struct ry_lifeline){{-1, -1}};
    return pipe2(lifeline->ends, O_CLOEXEC) == 0 && tie_end(lifeline->ends[0], group) &&
           tie_end(lifeline->ends[1], group);
}

void ry_lifeline_cut(struct ry_lifeline *lifeline)
{
    for (size_t i = 0; i < 2; i++) {
        if (lifeline->ends[i] >= 0)
            close(lifeline->ends[i]);
        lifeline->ends[i] = -1;
    }
}
