/* Stands in for NVIDIA's library. The GPUs are the letters of STAND_IN_GPUS; without that variable
 * the driver is not loaded. A capital is in MIG mode, with two instances, and '!' has fallen off
 * the bus. A digit has a UUID of full length. Neighbours share a PCIe switch, and each four a CPU.
 *
 * STAND_IN_NVLINK is "switch", for 18 links from each GPU to an NVSwitch; or "bridges", for 4 links
 * between each GPU of the first half and its counterpart in the second. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID = 2, NOT_SUPPORTED = 3, NOT_FOUND = 6, DRIVER_NOT_LOADED = 9, GPU_IS_LOST = 15 };
enum { MOST_GPUS = 64, MIG_SLOTS = 7 };

struct pci {
    char old_bus_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char bus_id[32];
};

static struct device {
    unsigned index;
    unsigned instance; /* From 1; 0 for the GPU itself. */
} devices[MOST_GPUS][MIG_SLOTS + 1];

static const char *letters;

static int has_nvlink(const char *kind)
{
    const char *given = getenv("STAND_IN_NVLINK");

    return given && strcmp(given, kind) == 0;
}

static int hand_out(unsigned index, unsigned instance, struct device **device)
{
    *device = &devices[index][instance];
    **device = (struct device){index, instance};
    return 0;
}

int nvmlInit_v2(void)
{
    letters = getenv("STAND_IN_GPUS");
    return letters && strlen(letters) <= MOST_GPUS ? 0 : DRIVER_NOT_LOADED;
}

int nvmlInitWithFlags(unsigned flags)
{
    return flags ? INVALID : nvmlInit_v2();
}

int nvmlShutdown(void)
{
    return 0;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = (unsigned)strlen(letters);
    return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, struct device **device)
{
    return letters[index] == '!' ? GPU_IS_LOST : hand_out(index, 0, device);
}

int nvmlDeviceGetUUID(const struct device *device, char *text, unsigned size)
{
    if (device->instance)
        snprintf(text, size, "MIG-%c%u", letters[device->index], device->instance);
    else if (isdigit(letters[device->index]))
        snprintf(text, size, "GPU-0%cababab-abab-abab-abab-abababababab", letters[device->index]);
    else
        snprintf(text, size, "GPU-%c", letters[device->index]);
    return 0;
}

int nvmlDeviceGetName(const struct device *device, char *text, unsigned size)
{
    snprintf(text, size, "Stand-in%s", device->instance ? " MIG 3g.40gb" : "");
    return 0;
}

int nvmlDeviceGetMemoryInfo(const struct device *device, unsigned long long total_free_used[3])
{
    total_free_used[0] = (device->instance ? 40ULL : 80ULL) << 30;
    return 0;
}

static int describe_pci(unsigned index, struct pci *pci)
{
    *pci = (struct pci){.domain = index / 4, .bus = 0x10 + index % 4};
    snprintf(pci->bus_id, sizeof pci->bus_id, "%08X:%02X:00.0", pci->domain, pci->bus);
    return 0;
}

int nvmlDeviceGetPciInfo_v3(const struct device *device, struct pci *pci)
{
    return describe_pci(device->index, pci);
}

int nvmlDeviceGetTopologyCommonAncestor(const struct device *a, const struct device *b,
                                        unsigned *level)
{
    *level = a->index / 2 == b->index / 2 ? 10 : a->index / 4 == b->index / 4 ? 40 : 50;
    return 0;
}

int nvmlDeviceGetNvLinkState(const struct device *device, unsigned link, unsigned *is_active)
{
    if (device->instance || !(has_nvlink("switch") || has_nvlink("bridges")))
        return NOT_SUPPORTED;
    *is_active = has_nvlink("switch") || link % 3 == 0;
    return link < (has_nvlink("switch") ? 18 : 12) ? 0 : INVALID;
}

int nvmlDeviceGetNvLinkRemoteDeviceType(const struct device *device, unsigned link, unsigned *type)
{
    (void)device, (void)link;
    *type = has_nvlink("switch") ? 2 : 0;
    return 0;
}

int nvmlDeviceGetNvLinkRemotePciInfo_v2(const struct device *device, unsigned link, struct pci *pci)
{
    unsigned count = (unsigned)strlen(letters);

    (void)link;
    return has_nvlink("switch") ? NOT_SUPPORTED
                                : describe_pci((device->index + count / 2) % count, pci);
}

int nvmlDeviceGetMigMode(const struct device *device, unsigned *current, unsigned *pending)
{
    *current = *pending = isupper(letters[device->index]) != 0;
    return 0;
}

int nvmlDeviceGetMaxMigDeviceCount(const struct device *device, unsigned *count)
{
    (void)device;
    *count = MIG_SLOTS;
    return 0;
}

/* The instances are in slots 0 and 2, as slots need not be filled in order. */
int nvmlDeviceGetMigDeviceHandleByIndex(const struct device *device, unsigned slot,
                                        struct device **instance)
{
    return slot == 0 || slot == 2 ? hand_out(device->index, slot / 2 + 1, instance) : NOT_FOUND;
}
