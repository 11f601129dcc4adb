#include "common/service/nvml.h"

#include "common/base/take.h"
#include "common/os/symbol.h"

#include <stdlib.h>

enum { TEXT_SIZE = 96, MOST_DEVICES = 256, MOST_LINKS = 36, REMOTE_IS_SWITCH = 2 };

struct nvml_memory {
    unsigned long long total;
    unsigned long long free;
    unsigned long long used;
};

struct nvml_pci {
    char old_bus_id[16];
    unsigned domain;
    unsigned bus;
    unsigned device;
    unsigned device_id;
    unsigned subsystem_id;
    char bus_id[32];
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

    /* An old driver may lack any of these. */
    int (*pci)(void *device, struct nvml_pci *pci);
    int (*common_ancestor)(void *a, void *b, unsigned *level);
    int (*link_state)(void *device, unsigned link, unsigned *is_active);
    int (*link_remote)(void *device, unsigned link, struct nvml_pci *pci);
    int (*link_remote_type)(void *device, unsigned link, unsigned *type);
    int (*mig_mode)(void *device, unsigned *current, unsigned *pending);
    int (*mig_count)(void *device, unsigned *count);
    int (*mig_device)(void *device, unsigned index, void **instance);
};

struct device {
    void *handle;
    const char *uuid;
    const char *index; /* Its parent's, for a MIG instance. */
    struct nvml_pci pci;
    bool has_pci;
    bool is_taken;
    unsigned switch_links;
    struct nvml_pci *peers; /* What is at the far end of each other NVLink. */
    size_t peer_count;
};

struct survey {
    struct nvml nvml;
    struct device devices[MOST_DEVICES];
    size_t count;
    const struct device *taken[MOST_DEVICES]; /* One for each of the node's GPUs. */
    size_t taken_count;
    Ry__Node *node;
    struct ry_arena *arena;
};

static bool load(struct nvml *nvml)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW); /* Never closed: it starts threads. */

    if (!library)
        return false;
    ry_find_symbol(library, "nvmlDeviceGetPciInfo_v3", &nvml->pci);
    ry_find_symbol(library, "nvmlDeviceGetTopologyCommonAncestor", &nvml->common_ancestor);
    ry_find_symbol(library, "nvmlDeviceGetNvLinkState", &nvml->link_state);
    ry_find_symbol(library, "nvmlDeviceGetNvLinkRemotePciInfo_v2", &nvml->link_remote);
    ry_find_symbol(library, "nvmlDeviceGetNvLinkRemoteDeviceType", &nvml->link_remote_type);
    if (ry_find_symbol(library, "nvmlDeviceGetMaxMigDeviceCount", &nvml->mig_count) &&
        ry_find_symbol(library, "nvmlDeviceGetMigDeviceHandleByIndex", &nvml->mig_device))
        ry_find_symbol(library, "nvmlDeviceGetMigMode", &nvml->mig_mode);
    return ry_find_symbol(library, "nvmlInit_v2", &nvml->init) &&
           ry_find_symbol(library, "nvmlShutdown", &nvml->shutdown) &&
           ry_find_symbol(library, "nvmlDeviceGetCount_v2", &nvml->count) &&
           ry_find_symbol(library, "nvmlDeviceGetHandleByIndex_v2", &nvml->device) &&
           ry_find_symbol(library, "nvmlDeviceGetUUID", &nvml->uuid) &&
           ry_find_symbol(library, "nvmlDeviceGetName", &nvml->name) &&
           ry_find_symbol(library, "nvmlDeviceGetMemoryInfo", &nvml->memory);
}

static void follow_links(struct survey *survey, struct device *device)
{
    const struct nvml *nvml = &survey->nvml;

    device->has_pci = nvml->pci && nvml->pci(device->handle, &device->pci) == 0;
    device->peers = ry_arena_array(survey->arena, MOST_LINKS, sizeof *device->peers);
    for (unsigned link = 0; nvml->link_state && device->peers && link < MOST_LINKS; link++) {
        unsigned is_active = 0;
        unsigned type = 0;

        if (nvml->link_state(device->handle, link, &is_active) != 0 || !is_active)
            continue;
        if (nvml->link_remote_type && nvml->link_remote_type(device->handle, link, &type) == 0 &&
            type == REMOTE_IS_SWITCH)
            device->switch_links++;
        else if (nvml->link_remote &&
                 nvml->link_remote(device->handle, link, &device->peers[device->peer_count]) == 0)
            device->peer_count++;
    }
}

