/* The `fused` variant: one kernel, with the grid on the device. Compiled with -DGEO_REAL=float, it
 * is `float32`. */
#include "workloads/geodetic/problem.h"

#ifdef GEO_REAL
#define GEO_KERNEL "float32_transform"
#define GEO_MODULE(shift) "geodetic/float32_transform"
#else
#define GEO_KERNEL "fused_transform"
#define GEO_MODULE(shift) "geodetic/fused_" shift
#endif

/* Each shift has its own module, because a cold process would take twice as long to compile a
 * module with both. The unused module has no kernel name, so it is only verified. */
const pb_kernel *geo_get_kernels(bool uses_grid) {
    static const pb_kernel kernels[][3] = {
        {{GEO_MODULE("helmert"), GEO_KERNEL}, {GEO_MODULE("grid"), nullptr}},
        {{GEO_MODULE("grid"), GEO_KERNEL}, {GEO_MODULE("helmert"), nullptr}}};
    return kernels[uses_grid];
}

bool geo_transform_all(geo_problem *problem, pb_gpu *gpu, pb_error *error) {
    geo_job job = geo_upload_job(problem, gpu);
    geo_system *system = &job.system;
    system->subgrids =
        pb_gpu_reserve_and_upload(gpu, &problem->device.subgrids, system->subgrids,
                                  (size_t)system->subgrid_count * sizeof *system->subgrids);
    system->shifts = pb_gpu_reserve_and_upload(gpu, &problem->device.shifts, system->shifts,
                                               problem->shift_count * sizeof *system->shifts);
    pb_gpu_launch(gpu, GEO_KERNEL, (pb_launch_config){.rows = job.count, .threads = 256}, &job);
    geo_download_points(&problem->job, gpu, job.output, job.flags);
    return pb_gpu_check(gpu, error);
}
