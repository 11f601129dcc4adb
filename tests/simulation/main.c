/* Runs seeds of the simulation on every core, or replays one with its trace. */
#include "tests/simulation/world.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_WORKERS = 64, REPEAT_EVERY = 25, SEEDS_THAT_SEE_ALL = 200 };

static const char *const tally_names[TALLY_COUNT] = {
    [STEPS] = "steps",
    [CROWDS] = "clusters large enough to hold notices back",
    [CRASHES] = "restarts",
    [SCHEDULER_CRASHES] = "of them the scheduler's",
    [PAUSES] = "pauses",
    [PARTITIONS] = "partitions",
    [MOVES] = "changes of address",
    [LOST_MESSAGES] = "messages lost",
    [DOUBLED_MESSAGES] = "messages doubled",
    [LATE_MESSAGES] = "messages delayed",
    [ROWS] = "rows answered",
    [LOST_LEASES] = "leases lost",
    [SECOND_COPIES] = "slow chunks copied",
    [DROPPED_RESULTS] = "late or second results dropped",
    [POISONED_ROWS] = "rows that kill verifiers, which became errors",
    [RETURNS] = "services that came back from being lost",
    [REFUSED_BEATS] = "heartbeats refused",
    [QUOTAS_SET] = "quotas set",
    [QUOTAS_REFUSED] = "quotas refused",
    [GRANTS] = "GPU grants",
    [OVERTAKEN_CLAIMS] = "overtaken or repeated claims refused",
    [RESERVATIONS] = "reservations",
    [GROUPS_KEPT] = "rollout groups delivered",
    [GROUPS_DROPPED] = "rollout groups dropped",
    [ENGINE_FAULTS] = "requests that an engine failed",
    [ENGINE_PAUSES] = "pauses of the engines",
    [ROLLBACKS] = "rollbacks of the weights",
    [STALE_SAMPLES] = "stale samples made again",
    [OVERTAKING_SCORES] = "scores that overtook an earlier one",
    [VOID_ANSWERS] = "answers that came after their ticket was void",
    [RUN_CRASHES] = "crashes of a rollout job",
    [RESTORED_SAMPLES] = "samples taken up from an earlier run",
    [SHORT_JOBS] = "jobs whose prompts ran out",
    [WRONGED_ROWS] = "sound rows that became errors, as five of their leases were lost",
};

/* Shared with the parent, which so learns the seed however a worker ends. */
struct worker {
    uint64_t seed;
    uint64_t tallies[TALLY_COUNT];
};

static uint64_t simulate_both(uint64_t seed, bool is_traced, uint64_t *tallies)
{
    uint64_t cluster = simulate(seed, is_traced, tallies);

    return ry_hash_mix(cluster, simulate_rollouts(seed, is_traced, tallies));
}

static _Noreturn void work(struct worker *worker, uint64_t seeds, uint64_t stride)
{
    uint64_t uncounted[TALLY_COUNT] = {0};

    for (; worker->seed < seeds; worker->seed += stride) {
        uint64_t digest = simulate_both(worker->seed, false, worker->tallies);

        if (worker->seed % REPEAT_EVERY == 0 &&
            simulate_both(worker->seed, false, uncounted) != digest) {
            fputs("the same seed gave another trace\n", stderr);
            exit(EXIT_FAILURE);
        }
    }
    exit(EXIT_SUCCESS);
}

static bool report(const struct worker *workers, size_t count, uint64_t seeds)
{
    bool has_seen_all = true;

    printf("%" PRIu64 " seeds kept every invariant, through:\n", seeds);
    for (size_t tally = 0; tally < TALLY_COUNT; tally++) {
        uint64_t total = 0;

        for (size_t i = 0; i < count; i++)
            total += workers[i].tallies[tally];
        printf("%12" PRIu64 " %s\n", total, tally_names[tally]);
        has_seen_all &= total > 0 || tally == WRONGED_ROWS;
    }
    if (has_seen_all || seeds < SEEDS_THAT_SEE_ALL)
        return true;
    fputs("Something above never happened, so it was not tested.\n", stderr);
    return false;
}

static bool run_seeds(uint64_t seeds)
{
    size_t count = ry_min(MOST_WORKERS, (size_t)sysconf(_SC_NPROCESSORS_ONLN));
    struct worker *workers = mmap(NULL, count * sizeof *workers, PROT_READ | PROT_WRITE,
                                  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t children[MOST_WORKERS];
    bool is_well = true;

    if (workers == MAP_FAILED) {
        perror("mmap");
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        workers[i].seed = i;
        if ((children[i] = fork()) == 0)
            work(&workers[i], seeds, count);
    }
    for (size_t i = 0; i < count; i++) {
        int status = -1;

        if (children[i] > 0 && waitpid(children[i], &status, 0) > 0 && status == 0)
            continue;
        if (workers[i].seed < seeds)
            fprintf(stderr,
                    "Seed %" PRIu64 " failed. Replay it: make simulate REPLAY=%" PRIu64 "\n",
                    workers[i].seed, workers[i].seed);
        is_well = false;
    }
    return is_well && report(workers, count, seeds);
}

int main(int argc, char **argv)
{
    bool replays = argc == 3 && strcmp(argv[1], "--replay") == 0;
    uint64_t tallies[TALLY_COUNT] = {0};
    char *end = NULL;
    uint64_t number = argc == 3 && ry_is_digit(*argv[2]) ? strtoull(argv[2], &end, 10) : 0;

    if (!end || *end || (!replays && strcmp(argv[1], "--seeds") != 0)) {
        fprintf(stderr, "Usage: %s --seeds COUNT | --replay SEED\n", argv[0]);
        return 2;
    }

    /* Or each seed's memory goes back to the kernel, and is faulted in again for the next. */
    mallopt(M_MMAP_THRESHOLD, 32 * 1024 * 1024);
    mallopt(M_TRIM_THRESHOLD, 256 * 1024 * 1024);
    if (!replays)
        return run_seeds(number) ? EXIT_SUCCESS : EXIT_FAILURE;
    setvbuf(stdout, NULL, _IOLBF, 0); /* So that a crash loses none of the trace. */
    printf("Seed %" PRIu64 " kept every invariant. Digest: %016" PRIx64 "\n", number,
           simulate_both(number, true, tallies));
    return EXIT_SUCCESS;
}
