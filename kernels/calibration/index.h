/* The spatial index that every variant searches, whether the host or the device built it.
 *
 * Points are sorted by Morton key. A *point index* is a position in that order, and a *row* is a
 * position in the caller's cloud. A node splits at the highest key bit in which its points differ,
 * down to leaves of at most CAL_LEAF_SIZE points.
 *
 * The bounding boxes and a *coarse* copy of the points are single precision, relative to an origin
 * inside the cloud. They are used only to exclude points, with three conservative bounds:
 * cal_compute_slack, cal_compute_reach and cal_compute_clearance. */
#ifndef CAL_INDEX_H
#define CAL_INDEX_H

#include "kernels/calibration/normal.h"

enum {
    CAL_LEAF_SIZE = 16, /* a power of two, and at most a warp */
    /* For packet searches on the host, where a branch costs more than testing a point. */
    CAL_WIDE_LEAF_SIZE = 32,
    CAL_GRID_BITS = 13,                        /* per axis */
    CAL_ROW_BITS = 64 - 3 * CAL_GRID_BITS,     /* minimum; a larger cloud takes grid bits */
    CAL_MAX_TREE_DEPTH = 66,                   /* each level consumes a key bit */
    CAL_POINT_LIMIT = 500000000,               /* per cloud: 2 * index must fit in 32 bits */
    CAL_MAX_NEAREST = CAL_NEIGHBOUR_COUNT + 1, /* neighbours that one search can return */
    CAL_NO_POINT = -1
};

typedef struct PB_ALIGNED {
    cal_vec position;
    int32_t row; /* in the caller's cloud */
} cal_point;

typedef struct PB_ALIGNED {
    float x, y, z;
} cal_coarse_point;

/* A tree node, with the bounding box [low, high] of its coarse points. */
typedef struct PB_ALIGNED {
    float low[3];
    int32_t first; /* leaf: first point index; branch: first of two adjacent children */
    float high[3];
    int32_t count; /* leaf: number of points; branch: 0 */
} cal_node;

/* The Morton grid. Points outside it fall in its border cells. */
typedef struct {
    cal_vec origin; /* the centre of the grid */
    double cells_per_metre;
    uint64_t row_mask; /* the key bits that hold the row */
} cal_grid;

typedef struct {
    cal_vec origin;           /* of the coarse coordinates */
    cal_point *points;        /* [count], in Morton order */
    cal_coarse_point *coarse; /* [count], in Morton order */
    cal_node *nodes;          /* at most [2 * count]; nodes[0] is the root */
    int32_t count;
} cal_index;

/* Returns the cell number of `offset` (m) on one axis, with two zero bits between adjacent bits. */
PB_FN uint64_t cal_interleave_cell_bits(double offset, double cells_per_metre) {
    const float cells = 1 << CAL_GRID_BITS;
    float cell = cal_minf(cal_maxf((float)(offset * cells_per_metre) + cells / 2, 0), cells - 1);
    uint64_t bits = (uint64_t)(int32_t)cell;
    bits = (bits | bits << 16) & 0x0000ff0000ffU;
    bits = (bits | bits << 8) & 0x00f00f00f00fU;
    bits = (bits | bits << 4) & 0x0c30c30c30c3U;
    return (bits | bits << 2) & 0x249249249249U;
}

/* The low bits hold `row`, which makes keys unique and orders the points within a cell. */
PB_FN uint64_t cal_compute_morton_key(const cal_grid *grid, cal_vec point, int32_t row) {
    cal_vec offset = cal_subtract(point, grid->origin);
    uint64_t code = cal_interleave_cell_bits(offset.x, grid->cells_per_metre) << 2 |
                    cal_interleave_cell_bits(offset.y, grid->cells_per_metre) << 1 |
                    cal_interleave_cell_bits(offset.z, grid->cells_per_metre);
    return (code << CAL_ROW_BITS & ~grid->row_mask) | (uint64_t)row;
}

