/* The `cpu` variant. Compiled with -DGEO_REAL=float, it is `cpu-float32`. */
#include "kernels/geodetic/stages.h"
#include "workloads/geodetic/problem.h"

const pb_kernel *geo_get_kernels([[maybe_unused]] bool uses_grid) {
    return nullptr;
}

bool geo_transform_all(geo_problem *problem, [[maybe_unused]] pb_gpu *gpu,
                       [[maybe_unused]] pb_error *error) {
    const geo_job job = problem->job;
#pragma omp parallel for firstprivate(job)
    for (int32_t i = 0; i < job.count; i++)
        geo_transform_point(&job, i, job.system.subgrid_count);
    return true;
}
