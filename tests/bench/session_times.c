/* Times the python tool's sessions, from a manager's call to its answer, and weighs them. */
#include "tests/support/session_rig.h"

enum { SESSIONS = 1000, HEAVY_SESSIONS = 20, ROUNDS = 5 };

static struct rig_manager manager;
static struct rig_session sessions[SESSIONS];

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void time_each(const char *what, size_t count, const char *code)
{
    static double seconds[SESSIONS];

    for (size_t i = 0; i < count; i++) {
        double start = ry_now();

        rig_run(&sessions[i], code);
        seconds[i] = ry_now() - start;
        if (sessions[i].is_outage || *sessions[i].text) {
            printf("%s: %s\n", what, sessions[i].text);
            return;
        }
    }
    qsort(seconds, count, sizeof *seconds, by_value);
    printf("%s: median %.2f ms, p99 %.2f ms\n", what, 1e3 * seconds[count / 2],
           1e3 * seconds[count * 99 / 100]);
}

/* The kernel's proportional share: a page that ten processes have counts a tenth for each. */
static void weigh(struct rig_session *session)
{
    char path[64], line[256];

    snprintf(path, sizeof path, "/proc/%ld/smaps_rollup",
             strtol(rig_run(session, "import os; os.getpid()"), NULL, 10));
    FILE *sizes = fopen(path, "re");

    while (sizes && fgets(line, sizeof line, sizes))
        if (ry_str_has_at(ry_str_of(line), 0, "Pss:"))
            printf("  memory of one: %.1f MiB\n", strtod(line + strlen("Pss:"), NULL) / 1024);
    if (sizes)
        fclose(sizes);
}

static void time_all_at_once(void)
{
    double start = ry_now();

    for (size_t round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < SESSIONS; i++)
            rig_send(&sessions[i], "x += 1");
        for (size_t i = 0; i < SESSIONS; i++)
            rig_await(&sessions[i]);
    }
    printf("all at once: %.0f calls a second\n", ROUNDS * SESSIONS / (ry_now() - start));
}

int main(void)
{
    struct rig_verifier verifier;

    ry_raise_file_limit();
    rig_start_manager(&manager, 60, 60);
    rig_start_verifier(&verifier, manager.url, SESSIONS, 1 << 30,
                       (struct ry_allowance){2, 64.0 * (1 << 30)});
    for (size_t i = 0; i < SESSIONS; i++)
        rig_open(&sessions[i], &manager);
    time_each("first call", SESSIONS, "x = 1");
    weigh(&sessions[0]);
    time_each("later call", SESSIONS, "x += 1");
    time_all_at_once();
    time_each("import numpy", HEAVY_SESSIONS, "import numpy");
    weigh(&sessions[0]);
    time_each("and sympy", HEAVY_SESSIONS, "import sympy");
    weigh(&sessions[0]);
    for (size_t i = 0; i < SESSIONS; i++)
        rig_close(&sessions[i]);
    rig_stop_manager(&manager);
    rig_stop_verifier(&verifier);
    return 0;
}
