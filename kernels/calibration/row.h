/* The contribution of one matched target point, a *row*, to the sums of a pass. */
#ifndef CAL_ROW_H
#define CAL_ROW_H

#include "kernels/calibration/geometry.h"
#include "kernels/fast_math.h"

#define CAL_GATE 0.5       /* m: a match must be nearer than this */
#define CAL_HUBER 0.05     /* m: larger residuals are weighted down */
#define CAL_SCORE_CAP 25.0 /* largest contribution of one row to chi-squared */
#define CAL_NO_RESIDUAL                                                                            \
    (-1.0) /* marks a row without a residual in an array of absolute residuals */

/* The layout of cal_sums. */
enum {
    CAL_AXIS_COUNT = 6, /* three of rotation, then three of translation */
    /* [H g] is a 6x7 matrix. Its entries on and right of the diagonal come first, row by row. */
    CAL_SYSTEM_SUMS = 27,
    CAL_SUM_SCORE = CAL_SYSTEM_SUMS, /* chi-squared of the rows with a residual */
    CAL_SUM_ROWS,                    /* rows with a residual */
    CAL_SUM_NEW_NORMALS,             /* map points that no earlier pass matched */
    CAL_SUM_COUNT
};

/* The bits of cal_pass.output_flags. */
enum {
    CAL_OUTPUT_SYSTEM = 1,   /* [H g] */
    CAL_OUTPUT_SCORE = 2,    /* chi-squared */
    CAL_OUTPUT_RESIDUALS = 4 /* stored for a median, replacing the sample's previous residuals */
};

/* A *pass* evaluates one sample with one estimate of the transform. */
typedef struct {
    cal_rigid estimate; /* X: target frame to reference frame */
    cal_rigid pose;     /* P: reference frame to map frame */
    cal_rigid to_map;   /* P X */
    double sigma;       /* m: the scale of the score */
    int32_t sample;     /* index of the sample */
    int32_t output_flags;
    bool has_exclusive_sample; /* no other pass of the round uses this sample */
} cal_pass;

typedef struct {
    double at[CAL_SUM_COUNT];
} cal_sums;

/* The Jacobian's six entries, then the residual: a row of [J r]. */
typedef struct {
    double at[CAL_AXIS_COUNT + 1];
} cal_equation;

PB_FN bool cal_is_within_gate(double squared_distance) {
    return squared_distance < CAL_GATE * CAL_GATE;
}

/* Returns the signed point-to-plane distance, in m. */
PB_FN double cal_compute_residual(cal_vec normal, cal_vec query, cal_vec match) {
    return cal_dot(normal, cal_subtract(query, match));
}

PB_FN double cal_compute_huber_weight(double residual) {
    double magnitude = fabs(residual);
    return pb_fast_divide(CAL_HUBER, magnitude > CAL_HUBER ? magnitude : CAL_HUBER);
}

PB_FN double cal_compute_score(double residual, double sigma) {
    double scaled = pb_fast_divide(residual, sigma);
    return scaled * scaled < CAL_SCORE_CAP ? scaled * scaled : CAL_SCORE_CAP;
}

/* `point` and `normal` are in the reference frame. */
PB_FN cal_equation cal_make_equation(cal_vec point, cal_vec normal, double residual) {
    cal_vec moment = cal_cross(point, normal);
    cal_equation row = {{moment.x, moment.y, moment.z, normal.x, normal.y, normal.z, residual}};
    return row;
}

/* `target` is in the target frame and `normal` in the map frame. */
PB_FN cal_equation cal_linearise(const cal_pass *pass, cal_vec target, cal_vec normal,
                                 double residual) {
    return cal_make_equation(cal_transform(&pass->estimate, target),
                             cal_rotate_inverse(&pass->pose, normal), residual);
}

/* Returns the index in cal_sums of entry (`row`, `column`) of [H g]. Requires column >= row. */
PB_FN int cal_get_system_sum_index(int row, int column) {
    return row * (2 * CAL_AXIS_COUNT + 1 - row) / 2 + column;
}

PB_FN void cal_add_sums(cal_sums *total, const cal_sums *part) {
    for (int i = 0; i < CAL_SUM_COUNT; i++)
        total->at[i] += part->at[i];
}

/* Adds the outputs that pass->output_flags selects for one row to `sums`, whose entries are
 * `stride` doubles apart. */
PB_FN void cal_add_row(double *sums, ptrdiff_t stride, const cal_pass *pass, cal_vec target,
                       cal_vec normal, double residual) {
    if (pass->output_flags & CAL_OUTPUT_SCORE)
        sums[CAL_SUM_SCORE * stride] += cal_compute_score(residual, pass->sigma);
    if (!(pass->output_flags & CAL_OUTPUT_SYSTEM))
        return;
    cal_equation row = cal_linearise(pass, target, normal, residual);
    double weight = cal_compute_huber_weight(residual);
    PB_UNROLLED
    for (int i = 0; i < CAL_AXIS_COUNT; i++) {
        PB_UNROLLED
        for (int j = i; j <= CAL_AXIS_COUNT; j++)
            sums[cal_get_system_sum_index(i, j) * stride] += weight * row.at[i] * row.at[j];
    }
}

#endif
