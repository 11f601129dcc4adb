/* A run resumes the process, sends it the cell, and collects its output until it answers with one
 * letter. At a limit it is interrupted, which keeps its variables; if it goes on regardless, it is
 * killed. The code can write to the link too, so nothing that is read from it is trusted: a false
 * answer only ends that code's own run early. */
#include "reward-verifier/sandbox/sessions/session.h"

#include "common/base/clock.h"
#include "common/base/values.h"
#include "reward-verifier/sandbox/proc_stats.h"
#include "reward-verifier/sandbox/sessions/transcript.h"
#include "reward-verifier/sandbox/watch.h"
#include "reward-verifier/workers/process_usage.h"

#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PIPE_BYTES = 1 << 16, MOST_PRINTED_MIB = 16 };

/* As in cells.py. */
enum { OUT_OF_MEMORY = 'M', EXITED = 'X' };

/* Seconds that interrupted code has to end, counted as its timeout is. */
static const double GRACE = 1;

/* For a fork to confine itself, or to die. It runs at a low priority, perhaps on a busy machine. */
enum { PATIENCE_MS = 120 * 1000 };

/* From TOO_MANY_THREADS on, an interrupt would not help. */
enum limit { NO_LIMIT, TIMEOUT, TOO_MUCH_OUTPUT, TOO_MANY_THREADS, TOO_MANY_FILES };

struct run {
    struct ry_python_session *session;
    const struct ry_cell *cell;
    struct ry_transcript transcript;
    struct ry_buffer message;
    size_t sent;
    bool is_output_closed, is_link_closed;

    double seconds; /* As the timeout counts them. */
    enum limit limit;
    double interrupted_at;
    char answer;
    bool has_answered, has_exited, must_be_killed;
};

static void close_file(int file)
{
    if (file >= 0)
        close(file);
}

static void send_signal(const struct ry_python_session *session, int number)
{
    syscall(SYS_pidfd_send_signal, session->pidfd, number, NULL, 0);
}

static bool await_readable(int file)
{
    struct pollfd watched = {.fd = file, .events = POLLIN};

    return TEMP_FAILURE_RETRY(poll(&watched, 1, PATIENCE_MS)) > 0;
}

/* Takes the process's time so far. Returns how much of it is new. */
static double charge(struct ry_python_session *session, double cpu_seconds)
{
    double more = fmax(0, cpu_seconds - session->cpu_seconds);

    session->server->confinement->cpu_microseconds += (uint64_t)(more * 1e6);
    session->cpu_seconds += more;
    return more;
}

static bool end_process(struct ry_python_session *session, int *status, struct ry_error *error)
{
    struct ry_fork_ending ending = {0};

    /* A large process dies slowly, and all sessions share the server. */
    if (session->pidfd >= 0) {
        send_signal(session, SIGKILL);
        await_readable(session->pidfd);
    }
    bool ok =
        ry_fork_server_end_fork(session->server, &session->folder, session->pid, &ending, error);

    charge(session, ending.cpu_seconds);
    close_file(session->pidfd);
    close(session->link);
    close(session->output);
    session->pid = 0;
    session->cpu_seconds = 0;
    *status = (int)ending.status;
    return ok;
}

/* The fork closes the pipe once it is confined, or says on it why it is not. */
static bool await_confinement(int trouble, struct ry_error *error)
{
    char words[sizeof error->message];

    if (!await_readable(trouble))
        return ry_fail(error, "a session's process did not start");
    ssize_t size = TEMP_FAILURE_RETRY(read(trouble, words, sizeof words));

    return size <= 0 || ry_fail(error, "%.*s", (int)size, words);
}

static bool start_process(struct ry_python_session *session, struct ry_error *error)
{
    int link[2] = {-1, -1}, output[2] = {-1, -1}, trouble[2] = {-1, -1};
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    bool ok = (nothing >= 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) == 0 &&
               pipe2(output, O_CLOEXEC) == 0 && pipe2(trouble, O_CLOEXEC) == 0 &&
               fcntl(output[0], F_SETFL, O_NONBLOCK) == 0) ||
              ry_fail_errno(error, "cannot open a session's files");
    int files[RY_FORK_FILE_COUNT] = {
        [RY_FORK_INPUT] = nothing,      [RY_FORK_OUTPUT] = output[1], [RY_FORK_ERRORS] = output[1],
        [RY_FORK_REPORT] = nothing,     [RY_FORK_LINK] = link[1],     [RY_FORK_ARGUMENT] = nothing,
        [RY_FORK_TROUBLE] = trouble[1],
    };

    ok = ok && ry_fork_server_fork(session->server, &session->folder, files, &session->pid, error);
    close_file(nothing);
    close_file(link[1]);
    close_file(output[1]);
    close_file(trouble[1]);
    if (ok) {
        session->link = link[0];
        session->output = output[0];
        session->pidfd = (int)syscall(SYS_pidfd_open, session->pid, 0);
        ok = (session->pidfd >= 0 || ry_fail_errno(error, "cannot watch a session")) &&
             await_confinement(trouble[0], error);
    } else {
        close_file(link[0]);
        close_file(output[0]);
    }
    close_file(trouble[0]);
    return ok;
}

