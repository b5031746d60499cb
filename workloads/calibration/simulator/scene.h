/* Procedural worlds along the x axis, with the ground at z = 0, and rays cast through them. */
#ifndef CAL_SCENE_H
#define CAL_SCENE_H

#include "kernels/calibration/geometry.h"
#include "workloads/calibration/input/noise.h"

constexpr double CAL_MAX_RAY_RANGE = 120.0; /* m */

enum { CAL_MAX_SOLIDS = 512 };

typedef enum {
    CAL_STREET,
    CAL_LANE,     /* a street with six in seven lots empty */
    CAL_PLANE,    /* only the ground */
    CAL_CORRIDOR, /* 4 m wide, with no ceiling */
    CAL_TUNNEL    /* a cylinder 6 m in diameter, with no floor */
} cal_world;
typedef enum { CAL_BOX, CAL_POLE, CAL_FOLIAGE } cal_shape;

/* A box, a vertical cylinder or a sphere of foliage, with the bounds centre +- half_size. */
typedef struct {
    cal_shape shape;
    cal_vec centre, half_size;
} cal_solid;

typedef struct {
    cal_solid solids[CAL_MAX_SOLIDS];
    int count;
    bool in_tunnel;
} cal_scene;

/* Draws a point uniformly in the box from `low` to `high`. */
cal_vec cal_draw_point(cal_random *random, cal_vec low, cal_vec high);
/* Fills `scene` with the solids of `world` that are within ray range of `x`. The solids at a
 * position do not depend on `x`. */
void cal_scene_generate(cal_world world, double x, cal_scene *scene);
/* Copies to `slice` the solids that a ray from `origin` can hit if its azimuth is `heading`, in
 * radians. */
void cal_scene_slice(const cal_scene *scene, cal_vec origin, double heading, cal_scene *slice);
/* Returns the distance from `origin` along the unit vector `direction` to the first surface, or
 * infinity if none is in range. `random` determines the depth of hits in foliage. */
double cal_scene_cast_ray(const cal_scene *scene, cal_vec origin, cal_vec direction,
                          cal_random *random);

#endif
