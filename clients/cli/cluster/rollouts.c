/* rollyard rollouts: lists, shows, cancels, resumes and deletes a manager's jobs. */
#include "clients/cli/cli.h"
#include "clients/cli/cluster/connect.h"
#include "clients/cli/cluster/rollout/report.h"
#include "clients/cli/cluster/table.h"
#include "common/service/settings.h"

static const struct action {
    const char *name;
    const char *method;
    const char *route_end;
} actions[] = {
    {"list", "GET", ""},           {"show", "GET", ""},           {"summary", "GET", "/summary"},
    {"cancel", "POST", "/cancel"}, {"resume", "POST", "/resume"}, {"delete", "DELETE", ""},
};

static void print_help(void)
{
    fputs("Usage: rollyard rollouts [ACTION ID] [FLAG]...\n\n"
          "Manages the rollout jobs on a manager. With no action it lists them.\n\n"
          "  show ID            its state and progress\n"
          "  summary ID         verdicts, pass@k, lengths and engines so far\n"
          "  cancel ID          stop it, and keep what it has\n"
          "  resume ID          go on with one that has failed or was cancelled\n"
          "  delete ID          stop it, and remove all of it\n\n"
          "  --json             print the manager's answer\n"
          "  --url URL          " RY_URL_HELP "\n\n"
          "Examples:\n"
          "  rollyard rollouts show run1 --json\n"
          "  rollyard rollouts summary run1 --url http://head:8080\n"
          "  rollyard rollouts cancel run1\n"
          "  rollyard rollouts resume run1\n"
          "  rollyard rollouts delete run1\n",
          stdout);
}

static void print_job(const json_t *status)
{
    struct ry_buffer line = {0};

    ry_buffer_append_printable(&line, ry_str_of(ry_text_at(status, "id")));
    ry_buffer_append(&line, RY_STR("  "));
    ry_buffer_append_printable(&line, ry_str_of(ry_text_at(status, "state")));
    ry_buffer_append(&line, RY_STR("  "));
    ry_describe_job(&line, status);
    printf("%.*s\n", RY_STR_ARG(ry_buffer_text(&line)));
    ry_buffer_free(&line);
}

static void print_answer(const json_t *answer)
{
    const json_t *list = json_object_get(answer, "rollouts");
    const json_t *existed = json_object_get(answer, "existed");

    for (size_t i = 0; i < json_array_size(list); i++)
        print_job(json_array_get(list, i));
    if (list && !json_array_size(list))
        fputs("There are no jobs.\n", stderr);
    else if (existed)
        fputs(json_is_true(existed) ? "Deleted.\n" : "There was no such job.\n", stderr);
    else if (json_object_get(answer, "statuses"))
        ry_print_job_summary(stdout, answer);
    else if (!list)
        print_job(answer);
}

static const struct action *find_action(const struct ry_argument_list *words,
                                        struct ry_error *error)
{
    for (size_t i = 0; i < RY_COUNT(actions); i++) {
        if (words->count &&
            (words->count != (i ? 2U : 1U) || strcmp(words->items[0], actions[i].name) != 0))
            continue;
        if (!i || (ry_is_plain_name(words->items[1]) && *words->items[1] != '.'))
            return &actions[i];
        ry_fail(error, "\"%s\" is not a job's id", words->items[1]);
        return NULL;
    }
    ry_fail(error, "expected show, summary, cancel, resume or delete, and then one id");
    return NULL;
}

int ry_command_rollouts(int count, char **arguments)
{
    const char *url = NULL, *json = NULL;
    const struct ry_flag flags[] = {
        {"--url", .value = &url}, {"--json", .value = &json, .is_switch = true}, {0}};
    struct ry_arguments given;
    struct ry_error error;
    char path[2 * RY_LONGEST_NAME];
    unsigned status;

    if (!ry_read_arguments(count, arguments, flags, &given, &error))
        return ry_report_usage("rollouts", &error);
    if (given.wants_help) {
        print_help();
        return RY_EXIT_OK;
    }
    const struct action *action = find_action(&given.operands, &error);

    if (!action)
        return ry_report_usage("rollouts", &error);
    snprintf(path, sizeof path, "/v1/rollouts%s%s%s", action == actions ? "" : "/",
             action == actions ? "" : given.operands.items[1], action->route_end);
    json_t *answer = ry_fetch_json(
        url, &(struct ry_http_request){action->method, path, .timeout = 0}, &status, &error);

    if (!answer)
        return ry_report_failure(&error);
    if (json)
        ry_print_json(answer, 0);
    else
        print_answer(answer);
    json_decref(answer);
    return RY_EXIT_OK;
}
