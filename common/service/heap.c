#include "common/service/heap.h"

#include "common/os/host.h"

#include <malloc.h>

enum { CPUS_PER_ARENA = 4 };

void ry_heap_tune(void)
{
    /* Or each chunk's memory would go back to the kernel, and be faulted in again for the next. */
    mallopt(M_MMAP_THRESHOLD, 4 * 1024 * 1024);
    mallopt(M_TRIM_THRESHOLD, 16 * 1024 * 1024);

    /* glibc allows eight for each of the host's CPUs, and trims the top of only the first. Rows are
     * scored in arenas of our own, so threads seldom wait for these. */
    mallopt(M_ARENA_MAX, (int)((ry_host_usable_cpus() + CPUS_PER_ARENA - 1) / CPUS_PER_ARENA));
}

void ry_heap_trim(void)
{
    malloc_trim(0);
}

size_t ry_heap_allocated_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();

    return heap.uordblks + heap.hblkhd;
}
