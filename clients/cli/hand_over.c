/* How `rollyard` runs a command that needs the network: see cli.h. */
#include "clients/cli/cli.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define SIBLING "rollyard-cluster"

void ry_hand_over(const char *command, int count, char **arguments)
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
