#include "kernels/raytrace/composed.h"

PB_KERNEL composed_render(const __grid_constant__ ray_scene scene) {
    ray_render_pixel(&scene.image, scene.surfaces,
                     (int32_t)(blockIdx.x * RAY_TILE_WIDTH + threadIdx.x % RAY_TILE_WIDTH),
                     (int32_t)(blockIdx.y * RAY_TILE_HEIGHT + threadIdx.x / RAY_TILE_WIDTH));
}
