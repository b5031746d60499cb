/* Fits one track: a circle through three hits, refined by one broken line along z and another in
 * the transverse plane. In every function `n` is the length of `hits`. */
#ifndef TRACK_FIT_H
#define TRACK_FIT_H

#include "kernels/track-fit/broken_line.h"

#define TRACK_MAX_MOMENTUM 20.0    /* GeV: cap on pt in the scattering estimate */
#define TRACK_MATERIAL (0.06 / 16) /* radiation lengths per cm */
#define TRACK_SCATTERING 0.0136    /* GeV */

typedef struct {
    double x, y, radius, charge; /* centre and radius in cm; the charge is 1 or -1 */
} track_estimate;

/* Returns the circle through the first, middle and last hit. */
PB_FN track_estimate track_estimate_circle(const track_hit *hits, int n) {
    double ax = (double)hits[n / 2].x - hits[0].x, ay = (double)hits[n / 2].y - hits[0].y;
    /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): a track has three hits or more */
    double bx = (double)hits[n - 1].x - hits[0].x, by = (double)hits[n - 1].y - hits[0].y;
    double half_inverse_cross = pb_fast_divide(0.5, ax * by - ay * bx);
    double x = (by * (ax * ax + ay * ay) - ay * (bx * bx + by * by)) * half_inverse_cross;
    double y = (ax * (bx * bx + by * by) - bx * (ax * ax + ay * ay)) * half_inverse_cross;
    track_estimate estimate = {hits[0].x + x, hits[0].y + y, pb_fast_sqrt(x * x + y * y).root,
                               half_inverse_cross > 0 ? -1.0 : 1.0};
    return estimate;
}

/* The hits in the coordinates of the estimated helix. */
typedef struct {
    double nx[TRACK_MAX_FITTED], ny[TRACK_MAX_FITTED]; /* outward radial unit vectors */
    double cosine, sine;                               /* of the dip angle */
    double first_gap_variance;                         /* rad^2: of the scattering angle */
    double height_offset;                              /* cm: subtracted from line.heights */
    track_polyline line, circle;
} track_frame;

/* Replaces atan2, which is slower and generates more code. */
PB_FN double track_atan2(double y, double x) {
    double angle = atan(x != 0 ? pb_fast_divide(y, x) : y * INFINITY);
    return x < 0 ? angle + copysign(M_PI, y) : angle;
}

/* Fills `frame`, except for the weights and first_gap_variance. */
PB_FN void track_project_hits(const track_hit *hits, int n, track_estimate estimate,
                              track_frame *frame) {
    TRACK_EACH (i, 0, n) {
        double x = hits[i].x - estimate.x, y = hits[i].y - estimate.y;
        pb_sqrt_result length = pb_fast_sqrt(x * x + y * y);
        frame->nx[i] = x * length.inverse;
        frame->ny[i] = y * length.inverse;
        frame->circle.heights[i] = length.root - estimate.radius;
        frame->circle.positions[i] =
            estimate.charge * estimate.radius *
            track_atan2(y * estimate.x - x * estimate.y, -x * estimate.x - y * estimate.y);
    }
    double arc = frame->circle.positions[n - 1] - frame->circle.positions[0];
    if (fabs(arc) > M_PI * estimate.radius)
        arc -= copysign(2 * M_PI * estimate.radius, arc);
    double rise = (double)hits[n - 1].z - hits[0].z;
    double inverse = copysign(pb_fast_sqrt(arc * arc + rise * rise).inverse, arc);
    frame->cosine = arc * inverse;
    frame->sine = rise * inverse;
    frame->height_offset = hits[0].z * frame->cosine - frame->circle.positions[0] * frame->sine;
    TRACK_EACH (i, 0, n) {
        frame->line.positions[i] =
            frame->circle.positions[i] * frame->cosine + hits[i].z * frame->sine;
        frame->line.heights[i] = hits[i].z * frame->cosine -
                                 frame->circle.positions[i] * frame->sine - frame->height_offset;
    }
}

