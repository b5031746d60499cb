/* Builds the spatial index of kernels/calibration/index.h on the host. */
#ifndef CAL_CLOUD_H
#define CAL_CLOUD_H

#include "harness/base/buffer.h"
#include "kernels/calibration/index.h"
#include "workloads/calibration/view.h"

/* Zero-initialize it. Sorting or indexing again reuses its memory. */
typedef struct {
    cal_index index; /* points into the buffers below */
    int32_t node_count;
    pb_buffer points, coarse, nodes;
} cal_cloud;

/* Returns a Morton grid that covers the majority of the points of `view`. It accepts any
 * coordinates. The grid affects only the speed of a search, never its result. */
cal_grid cal_choose_grid(const cal_view *view);

/* The next two functions copy the points of `view`. They return false if memory runs out or a point
 * fails cal_is_in_range. Inside an OpenMP team, idle threads share the work. */

/* Sorts the points in Morton order. The index gets `points` and `count`, but no tree. */
bool cal_cloud_sort(cal_cloud *cloud, const cal_view *view);
/* Builds the whole index, with at most `leaf_size` points in a leaf. `view` must not be empty. */
bool cal_cloud_build_index(cal_cloud *cloud, const cal_view *view, int32_t leaf_size);
/* Frees the buffers of `cloud`, but not the struct. */
void cal_cloud_free(cal_cloud *cloud);

#endif
