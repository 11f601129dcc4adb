/* rollyard status: the cluster's health. */
#include "clients/cli/cli.h"
#include "clients/cli/cluster/connect.h"
#include "clients/cli/cluster/table.h"
#include "common/base/clock.h"
#include "common/base/values.h"

#define NOT_LET_IN                                                                                 \
    "the token is missing or wrong, or a client certificate is; see ROLLYARD_TOKEN and "           \
    "ROLLYARD_TLS_CERT"

static const double TIMEOUT = 10;

static void print_help(void)
{
    fputs(
        "Usage: rollyard status [--url URL] [--json] [--ready TIME | --healthy TIME]\n\n"
        "Shows each service's state, quota, use, backlog and free disk, and says what is wrong. "
        "The\n"
        "exit status is 0 whenever the cluster answers, degraded or not. A token is read from\n"
        "ROLLYARD_TOKEN.\n\n"
        "  --url URL       " RY_URL_HELP "\n"
        "  --json          print /health as it is\n"
        "  --ready TIME    wait up to TIME until work can be served, or exit 1. It needs no token\n"
        "  --healthy TIME  wait up to TIME until nothing is wrong, or say what is and exit 1\n\n"
        "Examples:\n"
        "  rollyard status --url http://head:8080\n"
        "  rollyard status --ready 60s && python train.py\n",
        stdout);
}

static bool is_ready(const char *url, struct ry_error *error)
{
    unsigned status;

    json_decref(ry_fetch_json(url, &(struct ry_http_request){"GET", "/ready", .timeout = TIMEOUT},
                              &status, error));
    return status == 200;
}

static json_t *fetch_health(const char *url, struct ry_error *error)
{
    unsigned status;

    return ry_fetch_json(url, &(struct ry_http_request){"GET", "/health", .timeout = TIMEOUT},
                         &status, error);
}

static bool is_healthy(const char *url, struct ry_error *error)
{
    json_t *health = fetch_health(url, error);
    const json_t *reasons = json_object_get(health, "reasons");
    const char *first = json_string_value(json_array_get(reasons, 0));
    bool is_well = reasons && !first;

    if (first)
        ry_fail(error, "%s", first);
    else if (health && !reasons)
        ry_fail(error, NOT_LET_IN);
    json_decref(health);
    return is_well;
}

static int await(bool (*condition)(const char *url, struct ry_error *error), const char *url,
                 double seconds)
{
    double deadline = ry_now() + seconds;
    struct ry_error error;

    while (!condition(url, &error)) {
        if (ry_now() >= deadline)
            return ry_report_failure(&error);
        ry_sleep(0.05);
    }
    return RY_EXIT_OK;
}

static void print_disks(const json_t *services)
{
    const char *heading = "\nData directories:\n";

    for (size_t i = 0; i < json_array_size(services); i++) {
        const json_t *service = json_array_get(services, i);
        const json_t *disk = json_object_get(service, "disk");
        struct ry_error line;

        if (!disk)
            continue;
        fputs(heading, stdout);
        heading = "";
        ry_fail(&line, "%s: %s of %s free in %s", ry_text_at(service, "id"),
                ry_size_words(ry_number_at(disk, "free_bytes")).text,
                ry_size_words(ry_number_at(disk, "total_bytes")).text,
                ry_text_at(disk, "directory"));
        ry_print_line("  ", line.message);
    }
}

static int show(const char *url, bool as_json)
{
    struct ry_error error;
    json_t *health = fetch_health(url, &error);
    const json_t *reasons = json_object_get(health, "reasons");
    const json_t *services = json_object_get(health, "services");

    if (!health)
        return ry_report_failure(&error);
    if (as_json) {
        json_dumpf(health, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(15) | JSON_ENSURE_ASCII);
        putchar('\n');
    } else {
        ry_print_line("Status: ", ry_text_at(health, "status"));
        for (size_t i = 0; json_is_string(json_array_get(reasons, i)); i++)
            ry_print_line("  ", json_string_value(json_array_get(reasons, i)));
        if (services)
            putchar('\n');
        ry_print_services(services, NULL);
        print_disks(services);
    }
    if (!services)
        fputs("It tells no more, as " NOT_LET_IN ".\n", stderr);
    json_decref(health);
    return RY_EXIT_OK;
}

int ry_command_status(int count, char **arguments)
{
    const char *url = NULL;
    bool as_json = false;
    const char *ready = NULL;
    const char *healthy = NULL;
    const struct ry_flag flags[] = {
        {"--url", .value = &url},
        {"--json", .is_on = &as_json},
        {"--ready", .value = &ready},
        {"--healthy", .value = &healthy},
        {0},
    };
    struct ry_arguments given = ry_read_command_line("status", count, arguments, flags, print_help);
    struct ry_error error;
    double seconds = 0;

    if (!ry_has_no_operands(&given, &error))
        return ry_report_usage("status", &error);
    const char *patience = healthy ? healthy : ready;

    if (ready && healthy)
        ry_fail(&error, "give --ready or --healthy, not both");
    else if (patience && !(ry_read_duration(patience, &seconds) && seconds >= 0))
        ry_fail(&error, "--%s must be a time such as 30s, not \"%s\"",
                healthy ? "healthy" : "ready", patience);
    else
        return patience ? await(healthy ? is_healthy : is_ready, url, seconds) : show(url, as_json);
    return ry_report_usage("status", &error);
}
