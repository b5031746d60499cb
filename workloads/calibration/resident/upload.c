#include "workloads/calibration/resident/upload.h"

#include "harness/base/text.h"
#include "harness/runtime/worker/copier.h"

enum { CHUNK_ROWS = PB_COPIER_CHUNK_BYTES / sizeof(cal_vec) };

struct cal_uploader {
    pb_gpu *gpu;
    pb_copier copier;
    cudaEvent_t uploaded;
};

typedef struct {
    size_t transfer_index;
    const cal_view *source;
    cal_vec *destination;
    size_t first, row_count;
} upload_chunk;

cal_uploader *cal_uploader_open(pb_gpu *gpu, int thread_count) {
    cal_uploader *self = pb_allocate_zeroed(1, sizeof *self);
    *self = (cal_uploader){.gpu = gpu,
                           .copier = pb_copier_open(gpu, thread_count),
                           .uploaded = pb_gpu_create_event(gpu)};
    return self;
}

/* Returns the number of chunks in `transfers`, and fills `chunks` unless it is NULL. */
static size_t list_chunks(const cal_transfer *transfers, size_t count, upload_chunk *chunks) {
    size_t chunk_count = 0;
    for (size_t i = 0; i < 2 * count; i++) {
        size_t rows = transfers[i / 2].sources[i % 2]->rows;
        for (size_t first = 0; first < rows; first += CHUNK_ROWS, chunk_count++)
            if (chunks)
                chunks[chunk_count] = (upload_chunk){
                    .transfer_index = i / 2,
                    .source = transfers[i / 2].sources[i % 2],
                    .destination = transfers[i / 2].destinations[i % 2] + first,
                    .first = first,
                    .row_count = rows - first < CHUNK_ROWS ? rows - first : CHUNK_ROWS};
    }
    return chunk_count;
}

static void pack_chunk(const void *context, void *pinned, size_t size) {
    const upload_chunk *chunk = context;
    cal_view_copy_points(chunk->source, chunk->first, size / sizeof(cal_vec), pinned);
}

void cal_upload_samples(cal_uploader *self, const cal_transfer *transfers, size_t count,
                        cal_transfer_callback *on_queued, void *context) {
    size_t chunk_count = list_chunks(transfers, count, nullptr);
    PB_AUTO upload_chunk *chunks = pb_allocate_zeroed(chunk_count, sizeof *chunks);
    PB_AUTO size_t *pending_chunks = pb_allocate_zeroed(count, sizeof *pending_chunks);
    list_chunks(transfers, count, chunks);
    for (size_t i = 0; i < chunk_count; i++)
        pending_chunks[chunks[i].transfer_index]++;
    size_t reported_count = 0;
    int send_count = 0;
#pragma omp parallel for num_threads(self->copier.thread_count) schedule(dynamic)                  \
    firstprivate(send_count)
    for (size_t i = 0; i < chunk_count; i++) {
        size_t transfer_index = chunks[i].transfer_index;
        int status = pb_copier_send(&self->copier, send_count++, chunks[i].destination,
                                    chunks[i].row_count * sizeof(cal_vec), pack_chunk, &chunks[i]);
        if (status == cudaSuccess &&
            __atomic_sub_fetch(&pending_chunks[transfer_index], 1, __ATOMIC_ACQ_REL))
            continue;
/* A copy failed, or was the last of its transfer. Report the queued transfers in order. */
#pragma omp critical
        while (pb_gpu_record_status(self->gpu, status, "upload") && reported_count < count &&
               __atomic_load_n(&pending_chunks[reported_count], __ATOMIC_ACQUIRE) == 0) {
            status = (int)cudaEventRecord(self->uploaded, self->copier.stream);
            on_queued(context, reported_count++, self->uploaded);
        }
    }
}
