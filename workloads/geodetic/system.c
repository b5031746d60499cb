/* Builds a geo_system from the command-line options. */
#include "kernels/geodetic/stages.h"
#include "workloads/geodetic/problem.h"

#include <string.h>

/* Row k is the coefficient of sin 2(k + 1)w, as a polynomial in the third flattening n. Column j
 * multiplies n^(j + 1). */
static const double to_conformal[GEO_SERIES_ORDER][GEO_SERIES_ORDER] = {
    {1 / 2., -2 / 3., 37 / 96., -1 / 360., -81 / 512., 96199 / 604800.},
    {0, 1 / 48., 1 / 15., -437 / 1440., 46 / 105., -1118711 / 3870720.},
    {0, 0, 17 / 480., -37 / 840., -209 / 4480., 5569 / 90720.},
    {0, 0, 0, 4397 / 161280., -11 / 504., -830251 / 7257600.},
    {0, 0, 0, 0, 4583 / 161280., -108847 / 3991680.},
    {0, 0, 0, 0, 0, 20648693 / 638668800.}};
static const double to_geodetic[GEO_SERIES_ORDER][GEO_SERIES_ORDER] = {
    {2, -2 / 3., -2, 116 / 45., 26 / 45., -2854 / 675.},
    {0, 7 / 3., -8 / 5., -227 / 45., 2704 / 315., 2323 / 945.},
    {0, 0, 56 / 15., -136 / 35., -1262 / 105., 73814 / 2835.},
    {0, 0, 0, 4279 / 630., -332 / 35., -399572 / 14175.},
    {0, 0, 0, 0, 4174 / 315., -144838 / 6237.},
    {0, 0, 0, 0, 0, 601676 / 22275.}};

static double evaluate_power_series(const double terms[GEO_SERIES_ORDER], double n) {
    double sum = 0;
    for (int k = GEO_SERIES_ORDER - 1; k >= 0; k--)
        sum = (sum + terms[k]) * n;
    return sum;
}

static geo_ellipsoid make_ellipsoid(double a, double inverse_flattening) {
    return (geo_ellipsoid){.a = a, .e2 = (2 - 1 / inverse_flattening) / inverse_flattening};
}

/* Returns false unless `text` is exactly `count` comma-separated numbers, where number i is between
 * bounds[i][0] and bounds[i][1]. */
static bool parse_number_list(const char *text, size_t count, const double bounds[][2],
                              double *values) {
    PB_AUTO char *copy = pb_heap_sprintf("%s", text);
    char *rest = copy;
    for (size_t i = 0; i < count; i++)
        if (!rest || !pb_parse_real(strsep(&rest, ","), bounds[i][0], bounds[i][1], &values[i]))
            return false;
    return !rest;
}

/* Builds the Helmert matrix in the position-vector convention, with the small-angle approximation.
 */
static bool parse_helmert(geo_system *system, const char *text, pb_error *error) {
    static const double bounds[7][2] = {{-1e4, 1e4}, {-1e4, 1e4}, {-1e4, 1e4}, {-100, 100},
                                        {-100, 100}, {-100, 100}, {-1e3, 1e3}};
    double values[7];
    if (!parse_number_list(text, 7, bounds, values))
        return pb_fail_invalid_input(
            error,
            "--helmert takes three shifts in m, three rotations in arc seconds and a "
            "scale in ppm, not '%s'",
            text);
    double scale = 1 + values[6] * 1e-6;
    double x = scale * values[3] * GEO_ARC_SECOND, y = scale * values[4] * GEO_ARC_SECOND,
           z = scale * values[5] * GEO_ARC_SECOND;
    memcpy(system->helmert,
           (double[3][4]){
               {scale, -z, y, values[0]}, {z, scale, -x, values[1]}, {-y, x, scale, values[2]}},
           sizeof system->helmert);
    return true;
}

bool geo_init_system(geo_system *system, const char *ellipsoid, const char *zone,
                     const char *helmert, pb_error *error) {
    static const double ellipsoid_bounds[2][2] = {{6.3e6, 6.5e6}, {250, 350}};
    static const double zone_bounds[4][2] = {{-180, 180}, {0.9, 1.1}, {-1e8, 1e8}, {-1e8, 1e8}};
    double ellipsoid_values[2], zone_values[4];
    if (!parse_number_list(ellipsoid, 2, ellipsoid_bounds, ellipsoid_values))
        return pb_fail_invalid_input(
            error,
            "--ellipsoid takes the Earth's semi-major axis in m and its inverse "
            "flattening, not '%s'",
            ellipsoid);
    if (!parse_number_list(zone, 4, zone_bounds, zone_values))
        return pb_fail_invalid_input(
            error,
            "--zone takes a meridian in degrees, a scale, a false easting and a false "
            "northing, not '%s'",
            zone);
    double a = ellipsoid_values[0], inverse_flattening = ellipsoid_values[1];
    double n = 1 / (2 * inverse_flattening - 1); /* the third flattening */
    *system = (geo_system){
        .source = make_ellipsoid(a, inverse_flattening),
        .target = make_ellipsoid(6378137, 298.257223563), /* WGS84 */
        .meridian = zone_values[0] * M_PI / 180,
        .false_easting = zone_values[2],
        .false_northing = zone_values[3],
        .radius =
            zone_values[1] * a / (1 + n) * (1 + n * n * (1 / 4. + n * n * (1 / 64. + n * n / 256))),
    };
    for (int k = 0; k < GEO_SERIES_ORDER; k++) {
        system->to_conformal[k] = evaluate_power_series(to_conformal[k], n);
        system->to_geodetic[k] = evaluate_power_series(to_geodetic[k], n);
    }
    return helmert ? parse_helmert(system, helmert, error) : true;
}
