/* plan.h: what `rollyard plan` shares with the part of it that needs the network. */
#ifndef RY_CLI_PLAN_H
#define RY_CLI_PLAN_H

#include "clients/cli/cli.h"

#include <jansson.h>

/* What the command line says beside the request. Text is NULL where it was not given. */
struct ry_plan_command {
    const char *url;
    const char *reserve;
    const char *lease;
    bool is_dry_run;
    bool prints_json;
};

/* Borrows `request`, asks a cluster, prints the plan, and returns the exit status. */
RY_IN_CLUSTER int ry_plan_remotely(json_t *request, const struct ry_plan_command *command);

/* To standard error, with each `option` shown as its flag. */
void ry_print_plan_warning(const char *text);

/* Likewise. Returns the exit status for this HTTP status. */
int ry_report_plan_failure(const char *command, unsigned status, const struct ry_error *error);

#endif
