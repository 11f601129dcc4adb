/* The inventory file: nodes and their GPUs, in YAML or JSON. docs/placement.md has the format. */
#include "common/base/buffer.h"

#include "common/cluster/cluster_json.h"
#include "common/config/yaml_reader.h"
#include "common/rpc/message.h"
#include "common/service/gpus.h"
#include "placement/planning/inventory.h"

enum { MOST_KEYS = 16, DEEPEST_IGNORED = 4, LONGEST_GPU_NAME = 96 };

struct reading {
    struct ry_yaml yaml;
    struct ry_arena *arena;
    struct ry_inventory *inventory;
    size_t gpus;
};

/* One item of "nodes". */
struct entry {
    Ry__Node node;
    unsigned count; /* 0 if unstated. */
    bool states_gpus;
    char *gpu_name;
    uint64_t gpu_memory;
    struct ry_buffer links;
};

/* Reads the value that starts at the current event. */
typedef bool value_reader(struct reading *reading, const char *key, void *target);

static bool is_at(const struct reading *reading, yaml_event_type_t type)
{
    return reading->yaml.event.type == type;
}

static bool advance(struct reading *reading)
{
    return ry_yaml_advance(&reading->yaml) &&
           (!is_at(reading, YAML_ALIAS_EVENT) ||
            ry_yaml_fail(&reading->yaml,
                         "aliases are not read; use count for nodes that are alike"));
}

static bool read_mapping(struct reading *reading, const char *what, value_reader *read,
                         void *target)
{
    char keys[MOST_KEYS][RY_YAML_LONGEST_KEY];

    if (!is_at(reading, YAML_MAPPING_START_EVENT))
        return ry_yaml_fail(&reading->yaml, "expected %s", what);
    for (size_t count = 0; advance(reading); count++) {
        if (is_at(reading, YAML_MAPPING_END_EVENT))
            return true;
        if (!is_at(reading, YAML_SCALAR_EVENT) || count == MOST_KEYS)
            return ry_yaml_fail(&reading->yaml, "expected %s", what);
        ry_yaml_key(&reading->yaml, '_', keys[count]);
        for (size_t i = 0; i < count; i++)
            if (strcmp(keys[i], keys[count]) == 0)
                return ry_yaml_fail(&reading->yaml, "%s is given twice", keys[i]);
        if (!advance(reading) ||
            (!ry_yaml_is_null(&reading->yaml) && !read(reading, keys[count], target)))
            return false;
    }
    return false;
}

static bool read_sequence(struct reading *reading, const char *key, value_reader *read,
                          void *target)
{
    if (!is_at(reading, YAML_SEQUENCE_START_EVENT))
        return ry_yaml_fail(&reading->yaml, "%s must be a list", key);
    while (advance(reading)) {
        if (is_at(reading, YAML_SEQUENCE_END_EVENT))
            return true;
        if (!ry_yaml_is_null(&reading->yaml) && !read(reading, key, target))
            return false;
    }
    return false;
}

static bool skip_value(struct reading *reading)
{
    for (int depth = 0;;) {
        depth +=
            is_at(reading, YAML_MAPPING_START_EVENT) || is_at(reading, YAML_SEQUENCE_START_EVENT);
        depth -= is_at(reading, YAML_MAPPING_END_EVENT) || is_at(reading, YAML_SEQUENCE_END_EVENT);
        if (depth == 0)
            return true;
        if (depth > DEEPEST_IGNORED)
            return ry_yaml_fail(&reading->yaml, "this is nested too deeply");
        if (!advance(reading))
            return false;
    }
}

static bool read_text(struct reading *reading, const char *key, char **text)
{
    const char *value = ry_yaml_text(&reading->yaml, key, reading->arena);

    if (value)
        *text = ry_message_text(
            ry_arena_format(reading->arena, "%.*s", RY_STR_ARG(ry_str_trim(ry_str_of(value)))));
    return value != NULL;
}

static bool read_checked(struct reading *reading, const char *key, char **text,
                         bool (*accepts)(const char *), const char *expected)
{
    return read_text(reading, key, text) &&
           (accepts(*text) ||
            ry_yaml_fail(&reading->yaml, "%s must be %s, not \"%.80s\"", key, expected, *text));
}

static bool is_gpu_name(const char *text)
{
    return strlen(text) <= LONGEST_GPU_NAME;
}

static bool read_gpu_name(struct reading *reading, const char *key, char **name)
{
    return read_checked(reading, key, name, is_gpu_name, "at most 96 bytes");
}

static bool read_count(struct reading *reading, const char *key, unsigned least, unsigned most,
                       unsigned *count)
{
    char *text;

    return read_text(reading, key, &text) &&
           (ry_read_whole(text, least, most, count) ||
            ry_yaml_fail(&reading->yaml, "%s must be a whole number from %u to %u, not \"%.40s\"",
                         key, least, most, text));
}

