/* The commands that need the network, as `rollyard` has them: see cli.h. */
#include "clients/cli/plan.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define SIBLING "rollyard-cluster"

static _Noreturn void hand_over(const char *command, int count, char **arguments)
{
    char path[PATH_MAX + sizeof SIBLING] = "";
    char **line = calloc((size_t)count + 3, sizeof *line);
    char *last_slash =
        readlink("/proc/self/exe", path, PATH_MAX - 1) > 0 ? strrchr(path, '/') : NULL;
    struct ry_error error;

    memcpy(last_slash ? last_slash + 1 : path, SIBLING, sizeof SIBLING);
    if (line) {
        line[0] = (char *)"rollyard";
        line[1] = (char *)command;
        memcpy(line + 2, arguments, (size_t)count * sizeof *line);
        execvp(path, line);
    }
    ry_fail_errno(&error, "cannot run %s, which belongs beside rollyard", path);
    free(line);
    exit(ry_report_failure(&error));
}

#define HAND_OVER(command)                                                                         \
    int ry_command_##command(int count, char **arguments)                                          \
    {                                                                                              \
        hand_over(#command, count, arguments);                                                     \
    }

HAND_OVER(serve)
HAND_OVER(status)
HAND_OVER(quota)
HAND_OVER(rollout)
HAND_OVER(rollouts)
HAND_OVER(selfplay)
HAND_OVER(selfplays)
HAND_OVER(arena)
HAND_OVER(engines)
HAND_OVER(inventory)
HAND_OVER(reservations)

ry_planner *ry_remote_planner(int count, char **arguments)
{
    hand_over("plan", count, arguments);
}

const struct ry_grader *ry_remote_grader(int count, char **arguments)
{
    hand_over("score", count, arguments);
}

const struct ry_facility_type *ry_judge_type(const char *command, int count, char **arguments)
{
    hand_over(command, count, arguments);
}
