#include "tests/unit/scenes.h"

#include "harness/base/text.h"
#include "workloads/calibration/rigid.h"

#include <stdlib.h>

const double identity[4][4] = {{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}, {0, 0, 0, 1}};

static cal_vec generate_wall_point(size_t wall, cal_random *random) {
    double u = cal_draw_uniform(random, -2, 2);
    double v = cal_draw_uniform(random, -2, 2);
    double offset = 0.005 * cal_draw_normal(random) - 2;
    return (cal_vec[]){{u, v, offset}, {offset, u, v}, {v, offset, u}}[wall % 3];
}

static cal_vec generate_corridor_point(size_t row, cal_random *random) {
    double along = cal_draw_uniform(random, -10, 10);
    double across = cal_draw_uniform(random, -2, 2);
    double offset = 0.02 * cal_draw_normal(random);
    return (cal_vec[]){{along, across, offset - 2},
                       {along, offset - 2, across},
                       {along, offset + 2, across}}[row % 3];
}

static cal_vec generate_point(cloud_shape kind, size_t row, cal_random *random) {
    cal_vec point = generate_wall_point(kind == FLOOR ? 0 : row, random);
    switch (kind) {
    case QUANTISED:
        return cal_scale(cal_vector(round(point.x * 20), round(point.y * 20), round(point.z * 20)),
                         0.05);
    case DUPLICATES:
        return row % 2 ? cal_vector((double)(row % 3) / 100, 0, -2) : point;
    case OUTLIERS:
        return row % 97 == 5 ? cal_scale(point, 3000) : point;
    case UTM_OFFSET:
        return cal_add(point, cal_vector(500000, 5400000, 100));
    case LINE:
        return cal_vector(point.x, 2 * point.x, 1);
    case FLOOR:
        return cal_vector(point.x, point.y, -2);
    case CORRIDOR:
        return generate_corridor_point(row, random);
    case SPARSE:
        return cal_scale(point, 15);
    default:
        return point;
    }
}

cal_vec *generate_cloud(cloud_shape kind, size_t count, cal_random *random) {
    cal_vec *points = pb_allocate_zeroed(count, sizeof *points);
    for (size_t row = 0; row < count; row++)
        points[row] = generate_point(kind, row, random);
    return points;
}

scene *generate_scene(cloud_shape kind, size_t sample_count, size_t target_rows, size_t map_rows,
                      uint64_t seed) {
    scene *fixture = pb_allocate_zeroed(1, sizeof *fixture);
    cal_random random = cal_create_generator(seed);
    for (size_t i = 0; i < sample_count; i++) {
        /* The first pose is the identity, which keeps a lattice's ties exact. */
        cal_rigid pose = cal_rigid_from_rotation_vector(
            cal_scale(cal_vector(0.1, -0.2, 0.3), (double)i), cal_vector((double)i, 0, 0));
        cal_rigid_to_matrix(&pose, fixture->poses[i]);
        fixture->targets[i] = generate_cloud(kind, target_rows, &random);
        fixture->maps[i] = generate_cloud(kind, map_rows, &random);
        for (size_t row = 0; row < map_rows; row++)
            fixture->maps[i][row] = cal_transform(&pose, fixture->maps[i][row]);
        fixture->samples[i] = (cal_sample){(int64_t)i, cal_view_from_matrix(fixture->poses[i]),
                                           cal_view_from_points(fixture->targets[i], target_rows),
                                           cal_view_from_points(fixture->maps[i], map_rows)};
    }
    cal_rigid initial =
        cal_rigid_from_rotation_vector(cal_vector(0.01, 0, -0.01), cal_vector(0.08, -0.07, 0.05));
    cal_rigid_to_matrix(&initial, fixture->initial);
    fixture->problem =
        (cal_problem){fixture->samples, sample_count, cal_view_from_matrix(fixture->initial),
                      .groups = 4, .clocks_agree = true};
    return fixture;
}

void free_scene(scene *fixture) {
    for (size_t i = 0; i < MAX_SCENE_SAMPLES; i++) {
        free(fixture->targets[i]);
        free(fixture->maps[i]);
    }
    free(fixture);
}
