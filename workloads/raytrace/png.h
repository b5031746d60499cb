/* A PNG writer that compresses strips of rows in parallel, which libpng cannot do. */
#ifndef RAY_PNG_H
#define RAY_PNG_H

#include "workloads/raytrace/problem.h"

/* Writes `image` to `path`. The bytes do not depend on the thread count. Fails on a write error or
 * if memory runs out. */
bool ray_save_png(const ray_image *image, const char *path, pb_error *error);

#endif