static bool start_afresh(struct ry_python_session *session, struct ry_error *error)
{
    ry_python_session_end(session);
    return ry_fork_server_make_folder(session->server, &session->folder, error) &&
           start_process(session, error);
}

static bool have_process(struct ry_python_session *session, struct ry_error *error)
{
    if (session->pid)
        return true;
    if (session->folder.path)
        return start_process(session, error);
    if (start_afresh(session, error))
        return true;
    /* The server may have been killed, or its folder cleared away, since it was last used. */
    return start_afresh(session, error);
}

static void meet(struct run *run, enum limit limit)
{
    if (limit >= TOO_MANY_THREADS) {
        run->limit = limit;
        run->must_be_killed = true;
    } else if (!run->limit) {
        run->limit = limit;
        run->interrupted_at = run->seconds;
        send_signal(run->session, SIGINT);
    }
}

/* One read empties the pipe, which the code cannot enlarge. */
static void read_output(struct run *run)
{
    char bytes[PIPE_BYTES];
    ssize_t size = TEMP_FAILURE_RETRY(read(run->session->output, bytes, sizeof bytes));

    run->is_output_closed = size == 0;
    if (size > 0)
        ry_transcript_add(&run->transcript, (struct ry_str){bytes, (size_t)size});
}

static void use_link(struct run *run, short events)
{
    int link = run->session->link;
    struct ry_str rest = ry_str_from(ry_buffer_text(&run->message), run->sent);
    ssize_t size = rest.size ? send(link, rest.data, rest.size, MSG_DONTWAIT | MSG_NOSIGNAL)
                             : recv(link, &run->answer, 1, MSG_DONTWAIT);

    if (size <= 0)
        run->is_link_closed = events & (POLLHUP | POLLERR) || size == 0 || errno == EPIPE;
    else if (rest.size)
        run->sent += (size_t)size;
    else
        run->has_answered = true;
}

/* Returns the CPU time since the last check, and in `now` what the process is doing. */
static double check_resources(struct run *run, struct ry_process_sample *now)
{
    struct ry_python_session *session = run->session;
    struct ry_disk_use use = ry_scratch_measure(session->folder.path, RY_SCRATCH_ENTRIES);
    struct ry_disk_use unlinked = {0};

    *now = ry_sample_process(session->pid, session->folder.path, &unlinked);
    if (now->threads > RY_MOST_PROGRAM_THREADS)
        meet(run, TOO_MANY_THREADS);
    if (use.bytes + unlinked.bytes > RY_SCRATCH_BYTES || use.entries > RY_SCRATCH_ENTRIES)
        meet(run, TOO_MANY_FILES);
    return charge(session, ry_process_cpu_seconds(session->pid));
}

/* Time is counted as in watch.c. */
static void sample(struct run *run)
{
    struct ry_process_sample now;
    double cpu_seconds = check_resources(run, &now);

    ry_give_way(run->session->pid, run->session->server->confinement->gives_way_until);
    run->seconds += cpu_seconds + ry_blocked_weight(now) * fmax(0, RY_SAMPLE_PERIOD - cpu_seconds);
    if (run->limit && run->seconds > run->interrupted_at + GRACE)
        run->must_be_killed = true;
    if (run->seconds > run->cell->timeout)
        meet(run, TIMEOUT);
}

static void watch(struct run *run)
{
    struct ry_python_session *session = run->session;
    double next_sample = ry_now() + RY_SAMPLE_PERIOD;

    while (!session->is_cancelled) {
        struct pollfd files[] = {
            {run->is_output_closed ? -1 : session->output, POLLIN, 0},
            {run->is_link_closed ? -1 : session->link,
             run->sent < run->message.size ? POLLOUT : POLLIN, 0},
            {session->pidfd, POLLIN, 0},
        };
        struct timespec wait = ry_timespec(fmax(0, next_sample - ry_now()));

        ppoll(files, RY_COUNT(files), &wait, NULL);
        if (files[0].revents)
            read_output(run);
        if (files[1].revents)
            use_link(run, files[1].revents);
        run->has_exited = files[2].revents;
        if (run->has_answered || run->has_exited)
            return;
        if (run->transcript.total > MOST_PRINTED_MIB << 20)
            meet(run, TOO_MUCH_OUTPUT);
        if (ry_now() >= next_sample) {
            sample(run);
            next_sample = ry_now() + RY_SAMPLE_PERIOD;
        }
        if (run->must_be_killed)
            return;
    }
}

