/* Stands in for NVIDIA's library. The GPUs are the letters of STAND_IN_GPUS; without that variable
 * the driver is not loaded. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DRIVER_NOT_LOADED = 9 };

static char *letters;

int nvmlInit_v2(void)
{
    letters = getenv("STAND_IN_GPUS");
    return letters ? 0 : DRIVER_NOT_LOADED;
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

int nvmlDeviceGetHandleByIndex_v2(unsigned index, char **device)
{
    *device = letters + index;
    return 0;
}

int nvmlDeviceGetUUID(const char *device, char *text, unsigned size)
{
    snprintf(text, size, "GPU-%c", *device);
    return 0;
}

int nvmlDeviceGetName(const char *device, char *text, unsigned size)
{
    snprintf(text, size, "Stand-in %c", *device);
    return 0;
}

int nvmlDeviceGetMemoryInfo(const char *device, unsigned long long total_free_used[3])
{
    (void)device;
    total_free_used[0] = 80ULL << 30;
    return 0;
}
