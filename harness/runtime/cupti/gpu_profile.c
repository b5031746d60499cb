/* The library that profiles a whole process. The CUDA driver loads it into a process through
 * CUDA_INJECTION64_PATH, and NVTX through NVTX_INJECTION64_PATH. It takes a GPU profile that is
 * independent of the counters that the program reports.
 *
 * It writes PID.json into the directory that PB_ENV_GPU_PROFILE names: at start-up with only
 * "unknown_because", and at exit with the counts. The profile of a process that skips its exit
 * handlers is therefore unknown. */
#include "harness/base/variables.h"
#include "harness/runtime/cupti/collector.h"
#include "harness/runtime/cupti/timeline.h"

#include <cupti.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LOST_RECORDS "CUPTI lost records"

enum { BUFFER_SIZE = 1 << 20, MAX_DEVICES = 64 };

/* Guarded by the collector's lock once recording has started. */
static struct {
    json_t *document, *kernels; /* the keys of `kernels` are mangled names */
    const char *unknown_because;
    pid_t pid; /* a forked child inherits the exit handler, and must not write the profile */
    bool has_device_record; /* shows that our buffer callbacks are still registered */
    CUuuid uuids[MAX_DEVICES];
    uint64_t used_device_mask;
} gpu_profile;

/* Unless `condition` holds, the profile becomes unknown. Only the first `reason` is kept. */
static void require_or_mark_unknown(bool condition, const char *reason) {
    if (!condition && !gpu_profile.unknown_because)
        gpu_profile.unknown_because = reason;
}

static void save_profile(const char *unknown_because) {
    char *path;
    if (asprintf(&path, "%s/%ld.json", getenv(PB_ENV_GPU_PROFILE), (long)gpu_profile.pid) < 0)
        return;
    json_auto_t *unknown = json_pack("{ss*}", "unknown_because", unknown_because);
    json_dump_file(unknown_because ? unknown : gpu_profile.document, path, 0);
    free(path);
}

static void add_to_profile(const char *group, const char *key, uint64_t amount) {
    pb_add_count(gpu_profile.document, group, key, (json_int_t)amount);
}

static void mark_device_used(uint32_t id) {
    gpu_profile.used_device_mask |= id < MAX_DEVICES ? (uint64_t)1 << id : 0;
}

/* The C++ runtime's demangler, under a name that is not reserved in C. */
char *demangle_name(const char *name, char *buffer, size_t *size,
                    int *status) __asm__("__cxa_demangle");

static void count_kernel(const char *name, uint64_t start, uint64_t end, uint32_t correlation_id) {
    name = name ? name : "unnamed";
    /* CUPTI sets both timestamps to 0 if it could not collect them. */
    require_or_mark_unknown(
        end && end >= start && pb_add_count(gpu_profile.kernels, name, "launches", 1) &&
            pb_add_count(gpu_profile.kernels, name, "device_ns", (json_int_t)(end - start)) &&
            pb_timeline_add_kernel(correlation_id, end - start),
        LOST_RECORDS);
}

static void count_copy(const CUpti_ActivityMemcpy5 *record) {
    int kind = record->copyKind;
    const char *direction = "other";
    if (kind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD || kind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOA)
        direction = "to_device";
    if (kind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH || kind == CUPTI_ACTIVITY_MEMCPY_KIND_ATOH)
        direction = "to_host";
    add_to_profile("copied_bytes", kind == CUPTI_ACTIVITY_MEMCPY_KIND_PTOP ? "peer" : direction,
                   record->bytes);
    mark_device_used(record->deviceId);
}

static void count_memory(const CUpti_ActivityMemory4 *record) {
    CUpti_ActivityMemoryKind kind = record->memoryKind;
    if (kind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE || kind == CUPTI_ACTIVITY_MEMORY_KIND_PINNED)
        return;
    bool is_release = record->memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;
    require_or_mark_unknown(pb_timeline_add_allocation(
                                record->timestamp, (int64_t)record->bytes * (is_release ? -1 : 1)),
                            LOST_RECORDS);
}

static void count_marker(const CUpti_ActivityMarker2 *record) {
    if (record->flags & CUPTI_ACTIVITY_FLAG_MARKER_START && record->name)
        require_or_mark_unknown(pb_timeline_open_range(record->id, record->timestamp, record->name,
                                                       record->domain && *record->domain),
                                LOST_RECORDS);
    if (record->flags & CUPTI_ACTIVITY_FLAG_MARKER_END)
        require_or_mark_unknown(pb_timeline_close_range(record->id, record->timestamp),
                                LOST_RECORDS);
}