/* Nothing if the code simply finished, or raised an exception. */
static void write_cause(const struct run *run, int status, struct ry_buffer *note)
{
    const struct ry_python_session *session = run->session;

    if (run->limit == TIMEOUT)
        ry_buffer_format(note, "The code timed out after %g s.", run->cell->timeout);
    else if (run->limit == TOO_MUCH_OUTPUT)
        ry_buffer_format(note, "The code was stopped, as it printed more than %d MiB.",
                         MOST_PRINTED_MIB);
    else if (run->limit == TOO_MANY_THREADS)
        ry_buffer_format(note, "The code was stopped, as it had more than %d threads.",
                         RY_MOST_PROGRAM_THREADS);
    else if (run->limit == TOO_MANY_FILES)
        ry_buffer_format(note, "The code was stopped, as it had more than %s or %d files.",
                         ry_size_words(RY_SCRATCH_BYTES).text, RY_SCRATCH_ENTRIES);
    else if (run->has_exited && WIFSIGNALED(status))
        ry_buffer_format(note, "Python crashed with signal %d (%s).", WTERMSIG(status),
                         strsignal(WTERMSIG(status)));
    else if (run->has_exited)
        ry_buffer_format(note, "Python exited with code %d.", WEXITSTATUS(status));
    else if (run->answer == OUT_OF_MEMORY)
        ry_buffer_format(
            note, "The code ran out of memory: the limit is %s.",
            ry_size_words(session->server->confinement->settings->session_memory).text);
    else if (run->answer == EXITED)
        ry_buffer_format(note, "The code called exit().");
}

static bool write_text(const struct run *run, int status, struct ry_buffer *text,
                       struct ry_error *error)
{
    struct ry_buffer note = {0};

    write_cause(run, status, &note);
    if (note.size)
        ry_buffer_format(&note, " %s",
                         run->session->pid ? "Variables are kept."
                         : run->session->folder.path
                             ? "Variables and imports are lost; files are kept."
                             : "Variables, imports and files are lost.");
    ry_transcript_finish(&run->transcript, ry_buffer_text(&note), text);
    bool ok = !note.failed && !text->failed;

    ry_buffer_free(&note);
    return ok || ry_fail(error, "out of memory");
}

static bool run_cell(struct run *run, struct ry_buffer *text, struct ry_error *error)
{
    struct ry_python_session *session = run->session;
    struct ry_process_sample unused;
    int status = 0;

    charge(session, ry_process_cpu_seconds(session->pid));
    ry_give_way(session->pid, session->server->confinement->gives_way_until);
    send_signal(session, SIGCONT);
    watch(run);
    send_signal(session, SIGSTOP);
    if (session->is_cancelled)
        return ry_fail(error, "the run was cancelled");
    read_output(run);
    check_resources(run, &unused);
    if ((run->has_exited || run->must_be_killed) && !end_process(session, &status, error))
        return false;
    /* The code cannot send itself that signal. */
    if (run->has_exited && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
        return ry_fail(error, "the session was killed from outside, perhaps for lack of memory");
    if (run->limit == TOO_MANY_FILES)
        ry_fork_server_remove_folder(session->server, &session->folder);
    return write_text(run, status, text, error);
}

bool ry_python_session_run(struct ry_python_session *session, const struct ry_cell *cell,
                           struct ry_buffer *text, struct ry_error *error)
{
    struct run run = {session, cell, .transcript.most = cell->most_output};
    uint64_t size = cell->code.size;

    ry_buffer_append(&run.message, (struct ry_str){(const char *)&size, sizeof size});
    ry_buffer_append(&run.message, cell->code);
    bool ok = (!run.message.failed || ry_fail(error, "out of memory")) &&
              have_process(session, error) && run_cell(&run, text, error);

    ry_buffer_free(&run.message);
    ry_transcript_free(&run.transcript);
    return ok;
}

double ry_python_session_memory(const struct ry_python_session *session)
{
    return session->pid ? ry_process_usage(session->pid).resident_bytes : 0;
}

void ry_python_session_end(struct ry_python_session *session)
{
    struct ry_error ignored;
    int status;

    if (session->pid)
        end_process(session, &status, &ignored);
    ry_fork_server_remove_folder(session->server, &session->folder);
}