static bool read_memory(struct reading *reading, const char *key, uint64_t *memory)
{
    double bytes = 0;
    char *text;

    if (!read_text(reading, key, &text))
        return false;
    if (strcmp(text, "0") != 0 && !ry_read_gpu_memory(text, &bytes))
        return ry_yaml_fail(&reading->yaml,
                            "%s must be a size from 64MiB to 64TiB, such as 80GiB, not \"%.40s\"",
                            key, text);
    *memory = (uint64_t)bytes;
    return true;
}

static bool is_memory_key(const char *key)
{
    return strcmp(key, "memory") == 0 || strcmp(key, "memory_bytes") == 0;
}

static bool read_gpu_id(struct reading *reading, Ry__Gpu *gpu)
{
    return read_checked(reading, "a GPU's id", &gpu->id, ry_is_gpu_id,
                        "an index, GPU-UUID or MIG-UUID");
}

static bool read_gpu_value(struct reading *reading, const char *key, void *target)
{
    Ry__Gpu *gpu = target;

    if (strcmp(key, "id") == 0)
        return read_gpu_id(reading, gpu);
    if (strcmp(key, "name") == 0)
        return read_gpu_name(reading, key, &gpu->name);
    if (is_memory_key(key))
        return read_memory(reading, key, &gpu->memory_bytes);
    return ry_yaml_fail(&reading->yaml, "a GPU has an id, a name and memory, but no %s", key);
}

/* Its id is its position, until the file gives another. */
static Ry__Gpu *add_gpu(struct reading *reading, Ry__Node *node)
{
    Ry__Gpu *gpu = NULL;

    if (node->n_gpus == RY_MOST_GPUS_ON_A_NODE)
        ry_yaml_fail(&reading->yaml, "a node may have %d GPUs", RY_MOST_GPUS_ON_A_NODE);
    else if (!(gpu = ry_node_add_gpu(node, ry_arena_format(reading->arena, "%zu", node->n_gpus), "",
                                     0, reading->arena)))
        ry_fail(reading->yaml.error, "out of memory");
    return gpu;
}

static bool read_gpu(struct reading *reading, const char *key, void *node)
{
    Ry__Gpu *gpu = add_gpu(reading, node);

    (void)key;
    return gpu &&
           (is_at(reading, YAML_SCALAR_EVENT)
                ? read_gpu_id(reading, gpu)
                : read_mapping(reading, "a GPU's id, or {id, name, memory}", read_gpu_value, gpu));
}

static bool read_gpus(struct reading *reading, const char *key, Ry__Node *node)
{
    unsigned count = 0;

    if (!is_at(reading, YAML_SCALAR_EVENT))
        return read_sequence(reading, key, read_gpu, node);
    if (!read_count(reading, key, 0, RY_MOST_GPUS_ON_A_NODE, &count))
        return false;
    while (node->n_gpus < count)
        if (!add_gpu(reading, node))
            return false;
    return true;
}

static bool read_link_rows(struct reading *reading, const char *key, void *links)
{
    char *rows;

    if (!read_text(reading, key, &rows))
        return false;
    ry_buffer_format(links, "%s\n", rows);
    return true;
}

static bool read_cpus(struct reading *reading, const char *key, double *cpus)
{
    char *text;

    return read_text(reading, key, &text) &&
           ((ry_read_number(text, cpus) && *cpus >= 0 && *cpus <= 1e6) ||
            ry_yaml_fail(&reading->yaml, "%s must be a number from 0 to 1000000, not \"%.40s\"",
                         key, text));
}

static bool read_node_value(struct reading *reading, const char *key, void *target)
{
    struct entry *entry = target;
    Ry__Node *node = &entry->node;

    if (strcmp(key, "name") == 0)
        return read_checked(reading, key, &node->name, ry_is_host, "letters, digits and ._:@-");
    if (strcmp(key, "address") == 0)
        return read_checked(reading, key, &node->address, ry_is_address,
                            "a host name or an IP address, without a port");
    if (strcmp(key, "count") == 0)
        return read_count(reading, key, 1, RY_MOST_NODES, &entry->count);
    if (strcmp(key, "cpus") == 0)
        return read_cpus(reading, key, &node->cpus);
    if (is_memory_key(key))
        return read_memory(reading, key, &node->memory_bytes);
    if (strcmp(key, "gpus") == 0)
        return entry->states_gpus = read_gpus(reading, key, node);
    if (strcmp(key, "gpu_name") == 0)
        return read_gpu_name(reading, key, &entry->gpu_name);
    if (strcmp(key, "gpu_memory") == 0)
        return read_memory(reading, key, &entry->gpu_memory);
    if (strcmp(key, "links") == 0)
        return is_at(reading, YAML_SCALAR_EVENT)
                   ? read_link_rows(reading, key, &entry->links)
                   : read_sequence(reading, key, read_link_rows, &entry->links);
    return ry_yaml_fail(&reading->yaml,
                        "%s is not a node's key: they are name, count, address, cpus, memory, "
                        "gpus, gpu_name, gpu_memory and links",
                        key);
}

