/* Large copies between pageable memory and the device. The driver stages those on one thread. Here
 * several threads each copy chunks through their own pinned buffers, while other chunks are in
 * transfer. */
#ifndef PB_RUNTIME_WORKER_COPIER_H
#define PB_RUNTIME_WORKER_COPIER_H

#include "harness/runtime/worker/gpu.h"

enum {
    PB_COPIER_CHUNK_BYTES = 768 << 10,
    PB_COPIER_MAX_THREADS = 8,
    PB_COPIER_SLOTS_PER_THREAD = 2
};

typedef struct {
    int thread_count;
    pb_stream stream;
    char *pinned; /* [thread_count][PB_COPIER_SLOTS_PER_THREAD][PB_COPIER_CHUNK_BYTES] */
    /* For each slot of `pinned`, the end of its last transfer. */
    pb_event transfer_done[PB_COPIER_MAX_THREADS * PB_COPIER_SLOTS_PER_THREAD];
} pb_copier;

/* Creates a copier for up to `thread_count` threads. `gpu` owns its resources, and records any
 * failure. */
pb_copier pb_copier_open(pb_gpu *gpu, int thread_count);

/* Writes `size` bytes to `pinned`. */
typedef void pb_fill_callback(const void *context, void *pinned, size_t size);
/* Has `fill` write `size` bytes, at most one chunk, and enqueues their upload to `device` on
 * copier->stream. Call it from an OpenMP team of at most copier->thread_count threads, in which
 * each thread counts its own calls in `call_index`. Returns a cudaError_t. */
int pb_copier_send(const pb_copier *copier, int call_index, void *device, size_t size,
                   pb_fill_callback *fill, const void *context);

/* Waits for the default stream, and then copies `size` bytes synchronously. Returns a cudaError_t.
 */
int pb_copier_copy(const pb_copier *copier, void *to, const void *from, size_t size,
                   bool to_device);

#endif
