/* rollyard quota: shows or changes a service's quota while it runs. */
#include "clients/cli/cli.h"
#include "clients/cli/cluster/connect.h"
#include "clients/cli/cluster/table.h"
#include "common/service/settings.h"

#include <stdlib.h>

struct request {
    const char *service; /* NULL for all. */
    const char *url;
    struct ry_resource_request ask;
    bool resets;
    bool changes; /* It resets, or has an amount. */
};

static void print_help(void)
{
    fputs("Usage: rollyard quota [SERVICE] [FLAG]...\n\n"
          "Changes a quota while the cluster runs, or with no amounts shows it. SERVICE is an id, "
          "or a\n"
          "kind: then the quota holds for each replica, also new ones. An amount may be auto. A "
          "token is\n"
          "read from ROLLYARD_TOKEN.\n\n"
          "  --num-cpus X   a cap; fractions are allowed\n"
          "  --num-gpus X   whole GPUs, or a fraction of one; automatic is none\n"
          "  --memory SIZE  bounds its queue and its child processes\n"
          "  --reset        go back to what the service's own flags ask for\n"
          "  --url URL      " RY_URL_HELP "\n\n"
          "Examples:\n"
          "  rollyard quota reward-verifier --num-cpus 1.5 --memory 2GiB\n"
          "  rollyard quota rollout-manager --num-cpus auto\n",
          stdout);
}

static bool read_request(int count, char **arguments, struct request *request,
                         struct ry_error *error)
{
    const char *amounts[RY_RESOURCE_COUNT] = {0};
    const struct ry_flag flags[] = {
        [RY_CPUS] = {"--num-cpus", .value = &amounts[RY_CPUS]},
        [RY_GPUS] = {"--num-gpus", .value = &amounts[RY_GPUS]},
        [RY_MEMORY] = {"--memory", .value = &amounts[RY_MEMORY]},
        {"--reset", .is_on = &request->resets},
        {"--url", .value = &request->url},
        {0},
    };
    struct ry_arguments given = ry_read_command_line("quota", count, arguments, flags, print_help);
    struct ry_error problem;

    request->service = given.operands.count ? given.operands.items[0] : NULL;
    for (enum ry_resource resource = 0; resource < RY_RESOURCE_COUNT; resource++)
        if (amounts[resource] &&
            !ry_amount_read(resource, amounts[resource], &request->ask.of[resource], &problem))
            return ry_fail(error, "%s %s", flags[resource].name, problem.message);
    request->changes = request->resets || !ry_resource_request_is_empty(request->ask);
    if (request->resets && !ry_resource_request_is_empty(request->ask))
        return ry_fail(error, "--reset cannot go with an amount");
    if (given.operands.count > 1 || (!request->service && request->changes))
        return ry_fail(error, "quota needs one SERVICE: an id, or a kind such as reward-verifier");
    return !request->service || ry_is_plain_name(request->service) ||
           ry_fail(error, "\"%s\" is neither an id nor a kind", request->service);
}

static json_t *send_request(const struct request *request, struct ry_error *error)
{
    char path[RY_LONGEST_NAME + 32];
    unsigned status;

    if (!request->changes)
        return ry_send_json(request->url, "GET", "/v1/quotas", NULL, &status, error);
    snprintf(path, sizeof path, "/v1/quotas/%s", request->service);
    json_t *ask = request->resets ? NULL : ry_resource_request_json(request->ask);
    json_t *answer =
        ry_send_json(request->url, request->resets ? "DELETE" : "PUT", path, ask, &status, error);

    json_decref(ask);
    return answer;
}

static void print_overrides(json_t *overrides)
{
    if (json_object_size(overrides))
        puts("\nOverrides:");
    for (void *at = json_object_iter(overrides); at; at = json_object_iter_next(overrides, at)) {
        char *ask = json_dumps(json_object_iter_value(at), JSON_REAL_PRECISION(15));
        char line[512];

        snprintf(line, sizeof line, "%s: %s", json_object_iter_key(at), ask ? ask : "");
        ry_print_line("  ", line);
        free(ask);
    }
}

int ry_command_quota(int count, char **arguments)
{
    struct request request = {.ask = ry_resource_request_nothing()};
    struct ry_error error;

    if (!read_request(count, arguments, &request, &error))
        return ry_report_usage("quota", &error);
    json_t *quotas = send_request(&request, &error);
    int status = RY_EXIT_OK;

    if (!quotas)
        return ry_report_failure(&error);
    if (!ry_print_services(json_object_get(quotas, "services"), request.service)) {
        fprintf(stderr, "%sNo running service is %s.\n", request.changes ? "Done. " : "",
                request.service ? request.service : "known");
        status = request.changes ? RY_EXIT_OK : RY_EXIT_FAILED;
    }
    print_overrides(json_object_get(quotas, "overrides"));
    if (request.changes && !json_is_true(json_object_get(quotas, "overrides_are_saved")))
        fputs("The scheduler runs with --temporary, so it will forget this when it restarts.\n",
              stderr);
    json_decref(quotas);
    return status;
}
