/* A session takes its place when its first run starts, and keeps it until it is closed. Runs of
 * sessions that have a place never wait for one, and go first, so the places always come free.
 *
 * To reserve each session's memory limit would leave room for very few, so only running ones
 * reserve it, and idle ones count for what they hold. New sessions wait once half of the memory is
 * held, which leaves the others room to grow. If they outgrow all of it, the largest is ended.
 * That is its code's doing if it held more than its share, and otherwise an outage. */
#include "reward-verifier/sandbox/sessions/pool.h"

#include "common/base/clock.h"
#include "common/base/values.h"
#include "common/os/host.h"
#include "reward-verifier/workers/thread_pool.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <sys/resource.h>

/* About what a session holds once it has imported sympy. */
static const double USUAL_MEMORY = 64 << 20;

/* Seconds. A manager frees places only for its own jobs, so another manager's could else wait for
 * ever. */
static const double LONGEST_IDLE = 30 * 60;

/* Beside those that run, for ending sessions. */
enum { SPARE_THREADS = 2 };

enum state {
    UNPLACED, /* It has had no run, or it has been ended. */
    AWAITS_PLACE,
    IDLE,
    AWAITS_CPU,
    RUNNING,
    ENDING,
    STATE_COUNT
};

struct ry_pooled_session {
    struct ry_session_pool *pool;
    enum state state;
    struct ry_link link;
    struct ry_task task; /* While it is running or ending, only this uses `python`. */
    struct ry_python_session python;
    double memory;
    double idle_since;
    bool is_closed;
    struct ry_error loss; /* Empty unless it is lost. */
    struct ry_error news; /* Empty unless the model is yet to be told that it was ended. */

    struct ry_buffer code;
    struct ry_cell cell;
    ry_cell_done *done; /* NULL unless a run is to be answered. */
    void *owner;
};

struct ry_session_pool {
    const struct ry_facility_settings *settings;
    struct ry_fork_server server;
    struct ry_thread_pool threads;
    void (*pace)(void *context);
    void *pace_context;

    pthread_mutex_t lock;
    pthread_cond_t session_ended;
    struct ry_link sessions[STATE_COUNT]; /* Each in the order of coming. */
    size_t counts[STATE_COUNT];
    struct ry_link due_tasks; /* Handed to the threads once the lock is free. */
    unsigned workers;
    double memory_allowed;
    _Atomic double memory_held;
    uint64_t runs;
};

static void move(struct ry_pooled_session *session, enum state state)
{
    struct ry_session_pool *pool = session->pool;

    pool->counts[session->state]--;
    pool->counts[session->state = state]++;
    ry_link_remove(&session->link);
    ry_list_append(&pool->sessions[state], &session->link);
}

static struct ry_pooled_session *first(struct ry_session_pool *pool, enum state state)
{
    return pool->counts[state]
               ? RY_OWNER(pool->sessions[state].next, struct ry_pooled_session, link)
               : NULL;
}

static void set_memory(struct ry_pooled_session *session, double bytes)
{
    session->pool->memory_held = session->pool->memory_held + bytes - session->memory;
    session->memory = bytes;
}

static void answer(struct ry_pooled_session *session, bool is_outage, struct ry_str text)
{
    if (session->done)
        session->done(session->owner, is_outage, text);
    session->done = NULL;
    ry_buffer_free(&session->code);
}

static void free_session(struct ry_pooled_session *session)
{
    session->pool->counts[session->state]--;
    ry_link_remove(&session->link);
    ry_buffer_free(&session->code);
    free(session);
}

static void start_task(struct ry_pooled_session *session, enum state state,
                       void (*run)(struct ry_task *))
{
    move(session, state);
    session->task.run = run;
    ry_list_append(&session->pool->due_tasks, &session->task.link);
}

static void schedule_and_unlock(struct ry_session_pool *pool);

static void end_on_thread(struct ry_task *task)
{
    struct ry_pooled_session *session = RY_OWNER(task, struct ry_pooled_session, task);
    struct ry_session_pool *pool = session->pool;

    ry_python_session_end(&session->python);
    pthread_mutex_lock(&pool->lock);
    if (session->is_closed)
        free_session(session);
    else
        move(session, session->done ? AWAITS_PLACE : UNPLACED);
    pthread_cond_signal(&pool->session_ended);
    schedule_and_unlock(pool);
}

/* Its place is free at once, as the threads take this task before any later run. */
static void end(struct ry_pooled_session *session)
{
    set_memory(session, 0);
    start_task(session, ENDING, end_on_thread);
}

/* With `loss` filled in. */
static void lose(struct ry_pooled_session *session)
{
    answer(session, true, ry_str_of(session->loss.message));
    if (session->state != ENDING)
        end(session);
}

/* In place of the result of its next run. */
static void tell_news(struct ry_pooled_session *session)
{
    answer(session, false, ry_str_of(session->news.message));
    *session->news.message = '\0';
}

static size_t open_count(const struct ry_session_pool *pool)
{
    return pool->counts[IDLE] + pool->counts[AWAITS_CPU] + pool->counts[RUNNING];
}

