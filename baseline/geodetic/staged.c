/* The `staged` baseline: one kernel per stage, alternating between two buffers. The grid shift runs
 * on the host. */
#include "kernels/geodetic/stages.h"
#include "workloads/geodetic/problem.h"

static const pb_kernel kernels[] = {{"geodetic/staged_unproject", "staged_unproject"},
                                    {"geodetic/staged_helmert", "staged_helmert"},
                                    {"geodetic/staged_project", "staged_project"},
                                    {0}};

const pb_kernel *geo_get_kernels([[maybe_unused]] bool uses_grid) {
    return kernels;
}

/* Launches `kernel`, then swaps the buffers so that job->input holds its output. */
static void run_stage(pb_gpu *gpu, const char *kernel, geo_job *job) {
    pb_gpu_launch(gpu, kernel, (pb_launch_config){.rows = job->count, .threads = 256}, job);
    geo_point *previous_input = (geo_point *)job->input;
    job->input = job->output;
    job->output = previous_input;
}

static void apply_grid_shift_on_host(const geo_job *host, pb_gpu *gpu, const geo_job *job) {
    geo_download_points(host, gpu, job->input, job->flags);
#pragma omp parallel for
    for (int32_t i = 0; i < host->count; i++)
        if (!host->flags[i])
            host->flags[i] = geo_apply_grid_shift(&host->system, &host->output[i]);
    pb_gpu_upload(gpu, (geo_point *)job->input, host->output,
                  (size_t)host->count * sizeof *host->output);
    pb_gpu_upload(gpu, job->flags, host->flags, (size_t)host->count);
}

bool geo_transform_all(geo_problem *problem, pb_gpu *gpu, pb_error *error) {
    geo_job job = geo_upload_job(problem, gpu);
    run_stage(gpu, "staged_unproject", &job);
    if (job.system.subgrid_count)
        apply_grid_shift_on_host(&problem->job, gpu, &job);
    else
        run_stage(gpu, "staged_helmert", &job);
    run_stage(gpu, "staged_project", &job);
    geo_download_points(&problem->job, gpu, job.input, job.flags);
    return pb_gpu_check(gpu, error);
}
