#include "common/service/node.h"

#include "common/os/host.h"
#include "common/rpc/message.h"
#include "common/service/nvml.h"

#include <limits.h>
#include <unistd.h>

const char *ry_node_host_name(struct ry_arena *arena)
{
    char name[HOST_NAME_MAX + 1] = "";

    gethostname(name, sizeof name - 1);
    for (char *c = name; *c; c++)
        if (!ry_is_alnum(*c) && *c != '.')
            *c = '-';
    return ry_arena_format(arena, "%s", *name ? name : "host");
}

/* Containers have host names of their own, but share this with their host. */
static const char *boot_id(struct ry_arena *arena)
{
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    char id[37] = "";
    bool is_read = file && fgets(id, sizeof id, file) && ry_is_plain_name(id);

    if (file)
        fclose(file);
    return is_read ? ry_arena_format(arena, "%s", id) : ry_node_host_name(arena);
}

Ry__Node *ry_node_describe(const struct ry_settings *settings, struct ry_arena *arena)
{
    const double *stated = settings->node_size.of;
    Ry__Node *node = ry_message_new(&ry__node__descriptor, arena);

    if (!node)
        return NULL;
    node->name = ry_message_text(settings->node ? settings->node : boot_id(arena));
    node->address = ry_message_text(settings->node_address ? settings->node_address : "");
    node->cpus = ry_is_explicit(stated[RY_CPUS]) ? stated[RY_CPUS] : ry_host_cpus();
    node->memory_bytes =
        (uint64_t)(ry_is_explicit(stated[RY_MEMORY]) ? stated[RY_MEMORY] : ry_host_memory());
    if (!ry_is_explicit(stated[RY_GPUS]))
        ry_nvml_add_gpus(node, RY_BY_UUID, arena);
    for (int i = 0; i < stated[RY_GPUS]; i++)
        ry_node_add_gpu(node, ry_arena_format(arena, "%d", i), "", 0, arena);
    return arena->failed ? NULL : node;
}

Ry__Node *ry_node_of_this_machine(struct ry_arena *arena)
{
    Ry__Node *node = ry_message_new(&ry__node__descriptor, arena);

    if (!node)
        return NULL;
    node->name = ry_message_text(ry_node_host_name(arena));
    node->cpus = ry_host_cpus();
    node->memory_bytes = (uint64_t)ry_host_memory();
    ry_nvml_add_gpus(node, RY_BY_INDEX, arena);
    return arena->failed ? NULL : node;
}