PB_FN cal_coarse_point cal_make_coarse_point(cal_vec origin, cal_vec point) {
    cal_vec offset = cal_subtract(point, origin);
    cal_coarse_point coarse = {(float)offset.x, (float)offset.y, (float)offset.z};
    return coarse;
}

/* Returns the squared distance, in m^2. */
PB_FN float cal_compute_coarse_distance(cal_coarse_point a, cal_coarse_point b) {
    return (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y) + (a.z - b.z) * (a.z - b.z);
}

/* Rounding to single precision moves a point by at most 2^-24 of its offset from the origin, and
 * the arithmetic adds a few times 2^-24 of the distance. So a coarse distance d from a query q is
 * within CAL_ROUNDING * d + cal_compute_slack(q) of the exact one, with a safety factor of 2. */
#define CAL_ROUNDING 0x1p-20F

/* Returns the absolute part of that error bound, in m. */
PB_FN float cal_compute_slack(cal_coarse_point query) {
    return (fabsf(query.x) + fabsf(query.y) + fabsf(query.z)) * 0x1p-22F + 0x1p-30F;
}

/* Returns a search radius, the *reach*, in m^2: every point within the exact `distance` of the
 * query has a smaller squared coarse distance. */
PB_FN float cal_compute_reach(float distance, float slack) {
    float padded = distance * (1 + CAL_ROUNDING) + slack;
    return padded * padded;
}

/* Returns a lower bound, the *clearance*, in m: every point at a coarse distance of at least
 * `distance` has a larger exact distance. */
PB_FN float cal_compute_clearance(float distance, float slack) {
    return distance * (1 - CAL_ROUNDING) - slack;
}

/* Returns true if CAL_MAX_NEAREST copies of the point precede it, so that no search can return it.
 * Excluding these from the boxes avoids a scan that is quadratic in the number of copies. */
PB_FN bool cal_is_excess_duplicate(const cal_point *points, int32_t point_index) {
    if (point_index < CAL_MAX_NEAREST)
        return false;
    cal_vec point = points[point_index].position;
    PB_ROLLED
    for (int32_t back = 1; back <= CAL_MAX_NEAREST; back++)
        if (!cal_points_equal(point, points[point_index - back].position))
            return false;
    return true;
}

PB_FN void cal_extend_box(cal_node *node, int axis, float low, float high) {
    node->low[axis] = cal_minf(node->low[axis], low);
    node->high[axis] = cal_maxf(node->high[axis], high);
}

/* Returns the leaf of `count` points from index `first`. If all are excess duplicates its box is
 * empty, and infinitely far from any query. */
PB_FN cal_node cal_make_leaf(const cal_index *index, int32_t first, int32_t count) {
    cal_node leaf = {
        {INFINITY, INFINITY, INFINITY}, first, {-INFINITY, -INFINITY, -INFINITY}, count};
    /* An excess duplicate equals its predecessor, so only leading ones can change the box. */
    int32_t point_index = first;
    while (point_index < first + count && cal_is_excess_duplicate(index->points, point_index))
        point_index++;
    PB_ROLLED
    for (; point_index < first + count; point_index++) {
        cal_coarse_point p = index->coarse[point_index];
        cal_extend_box(&leaf, 0, p.x, p.x);
        cal_extend_box(&leaf, 1, p.y, p.y);
        cal_extend_box(&leaf, 2, p.z, p.z);
    }
    return leaf;
}

/* Returns the parent of `one` and `other`, which are stored at `first_child` and the next index. */
PB_FN cal_node cal_make_branch(cal_node one, cal_node other, int32_t first_child) {
    PB_UNROLLED
    for (int axis = 0; axis < 3; axis++)
        cal_extend_box(&one, axis, other.low[axis], other.high[axis]);
    one.first = first_child;
    one.count = 0;
    return one;
}

#endif
