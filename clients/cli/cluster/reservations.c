/* rollyard reservations: lists, shows, renews and releases what `plan --reserve` holds. */
#include "clients/cli/cli.h"
#include "clients/cli/cluster/connect.h"
#include "clients/cli/cluster/plan_output.h"
#include "clients/cli/cluster/table.h"
#include "common/base/clock.h"
#include "common/service/settings.h"

#include <math.h>
#include <signal.h>

enum action { LIST, SHOW, RENEW, HOLD, RELEASE, ACTION_COUNT };

/* So that a placement service that was away is found again well within a lease. */
static const double LONGEST_RETRY = 5;

struct command {
    enum action action;
    const char *name;
    const char *url;
    const char *lease;
    const char *emit;
    const char *only_node;
    bool prints_json;
};

static void print_help(void)
{
    fputs("Usage: rollyard reservations [ACTION NAME] [FLAG]...\n\n"
          "Manages the GPUs that `rollyard plan --reserve NAME` holds. With no action it lists "
          "them.\n\n"
          "  show NAME          print its plan again; takes --emit and --only-node, as plan does\n"
          "  renew NAME         start its lease afresh\n"
          "  hold NAME          keep renewing it, and release it on SIGINT or SIGTERM\n"
          "  release NAME       free its GPUs\n\n"
          "  --lease TIME       a new length, for renew and hold\n"
          "  --json             for the list, and show\n"
          "  --url URL          " RY_URL_HELP "\n\n"
          "Examples:\n"
          "  rollyard reservations show run1 --emit torchrun\n"
          "  rollyard reservations renew run1 --lease 12h\n"
          "  rollyard reservations hold run1 --lease 5m & trap \"kill $!\" EXIT\n"
          "  rollyard reservations release run1\n",
          stdout);
}

static bool read_command(int count, char **arguments, struct command *command,
                         struct ry_error *error)
{
    static const char *const actions[ACTION_COUNT] = {"list", "show", "renew", "hold", "release"};
    const struct ry_flag flags[] = {
        {"--url", .value = &command->url},          {"--lease", .value = &command->lease},
        {"--emit", .value = &command->emit},        {"--only-node", .value = &command->only_node},
        {"--json", .is_on = &command->prints_json}, {0},
    };
    struct ry_arguments given =
        ry_read_command_line("reservations", count, arguments, flags, print_help);

    for (enum action action = SHOW; given.operands.count == 2 && action < ACTION_COUNT; action++) {
        if (strcmp(given.operands.items[0], actions[action]) == 0) {
            command->action = action;
            command->name = given.operands.items[1];
        }
    }
    if (!command->name && given.operands.count &&
        (given.operands.count > 1 || strcmp(given.operands.items[0], actions[LIST]) != 0))
        return ry_fail(error, "expected show, renew, hold or release, and then one name");
    if ((command->lease && command->action != RENEW && command->action != HOLD) ||
        ((command->emit || command->only_node) && command->action != SHOW))
        return ry_fail(error,
                       "--lease goes with renew and hold, and --emit and --only-node with show");

    /* They go into a URL. */
    const char *words[] = {command->name, command->emit, command->only_node};

    for (size_t i = 0; i < RY_COUNT(words); i++)
        if (words[i] && (!ry_is_plain_name(words[i]) || *words[i] == '.'))
            return ry_fail(error, "\"%s\" is not a name", words[i]);
    return true;
}

static json_t *send_action(const struct command *command, enum action action, unsigned *status,
                           struct ry_error *error)
{
    static const char *const methods[ACTION_COUNT] = {"GET", "GET", "PUT", "PUT", "DELETE"};
    json_t *body =
        command->lease && action != RELEASE ? json_pack("{ss}", "lease", command->lease) : NULL;
    char path[4 * RY_LONGEST_NAME];
    int size = snprintf(path, sizeof path, "/v1/reservations%s%s", command->name ? "/" : "",
                        command->name ? command->name : "");

    if (action == SHOW)
        snprintf(path + size, sizeof path - (size_t)size, "?emit=%s&only_node=%s",
                 command->emit          ? command->emit
                 : command->prints_json ? ""
                                        : "table",
                 command->only_node ? command->only_node : "");
    json_t *answer = ry_send_json(command->url, methods[action], path, body, status, error);

    json_decref(body);
    return answer;
}

static void print_answer(const struct command *command, enum action action, const json_t *answer)
{
    const json_t *list = json_object_get(answer, "reservations");

    if (action == SHOW)
        ry_print_fetched_plan(json_object_get(answer, "plan"), command->prints_json);
    if (action == SHOW || action == RENEW)
        ry_print_lease(answer);
    if (action == RELEASE)
        fprintf(stderr,
                json_is_true(json_object_get(answer, "was_held")) ? "Released %s.\n"
                                                                  : "%s was not held.\n",
                command->name);
    if (action == LIST && command->prints_json)
        ry_print_json(answer, 0);
    else if (action == LIST && !json_array_size(list))
        fputs("There are no reservations.\n", stderr);
    for (size_t i = 0; !command->prints_json && i < json_array_size(list); i++)
        ry_print_reservation(json_array_get(list, i));
}

static int act(const struct command *command, enum action action)
{
    struct ry_error error;
    unsigned status;
    json_t *answer = send_action(command, action, &status, &error);

    if (!answer)
        return ry_report_plan_failure("reservations", status, &error);
    print_answer(command, action, answer);
    json_decref(answer);
    return RY_EXIT_OK;
}

static int hold(const struct command *command)
{
    struct timespec pause;
    sigset_t endings;
    double lease = 0;

    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);

    pthread_sigmask(SIG_BLOCK, &endings, NULL);
    do {
        struct ry_error error;
        unsigned status;
        json_t *answer = send_action(command, RENEW, &status, &error);

        if (!answer && (lease == 0 || (status >= 400 && status < 500)))
            return ry_report_plan_failure("reservations", status, &error);
        if (!answer)
            fprintf(stderr, "rollyard: %s; trying again\n", error.message);
        else if (lease == 0)
            ry_print_lease(answer);
        lease =
            answer ? fmax(1, json_number_value(json_object_get(answer, "lease_seconds"))) : lease;
        pause = ry_timespec(answer ? lease / 3 : fmin(lease / 10, LONGEST_RETRY));
        json_decref(answer);
    } while (sigtimedwait(&endings, NULL, &pause) < 0);
    return act(command, RELEASE);
}

int ry_command_reservations(int count, char **arguments)
{
    struct command command = {0};
    struct ry_error error;

    if (!read_command(count, arguments, &command, &error))
        return ry_report_usage("reservations", &error);
    return command.action == HOLD ? hold(&command) : act(&command, command.action);
}
