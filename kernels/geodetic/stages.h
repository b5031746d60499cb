/* The three stages of a transformation: inverse projection, datum shift and projection. Each
 * updates `point` in place. They compute in GEO_REAL, which is float in the float32 variants and
 * double otherwise. */
#ifndef GEO_STAGES_H
#define GEO_STAGES_H

#include "kernels/geodetic/system.h"

#ifndef __CUDACC__
#include <tgmath.h>
#endif

#ifndef GEO_REAL
#define GEO_REAL double
#endif
typedef GEO_REAL geo_real;
#define GEO(value) ((geo_real)(value))

#define GEO_ARC_SECOND (M_PI / 180 / 3600) /* rad */
/* In Earth radii, about 3,800 km. Within this distance the series are accurate to nanometres. */
#define GEO_MAX_MERIDIAN_DISTANCE 0.6
#define GEO_MAX_LATITUDE 1.562 /* rad, 89.5 degrees: Mercator is singular at the poles */
#define GEO_MAX_HEIGHT 1e5     /* m */

typedef struct {
    geo_real re, im;
} geo_complex;

PB_FN geo_complex geo_multiply_complex(geo_complex a, geo_complex b) {
    geo_complex product = {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
    return product;
}

/* Returns the sum of terms[k] sin((k + 1) w) by Clenshaw's recurrence. `sine` and `cosine` are
 * those of the complex angle w. */
PB_FN geo_complex geo_sum_sine_series(const double terms[GEO_SERIES_ORDER], geo_complex sine,
                                      geo_complex cosine) {
    geo_complex b1 = {0, 0}, b2 = {0, 0};
    PB_UNROLLED
    for (int k = GEO_SERIES_ORDER - 1; k >= 0; k--) {
        geo_complex product = geo_multiply_complex(cosine, b1);
        geo_complex b0 = {2 * product.re - b2.re + GEO(terms[k]), 2 * product.im - b2.im};
        b2 = b1;
        b1 = b0;
    }
    return geo_multiply_complex(sine, b1);
}

/* Returns {cos, sin} of `angle` if `sign` is -1, and {cosh, sinh} if it is 1. Requires |angle| <
 * 0.003. */
PB_FN geo_complex geo_sincos_small(geo_real angle, geo_real sign) {
    geo_real square = sign * angle * angle;
    geo_complex result = {1 + square * (GEO(0.5) + square * GEO(1.0 / 24)),
                          angle * (1 + square * (GEO(1.0 / 6) + square * GEO(1.0 / 120)))};
    return result;
}

/* Returns {cos, sin} of `angle`. CUDA's sin and cos include a range reduction for large angles,
 * which is slow to compile. */
PB_FN geo_complex geo_sincos(geo_real angle) {
    geo_complex result;
#ifdef __CUDACC__
    sincospi(angle * GEO(M_1_PI), &result.im, &result.re);
#else
    result = (geo_complex){cos(angle), sin(angle)};
#endif
    return result;
}

/* Replaces atan2, which is slower and generates more code. */
PB_FN geo_real geo_atan2(geo_real y, geo_real x) {
    return atan(y / x) + (signbit(x) ? copysign(GEO(M_PI), y) : 0);
}

/* Sets the coordinates of `point` to NaN and returns `flag`. */
PB_FN uint8_t geo_reject_point(geo_point *point, uint8_t flag) {
    point->x = point->y = point->z = NAN;
    return flag;
}

/* Maps a longitude in [-3 pi, 3 pi] to [-pi, pi]. */
PB_FN geo_real geo_wrap_longitude(geo_real longitude) {
    return fabs(longitude) > GEO(M_PI) ? longitude - copysign(GEO(2 * M_PI), longitude) : longitude;
}

/* Converts transverse Mercator coordinates to longitude and latitude. Returns GEO_OK or
 * GEO_OUTSIDE_DOMAIN. */
PB_FN uint8_t geo_unproject(const geo_system *system, geo_point *point) {
    geo_real xi = (GEO(point->y) - GEO(system->false_northing)) / GEO(system->radius);
    geo_real eta = (GEO(point->x) - GEO(system->false_easting)) / GEO(system->radius);
    if (!(fabs(xi) <= GEO(M_PI / 2) && fabs(eta) <= GEO(GEO_MAX_MERIDIAN_DISTANCE) &&
          fabs(point->z) <= GEO_MAX_HEIGHT))
        return geo_reject_point(point, GEO_OUTSIDE_DOMAIN);
    geo_complex angle = geo_sincos(xi);
    geo_real sine = angle.im, cosine = angle.re, exp_eta = exp(eta), exp_minus_eta = 1 / exp_eta;
    geo_real cosh2 = (exp_eta * exp_eta + exp_minus_eta * exp_minus_eta) / 2,
             sinh2 = (exp_eta * exp_eta - exp_minus_eta * exp_minus_eta) / 2;
    geo_complex sin2 = {2 * sine * cosine * cosh2, (1 - 2 * sine * sine) * sinh2};
    geo_complex cos2 = {(1 - 2 * sine * sine) * cosh2, -2 * sine * cosine * sinh2};
    geo_complex correction = geo_sum_sine_series(system->to_conformal, sin2, cos2);
    /* On the conformal sphere, the point has the direction (forward, east, up). */
    geo_complex circular = geo_sincos_small(correction.re, -1),
                hyperbolic = geo_sincos_small(correction.im, 1);
    geo_real up = sine * circular.re - cosine * circular.im,
             forward = cosine * circular.re + sine * circular.im;
    geo_real east =
        ((exp_eta - exp_minus_eta) * hyperbolic.re - (exp_eta + exp_minus_eta) * hyperbolic.im) / 2;
    geo_real horizontal = sqrt(forward * forward + east * east);
    geo_real scale = 1 / (1 + east * east);
    geo_complex sin_twice = {2 * up * horizontal * scale, 0},
                cos_twice = {(horizontal - up) * (horizontal + up) * scale, 0};
    point->x = geo_wrap_longitude(geo_atan2(east, forward) + GEO(system->meridian));
    point->y =
        atan(up / horizontal) + geo_sum_sine_series(system->to_geodetic, sin_twice, cos_twice).re;
    return GEO_OK;
}

PB_FN geo_real geo_lerp(geo_real a, geo_real b, geo_real fraction) {
    return a + (b - a) * fraction;
}

/* Adds the shift that is interpolated bilinearly in the finest subgrid containing `point`. Returns
 * GEO_OK or GEO_OUTSIDE_GRID. */
PB_FN uint8_t geo_apply_grid_shift(const geo_system *system, geo_point *point) {
    PB_ROLLED
    for (const geo_subgrid *subgrid = system->subgrids;
         subgrid < system->subgrids + system->subgrid_count; subgrid++) {
        geo_real east_offset = GEO(point->x) - GEO(subgrid->west);
        geo_real x = (east_offset < 0 ? east_offset + GEO(2 * M_PI) : east_offset) *
                     GEO(subgrid->longitude_scale);
        geo_real y = (GEO(point->y) - GEO(subgrid->south)) * GEO(subgrid->latitude_scale);
        if (!(x >= 0 && x <= GEO(subgrid->column_count - 1) && y >= 0 &&
              y <= GEO(subgrid->row_count - 1)))
            continue;
        int32_t column = (int32_t)x - ((int32_t)x == subgrid->column_count - 1);
        int32_t row = (int32_t)y - ((int32_t)y == subgrid->row_count - 1);
        const geo_shift *south =
            system->shifts + subgrid->first_node + (ptrdiff_t)row * subgrid->column_count + column;
        const geo_shift *north = south + subgrid->column_count;
        x -= GEO(column);
        y -= GEO(row);
        point->x = geo_wrap_longitude(
            GEO(point->x) +
            GEO(GEO_ARC_SECOND) * geo_lerp(geo_lerp(south[0].longitude, south[1].longitude, x),
                                           geo_lerp(north[0].longitude, north[1].longitude, x), y));
        point->y =
            GEO(point->y) +
            GEO(GEO_ARC_SECOND) * geo_lerp(geo_lerp(south[0].latitude, south[1].latitude, x),
                                           geo_lerp(north[0].latitude, north[1].latitude, x), y);
        return GEO_OK;
    }
    return geo_reject_point(point, GEO_OUTSIDE_GRID);
}

/* Converts `point` to geocentric coordinates, applies the Helmert matrix, and converts back with
 * one iteration of Bowring's method. */
PB_FN void geo_apply_helmert_shift(const geo_system *system, geo_point *point) {
    geo_complex longitude = geo_sincos(GEO(point->x)), latitude = geo_sincos(GEO(point->y));
    geo_real sine = latitude.im, cosine = latitude.re;
    geo_real normal_radius = GEO(system->source.a) / sqrt(1 - GEO(system->source.e2) * sine * sine);
    geo_real axis_distance = (normal_radius + GEO(point->z)) * cosine;
    const geo_real source[3] = {axis_distance * longitude.re, axis_distance * longitude.im,
                                (normal_radius * GEO(1 - system->source.e2) + GEO(point->z)) *
                                    sine};
    geo_real target[3];
    PB_UNROLLED
    for (int i = 0; i < 3; i++)
        target[i] = GEO(system->helmert[i][0]) * source[0] +
                    GEO(system->helmert[i][1]) * source[1] +
                    GEO(system->helmert[i][2]) * source[2] + GEO(system->helmert[i][3]);
    geo_real a = GEO(system->target.a), e2 = GEO(system->target.e2), axis_ratio = sqrt(1 - e2);
    axis_distance = sqrt(target[0] * target[0] + target[1] * target[1]);
    geo_real scale = 1 / sqrt(target[2] * target[2] + axis_distance * axis_distance * (1 - e2));
    sine = target[2] * scale;
    cosine = axis_distance * axis_ratio * scale;
    geo_real up = target[2] + e2 * a / axis_ratio * sine * sine * sine;
    geo_real horizontal = axis_distance - e2 * a * cosine * cosine * cosine;
    scale = 1 / sqrt(up * up + horizontal * horizontal);
    point->x = geo_atan2(target[1], target[0]);
    point->y = atan(up / horizontal);
    point->z = (axis_distance * horizontal + target[2] * up) * scale -
               a * sqrt(1 - e2 * up * up * scale * scale);
}

/* Converts longitude and latitude to Mercator coordinates. Returns GEO_OK or GEO_OUTSIDE_DOMAIN. */
PB_FN uint8_t geo_project(const geo_system *system, geo_point *point) {
    if (!(fabs(point->y) <= GEO_MAX_LATITUDE))
        return geo_reject_point(point, GEO_OUTSIDE_DOMAIN);
    geo_real sine = geo_sincos(GEO(point->y)).im;
    /* correction = e atanh(e sine), as a power series in (e sine)^2. */
    geo_real square = GEO(system->target.e2) * sine * sine;
    geo_real correction =
        GEO(system->target.e2) * sine *
        (1 + square * (GEO(1.0 / 3) +
                       square * (GEO(1.0 / 5) +
                                 square * (GEO(1.0 / 7) +
                                           square * (GEO(1.0 / 9) + square * GEO(1.0 / 11))))));
    point->x = GEO(system->target.a) * GEO(point->x);
    point->y = GEO(system->target.a) * (log((1 + sine) / (1 - sine)) / 2 - correction);
    return GEO_OK;
}

/* Runs all three stages on point `i` of `job`. Does nothing if `i` is out of range. */
PB_FN void geo_transform_point(const geo_job *job, int32_t i, bool uses_grid) {
    if (i >= job->count)
        return;
    geo_point point = job->input[i];
    uint8_t flag = geo_unproject(&job->system, &point);
    if (!flag && uses_grid)
        flag = geo_apply_grid_shift(&job->system, &point);
    else if (!flag)
        geo_apply_helmert_shift(&job->system, &point);
    job->flags[i] = flag ? flag : geo_project(&job->system, &point);
    job->output[i] = point;
}

#endif
