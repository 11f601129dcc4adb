/* Runs seeds of a simulation on every core, or replays one with its trace. */
#include "common/base/text.h"
#include "tests/simulation/simulation.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_WORKERS = 64, REPEAT_EVERY = 25, SEEDS_THAT_SEE_ALL = 200 };

/* Shared with the parent, which so learns the seed however a worker ends. */
struct worker {
    uint64_t seed;
    uint64_t tallies[MOST_TALLIES];
};

static _Noreturn void work(struct worker *worker, uint64_t seeds, uint64_t stride)
{
    uint64_t uncounted[MOST_TALLIES] = {0};

    for (; worker->seed < seeds; worker->seed += stride) {
        uint64_t digest = simulation.run(worker->seed, false, worker->tallies);

        if (worker->seed % REPEAT_EVERY == 0 &&
            simulation.run(worker->seed, false, uncounted) != digest) {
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
    for (size_t tally = 0; tally < simulation.tally_count; tally++) {
        uint64_t total = 0;

        for (size_t i = 0; i < count; i++)
            total += workers[i].tallies[tally];
        printf("%12" PRIu64 " %s\n", total, simulation.tally_names[tally]);
        has_seen_all &= total > 0 || tally >= simulation.needed_tallies;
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
    uint64_t tallies[MOST_TALLIES] = {0};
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
           simulation.run(number, true, tallies));
    return EXIT_SUCCESS;
}
