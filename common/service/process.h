/* process.h: a long-lived process's signals, heap and limits, and its duties as a container's first
 * process. */
#ifndef RY_SERVICE_PROCESS_H
#define RY_SERVICE_PROCESS_H

#include <signal.h>

/* Before there are threads. Returns the signals that end a service, which it has blocked. */
sigset_t ry_process_prepare(void);

void ry_process_await_ending(const sigset_t *endings);

size_t ry_heap_allocated_bytes(void);

#endif
