/* rollyard inventory: this machine's GPUs, or a cluster's, as a file that `plan` reads. */
#include "clients/cli/cli.h"
#include "clients/cli/cluster/connect.h"
#include "clients/cli/cluster/table.h"
#include "common/cluster/cluster_json.h"
#include "common/service/node.h"

static void print_help(void)
{
    fputs("Usage: rollyard inventory [--url URL]\n\n"
          "Prints this machine's CPUs, memory, GPUs and their links, in the form that --inventory "
          "reads.\n"
          "With a manager's or placement's URL it prints every node, and who holds which GPU.\n\n"
          "Examples:\n"
          "  rollyard inventory\n"
          "  rollyard inventory --url http://head:8080 > cluster.json\n",
          stdout);
}

static json_t *describe_this_machine(struct ry_error *error)
{
    struct ry_arena arena = {0};
    Ry__Inventory inventory = RY__INVENTORY__INIT;
    Ry__Node *node = ry_node_of_this_machine(&arena);

    inventory.nodes = &node;
    inventory.n_nodes = 1;
    json_t *json = node ? ry_inventory_json(&inventory) : NULL;

    if (!json)
        ry_fail(error, "out of memory");
    ry_arena_free(&arena);
    return json;
}

int ry_command_inventory(int count, char **arguments)
{
    const char *url = NULL;
    const struct ry_flag flags[] = {{"--url", .value = &url}, {0}};
    struct ry_arguments given =
        ry_read_command_line("inventory", count, arguments, flags, print_help);
    struct ry_error error;
    unsigned status;

    if (!ry_has_no_operands(&given, &error))
        return ry_report_usage("inventory", &error);
    json_t *inventory = url ? ry_send_json(url, "GET", "/v1/inventory", NULL, &status, &error)
                            : describe_this_machine(&error);

    if (!inventory)
        return ry_report_failure(&error);
    ry_print_json(inventory, 2);
    json_decref(inventory);
    return RY_EXIT_OK;
}
