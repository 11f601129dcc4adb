/* reaper.h: the duties of a container's first process. */
#ifndef RY_SERVICE_REAPER_H
#define RY_SERVICE_REAPER_H

#include <signal.h>

/* Process 1 inherits every orphan, such as what a reward function leaves behind, and each stays a
 * zombie until it is reaped. So if this is process 1, it returns in a child. The parent reaps,
 * passes `endings` on, and exits as the child does. `endings` must be blocked, and no thread
 * started. */
void ry_leave_a_reaper(sigset_t endings);

#endif
