/* The parameter of the `stepwise` kernel. */
#ifndef RAY_STEPWISE_JOBS_H
#define RAY_STEPWISE_JOBS_H

#include "kernels/raytrace/scene.h"

typedef struct {
    ray_image image;
    const ray_surface *surfaces; /* [image.surface_count], in global memory */
} ray_stepwise_job;

#endif
