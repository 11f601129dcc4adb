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

int ry_command_serve(int count, char **arguments)
{
    hand_over("serve", count, arguments);
}

int ry_command_status(int count, char **arguments)
{
    hand_over("status", count, arguments);
}

int ry_command_quota(int count, char **arguments)
{
    hand_over("quota", count, arguments);
}

int ry_command_rollout(int count, char **arguments)
{
    hand_over("rollout", count, arguments);
}

int ry_command_rollouts(int count, char **arguments)
{
    hand_over("rollouts", count, arguments);
}

int ry_command_selfplay(int count, char **arguments)
{
    hand_over("selfplay", count, arguments);
}

int ry_command_selfplays(int count, char **arguments)
{
    hand_over("selfplays", count, arguments);
}

int ry_command_arena(int count, char **arguments)
{
    hand_over("arena", count, arguments);
}

int ry_command_engines(int count, char **arguments)
{
    hand_over("engines", count, arguments);
}

ry_planner *ry_remote_planner(int count, char **arguments)
{
    hand_over("plan", count, arguments);
}

int ry_command_inventory(int count, char **arguments)
{
    hand_over("inventory", count, arguments);
}

int ry_command_reservations(int count, char **arguments)
{
    hand_over("reservations", count, arguments);
}

const struct ry_grader *ry_remote_grader(int count, char **arguments)
{
    hand_over("score", count, arguments);
}

const struct ry_facility_type *ry_judge_type(const char *command, int count, char **arguments)
{
    hand_over(command, count, arguments);
}
