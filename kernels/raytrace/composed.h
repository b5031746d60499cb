/* Along one ray, a surface is a polynomial in t alone. Computing its coefficients once reduces each
 * step to six multiply-adds. */
#ifndef RAY_COMPOSED_H
#define RAY_COMPOSED_H

#include "kernels/raytrace/trace.h"

typedef struct {
    float at[RAY_MAX_DEGREE + 1]; /* at[k] is the coefficient of t^k */
} ray_polynomial;

/* Substitutes the points of `chord` into the polynomial of `surface`. */
PB_FN ray_polynomial ray_compose_polynomial(const ray_surface *surface, const ray_chord *chord) {
    ray_polynomial sum = {{0}};
    PB_ROLLED
    for (const ray_term *term = surface->terms; term < surface->terms + surface->term_count;
         term++) {
        ray_polynomial product = {{term->coefficient}};
        PB_UNROLLED
        for (int axis = 0; axis < 3; axis++) {
            PB_ROLLED
            for (int factor = 0; factor < term->powers[axis]; factor++) {
                PB_UNROLLED
                for (int k = RAY_MAX_DEGREE; k > 0; k--)
                    product.at[k] = product.at[k] * chord->middle.at[axis] +
                                    product.at[k - 1] * chord->direction.at[axis];
                product.at[0] *= chord->middle.at[axis];
            }
        }
        PB_UNROLLED
        for (int k = 0; k <= RAY_MAX_DEGREE; k++)
            sum.at[k] += product.at[k];
    }
    return sum;
}

PB_FN float ray_evaluate_polynomial(const ray_polynomial *polynomial, float t) {
    float value = polynomial->at[RAY_MAX_DEGREE];
    PB_UNROLLED
    for (int k = RAY_MAX_DEGREE - 1; k >= 0; k--)
        value = value * t + polynomial->at[k];
    return value;
}

PB_FN float ray_find_first_crossing(const ray_surface *surface, const ray_chord *chord) {
    ray_polynomial polynomial = ray_compose_polynomial(surface, chord);
    float before = ray_evaluate_polynomial(&polynomial, ray_get_step_start(chord, 0));
    for (int step = 0; step < RAY_STEP_COUNT; step++) {
        float after = ray_evaluate_polynomial(&polynomial, ray_get_step_start(chord, step + 1));
        if ((before < 0) != (after < 0))
            return ray_interpolate_root(chord, step, before, after);
        before = after;
    }
    return INFINITY;
}

/* The pixels of one block. Warps that cover a nearly square area diverge least. */
enum { RAY_TILE_WIDTH = 8, RAY_TILE_HEIGHT = 16 };

#endif
