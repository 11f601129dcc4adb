/* `rollyard plan` with --url or --reserve. */
#include "clients/cli/cluster/connect.h"
#include "clients/cli/cluster/plan_output.h"

int ry_plan_remotely(json_t *request, const struct ry_plan_command *command)
{
    json_t *body = command->reserve
                       ? json_pack("{ss ss* sO sb}", "name", command->reserve, "lease",
                                   command->lease, "plan", request, "dry_run", command->is_dry_run)
                       : json_incref(request);
    struct ry_error error = {"--reserve and --lease must be UTF-8 text"};
    unsigned status = 400;
    json_t *answer = body ? ry_send_json(command->url, "POST",
                                         command->reserve ? "/v1/reservations" : "/v1/plan", body,
                                         &status, &error)
                          : NULL;

    json_decref(body);
    if (!answer)
        return ry_report_plan_failure("plan", status, &error);
    ry_print_fetched_plan(command->reserve ? json_object_get(answer, "plan") : answer,
                          command->prints_json);
    if (command->is_dry_run)
        fputs("This was a dry run: nothing is reserved.\n", stderr);
    else if (command->reserve)
        ry_print_lease(answer);
    else if (!json_is_true(json_object_get(answer, "names_devices")))
        ry_print_plan_warning("this plan is for the cluster that the flags describe; for a part of "
                              "the real one, use --reserve NAME --dry-run");
    json_decref(answer);
    return RY_EXIT_OK;
}
