/* A variant of `geodetic` that calls PROJ, for tests and benchmarks only. It runs the pipeline in
 * the environment variable GEO_PIPELINE on one thread. */
#include "workloads/geodetic/problem.h"

#include <proj.h>
#include <stdlib.h>
#include <string.h>

const pb_kernel *geo_get_kernels([[maybe_unused]] bool uses_grid) {
    return nullptr;
}

bool geo_transform_all(geo_problem *problem, [[maybe_unused]] pb_gpu *gpu, pb_error *error) {
    const char *pipeline = getenv("GEO_PIPELINE");
    proj_log_level(nullptr, PJ_LOG_NONE);
    PJ *transformation = pipeline ? proj_create(nullptr, pipeline) : nullptr;
    if (!transformation)
        return pb_fail_invalid_input(error, "GEO_PIPELINE must be a valid PROJ pipeline, not '%s'",
                                     pipeline ? pipeline : "");
    const geo_job *job = &problem->job;
    size_t count = (size_t)job->count, stride = sizeof(geo_point);
    geo_point *points = memcpy(job->output, job->input, count * stride);
    proj_trans_generic(transformation, PJ_FWD, &points->x, stride, count, &points->y, stride, count,
                       &points->z, stride, count, nullptr, 0, 0);
    for (size_t i = 0; i < count; i++)
        job->flags[i] = isfinite(points[i].x) ? GEO_OK : GEO_OUTSIDE_GRID;
    proj_destroy(transformation);
    return true;
}
