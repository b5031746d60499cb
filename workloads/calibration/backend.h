/* The interface that each variant implements: passes over samples, and medians of their residuals.
 * The fits, the jackknife, the controls and the policy are the same code for all variants. */
#ifndef CAL_BACKEND_H
#define CAL_BACKEND_H

#include "harness/runtime/worker/gpu.h"
#include "workloads/calibration/calibration.h"

/* Call order: create; for each evaluation, load and then any number of run and compute_median;
 * destroy. The functions that take `error` set it and return false on failure. */
typedef struct {
    const char *name;
    const pb_kernel *kernels; /* NULL if the back end needs no GPU */
    bool merges_passes;       /* `run` receives the identical passes of a round as one pass */

    /* Returns the state that the other functions take. `gpu` has finished starting, and outlives
     * the state. A GPU failure in this function is reported by `load`. */
    void *(*create)(int thread_count, pb_gpu *gpu);
    /* Copies and indexes the clouds of `samples`, replacing earlier ones and reusing their memory.
     * The caller has validated their sizes; the back end checks their coordinates. `order` lists
     * the sample indices in the order in which passes will first need them. */
    bool (*load)(void *state, const cal_sample *samples, const int32_t *order, size_t count,
                 pb_error *error);
    /* Fills sums[i] for passes[i]. For each sample, at most one pass stores its residuals. */
    bool (*run)(void *state, const cal_pass *passes, size_t count, cal_sums *sums, pb_error *error);
    /* Sets `median` to the median magnitude of the residuals stored for the sample indices
     * `samples`, or to NaN if there are none. */
    bool (*compute_median)(void *state, const int32_t *samples, size_t count, double *median,
                           pb_error *error);
    /* Optional: adds the variant's own counters to the measurement of `worker`. */
    void (*record_counters)(const void *state, pb_worker *worker);
    void (*destroy)(void *state);
} cal_backend;

struct cal_engine {
    const cal_backend *backend;
    void *state;            /* from backend->create */
    cal_progress *progress; /* optional */
    void *progress_context;
    int thread_count; /* for the host-side work of cal_calibrate_rig */
};

extern const cal_backend cal_reference, cal_cpu, cal_unfused, cal_fused, cal_resident;

/* Fails with PB_INVALID_INPUT at the first point of `samples` that is not finite or is out of
 * range. The message names its sample, cloud and row. */
bool cal_check_points(const cal_sample *samples, size_t count, pb_error *error);

#endif
