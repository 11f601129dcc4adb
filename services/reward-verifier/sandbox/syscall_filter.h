/* syscall_filter.h: the system calls that a confined program may make, as a seccomp filter. */
#ifndef RY_SANDBOX_SYSCALL_FILTER_H
#define RY_SANDBOX_SYSCALL_FILTER_H

#include "common/base/buffer.h"
#include "common/base/error.h"

/* Each process replaces this constant with its id before it installs the filter. */
enum { RY_FILTER_OWN_PID = 0x7FFFFFF1 };

/* Appends the instructions. Fails where the kernel or the processor cannot use them. */
bool ry_syscall_filter_build(struct ry_buffer *code, struct ry_error *error);

#endif
