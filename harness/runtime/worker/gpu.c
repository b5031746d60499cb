#include "harness/runtime/worker/gpu.h"

#include "harness/base/text.h"
#include "harness/runtime/worker/copier.h"

#include <assert.h>
#include <cuda_runtime_api.h>
#include <omp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* The smallest copies for which opening the copier, and using an open one, save time. */
enum { MIN_BYTES_TO_OPEN_COPIER = 48 << 20, MIN_BYTES_TO_USE_COPIER = 4 << 20 };

typedef struct {
    const char *name;
    struct startup_task *loader;
    cudaKernel_t handle;
    int64_t launch_count, rows;
} loaded_kernel;

/* One start-up thread. It loads a module or, if `ptx` is empty, creates the context. */
typedef struct startup_task {
    pthread_t thread;
    bool is_running;
    const char *module;
    pb_bytes ptx;
    cudaLibrary_t library;
    loaded_kernel *kernels;
    size_t kernel_count;
    cudaError_t status;
} startup_task;

typedef struct {
    enum { DEVICE_MEMORY, PINNED_MEMORY, REGISTERED_MEMORY, STREAM, EVENT } kind;
    void *handle;
    size_t size; /* of registered memory */
} resource;

struct pb_gpu {
    pb_error failure; /* the first one; its status is PB_OK until then */
    loaded_kernel *kernels;
    size_t kernel_count;
    startup_task *tasks; /* the first creates the context */
    size_t task_count;
    resource *resources;
    size_t resource_count;
    pb_copier copier;                    /* zeroed until the first large copy */
    int64_t bytes[PB_MEMORY_PINNED + 1]; /* indexed by pb_memory_kind */
};

static cudaError_t load_module(startup_task *task) {
    cudaError_t status = cudaLibraryLoadData(&task->library, task->ptx.data, nullptr, nullptr, 0,
                                             nullptr, nullptr, 0);
    for (size_t i = 0; status == cudaSuccess && i < task->kernel_count; i++)
        status =
            cudaLibraryGetKernel(&task->kernels[i].handle, task->library, task->kernels[i].name);
    return status;
}

static void *run_startup_task(void *argument) {
    startup_task *task = argument;
    int device_count;
    /* This initialises the driver, after which it compiles PTX without waiting for a context. */
    task->status = cudaGetDeviceCount(&device_count);
    if (task->status == cudaSuccess)
        task->status = task->ptx.data ? load_module(task) : cudaSetDevice(0);
    return nullptr;
}

static bool start_thread(startup_task *task, pb_error *error) {
    int status = pthread_create(&task->thread, nullptr, run_startup_task, task);
    task->is_running = status == 0;
    return task->is_running || pb_fail(error, "cannot start a thread: %s", strerror(status));
}

static cudaError_t join_task(startup_task *task) {
    if (task->is_running)
        pthread_join(task->thread, nullptr);
    task->is_running = false;
    return task->status;
}

static pb_gpu *plan_startup_tasks(const pb_kernel *kernels) {
    pb_gpu *gpu = pb_allocate_zeroed(1, sizeof *gpu);
    while (kernels[gpu->kernel_count].name)
        gpu->kernel_count++;
    gpu->kernels = pb_allocate_zeroed(gpu->kernel_count, sizeof *gpu->kernels);
    gpu->tasks = pb_allocate_zeroed(gpu->kernel_count + 1, sizeof *gpu->tasks);
    startup_task *task = gpu->tasks;
    for (size_t i = 0; i < gpu->kernel_count; i++) {
        if (!pb_strings_equal(task->module, kernels[i].module))
            *++task = (startup_task){.module = kernels[i].module, .kernels = &gpu->kernels[i]};
        task->kernel_count++;
        gpu->kernels[i] = (loaded_kernel){.name = kernels[i].name, .loader = task};
    }
    gpu->task_count = (size_t)(task - gpu->tasks) + 1;
    return gpu;
}

pb_gpu *pb_gpu_open(const pb_kernel *kernels, pb_module_reader *read_module, void *context,
                    pb_error *error) {
    pb_gpu *gpu = plan_startup_tasks(kernels);
    bool ok = start_thread(gpu->tasks, error);
    for (size_t i = 1; ok && i < gpu->task_count; i++) {
        startup_task *task = &gpu->tasks[i];
        ok = read_module(context, task->module, &task->ptx, error) && start_thread(task, error);
    }
    if (ok)
        return gpu;
    pb_gpu_close(gpu);
    return nullptr;
}

static bool read_verified_module(void *worker, const char *module, pb_bytes *ptx, pb_error *error) {
    return pb_worker_read_kernel(worker, module, ptx, error);
}

