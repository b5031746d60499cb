/* The private state of staged.h, which load.c and pass.c implement. */
#ifndef CAL_STAGED_STATE_H
#define CAL_STAGED_STATE_H

#include "workloads/calibration/host/store.h"
#include "workloads/calibration/staged/staged.h"

#include <cublas_v2.h>

enum { CAL_MAX_SCRATCH_ARRAYS = 20 };

/* The copy of one sample on the device, and what the host knows about it. */
typedef struct {
    cal_staged_sample device; /* points into the four device buffers */
    double max_coordinate;    /* m: the largest magnitude in either cloud */
    pb_buffer normal_states;  /* host, uint8_t [map points] */
    pb_gpu_buffer points, nodes, normals, targets;
} cal_device_copy;

struct cal_staged_state {
    cal_store store;
    pb_gpu *gpu;
    int thread_count;
    cal_dispatch dispatch;
    cal_pass_slot slots[2];
    cublasHandle_t blas;
    cublasStatus_t blas_status; /* from cublasCreate */
    cal_device_copy *copies;    /* [copy_capacity], by sample */
    size_t copy_capacity;

    size_t row_capacity; /* of each per-row array of a pass */
    pb_gpu_buffer scratch[CAL_MAX_SCRATCH_ARRAYS];
    pb_gpu_buffer system; /* [H g], from cuBLAS */
    int scratch_count;    /* entries of `scratch` that the current pass uses */
    /* Host scratch. `values` holds target points during a load, and residuals during a pass. */
    pb_buffer rows, point_indices, new_states, repaired, values;

    int64_t new_normal_count;              /* in the current pass */
    int64_t query_repairs, normal_repairs; /* since the state was created */
};

#endif
