#include "clients/cli/cli.h"
#include "common/base/version.h"

#include <stdlib.h>

static const struct command {
    const char *name;
    const char *summary;
    int (*run)(int count, char **arguments);
} commands[] = {
    {"score", "give a reward to every row of a file", ry_command_score},
    {"check", "grade one response, and explain the verdict", ry_command_check},
    {"diff", "show what another scorer would change in a file's rewards", ry_command_diff},
    {"audit", "list a data set's golds that are empty, or match only as text", ry_command_audit},
    {"rollout", "sample and score responses to prompts, on inference engines", ry_command_rollout},
    {"prompts", "print a data set's prompts as a rollout reads them", ry_command_prompts},
    {"rollouts", "list, cancel, resume or delete a manager's rollout jobs", ry_command_rollouts},
    {"engines", "list, add, remove or pause a manager's engines", ry_command_engines},
    {"selfplay", "play a network against itself, and export training data", ry_command_selfplay},
    {"arena", "play two networks against each other, and report Elo", ry_command_arena},
    {"selfplays", "list, cancel, resume or delete a manager's self-play jobs",
     ry_command_selfplays},
    {"plan", "split GPUs between trainers and engines, and print the launch flags",
     ry_command_plan},
    {"inventory", "list this machine's GPUs, or a cluster's", ry_command_inventory},
    {"reservations", "list, renew or release the GPUs that plans hold", ry_command_reservations},
    {"serve", "run all four services in one process", ry_command_serve},
    {"status", "show a cluster's services, and what is wrong", ry_command_status},
    {"quota", "change a service's CPU, GPU or memory quota", ry_command_quota},
};

static void print_commands(FILE *out)
{
    fputs("Rollyard: rollouts and rewards for reinforcement-learning training.\n\n"
          "Usage: rollyard COMMAND [ARGUMENT]...\n\n",
          out);
    for (size_t i = 0; i < RY_COUNT(commands); i++)
        fprintf(out, "  %-14s%s\n", commands[i].name, commands[i].summary);
    fputs("\nSee `rollyard COMMAND --help`, and `rollyard --version`.\n\n"
          "Examples:\n"
          "  rollyard check 1/2 'The answer is 0.5.'\n"
          "  rollyard score generations.jsonl -o rewards.jsonl\n",
          out);
}

/* The exit status, once it is known that standard output took everything. */
static int finish(int status)
{
    struct ry_error error;

    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    ry_fail_errno(&error, "cannot write standard output");
    return ry_report_failure(&error);
}

struct ry_arguments ry_read_command_line(const char *command, int count, char **arguments,
                                         const struct ry_flag *flags, void (*print_help)(void))
{
    struct ry_arguments given;
    struct ry_error error;

    if (!ry_read_arguments(count, arguments, flags, &given, &error))
        exit(ry_report_usage(command, &error));
    if (given.wants_help) {
        print_help();
        exit(finish(RY_EXIT_OK));
    }
    return given;
}

static int run(int count, char **arguments)
{
    struct ry_error error;

    if (count == 0) {
        print_commands(stderr);
        return RY_EXIT_USAGE;
    }
    if (count == 2 && strcmp(arguments[0], "help") == 0) {
        arguments[0] = arguments[1];
        arguments[1] = (char *)"--help";
    }
    struct ry_str name = ry_str_of(arguments[0]);

    for (size_t i = 0; i < RY_COUNT(commands); i++) {
        if (!ry_str_is(name, commands[i].name))
            continue;
        if (!commands[i].run)
            ry_hand_over(commands[i].name, count - 1, arguments + 1);
        return commands[i].run(count - 1, arguments + 1);
    }
    if (ry_str_is(name, "--help") || ry_str_is(name, "-h") || ry_str_is(name, "help")) {
        print_commands(stdout);
        return RY_EXIT_OK;
    }
    if (ry_str_is(name, "--version")) {
        puts("rollyard " RY_VERSION);
        return RY_EXIT_OK;
    }
    ry_fail(&error, "unknown command \"%s\"", arguments[0]);
    return ry_report_usage(NULL, &error);
}

int main(int argc, char **argv)
{
    return finish(run(argc - 1, argv + 1));
}
