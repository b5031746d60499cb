/* Uploads clouds to the device as packed cal_vec rows. The copier's threads do the conversion.
 * Failures are recorded in the pb_gpu handle. */
#ifndef CAL_UPLOAD_H
#define CAL_UPLOAD_H

#include "harness/runtime/worker/gpu.h"
#include "workloads/calibration/view.h"

#include <cuda_runtime_api.h>

typedef struct cal_uploader cal_uploader;

/* The two clouds of one sample. */
typedef struct {
    const cal_view *sources[2];
    cal_vec *destinations[2]; /* device */
} cal_transfer;

/* Called for each transfer in order, by one thread at a time, once its copies are queued. The data
 * are on the device when the event `uploaded` completes. */
typedef void cal_transfer_callback(void *context, size_t transfer_index, cudaEvent_t uploaded);

/* The caller frees the result with free. `gpu` must outlive it. */
cal_uploader *cal_uploader_open(pb_gpu *gpu, int thread_count);
/* Queues `transfers`, each of which must have at least one row, and passes `context` to
 * `on_queued`. The device must be idle before the next call. */
void cal_upload_samples(cal_uploader *self, const cal_transfer *transfers, size_t count,
                        cal_transfer_callback *on_queued, void *context);

#endif
