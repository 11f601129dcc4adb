#include "reward-verifier/scorers/functions/process.h"

#include "common/base/clock.h"
#include "reward-verifier/workers/process_usage.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static const char source[] = {
#include "services/reward-verifier/scorers/functions/reward_worker.py.inc"
    0};

static const double GIVE_UP_PERIOD = 0.05;
static const double SAMPLES_A_TIMEOUT = 32;

/* An idle worker reads at once, unless it is stopped or gets no CPU at all. */
static const double SEND_TIMEOUT = 60;

static bool is_secret(const char *variable)
{
    static const char *const words[] = {"TOKEN", "KEY", "SECRET", "PASSWORD"};
    struct ry_str name = {variable, strcspn(variable, "=")};

    for (size_t i = 0; ry_str_has_at(name, 0, "ROLLYARD_") && i < RY_COUNT(words); i++)
        if (ry_str_find(name, 0, words[i]) != RY_NOT_FOUND)
            return true;
    return false;
}

/* For free(). There is a worker to each CPU, so each needs no thread to each CPU. */
static char **make_environment(struct ry_error *error)
{
    size_t count = 0;
    size_t kept = 0;

    while (environ[count])
        count++;
    char **variables = ry_allocate((count + 2) * sizeof *variables, error);

    if (!variables)
        return NULL;
    for (size_t i = 0; i < count; i++)
        if (!is_secret(environ[i]))
            variables[kept++] = environ[i];
    if (!getenv("OMP_NUM_THREADS"))
        variables[kept] = "OMP_NUM_THREADS=1";
    return variables;
}

bool ry_reward_process_start(struct ry_reward_process *process, const char *python,
                             struct ry_error *error)
{
    char *arguments[] = {(char *)python, "-u", "-c", (char *)source, NULL};
    char **environment = make_environment(error);
    bool is_started = environment && ry_child_start(&process->child, arguments, environment, error);

    free(environment);
    if (!is_started)
        return false;
    pid_t pid = process->child.pid;

    if (ry_lifeline_tie(&process->lifeline, pid) &&
        !(errno = clock_getcpuclockid(pid, &process->cpu_clock)))
        return true;
    ry_fail_errno(error, "cannot watch %s", python);
    ry_reward_process_stop(process, 0);
    return false;
}

static enum ry_child_outcome receive_until(struct ry_reward_process *process,
                                           struct ry_buffer *reply, double deadline,
                                           const atomic_bool *gives_up)
{
    enum ry_child_outcome outcome;

    do
        outcome = ry_child_receive(&process->child, reply, RY_LARGEST_FUNCTION_REPLY,
                                   fmin(deadline, ry_now() + GIVE_UP_PERIOD));
    while (outcome == RY_CHILD_LATE && ry_now() < deadline && !*gives_up);
    return outcome;
}

/* A period at whose end the worker or a descendant wants a CPU counts only for the CPU time that
 * they got. None counts for more than was planned, as this thread may be kept waiting too. */
static enum ry_child_outcome await_reply(struct ry_reward_process *process, struct ry_buffer *reply,
                                         double timeout, const atomic_bool *gives_up)
{
    pid_t pid = process->child.pid;
    double period = timeout / SAMPLES_A_TIMEOUT;
    double cpu_before = INFINITY; /* Not measured, since most calls end within one period. */

    for (double spent = 0; spent < timeout;) {
        enum ry_child_outcome outcome = receive_until(process, reply, ry_now() + period, gives_up);

        if (outcome != RY_CHILD_LATE || *gives_up)
            return outcome;
        double cpu =
            ry_reward_process_cpu_seconds(process) + ry_process_usage(pid).descendant_cpu_seconds;

        spent += ry_process_is_runnable(pid) ? fmin(period, fmax(0, cpu - cpu_before)) : period;
        cpu_before = cpu;
    }
    return RY_CHILD_LATE;
}

struct ry_function_call ry_reward_process_ask(struct ry_reward_process *process,
                                              struct ry_str request, double timeout,
                                              const atomic_bool *gives_up, struct ry_arena *arena)
{
    struct ry_buffer reply = {0};
    enum ry_child_outcome outcome =
        ry_child_send(&process->child, request, ry_now() + SEND_TIMEOUT);

    if (outcome == RY_CHILD_DONE)
        outcome = await_reply(process, &reply, timeout, gives_up);
    struct ry_function_call call = {.outcome = outcome == RY_CHILD_LATE ? RY_FUNCTION_CALL_HUNG
                                                                        : RY_FUNCTION_CALL_CRASHED};

    if (outcome == RY_CHILD_DONE || outcome == RY_CHILD_TOO_LARGE)
        call = ry_function_call_read(ry_buffer_text(&reply), arena);
    ry_buffer_free(&reply);
    return call;
}

bool ry_reward_process_is_lost(const struct ry_reward_process *process)
{
    return poll(&(struct pollfd){.fd = process->child.socket, .events = POLLIN}, 1, 0) > 0;
}

double ry_reward_process_cpu_seconds(const struct ry_reward_process *process)
{
    return ry_clock_seconds(process->cpu_clock);
}

void ry_reward_process_dismiss(struct ry_reward_process *process)
{
    shutdown(process->child.socket, SHUT_WR);
}

int ry_reward_process_stop(struct ry_reward_process *process, double grace)
{
    int status = ry_child_stop(&process->child, grace);

    ry_lifeline_cut(&process->lifeline);
    return status;
}
