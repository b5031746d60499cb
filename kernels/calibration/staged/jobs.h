/* Parameters of the normal cache's kernels, which `unfused` and `fused` share. */
#ifndef CAL_STAGED_JOBS_H
#define CAL_STAGED_JOBS_H

#include "kernels/calibration/staged/ambiguity.h"

/* The state of a map point's normal. */
enum { CAL_UNKNOWN, CAL_PLANAR, CAL_CURVED, CAL_AMBIGUOUS };

/* A sample on the device. */
typedef struct {
    cal_index map;
    cal_normal *normals;    /* [map points]; `matched` is set once an entry is filled */
    const cal_vec *targets; /* [target_count] */
    int32_t target_count;
} cal_staged_sample;

typedef struct {
    cal_staged_sample sample;
    int32_t *point_indices; /* [count]: the map points to process */
    uint8_t *states;        /* [count]: output of staged_normals */
    cal_normal *repaired;   /* [count]: input of staged_repair_normals */
    int32_t count;
} cal_normals_job;

/* One row of W J, in [H g] = (W J)^T [J r]. */
typedef struct {
    double at[CAL_AXIS_COUNT];
} cal_weighted_row;

PB_FN cal_weighted_row cal_apply_weight(cal_equation row, double weight) {
    cal_weighted_row weighted;
    PB_UNROLLED
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        weighted.at[i] = weight * row.at[i];
    return weighted;
}

#endif
