/* CUDA numbers only the visible GPUs, and the fastest first, so the two sides meet by UUID. */
#include "rollout-manager/selfplay/networks/cuda.h"

#include "common/os/symbol.h"
#include "common/service/nvml.h"

#include <stdio.h>

enum { UUID_BYTES = 16, UUID_PREFIX = 4, BLOCKING_SYNC = 4 };

/* Each returns 0 on success. */
struct driver {
    int (*init)(unsigned flags);
    int (*count)(int *count);
    int (*device)(int *device, int ordinal);
    int (*uuid)(unsigned char bytes[UUID_BYTES], int device);
    int (*set_flags)(int device, unsigned flags);
};

static bool load(struct driver *driver)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW); /* Never closed: it starts threads. */

    /* Only the second version of the UUID tells MIG instances apart. */
    return library && ry_find_symbol(library, "cuInit", &driver->init) &&
           ry_find_symbol(library, "cuDeviceGetCount", &driver->count) &&
           ry_find_symbol(library, "cuDeviceGet", &driver->device) &&
           ry_find_symbol(library, "cuDeviceGetUuid_v2", &driver->uuid) &&
           ry_find_symbol(library, "cuDevicePrimaryCtxSetFlags_v2", &driver->set_flags);
}

/* Borrowed from the arena. NULL on failure. */
static const char *find_uuid(const char *gpu, struct ry_arena *arena, struct ry_error *error)
{
    Ry__Node by_index = RY__NODE__INIT;
    Ry__Node by_uuid = RY__NODE__INIT;
    const char *visible = "none";
    const char *uuid = NULL;
    size_t matches = 0;

    ry_nvml_add_gpus(&by_index, RY_BY_INDEX, arena);
    ry_nvml_add_gpus(&by_uuid, RY_BY_UUID, arena);
    for (size_t i = 0; i < ry_min(by_index.n_gpus, by_uuid.n_gpus) && !arena->failed; i++) {
        const char *id = by_index.gpus[i]->id;

        visible = i ? ry_arena_format(arena, "%s, %s", visible, id) : id;
        if (strcmp(id, gpu) == 0 || ry_gpu_id_matches(by_uuid.gpus[i]->id, ry_str_of(gpu))) {
            uuid = by_uuid.gpus[i]->id;
            matches++;
        }
    }
    if (arena->failed)
        ry_fail(error, "out of memory");
    else if (matches == 0)
        ry_fail(error, "there is no GPU %s; the driver and CUDA_VISIBLE_DEVICES show %s", gpu,
                visible);
    else if (matches > 1)
        ry_fail(error, "%s is the start of more than one GPU's UUID", gpu);
    return matches == 1 && !arena->failed ? uuid : NULL;
}

/* `uuid` is as NVML writes it: GPU- or MIG-, and then hexadecimal digits in five groups. */
static bool has_uuid(const struct driver *driver, int device, const char *uuid)
{
    unsigned char bytes[UUID_BYTES];
    char text[3 * UUID_BYTES];
    char *end = text;

    if (driver->uuid(bytes, device) != 0)
        return false;
    for (int i = 0; i < UUID_BYTES; i++)
        end += sprintf(end, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", bytes[i]);
    return ry_str_equal_nocase(ry_str_from(ry_str_of(uuid), UUID_PREFIX), ry_str_of(text));
}

static bool prepare(const char *uuid, int *ordinal, struct ry_error *error)
{
    struct driver driver;
    int count = 0;
    int device;

    if (!load(&driver))
        return ry_fail(error, "cannot load libcuda.so.1, from NVIDIA's driver 470 or later");
    int status = driver.init(0);

    if (status != 0 || (status = driver.count(&count)) != 0)
        return ry_fail(error, "CUDA does not start: its error is number %d", status);
    for (*ordinal = 0; *ordinal < count; ++*ordinal) {
        if (driver.device(&device, *ordinal) == 0 && has_uuid(&driver, device, uuid)) {
            driver.set_flags(device, BLOCKING_SYNC);
            return true;
        }
    }
    return ry_fail(error,
                   "CUDA does not show the GPU %s. List UUIDs in CUDA_VISIBLE_DEVICES, or set "
                   "CUDA_DEVICE_ORDER=PCI_BUS_ID",
                   uuid);
}

bool ry_cuda_prepare(const char *gpu, int *ordinal, struct ry_error *error)
{
    struct ry_arena arena = {0};
    const char *uuid = find_uuid(gpu, &arena, error);
    bool is_ready = uuid && prepare(uuid, ordinal, error);

    ry_arena_free(&arena);
    return is_ready;
}
