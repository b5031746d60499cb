/* The data of the raytrace workload, and the interface that each variant implements. */
#ifndef RAY_PROBLEM_H
#define RAY_PROBLEM_H

#include "harness/runtime/worker/program.h"
#include "kernels/raytrace/scene.h"

typedef struct {
    ray_scene scene; /* the caller owns scene.image.pixels, which is host memory */
    pb_gpu_buffer device_pixels, device_surfaces; /* freed by pb_gpu_close */
} ray_problem;

static inline size_t ray_get_pixel_count(const ray_image *image) {
    return (size_t)image->width * (size_t)image->height;
}

/* Adds the built-in spheres, tori and sextic to an empty `scene`. `seed` sets their rotations. */
void ray_generate_scene(ray_scene *scene, long seed);
/* Adds the surfaces in the CSV file `path` to an empty `scene`. Fails if the file cannot be read,
 * or a row is invalid or exceeds a limit. */
bool ray_read_scene(ray_scene *scene, pb_session *session, const char *path, pb_error *error);

/* Each variant defines the following. The list of kernels is null for the CPU variant. */
extern const pb_kernel *const ray_kernels;
/* Fills problem->scene.image.pixels. Fails if a GPU operation fails. */
bool ray_render(ray_problem *problem, pb_gpu *gpu, pb_error *error);

#endif
