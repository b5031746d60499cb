/* The code that `unfused` and `fused` share: the index, which is built on the host and uploaded;
 * the normal cache; cuBLAS; and *repairs*, in which the host redoes a search that was a near-tie on
 * the device. A variant adds only the dispatch of one pass.
 *
 * The functions without an `error` parameter record a failure in the pb_gpu handle. */
#ifndef CAL_STAGED_H
#define CAL_STAGED_H

#include "kernels/calibration/staged/jobs.h"
#include "workloads/calibration/backend.h"

/* A pb_kernel entry for a kernel that has a PTX module of the same name to itself. */
#define CAL_SINGLE_KERNEL_MODULE(kernel) {"calibration/" kernel, kernel}
#define CAL_STAGED_KERNELS                                                                         \
    CAL_SINGLE_KERNEL_MODULE("staged_normals"), CAL_SINGLE_KERNEL_MODULE("staged_repair_normals")

typedef struct cal_staged_state cal_staged_state;

/* Passes alternate between two slots, so that one pass can begin while another finishes. */
typedef struct {
    pb_stream stream;
    pb_gpu_buffer pinned;
} cal_pass_slot;

/* One pass in progress. It owns none of the memory that it points to. */
typedef struct {
    cal_staged_state *state;
    pb_gpu *gpu;
    const cal_pass *pass;
    cal_pass_slot *slot;
    size_t row_capacity; /* of each per-row array: one more than the largest target has rows */
    cal_staged_sample sample;
    double margin;                /* m: the rounding error within which a query is a near-tie */
    const uint8_t *normal_states; /* host, [map points]: CAL_UNKNOWN, CAL_PLANAR or CAL_CURVED */
    int32_t *host_rows, *host_point_indices; /* host scratch for the variant */
    /* The device arrays that cal_dispatch.finish fills. */
    double *residuals;
    cal_equation *equations;
    cal_weighted_row *weighted;
} cal_pass_context;

typedef struct {
    /* Optional. It may be called before `finish` of the previous pass, if that has another sample,
     * so it must use only the slot and the sample. */
    void (*begin)(cal_pass_context *context);
    /* Fills `residuals` for the rows that have one, in row order, and also `equations` and
     * `weighted` if the pass has CAL_OUTPUT_SYSTEM. Returns the number of those rows. */
    int32_t (*finish)(cal_pass_context *context);
} cal_dispatch;

/* Returns device memory for row_capacity elements, which is valid until the pass finishes, or NULL
 * on failure. The macro assigns it to the pointer `array`. */
void *cal_staged_reserve_scratch(cal_pass_context *context, size_t element_size);
#define CAL_RESERVE_SCRATCH(context, array)                                                        \
    ((array) = cal_staged_reserve_scratch(context, sizeof *(array)))
/* Launches `kernel` on the default stream, with one thread per row and `job` as its parameter. */
void cal_staged_launch_kernel(cal_pass_context *context, const char *kernel, int32_t row_count,
                              const void *job);
/* Searches on the host, and sets point_indices[i] to the match of target row rows[i], or to
 * CAL_NO_POINT. `rows` and `point_indices` may be the same array. */
void cal_staged_repair_matches(cal_pass_context *context, const int32_t *rows, int32_t count,
                               int32_t *point_indices);
/* Computes the normals of the map points `point_indices` that are not cached yet. The array may
 * contain repeats, and is overwritten. */
void cal_staged_cache_normals(cal_pass_context *context, int32_t *point_indices, int32_t count);

/* These implement the cal_backend functions of the same names. */
void *cal_staged_create(int thread_count, pb_gpu *gpu, cal_dispatch dispatch);
bool cal_staged_load(void *state, const cal_sample *samples, const int32_t *order, size_t count,
                     pb_error *error);
bool cal_staged_run(void *state, const cal_pass *passes, size_t count, cal_sums *sums,
                    pb_error *error);
bool cal_staged_compute_median(void *state, const int32_t *samples, size_t count, double *median,
                               pb_error *error);
void cal_staged_record_counters(const void *state, pb_worker *worker);
void cal_staged_destroy(void *state);

/* The initializers of a cal_backend that both variants have. */
#define CAL_STAGED_METHODS                                                                         \
    .load = cal_staged_load, .run = cal_staged_run, .compute_median = cal_staged_compute_median,   \
    .record_counters = cal_staged_record_counters, .destroy = cal_staged_destroy

#endif
