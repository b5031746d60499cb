/* Tests for results that rounding could change. The `unfused` and `fused` variants recompute those
 * queries and normals on the host. */
#ifndef CAL_AMBIGUITY_H
#define CAL_AMBIGUITY_H

#include "kernels/calibration/search.h"

#include <float.h>

/* The two nearest map points of a query, without a distance limit. */
typedef struct {
    double first, second; /* distances, m */
    int32_t point_index;  /* of the nearest point */
} cal_two_nearest;

PB_FN cal_two_nearest cal_find_two_nearest(const cal_index *index, cal_vec query) {
    cal_nearest nearest;
    cal_reset_nearest(&nearest, 2, INFINITY);
    cal_search_nearest(index, query, &nearest);
    cal_two_nearest two = {sqrt(nearest.squared_distances[0]), sqrt(nearest.squared_distances[1]),
                           nearest.point_indices[0]};
    return two;
}

/* `margin` is the largest rounding error of a distance, in m. */
PB_FN bool cal_query_is_ambiguous(cal_two_nearest two, double margin) {
    return two.second - two.first <= 2 * margin || fabs(two.first - CAL_GATE) <= margin;
}

/* Returns the match of a query that is not ambiguous, or CAL_NO_POINT. */
PB_FN int32_t cal_apply_gate(cal_two_nearest two) {
    return two.first < CAL_GATE ? two.point_index : CAL_NO_POINT;
}

/* `nearest` must be the result of a search for CAL_NEIGHBOUR_COUNT + 1 points. */
PB_FN bool cal_normal_is_ambiguous(const cal_nearest *nearest, cal_plane plane) {
    bool tied = false;
    if (nearest->found_count > CAL_NEIGHBOUR_COUNT) {
        double next = sqrt(nearest->squared_distances[CAL_NEIGHBOUR_COUNT]);
        tied = next - sqrt(nearest->squared_distances[CAL_NEIGHBOUR_COUNT - 1]) <=
               64 * DBL_EPSILON * (next > 1 ? next : 1);
    }
    return tied || plane.middle - plane.smallest <= 1e-4 * plane.largest ||
           fabs(plane.smallest - CAL_FLATNESS * plane.middle) <= 2e-8 * plane.largest;
}

#endif
