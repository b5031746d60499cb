/* Voxel-grid downsampling. A LiDAR's points are much closer along a ring than across rings, so a
 * point's ten nearest neighbours are often collinear. The neighbours of a voxel's mean span several
 * rings. */
#ifndef CAL_DOWNSAMPLE_H
#define CAL_DOWNSAMPLE_H

#include "workloads/calibration/view.h"

/* Initialize to zero. The owner frees `items`. */
typedef struct {
    cal_vec *items;
    size_t count;
} cal_points;

static inline cal_view cal_get_points_view(cal_points points) {
    return cal_view_from_points(points.items, points.count);
}

/* Returns a well-mixed hash of the voxel that contains `point`. `voxel_size` is the edge length. */
uint64_t cal_hash_voxel(cal_vec point, double voxel_size);

/* Applies `transform` to `cloud`, and replaces `output` with the mean of each voxel, in the order
 * of the voxels' first points. Transformed points over 1 km from the origin are dropped. Returns
 * false, with `output` empty, if memory runs out or a point fails cal_is_in_range. */
bool cal_downsample(const cal_view *cloud, const cal_rigid *transform, double voxel_size,
                    cal_points *output);

#endif
