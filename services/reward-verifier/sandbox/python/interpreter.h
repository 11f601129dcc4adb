/* interpreter.h: one warm Python, which forks confined processes. sandbox_server.py is the other
 * end. One thread uses it at a time, and stops it once it `is_gone`. */
#ifndef RY_VERIFIER_SANDBOX_PYTHON_INTERPRETER_H
#define RY_VERIFIER_SANDBOX_PYTHON_INTERPRETER_H

#include "common/os/files.h"
#include "reward-verifier/workers/child.h"

struct ry_python_module {
    const char *name;
    const char *source;
};

/* The code scorer defines it. Its last module has run_program and run_examiner. */
extern const struct ry_python_module ry_sandbox_harness[];

struct ry_interpreter {
    struct ry_child child;
    struct ry_buffer paths; /* Holds the next two. */
    const char *scratch;    /* It does not exist between runs. */
    const char *readable;   /* As ry_landlock_ruleset takes them. */
    double cpu_seconds;     /* Its own, when forks last ended. */
    bool is_gone;           /* It stopped answering. */
};

enum ry_fork_role { RY_FORK_PROGRAM, RY_FORK_LINKED_PROGRAM, RY_FORK_EXAMINER, RY_FORK_SELF_TEST };

/* A fork's files, by the numbers that it gives them. */
enum ry_fork_file {
    RY_FORK_INPUT,
    RY_FORK_OUTPUT,
    RY_FORK_ERRORS,
    RY_FORK_REPORT,
    RY_FORK_LINK,
    RY_FORK_ARGUMENT,
    RY_FORK_RULESET,
    RY_FORK_TROUBLE, /* For why it could not confine itself. Closed before the harness runs. */
    RY_FORK_FILE_COUNT
};

enum { RY_MOST_FORKS = 2 };

struct ry_fork_request {
    uint64_t role;
    uint64_t cpu_seconds;
    uint64_t memory_bytes; /* Beyond the interpreter's own. */
    uint64_t file_bytes;
    uint64_t folder; /* For ry_interpreter_folder; or 0 to work in the interpreter's `scratch`. */
};

struct ry_fork_ending {
    int64_t status; /* As from wait. */
    double cpu_seconds;
};

/* Loads the harness's modules in order, up to a NULL name. Each can import the earlier ones. */
bool ry_interpreter_start(struct ry_interpreter *interpreter, const char *python,
                          const struct ry_python_module *harness, struct ry_str syscall_filter,
                          struct ry_error *error);

/* The id is not reused before the fork is ended. */
bool ry_interpreter_fork(struct ry_interpreter *interpreter, struct ry_fork_request request,
                         const int files[RY_FORK_FILE_COUNT], pid_t *pid, struct ry_error *error);

/* Kills those that still run, and fills in an ending for each of the `count`, in order. */
bool ry_interpreter_end_forks(struct ry_interpreter *interpreter, struct ry_fork_ending *endings,
                              size_t count, struct ry_error *error);

/* The same for one. */
bool ry_interpreter_end_fork(struct ry_interpreter *interpreter, pid_t pid,
                             struct ry_fork_ending *ending, struct ry_error *error);

/* A further scratch folder, for a fork that lives beside others. The caller makes it, and the one
 * above it. */
struct ry_path ry_interpreter_folder(const struct ry_interpreter *interpreter, uint64_t folder);

/* Removes both, however deep they are. */
bool ry_interpreter_remove_folder(struct ry_interpreter *interpreter, uint64_t folder,
                                  struct ry_error *error);

/* Leaves no process and no file. Harmless when repeated. */
void ry_interpreter_stop(struct ry_interpreter *interpreter);

#endif
