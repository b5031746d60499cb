/* Renders one pixel. The including file must define ray_find_first_crossing, which is what differs
 * between variants. */
#ifndef RAY_TRACE_H
#define RAY_TRACE_H

#include "kernels/raytrace/scene.h"

/* The part of a ray inside a surface's ball, in the local frame: middle + t direction, for t from
 * -half_length to half_length. */
typedef struct {
    ray_vector middle, direction;
    float half_length;
} ray_chord;

/* Divides `chord` into RAY_STEP_COUNT equal steps, and returns the t of the first sign change of
 * `surface`, or infinity if there is none. */
PB_FN float ray_find_first_crossing(const ray_surface *surface, const ray_chord *chord);

PB_FN float ray_dot(ray_vector a, ray_vector b) {
    return a.at[0] * b.at[0] + a.at[1] * b.at[1] + a.at[2] * b.at[2];
}

PB_FN ray_vector ray_advance(ray_vector start, ray_vector direction, float t) {
    ray_vector end = {{start.at[0] + t * direction.at[0], start.at[1] + t * direction.at[1],
                       start.at[2] + t * direction.at[2]}};
    return end;
}

/* Rotates the direction `v` from the camera frame to the local frame of `surface`. */
PB_FN ray_vector ray_rotate_to_local(const ray_surface *surface, ray_vector v) {
    ray_vector local = {
        {ray_dot(surface->axes[0], v), ray_dot(surface->axes[1], v), ray_dot(surface->axes[2], v)}};
    return local;
}

/* Returns the t at which step number `step` starts. */
PB_FN float ray_get_step_start(const ray_chord *chord, int step) {
    return chord->half_length * ((float)step * (2.0F / RAY_STEP_COUNT) - 1);
}

/* Returns the t of the root within `step`, by linear interpolation between the polynomial's values
 * `before` and `after` at its ends. */
PB_FN float ray_interpolate_root(const ray_chord *chord, int step, float before, float after) {
    return ray_get_step_start(chord, step) +
           chord->half_length * (2.0F / RAY_STEP_COUNT) * (before / (before - after));
}

/* Returns the gradient of the polynomial at the local point `p`, by the product rule. */
PB_FN ray_vector ray_compute_gradient(const ray_surface *surface, ray_vector p) {
    ray_vector gradient = {{0, 0, 0}};
    PB_ROLLED
    for (const ray_term *term = surface->terms; term < surface->terms + surface->term_count;
         term++) {
        float powers[3], derivatives[3];
        PB_UNROLLED
        for (int axis = 0; axis < 3; axis++) {
            float lower_power = 1;
            PB_ROLLED
            for (int k = 1; k < term->powers[axis]; k++)
                lower_power *= p.at[axis];
            powers[axis] = term->powers[axis] ? lower_power * p.at[axis] : 1;
            derivatives[axis] = term->coefficient * (float)term->powers[axis] * lower_power;
        }
        PB_UNROLLED
        for (int axis = 0; axis < 3; axis++)
            gradient.at[axis] +=
                derivatives[axis] * powers[(axis + 1) % 3] * powers[(axis + 2) % 3];
    }
    return gradient;
}

/* Two-sided diffuse shading of the local `point`. The light is behind, above and left of the
 * camera. */
PB_FN ray_pixel ray_shade_point(const ray_surface *surface, ray_vector point) {
    const ray_vector light = {{-0.36F, 0.48F, -0.8F}};
    ray_vector gradient = ray_compute_gradient(surface, point);
    float length = sqrtf(ray_dot(gradient, gradient));
    float diffuse =
        length > 0 ? fabsf(ray_dot(gradient, ray_rotate_to_local(surface, light))) / length : 0;
    ray_pixel pixel;
    PB_UNROLLED
    for (int k = 0; k < 3; k++)
        pixel.at[k] = (uint8_t)(surface->colour.at[k] * (0.15F + 0.85F * diffuse) + 0.5F);
    return pixel;
}

/* Writes the pixel at (`column`, `row`) of `image`. Does nothing if it is out of range. */
PB_FN void ray_render_pixel(const ray_image *image, const ray_surface *surfaces, int32_t column,
                            int32_t row) {
    if (column >= image->width || row >= image->height)
        return;
    float scale = RAY_VIEW_HALF_HEIGHT / (float)image->height;
    ray_vector ray = {{(float)(2 * column + 1 - image->width) * scale,
                       (float)(image->height - 2 * row - 1) * scale, 1}};
    const ray_vector zero = {{0, 0, 0}};
    ray = ray_advance(zero, ray, 1 / sqrtf(ray_dot(ray, ray)));
    float hit_distance = INFINITY;
    int32_t hit_surface = -1;
    ray_vector point = zero;
    PB_ROLLED
    for (int32_t i = 0; i < image->surface_count; i++) {
        const ray_surface *surface = &surfaces[i];
        ray_vector direction = ray_rotate_to_local(surface, ray);
        float middle_distance = -ray_dot(surface->camera, direction);
        ray_chord chord = {ray_advance(surface->camera, direction, middle_distance), direction, 0};
        float half_length_squared = 1 - ray_dot(chord.middle, chord.middle);
        if (half_length_squared <= 0 || middle_distance <= 0)
            continue;
        chord.half_length = sqrtf(half_length_squared);
        float t = ray_find_first_crossing(surface, &chord);
        if ((middle_distance + t) * surface->radius < hit_distance) {
            hit_distance = (middle_distance + t) * surface->radius;
            hit_surface = i;
            point = ray_advance(chord.middle, direction, t);
        }
    }
    const ray_pixel background = {{16, 20, 28}};
    image->pixels[(size_t)row * (size_t)image->width + (size_t)column] =
        hit_surface < 0 ? background : ray_shade_point(&surfaces[hit_surface], point);
}

#endif
