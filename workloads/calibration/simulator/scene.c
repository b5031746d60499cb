#include "workloads/calibration/simulator/scene.h"

#include <assert.h>

constexpr double LOT_LENGTH = 12.0;            /* m: a lot has one building on each side */
constexpr double TUNNEL_RADIUS = 3.0;          /* m */
constexpr double FOLIAGE_MEAN_FREE_PATH = 0.6; /* m */

/* Adds a solid whose bottom face is centred on `base`. */
static void add_solid(cal_scene *scene, cal_shape shape, cal_vec base, cal_vec half_size) {
    assert(scene->count < CAL_MAX_SOLIDS);
    base.z += half_size.z;
    scene->solids[scene->count++] =
        (cal_solid){.shape = shape, .centre = base, .half_size = half_size};
}

/* Each draw is a separate statement, because C does not specify the evaluation order of arguments.
 */
cal_vec cal_draw_point(cal_random *random, cal_vec low, cal_vec high) {
    double x = cal_draw_uniform(random, low.x, high.x);
    double y = cal_draw_uniform(random, low.y, high.y);
    return cal_vector(x, y, cal_draw_uniform(random, low.z, high.z));
}

static cal_vec draw_ground_position(cal_random *random, double x, double near, double far) {
    return cal_draw_point(random, cal_vector(x - 3.5, near, 0), cal_vector(x + 3.5, far, 0));
}

/* Adds at most eight solids. `side` is 1 or -1. */
static void fill_lot(cal_scene *scene, double x, double side, cal_random *random) {
    add_solid(scene, CAL_BOX, cal_vector(x, 8 * side, 0), cal_vector(LOT_LENGTH / 2, 2, 0.06));
    cal_vec house = cal_draw_point(random, cal_vector(3.5, 4, 2.5), cal_vector(5.8, 6, 7));
    add_solid(scene, CAL_BOX, cal_vector(x, side * (cal_draw_uniform(random, 10, 15) + house.y), 0),
              house);
    add_solid(scene, CAL_BOX, cal_vector(x, side * cal_draw_uniform(random, 34, 40), 0),
              cal_vector(6, 4, 6));
    add_solid(scene, CAL_POLE, draw_ground_position(random, x, 6.3 * side, 6.8 * side),
              cal_vector(0.1, 0.1, 3));
    if (cal_draw_uniform(random, 0, 1) < 0.7) {
        cal_vec car = draw_ground_position(random, x, 4.4 * side, 5 * side);
        add_solid(scene, CAL_BOX, cal_add(car, cal_vector(0, 0, 0.25)), cal_vector(2.2, 0.9, 0.35));
        add_solid(scene, CAL_BOX, cal_add(car, cal_vector(-0.3, 0, 0.95)),
                  cal_vector(1.2, 0.8, 0.27));
    }
    cal_vec tree = draw_ground_position(random, x, 7.5 * side, 9.5 * side);
    double crown_radius = cal_draw_uniform(random, 0.9, 2.2);
    if (cal_draw_uniform(random, 0, 1) < 0.5) {
        add_solid(scene, CAL_POLE, tree, cal_vector(0.2, 0.2, 1.2));
        tree.z = 1.6;
    }
    add_solid(scene, CAL_FOLIAGE, tree, cal_vector(crown_radius, crown_radius, crown_radius));
}

static void fill_street(double x, int lot_period, cal_scene *scene) {
    long last = lround((x + CAL_MAX_RAY_RANGE) / LOT_LENGTH);
    for (long lot = lround((x - CAL_MAX_RAY_RANGE) / LOT_LENGTH); lot <= last; lot++) {
        cal_random random = cal_create_generator((uint64_t)lot);
        for (int side = 1; side >= -1; side -= 2)
            if ((lot + side) % lot_period == 0)
                fill_lot(scene, (double)lot * LOT_LENGTH, side, &random);
    }
}