/* Later versions of these records only add fields after the ones read here. */
typedef union {
    CUpti_ActivityKernel9 kernel;
    CUpti_ActivityCdpKernel child_kernel;
    CUpti_ActivityMemcpy5 copy;
    CUpti_ActivityMemcpyPtoP4 peer;
    CUpti_ActivityMemset4 memset_record;
    CUpti_ActivityUnifiedMemoryCounter2 migration;
    CUpti_ActivityMemory4 memory;
    CUpti_ActivityMarker2 marker;
    CUpti_ActivityAPI call;
    CUpti_ActivityDevice5 device;
} activity_record;

static void count_record(CUpti_ActivityKind kind, const activity_record *record) {
    switch (kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        count_kernel(record->kernel.name, record->kernel.start, record->kernel.end,
                     record->kernel.correlationId);
        mark_device_used(record->kernel.deviceId);
        break;
    case CUPTI_ACTIVITY_KIND_CDP_KERNEL:
        count_kernel(record->child_kernel.name, record->child_kernel.start,
                     record->child_kernel.end, record->child_kernel.correlationId);
        break;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        count_copy(&record->copy);
        break;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        add_to_profile("copied_bytes", "peer", record->peer.bytes);
        break;
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
        add_to_profile("copied_bytes", "migrated", record->migration.value);
        break;
    case CUPTI_ACTIVITY_KIND_MEMSET:
        add_to_profile("memsets", "count", 1);
        add_to_profile("memsets", "bytes", record->memset_record.bytes);
        mark_device_used(record->memset_record.deviceId);
        break;
    case CUPTI_ACTIVITY_KIND_MEMORY2:
        count_memory(&record->memory);
        break;
    case CUPTI_ACTIVITY_KIND_MARKER:
        count_marker(&record->marker);
        break;
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER:
        require_or_mark_unknown(
            pb_timeline_add_api_call(record->call.correlationId, record->call.start), LOST_RECORDS);
        break;
    case CUPTI_ACTIVITY_KIND_DEVICE:
        gpu_profile.uuids[record->device.id % MAX_DEVICES] = record->device.uuid;
        gpu_profile.has_device_record = true;
        break;
    default:
        break;
    }
}

static bool consume_record(const pb_cupti_activity *record) {
    count_record((CUpti_ActivityKind)record->kind, (const activity_record *)record);
    return true; /* count_record marks the profile as unknown itself */
}

static json_t *list_used_gpus(void) {
    json_t *gpus = json_array();
    for (int id = 0; id < MAX_DEVICES; id++) {
        char uuid[48] = "GPU-";
        for (int i = 0; i < 16; i++)
            sprintf(uuid + strlen(uuid), "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "",
                    (unsigned char)gpu_profile.uuids[id].bytes[i]);
        if (gpu_profile.used_device_mask >> id & 1)
            json_array_append_new(gpus, json_string(uuid));
    }
    return gpus;
}

/* Demangling takes longer than a short kernel, so it is deferred until exit. */
static json_t *demangle_kernel_names(void) {
    json_t *kernels = json_object();
    const char *name, *key;
    json_t *counts, *amount;
    json_object_foreach (gpu_profile.kernels, name, counts) {
        char *demangled =
            strncmp(name, "_Z", 2) == 0 ? demangle_name(name, nullptr, nullptr, nullptr) : nullptr;
        json_object_foreach (counts, key, amount)
            pb_add_count(kernels, demangled ? demangled : name, key, json_integer_value(amount));
        free(demangled);
    }
    return kernels;
}

/* CUPTI has one pair of buffer callbacks, and a profiler in the program silently replaces ours. To
 * detect that, this requests the device records last and checks that they arrive. */
