#include "harness/system/nvml.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define LIBRARY "libnvidia-ml.so.1"

/* From nvml.h, which not every toolkit has. */
enum { SUCCESS = 0, INSUFFICIENT_SIZE = 7, SM_CLOCK = 1, MEMORY_CLOCK = 2, CORE_SENSOR = 0 };
enum { MAX_TEXT_BYTES = 96 };
typedef struct nvml_device *device_handle;
typedef struct {
    unsigned version;
    unsigned long long total, reserved, free, used;
} memory_v2;

/* Calls an NVML function by name. Evaluates to -1 if an old driver lacks it. */
#define CALL(name, parameters, ...)                                                                \
    (find_symbol(system, name) ? ((int(*) parameters)find_symbol(system, name))(__VA_ARGS__) : -1)

static void *find_symbol(const pb_system *system, const char *name) {
    return system->nvml.library ? dlsym(system->nvml.library, name) : nullptr;
}

static void load_library(pb_system *system) {
    if (system->nvml.is_initialized)
        return;
    system->nvml.is_initialized = true;
    system->nvml.library = dlopen(LIBRARY, RTLD_NOW);
    if (CALL("nvmlInit_v2", (void), ) != SUCCESS) {
        system->nvml.library = nullptr;
        return;
    }
    unsigned count = 0;
    CALL("nvmlDeviceGetCount_v2", (unsigned *), &count);
    /* A Slurm job's cgroup may deny access to some devices. */
    for (unsigned i = 0; i < count && i < PB_MAX_NVML_DEVICES; i++)
        system->nvml.device_count +=
            CALL("nvmlDeviceGetHandleByIndex_v2", (unsigned, device_handle *), i,
                 &system->nvml.devices[system->nvml.device_count]) == SUCCESS;
}

static const char *read_text(const pb_system *system, pb_pool *pool, const char *function,
                             device_handle device) {
    char text[MAX_TEXT_BYTES + 1] = "";
    if (CALL(function, (device_handle, char *, unsigned), device, text, MAX_TEXT_BYTES) != SUCCESS)
        return nullptr;
    return pb_pool_strdup(pool, pb_sanitize_text(text).text);
}

static bool read_memory(const pb_system *system, device_handle device, memory_v2 *memory) {
    *memory = (memory_v2){.version = sizeof *memory | 2U << 24};
    return CALL("nvmlDeviceGetMemoryInfo_v2", (device_handle, memory_v2 *), device, memory) ==
           SUCCESS;
}

static pb_gpu describe_gpu(const pb_system *system, pb_pool *pool, device_handle device) {
    char driver[MAX_TEXT_BYTES + 1] = "unknown driver";
    CALL("nvmlSystemGetDriverVersion", (char *, unsigned), driver, MAX_TEXT_BYTES);
    const char *name = read_text(system, pool, "nvmlDeviceGetName", device);
    memory_v2 memory;
    return (pb_gpu){read_text(system, pool, "nvmlDeviceGetUUID", device),
                    pb_pool_sprintf(pool, "%s, %s, %s", name ? name : "unknown GPU",
                                    pb_sanitize_text(driver).text,
                                    read_memory(system, device, &memory)
                                        ? pb_pool_sprintf(pool, "%llu MiB", memory.total >> 20)
                                        : "unknown memory"),
                    false};
}

/* Returns the UUID of the GPU that contains the MIG instance `name`, and otherwise `name`. */
static const char *get_parent_gpu_uuid(const pb_system *system, pb_pool *pool, const char *name) {
    device_handle instance, parent;
    if (pb_starts_with(name, "MIG-GPU-"))
        return pb_pool_sprintf(pool, "%.*s", (int)strcspn(name + strlen("MIG-"), "/"),
                               name + strlen("MIG-"));
    bool found = pb_starts_with(name, "MIG-") &&
                 CALL("nvmlDeviceGetHandleByUUID", (const char *, device_handle *), name,
                      &instance) == SUCCESS &&
                 CALL("nvmlDeviceGetDeviceHandleFromMigDeviceHandle",
                      (device_handle, device_handle *), instance, &parent) == SUCCESS;
    const char *uuid = found ? read_text(system, pool, "nvmlDeviceGetUUID", parent) : nullptr;
    return uuid ? uuid : name;
}

/* CUDA orders devices fastest first. Its indices match NVML's only if the GPUs are identical or
 * CUDA_DEVICE_ORDER is PCI_BUS_ID. Otherwise an index may denote any GPU, and the GPU profile later
 * shows which. */
static bool indices_match_cuda(pb_gpus gpus) {
    bool are_identical = true;
    PB_EACH (gpu, gpus)
        are_identical &= pb_strings_equal(gpu->description, gpus.items->description);
    return are_identical || pb_strings_equal(getenv("CUDA_DEVICE_ORDER"), "PCI_BUS_ID");
}

/* Marks the GPUs that `entry` of CUDA_VISIBLE_DEVICES may denote. Returns false if there are
 * none, in which case CUDA ignores the remaining entries. */
