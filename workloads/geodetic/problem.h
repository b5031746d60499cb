/* The data of the geodetic workload, and the interface that each variant implements. */
#ifndef GEO_PROBLEM_H
#define GEO_PROBLEM_H

#include "harness/base/buffer.h"
#include "harness/runtime/worker/program.h"
#include "kernels/geodetic/system.h"

enum { GEO_MAX_POINTS = 1000000000 };

/* Zero-initialize it. The caller frees the host buffers, and pb_gpu_close the device buffers. */
typedef struct {
    geo_job job;        /* points into the host buffers */
    size_t shift_count; /* nodes of all subgrids */
    pb_buffer input, output, flags, subgrids, shifts;
    struct {
        pb_gpu_buffer input, output, flags, subgrids, shifts;
    } device;
} geo_problem;

/* Initializes `system` from the values of --ellipsoid, --zone and --helmert. `helmert` may be null.
 * Fails with PB_INVALID_INPUT if a value is malformed or out of range. */
bool geo_init_system(geo_system *system, const char *ellipsoid, const char *zone,
                     const char *helmert, pb_error *error);
/* Copies the NTv2 grid in `file` into `problem`. Fails if it is malformed or memory runs out. */
bool geo_read_grid(geo_problem *problem, const pb_bytes *file, pb_error *error);
/* Generates a smooth grid over Germany, as large as a real one. Fails if memory runs out. */
bool geo_generate_grid(geo_problem *problem, pb_error *error);

/* For GPU variants; `gpu` records any failure. Uploads the input points and returns a job with
 * device arrays. Its grid pointers still refer to host memory. */
geo_job geo_upload_job(geo_problem *problem, pb_gpu *gpu);
/* Copies the device arrays `points` and `flags` to host->output and host->flags. */
void geo_download_points(const geo_job *host, pb_gpu *gpu, const geo_point *points,
                         const uint8_t *flags);

/* Each variant defines the following. */

/* Returns the static list of kernels to load, or null for a CPU variant. */
const pb_kernel *geo_get_kernels(bool uses_grid);
/* Fills problem->job.output and problem->job.flags. Fails if a GPU operation fails. */
bool geo_transform_all(geo_problem *problem, pb_gpu *gpu, pb_error *error);

#endif
