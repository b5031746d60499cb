/* Fits a polyline to weighted points by least squares, with a penalty on each kink. In every
 * function `n` is the number of points, and `curved` adds a curvature correction to the unknowns.
 */
#ifndef TRACK_BROKEN_LINE_H
#define TRACK_BROKEN_LINE_H

#include "kernels/fast_math.h"
#include "kernels/track-fit/track.h"

/* An unrolled loop over [from, to). The bounds are constants wherever the code is inlined. */
#define TRACK_EACH(i, from, to)                                                                    \
    PB_UNROLLED                                                                                    \
    for (int(i) = from; (i) < (to); (i)++)

/* Positions and heights are in cm, and weights in 1/cm^2. */
typedef struct {
    double positions[TRACK_MAX_FITTED], heights[TRACK_MAX_FITTED], weights[TRACK_MAX_FITTED];
    double kink_weights[TRACK_MAX_FITTED]; /* 1/rad^2, at inner points only */
} track_polyline;

/* The fitted heights of the first two points and the curvature correction. */
typedef struct {
    double u0, u1, curvature_change;
    double c00, c01, c11, c0b, c1b, cbb; /* their covariance; b stands for the correction */
    double chi2;
} track_solution;

/* The pentadiagonal normal equations, bordered by the row of the curvature correction. Row i of the
 * matrix has band1[i] in column i - 1, and band2[i] in column i - 2. */
typedef struct {
    double diagonal[TRACK_MAX_FITTED], band1[TRACK_MAX_FITTED], band2[TRACK_MAX_FITTED];
    double border[TRACK_MAX_FITTED], rhs[TRACK_MAX_FITTED]; /* rhs is the right-hand side */
    double corner, corner_rhs, weighted_squares;
} track_equations;

PB_FN void track_form_equations(const track_polyline *polyline, int n, bool curved,
                                track_equations *equations) {
    double inverse_gaps[TRACK_MAX_FITTED] = {0};
    equations->corner = curved ? 0 : 1;
    equations->corner_rhs = equations->weighted_squares = 0;
    TRACK_EACH (i, 0, n) {
        equations->diagonal[i] = polyline->weights[i];
        equations->rhs[i] = polyline->weights[i] * polyline->heights[i];
        equations->weighted_squares += equations->rhs[i] * polyline->heights[i];
        equations->band1[i] = equations->border[i] = 0;
        inverse_gaps[i] =
            i ? pb_fast_divide(1, polyline->positions[i] - polyline->positions[i - 1]) : 0;
    }
    TRACK_EACH (i, 1, n - 1) {
        const double kink[3] = {inverse_gaps[i], -inverse_gaps[i] - inverse_gaps[i + 1],
                                inverse_gaps[i + 1]};
        double w = polyline->kink_weights[i];
        double span = (polyline->positions[i + 1] - polyline->positions[i - 1]) / 2;
        TRACK_EACH (k, 0, 3) {
            equations->diagonal[i - 1 + k] += w * kink[k] * kink[k];
            if (curved)
                equations->border[i - 1 + k] += w * kink[k] * span;
        }
        equations->band1[i] += w * kink[0] * kink[1];
        equations->band1[i + 1] += w * kink[1] * kink[2];
        equations->band2[i + 1] = w * kink[0] * kink[2];
        if (curved)
            equations->corner += w * span * span;
    }
}

/* One step of Gaussian elimination, which removes height `i`. */
PB_FN void track_eliminate_unknown(track_equations *equations, int i, bool curved) {
    double inverse = pb_fast_divide(1, equations->diagonal[i]);
    double band1 = equations->band1[i] * inverse;
    double band2 = equations->band2[i] * inverse;
    equations->diagonal[i - 1] -= band1 * equations->band1[i];
    equations->diagonal[i - 2] -= band2 * equations->band2[i];
    equations->band1[i - 1] -= band1 * equations->band2[i];
    equations->rhs[i - 1] -= band1 * equations->rhs[i];
    equations->rhs[i - 2] -= band2 * equations->rhs[i];
    equations->weighted_squares -= equations->rhs[i] * inverse * equations->rhs[i];
    if (!curved)
        return;
    equations->border[i - 1] -= band1 * equations->border[i];
    equations->border[i - 2] -= band2 * equations->border[i];
    equations->corner -= equations->border[i] * inverse * equations->border[i];
    equations->corner_rhs -= equations->border[i] * inverse * equations->rhs[i];
}

/* Eliminates the heights from the outermost inward. That leaves only the required unknowns and
 * chi-squared, so no back substitution is needed. */
PB_FN track_solution track_solve_polyline(const track_polyline *polyline, int n, bool curved) {
    track_equations equations = {.corner = 0};
    track_form_equations(polyline, n, curved, &equations);
    TRACK_EACH (k, 1, n - 1)
        track_eliminate_unknown(&equations, n - k, curved);
    double a = equations.diagonal[0], b = equations.band1[1], c = equations.diagonal[1];
    double f = equations.border[0], g = equations.border[1], h = equations.corner;
    double scale =
        pb_fast_divide(1, a * (c * h - g * g) + b * (f * g - b * h) + f * (b * g - c * f));
    track_solution solution;
    solution.c00 = (c * h - g * g) * scale;
    solution.c01 = (f * g - b * h) * scale;
    solution.c0b = (b * g - c * f) * scale;
    solution.c11 = (a * h - f * f) * scale;
    solution.c1b = (b * f - a * g) * scale;
    solution.cbb = (a * c - b * b) * scale;
    solution.u0 = solution.c00 * equations.rhs[0] + solution.c01 * equations.rhs[1] +
                  solution.c0b * equations.corner_rhs;
    solution.u1 = solution.c01 * equations.rhs[0] + solution.c11 * equations.rhs[1] +
                  solution.c1b * equations.corner_rhs;
    solution.curvature_change = solution.c0b * equations.rhs[0] + solution.c1b * equations.rhs[1] +
                                solution.cbb * equations.corner_rhs;
    solution.chi2 = equations.weighted_squares -
                    (solution.u0 * equations.rhs[0] + solution.u1 * equations.rhs[1] +
                     solution.curvature_change * equations.corner_rhs);
    return solution;
}

#endif
