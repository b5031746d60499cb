#include "workloads/calibration/host/cloud.h"

#include "harness/base/select.h"
#include "harness/base/target_clones.h"

#include <stdlib.h>

enum {
    DIGIT_COUNT = 3,
    RADIX = 1 << CAL_GRID_BITS,
    TASK_ROWS = 1 << 14, /* rows in one OpenMP task */
    KEY_BATCH_ROWS = 256,
    KEYS_PER_CACHE_LINE = 8
};

constexpr double MIN_SPAN = 64.0; /* m: the minimum side of the grid */

cal_grid cal_choose_grid(const cal_view *view) {
    cal_vec points[CAL_SUBSAMPLE_SIZE] = {{0}};
    if (view->rows)
        cal_view_subsample_points(view, points);
    size_t count = cal_remove_duplicate_points(points, CAL_SUBSAMPLE_SIZE);
    cal_view subsample = cal_view_from_points(points, count);
    double centre[3];
    double span = MIN_SPAN;
    /* The span comes from quantiles, so that outliers cannot enlarge the grid. */
    for (int axis = 0; axis < 3; axis++) {
        double values[CAL_SUBSAMPLE_SIZE];
        for (size_t i = 0; i < count; i++)
            values[i] = cal_view_get_element(&subsample, i, axis);
        double low = pb_select_rank(values, count, count / 4);
        double high = pb_select_rank(values, count, count - 1 - count / 4);
        centre[axis] = (low + high) / 2;
        double extent = pb_select_rank(values, count, count - 1 - count / 32) -
                        pb_select_rank(values, count, count / 32);
        span = fmax(span, fmin(4 * extent, 64 * (high - low)));
    }
    uint64_t row_mask = ((uint64_t)1 << CAL_ROW_BITS) - 1;
    while (row_mask + 1 < view->rows)
        row_mask = row_mask << 1 | 1;
    return (cal_grid){.origin = cal_vector(centre[0], centre[1], centre[2]),
                      .cells_per_metre = RADIX / span,
                      .row_mask = row_mask};
}

static size_t get_digit(uint64_t key, int digit) {
    return key >> (CAL_ROW_BITS + digit * CAL_GRID_BITS) & (RADIX - 1);
}

/* Returns `keys` or `scratch`, whichever holds the sorted keys at the end. The keys start in row
 * order and the sort is stable, so their row bits need no pass. */
static uint64_t *radix_sort_keys(uint64_t *keys, uint64_t *scratch, size_t count) {
    uint32_t offsets[DIGIT_COUNT][RADIX] = {{0}};
    for (size_t i = 0; i < count; i++)
        for (int digit = 0; digit < DIGIT_COUNT; digit++)
            offsets[digit][get_digit(keys[i], digit)]++;
    for (int digit = 0; digit < DIGIT_COUNT; digit++) {
        for (uint32_t value = 0, total = 0; value < RADIX; value++) {
            total += offsets[digit][value];
            offsets[digit][value] = total - offsets[digit][value];
        }
        for (size_t i = 0; i < count; i++) {
            uint32_t index = offsets[digit][get_digit(keys[i], digit)]++;
            scratch[index] = keys[i];
            /* The hardware prefetcher tracks far fewer streams than there are buckets. */
            __builtin_prefetch(
                &scratch[index + KEYS_PER_CACHE_LINE < count ? index + KEYS_PER_CACHE_LINE : 0], 1);
        }
        uint64_t *sorted = scratch;
        scratch = keys;
        keys = sorted;
    }
    return keys;
}

/* Computes the keys of `count` <= KEY_BATCH_ROWS rows. Returns false if a point is out of range. */
PB_TARGET_CLONES static bool make_keys(cal_grid grid, const cal_view *view, size_t first,
                                       int32_t count, uint64_t *restrict keys) {
    cal_vec points[KEY_BATCH_ROWS];
    cal_view_copy_points(view, first, (size_t)count, points);
    for (int32_t i = 0; i < count; i++)
        if (!cal_is_in_range(points[i]))
            return false;
    for (int32_t i = 0; i < count; i++)
        keys[i] = cal_compute_morton_key(&grid, points[i], (int32_t)first + i);
    return true;
}

/* Fills cloud->points in Morton order. Returns the sorted keys, which are stored in cloud->coarse
 * until the coarse points overwrite them, or NULL on failure. */
