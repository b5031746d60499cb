/* Single-precision searches by packets. They propose candidates and give a lower bound on the
 * distance of every other point; confirm.h derives the exact result. All distances here are coarse
 * and squared. A lane without a query has a reach of 0. */
#ifndef CAL_FILTER_H
#define CAL_FILTER_H

#include "kernels/calibration/index.h"
#include "kernels/calibration/tags.h"

typedef struct {
    cal_floats x, y, z;
} cal_packet;

PB_FN cal_floats cal_compute_packet_distance(cal_packet packet, cal_floats x, cal_floats y,
                                             cal_floats z) {
    cal_floats dx = packet.x - x;
    return cal_add_square(packet.z - z, cal_add_square(packet.y - y, dx * dx));
}

PB_FN cal_floats cal_compute_point_distance(cal_packet packet, cal_coarse_point p) {
    return cal_compute_packet_distance(packet, cal_broadcast(p.x), cal_broadcast(p.y),
                                       cal_broadcast(p.z));
}

PB_FN cal_floats cal_clamp_to_box(cal_floats coordinate, const cal_node *box, int axis) {
    return cal_lanes_min(cal_lanes_max(coordinate, cal_broadcast(box->low[axis])),
                         cal_broadcast(box->high[axis]));
}

PB_FN cal_floats cal_compute_node_distance(cal_packet packet, const cal_node *node) {
#ifdef __CUDACC__
    const cal_node copy = *node; /* two wide loads */
    node = &copy;
#endif
    return cal_compute_packet_distance(packet, cal_clamp_to_box(packet.x, node, 0),
                                       cal_clamp_to_box(packet.y, node, 1),
                                       cal_clamp_to_box(packet.z, node, 2));
}

enum {
#ifdef __CUDACC__
    CAL_LEAF_SLOTS = CAL_LEAF_SIZE,
#else
    CAL_LEAF_SLOTS = CAL_WIDE_LEAF_SIZE,
#endif
    CAL_SLOT_COUNT = 4096, /* a *slot* is leaf number * CAL_LEAF_SLOTS + offset in the leaf */
    CAL_MAX_LEAVES = CAL_SLOT_COUNT / CAL_LEAF_SLOTS /* that one packet may scan */
};

/* The state of one packet's tree traversal. On the device it is in shared memory. */
typedef struct {
    int32_t pending[CAL_MAX_TREE_DEPTH];    /* stack of nodes to visit */
    int32_t leaves[CAL_MAX_LEAVES];         /* first point index of each scanned leaf */
    cal_coarse_point points[CAL_LEAF_SIZE]; /* the device's copy of the current leaf */
} cal_traversal;

/* Stores `value`, which must be the same in all lanes. */
PB_FN void cal_store_uniform(int32_t *entry, int32_t value) {
#ifdef __CUDACC__
    __syncwarp();
    if (threadIdx.x % PB_WARP_SIZE == 0)
        *entry = value;
    __syncwarp();
#else
    *entry = value;
#endif
}

/* m: a coordinate that is beyond every reach, and whose square is finite. */
#define CAL_FAR 1e18F

/* Records `leaf` at traversal->leaves[leaf_number], and returns its points. */
PB_FN const cal_coarse_point *cal_load_leaf(const cal_index *index, cal_node leaf, int leaf_number,
                                            cal_traversal *traversal) {
    cal_store_uniform(&traversal->leaves[leaf_number], leaf.first);
#ifdef __CUDACC__
    /* One coalesced load avoids a cache miss on every second point. */
    int32_t lane = (int32_t)threadIdx.x % PB_WARP_SIZE;
    if (lane < CAL_LEAF_SIZE)
        traversal->points[lane] =
            lane < leaf.count ? index->coarse[leaf.first + lane] : cal_coarse_point{CAL_FAR, 0, 0};
    __syncwarp();
    return traversal->points;
#else
    return index->coarse + leaf.first;
#endif
}

/* Returns point `i` of a loaded leaf, or a point at CAL_FAR if `i` is at least `count`. */
PB_FN const cal_coarse_point *cal_get_leaf_point(const cal_coarse_point *points,
                                                 [[maybe_unused]] int32_t count, int32_t i) {
#ifdef __CUDACC__
    return &points[i];
#else
    static const cal_coarse_point far = {CAL_FAR, 0, 0};
    const cal_coarse_point *const choices[] = {&far, &points[i < count ? i : 0]};
    return choices[i < count];
#endif
}

/* Sets `*node` to the next leaf within the reach of any lane, or returns false if none remains. The
 * order is depth first, starting with the child that is nearer for the majority of lanes. `*depth`
 * is the size of the stack traversal->pending. */
