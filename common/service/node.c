#include "common/service/node.h"

#include "common/host.h"
#include "common/rpc/message.h"

#include <dlfcn.h>
#include <limits.h>
#include <unistd.h>

enum { NVML_TEXT_SIZE = 96 };

struct nvml_memory {
    unsigned long long total;
    unsigned long long free;
    unsigned long long used;
};

/* Each returns 0 on success. */
struct nvml {
    int (*init)(void);
    int (*shutdown)(void);
    int (*count)(unsigned *count);
    int (*device)(unsigned index, void **device);
    int (*uuid)(void *device, char *text, unsigned size);
    int (*name)(void *device, char *text, unsigned size);
    int (*memory)(void *device, struct nvml_memory *memory);
};

static bool find(void *library, const char *name, void *function)
{
    void *symbol = dlsym(library, name);

    memcpy(function, &symbol, sizeof symbol);
    return symbol != NULL;
}

static bool load_nvml(struct nvml *nvml)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW); /* Never closed: it starts threads. */

    return library && find(library, "nvmlInit_v2", &nvml->init) &&
           find(library, "nvmlShutdown", &nvml->shutdown) &&
           find(library, "nvmlDeviceGetCount_v2", &nvml->count) &&
           find(library, "nvmlDeviceGetHandleByIndex_v2", &nvml->device) &&
           find(library, "nvmlDeviceGetUUID", &nvml->uuid) &&
           find(library, "nvmlDeviceGetName", &nvml->name) &&
           find(library, "nvmlDeviceGetMemoryInfo", &nvml->memory);
}

static void add_gpu(Ry__Node *node, const char *id, const char *name, uint64_t memory,
                    struct ry_arena *arena)
{
    Ry__Gpu *gpu = ry_message_add(&ry__gpu__descriptor, &node->gpus, &node->n_gpus, arena);

    if (!gpu)
        return;
    gpu->id = ry_message_text(ry_arena_format(arena, "%s", id));
    gpu->name = ry_message_text(ry_arena_format(arena, "%s", name));
    gpu->memory_bytes = memory;
}

/* By UUID, as a container numbers the GPUs that it sees from 0. */
static void detect_gpus(Ry__Node *node, struct ry_arena *arena)
{
    struct nvml nvml;
    unsigned count = 0;

    if (!load_nvml(&nvml) || nvml.init() != 0)
        return;
    nvml.count(&count);
    for (unsigned i = 0; i < count; i++) {
        char uuid[NVML_TEXT_SIZE];
        char name[NVML_TEXT_SIZE] = "";
        struct nvml_memory memory = {0};
        void *device;

        if (nvml.device(i, &device) != 0 || nvml.uuid(device, uuid, sizeof uuid) != 0)
            continue;
        nvml.name(device, name, sizeof name);
        nvml.memory(device, &memory);
        add_gpu(node, uuid, name, memory.total, arena);
    }
    nvml.shutdown();
}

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
    node->cpus = ry_is_explicit(stated[RY_CPUS]) ? stated[RY_CPUS] : ry_host_cpus();
    node->memory_bytes =
        (uint64_t)(ry_is_explicit(stated[RY_MEMORY]) ? stated[RY_MEMORY] : ry_host_memory());
    if (!ry_is_explicit(stated[RY_GPUS]))
        detect_gpus(node, arena);
    for (int i = 0; i < stated[RY_GPUS]; i++)
        add_gpu(node, ry_arena_format(arena, "%d", i), "", 0, arena);
    return arena->failed ? NULL : node;
}