static const uint64_t *sort_points(cal_cloud *cloud, cal_view view) {
    size_t count = view.rows;
    cal_grid grid = cal_choose_grid(&view);
    cal_point *points = pb_reserve_buffer(&cloud->points, count, sizeof *points);
    uint64_t *keys = pb_reserve_buffer(&cloud->coarse, count, sizeof(cal_coarse_point));
    if (!points || !keys)
        return nullptr;
    bool in_range = true;
#pragma omp taskloop grainsize(TASK_ROWS / KEY_BATCH_ROWS) reduction(&& : in_range)
    for (size_t first = 0; first < count; first += KEY_BATCH_ROWS) {
        int32_t rows = count - first < KEY_BATCH_ROWS ? (int32_t)(count - first) : KEY_BATCH_ROWS;
        in_range = in_range && make_keys(grid, &view, first, rows, keys + first);
    }
    if (!in_range)
        return nullptr;
    keys = radix_sort_keys(keys, keys + count, count);
#pragma omp taskloop grainsize(TASK_ROWS)
    for (size_t index = 0; index < count; index++) {
        size_t row = keys[index] & grid.row_mask;
        points[index] = (cal_point){cal_view_get_point(&view, row), (int32_t)row};
    }
    cloud->index = (cal_index){.origin = grid.origin, .points = points, .count = (int32_t)count};
    return keys;
}

/* Returns how many of the sorted `keys` have a zero in the highest bit in which they differ. */
static int32_t count_left_keys(const uint64_t *keys, int32_t count) {
    uint64_t bit = cal_get_highest_bit(keys[0] ^ keys[count - 1]);
    int32_t last_zero = 0;
    for (int32_t length = count; length > 1; length -= length / 2)
        last_zero += keys[last_zero + length / 2] & bit ? 0 : length / 2;
    return last_zero + 1;
}

/* Splits the leaf `node` recursively into leaves of at most `leaf_size` points. `node_count` is the
 * number of nodes in use; returns its new value. */
static int32_t subdivide_node(cal_node *nodes, cal_node *node, int32_t node_count,
                              const uint64_t *keys, int32_t leaf_size) {
    if (node->count <= leaf_size)
        return node_count;
    int32_t left = count_left_keys(keys + node->first, node->count);
    cal_node *children = &nodes[node_count];
    children[0] = (cal_node){.first = node->first, .count = left};
    children[1] = (cal_node){.first = node->first + left, .count = node->count - left};
    *node = (cal_node){.first = node_count};
    node_count = subdivide_node(nodes, children, node_count + 2, keys, leaf_size);
    return subdivide_node(nodes, &children[1], node_count, keys, leaf_size);
}

bool cal_cloud_sort(cal_cloud *cloud, const cal_view *view) {
    return sort_points(cloud, *view) != nullptr;
}

bool cal_cloud_build_index(cal_cloud *cloud, const cal_view *view, int32_t leaf_size) {
    const uint64_t *keys = sort_points(cloud, *view);
    cal_node *nodes = pb_reserve_buffer(&cloud->nodes, 2 * view->rows, sizeof *nodes);
    if (!keys || !nodes)
        return false;
    cal_index *index = &cloud->index;
    index->nodes = nodes;
    nodes[0] = (cal_node){.count = index->count};
    cloud->node_count = subdivide_node(nodes, nodes, 1, keys, leaf_size);

    index->coarse = cloud->coarse.data;
#pragma omp taskloop grainsize(TASK_ROWS)
    for (size_t i = 0; i < (size_t)index->count; i++)
        index->coarse[i] = cal_make_coarse_point(index->origin, index->points[i].position);
#pragma omp taskloop grainsize(TASK_ROWS / CAL_LEAF_SIZE)
    for (size_t i = 0; i < (size_t)cloud->node_count; i++)
        if (nodes[i].count)
            nodes[i] = cal_make_leaf(index, nodes[i].first, nodes[i].count);
    /* Children follow their parent, so reverse order computes the boxes from the bottom up. */
    for (int32_t i = cloud->node_count - 1; i >= 0; i--) {
        int32_t first = nodes[i].first;
        if (!nodes[i].count)
            nodes[i] = cal_make_branch(nodes[first], nodes[first + 1], first);
    }
    return true;
}

void cal_cloud_free(cal_cloud *cloud) {
    free(cloud->points.data);
    free(cloud->coarse.data);
    free(cloud->nodes.data);
}