/* Completes `frame` from the hit covariances and multiple scattering. `pt` is in GeV. */
PB_FN void track_compute_weights(const track_hit *hits, int n, double pt, track_frame *frame) {
    double angle = pb_fast_divide(TRACK_SCATTERING * frame->cosine,
                                  pt < TRACK_MAX_MOMENTUM ? pt : TRACK_MAX_MOMENTUM);
    double gap_variances[TRACK_MAX_FITTED] = {0};
    TRACK_EACH (i, 0, n - 1) {
        double thickness =
            TRACK_MATERIAL * fabs(frame->line.positions[i + 1] - frame->line.positions[i]);
        double correction = 1 + 0.038 * log(thickness);
        gap_variances[i] = 0.7 * angle * angle * thickness * correction * correction;
    }
    frame->first_gap_variance = gap_variances[0];
    TRACK_EACH (i, 1, n - 1) {
        frame->line.kink_weights[i] = pb_fast_divide(1, gap_variances[i - 1] + gap_variances[i]);
        frame->circle.kink_weights[i] = frame->line.kink_weights[i] * frame->cosine * frame->cosine;
    }
    TRACK_EACH (i, 0, n) {
        double x = frame->nx[i], y = frame->ny[i];
        double radial = x * x * hits[i].xx + 2 * x * y * hits[i].xy + y * y * hits[i].yy;
        double tangential = y * y * hits[i].xx - 2 * x * y * hits[i].xy + x * x * hits[i].yy;
        frame->circle.weights[i] = pb_fast_divide(1, radial);
        frame->line.weights[i] = pb_fast_divide(
            1, frame->sine * frame->sine * tangential + frame->cosine * frame->cosine * hits[i].zz +
                   2 * frame->sine * frame->cosine * (x * hits[i].yz - y * hits[i].xz));
    }
}

/* The fit along z. c33, c34 and c44 are the covariance of cot_theta and zip. */
typedef struct {
    double cot_theta, zip, c33, c34, c44, chi2;
} track_line;

PB_FN track_line track_fit_line(const track_frame *frame, int n) {
    track_solution solution = track_solve_polyline(&frame->line, n, false);
    double inverse_gap = pb_fast_divide(1, frame->line.positions[1] - frame->line.positions[0]);
    double slope = (solution.u1 - solution.u0) * inverse_gap;
    double slope_slope =
        (solution.c00 - 2 * solution.c01 + solution.c11) * inverse_gap * inverse_gap +
        frame->first_gap_variance;
    double slope_height = (solution.c01 - solution.c00) * inverse_gap;
    double k = pb_fast_divide(1, frame->cosine - slope * frame->sine);
    double zip = (solution.u0 + frame->height_offset - slope * frame->line.positions[0]) * k;
    double zip_by_slope = (zip * frame->sine - frame->line.positions[0]) * k;
    double zip_slope = zip_by_slope * slope_slope + k * slope_height;
    track_line line = {(frame->sine + slope * frame->cosine) * k,
                       zip,
                       k * k * k * k * slope_slope,
                       k * k * zip_slope,
                       zip_by_slope * zip_slope +
                           k * (zip_by_slope * slope_height + k * solution.c00),
                       solution.chi2};
    return line;
}

/* The transverse fit in Karimaki's parameters: phi as a unit vector, the impact parameter d in cm,
 * and the curvature kappa in 1/cm. */
typedef struct {
    double cosine, sine, d, kappa;
    double c[3][3], chi2; /* c is the covariance of (phi, d, kappa) */
} track_circle;

/* Adds (`x`, `y`) to all coordinates, and propagates the covariance. */
PB_FN void track_translate_circle(track_circle *circle, double x, double y) {
    double k = circle->kappa;
    double a = x * circle->cosine + y * circle->sine;
    double d = circle->d + x * circle->sine - y * circle->cosine;
    double before = 1 + k * circle->d, after = 1 + k * d;
    pb_sqrt_result u = pb_fast_sqrt(after * after + k * k * a * a);
    double inverse_u = u.inverse;
    circle->cosine = (before * circle->cosine - k * y) * inverse_u;
    circle->sine = (before * circle->sine + k * x) * inverse_u;
    circle->d = pb_fast_divide(2 * d + k * (a * a + d * d), 1 + u.root);
    const double j[2][3] = {{before * after * inverse_u * inverse_u,
                             -k * k * a * inverse_u * inverse_u, a * inverse_u * inverse_u},
                            {before * a * inverse_u, after * inverse_u,
                             (a * a + d * d - circle->d * circle->d) / 2 * inverse_u}};
    double jc[2][3];
    TRACK_EACH (i, 0, 6)
        jc[i / 3][i % 3] = j[i / 3][0] * circle->c[0][i % 3] + j[i / 3][1] * circle->c[1][i % 3] +
                           j[i / 3][2] * circle->c[2][i % 3];
    TRACK_EACH (i, 0, 2) {
        circle->c[i][2] = circle->c[2][i] = jc[i][2];
        TRACK_EACH (m, i, 2)
            circle->c[i][m] = circle->c[m][i] =
                jc[i][0] * j[m][0] + jc[i][1] * j[m][1] + jc[i][2] * j[m][2];
    }
}

