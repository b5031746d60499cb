#include "harness/runtime/step/device.h"

#include "harness/base/embed.h"
#include "harness/runtime/step/checksum.h"
#include "harness/runtime/step/driver.h"

#include <dlfcn.h>

enum { CHECKSUM_THREADS = 256, CHECKSUM_BLOCKS = 2048 };

#ifdef PB_CHECKSUM_IMAGE
PB_EMBED(checksum_image, PB_CHECKSUM_IMAGE);
#else
static const char *const checksum_image;
#endif

struct pb_device {
    pb_cuda_context context;
    pb_cuda_function checksum_kernel;  /* nullptr if it is not loaded */
    pb_device_address checksum_result; /* one uint64_t */
    pb_device_address eviction_buffer; /* twice the size of the L2 cache; allocated on first use */
    int ordinal;
    bool has_tried_loading;
};

typedef struct {
    PB_DRIVER_FUNCTIONS(PB_DECLARE_POINTER)
} driver_table;

static driver_table driver;
static bool has_driver;
static pb_device devices[PB_MAX_STEP_GPUS];
static int device_count;

static bool resolve_driver_functions(driver_table *table) {
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    bool has_all_symbols = true;
    if (!library)
        return false;
    PB_DRIVER_FUNCTIONS(PB_RESOLVE_POINTER)
    return has_all_symbols;
}

static bool check_status(unsigned status, const char *action, pb_error *error) {
    const char *name = nullptr;
    if (status)
        driver.cuGetErrorName(status, &name);
    return !status ||
           pb_fail(error, "got %s from the GPU while %s", name ? name : "an error", action);
}

static void add_device(pb_cuda_context context, int ordinal) {
    for (int i = 0; i < device_count; i++)
        if (devices[i].context == context)
            return;
    if (device_count < PB_MAX_STEP_GPUS)
        devices[device_count++] = (pb_device){.context = context, .ordinal = ordinal};
}

/* Frameworks and the CUDA runtime use the primary contexts. A program may also have created its own
 * context, which is found if it is current. */
int pb_find_devices(void) {
    int count = 0;
    has_driver = has_driver || resolve_driver_functions(&driver);
    if (!has_driver || driver.cuDeviceGetCount(&count))
        return 0;
    pb_cuda_context context = nullptr;
    for (int ordinal = 0; ordinal < count; ordinal++) {
        int is_active = 0;
        if (!driver.cuDevicePrimaryCtxGetState(ordinal, &(unsigned){0}, &is_active) && is_active &&
            !driver.cuDevicePrimaryCtxRetain(&context, ordinal))
            add_device(context, ordinal);
    }
    int ordinal;
    if (!driver.cuCtxGetCurrent(&context) && context && !driver.cuCtxGetDevice(&ordinal))
        add_device(context, ordinal);
    return device_count;
}

bool pb_has_devices(void) {
    return device_count;
}

void pb_get_device_uuids(pb_step_reply *reply) {
    for (int i = 0; i < device_count; i++)
        reply->gpu_count += !driver.cuDeviceGetUuid_v2(
            (struct CUuuid_st *)reply->gpu_uuids[reply->gpu_count], devices[i].ordinal);
}

static pb_device *push_context(pb_device *device) {
    driver.cuCtxPushCurrent_v2(device->context);
    return device;
}

static void pop_context([[maybe_unused]] pb_device **device) {
    driver.cuCtxPopCurrent_v2(&(pb_cuda_context){nullptr});
}

/* Makes the context of `device` current until the end of the enclosing block. */
/* NOLINTBEGIN(bugprone-macro-parentheses): it is a declaration */
#define USE_CONTEXT(device)                                                                        \
    __attribute__((cleanup(pop_context), unused)) pb_device *current_device = push_context(device)
/* NOLINTEND(bugprone-macro-parentheses) */

