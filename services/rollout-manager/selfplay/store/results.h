/* results.h: the results of games by their numbers, in two bits each where the numbers are dense.
 */
#ifndef RY_MANAGER_SELFPLAY_RESULTS_H
#define RY_MANAGER_SELFPLAY_RESULTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zero is empty. */
struct ry_results {
    struct ry_result_run *runs;
    size_t capacity;
    size_t count;
};

/* Makes room for so many more games. False without memory. */
bool ry_results_reserve(struct ry_results *results, size_t games);

/* There must be room, and the number must be new. `result` is -1, 0 or 1. */
void ry_results_put(struct ry_results *results, uint64_t number, int result);

/* `result` may be NULL. */
bool ry_results_get(const struct ry_results *results, uint64_t number, int *result);

/* Leaves it empty. */
void ry_results_free(struct ry_results *results);

#endif
