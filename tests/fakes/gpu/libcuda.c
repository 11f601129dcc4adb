/* Stands in for NVIDIA's CUDA driver. Its devices are the digits of STAND_IN_CUDA, in that order,
 * and each is the GPU with that letter in libnvidia-ml.c. */
#include <stdlib.h>
#include <string.h>

enum { NO_DEVICE = 100, UUID_BYTES = 16, FIRST_HANDLE = 70 };

static const char *digits;

int cuInit(unsigned flags)
{
    digits = getenv("STAND_IN_CUDA");
    return digits && flags == 0 ? 0 : NO_DEVICE;
}

int cuDeviceGetCount(int *count)
{
    *count = (int)strlen(digits);
    return 0;
}

int cuDeviceGet(int *device, int ordinal)
{
    *device = FIRST_HANDLE + ordinal;
    return 0;
}

int cuDeviceGetUuid_v2(unsigned char bytes[UUID_BYTES], int device)
{
    memset(bytes, 0xab, UUID_BYTES);
    bytes[0] = (unsigned char)(digits[device - FIRST_HANDLE] - '0');
    return 0;
}

int cuDevicePrimaryCtxSetFlags_v2(int device, unsigned flags)
{
    (void)device, (void)flags;
    return 0;
}