PB_FN bool cal_find_next_leaf(const cal_node *nodes, cal_packet packet, cal_floats reach,
                              cal_traversal *traversal, int *depth, cal_node *node) {
    while (*depth > 0) {
        *node = nodes[traversal->pending[--*depth]];
        uint32_t lane_mask = cal_lanes_less(cal_compute_node_distance(packet, node), reach);
        while (lane_mask && node->count == 0) {
            const cal_node pair[] = {nodes[node->first], nodes[node->first + 1]};
            cal_floats left = cal_compute_node_distance(packet, &pair[0]);
            cal_floats right = cal_compute_node_distance(packet, &pair[1]);
            uint32_t to_left = cal_lanes_less(left, reach);
            uint32_t to_right = cal_lanes_less(right, reach);
            lane_mask = to_left | to_right;
            int child = to_right != 0;
            if (to_left && to_right) {
                child = 2 * cal_count_lanes(cal_lanes_less(right, left) & lane_mask) >
                        cal_count_lanes(lane_mask);
                cal_store_uniform(&traversal->pending[(*depth)++], node->first + !child);
            }
            node->first = child ? pair[1].first : pair[0].first;
            node->count = child ? pair[1].count : pair[0].count;
        }
        if (lane_mask)
            return true;
    }
    return false;
}

/* A *tag* is a distance whose lowest bits are replaced by the point's slot. Minimum and maximum
 * operations then suffice to keep a lane's nearest points sorted in registers. */
PB_FN cal_floats cal_make_tag(cal_floats distance, int32_t slot) {
    return cal_mask_and_set(distance, -(int32_t)CAL_SLOT_COUNT, slot);
}

/* Returns the point index that one lane's tag refers to, or CAL_NO_POINT. */
PB_FN int32_t cal_get_tagged_point(int32_t tag_bits, const cal_traversal *traversal) {
    int32_t slot = tag_bits & (CAL_SLOT_COUNT - 1);
    return traversal->leaves[slot / CAL_LEAF_SLOTS] + slot % CAL_LEAF_SLOTS;
}

PB_FN cal_floats cal_tag_point(cal_packet packet, const cal_coarse_point *point, int32_t slot) {
    return cal_make_tag(cal_compute_point_distance(packet, *point), slot);
}

/* Inserts points[count] into a short list of tags, one at a time. `slot` is that of points[0]. */
PB_FN void cal_scan_singly(cal_packet packet, const cal_coarse_point *points, int32_t count,
                           int32_t slot, cal_floats *tags, int length) {
#ifdef __CUDACC__
#pragma unroll 4
#endif
    for (int32_t i = 0; i < count; i++)
        cal_insert_tag(tags, length, cal_tag_point(packet, &points[i], slot + i));
}

/* Merges points[count] into tags[CAL_LONG_LIST_LENGTH], a group at a time. The last group is padded
 * with a point beyond every reach. */
PB_FN void cal_scan_in_groups(cal_packet packet, const cal_coarse_point *points, int32_t count,
                              int32_t slot, cal_floats *tags) {
    PB_ROLLED
    for (int32_t first = 0; first < count; first += CAL_GROUP_SIZE) {
        cal_floats group[CAL_GROUP_SIZE];
        PB_UNROLLED
        for (int32_t i = 0; i < CAL_GROUP_SIZE; i++)
            group[i] = cal_tag_point(packet, cal_get_leaf_point(points, count, first + i),
                                     slot + first + i);
        cal_merge_tags(tags, group);
    }
}

/* Fills tags[length] with each lane's nearest points within `reach`; unused entries refer to
 * CAL_NO_POINT. Returns a lower bound on the distance of every point except the first length - 1.
 * The bound is 0 if the packet exceeds CAL_MAX_LEAVES. */
PB_FN cal_floats cal_propose_candidates(const cal_index *index, cal_packet packet, cal_floats reach,
                                        cal_traversal *traversal, cal_floats *tags, int length) {
    cal_floats bound = cal_make_tag(reach, 0);
    PB_UNROLLED
    for (int k = 0; k < length; k++)
        tags[k] = bound;
    cal_store_uniform(&traversal->leaves[0], CAL_NO_POINT);
    cal_store_uniform(&traversal->pending[0], 0);
    int depth = 1;
    cal_node leaf;
    for (int leaf_number = 1;
         cal_find_next_leaf(index->nodes, packet, bound, traversal, &depth, &leaf); leaf_number++) {
        if (leaf_number == CAL_MAX_LEAVES)
            return cal_broadcast(0);
        const cal_coarse_point *points = cal_load_leaf(index, leaf, leaf_number, traversal);
        if (length == CAL_LONG_LIST_LENGTH)
            cal_scan_in_groups(packet, points, leaf.count, leaf_number * CAL_LEAF_SLOTS, tags);
        else
            cal_scan_singly(packet, points, leaf.count, leaf_number * CAL_LEAF_SLOTS, tags, length);
        bound = cal_make_tag(tags[length - 1], 0);
    }
    return bound;
}

#endif