static bool mark_visible(const pb_system *system, pb_pool *pool, pb_gpus gpus, const char *entry) {
    char *end;
    long index = strtol(entry, &end, 10);
    const char *uuid = get_parent_gpu_uuid(system, pool, entry + strspn(entry, " "));
    bool found = false;
    PB_EACH (gpu, gpus) {
        bool is_selected =
            end > entry
                ? index >= 0 && (size_t)index < gpus.count &&
                      (gpu - gpus.items == index || !indices_match_cuda(gpus))
                : pb_starts_with(uuid, "GPU-") && gpu->uuid && pb_starts_with(gpu->uuid, uuid);
        gpu->is_visible |= is_selected;
        found |= is_selected;
    }
    return found;
}

pb_gpus pb_list_gpus(pb_system *system, pb_pool *pool) {
    return pb_list_gpus_with_visibility(system, pool, getenv("CUDA_VISIBLE_DEVICES"));
}

pb_gpus pb_list_gpus_with_visibility(pb_system *system, pb_pool *pool,
                                     const char *visible_devices) {
    load_library(system);
    pb_gpus gpus = {0};
    for (unsigned i = 0; i < system->nvml.device_count; i++)
        pb_push(pool, gpus, describe_gpu(system, pool, system->nvml.devices[i]))->is_visible =
            !visible_devices;
    pb_strings entries = pb_split_string(pool, visible_devices, ",");
    PB_EACH (entry, entries)
        if (!mark_visible(system, pool, gpus, *entry))
            break;
    return gpus;
}

bool pb_check_gpu_visible(const pb_system *system, pb_gpus gpus, pb_error *error) {
    PB_EACH (gpu, gpus)
        if (gpu->is_visible)
            return true;
    const char *detail = "";
    if (gpus.count)
        detail = " that CUDA_VISIBLE_DEVICES does not hide";
    else if (!system->nvml.library)
        detail = ", or its driver's " LIBRARY " does not load";
    return pb_fail_invalid_input(error, "there is no NVIDIA GPU on this machine%s", detail);
}

static double read_sensor(const pb_system *system, const char *function, device_handle device,
                          int sensor) {
    unsigned value;
    return CALL(function, (device_handle, int, unsigned *), device, sensor, &value) == SUCCESS
               ? (double)value
               : NAN;
}

static double read_counter(const pb_system *system, const char *function, device_handle device) {
    unsigned long long value;
    return CALL(function, (device_handle, unsigned long long *), device, &value) == SUCCESS
               ? (double)value
               : NAN;
}

void pb_read_clocks(const pb_system *system, pb_gpu_reading *reading) {
    device_handle device = system->nvml.devices[reading->device];
    reading->sm_mhz = read_sensor(system, "nvmlDeviceGetClockInfo", device, SM_CLOCK);
    reading->memory_mhz = read_sensor(system, "nvmlDeviceGetClockInfo", device, MEMORY_CLOCK);
    reading->celsius = read_sensor(system, "nvmlDeviceGetTemperature", device, CORE_SENSOR);
    reading->throttle_reasons =
        read_counter(system, "nvmlDeviceGetCurrentClocksThrottleReasons", device);
}

void pb_read_gpu_usage(const pb_system *system, pb_gpu_reading *reading) {
    device_handle device = system->nvml.devices[reading->device];
    unsigned count = 0;
    int status = CALL("nvmlDeviceGetComputeRunningProcesses_v3",
                      (device_handle, unsigned *, void *), device, &count, nullptr);
    reading->other_process_count =
        status == SUCCESS || status == INSUFFICIENT_SIZE ? (double)count : NAN;
    memory_v2 memory;
    reading->used_bytes = read_memory(system, device, &memory) ? (double)memory.used : NAN;
}

double pb_read_used_memory_fraction(const pb_system *system, size_t device) {
    memory_v2 memory;
    return read_memory(system, system->nvml.devices[device], &memory)
               ? 1 - (double)memory.free / (double)memory.total
               : NAN;
}

bool pb_is_exclusive_process(const pb_system *system, size_t device) {
    enum { EXCLUSIVE_PROCESS = 3 }; /* of nvmlComputeMode_t */
    unsigned mode = 0;
    return CALL("nvmlDeviceGetComputeMode", (device_handle, unsigned *),
                system->nvml.devices[device], &mode) == SUCCESS &&
           mode == EXCLUSIVE_PROCESS;
}

double pb_read_joules(const pb_system *system, size_t device) {
    return read_counter(system, "nvmlDeviceGetTotalEnergyConsumption",
                        system->nvml.devices[device]) /
           1000;
}

long pb_get_compute_capability(const pb_system *system, size_t device) {
    int major = 0, minor = 0;
    CALL("nvmlDeviceGetCudaComputeCapability", (device_handle, int *, int *),
         system->nvml.devices[device], &major, &minor);
    return 1000L * major + minor;
}

long pb_get_driver_cuda_release(pb_system *system) {
    load_library(system);
    int version = 0;
    CALL("nvmlSystemGetCudaDriverVersion", (int *), &version);
    return version / 1000 * 1000L + version % 1000 / 10;
}
