/* cli.h: the commands of `rollyard`, and what they share. */
#ifndef RY_CLI_H
#define RY_CLI_H

#include "reward-verifier/verifier.h"

#include <stdio.h>

enum ry_exit { RY_EXIT_OK, RY_EXIT_FAILED, RY_EXIT_USAGE };

/* Each gets the arguments after its own name, and returns the exit status. */
int ry_command_score(int count, char **arguments);
int ry_command_check(int count, char **arguments);

/* Both print to standard error, and return the exit status. */
int ry_report_failure(const struct ry_error *error);
int ry_report_usage(const char *command, const struct ry_error *error);

/* The part of a command's help that lists the scorers and their options. */
void ry_print_scorers(FILE *out);

#endif
