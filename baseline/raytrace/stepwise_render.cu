#include "baseline/raytrace/jobs.h"
#include "kernels/raytrace/trace.h"

PB_FN float evaluate_surface(const ray_surface *surface, ray_vector p) {
    float sum = 0;
    for (int32_t i = 0; i < surface->term_count; i++) {
        float product = surface->terms[i].coefficient;
        for (int axis = 0; axis < 3; axis++)
            for (int k = 0; k < surface->terms[i].powers[axis]; k++)
                product *= p.at[axis];
        sum += product;
    }
    return sum;
}

PB_FN float ray_find_first_crossing(const ray_surface *surface, const ray_chord *chord) {
    for (int step = 0; step < RAY_STEP_COUNT; step++) {
        float before = evaluate_surface(
            surface, ray_advance(chord->middle, chord->direction, ray_get_step_start(chord, step)));
        float after = evaluate_surface(surface, ray_advance(chord->middle, chord->direction,
                                                            ray_get_step_start(chord, step + 1)));
        if ((before < 0) != (after < 0))
            return ray_interpolate_root(chord, step, before, after);
    }
    return INFINITY;
}

PB_KERNEL stepwise_render(const __grid_constant__ ray_stepwise_job job) {
    ray_render_pixel(&job.image, job.surfaces, pb_get_thread_index() % job.image.width,
                     pb_get_thread_index() / job.image.width);
}