pb_gpu *pb_gpu_start(pb_worker *worker, const pb_kernel *kernels, pb_error *error) {
    pb_worker_start_api_timer(worker);
    /* One work queue instead of eight makes the context much cheaper to create. */
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 0);
    for (const pb_kernel *kernel = kernels; kernel->module; kernel++) {
        PB_AUTO_BYTES unused = {0};
        if (!kernel->name && !read_verified_module(worker, kernel->module, &unused, error))
            return nullptr;
    }
    return pb_gpu_open(kernels, read_verified_module, worker, error);
}

bool pb_gpu_wait_for_context(pb_gpu *gpu, pb_error *error) {
    if (join_task(gpu->tasks) == cudaErrorMemoryAllocation)
        return pb_fail(error, "there is too little free device memory to start CUDA");
    if (join_task(gpu->tasks) != cudaSuccess)
        return pb_fail_invalid_input(
            error,
            "this variant needs an NVIDIA GPU, and CUDA finds none that it can use "
            "(%s); choose a CPU variant",
            cudaGetErrorString(gpu->tasks[0].status));
    pb_gpu_record_status(gpu, cudaSetDevice(0), "choosing the device");
    return pb_gpu_check(gpu, error);
}

void pb_gpu_record_counters(const pb_gpu *gpu, pb_worker *worker) {
    for (size_t i = 0; i < gpu->kernel_count; i++)
        pb_worker_record_launches(worker, gpu->kernels[i].name, gpu->kernels[i].launch_count,
                                  gpu->kernels[i].rows);
    pb_worker_record_counter(worker, "retained_device_bytes", gpu->bytes[PB_MEMORY_RETAINED]);
    pb_worker_record_counter(worker, "scratch_device_bytes", gpu->bytes[PB_MEMORY_SCRATCH]);
}

static void release_resource(resource *owned) {
    if (!owned->handle)
        return;
    if (owned->kind == DEVICE_MEMORY) {
        cudaFree(owned->handle);
    } else if (owned->kind == PINNED_MEMORY) {
        cudaFreeHost(owned->handle);
    } else if (owned->kind == REGISTERED_MEMORY) {
        cudaHostUnregister(owned->handle);
        munmap(owned->handle, owned->size);
    } else if (owned->kind == STREAM) {
        cudaStreamDestroy(owned->handle);
    } else {
        cudaEventDestroy(owned->handle);
    }
    owned->handle = nullptr;
}

void pb_gpu_close(pb_gpu *gpu) {
    if (!gpu)
        return;
    for (size_t i = 0; i < gpu->task_count; i++)
        join_task(&gpu->tasks[i]);
    for (size_t i = 0; i < gpu->resource_count; i++)
        release_resource(&gpu->resources[i]);
    for (startup_task *task = gpu->tasks; task < gpu->tasks + gpu->task_count; task++) {
        if (task->library)
            cudaLibraryUnload(task->library);
        pb_bytes_free(&task->ptx);
    }
    free(gpu->resources);
    free(gpu->tasks);
    free(gpu->kernels);
    free(gpu);
}

static bool is_healthy(const pb_gpu *gpu) {
    return gpu->failure.status == PB_OK;
}

bool pb_gpu_check(const pb_gpu *gpu, pb_error *error) {
    if (!is_healthy(gpu))
        *error = gpu->failure;
    return is_healthy(gpu);
}

bool pb_gpu_record_status(pb_gpu *gpu, int cuda_status, const char *action) {
    if (is_healthy(gpu) && cuda_status != cudaSuccess)
        pb_error_set(&gpu->failure, PB_FAILED, "CUDA: %s: %s", action,
                     cudaGetErrorString((cudaError_t)cuda_status));
    return is_healthy(gpu);
}

void pb_gpu_launch(pb_gpu *gpu, const char *kernel, pb_launch_config launch,
                   const void *parameter) {
    size_t i = 0;
    while (i < gpu->kernel_count && !pb_strings_equal(gpu->kernels[i].name, kernel))
        i++;
    assert(i < gpu->kernel_count);
    startup_task *loader = gpu->kernels[i].loader;
    if (!pb_gpu_record_status(gpu, join_task(loader), loader->module))
        return;
    unsigned covering_blocks = (unsigned)((launch.rows + launch.threads - 1) / launch.threads);
    unsigned blocks = launch.blocks ? launch.blocks : covering_blocks;
    dim3 grid = {blocks ? blocks : 1, launch.batch ? launch.batch : 1, 1};
    void *parameters[] = {(void *)parameter};
    pb_gpu_record_status(gpu,
                         cudaLaunchKernel(gpu->kernels[i].handle, grid,
                                          (dim3){launch.threads, 1, 1}, parameters, 0,
                                          launch.stream),
                         kernel);
    gpu->kernels[i].launch_count++;
    gpu->kernels[i].rows += launch.rows;
}

