/* A simulated vehicle with two different LiDARs and a known transform between them. The reference
 * is on the roof, and the target has 16 beams. */
#ifndef CAL_RIG_H
#define CAL_RIG_H

#include "workloads/calibration/simulator/lidar.h"

enum { CAL_RIG_SAMPLES = 6, CAL_RIG_REFERENCES = 3 };

typedef struct {
    cal_rigid pose; /* of the reference LiDAR, in the world */
    cal_kitti_row *rows;
    size_t count;
} cal_rig_scan;

typedef struct {
    cal_rigid truth; /* target LiDAR to reference LiDAR */
    cal_rig_scan targets[CAL_RIG_SAMPLES];
    cal_rig_scan references[CAL_RIG_SAMPLES]
                           [CAL_RIG_REFERENCES]; /* taken before, at and after each target's time */
} cal_rig;

typedef enum {
    /* The reference has 64 beams. The target points down at ground where their rings are dense. */
    CAL_DENSE,
    /* The reference has 32 noisier beams. The target shares its axis, and their rings interleave. A
     * map point's neighbours are then all on its own ring, as they often are on real rigs. */
    CAL_RINGED
} cal_sensor_setup;

/* Simulates a drive through `world`. `seed` determines the mounting and the route. Only one in
 * `column_stride` columns is cast. In a world without a street, the reference has a random yaw.
 * Free the result with cal_rig_free. */
cal_rig cal_rig_simulate(cal_world world, cal_sensor_setup sensor_setup, uint64_t seed,
                         int column_stride);
void cal_rig_free(cal_rig *rig);

/* Returns the true transform, perturbed by exactly `degrees` and `metres` in random directions. */
cal_rigid cal_rig_draw_guess(const cal_rig *rig, double degrees, double metres, cal_random *random);

#endif
