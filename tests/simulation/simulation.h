/* simulation.h: what main.c needs of a simulation. Each is a program of its own. */
#ifndef RY_TESTS_SIMULATION_SIMULATION_H
#define RY_TESTS_SIMULATION_SIMULATION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MOST_TALLIES = 64 };

struct simulation {
    /* Adds to the tallies, and returns the digest of the trace. A violation ends the program. */
    uint64_t (*run)(uint64_t seed, bool is_traced, uint64_t *tallies);

    const char *const *tally_names;
    size_t tally_count;
    size_t
        needed_tallies; /* The first so many must be seen, or the seeds have proved too little. */
};

extern const struct simulation simulation;

#endif
