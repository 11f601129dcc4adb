/* fork_server.h: the one warm interpreter of which all sessions are forks, and their folders. It
 * starts on first use. If it dies, so do they, and the next session starts another. Safe from any
 * thread. */
#ifndef RY_VERIFIER_SANDBOX_SESSIONS_FORK_SERVER_H
#define RY_VERIFIER_SANDBOX_SESSIONS_FORK_SERVER_H

#include "reward-verifier/sandbox/confinement.h"

#include <pthread.h>

/* The caller sets the first two, and zeroes the rest. */
struct ry_fork_server {
    struct ry_confinement *confinement;
    pthread_mutex_t lock;
    struct ry_interpreter interpreter;
    uint64_t generation; /* How many interpreters it has stopped. */
    size_t folder_count;
};

struct ry_session_folder {
    char *path; /* NULL for none. */
    uint64_t number;
    uint64_t generation;
};

bool ry_fork_server_make_folder(struct ry_fork_server *server, struct ry_session_folder *folder,
                                struct ry_error *error);

/* Its fork must have ended. Harmless for none. */
void ry_fork_server_remove_folder(struct ry_fork_server *server, struct ry_session_folder *folder);

/* Starts cells.py in the folder. It fills in the ruleset among the files, which it borrows. */
bool ry_fork_server_fork(struct ry_fork_server *server, const struct ry_session_folder *folder,
                         int files[RY_FORK_FILE_COUNT], pid_t *pid, struct ry_error *error);

/* Kills the folder's fork, if it still runs. */
bool ry_fork_server_end_fork(struct ry_fork_server *server, const struct ry_session_folder *folder,
                             pid_t pid, struct ry_fork_ending *ending, struct ry_error *error);

/* After the last call. */
void ry_fork_server_stop(struct ry_fork_server *server);

#endif
