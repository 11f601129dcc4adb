/* network.h: whatever gives positions their values and their moves' logits. */
#ifndef RY_MANAGER_SELFPLAY_NETWORK_H
#define RY_MANAGER_SELFPLAY_NETWORK_H

#include "rollout-manager/selfplay/games/game.h"

struct ry_batch_arrays {
    size_t count;
    const float *planes; /* For each position, the game's input. */
    float *values;       /* One each, for the mover, from -1 to 1. */
    float *logits;       /* The game's policy size each. */
};

/* The first member of each kind's own struct. */
struct ry_network {
    const char *name;     /* For messages. */
    unsigned concurrency; /* How many calls may run at once. */
    bool takes_cpu;       /* Then calls count against the quota's threads; else they only wait. */

    /* Blocks. The caller checks that the numbers are finite. */
    bool (*evaluate)(struct ry_network *network, const struct ry_batch_arrays *batch,
                     struct ry_error *error);
    void (*close)(struct ry_network *network);
};

struct ry_network_needs {
    const struct ry_game *game;
    size_t largest_batch;
    unsigned threads;
    const char *gpu; /* A device's index or UUID, as granted; NULL for the CPU. */
};

/* Whether `model` is a file's name, and not "uniform", "simulated:..." or "piped:...". */
bool ry_model_is_file(const char *model);

/* Whether it names a file descriptor of this process, which no request may. */
bool ry_model_is_piped(const char *model);

/* Refuses what is wrong by its spelling alone. */
bool ry_model_check_name(const char *model, struct ry_error *error);

/* Checks the model's shapes against the game. Borrows nothing. NULL on failure. */
struct ry_network *ry_network_open(const char *model, const struct ry_network_needs *needs,
                                   struct ry_error *error);

#endif