/* Half of the process's files are left for its other work. */
static size_t most_open(const struct ry_session_pool *pool)
{
    size_t most = pool->settings->max_sessions
                      ? pool->settings->max_sessions
                      : (size_t)fmin(pool->memory_allowed / USUAL_MEMORY, RY_MOST_SESSIONS);
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        most = ry_min(most, files.rlim_cur / 2 / RY_FILES_OF_A_SESSION);
    return ry_max(1, most);
}

static size_t free_places(const struct ry_session_pool *pool)
{
    size_t most = most_open(pool);

    return pool->memory_held > pool->memory_allowed / 2 ? 0 : most - ry_min(most, open_count(pool));
}

static struct ry_pooled_session *idle_too_long(struct ry_session_pool *pool)
{
    struct ry_pooled_session *oldest = first(pool, IDLE);

    return oldest && ry_now() - oldest->idle_since > LONGEST_IDLE ? oldest : NULL;
}

static bool make_place(struct ry_session_pool *pool)
{
    for (struct ry_pooled_session *idle; !free_places(pool) && (idle = idle_too_long(pool));) {
        ry_fail(&idle->loss, "the session was idle for %g minutes, and another needed its place",
                LONGEST_IDLE / 60);
        lose(idle);
    }
    return free_places(pool) > 0;
}

static struct ry_pooled_session *largest_open(struct ry_session_pool *pool)
{
    struct ry_pooled_session *largest = NULL;

    for (enum state state = IDLE; state <= RUNNING; state++)
        RY_EACH (struct ry_pooled_session, session, &pool->sessions[state], link)
            if (!largest || session->memory > largest->memory)
                largest = session;
    return largest;
}

/* One session may always stay, as one program may always run. A run is left to end first. */
static void shed_memory(struct ry_session_pool *pool)
{
    struct ry_pooled_session *largest;

    while (pool->memory_held > pool->memory_allowed && open_count(pool) > 1 &&
           (largest = largest_open(pool))->state != RUNNING) {
        /* A high --max-sessions is not the model's fault. */
        double share = fmax(pool->memory_allowed / (double)most_open(pool), USUAL_MEMORY);

        if (largest->memory > share) {
            ry_fail(&largest->news,
                    "This code was not run. Python was stopped, as it held more than its %.0f MiB "
                    "when memory ran short. Variables, imports and files are lost.",
                    share / (1 << 20));
            if (largest->done)
                tell_news(largest);
            end(largest);
            continue;
        }
        ry_fail(&largest->loss,
                "the sessions outgrew their %s, and this one was the largest; lower "
                "--max-sessions or --session-memory",
                ry_size_words(pool->memory_allowed).text);
        lose(largest);
    }
}

static bool may_run_another(const struct ry_session_pool *pool)
{
    size_t running = pool->counts[RUNNING];
    double reserved = (double)(running + 1) * pool->settings->session_memory;

    return !running ||
           (running < pool->workers && pool->memory_held + reserved <= pool->memory_allowed);
}

static void run_on_thread(struct ry_task *task);

/* Every change ends with this. */
static void schedule_and_unlock(struct ry_session_pool *pool)
{
    unsigned threads = pool->workers + SPARE_THREADS;
    struct ry_link tasks;

    shed_memory(pool);
    while (may_run_another(pool)) {
        if (pool->counts[AWAITS_CPU])
            start_task(first(pool, AWAITS_CPU), RUNNING, run_on_thread);
        else if (pool->counts[AWAITS_PLACE] && make_place(pool))
            start_task(first(pool, AWAITS_PLACE), RUNNING, run_on_thread);
        else
            break;
    }
    ry_link_init(&tasks);
    for (struct ry_link *link; (link = ry_list_take(&pool->due_tasks));)
        ry_list_append(&tasks, link);
    pthread_mutex_unlock(&pool->lock);
    for (struct ry_link *link; (link = ry_list_take(&tasks));)
        ry_thread_pool_add(&pool->threads, RY_OWNER(link, struct ry_task, link), threads);
}

static void run_on_thread(struct ry_task *task)
{
    struct ry_pooled_session *session = RY_OWNER(task, struct ry_pooled_session, task);
    struct ry_session_pool *pool = session->pool;
    struct ry_buffer text = {0};
    struct ry_error error;

    if (pool->pace)
        pool->pace(pool->pace_context);
    bool ok = ry_python_session_run(&session->python, &session->cell, &text, &error);
    double memory = ry_python_session_memory(&session->python);

    pthread_mutex_lock(&pool->lock);
    pool->runs++;
    if (session->is_closed) {
        end(session);
    } else if (ok) {
        set_memory(session, memory);
        session->idle_since = ry_now();
        move(session, IDLE);
        answer(session, false, ry_buffer_text(&text));
    } else {
        session->loss = error;
        lose(session);
    }
    schedule_and_unlock(pool);
    ry_buffer_free(&text);
}

struct ry_session_pool *ry_session_pool_new(struct ry_confinement *confinement,
                                            struct ry_error *error)
{
    struct ry_session_pool *pool = ry_allocate(sizeof *pool, error);

