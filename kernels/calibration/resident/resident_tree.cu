/* Builds the tree of index.h bottom-up in one launch. The node that splits before point index s has
 * its children at 2s and 2s + 1. The first child to finish stores the outer bound of its range in
 * sibling_bounds[s] and exits. The second reads it, and continues with the parent. */
#include "kernels/calibration/resident/jobs.h"

PB_FN const uint64_t *get_sorted_keys(const cal_sort_state *cloud) {
    return cloud->keys[CAL_DIGIT_COUNT % 2];
}

/* Copies the points in key order, and initializes the per-point state. */
PB_KERNEL resident_gather(const __grid_constant__ cal_build_job job) {
    const cal_sort_state *cloud = &job.clouds[blockIdx.y];
    int32_t point_index = pb_get_thread_index();
    if (point_index >= cloud->count)
        return;
    int32_t row = (int32_t)(get_sorted_keys(cloud)[point_index] & cloud->grid.row_mask);
    cal_point point = {cloud->raw[row], row};
    cloud->points[point_index] = point;
    if (blockIdx.y == CAL_TARGET) {
        cal_match_cache empty_cache = {};
        job.sample.match_caches[point_index] = empty_cache;
    } else {
        job.sample.map.coarse[point_index] =
            cal_make_coarse_point(cloud->grid.origin, point.position);
        job.sibling_bounds[point_index] = CAL_NO_POINT;
    }
}

/* Returns the XOR of the keys at `low` and `high`, or all ones if either is out of range. */
PB_FN uint64_t get_differing_bits(const cal_sort_state *cloud, int32_t low, int32_t high) {
    const uint64_t *keys = get_sorted_keys(cloud);
    return low >= 0 && high < cloud->count ? keys[low] ^ keys[high] : UINT64_MAX;
}

/* Returns true if the node that splits before `point_index` is too large for a leaf. That is so if
 * some CAL_LEAF_SIZE + 1 consecutive keys span the split and differ in no higher bit. */
PB_FN bool starts_leaf(const cal_sort_state *cloud, int32_t point_index) {
    uint64_t bits =
        cal_get_highest_bit(get_differing_bits(cloud, point_index - 1, point_index)) * 2 - 1;
    bool exceeds_leaf_size = point_index == 0;
    PB_ROLLED
    for (int32_t low = max(point_index - CAL_LEAF_SIZE, 0);
         low < min(point_index, cloud->count - CAL_LEAF_SIZE); low++)
        exceeds_leaf_size |= get_differing_bits(cloud, low, low + CAL_LEAF_SIZE) <= bits;
    return exceeds_leaf_size;
}

/* The leaf that starts at `first` is the largest node that contains neither first - 1 nor first +
 * CAL_LEAF_SIZE. */
PB_FN int32_t find_leaf_end(const cal_sort_state *cloud, int32_t first) {
    if (cloud->count <= CAL_LEAF_SIZE)
        return cloud->count;
    uint64_t bit =
        cal_get_highest_bit(min(get_differing_bits(cloud, first - 1, first),
                                get_differing_bits(cloud, first, first + CAL_LEAF_SIZE)));
    int32_t end = first + 1;
    PB_ROLLED
    while (get_differing_bits(cloud, first, end) < bit)
        end++;
    return end;
}

/* Bypasses the L1 cache, which is not coherent with the writes of other blocks. */
PB_FN cal_node load_node_uncached(const cal_node *node) {
    int4 halves[2] = {__ldcg((const int4 *)node), __ldcg((const int4 *)node + 1)};
    cal_node copy;
    memcpy(&copy, halves, sizeof copy);
    return copy;
}

PB_KERNEL resident_tree(const __grid_constant__ cal_build_job job) {
    const cal_sort_state *cloud = &job.clouds[CAL_MAP];
    cal_node *nodes = job.sample.map.nodes;
    int32_t first = pb_get_thread_index();
    if (first >= cloud->count || !starts_leaf(cloud, first))
        return;
    int32_t end = find_leaf_end(cloud, first);
    cal_node node = cal_make_leaf(&job.sample.map, first, end - first);
    while (end - first < cloud->count) {
        bool left =
            get_differing_bits(cloud, end - 1, end) < get_differing_bits(cloud, first - 1, first);
        int32_t split = left ? end : first;
        nodes[2 * split + !left] = node;
        __threadfence();
        int32_t sibling_bound = atomicExch(&job.sibling_bounds[split], left ? first : end);
        if (sibling_bound == CAL_NO_POINT)
            return;
        __threadfence();
        node = cal_make_branch(node, load_node_uncached(&nodes[2 * split + left]), 2 * split);
        first = left ? first : sibling_bound;
        end = left ? sibling_bound : end;
    }
    nodes[0] = node;
}
