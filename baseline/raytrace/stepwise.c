/* The `stepwise` baseline: one thread per pixel evaluates the surface at both ends of each step. */
#include "baseline/raytrace/jobs.h"
#include "workloads/raytrace/problem.h"

static const pb_kernel kernels[] = {{"raytrace/stepwise_render", "stepwise_render"}, {0}};
const pb_kernel *const ray_kernels = kernels;

bool ray_render(ray_problem *problem, pb_gpu *gpu, pb_error *error) {
    const ray_scene *scene = &problem->scene;
    size_t count = ray_get_pixel_count(&scene->image);
    ray_stepwise_job job = {.image = scene->image,
                            .surfaces =
                                pb_gpu_reserve_and_upload(gpu, &problem->device_surfaces,
                                                          scene->surfaces, sizeof scene->surfaces)};
    job.image.pixels =
        pb_gpu_reserve(gpu, &problem->device_pixels, count * sizeof(ray_pixel), PB_MEMORY_RETAINED);
    pb_gpu_launch(gpu, "stepwise_render",
                  (pb_launch_config){.rows = (int64_t)count, .threads = 256}, &job);
    pb_gpu_download(gpu, scene->image.pixels, job.image.pixels, count * sizeof(ray_pixel));
    return pb_gpu_check(gpu, error);
}
