/* Host copies of the samples, for every back end that searches on the host. */
#ifndef CAL_STORE_H
#define CAL_STORE_H

#include "workloads/calibration/backend.h"
#include "workloads/calibration/host/cloud.h"

typedef struct {
    cal_cloud map;
    pb_buffer normals;       /* cal_normal [map points], zeroed by each load */
    cal_cloud target;        /* in the caller's order, unless CAL_SORT_TARGETS */
    pb_buffer abs_residuals; /* double [target rows]; CAL_NO_RESIDUAL in unused entries */
} cal_stored_sample;

/* Zero-initialize it. Loading again reuses its memory. */
typedef struct {
    cal_stored_sample *samples; /* [capacity] */
    size_t capacity;
    int thread_count;
    pb_buffer median_candidates; /* double: scratch for cal_store_compute_median */
} cal_store;

/* Flags for cal_store_load. */
enum {
    CAL_INDEX_MAPS = 1,   /* otherwise maps are only copied */
    CAL_SORT_TARGETS = 2, /* in Morton order */
    CAL_WIDE_LEAVES = 4   /* CAL_WIDE_LEAF_SIZE instead of CAL_LEAF_SIZE */
};

/* Copies `samples` into `store`. Fails if a point is out of range, or if memory runs out. */
bool cal_store_load(cal_store *store, const cal_sample *samples, size_t count, int flags,
                    int thread_count, pb_error *error);
/* Implements cal_backend.compute_median for a state whose first member is its cal_store. */
bool cal_store_compute_median(void *store, const int32_t *samples, size_t count, double *median,
                              pb_error *error);
/* Frees the buffers of `store`, but not the struct. */
void cal_store_free(cal_store *store);

#endif
