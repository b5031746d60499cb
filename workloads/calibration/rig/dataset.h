/* A rig's samples, downsampled and grouped by location. A location is a group of samples that share
 * errors, and counts as one independent observation. The report gives their count as `places`. */
#ifndef CAL_DATASET_H
#define CAL_DATASET_H

#include "workloads/calibration/rig/downsample.h"
#include "workloads/calibration/validate.h"

/* The downsampled clouds of one sample. */
typedef struct {
    size_t sample_index; /* in the problem */
    cal_points map;      /* in the reference LiDAR's frame */
    cal_points target;   /* in the target LiDAR's frame */
    double voxel_size;   /* m: of the map */
    int location;        /* locations are numbered in the order of their first scenes */
    double weight;       /* the weights of a location's scenes sum to 1 */
} cal_rig_scene;

typedef struct {
    const cal_problem *problem;       /* borrowed */
    const cal_transforms *transforms; /* borrowed */
    cal_rig_scene *scenes;
    size_t scene_count;
    int location_count;
} cal_dataset;

/* Makes a scene of each sample that keeps a target point and ten map points after downsampling, and
 * has a nonzero weight. The caller sets `problem` and `transforms`, and zeroes the other members.
 * Fails if a point is out of range, or if memory runs out. Close `dataset` even after a failure. */
bool cal_dataset_open(cal_dataset *dataset, int threads, pb_error *error);
void cal_dataset_close(cal_dataset *dataset);

/* Sets each scene's location and weight. Scenes share a location if they share a block, or if they
 * show the same surroundings from the same position. Of many such duplicates, all but a few get
 * weight 0. */
void cal_assign_locations(cal_dataset *dataset, int threads);

#endif
