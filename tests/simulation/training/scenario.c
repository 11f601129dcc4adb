/* A seed's process, its chance, and its faults. */
#include "tests/simulation/simulation.h"
#include "tests/simulation/training/world.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_LOCKS_TO_KILL = 400, STEPS_OF_A_SYNC = 6 };

static const double LONGEST_TROUBLE = 8;
static const double TIME_TO_END = 180;

/* On the real clock, for a wait that threads.c does not replace. */
enum { SECONDS_IF_HUNG = 120 };

struct world world;

static const char *const tally_names[TALLY_COUNT] = {
    [CHECKED_TOKENS] = "tokens whose labels were checked",
    [STALE_TOKENS] = "of them older than the trainer's weights",
    [MIXED_SAMPLES] = "samples of several versions",
    [REPEATED_STEPS] = "steps read again, and unchanged",
    [PRUNED_STEPS] = "runs that pruned steps",
    [FULL_EPOCHS] = "epochs that used each prompt once",
    [MANAGER_KILLS] = "kills of the manager",
    [KILLED_CALLS] = "calls that those cut off",
    [TRAINER_KILLS] = "kills of the trainer",
    [ROLLBACKS] = "of them followed by a rollback",
    [ENGINE_RESTARTS] = "kills of an engine",
    [UNNOTICED_RESTARTS] = "of them with no connection cut or refused",
    [RESTARTS_IN_SYNC] = "of them right after a step of a sync",
    [UNLABELLED_REPLIES] = "requests that reached an engine which had lost its mark",
    [FAILED_LOADS] = "loads that failed",
    [LATE_ENGINES] = "engines that joined late",
    [TRANSFERS] = "transfers between pause and resume",
    [ADAPTER_LOADS] = "adapters loaded",
    [SLEEPS] = "engines put to sleep",
};

double between(double least, double most)
{
    uint64_t draw =
        ry_hash_mix(ry_hash_mix(RY_HASH_SEED, world.seed), ry_hash_mix(1, ++world.draws));

    return least + (most - least) * (double)(draw >> 11) * 0x1p-53;
}

size_t pick(size_t limit)
{
    return (size_t)between(0, (double)limit);
}

bool one_in(size_t times)
{
    return pick(times) == 0;
}

void *make(size_t size)
{
    void *memory = calloc(1, size);

    if (!memory)
        violate("out of memory");
    return memory;
}

void trace(const char *format, ...)
{
    char line[400];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    world.digest = ry_hash_text(ry_hash_mix(world.digest, world.draws), ry_str_of(line));
    if (world.is_traced)
        printf("%9.4f * %s\n", world.now, line);
}

void violate(const char *format, ...)
{
    char line[2048];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fprintf(stderr, "at %.4f s: %s\n", world.now, line);
    _Exit(EXIT_FAILURE);
}

/* False once the trouble is over. */
static bool await_fault(double longest)
{
    sleep_for(between(0, longest));
    return world.now < world.calm_at;
}

/* Half of the kills come between two locks, as the manager's work takes no time. */
static void choose_moment(void)
{
    if (one_in(2))
        await_locks(1 + pick(MOST_LOCKS_TO_KILL));
}

static void *kill_managers(void *unused)
{
    for (double period = between(1, 6); await_fault(period);) {
        choose_moment();
        kill_manager();
        sleep_for(between(0, 0.5));
        start_manager();
    }
    return unused;
}

/* A trainer is away for long enough that the manager has taken up its last call. */
static void *kill_trainers(void *unused)
{
    for (double period = between(1, 6); await_fault(period);) {
        trace("the trainer is killed");
        world.tallies[TRAINER_KILLS]++;
        kill_threads(TRAINER);
        close_trainer_connection();
        sleep_for(between(0.3, 1));
        start_trainer();
    }
    return unused;
}

static void *trouble_engines(void *unused)
{
    for (double period = between(0.5, 4); await_fault(period);) {
        size_t engine = pick(world.engine_count);

        if (one_in(5))
            fail_next_load(engine);
        else if (one_in(4))
            restart_engine_in_sync(engine, 1 + pick(STEPS_OF_A_SYNC));
        else if (!world.is_transferring)
            restart_engine(engine, one_in(3) ? between(0, 2) : 0);
    }
    return unused;
}

static void *watch(void *unused)
{
    while (world.joined_count < world.engine_count && await_fault(2))
        world.joined_count++;
    sleep_for(world.calm_at + TIME_TO_END - world.now);
    violate("the run has not ended, %g s after the last fault", TIME_TO_END);
    return unused;
}

static void live(void)
{
    void *(*const faults[])(void *) = {kill_managers, kill_trainers, trouble_engines};

    world.calm_at = between(0, LONGEST_TROUBLE);
    world.engine_count = 1 + pick(MOST_ENGINES);
    world.joined_count = 1 + pick(world.engine_count);
    world.job_lists_engines = one_in(2);
    plan_training();
    start_engines();
    start_manager();
    start_trainer();
    for (size_t i = 0; i < RY_COUNT(faults); i++)
        if (!one_in(5))
            spawn(OUTSIDE, faults[i], NULL);
    spawn(OUTSIDE, watch, NULL);
    run_threads();
}

/* In memory if it can be, as SQLite syncs each commit. */
static struct ry_path make_directory(void)
{
    struct ry_path directory = {"/dev/shm/rollyard-simulation-XXXXXX"};
    struct ry_error error;

    if (!mkdtemp(directory.text) && !ry_make_temporary_directory(&directory, &error))
        violate("%s", error.message);
    return directory;
}

static uint64_t simulate_training(uint64_t seed, bool is_traced, uint64_t *tallies)
{
    struct world *end =
        mmap(NULL, sizeof *end, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int status = -1;

    if (end == MAP_FAILED)
        violate("out of memory");
    world = (struct world){.seed = seed, .is_traced = is_traced, .directory = make_directory()};
    pid_t child = fork();

    if (child == 0) {
        alarm(SECONDS_IF_HUNG);
        live();
        *end = world;
        _Exit(EXIT_SUCCESS);
    }
    if (child > 0)
        waitpid(child, &status, 0);
    ry_remove_tree(world.directory.text, &(struct ry_error){0});
    if (WIFSIGNALED(status))
        fprintf(stderr, "%s\n", strsignal(WTERMSIG(status)));
    if (status != 0)
        _Exit(EXIT_FAILURE);
    for (size_t i = 0; i < TALLY_COUNT; i++)
        tallies[i] += end->tallies[i];
    uint64_t digest = end->digest;

    munmap(end, sizeof *end);
    return digest;
}

const struct simulation simulation = {.run = simulate_training,
                                      .tally_names = tally_names,
                                      .tally_count = TALLY_COUNT,
                                      .needed_tallies = TALLY_COUNT};
