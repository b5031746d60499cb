#include "workloads/calibration/simulator/rig.h"

#include "harness/base/text.h"
#include "workloads/calibration/rigid.h"

#include <stdlib.h>

constexpr double SAMPLE_SPACING = 15.0; /* m */

static const cal_lidar noisy_32_beams = {.beams = 32,
                                         .columns = 1900,
                                         .top_degrees = 2,
                                         .bottom_degrees = -24.8,
                                         .range_noise = 0.03,
                                         .max_range_bias = 0.03};
static const cal_lidar noisy_16_beams = {.beams = 16,
                                         .columns = 1900,
                                         .top_degrees = 1.57,
                                         .bottom_degrees = -24.37,
                                         .range_noise = 0.03,
                                         .max_range_bias = 0.03};

/* Draws a point uniformly within centre +- half_size. */
static cal_vec draw_around(cal_random *random, cal_vec centre, cal_vec half_size) {
    return cal_draw_point(random, cal_subtract(centre, half_size), cal_add(centre, half_size));
}

static cal_rigid draw_pose(cal_random *random, cal_vec degrees, cal_vec max_degrees_offset,
                           cal_vec position, cal_vec max_position_offset) {
    cal_vec angles = cal_scale(draw_around(random, degrees, max_degrees_offset), CAL_DEGREE);
    return cal_rigid_from_euler(angles, draw_around(random, position, max_position_offset));
}

static cal_rig_scan simulate_scan(cal_lidar lidar, int column_stride, cal_world world,
                                  const cal_rigid *pose, cal_random *random) {
    lidar.columns /= column_stride;
    cal_rig_scan scan = {.pose = *pose,
                         .rows = pb_allocate_zeroed((size_t)lidar.beams * (size_t)lidar.columns,
                                                    sizeof(cal_kitti_row))};
    scan.count = cal_simulate_sweep(&lidar, world, pose, random, scan.rows);
    return scan;
}

cal_rig cal_rig_simulate(cal_world world, cal_sensor_setup sensor_setup, uint64_t seed,
                         int column_stride) {
    cal_random random = cal_create_generator(seed);
    double side = cal_draw_bits(&random) % 2 ? 1 : -1;
    double start = cal_draw_uniform(&random, 0, 10000);
    /* In the degenerate worlds the attitude is constant, because a varying attitude would constrain
     * axes that the scene does not. */
    bool on_road = world == CAL_STREET || world == CAL_LANE;
    cal_vec max_attitude_degrees = on_road ? cal_vector(0.5, 0.5, 3) : cal_vector(0, 0, 0);
    cal_rigid reference_mount =
        draw_pose(&random, cal_vector(0, 0, 0), cal_vector(1, 1, on_road ? 2 : 180),
                  cal_vector(0, 0, 1.8), cal_vector(0.1, 0.1, 0.1));
    cal_rigid target_mount = draw_pose(&random, cal_vector(0, 25, 90 * side), cal_vector(5, 10, 10),
                                       cal_vector(0.3, 0.8 * side, 1.4), cal_vector(0.5, 0.1, 0.2));
    bool is_ringed = sensor_setup == CAL_RINGED;
    if (is_ringed) {
        cal_rigid yaw = cal_rigid_from_step((double[6]){[2] = side});
        target_mount = cal_compose_rigid(&reference_mount, &yaw);
    }
    cal_rigid vehicle_to_reference = cal_invert_rigid(&reference_mount);
    cal_rig rig = {.truth = cal_compose_rigid(&vehicle_to_reference, &target_mount)};
    for (int i = 0; i < CAL_RIG_SAMPLES; i++)
        for (int k = 0; k < CAL_RIG_REFERENCES; k++) {
            cal_vec position = {start + i * SAMPLE_SPACING + k * (is_ringed ? 0.5 : 5.0), 0, 0};
            cal_rigid vehicle = draw_pose(&random, cal_vector(0, 0, 0), max_attitude_degrees,
                                          position, cal_vector(0.3, 0.2, 0));
            cal_rigid reference = cal_compose_rigid(&vehicle, &reference_mount);
            rig.references[i][k] = simulate_scan(is_ringed ? noisy_32_beams : cal_64_beams,
                                                 column_stride, world, &reference, &random);
            if (k != CAL_RIG_REFERENCES / 2)
                continue;
            cal_rigid target = cal_compose_rigid(&vehicle, &target_mount);
            rig.targets[i] = simulate_scan(is_ringed ? noisy_16_beams : cal_16_beams, column_stride,
                                           world, &target, &random);
            rig.targets[i].pose = reference;
        }
    return rig;
}

void cal_rig_free(cal_rig *rig) {
    for (int i = 0; i < CAL_RIG_SAMPLES; i++) {
        free(rig->targets[i].rows);
        for (int k = 0; k < CAL_RIG_REFERENCES; k++)
            free(rig->references[i][k].rows);
    }
}

static cal_vec draw_direction(cal_random *random, double length) {
    double z = cal_draw_uniform(random, -1, 1);
    double azimuth = cal_draw_uniform(random, 0, 2 * M_PI);
    return cal_scale(cal_vector(sqrt(1 - z * z) * cos(azimuth), sqrt(1 - z * z) * sin(azimuth), z),
                     length);
}

cal_rigid cal_rig_draw_guess(const cal_rig *rig, double degrees, double metres,
                             cal_random *random) {
    cal_vec rotation = draw_direction(random, degrees * CAL_DEGREE);
    cal_rigid error = cal_rigid_from_rotation_vector(rotation, draw_direction(random, metres));
    return cal_compose_rigid(&rig->truth, &error);
}
