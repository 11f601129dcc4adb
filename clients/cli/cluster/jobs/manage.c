/* rollyard rollouts and rollyard selfplays: list, show, cancel, resume and delete a manager's jobs.
 */
#include "clients/cli/cli.h"
#include "clients/cli/cluster/connect.h"
#include "clients/cli/cluster/jobs/job_command.h"
#include "clients/cli/cluster/table.h"
#include "common/service/settings.h"
#include "rollout-manager/jobs/job_file.h"

enum action { LIST, SHOW, SUMMARY, CANCEL, RESUME, DELETE, ACTION_COUNT };

static const struct {
    const char *name;
    const char *method;
    const char *route_end;
} actions[ACTION_COUNT] = {
    {"list", "GET", ""},           {"show", "GET", ""},           {"summary", "GET", "/summary"},
    {"cancel", "POST", "/cancel"}, {"resume", "POST", "/resume"}, {"delete", "DELETE", ""},
};

static void print_help(const struct ry_job_type *type)
{
    printf("Usage: rollyard %s [ACTION ID] [FLAG]...\n\n"
           "Manages the %s jobs on a manager. With no action it lists them.\n\n"
           "  show ID            its state and progress\n"
           "  summary ID         its results in figures\n"
           "  cancel ID          stop it, and keep what it has\n"
           "  resume ID          go on with one that has failed or was cancelled\n"
           "  delete ID          stop it, and remove all of it\n\n"
           "  --json             print the manager's answer\n"
           "  --url URL          " RY_URL_HELP "\n\n"
           "Examples:\n",
           type->managing_command, type->noun);
    for (enum action action = SHOW; action < ACTION_COUNT; action++)
        printf("  rollyard %s %s run1\n", type->managing_command, actions[action].name);
}

static void print_job(const struct ry_job_type *type, const json_t *status)
{
    struct ry_buffer line = {0};

    ry_buffer_append_printable(&line, ry_str_of(ry_text_at(status, "id")));
    ry_buffer_append(&line, RY_STR("  "));
    ry_buffer_append_printable(&line, ry_str_of(ry_text_at(status, "state")));
    ry_buffer_append(&line, RY_STR("  "));
    type->describe(&line, status);
    printf("%.*s\n", RY_STR_ARG(ry_buffer_text(&line)));
    ry_buffer_free(&line);
}

static void print_answer(const struct ry_job_type *type, enum action action, const json_t *answer)
{
    const json_t *list = json_object_get(answer, type->list_key);

    switch (action) {
    case LIST:
        for (size_t i = 0; i < json_array_size(list); i++)
            print_job(type, json_array_get(list, i));
        if (!json_array_size(list))
            fputs("There are no jobs.\n", stderr);
        break;
    case SUMMARY:
        type->print_summary(answer);
        break;
    case DELETE:
        fputs(json_is_true(json_object_get(answer, "existed")) ? "Deleted.\n"
                                                               : "There was no such job.\n",
              stderr);
        break;
    default:
        print_job(type, answer);
    }
}

static bool read_action(const struct ry_argument_list *words, enum action *action,
                        struct ry_error *error)
{
    *action = LIST;
    if (!words->count)
        return true;
    while (*action < ACTION_COUNT && strcmp(words->items[0], actions[*action].name) != 0)
        (*action)++;
    if (*action == ACTION_COUNT || words->count != (*action == LIST ? 1U : 2U))
        return ry_fail(error, "expected show, summary, cancel, resume or delete, and then one id");
    return *action == LIST || ry_is_job_id(words->items[1]) ||
           ry_fail(error, "\"%s\" is not a job's id", words->items[1]);
}

int ry_manage_jobs(const struct ry_job_type *type, int count, char **arguments)
{
    const char *url = NULL, *json = NULL;
    const struct ry_flag flags[] = {
        {"--url", .value = &url}, {"--json", .value = &json, .is_switch = true}, {0}};
    struct ry_arguments given;
    struct ry_error error;
    char path[2 * RY_LONGEST_NAME];
    enum action action;
    unsigned status;

    if (!ry_read_arguments(count, arguments, flags, &given, &error))
        return ry_report_usage(type->managing_command, &error);
    if (given.wants_help) {
        print_help(type);
        return RY_EXIT_OK;
    }
    if (!read_action(&given.operands, &action, &error))
        return ry_report_usage(type->managing_command, &error);
    snprintf(path, sizeof path, "%s%s%s%s", type->route, action == LIST ? "" : "/",
             action == LIST ? "" : given.operands.items[1], actions[action].route_end);
    json_t *answer =
        ry_fetch_json(url, &(struct ry_http_request){actions[action].method, path, .timeout = 0},
                      &status, &error);

    if (!answer)
        return ry_report_failure(&error);
    if (json)
        ry_print_json(answer, 0);
    else
        print_answer(type, action, answer);
    json_decref(answer);
    return RY_EXIT_OK;
}