/* Has pb_gpu_close release `created`, and returns its handle. */
static void *adopt_resource(pb_gpu *gpu, resource created) {
    gpu->resources = pb_resize_array(gpu->resources, gpu->resource_count + 1, sizeof created);
    gpu->resources[gpu->resource_count++] = created;
    return created.handle;
}

void *pb_gpu_reserve(pb_gpu *gpu, pb_gpu_buffer *buffer, size_t size, pb_memory_kind memory_kind) {
    if (!is_healthy(gpu))
        return nullptr;
    if (buffer->data && buffer->size >= size)
        return buffer->data;
    for (size_t i = 0; buffer->data && i < gpu->resource_count; i++)
        if (gpu->resources[i].handle == buffer->data)
            release_resource(&gpu->resources[i]);
    gpu->bytes[memory_kind] += (int64_t)(size - buffer->size);
    *buffer = (pb_gpu_buffer){.size = size};
    if (memory_kind == PB_MEMORY_PINNED)
        return buffer->data = pb_gpu_allocate_pinned(gpu, size);
    PB_AUTO char *action = pb_heap_sprintf("allocating %zu bytes of device memory", size);
    pb_gpu_record_status(gpu, cudaMalloc(&buffer->data, size ? size : 1), action);
    return adopt_resource(gpu, (resource){.kind = DEVICE_MEMORY, .handle = buffer->data});
}

void *pb_gpu_reserve_and_upload(pb_gpu *gpu, pb_gpu_buffer *buffer, const void *host, size_t size) {
    void *device = pb_gpu_reserve(gpu, buffer, size, PB_MEMORY_RETAINED);
    pb_gpu_upload(gpu, device, host, size);
    return device;
}

void *pb_gpu_allocate_pinned(pb_gpu *gpu, size_t size) {
    void *memory = nullptr;
    pb_gpu_record_status(gpu, cudaMallocHost(&memory, size), "pinning host memory");
    return adopt_resource(gpu, (resource){.kind = PINNED_MEMORY, .handle = memory});
}

/* Registers mapped memory, because cudaMallocHost takes three times as long for the same size. */
void *pb_gpu_allocate_staging(pb_gpu *gpu, size_t size, int thread_count) {
    char *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        pb_gpu_record_status(gpu, cudaErrorMemoryAllocation, "pinning host memory");
        return nullptr;
    }
    madvise(memory, size, MADV_HUGEPAGE);
#pragma omp parallel for num_threads(thread_count)
    for (size_t offset = 0; offset < size; offset += 4096)
        memory[offset] = 0;
    pb_gpu_record_status(gpu, cudaHostRegister(memory, size, 0), "pinning host memory");
    return adopt_resource(gpu,
                          (resource){.kind = REGISTERED_MEMORY, .handle = memory, .size = size});
}

pb_stream pb_gpu_create_stream(pb_gpu *gpu, bool is_high_priority) {
    cudaStream_t stream = nullptr;
    pb_gpu_record_status(
        gpu, cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -is_high_priority),
        "creating a stream");
    return adopt_resource(gpu, (resource){.kind = STREAM, .handle = stream});
}

pb_event pb_gpu_create_event(pb_gpu *gpu) {
    cudaEvent_t event = nullptr;
    pb_gpu_record_status(gpu, cudaEventCreateWithFlags(&event, cudaEventDisableTiming),
                         "creating an event");
    return adopt_resource(gpu, (resource){.kind = EVENT, .handle = event});
}

void pb_gpu_synchronize(pb_gpu *gpu, pb_stream stream) {
    pb_gpu_record_status(gpu, cudaStreamSynchronize(stream), "running kernels");
}

static void copy_memory(pb_gpu *gpu, void *to, const void *from, size_t size, bool to_device) {
    if (is_healthy(gpu) && !gpu->copier.thread_count && size >= MIN_BYTES_TO_OPEN_COPIER)
        gpu->copier = pb_copier_open(gpu, omp_get_max_threads());
    if (!is_healthy(gpu) || !size)
        return;
    pb_gpu_record_status(
        gpu,
        gpu->copier.thread_count && size >= MIN_BYTES_TO_USE_COPIER
            ? pb_copier_copy(&gpu->copier, to, from, size, to_device)
            : (int)cudaMemcpy(to, from, size,
                              to_device ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost),
        to_device ? "upload" : "download");
}

void pb_gpu_upload(pb_gpu *gpu, void *device, const void *host, size_t size) {
    copy_memory(gpu, device, host, size, true);
}

void pb_gpu_download(pb_gpu *gpu, void *host, const void *device, size_t size) {
    copy_memory(gpu, host, device, size, false);
    if (!is_healthy(gpu) && size)
        memset(host, 0, size);
}

void pb_gpu_clear(pb_gpu *gpu, void *device, size_t size) {
    if (is_healthy(gpu) && size)
        pb_gpu_record_status(gpu, cudaMemset(device, 0, size), "clearing device memory");
}
