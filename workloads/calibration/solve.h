/* Linear algebra on 6x6 matrices, including the normal equations H step = -g. `sums` holds the
 * system [H g] of one or more passes. */
#ifndef CAL_SOLVE_H
#define CAL_SOLVE_H

#include "kernels/calibration/row.h"

typedef struct {
    double at[CAL_AXIS_COUNT][CAL_AXIS_COUNT];
} cal_matrix;

/* Returns an entry of [H g]. Column CAL_AXIS_COUNT is g. */
double cal_get_system_entry(const cal_sums *sums, int row, int column);
/* Returns the lower triangular L with L L^T = H + damping I. Pivots are clamped, so a singular H
 * gives a finite L if `damping` is positive. */
cal_matrix cal_factor_cholesky(const cal_sums *sums, double damping);
/* Replaces `x` with L^-1 x, where L is `lower`. */
void cal_solve_lower(const cal_matrix *lower, double x[CAL_AXIS_COUNT]);

/* Sets `step` to -(H + damping I)^-1 g. */
void cal_solve_step(const cal_sums *sums, double damping, double step[CAL_AXIS_COUNT]);
/* Sets `inverse` to (H + damping I)^-1. */
void cal_invert_hessian(const cal_sums *sums, double damping,
                        double inverse[CAL_AXIS_COUNT][CAL_AXIS_COUNT]);

/* Returns the dot product of `a` and `b`. */
double cal_dot6(const double a[CAL_AXIS_COUNT], const double b[CAL_AXIS_COUNT]);
/* Replaces the matrix A in `a` with Q A, whose rows are orthogonal, and returns the orthogonal Q.
 * The rows of Q are A's left singular vectors, and the row norms of Q A its singular values. */
cal_matrix cal_orthogonalize_rows(cal_matrix *a);

#endif
