/* session.h: a confined Python process and its folder, which keep their state from run to run. The
 * process is stopped between runs. One thread uses a session at a time. */
#ifndef RY_VERIFIER_SANDBOX_SESSIONS_SESSION_H
#define RY_VERIFIER_SANDBOX_SESSIONS_SESSION_H

#include "reward-verifier/sandbox/sessions/fork_server.h"

#include <stdatomic.h>

enum { RY_FILES_OF_A_SESSION = 3 };

/* The caller sets `server`, and zeroes the rest. */
struct ry_python_session {
    struct ry_fork_server *server;
    atomic_bool is_cancelled; /* Any thread may set it, to make a run fail soon. */
    struct ry_session_folder folder;

    pid_t pid; /* 0 for none, and then the next run starts one. */
    int pidfd, link, output;
    double cpu_seconds; /* The process's, as far as they have been added to the sandbox's. */
};

struct ry_cell {
    struct ry_str code;
    double timeout;     /* CPU time plus time blocked. Waiting for a CPU does not count. */
    size_t most_output; /* Bytes of text. */
};

/* Appends the text for the model, which tells of any limit that the code met. It fails only for
 * what is not the code's fault, and then the session can only be ended. */
bool ry_python_session_run(struct ry_python_session *session, const struct ry_cell *cell,
                           struct ry_buffer *text, struct ry_error *error);

/* Resident bytes. */
double ry_python_session_memory(const struct ry_python_session *session);

/* Leaves no process and no file. Harmless when repeated. */
void ry_python_session_end(struct ry_python_session *session);

#endif
