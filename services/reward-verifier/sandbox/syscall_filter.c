#include "reward-verifier/sandbox/syscall_filter.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#if defined(__x86_64__) || defined(__AARCH64EL__)

#ifdef __x86_64__
#define ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

/* From clone3 on, calls seem not to exist, so that the C library falls back on older ones. That
 * covers x32's too. */
enum { FIRST_ABSENT = 435 };

/* clang-format off */
static const uint16_t ALLOWED[] = {
    /* Files that it has open. */
    SYS_read, SYS_readv, SYS_pread64, SYS_write, SYS_writev, SYS_pwrite64, SYS_lseek, SYS_close,
    SYS_dup, SYS_dup3, SYS_fstat, SYS_getdents64, SYS_ftruncate, SYS_fchdir, SYS_pipe2,
    SYS_sendto, SYS_recvfrom, SYS_shutdown, SYS_getsockname, SYS_getpeername, SYS_getsockopt,
    SYS_ppoll, SYS_pselect6, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait,
    /* Paths: Landlock decides on changes, and the rest only look. */
    SYS_mkdirat, SYS_unlinkat, SYS_renameat, SYS_renameat2, SYS_newfstatat, SYS_statx,
    SYS_faccessat, SYS_readlinkat, SYS_getcwd, SYS_chdir, SYS_umask,
    /* Its own memory, threads and signals. */
    SYS_brk, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_futex, SYS_set_robust_list, SYS_rseq,
    SYS_sched_yield, SYS_sched_getaffinity, SYS_exit, SYS_exit_group, SYS_restart_syscall,
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigpending, SYS_rt_sigsuspend,
    SYS_rt_sigtimedwait, SYS_sigaltstack, SYS_getitimer, SYS_setitimer,
    /* Time, and facts. */
    SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep, SYS_nanosleep, SYS_gettimeofday,
    SYS_times, SYS_getrusage, SYS_getrandom, SYS_getpid, SYS_getppid, SYS_gettid, SYS_getuid,
    SYS_geteuid, SYS_getgid, SYS_getegid, SYS_getcpu, SYS_uname, SYS_sysinfo,
#ifdef __x86_64__
    /* Older forms of the above. */
    SYS_dup2, SYS_pipe, SYS_poll, SYS_select, SYS_epoll_wait, SYS_mkdir, SYS_rmdir, SYS_unlink,
    SYS_rename, SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_alarm, SYS_pause, SYS_time,
#endif
};
/* clang-format on */

#define ALLOW SECCOMP_RET_ALLOW
#define FAIL(number) (SECCOMP_RET_ERRNO | (number))
#define PRETEND FAIL(0)
#define END_WITH_SIGSYS SECCOMP_RET_KILL_PROCESS
#define UNLESS 0x8000U /* With an action: it is for any other value. */
#define ALL UINT32_MAX

#define THREAD (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD)
#define THREAD_OPTIONS                                                                             \
    (CLONE_SYSVSEM | CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID | CLONE_DETACHED)

/* The first rule whose argument has that value under the mask decides. */
static const struct rule {
    uint32_t call, argument, mask, value, action;
} RULES[] = {
    /* Older Landlocks let a file be truncated if it is not opened for writing. */
    {SYS_openat, 2, O_ACCMODE | O_TRUNC, O_RDONLY | O_TRUNC, FAIL(EACCES)},
    {SYS_openat, 2, O_ACCMODE, O_ACCMODE, FAIL(EACCES)},
    {SYS_openat, 0, 0, 0, ALLOW},

    /* Shared memory stays when its mapping shrinks, so it would escape the limit. */
    {SYS_mmap, 3, MAP_SHARED | MAP_ANONYMOUS, MAP_SHARED | MAP_ANONYMOUS, FAIL(EPERM)},
    {SYS_mmap, 3, MAP_HUGETLB, 0, ALLOW},
    {SYS_madvise, 2, ALL, MADV_DONTNEED, ALLOW},
    {SYS_madvise, 0, 0, 0, FAIL(EINVAL)},

    {SYS_clone, 0, ~(uint32_t)THREAD_OPTIONS, THREAD, ALLOW},

    /* SIGKILL means a kill from outside, which is not the program's failure. So a program can
     * neither send it, nor have the kernel send it at a CPU limit of its own. With SIGCONT, a
     * thread could undo the stop of a session that is idle. */
    {SYS_kill, 0, ALL, RY_FILTER_OWN_PID, UNLESS | FAIL(EPERM)},
    {SYS_kill, 1, ALL, SIGKILL, END_WITH_SIGSYS},
    {SYS_kill, 1, ALL, SIGCONT, FAIL(EPERM)},
    {SYS_kill, 0, 0, 0, ALLOW},
    {SYS_tgkill, 0, ALL, RY_FILTER_OWN_PID, UNLESS | FAIL(EPERM)},
    {SYS_tgkill, 2, ALL, SIGKILL, END_WITH_SIGSYS},
    {SYS_tgkill, 2, ALL, SIGCONT, FAIL(EPERM)},
    {SYS_tgkill, 0, 0, 0, ALLOW},
    {SYS_prlimit64, 1, ALL, RLIMIT_CPU, FAIL(EPERM)},
    {SYS_prlimit64, 0, ALL, 0, ALLOW},

    /* For asyncio. A connected stream can reach nothing but its other end. */
    {SYS_socketpair, 0, ALL, AF_UNIX, UNLESS | FAIL(EPERM)},
    {SYS_socketpair, 1, ~(uint32_t)(SOCK_CLOEXEC | SOCK_NONBLOCK), SOCK_STREAM, ALLOW},

    /* No locks, leases, owners to signal or larger pipes. */
    {SYS_fcntl, 1, ~3U, F_DUPFD, ALLOW}, /* And F_GETFD, F_SETFD and F_GETFL. */
    {SYS_fcntl, 1, ALL, F_SETFL, ALLOW},
    {SYS_fcntl, 1, ALL, F_DUPFD_CLOEXEC, ALLOW},
    {SYS_ioctl, 1, ALL, FIOCLEX, ALLOW},
    {SYS_ioctl, 1, ALL, FIONCLEX, ALLOW},
    {SYS_ioctl, 1, ALL, FIONBIO, ALLOW},
    {SYS_ioctl, 0, 0, 0, FAIL(ENOTTY)},

    /* Nothing that it writes has to last. */
    {SYS_fsync, 0, 0, 0, PRETEND},
    {SYS_fdatasync, 0, 0, 0, PRETEND},
};

