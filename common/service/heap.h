/* heap.h: how a long-lived process uses glibc's malloc. */
#ifndef RY_SERVICE_HEAP_H
#define RY_SERVICE_HEAP_H

#include <stddef.h>

/* Before there are threads. */
void ry_heap_tune(void);

/* Gives free pages back. Without this, resident memory creeps up with every larger burst. */
void ry_heap_trim(void);

size_t ry_heap_allocated_bytes(void);

#endif
