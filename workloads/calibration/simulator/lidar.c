#include "workloads/calibration/simulator/lidar.h"

#include "workloads/calibration/rigid.h"

/* rad: rays whose headings differ by less share a slice of the scene */
constexpr double HEADING_TOLERANCE = 0.002;

const cal_lidar cal_64_beams = {
    .beams = 64, .columns = 1900, .top_degrees = 2, .bottom_degrees = -24.8, .range_noise = 0.01};
const cal_lidar cal_16_beams = {
    .beams = 16, .columns = 1800, .top_degrees = 15, .bottom_degrees = -15, .range_noise = 0.015};

/* KITTI has this resolution, so equal neighbour distances are as frequent as in its scans. */
static float round_to_millimetres(double coordinate) {
    return (float)(round(coordinate * 1000) / 1000);
}

size_t cal_simulate_sweep(const cal_lidar *lidar, cal_world world, const cal_rigid *pose,
                          cal_random *random, cal_kitti_row *rows) {
    cal_vec origin = cal_get_rigid_column(pose, 3);
    double phase = cal_draw_uniform(random, 0, 1);
    double spacing = (lidar->bottom_degrees - lidar->top_degrees) / (lidar->beams - 1);
    cal_scene scene, slice;
    cal_scene_generate(world, origin.x, &scene);
    cal_vec slice_direction = {0, 0, 0};
    size_t row_count = 0;
    for (int column = 0; column < lidar->columns; column++) {
        double azimuth = 2 * M_PI * (column + phase) / lidar->columns;
        for (int beam = 0; beam < lidar->beams; beam++) {
            double elevation = (lidar->top_degrees + spacing * beam) * CAL_DEGREE;
            cal_vec ray = cal_vector(cos(elevation) * cos(azimuth), cos(elevation) * sin(azimuth),
                                     sin(elevation));
            cal_vec direction = cal_rotate(pose, ray);
            if (fabs(cal_cross(slice_direction, direction).z) >=
                HEADING_TOLERANCE * cal_dot(slice_direction, direction)) {
                double heading = atan2(direction.y, direction.x);
                cal_scene_slice(&scene, origin, heading, &slice);
                slice_direction = cal_vector(cos(heading), sin(heading), 0);
            }
            double range = cal_scene_cast_ray(&slice, origin, direction, random);
            if (isinf(range))
                continue;
            range += lidar->max_range_bias * sin(beam * beam);
            cal_vec point = cal_scale(ray, range + lidar->range_noise * cal_draw_normal(random));
            rows[row_count++] =
                (cal_kitti_row){round_to_millimetres(point.x), round_to_millimetres(point.y),
                                round_to_millimetres(point.z), 0};
        }
    }
    return row_count;
}
