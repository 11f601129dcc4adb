/* row_times FILE SCORER: prints the microseconds of CPU that each row takes to parse and score. */
#include "reward-verifier/verifier.h"
#include "tests/bench/rows_of.h"

#include <time.h>

static double cpu_microseconds(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static void time_row(const struct ry_batch *batch, size_t index, struct ry_arena *arena,
                     void *verifier)
{
    double start = cpu_microseconds();
    struct ry_row row;
    struct ry_error error;

    if (ry_batch_row(batch, index, NULL, arena, &row, &error))
        ry_verifier_score(verifier, &row, arena, NULL);
    printf("%.1f\n", cpu_microseconds() - start);
}

int main(int argc, char **argv)
{
    struct ry_error error;
    struct ry_verifier *verifier =
        argc == 3 ? ry_verifier_new(&(struct ry_verifier_config){.scorer = argv[2]}, &error) : NULL;
    int status = verifier ? visit_rows_of(argv[1], time_row, verifier) : 2;

    ry_verifier_free(verifier);
    return status;
}
