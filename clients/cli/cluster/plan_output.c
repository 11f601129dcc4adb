#include "clients/cli/cluster/plan_output.h"

#include "clients/cli/cluster/table.h"
#include "common/base/buffer.h"

#include <time.h>

enum { MOST_NODES_LISTED = 8 };

void ry_print_fetched_plan(const json_t *plan, bool as_json)
{
    const json_t *warnings = json_object_get(plan, "warnings");

    if (as_json)
        ry_print_json(plan, 0);
    else
        fputs(ry_text_at(plan, "launch"), stdout);
    fflush(stdout);
    for (size_t i = 0; i < json_array_size(warnings); i++)
        if (json_is_string(json_array_get(warnings, i)))
            ry_print_plan_warning(json_string_value(json_array_get(warnings, i)));
}

static void write_lease(FILE *out, const json_t *reservation)
{
    const json_t *devices = json_object_get(reservation, "devices");
    time_t end = (time_t)json_number_value(json_object_get(reservation, "expires_at"));
    struct ry_buffer name = {0};
    char until[40] = "?";
    struct tm parts;
    size_t gpus = 0;

    for (size_t i = 0; i < json_array_size(devices); i++)
        gpus += json_array_size(json_object_get(json_array_get(devices, i), "gpus"));
    if (localtime_r(&end, &parts))
        strftime(until, sizeof until, "%Y-%m-%d %H:%M:%S %Z", &parts);
    ry_buffer_append_printable(&name, ry_str_of(ry_text_at(reservation, "name")));
    fprintf(out, "%.*s holds %zu GPU%s on %zu node%s until %s\n", RY_STR_ARG(ry_buffer_text(&name)),
            gpus, ry_plural(gpus), json_array_size(devices), ry_plural(json_array_size(devices)),
            until);
    ry_buffer_free(&name);
}

void ry_print_lease(const json_t *reservation)
{
    write_lease(stderr, reservation);
    if (!json_is_true(json_object_get(reservation, "is_saved")))
        fputs("Placement runs with --temporary, so it will forget this when it restarts.\n",
              stderr);
}

void ry_print_reservation(const json_t *reservation)
{
    const json_t *devices = json_object_get(reservation, "devices");

    write_lease(stdout, reservation);
    for (size_t i = 0; i < ry_min(json_array_size(devices), MOST_NODES_LISTED); i++) {
        const json_t *node = json_array_get(devices, i);
        const json_t *gpus = json_object_get(node, "gpus");
        struct ry_buffer line = {0};

        ry_buffer_format(&line, "%s: ", ry_text_at(node, "node"));
        for (size_t k = 0; k < json_array_size(gpus); k++)
            if (json_is_string(json_array_get(gpus, k)))
                ry_buffer_format(&line, "%s%s", k ? "," : "",
                                 json_string_value(json_array_get(gpus, k)));
        ry_buffer_append_char(&line, '\0');
        ry_print_line("  ", line.failed ? "" : line.data);
        ry_buffer_free(&line);
    }
    if (json_array_size(devices) > MOST_NODES_LISTED)
        puts("  ... --json lists the rest");
}
