/* interpreter_source.h: who runs an episode's Python: a cluster's verifiers, or the library in this
 * process. */
#ifndef RY_MANAGER_TOOLS_INTERPRETER_SOURCE_H
#define RY_MANAGER_TOOLS_INTERPRETER_SOURCE_H

#include "common/base/error.h"
#include "common/base/text.h"

/* Borrowed for the call. */
struct ry_interpreter_order {
    struct ry_str code;
    double timeout;     /* For the code, from when it starts. */
    size_t most_output; /* Bytes of text in all. What is left out is told in it. */

    /* Once, from any thread, and perhaps before `run` returns. It must not wait, nor call the
     * source. `text` is borrowed UTF-8, and may be empty. It is for the model, with any traceback
     * or the news of a timeout, unless it `is_outage`: then it says why the session is lost. */
    void (*done)(void *owner, bool is_outage, struct ry_str text);
    void *owner;
};

/* A session keeps its variables and files from one run to the next. One thread makes all the calls
 * for a session, and none of them waits. */
struct ry_interpreter_source {
    /* From any thread. It fails if runs with that timeout are
     * known to be impossible, as without --allow-code. While no verifier is there, it passes. */
    bool (*check)(void *context, double timeout, struct ry_error *error);

    /* It costs nothing until the first run. NULL when out of memory. */
    void *(*open)(void *context);

    /* One at a time. It may wait any time for a CPU or for memory, so the caller sets no deadline.
     */
    void (*run)(void *session, const struct ry_interpreter_order *order);

    /* Whether its run cannot start until another session is closed. */
    bool (*lacks_place)(void *session);

    /* Also during a run. No `done` follows it. */
    void (*close)(void *session);
    void *context;
};

#endif