static void emit(struct ry_buffer *code, uint16_t operation, uint32_t constant, uint8_t if_true,
                 uint8_t if_false)
{
    struct sock_filter instruction = {operation, if_true, if_false, constant};

    ry_buffer_append(code, (struct ry_str){(const char *)&instruction, sizeof instruction});
}

static void emit_load(struct ry_buffer *code, size_t offset)
{
    emit(code, BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset, 0, 0);
}

static void emit_return(struct ry_buffer *code, uint32_t action)
{
    emit(code, BPF_RET | BPF_K, action, 0, 0);
}

/* As runs of numbers: the kernel compiles the filter for every process, so it should be short. */
static void emit_allowed(struct ry_buffer *code)
{
    bool is_allowed[FIRST_ABSENT + 1] = {0};
    uint32_t edges[FIRST_ABSENT];
    size_t count = 0;

    for (size_t i = 0; i < RY_COUNT(ALLOWED); i++)
        is_allowed[ALLOWED[i]] = true;
    for (uint32_t call = 1; call <= FIRST_ABSENT; call++)
        if (is_allowed[call] != is_allowed[call - 1])
            edges[count++] = call;
    _Static_assert(2 * RY_COUNT(ALLOWED) < UINT8_MAX, "a jump must reach the end");
    for (size_t i = 0; i < count; i++)
        emit(code, BPF_JMP | BPF_JGE | BPF_K, edges[i], i + 1 == count,
             (uint8_t)(count - i - is_allowed[edges[i] - 1]));
    emit_return(code, ALLOW);
}

/* Expects the call's number in the accumulator, and leaves it there. Only the low half of an
 * argument is read, as the kernel ignores the rest of these. */
static void emit_rule(struct ry_buffer *code, const struct rule *rule)
{
    bool is_negated = rule->action & UNLESS;

    emit(code, BPF_JMP | BPF_JEQ | BPF_K, rule->call, 0, rule->mask ? 5 : 1);
    if (!rule->mask) {
        emit_return(code, rule->action);
        return;
    }
    emit_load(code, offsetof(struct seccomp_data, args) + sizeof(uint64_t) * rule->argument);
    emit(code, BPF_ALU | BPF_AND | BPF_K, rule->mask, 0, 0);
    emit(code, BPF_JMP | BPF_JEQ | BPF_K, rule->value, is_negated, !is_negated);
    emit_return(code, rule->action & ~UNLESS);
    emit_load(code, offsetof(struct seccomp_data, nr));
}

bool ry_syscall_filter_build(struct ry_buffer *code, struct ry_error *error)
{
    /* A kernel that has filters objects only to the missing address. */
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL, 0, 0) != 0 && errno != EFAULT)
        return ry_fail_errno(error, "the kernel does not provide seccomp filters");
    emit_load(code, offsetof(struct seccomp_data, arch));
    emit(code, BPF_JMP | BPF_JEQ | BPF_K, ARCHITECTURE, 1, 0);
    emit_return(code, SECCOMP_RET_KILL_PROCESS);
    emit_load(code, offsetof(struct seccomp_data, nr));
    emit(code, BPF_JMP | BPF_JGE | BPF_K, FIRST_ABSENT, 0, 1);
    emit_return(code, FAIL(ENOSYS));
    emit_allowed(code);
    for (size_t i = 0; i < RY_COUNT(RULES); i++)
        emit_rule(code, &RULES[i]);
    emit_return(code, FAIL(EPERM));
    return !code->failed || ry_fail(error, "out of memory");
}

#else

bool ry_syscall_filter_build(struct ry_buffer *code, struct ry_error *error)
{
    (void)code;
    return ry_fail(error, "the sandbox knows only x86-64 and AArch64");
}

#endif
