/* Exact nearest-neighbour search. Results are ordered by squared distance, then by map row. */
#ifndef CAL_SEARCH_H
#define CAL_SEARCH_H

#include "kernels/calibration/index.h"
#include "kernels/calibration/row.h"

/* The nearest points found so far, nearest first. */
typedef struct {
    int32_t requested_count, found_count;
    double max_squared_distance;               /* m^2: farther points are rejected */
    double squared_distances[CAL_MAX_NEAREST]; /* m^2 */
    int32_t point_indices[CAL_MAX_NEAREST];
} cal_nearest;

/* Prepares a search for `requested_count` points, which is at most CAL_MAX_NEAREST. */
PB_FN void cal_reset_nearest(cal_nearest *nearest, int32_t requested_count,
                             double max_squared_distance) {
    nearest->requested_count = requested_count;
    nearest->found_count = 0;
    nearest->max_squared_distance = max_squared_distance;
}

/* Returns true if the point comes before entry `rank` of `nearest`. */
PB_FN bool cal_precedes(const cal_index *index, double squared_distance, int32_t point_index,
                        const cal_nearest *nearest, int32_t rank) {
    if (squared_distance != nearest->squared_distances[rank])
        return squared_distance < nearest->squared_distances[rank];
    return index->points[point_index].row < index->points[nearest->point_indices[rank]].row;
}

/* Inserts the point into `nearest` if it is among the nearest so far. */
PB_FN void cal_update_nearest(const cal_index *index, cal_vec query, int32_t point_index,
                              cal_nearest *nearest) {
    double squared_distance = cal_squared_distance(query, index->points[point_index].position);
    if (squared_distance > nearest->max_squared_distance)
        return;
    if (nearest->found_count < nearest->requested_count)
        nearest->found_count++;
    else if (!cal_precedes(index, squared_distance, point_index, nearest,
                           nearest->requested_count - 1))
        return;
    int32_t rank = nearest->found_count - 1;
    PB_ROLLED
    for (; rank > 0 && cal_precedes(index, squared_distance, point_index, nearest, rank - 1);
         rank--) {
        nearest->squared_distances[rank] = nearest->squared_distances[rank - 1];
        nearest->point_indices[rank] = nearest->point_indices[rank - 1];
    }
    nearest->squared_distances[rank] = squared_distance;
    nearest->point_indices[rank] = point_index;
    if (nearest->found_count == nearest->requested_count)
        nearest->max_squared_distance = nearest->squared_distances[nearest->requested_count - 1];
}

/* Returns the squared distance from `coordinate` to the node's box along `axis`. */
PB_FN float cal_compute_axis_distance(const cal_node *node, int axis, float coordinate) {
    float gap = coordinate - cal_minf(cal_maxf(coordinate, node->low[axis]), node->high[axis]);
    return gap * gap;
}

/* Returns the squared distance from `query` to the node's box. */
PB_FN float cal_compute_box_distance(cal_node node, cal_coarse_point query) {
    return cal_compute_axis_distance(&node, 0, query.x) +
           cal_compute_axis_distance(&node, 1, query.y) +
           cal_compute_axis_distance(&node, 2, query.z);
}

/* Fills `nearest`, which must have been reset. The traversal is depth first, starting with the
 * nearer child. */
PB_FN void cal_search_nearest(const cal_index *index, cal_vec query, cal_nearest *nearest) {
    cal_coarse_point coarse = cal_make_coarse_point(index->origin, query);
    float slack = cal_compute_slack(coarse);
    float reach =
        cal_compute_reach(cal_approximate_sqrtf((float)nearest->max_squared_distance), slack);
    int32_t pending[CAL_MAX_TREE_DEPTH];
    float pending_distance[CAL_MAX_TREE_DEPTH];
    int depth = 0;
    for (int32_t node_index = 0;;) {
        int32_t first = index->nodes[node_index].first;
        int32_t count = index->nodes[node_index].count;
        if (count == 0) {
            float left = cal_compute_box_distance(index->nodes[first], coarse);
            float right = cal_compute_box_distance(index->nodes[first + 1], coarse);
            pending[depth] = first + (left <= right);
            pending_distance[depth] = cal_maxf(left, right);
            depth += pending_distance[depth] < reach;
            node_index = first + (right < left);
            if (cal_minf(left, right) < reach)
                continue;
        } else {
            PB_ROLLED
            for (int32_t point_index = first; point_index < first + count; point_index++)
                cal_update_nearest(index, query, point_index, nearest);
            reach = cal_compute_reach(cal_approximate_sqrtf((float)nearest->max_squared_distance),
                                      slack);
        }
        do {
            if (depth-- == 0)
                return;
        } while (pending_distance[depth] >= reach);
        node_index = pending[depth];
    }
}

/* Returns the point index of the nearest point to `query` within the gate, or CAL_NO_POINT. The
 * caller guarantees that a match, if there is one, is within `max_squared_distance`. */
PB_FN int32_t cal_find_match_within(const cal_index *index, cal_vec query,
                                    double max_squared_distance) {
    cal_nearest nearest;
    cal_reset_nearest(&nearest, 1, max_squared_distance);
    nearest.point_indices[0] = CAL_NO_POINT;
    cal_search_nearest(index, query, &nearest);
    return cal_is_within_gate(nearest.max_squared_distance) ? nearest.point_indices[0]
                                                            : CAL_NO_POINT;
}

PB_FN int32_t cal_find_match(const cal_index *index, cal_vec query) {
    return cal_find_match_within(index, query, CAL_GATE * CAL_GATE);
}

/* Copies the points at point_indices[CAL_NEIGHBOUR_COUNT] to `neighbourhood`; see
 * cal_get_neighbour. */
PB_FN void cal_gather_neighbourhood(const cal_index *index, const int32_t *point_indices,
                                    double *neighbourhood, ptrdiff_t stride) {
    PB_UNROLLED
    for (int k = 0; k < CAL_NEIGHBOUR_COUNT; k++)
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.ArraySubscript): a map has ten points */
        cal_set_neighbour(neighbourhood, stride, k, index->points[point_indices[k]].position);
}

PB_FN cal_plane cal_fit_neighbourhood_plane(const cal_index *index, const int32_t *point_indices) {
    double neighbourhood[CAL_NEIGHBOUR_COUNT * 3];
    cal_gather_neighbourhood(index, point_indices, neighbourhood, 1);
    return cal_solve_eigensystem(cal_compute_covariance(neighbourhood, 1));
}

PB_FN cal_normal cal_estimate_normal(const cal_index *index, int32_t point_index) {
    cal_nearest nearest;
    cal_reset_nearest(&nearest, CAL_NEIGHBOUR_COUNT, INFINITY);
    cal_search_nearest(index, index->points[point_index].position, &nearest);
    return cal_make_normal(cal_fit_neighbourhood_plane(index, nearest.point_indices));
}

#endif
