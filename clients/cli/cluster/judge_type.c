#include "clients/cli/cli.h"
#include "reward-verifier/scorers/judge/judge_facility.h"

const struct ry_facility_type *ry_judge_type(const char *command, int count, char **arguments)
{
    (void)command;
    (void)count;
    (void)arguments;
    return &ry_judge_facility;
}
