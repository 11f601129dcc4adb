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
 * built without them and without cluster/, and the address of whatever has this mark is NULL there.
 * It hands a command that needs any of it over to `rollyard-cluster`, which has it all. */
#define RY_IN_CLUSTER __attribute__((weak))

/* Runs the same command line there, in this process's place. */
_Noreturn void ry_hand_over(const char *command, int count, char **arguments);

RY_IN_CLUSTER int ry_command_serve(int count, char **arguments);
RY_IN_CLUSTER int ry_command_status(int count, char **arguments);
RY_IN_CLUSTER int ry_command_quota(int count, char **arguments);
RY_IN_CLUSTER int ry_command_rollout(int count, char **arguments);
RY_IN_CLUSTER int ry_command_prompts(int count, char **arguments);
RY_IN_CLUSTER int ry_command_rollouts(int count, char **arguments);
RY_IN_CLUSTER int ry_command_selfplay(int count, char **arguments);
RY_IN_CLUSTER int ry_command_selfplays(int count, char **arguments);
RY_IN_CLUSTER int ry_command_arena(int count, char **arguments);
RY_IN_CLUSTER int ry_command_engines(int count, char **arguments);
RY_IN_CLUSTER int ry_command_inventory(int count, char **arguments);
RY_IN_CLUSTER int ry_command_reservations(int count, char **arguments);

RY_IN_CLUSTER extern const struct ry_facility_type *const ry_judge_type;

/* Scores through a cluster. Its config is a struct ry_remote. */
RY_IN_CLUSTER extern const struct ry_grader ry_remote_grader;

struct ry_remote {
    const char *url;
    struct ry_verifier_config verifier;
    bool shares_options; /* With the scorers that rows name, which a request may have none of. */
    atomic_bool has_answered;
    atomic_bool was_misused; /* The cluster refused the scorer or an option. */
};

/* Ends the process after bad usage, and after --help, which `print_help` answers. */
struct ry_arguments ry_read_command_line(const char *command, int count, char **arguments,
                                         const struct ry_flag *flags, void (*print_help)(void));

/* Both print to standard error, and return the exit status. */
int ry_report_failure(const struct ry_error *error);
int ry_report_usage(const char *command, const struct ry_error *error);

/* The message, safe for a terminal, with each `option` shown as its flag. */
struct ry_error ry_with_flags(const char *message, bool (*is_option)(struct ry_str key));

/* The part of a command's help that lists the scorers and their options. */
void ry_print_scorers(FILE *out);

#endif
