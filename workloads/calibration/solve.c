#include "workloads/calibration/solve.h"

#include <float.h>

enum { MAX_SWEEPS = 30 };

double cal_get_system_entry(const cal_sums *sums, int row, int column) {
    return sums->at[column >= row ? cal_get_system_sum_index(row, column)
                                  : cal_get_system_sum_index(column, row)];
}

cal_matrix cal_factor_cholesky(const cal_sums *sums, double damping) {
    cal_matrix lower = {{{0}}};
    for (int j = 0; j < CAL_AXIS_COUNT; j++)
        for (int i = j; i < CAL_AXIS_COUNT; i++) {
            double entry = cal_get_system_entry(sums, i, j);
            double remainder = entry + (i == j ? damping : 0);
            for (int k = 0; k < j; k++)
                remainder -= lower.at[i][k] * lower.at[j][k];
            /* In exact arithmetic no pivot is below the damping, but rounding can put it there if H
             * is singular. */
            lower.at[i][j] = i == j ? sqrt(fmax(remainder, fmax(damping, DBL_EPSILON * entry)))
                                    : remainder / lower.at[j][j];
        }
    return lower;
}

void cal_solve_lower(const cal_matrix *lower, double x[CAL_AXIS_COUNT]) {
    for (int i = 0; i < CAL_AXIS_COUNT; i++) {
        for (int k = 0; k < i; k++)
            x[i] -= lower->at[i][k] * x[k];
        x[i] /= lower->at[i][i];
    }
}

/* Replaces `x` with L^-T x. */
static void solve_upper(const cal_matrix *lower, double x[CAL_AXIS_COUNT]) {
    for (int i = CAL_AXIS_COUNT - 1; i >= 0; i--) {
        for (int k = i + 1; k < CAL_AXIS_COUNT; k++)
            x[i] -= lower->at[k][i] * x[k];
        x[i] /= lower->at[i][i];
    }
}

void cal_solve_step(const cal_sums *sums, double damping, double step[CAL_AXIS_COUNT]) {
    cal_matrix lower = cal_factor_cholesky(sums, damping);
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        step[i] = -cal_get_system_entry(sums, i, CAL_AXIS_COUNT);
    cal_solve_lower(&lower, step);
    solve_upper(&lower, step);
}

void cal_invert_hessian(const cal_sums *sums, double damping,
                        double inverse[CAL_AXIS_COUNT][CAL_AXIS_COUNT]) {
    cal_matrix lower = cal_factor_cholesky(sums, damping);
    for (int i = 0; i < CAL_AXIS_COUNT; i++) {
        for (int j = 0; j < CAL_AXIS_COUNT; j++)
            inverse[i][j] = i == j;
        cal_solve_lower(&lower, inverse[i]);
        solve_upper(&lower, inverse[i]);
    }
}

double cal_dot6(const double a[CAL_AXIS_COUNT], const double b[CAL_AXIS_COUNT]) {
    double sum = 0;
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        sum += a[i] * b[i];
    return sum;
}

static void rotate_rows(cal_matrix *matrix, int p, int q, double cosine, double sine) {
    for (int k = 0; k < CAL_AXIS_COUNT; k++) {
        double first = matrix->at[p][k];
        matrix->at[p][k] = cosine * first + sine * matrix->at[q][k];
        matrix->at[q][k] = cosine * matrix->at[q][k] - sine * first;
    }
}

/* One-sided Jacobi rotations. */
cal_matrix cal_orthogonalize_rows(cal_matrix *a) {
    cal_matrix rotations = {{{0}}};
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        rotations.at[i][i] = 1;
    for (int sweep = 0, rotation_count = 1; sweep < MAX_SWEEPS && rotation_count; sweep++) {
        rotation_count = 0;
        for (int p = 0; p < CAL_AXIS_COUNT; p++)
            for (int q = p + 1; q < CAL_AXIS_COUNT; q++) {
                double pp = cal_dot6(a->at[p], a->at[p]);
                double qq = cal_dot6(a->at[q], a->at[q]);
                double pq = cal_dot6(a->at[p], a->at[q]);
                if (fabs(pq) <= 8 * DBL_EPSILON * sqrt(pp * qq))
                    continue;
                double angle = atan(2 * pq / (pp - qq)) / 2;
                rotate_rows(a, p, q, cos(angle), sin(angle));
                rotate_rows(&rotations, p, q, cos(angle), sin(angle));
                rotation_count++;
            }
    }
    return rotations;
}