    if (!pool)
        return NULL;
    pool->settings = confinement->settings;
    pool->server.confinement = confinement;
    pthread_mutex_init(&pool->server.lock, NULL);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->session_ended, NULL);
    ry_thread_pool_init(&pool->threads);
    ry_link_init(&pool->due_tasks);
    for (enum state state = 0; state < STATE_COUNT; state++)
        ry_link_init(&pool->sessions[state]);
    return pool;
}

static double machine_memory(void)
{
    double limit = ry_cgroup_memory_limit("");

    return limit > 0 ? fmin(limit, ry_host_memory()) : ry_host_memory();
}

void ry_session_pool_resize(struct ry_session_pool *pool, unsigned workers, double memory_bytes)
{
    double allowed = memory_bytes > 0 ? memory_bytes : machine_memory() / 2;

    pthread_mutex_lock(&pool->lock);
    pool->workers = workers;
    pool->memory_allowed = allowed;
    schedule_and_unlock(pool);
}

void ry_session_pool_set_pace(struct ry_session_pool *pool, void (*pace)(void *), void *context)
{
    pool->pace = pace;
    pool->pace_context = context;
}

bool ry_session_pool_check(const struct ry_session_pool *pool, double timeout,
                           struct ry_error *error)
{
    return timeout <= pool->settings->code_max_time ||
           ry_fail(error, "a tool_timeout of %g s is above the %g s of --code-max-time", timeout,
                   pool->settings->code_max_time);
}

struct ry_pooled_session *ry_session_pool_open(struct ry_session_pool *pool)
{
    struct ry_pooled_session *session = calloc(1, sizeof *session);

    if (!session)
        return NULL;
    session->pool = pool;
    session->python.server = &pool->server;
    pthread_mutex_lock(&pool->lock);
    pool->counts[UNPLACED]++;
    ry_list_append(&pool->sessions[UNPLACED], &session->link);
    pthread_mutex_unlock(&pool->lock);
    return session;
}

void ry_session_pool_run(struct ry_pooled_session *session, const struct ry_cell *cell,
                         ry_cell_done *done, void *owner)
{
    struct ry_session_pool *pool = session->pool;
    struct ry_error error = {"out of memory"};

    pthread_mutex_lock(&pool->lock);
    assert(!session->done);
    session->done = done;
    session->owner = owner;
    ry_buffer_append(&session->code, cell->code);
    session->cell = *cell;
    session->cell.code = ry_buffer_text(&session->code);
    if (*session->loss.message) {
        answer(session, true, ry_str_of(session->loss.message));
    } else if (session->code.failed || !ry_session_pool_check(pool, cell->timeout, &error)) {
        session->loss = error;
        lose(session);
    } else if (*session->news.message) {
        tell_news(session);
    } else if (session->state != ENDING) {
        move(session, session->state == IDLE ? AWAITS_CPU : AWAITS_PLACE);
    }
    schedule_and_unlock(pool);
}

bool ry_session_pool_lacks_place(struct ry_pooled_session *session)
{
    pthread_mutex_lock(&session->pool->lock);
    bool lacks_place = session->state == AWAITS_PLACE && !free_places(session->pool);

    pthread_mutex_unlock(&session->pool->lock);
    return lacks_place;
}

void ry_session_pool_close(struct ry_pooled_session *session)
{
    struct ry_session_pool *pool = session->pool;

    pthread_mutex_lock(&pool->lock);
    session->is_closed = true;
    session->done = NULL;
    session->python.is_cancelled = true;
    if (session->state == UNPLACED || session->state == AWAITS_PLACE)
        free_session(session);
    else if (session->state == IDLE || session->state == AWAITS_CPU)
        end(session);
    schedule_and_unlock(pool);
}

struct ry_session_load ry_session_pool_load(struct ry_session_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    size_t newcomers = pool->counts[AWAITS_PLACE];
    size_t places = ry_max(free_places(pool), idle_too_long(pool) != NULL);
    struct ry_session_load load = {open_count(pool), most_open(pool),
                                   newcomers + pool->counts[AWAITS_CPU], .runs = pool->runs};

    /* One more run for each worker, so that none is idle for a round trip. */
    size_t most_runs = 2 * (size_t)pool->workers;

    load.free_places = (int64_t)places - (int64_t)newcomers;
    load.room = ry_min(places - ry_min(places, newcomers),
                       most_runs - ry_min(most_runs, load.waiting + pool->counts[RUNNING]));
    pthread_mutex_unlock(&pool->lock);
    return load;
}

double ry_session_pool_memory(const struct ry_session_pool *pool)
{
    return pool->memory_held;
}

void ry_session_pool_await_closes(struct ry_session_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    while (pool->counts[RUNNING] || pool->counts[ENDING])
        pthread_cond_wait(&pool->session_ended, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

void ry_session_pool_free(struct ry_session_pool *pool)
{
    if (!pool)
        return;
    ry_session_pool_await_closes(pool);
    ry_thread_pool_stop(&pool->threads);
    for (enum state state = 0; state < STATE_COUNT; state++)
        assert(!pool->counts[state]);
    ry_fork_server_stop(&pool->server);
    pthread_cond_destroy(&pool->session_ended);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}
