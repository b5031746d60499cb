/* The `fused` kernel for a Helmert shift: one thread per point. */
#include "kernels/geodetic/stages.h"

PB_KERNEL fused_transform(const __grid_constant__ geo_job job) {
    geo_transform_point(&job, pb_get_thread_index(), false);
}
