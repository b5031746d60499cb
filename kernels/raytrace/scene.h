/* Implicit surfaces in front of a pinhole camera. The camera is at the origin and looks along z,
 * with y up. */
#ifndef RAY_SCENE_H
#define RAY_SCENE_H

#include "kernels/portable.h"

enum { RAY_MAX_TERMS = 16, RAY_MAX_DEGREE = 6, RAY_MAX_SURFACES = 12, RAY_STEP_COUNT = 50 };

#define RAY_VIEW_HALF_HEIGHT 0.4F /* half the image height at distance 1 */

typedef struct {
    float at[3];
} ray_vector;

typedef struct {
    float coefficient;
    uint8_t powers[4]; /* exponents of x, y and z; the fourth is padding */
} ray_term;

/* The zero set of a polynomial within the unit ball of the surface's local frame. */
typedef struct {
    ray_vector axes[3]; /* unit vectors of the local frame, in camera coordinates */
    ray_vector camera;  /* the camera's position in the local frame */
    ray_vector colour;  /* RGB, 0 to 255 */
    float radius;       /* of the ball, in camera units */
    int32_t term_count;
    ray_term terms[RAY_MAX_TERMS];
} ray_surface;

typedef struct {
    uint8_t at[3]; /* RGB */
} ray_pixel;

typedef struct {
    ray_pixel *pixels; /* [height][width], top row first */
    int32_t width, height, surface_count;
} ray_image;

/* The `composed` kernel takes the whole scene as its parameter, which puts it in constant memory.
 */
typedef struct {
    ray_image image;
    ray_surface surfaces[RAY_MAX_SURFACES];
} ray_scene;

#endif
