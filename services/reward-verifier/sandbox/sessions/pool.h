/* pool.h: the sessions of the python tool in this process: which are open, and which run now.
 *
 * It has threads and a bound of its own, so that no row waits for a session. Safe from any thread,
 * though one thread makes all the calls for a session. No call waits for a run. */
#ifndef RY_VERIFIER_SANDBOX_SESSIONS_POOL_H
#define RY_VERIFIER_SANDBOX_SESSIONS_POOL_H

#include "reward-verifier/sandbox/sessions/session.h"

struct ry_session_pool;
struct ry_pooled_session;

/* Called with the pool's lock, so it must neither wait nor call the pool. `text` is borrowed. It is
 * for the model, unless it `is_outage`: then it says why the session is lost. */
typedef void ry_cell_done(void *owner, bool is_outage, struct ry_str text);

struct ry_session_load {
    size_t open; /* With a process. */
    size_t most_open;
    size_t waiting;      /* Runs. */
    size_t room;         /* Further sessions whose first run would start soon. */
    uint64_t runs;       /* Since the start. */
    int64_t free_places; /* Less the sessions that wait for one. */
};

/* Borrows the confinement. It starts no process before the first run. NULL on failure. */
struct ry_session_pool *ry_session_pool_new(struct ry_confinement *confinement,
                                            struct ry_error *error);

/* Before the first session, and then now and again. With 0 bytes, it takes half of the machine's.
 */
void ry_session_pool_resize(struct ry_session_pool *pool, unsigned workers, double memory_bytes);

/* Before the first session. `pace` is called before each run, on its thread, and may sleep. */
void ry_session_pool_set_pace(struct ry_session_pool *pool, void (*pace)(void *), void *context);

/* Fails if the operator allows no run to take so long. */
bool ry_session_pool_check(const struct ry_session_pool *pool, double timeout,
                           struct ry_error *error);

/* It costs nothing until the first run. NULL when out of memory. */
struct ry_pooled_session *ry_session_pool_open(struct ry_session_pool *pool);

/* One at a time. The code is copied. `done` is called once, perhaps before this returns. */
void ry_session_pool_run(struct ry_pooled_session *session, const struct ry_cell *cell,
                         ry_cell_done *done, void *owner);

/* Whether its run cannot start until another session is closed. */
bool ry_session_pool_lacks_place(struct ry_pooled_session *session);

/* Also during a run. No `done` follows it. */
void ry_session_pool_close(struct ry_pooled_session *session);

struct ry_session_load ry_session_pool_load(struct ry_session_pool *pool);

/* Resident bytes, as measured after each session's last run. It takes no lock. */
double ry_session_pool_memory(const struct ry_session_pool *pool);

/* Returns when the runs of closed sessions are over. Every session must have been closed. */
void ry_session_pool_await_closes(struct ry_session_pool *pool);

/* Every session must have been closed. Leaves no process and no file. Accepts NULL. */
void ry_session_pool_free(struct ry_session_pool *pool);

#endif
