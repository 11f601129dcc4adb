/* cli.h: the commands of `rollyard`, and what they share. */
#ifndef RY_CLI_CLI_H
#define RY_CLI_CLI_H

#include "common/config/arguments.h"
#include "common/rows/pipeline.h"
#include "reward-verifier/verifier.h"

#include <stdatomic.h>
#include <stdio.h>

/* Each gets the arguments after its own name, and returns the exit status. */
int ry_command_score(int count, char **arguments);
int ry_command_check(int count, char **arguments);
int ry_command_diff(int count, char **arguments);
int ry_command_audit(int count, char **arguments);
int ry_command_plan(int count, char **arguments);

/* Loading the network libraries takes a tenth as long as scoring 16,384 rows. So `rollyard` is
 * built without them, and with hand_over.c, where each of the next ones runs the same command
 * line in `rollyard-cluster`. That is built with cluster/ instead. */
int ry_command_serve(int count, char **arguments);
int ry_command_status(int count, char **arguments);
int ry_command_quota(int count, char **arguments);

int ry_command_rollout(int count, char **arguments);
int ry_command_rollouts(int count, char **arguments);
int ry_command_selfplay(int count, char **arguments);
int ry_command_selfplays(int count, char **arguments);
int ry_command_arena(int count, char **arguments);
int ry_command_engines(int count, char **arguments);
int ry_command_inventory(int count, char **arguments);
int ry_command_reservations(int count, char **arguments);

/* For a command that scores with a judge. */
const struct ry_facility_type *ry_judge_type(const char *command, int count, char **arguments);

/* Scores through a cluster, given the arguments of `score`. Its config is a struct ry_remote. */
const struct ry_grader *ry_remote_grader(int count, char **arguments);

struct ry_remote {
    const char *url;
    struct ry_verifier_config verifier;
    bool shares_options; /* With the scorers that rows name, which a request may have none of. */
    atomic_bool has_answered;
    atomic_bool was_misused; /* The cluster refused the scorer or an option. */
};

/* Leaves `count` alone where `text` is NULL. */
bool ry_read_count(const char *flag, const char *text, unsigned least, unsigned most,
                   unsigned *count, struct ry_error *error);

/* Both print to standard error, and return the exit status. */
int ry_report_failure(const struct ry_error *error);
int ry_report_usage(const char *command, const struct ry_error *error);

/* The message, safe for a terminal, with each `option` shown as its flag. */
struct ry_error ry_with_flags(const char *message, bool (*is_option)(struct ry_str key));

/* The part of a command's help that lists the scorers and their options. */
void ry_print_scorers(FILE *out);

#endif