bool pb_wait_for_devices(pb_error *error) {
    for (int i = 0; i < device_count; i++) {
        USE_CONTEXT(&devices[i]);
        if (!check_status(driver.cuCtxSynchronize(), "waiting for its work", error))
            return false;
    }
    return true;
}

static bool flush_l2_cache(pb_device *device, pb_error *error) {
    USE_CONTEXT(device);
    int l2_bytes = 0;
    driver.cuDeviceGetAttribute(&l2_bytes, PB_CU_L2_SIZE, device->ordinal);
    size_t size = 2 * (size_t)l2_bytes;
    /* The result is ignored: it fails only on devices without persisting L2 cache lines. */
    driver.cuCtxResetPersistingL2Cache();
    unsigned status =
        device->eviction_buffer ? 0 : driver.cuMemAlloc_v2(&device->eviction_buffer, size);
    return check_status(status ? status : driver.cuMemsetD8_v2(device->eviction_buffer, 0, size),
                        "flushing its L2 cache", error);
}

bool pb_flush_l2_caches(pb_error *error) {
    for (int i = 0; i < device_count; i++)
        if (!flush_l2_cache(&devices[i], error))
            return false;
    return pb_wait_for_devices(error);
}

pb_device *pb_find_owning_device(const void *address) {
    unsigned type = 0;
    int ordinal = 0;
    if (!device_count ||
        driver.cuPointerGetAttribute(&type, PB_CU_MEMORY_TYPE, (uintptr_t)address) ||
        type != PB_CU_ON_DEVICE)
        return nullptr;
    driver.cuPointerGetAttribute(&ordinal, PB_CU_DEVICE_ORDINAL, (uintptr_t)address);
    for (int i = device_count; i--;)
        if (devices[i].ordinal == ordinal)
            return &devices[i];
    return devices;
}

void *pb_device_allocate(pb_device *device, size_t size) {
    USE_CONTEXT(device);
    pb_device_address memory;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's addresses are integers */
    return driver.cuMemAlloc_v2(&memory, size) ? nullptr : (void *)(uintptr_t)memory;
}

void pb_device_free(pb_device *device, void *memory) {
    USE_CONTEXT(device);
    driver.cuMemFree_v2((uintptr_t)memory);
}

bool pb_device_copy(pb_device *device, void *to, const void *from, size_t size, pb_error *error) {
    USE_CONTEXT(device);
    unsigned status = driver.cuMemcpy((uintptr_t)to, (uintptr_t)from, size);
    return check_status(status ? status : driver.cuCtxSynchronize(), "copying an array", error);
}

static void load_checksum_kernel(pb_device *device) {
    const void *image = checksum_image;
    pb_cuda_module module;
    device->has_tried_loading = true;
    if (image && !driver.cuModuleLoadData(&module, image) &&
        !driver.cuMemAlloc_v2(&device->checksum_result, sizeof(uint64_t)))
        driver.cuModuleGetFunction(&device->checksum_kernel, module, "pairbench_checksum");
}

bool pb_device_compute_checksum(pb_device *device, const void *data, size_t size, uint64_t *sum) {
    USE_CONTEXT(device);
    if (!device->has_tried_loading)
        load_checksum_kernel(device);
    size_t block_count = size / PB_WORD_BYTES / CHECKSUM_THREADS + 1;
    void *parameters[] = {&data, &size, &device->checksum_result};
    return device->checksum_kernel &&
           !driver.cuMemsetD8_v2(device->checksum_result, 0, sizeof *sum) &&
           !driver.cuLaunchKernel(device->checksum_kernel,
                                  block_count < CHECKSUM_BLOCKS ? (unsigned)block_count
                                                                : CHECKSUM_BLOCKS,
                                  1, 1, CHECKSUM_THREADS, 1, 1, 0, nullptr, parameters, nullptr) &&
           !driver.cuMemcpy((uintptr_t)sum, device->checksum_result, sizeof *sum);
}
