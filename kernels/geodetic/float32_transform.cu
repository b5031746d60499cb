/* The `float32` kernel: one thread per point, with either datum shift. */
#define GEO_REAL float
#include "kernels/geodetic/stages.h"

PB_KERNEL float32_transform(const __grid_constant__ geo_job job) {
    geo_transform_point(&job, pb_get_thread_index(), job.system.subgrid_count);
}