void cal_scene_generate(cal_world world, double x, cal_scene *scene) {
    scene->count = 0;
    scene->in_tunnel = world == CAL_TUNNEL;
    if (world == CAL_STREET || world == CAL_LANE)
        fill_street(x, world == CAL_LANE ? 7 : 1, scene);
    for (int side = -1; side <= 1 && world == CAL_CORRIDOR; side += 2)
        add_solid(scene, CAL_BOX, cal_vector(x, 3 * side, 0), cal_vector(CAL_MAX_RAY_RANGE, 1, 2));
}

void cal_scene_slice(const cal_scene *scene, cal_vec origin, double heading, cal_scene *slice) {
    cal_vec forward = cal_vector(cos(heading), sin(heading), 0);
    slice->count = 0;
    slice->in_tunnel = scene->in_tunnel;
    for (int i = 0; i < scene->count; i++) {
        const cal_solid *solid = &scene->solids[i];
        cal_vec offset = cal_subtract(solid->centre, origin);
        double radius = solid->half_size.x + solid->half_size.y;
        if (fabs(cal_cross(forward, offset).z) <= radius && cal_dot(forward, offset) >= -radius)
            slice->solids[slice->count++] = *solid;
    }
}

/* The range of distances along a ray that lie inside a solid. */
typedef struct {
    double enter, leave;
} ray_interval;

static ray_interval clip_to_slab(ray_interval interval, double start, double direction,
                                 double half_size) {
    double middle = -start / direction;
    double half_length = half_size / fabs(direction);
    if (direction == 0)
        return fabs(start) <= half_size ? interval : (ray_interval){INFINITY, 0};
    return (ray_interval){fmax(interval.enter, middle - half_length),
                          fmin(interval.leave, middle + half_length)};
}

static ray_interval clip_to_sphere(ray_interval interval, cal_vec start, cal_vec direction,
                                   double radius) {
    double length_squared = cal_dot(direction, direction);
    double nearest = -cal_dot(start, direction) / length_squared;
    cal_vec closest_point = cal_add(start, cal_scale(direction, nearest));
    double half_chord_squared =
        (radius * radius - cal_dot(closest_point, closest_point)) / length_squared;
    return half_chord_squared > 0 ? clip_to_slab(interval, -nearest, 1, sqrt(half_chord_squared))
                                  : (ray_interval){INFINITY, 0};
}

/* Returns the distance at which the ray hits `solid`, or infinity. */
static double intersect_solid(const cal_solid *solid, cal_vec origin, cal_vec direction,
                              cal_random *random) {
    cal_vec start = cal_subtract(origin, solid->centre);
    ray_interval interval =
        clip_to_slab((ray_interval){0, INFINITY}, start.z, direction.z, solid->half_size.z);
    if (solid->shape == CAL_BOX)
        interval = clip_to_slab(clip_to_slab(interval, start.x, direction.x, solid->half_size.x),
                                start.y, direction.y, solid->half_size.y);
    else if (solid->shape == CAL_POLE)
        interval = clip_to_sphere(interval, cal_vector(start.x, start.y, 0),
                                  cal_vector(direction.x, direction.y, 0), solid->half_size.x);
    else
        interval = clip_to_sphere(interval, start, direction, solid->half_size.x);
    if (solid->shape == CAL_FOLIAGE && interval.enter < interval.leave)
        interval.enter -= FOLIAGE_MEAN_FREE_PATH * log1p(-cal_draw_uniform(random, 0, 1));
    return interval.enter < interval.leave ? interval.enter : INFINITY;
}

double cal_scene_cast_ray(const cal_scene *scene, cal_vec origin, cal_vec direction,
                          cal_random *random) {
    double nearest = direction.z < 0 ? -origin.z / direction.z : INFINITY;
    if (scene->in_tunnel)
        nearest = clip_to_sphere((ray_interval){0, INFINITY},
                                 cal_vector(0, origin.y, origin.z - TUNNEL_RADIUS),
                                 cal_vector(0, direction.y, direction.z), TUNNEL_RADIUS)
                      .leave;
    for (int i = 0; i < scene->count; i++)
        nearest = fmin(nearest, intersect_solid(&scene->solids[i], origin, direction, random));
    return nearest <= CAL_MAX_RAY_RANGE ? nearest : INFINITY;
}
