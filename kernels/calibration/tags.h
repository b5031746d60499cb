/* Branch-free sorting networks that keep each lane's smallest tags in ascending order. filter.h
 * defines tags, which are never negative. */
#ifndef CAL_TAGS_H
#define CAL_TAGS_H

#include "kernels/calibration/lanes.h"

enum { CAL_LONG_LIST_LENGTH = 12, CAL_GROUP_SIZE = 4 };

/* Inserts `tag` into the sorted tags[length], and drops the largest. */
PB_FN void cal_insert_tag(cal_floats *tags, int length, cal_floats tag) {
    PB_UNROLLED
    for (int k = length - 1; k > 0; k--)
        tags[k] = cal_min_magnitude(tags[k], cal_max_magnitude(tags[k - 1], tag));
    tags[0] = cal_min_magnitude(tags[0], tag);
}

PB_FN void cal_order_tags(cal_floats *low, cal_floats *high) {
    cal_floats minimum = cal_min_magnitude(*low, *high);
    *high = cal_max_magnitude(*low, *high);
    *low = minimum;
}

PB_FN void cal_sort_group(cal_floats group[CAL_GROUP_SIZE]) {
    cal_order_tags(&group[0], &group[1]);
    cal_order_tags(&group[2], &group[3]);
    cal_order_tags(&group[0], &group[2]);
    cal_order_tags(&group[1], &group[3]);
    cal_order_tags(&group[1], &group[2]);
}

/* Merges `group` into the sorted `tags`, and drops the largest. This takes 54 operations, against
 * 92 for separate insertions. The minima of the last tags and the reversed sorted group are the
 * values to keep, and leave a bitonic sequence. A bitonic merge of 16 sorts it, as if the list
 * began with four zeros. */
PB_FN void cal_merge_tags(cal_floats tags[CAL_LONG_LIST_LENGTH], cal_floats group[CAL_GROUP_SIZE]) {
#ifdef __CUDACC__
    /* Skip a group that changes no lane. On the host, mispredictions would outweigh the saving. */
    if (!cal_lanes_less(
            cal_lanes_min(cal_lanes_min(group[0], group[1]), cal_lanes_min(group[2], group[3])),
            tags[CAL_LONG_LIST_LENGTH - 1]))
        return;
#endif
    cal_sort_group(group);
    PB_UNROLLED
    for (int i = 0; i < CAL_GROUP_SIZE; i++)
        tags[CAL_LONG_LIST_LENGTH - 1 - i] =
            cal_min_magnitude(tags[CAL_LONG_LIST_LENGTH - 1 - i], group[i]);
    PB_UNROLLED
    for (int level = 3; level >= 0; level--) {
        PB_UNROLLED
        for (int k = 0; k < CAL_LONG_LIST_LENGTH; k++)
            if (!((k + 16 - CAL_LONG_LIST_LENGTH) >> level & 1))
                cal_order_tags(&tags[k], &tags[k + (1 << level)]);
    }
}

#endif
