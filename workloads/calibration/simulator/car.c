#include "workloads/calibration/simulator/car.h"

#include "harness/base/files.h"
#include "harness/base/text.h"
#include "workloads/calibration/rigid.h"
#include "workloads/calibration/simulator/lidar.h"

/* Increment the suffix whenever a change to the simulator alters a scan. */
#define CACHE_SUBDIRECTORY "simulated-drive-1"

constexpr double SENSOR_HEIGHT = 1.73; /* m */

char *cal_get_simulator_directory(pb_error *error) {
    PB_AUTO char *cache = pb_get_user_directory("XDG_CACHE_HOME", ".cache", error);
    return cache ? pb_heap_sprintf("%s/" CACHE_SUBDIRECTORY, cache) : nullptr;
}

bool cal_simulate_scan(long frame, const char *path, pb_error *error) {
    double x = fmin((double)frame, CAL_STOP_FRAME);
    cal_rigid pose = cal_rigid_from_rotation_vector(cal_vector(0, 0, 0.04 * cos(x / 25)),
                                                    cal_vector(x, sin(x / 25), SENSOR_HEIGHT));
    cal_random random = cal_create_generator((uint64_t)(frame + 1) << 32);
    const cal_lidar *lidar = &cal_64_beams;
    PB_AUTO cal_kitti_row *rows =
        pb_allocate_zeroed((size_t)lidar->beams * (size_t)lidar->columns, sizeof *rows);
    size_t row_count = cal_simulate_sweep(lidar, CAL_STREET, &pose, &random, rows);
    return pb_write_file_atomically(path, rows, row_count * sizeof *rows, error);
}
