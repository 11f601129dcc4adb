/* world.h: a training run in one thread, on a virtual clock. The manager is the product's, from its
 * REST handlers down to its files. The files here stand in for its threads, sockets and verifiers,
 * and for the engines and the trainer. Everything that happens follows from one seed.
 *
 * Each set of weights has an identity, which is never used again. A token's id is the identity of
 * the weights that made it, and its logprob is minus that of the weights that computed its prefix.
 *
 * What is killed is dropped where it stands, and frees nothing. So a seed has a process of its own.
 */
#ifndef RY_TESTS_SIMULATION_TRAINING_WORLD_H
#define RY_TESTS_SIMULATION_TRAINING_WORLD_H

#include "common/base/buffer.h"
#include "common/os/files.h"

#include <jansson.h>

enum { MOST_ENGINES = 3, MOST_STEPS = 8, MOST_TOKENS = 12 };

/* The trainer's later weights follow these. An engine starts with the first weights. */
enum { NO_WEIGHTS = 1, FIRST_WEIGHTS };

enum tally {
    CHECKED_TOKENS,
    MIXED_SAMPLES,
    STALE_TOKENS,
    REPEATED_STEPS,
    PRUNED_STEPS,
    FULL_EPOCHS,
    MANAGER_KILLS,
    KILLED_CALLS,
    TRAINER_KILLS,
    ROLLBACKS,
    ENGINE_RESTARTS,
    UNNOTICED_RESTARTS,
    RESTARTS_IN_SYNC,
    UNLABELLED_REPLIES,
    FAILED_LOADS,
    LATE_ENGINES,
    TRANSFERS,
    ADAPTER_LOADS,
    SLEEPS,
    TALLY_COUNT,
};

struct world {
    uint64_t seed;
    uint64_t draws;
    bool is_traced;
    uint64_t digest; /* Of the trace, printed or not. */
    uint64_t tallies[TALLY_COUNT];
    struct ry_path directory;

    double now;
    double calm_at; /* The faults end here. */
    bool is_over;

    size_t engine_count;
    size_t joined_count; /* The first so many are known to the trainer. */
    bool job_lists_engines;

    /* From a trainer's own transfer until its `resume` is answered. No engine starts meanwhile, as
     * the `resume` would then be untrue. */
    bool is_transferring;
};

extern struct world world;

/* scenario.c */

size_t pick(size_t limit);
double between(double least, double most);
bool one_in(size_t times);

/* Zeroed. */
void *make(size_t size);

void trace(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void violate(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* threads.c. One thread runs at a time, until it waits or takes a lock. */

enum process { OUTSIDE, MANAGER, TRAINER };

void spawn(enum process process, void *(*run)(void *), void *argument);
void kill_threads(enum process process);

/* Until `channel` is signalled, and then it is true; or until the deadline. */
bool await(const void *channel, double deadline);
void signal_all(const void *channel);
void sleep_for(double seconds);

/* Returns while a thread of the manager is at its `count`th lock or sync from now. */
void await_locks(size_t count);

/* Until the world is over. */
void run_threads(void);

/* engines.c, which is also the manager's transport. */

void start_engines(void);
const char *engine_url(size_t index);
void restart_engine(size_t index, double downtime);
void fail_next_load(size_t index);

/* Soon after it has taken so many more steps of weight syncs. */
void restart_engine_in_sync(size_t index, size_t steps);

void write_weights(const char *path, int identity);

/* As by NCCL, to every engine that is up. */
void transfer_weights(int identity);

void close_engine_connections(void);

/* manager.c */

void start_manager(void);

/* As by SIGKILL: the next manager finds the files as they are now. */
void kill_manager(void);

struct reply {
    unsigned status; /* 0 if the manager was away, was killed, or took too long. */
    struct ry_str body;
};

/* Takes `body`, which may be NULL. `step` is the query's, or negative. */
struct reply call_manager(const char *method, const char *path, int step, json_t *body);

/* After its threads were killed. */
void close_trainer_connection(void);

/* trainer.c, which also checks what it is given. */

void plan_training(void);
void start_trainer(void);

#endif
