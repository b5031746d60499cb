/* A simulated spinning LiDAR. A whole sweep is taken from one pose, without motion distortion. */
#ifndef CAL_LIDAR_H
#define CAL_LIDAR_H

#include "workloads/calibration/input/scan.h"
#include "workloads/calibration/simulator/scene.h"

typedef struct {
    int beams, columns;
    double top_degrees, bottom_degrees; /* elevation of the first and last beam */
    double range_noise;                 /* m: standard deviation */
    double max_range_bias;              /* m: the maximum of each laser's constant range bias */
} cal_lidar;

extern const cal_lidar cal_64_beams, cal_16_beams;

/* Casts one sweep of `lidar` through `world` from `pose`, and writes the hits to `rows`, in the
 * LiDAR's frame. `rows` must have a capacity of beams x columns. Returns the number of hits. */
size_t cal_simulate_sweep(const cal_lidar *lidar, cal_world world, const cal_rigid *pose,
                          cal_random *random, cal_kitti_row *rows);

#endif
