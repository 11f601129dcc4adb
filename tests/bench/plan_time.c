/* Prints the median seconds that the planner takes for the request on standard input, without
 * reading or printing. */
#include "common/base/clock.h"
#include "common/os/input.h"
#include "common/rpc/message_json.h"
#include "placement/planning/planner.h"

#include <stdio.h>
#include <stdlib.h>

enum { RUNS = 15, LARGEST_REQUEST = 64 * 1024 * 1024 };

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(void)
{
    struct ry_buffer text = {0};
    struct ry_arena lasting = {0};
    struct ry_error error;
    double seconds[RUNS];
    json_t *json = ry_input_read_file("-", LARGEST_REQUEST, &text, &error)
                       ? ry_json_parse(ry_buffer_text(&text), &error)
                       : NULL;
    const Ry__PlanRequest *request =
        json ? ry_message_from_json(&ry__plan_request__descriptor, json, &lasting, &error) : NULL;

    for (size_t run = 0; run < RUNS; run++) {
        struct ry_arena arena = {0};
        double start = ry_now();
        Ry__Plan plan;

        if (!request || ry_plan(request, NULL, &plan, &arena, &error) == RY_INVALID_ARGUMENT)
            return fprintf(stderr, "%s\n", error.message) > 0;
        ry_arena_free(&arena);
        seconds[run] = ry_now() - start;
    }
    qsort(seconds, RUNS, sizeof *seconds, by_value);
    printf("%g\n", seconds[RUNS / 2]);
    return 0;
}
