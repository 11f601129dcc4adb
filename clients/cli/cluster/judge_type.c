#include "clients/cli/cli.h"

const struct ry_facility_type *ry_judge_type(const char *command, int count, char **arguments)
{
    (void)command;
    (void)count;
    (void)arguments;
    return NULL;
}
