/* The CUDA part of the worker library: start-up, verified kernels, counted launches and memory.
 *
 * Call pb_gpu_start, do any host work, call pb_gpu_wait_for_context, use the other functions, and
 * call pb_gpu_close last. The handle keeps its first failure and turns later calls into no-ops, so
 * a sequence of calls needs one pb_gpu_check at its end. One thread uses it at a time. This header
 * needs no CUDA toolkit. */
#ifndef PB_RUNTIME_WORKER_GPU_H
#define PB_RUNTIME_WORKER_GPU_H

#include "harness/runtime/worker/worker.h"

typedef struct pb_gpu pb_gpu;
typedef struct CUstream_st *pb_stream; /* a cudaStream_t; nullptr is the default stream */
typedef struct CUevent_st *pb_event;   /* a cudaEvent_t */

/* A list of kernels ends with a zeroed entry, and the kernels of one module are adjacent. A program
 * must verify every module that it was built with, so modules that it will not use come last, with
 * a nullptr `name`: they are verified and not compiled. */
typedef struct {
    const char *module; /* as for pb_worker_read_kernel */
    const char *name;
} pb_kernel;

/* Starts the API timer of `worker`, verifies the modules of `kernels`, and returns while other
 * threads create the context and load the modules. Call it before starting any thread, because it
 * sets an environment variable. Returns nullptr on failure. */
pb_gpu *pb_gpu_start(pb_worker *worker, const pb_kernel *kernels, pb_error *error);
/* Sets `ptx` to the code of `module`. The pb_gpu frees it. */
typedef bool pb_module_reader(void *context, const char *module, pb_bytes *ptx, pb_error *error);
/* Like pb_gpu_start, for a library: it needs no pb_worker and sets no environment variable. */
pb_gpu *pb_gpu_open(const pb_kernel *kernels, pb_module_reader *read_module, void *context,
                    pb_error *error);
/* Waits for the context; each launch waits for its own module. Fails with PB_INVALID_INPUT if there
 * is no usable GPU. */
bool pb_gpu_wait_for_context(pb_gpu *gpu, pb_error *error);
/* Adds the launch counts and the peak device bytes to the measurement of `worker`. */
void pb_gpu_record_counters(const pb_gpu *gpu, pb_worker *worker);
/* Frees `gpu`, which may be nullptr, and all memory, streams and events that were created through
 * it.
 */
void pb_gpu_close(pb_gpu *gpu);

/* Fails with the first failure of `gpu`, if there was one. */
bool pb_gpu_check(const pb_gpu *gpu, pb_error *error);
/* Records the result of a direct CUDA runtime call, which `action` names in the error message.
 * Returns true if nothing has failed so far. */
bool pb_gpu_record_status(pb_gpu *gpu, int cuda_status, const char *action);

typedef struct {
    int64_t rows;     /* the number of work items, which is added to the kernel's counters */
    unsigned blocks;  /* the grid's x extent; 0 means one thread for each row, and at least 1 */
    unsigned batch;   /* the grid's y extent; 0 means 1 */
    unsigned threads; /* in each block */
    pb_stream stream;
} pb_launch_config;

/* Launches `kernel`, which must be in the list that `gpu` was opened with. Every kernel takes one
 * `parameter`, a struct that the host and the device both declare. */
void pb_gpu_launch(pb_gpu *gpu, const char *kernel, pb_launch_config launch, const void *parameter);

typedef enum {
    PB_MEMORY_RETAINED, /* device memory whose contents last for an evaluation */
    PB_MEMORY_SCRATCH,  /* device memory whose contents are not needed between passes */
    PB_MEMORY_PINNED    /* host memory that kernels can access too */
} pb_memory_kind;

/* Initialize it to zero. pb_gpu_close frees the memory. */
typedef struct {
    void *data;
    size_t size;
} pb_gpu_buffer;

/* Grows `buffer` to at least `size` bytes and returns its data, or nullptr on failure. Growing
 * discards the contents. */
void *pb_gpu_reserve(pb_gpu *gpu, pb_gpu_buffer *buffer, size_t size, pb_memory_kind memory_kind);
/* Reserves `size` bytes of PB_MEMORY_RETAINED memory in `buffer`, uploads `host` to it, and returns
 * it. */
void *pb_gpu_reserve_and_upload(pb_gpu *gpu, pb_gpu_buffer *buffer, const void *host, size_t size);

/* Returns `size` bytes of pinned host memory. */
void *pb_gpu_allocate_pinned(pb_gpu *gpu, size_t size);
/* Returns pinned host memory that is only for copies. `thread_count` threads fault its pages in. */
void *pb_gpu_allocate_staging(pb_gpu *gpu, size_t size, int thread_count);
/* Returns a stream that does not synchronize with the default stream. */
pb_stream pb_gpu_create_stream(pb_gpu *gpu, bool is_high_priority);
/* Returns an event with timing disabled. */
pb_event pb_gpu_create_event(pb_gpu *gpu);
/* Waits until all work on `stream` has finished. */
void pb_gpu_synchronize(pb_gpu *gpu, pb_stream stream);

/* These copy or zero `size` bytes on the default stream. pb_gpu_download waits for the copy, and
 * zeroes `host` after any failure. */
void pb_gpu_upload(pb_gpu *gpu, void *device, const void *host, size_t size);
void pb_gpu_download(pb_gpu *gpu, void *host, const void *device, size_t size);
void pb_gpu_clear(pb_gpu *gpu, void *device, size_t size);

#endif