/* The copies share their GPUs. */
static bool add_nodes(struct reading *reading, const struct entry *entry, struct ry_error *error)
{
    struct ry_inventory *inventory = reading->inventory;
    size_t count = ry_max(1, entry->count);

    reading->gpus += count * entry->node.n_gpus;
    if (inventory->count + count > RY_MOST_NODES || reading->gpus > RY_MOST_GPUS)
        return ry_fail(error, "there can be %d nodes and %d GPUs", RY_MOST_NODES, RY_MOST_GPUS);
    for (size_t i = 0; i < count; i++) {
        Ry__Node *node = ry_message_add(&ry__node__descriptor, &inventory->nodes, &inventory->count,
                                        reading->arena);

        if (!node)
            return ry_fail(error, "out of memory");
        *node = entry->node;
        if (!*node->name)
            node->name =
                ry_message_text(ry_arena_format(reading->arena, "node%zu", inventory->count - 1));
        else if (count > 1)
            node->name = ry_message_text(ry_arena_format(reading->arena, "%s%zu", node->name, i));
    }
    return true;
}

static bool complete(struct reading *reading, struct entry *entry, struct ry_error *error)
{
    struct ry_error problem;

    if (!entry->states_gpus)
        return ry_fail(error, "this node has no gpus key; give a count, or a list");
    if (entry->count > 1 && *entry->node.address)
        return ry_fail(error, "%u nodes cannot have one address; list them one by one",
                       entry->count);
    for (size_t i = 0; i < entry->node.n_gpus; i++) {
        Ry__Gpu *gpu = entry->node.gpus[i];

        gpu->name = !*gpu->name && entry->gpu_name ? entry->gpu_name : gpu->name;
        gpu->memory_bytes = gpu->memory_bytes ? gpu->memory_bytes : entry->gpu_memory;
    }
    if (entry->links.size &&
        !ry_topology_read(ry_buffer_text(&entry->links), &entry->node, reading->arena, &problem))
        return ry_fail(error, "in this node's links, %s", problem.message);
    return add_nodes(reading, entry, error);
}

static bool read_node(struct reading *reading, const char *key, void *unused)
{
    struct entry entry = {.node = RY__NODE__INIT};
    size_t line = ry_yaml_line(&reading->yaml);
    struct ry_error problem;
    bool is_read =
        read_mapping(reading, "a node, such as {name: a, gpus: 8}", read_node_value, &entry) &&
        (complete(reading, &entry, &problem) || ry_fail(reading->yaml.error, "%s: line %zu: %s",
                                                        reading->yaml.name, line, problem.message));

    (void)key, (void)unused;
    reading->arena->failed |= entry.links.failed;
    ry_buffer_free(&entry.links);
    return is_read;
}

static bool read_top_value(struct reading *reading, const char *key, void *unused)
{
    unsigned version = 0;

    if (strcmp(key, "nodes") == 0)
        return read_sequence(reading, key, read_node, unused);
    if (strcmp(key, "version") == 0)
        return read_count(reading, key, 1, INT32_MAX, &version) &&
               (version <= RY_INVENTORY_VERSION ||
                ry_yaml_fail(&reading->yaml, "it has format version %u, from a newer Rollyard",
                             version));
    if (strcmp(key, "grants") == 0 || strcmp(key, "reserved") == 0) /* As /v1/inventory has. */
        return skip_value(reading);
    return ry_yaml_fail(&reading->yaml, "%s is not a key here; the file holds a list of nodes",
                        key);
}

static bool read_root(void *reading)
{
    return is_at(reading, YAML_SEQUENCE_START_EVENT)
               ? read_sequence(reading, "nodes", read_node, NULL)
               : read_mapping(reading, "YAML or JSON such as \"nodes: [{name: a, gpus: 8}]\"",
                              read_top_value, NULL);
}

bool ry_inventory_read(const char *name, struct ry_str text, struct ry_inventory *inventory,
                       struct ry_arena *arena, struct ry_error *error)
{
    struct reading reading = {
        .yaml = {.name = name, .error = error}, .arena = arena, .inventory = inventory};
    struct ry_error problem;

    *inventory = (struct ry_inventory){0};
    bool is_read = ry_yaml_read(&reading.yaml, text, read_root, &reading);

    if (reading.yaml.is_malformed && ry_str_find(text, 0, "Affinity") != RY_NOT_FOUND) {
        problem = *error;
        return ry_fail(
            error,
            "%s. Leave out the heading line of nvidia-smi's table, whose indent YAML cannot take",
            problem.message);
    }
    if (!is_read)
        return false;
    if (!inventory->count)
        return ry_fail(error, "%s lists no nodes", name);
    return ry_inventory_check(inventory, arena, &problem) ||
           ry_fail(error, "%s: %s", name, problem.message);
}
