/* A mock of libnvidia-ml.so.1, with the signatures of nvml.h. Environment variables set its return
 * values. A comma-separated list has one value for each GPU, and a negative REASONS or OTHERS makes
 * that call fail. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { NOT_SUPPORTED = 3, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7, MAX_DEVICES = 8 };

typedef const char *device;
typedef struct {
    unsigned version;
    unsigned long long total, reserved, free, used;
} memory_info;

/* A handle is the address of an element. The last one is the MIG instance. */
static const char devices[MAX_DEVICES + 1];

#define EXPORT(name, ...)                                                                          \
    __attribute__((visibility("default"))) int name(__VA_ARGS__);                                  \
    int name(__VA_ARGS__)

/* Returns the entry for `gpu` in the variable `name`. The last entry also applies to later GPUs. */
static double read_setting(const char *name, device gpu, double default_value) {
    char *cursor = getenv(name);
    double value = default_value;
    for (device current = devices; cursor && *cursor && current <= gpu;
         current++, cursor += *cursor == ',')
        value = strtod(cursor, &cursor);
    return value;
}

EXPORT(nvmlInit_v2, void) {
    return 0;
}

EXPORT(nvmlDeviceGetCount_v2, unsigned *count) {
    *count = (unsigned)read_setting("GPUS", devices, 1);
    return 0;
}

EXPORT(nvmlDeviceGetHandleByIndex_v2, unsigned index, device *handle) {
    *handle = devices + index;
    return 0;
}

/* The one MIG instance is part of the second GPU. */
EXPORT(nvmlDeviceGetHandleByUUID, const char *uuid, device *handle) {
    *handle = devices + MAX_DEVICES;
    return strcmp(uuid, "MIG-part") == 0 ? 0 : NOT_FOUND;
}

EXPORT(nvmlDeviceGetDeviceHandleFromMigDeviceHandle, device instance, device *parent) {
    *parent = devices + 1;
    return instance == devices + MAX_DEVICES ? 0 : NOT_FOUND;
}

EXPORT(nvmlDeviceGetName, device gpu, char *text, unsigned size) {
    return snprintf(text, size, "Mock GPU%s", read_setting("SMALL", gpu, 0) ? " mini" : "") < 0;
}

EXPORT(nvmlDeviceGetUUID, device gpu, char *text, unsigned size) {
    return snprintf(text, size, "GPU-%d-mock", (int)(gpu - devices)) < 0;
}

EXPORT(nvmlSystemGetDriverVersion, char *text, unsigned size) {
    return snprintf(text, size, "1.0") < 0;
}

EXPORT(nvmlSystemGetCudaDriverVersion, int *version) {
    *version = (int)read_setting("DRIVER_CUDA", devices, 99000);
    return 0;
}

EXPORT(nvmlDeviceGetCudaComputeCapability, device gpu, int *major, int *minor) {
    *major = (int)read_setting("CAPABILITY", gpu, 90) / 10;
    *minor = (int)read_setting("CAPABILITY", gpu, 90) % 10;
    return 0;
}

EXPORT(nvmlDeviceGetMemoryInfo_v2, device gpu, memory_info *info) {
    info->total = 1 << 20;
    info->used = (unsigned long long)read_setting("USED_BYTES", gpu, 0);
    return info->version == (sizeof *info | 2U << 24) ? 0 : NOT_SUPPORTED;
}

EXPORT(nvmlDeviceGetClockInfo, device gpu, int clock, unsigned *mhz) {
    *mhz = (unsigned)read_setting("MHZ", gpu, 1410);
    return clock == 1 ? 0 : NOT_SUPPORTED;
}

EXPORT(nvmlDeviceGetCurrentClocksThrottleReasons, device gpu, unsigned long long *reasons) {
    double value = read_setting("REASONS", gpu, 1);
    *reasons = value < 0 ? 0 : (unsigned long long)value;
    return value < 0 ? NOT_SUPPORTED : 0;
}

EXPORT(nvmlDeviceGetComputeRunningProcesses_v3, device gpu, unsigned *count, void *list) {
    double value = read_setting("OTHERS", gpu, 0);
    *count = value < 0 ? 0 : (unsigned)value;
    if (value < 0)
        return NOT_SUPPORTED;
    return *count && !list ? INSUFFICIENT_SIZE : 0;
}

EXPORT(nvmlDeviceGetTotalEnergyConsumption, device gpu, unsigned long long *millijoules) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    double seconds = (double)now.tv_sec + (double)now.tv_nsec / 1e9;
    *millijoules = (unsigned long long)(1000 * seconds * read_setting("WATTS", gpu, 100));
    return 0;
}

EXPORT(nvmlDeviceGetComputeMode, device gpu, unsigned *mode) {
    *mode = (unsigned)read_setting("COMPUTE_MODE", gpu, 0);
    return 0;
}