static void add_device(struct survey *survey, void *handle, unsigned index)
{
    char uuid[TEXT_SIZE] = "";

    if (survey->count == MOST_DEVICES || survey->nvml.uuid(handle, uuid, sizeof uuid) != 0)
        return;
    struct device *device = &survey->devices[survey->count++];

    device->handle = handle;
    device->uuid = ry_arena_format(survey->arena, "%s", uuid);
    device->index = ry_arena_format(survey->arena, "%u", index);
    if (!ry_is_mig_id(uuid))
        follow_links(survey, device);
}

static void list_devices(struct survey *survey)
{
    const struct nvml *nvml = &survey->nvml;
    unsigned count = 0;

    nvml->count(&count);
    for (unsigned index = 0; index < count; index++) {
        unsigned is_divided = 0;
        unsigned instances = 0;
        void *handle;
        void *instance;

        if (nvml->device(index, &handle) != 0)
            continue;
        if (nvml->mig_mode && nvml->mig_mode(handle, &is_divided, &(unsigned){0}) == 0 &&
            is_divided)
            nvml->mig_count(handle, &instances);
        else
            add_device(survey, handle, index);
        for (unsigned i = 0; i < instances; i++)
            if (nvml->mig_device(handle, i, &instance) == 0)
                add_device(survey, instance, index);
    }
}

static void take(struct survey *survey, struct device *device, enum ry_gpu_naming naming)
{
    char name[TEXT_SIZE] = "";
    struct nvml_memory memory = {0};
    bool is_indexed = naming == RY_BY_INDEX && !ry_is_mig_id(device->uuid);

    survey->nvml.name(device->handle, name, sizeof name);
    survey->nvml.memory(device->handle, &memory);
    device->is_taken = true;
    survey->taken[survey->taken_count++] = device;
    ry_node_add_gpu(survey->node, is_indexed ? device->index : device->uuid,
                    ry_arena_format(survey->arena, "%s", name), memory.total, survey->arena);
}

/* Like CUDA, it stops at an entry that names nothing. */
static void take_listed(struct survey *survey, struct ry_str list, enum ry_gpu_naming naming)
{
    while (list.size) {
        struct ry_str entry = ry_take_item(&list);
        struct device *device = survey->devices;

        while (device < survey->devices + survey->count && !ry_str_is(entry, device->index) &&
               !ry_gpu_id_matches(device->uuid, entry))
            device++;
        if (device == survey->devices + survey->count || device->is_taken)
            return;
        take(survey, device, ry_str_is(entry, device->index) ? naming : RY_BY_UUID);
    }
}

/* NULL if it is unknown. */
static const char *link_between(const struct survey *survey, const struct device *from,
                                const struct device *to)
{
    static const char *const levels[] = {"PIX", "PIX", "PXB", "PHB", "NODE", "SYS"};
    size_t links = ry_min(from->switch_links, to->switch_links);
    unsigned level = 0;

    if (ry_is_mig_id(from->uuid) || ry_is_mig_id(to->uuid))
        return NULL;
    for (size_t i = 0; to->has_pci && i < from->peer_count; i++)
        links += from->peers[i].domain == to->pci.domain && from->peers[i].bus == to->pci.bus &&
                 from->peers[i].device == to->pci.device;
    if (links)
        return ry_arena_format(survey->arena, "NV%zu", links);
    if (!survey->nvml.common_ancestor ||
        survey->nvml.common_ancestor(from->handle, to->handle, &level) != 0)
        return NULL;
    return levels[ry_min(level / 10, RY_COUNT(levels) - 1)];
}

void ry_nvml_add_gpus(Ry__Node *node, enum ry_gpu_naming naming, struct ry_arena *arena)
{
    struct survey survey = {.node = node, .arena = arena};
    const char *list = getenv("CUDA_VISIBLE_DEVICES");

    if (!load(&survey.nvml) || survey.nvml.init() != 0)
        return;
    list_devices(&survey);
    if (list)
        take_listed(&survey, ry_str_of(list), naming);
    for (size_t i = 0; !list && i < survey.count; i++)
        take(&survey, &survey.devices[i], naming);
    for (size_t from = 0; from < survey.taken_count && !arena->failed; from++) {
        for (size_t to = 0; to < survey.taken_count; to++) {
            const char *kind =
                from == to ? NULL : link_between(&survey, survey.taken[from], survey.taken[to]);

            if (kind)
                ry_gpu_add_link(node->gpus[from], node->gpus[to], kind, arena);
        }
    }
    survey.nvml.shutdown();
}