PB_FN track_circle track_fit_circle(const track_hit *hits, const track_frame *frame, int n,
                                    track_estimate estimate) {
    track_solution solution = track_solve_polyline(&frame->circle, n, true);
    double x = hits[0].x + (solution.u0 - frame->circle.heights[0]) * frame->nx[0];
    double y = hits[0].y + (solution.u0 - frame->circle.heights[0]) * frame->ny[0];
    double hx = hits[1].x + (solution.u1 - frame->circle.heights[1]) * frame->nx[1] - x;
    double hy = hits[1].y + (solution.u1 - frame->circle.heights[1]) * frame->ny[1] - y;
    double squared = hx * hx + hy * hy;
    double inverse = pb_fast_sqrt(squared).inverse;
    /* These reproduce the published fit, and are not the exact derivatives of phi. */
    double j0 = (hx * frame->ny[0] - hy * frame->nx[0]) * inverse * inverse;
    double j1 = (hx * frame->ny[1] - hy * frame->nx[1]) * inverse * inverse;
    double phi_kappa = estimate.charge * (j0 * solution.c0b + j1 * solution.c1b);
    track_circle circle = {
        hx * inverse,
        hy * inverse,
        pb_fast_divide(-estimate.charge * squared / 4,
                       estimate.radius +
                           pb_fast_sqrt(estimate.radius * estimate.radius - squared / 4).root),
        estimate.charge * (pb_fast_divide(1, estimate.radius) + solution.curvature_change),
        {{j0 * j0 * solution.c00 + 2 * j0 * j1 * solution.c01 + j1 * j1 * solution.c11, 0,
          phi_kappa},
         {0, 0, 0},
         {phi_kappa, 0, solution.cbb}},
        solution.chi2};
    track_translate_circle(&circle, hx / 2, hy / 2);
    circle.c[0][0] += pb_fast_divide(frame->first_gap_variance, frame->cosine * frame->cosine);
    track_translate_circle(&circle, x, y);
    return circle;
}

/* Runs both broken-line fits from `estimate`. `field` is in GeV/cm. */
PB_FN track_result track_refine_fit(const track_hit *hits, int n, double field,
                                    track_estimate estimate) {
    track_frame frame = {.height_offset = 0};
    track_project_hits(hits, n, estimate, &frame);
    track_compute_weights(hits, n, field * estimate.radius, &frame);
    track_line line = track_fit_line(&frame, n);
    track_circle circle = track_fit_circle(hits, &frame, n, estimate);
    double inverse_field = pb_fast_divide(1, field);
    track_result fit = {
        {{(float)track_atan2(circle.sine, circle.cosine), (float)circle.d,
          (float)(circle.kappa * inverse_field), (float)line.cot_theta, (float)line.zip}},
        {{(float)circle.c[0][0], (float)circle.c[0][1], (float)(circle.c[0][2] * inverse_field), 0,
          0, (float)circle.c[1][1], (float)(circle.c[1][2] * inverse_field), 0, 0,
          (float)(circle.c[2][2] * inverse_field * inverse_field), 0, 0, (float)line.c33,
          (float)line.c34, (float)line.c44}},
        {(float)(field / fabs(circle.kappa)), (float)asinh(line.cot_theta),
         (float)pb_fast_divide(circle.chi2 + line.chi2, 2 * n - 5)}};
    return fit;
}

PB_FN track_result track_fit_hits(const track_hit *hits, int n, double field) {
    return track_refine_fit(hits, n, field, track_estimate_circle(hits, n));
}

#endif
