/* The `cpu` variant: the `composed` algorithm, with rows distributed over threads. */
#include "kernels/raytrace/composed.h"
#include "workloads/raytrace/problem.h"

const pb_kernel *const ray_kernels = nullptr;

bool ray_render(ray_problem *problem, [[maybe_unused]] pb_gpu *gpu,
                [[maybe_unused]] pb_error *error) {
    const ray_scene *scene = &problem->scene;
#pragma omp parallel for schedule(dynamic)
    for (int32_t row = 0; row < scene->image.height; row++)
        for (int32_t column = 0; column < scene->image.width; column++)
            ray_render_pixel(&scene->image, scene->surfaces, column, row);
    return true;
}