static void finish_profile(void) {
    if (getpid() != gpu_profile.pid)
        return;
    bool flushed = pb_flush_collector();
    cuptiActivityEnableAndDump(CUPTI_ACTIVITY_KIND_DEVICE);
    flushed &= pb_flush_collector();
    pb_collector_status status = pb_lock_collector();
    require_or_mark_unknown(!status.untraceable_work, status.untraceable_work);
    require_or_mark_unknown(!status.has_lost_records, LOST_RECORDS);
    require_or_mark_unknown(gpu_profile.has_device_record,
                            "the program uses CUPTI itself, as torch.profiler does");
    require_or_mark_unknown(flushed, LOST_RECORDS);
    json_t *ranges = json_object();
    pb_timeline_sum_ranges(ranges);
    json_object_update_new(gpu_profile.document,
                           json_pack("{so so sI so}", "kernels", demangle_kernel_names(), "ranges",
                                     ranges, "peak_device_bytes",
                                     (json_int_t)pb_timeline_get_peak_bytes(), "gpus",
                                     list_used_gpus()));
    save_profile(gpu_profile.unknown_because);
    pb_unlock_collector();
}

/* `kinds` ends with CUPTI_ACTIVITY_KIND_INVALID. */
static bool enable_activities(const CUpti_ActivityKind *kinds) {
    bool ok = true;
    for (; *kinds != CUPTI_ACTIVITY_KIND_INVALID; kinds++)
        ok &= cuptiActivityEnable(*kinds) == CUPTI_SUCCESS;
    return ok;
}

/* Some machines cannot count unified memory migrations. The key "migrated" is then absent. */
static void enable_migration_counters(void) {
    CUpti_ActivityUnifiedMemoryCounterConfig configs[2] = {
        {.kind = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD},
        {.kind = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH}};
    for (int i = 0; i < 2; i++) {
        configs[i].scope = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES;
        configs[i].enable = 1;
    }
    if (cuptiActivityConfigureUnifiedMemoryCounter(configs, 2) == CUPTI_SUCCESS &&
        cuptiActivityEnable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER) == CUPTI_SUCCESS)
        add_to_profile("copied_bytes", "migrated", 0);
}

static unsigned get_next_record(uint8_t *buffer, size_t valid_size, pb_cupti_activity **record) {
    CUpti_Activity *next = (CUpti_Activity *)*record;
    unsigned status = cuptiActivityGetNextRecord(buffer, valid_size, &next);
    *record = (pb_cupti_activity *)next;
    return status;
}

#define LINK_POINTER(name, ...) .name = (name),

/* Runs once, from whichever of CUDA and NVTX initializes first. */
static void start_profile(void) {
    gpu_profile.pid = getpid();
    gpu_profile.kernels = json_object();
    gpu_profile.document =
        json_pack("{s{si si si si} s{si si}}", "copied_bytes", "to_device", 0, "to_host", 0,
                  "other", 0, "peer", 0, "memsets", "count", 0, "bytes", 0);
    pb_record_consumer consumer = {
        .cupti = {PB_CUPTI_FUNCTIONS(LINK_POINTER).cuptiActivityGetNextRecord = get_next_record},
        .buffer_size = BUFFER_SIZE,
        .consume_record = consume_record};
    bool ok = pb_subscribe_collector(&consumer) == 0 && pb_start_recording() == 0 &&
              cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMORY2) == CUPTI_SUCCESS;
    require_or_mark_unknown(ok,
                            "CUPTI does not start with this driver, or beside another profiler");
}

static pthread_once_t start_once = PTHREAD_ONCE_INIT;

int InitializeInjection(void);
int InitializeInjectionNvtx2(void *export_table);
CUptiResult cuptiNvtxInitialize2(void *export_table);

int InitializeInjection(void) {
    static bool is_initialized;
    if (!getenv(PB_ENV_GPU_PROFILE) || is_initialized)
        return 1;
    is_initialized = true;
    pthread_once(&start_once, start_profile);
    enable_migration_counters();
    save_profile("a process skipped its exit handlers");
    atexit(finish_profile);
    return 1;
}

/* API call records are enabled only here, so that a program without NVTX ranges avoids their
 * overhead. */
int InitializeInjectionNvtx2(void *export_table) {
    if (!getenv(PB_ENV_GPU_PROFILE))
        return 0;
    pthread_once(&start_once, start_profile);
    enable_activities(
        (CUpti_ActivityKind[]){CUPTI_ACTIVITY_KIND_MARKER, CUPTI_ACTIVITY_KIND_RUNTIME,
                               CUPTI_ACTIVITY_KIND_DRIVER, CUPTI_ACTIVITY_KIND_INVALID});
    return cuptiNvtxInitialize2(export_table) == CUPTI_SUCCESS;
}
