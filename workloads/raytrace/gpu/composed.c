/* The `composed` variant: one block per tile of pixels, with the scene in constant memory. */
#include "kernels/raytrace/composed.h"
#include "workloads/raytrace/problem.h"

static const pb_kernel kernels[] = {{"raytrace/composed_render", "composed_render"}, {0}};
const pb_kernel *const ray_kernels = kernels;

bool ray_render(ray_problem *problem, pb_gpu *gpu, pb_error *error) {
    ray_scene scene = problem->scene;
    ray_image *image = &scene.image;
    size_t count = ray_get_pixel_count(image);
    image->pixels =
        pb_gpu_reserve(gpu, &problem->device_pixels, count * sizeof(ray_pixel), PB_MEMORY_RETAINED);
    pb_launch_config launch = {.rows = (int64_t)count,
                               .blocks = (unsigned)(image->width - 1) / RAY_TILE_WIDTH + 1,
                               .batch = (unsigned)(image->height - 1) / RAY_TILE_HEIGHT + 1,
                               .threads = RAY_TILE_WIDTH * RAY_TILE_HEIGHT};
    pb_gpu_launch(gpu, "composed_render", launch, &scene);
    pb_gpu_download(gpu, problem->scene.image.pixels, image->pixels, count * sizeof(ray_pixel));
    return pb_gpu_check(gpu, error);
}
