/* Threads as coroutines, and the clock. The linker sends the manager's calls for those here. The
 * seed decides who runs next, and time passes only while every thread waits. */
#include "common/base/clock.h"
#include "tests/simulation/training/world.h"

#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { MOST_THREADS = 64, STACK_SIZE = 1024 * 1024, LOCKS_A_SWITCH = 8, SWITCHES_A_STALL = 50 };

static const double SHORTEST_WAIT = 0.0001; /* So that a loop which polls lets time pass. */
static const double LONGEST_STALL = 0.03;
static const double LONGEST_SYNC = 0.002;
static const double UNIX_TIME = 1.7e9;

struct thread {
    void *(*run)(void *);
    void *argument;
    void *stack; /* It outlives a thread that returns, for the next in this place. */
    ucontext_t context;

    const void *channel;
    double deadline;
    enum process process;
    bool is_alive;
    bool was_signalled;
};

static struct thread threads[MOST_THREADS];
static size_t thread_count;
static struct thread *current;
static ucontext_t scheduler;
static size_t awaited_locks;

static void enter(void)
{
    current->run(current->argument);
    current->is_alive = false;
}

void spawn(enum process process, void *(*run)(void *), void *argument)
{
    struct thread *volatile thread = threads; /* To the compiler, getcontext returns twice. */

    while (thread < threads + thread_count && thread->is_alive)
        thread++;
    if (thread == threads + thread_count && ++thread_count == MOST_THREADS)
        violate("threads multiply without bound");
    void *stack = thread->stack ? thread->stack
                                : mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);

    if (stack == MAP_FAILED)
        violate("out of memory");
    *thread = (struct thread){run, argument, stack, .process = process, .is_alive = true};
    getcontext(&thread->context);
    thread->context.uc_stack = (stack_t){.ss_sp = thread->stack, .ss_size = STACK_SIZE};
    thread->context.uc_link = &scheduler;
    makecontext(&thread->context, enter, 0);
}

void kill_threads(enum process process)
{
    for (struct thread *thread = threads; thread < threads + thread_count; thread++)
        if (thread->is_alive && thread->process == process)
            *thread = (struct thread){0};
}

static bool suspend(const void *channel, double deadline)
{
    current->channel = channel;
    current->deadline = deadline;
    current->was_signalled = false;
    swapcontext(&current->context, &scheduler);
    current->channel = NULL;
    return current->was_signalled;
}

bool await(const void *channel, double deadline)
{
    return suspend(channel, fmax(deadline, world.now + SHORTEST_WAIT));
}

void signal_all(const void *channel)
{
    for (struct thread *thread = threads; thread < threads + thread_count; thread++) {
        if (thread->channel == channel) {
            thread->was_signalled = true;
            thread->deadline = world.now;
        }
    }
}

void sleep_for(double seconds)
{
    await(NULL, world.now + seconds);
}

void await_locks(size_t count)
{
    awaited_locks = count;
    await(&awaited_locks, INFINITY);
}

void run_threads(void)
{
    while (!world.is_over) {
        struct thread *ready[MOST_THREADS];
        size_t count = 0;
        double soonest = INFINITY;

        for (struct thread *thread = threads; thread < threads + thread_count; thread++) {
            if (thread->is_alive && thread->deadline <= world.now)
                ready[count++] = thread;
            else if (thread->is_alive && thread->deadline < soonest)
                soonest = thread->deadline;
        }
        if (count) {
            current = ready[pick(count)];
            swapcontext(&scheduler, &current->context);
        } else {
            world.now = soonest;
        }
    }
}

static void let_others_run(void)
{
    if (!current) /* Handlers take locks around a fork. */
        return;
    if (awaited_locks && !--awaited_locks) {
        signal_all(&awaited_locks);
        sleep_for(0);
    } else if (one_in(LOCKS_A_SWITCH)) {
        suspend(NULL, world.now + (one_in(SWITCHES_A_STALL) ? between(0, LONGEST_STALL) : 0));
    }
}

static double time_of(clockid_t clock, const struct timespec *time)
{
    return (double)time->tv_sec - (clock == CLOCK_REALTIME ? UNIX_TIME : 0) +
           (double)time->tv_nsec / 1e9;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    *time = ry_timespec(world.now + (clock == CLOCK_REALTIME ? UNIX_TIME : 0));
    return 0;
}

ssize_t __wrap_getrandom(unsigned char *bytes, size_t size, unsigned flags)
{
    (void)flags;
    for (size_t i = 0; i < size; i++)
        bytes[i] = (unsigned char)pick(256);
    return (ssize_t)size;
}

/* A killed process loses nothing that it has written, so there is only the wait. */
int __wrap_fdatasync(int file)
{
    (void)file;
    let_others_run();
    sleep_for(between(0, LONGEST_SYNC));
    return 0;
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument)
{
    (void)attributes;
    *thread = 0;
    spawn(MANAGER, run, argument);
    return 0;
}

int __wrap_pthread_detach(pthread_t thread)
{
    (void)thread;
    return 0;
}

/* A mutex starts as zeroes, and its first byte is its state. */
enum { FREE, HELD, AWAITED };

int __wrap_pthread_mutex_lock(char *mutex)
{
    let_others_run();
    while (*mutex != FREE) {
        *mutex = AWAITED;
        await(mutex, INFINITY);
    }
    *mutex = HELD;
    return 0;
}

int __wrap_pthread_mutex_unlock(char *mutex)
{
    if (*mutex == AWAITED)
        signal_all(mutex);
    *mutex = FREE;
    return 0;
}

int __wrap_pthread_cond_clockwait(pthread_cond_t *condition, char *mutex, clockid_t clock,
                                  const struct timespec *deadline)
{
    __wrap_pthread_mutex_unlock(mutex);
    bool was_signalled = await(condition, time_of(clock, deadline));

    __wrap_pthread_mutex_lock(mutex);
    return was_signalled ? 0 : ETIMEDOUT;
}

int __wrap_pthread_cond_timedwait(pthread_cond_t *condition, char *mutex,
                                  const struct timespec *deadline)
{
    return __wrap_pthread_cond_clockwait(condition, mutex, CLOCK_REALTIME, deadline);
}

int __wrap_pthread_cond_wait(pthread_cond_t *condition, char *mutex)
{
    __wrap_pthread_mutex_unlock(mutex);
    await(condition, INFINITY);
    return __wrap_pthread_mutex_lock(mutex);
}

int __wrap_pthread_cond_broadcast(pthread_cond_t *condition)
{
    signal_all(condition);
    return 0;
}

int __real_sem_post(sem_t *semaphore);

int __wrap_sem_post(sem_t *semaphore)
{
    signal_all(semaphore);
    return __real_sem_post(semaphore);
}

int __wrap_sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *deadline)
{
    if (sem_trywait(semaphore) == 0)
        return 0;
    await(semaphore, time_of(clock, deadline));
    return sem_trywait(semaphore);
}

/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
