#include "harness/runtime/worker/copier.h"

#include <cuda_runtime_api.h>
#include <omp.h>
#include <string.h>

pb_copier pb_copier_open(pb_gpu *gpu, int thread_count) {
    pb_copier copier = {.thread_count = thread_count < PB_COPIER_MAX_THREADS
                                            ? thread_count
                                            : PB_COPIER_MAX_THREADS};
    int slot_count = copier.thread_count * PB_COPIER_SLOTS_PER_THREAD;
    copier.pinned = pb_gpu_allocate_staging(gpu, (size_t)slot_count * PB_COPIER_CHUNK_BYTES,
                                            copier.thread_count);
    copier.stream = pb_gpu_create_stream(gpu, false);
    for (int i = 0; i < slot_count; i++)
        copier.transfer_done[i] = pb_gpu_create_event(gpu);
    return copier;
}

static size_t get_slot_index(int call_index) {
    return (size_t)omp_get_thread_num() * PB_COPIER_SLOTS_PER_THREAD +
           (size_t)call_index % PB_COPIER_SLOTS_PER_THREAD;
}

static cudaError_t enqueue_transfer(const pb_copier *copier, size_t slot, void *to,
                                    const void *from, size_t size, enum cudaMemcpyKind direction) {
    cudaError_t status = cudaMemcpyAsync(to, from, size, direction, copier->stream);
    return status == cudaSuccess ? cudaEventRecord(copier->transfer_done[slot], copier->stream)
                                 : status;
}

int pb_copier_send(const pb_copier *copier, int call_index, void *device, size_t size,
                   pb_fill_callback *fill, const void *context) {
    size_t slot = get_slot_index(call_index);
    char *pinned = copier->pinned + slot * PB_COPIER_CHUNK_BYTES;
    cudaError_t status = cudaEventSynchronize(copier->transfer_done[slot]);
    if (status != cudaSuccess)
        return (int)status;
    fill(context, pinned, size);
    return (int)enqueue_transfer(copier, slot, device, pinned, size, cudaMemcpyHostToDevice);
}

static int download_chunk(const pb_copier *copier, void *host, const void *device, size_t size) {
    size_t slot = get_slot_index(0);
    char *pinned = copier->pinned + slot * PB_COPIER_CHUNK_BYTES;
    cudaError_t status =
        enqueue_transfer(copier, slot, pinned, device, size, cudaMemcpyDeviceToHost);
    if (status == cudaSuccess &&
        (status = cudaEventSynchronize(copier->transfer_done[slot])) == cudaSuccess)
        memcpy(host, pinned, size);
    return (int)status;
}

static void fill_from_host(const void *host, void *pinned, size_t size) {
    memcpy(pinned, host, size);
}

int pb_copier_copy(const pb_copier *copier, void *to, const void *from, size_t size,
                   bool to_device) {
    int max_status = (int)cudaStreamSynchronize(nullptr);
    int call_index = 0;
    /* Each thread takes one contiguous range, so that no two fault in the same huge page. */
#pragma omp parallel for num_threads(copier->thread_count) schedule(static)                        \
    firstprivate(call_index) reduction(max : max_status)
    for (size_t offset = 0; offset < size; offset += PB_COPIER_CHUNK_BYTES) {
        size_t chunk_size =
            size - offset < PB_COPIER_CHUNK_BYTES ? size - offset : PB_COPIER_CHUNK_BYTES;
        const char *source = (const char *)from + offset;
        int status = to_device ? pb_copier_send(copier, call_index++, (char *)to + offset,
                                                chunk_size, fill_from_host, source)
                               : download_chunk(copier, (char *)to + offset, source, chunk_size);
        max_status = status > max_status ? status : max_status;
    }
    return max_status ? max_status : (int)cudaStreamSynchronize(copier->stream);
}
