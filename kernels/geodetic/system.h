/* The parameters and data of a coordinate transformation, in metres and radians. */
#ifndef GEO_SYSTEM_H
#define GEO_SYSTEM_H

#include "kernels/portable.h"

enum { GEO_SERIES_ORDER = 6 };
/* The values of geo_job.flags. */
enum { GEO_OK, GEO_OUTSIDE_DOMAIN, GEO_OUTSIDE_GRID };

/* Easting, northing and height; between stages, longitude, latitude and height. All are NaN if the
 * point is flagged. */
typedef struct {
    double x, y, z;
} geo_point;

typedef struct {
    double a, e2; /* semi-major axis and squared eccentricity */
} geo_ellipsoid;

typedef struct {
    float longitude, latitude; /* arc seconds, positive east and north */
} geo_shift;

/* A rectangle of nodes, stored as [row_count][column_count] from the south-west corner. */
typedef struct {
    double west, south;
    double longitude_scale, latitude_scale; /* cells per radian */
    int32_t column_count, row_count;
    int32_t first_node; /* index in geo_system.shifts */
} geo_subgrid;

typedef struct {
    geo_ellipsoid source, target;
    double meridian, false_easting, false_northing;
    double radius; /* of the rectifying sphere, times the scale factor */
    double to_conformal[GEO_SERIES_ORDER], to_geodetic[GEO_SERIES_ORDER]; /* Krueger coefficients */
    double helmert[3][4];        /* geocentric affine transform; column 3 is the translation */
    const geo_subgrid *subgrids; /* [subgrid_count], finest first; empty for a Helmert shift */
    const geo_shift *shifts;     /* the nodes of all subgrids */
    int32_t subgrid_count;
} geo_system;

/* The parameter of every geodetic kernel. */
typedef struct {
    geo_system system;
    const geo_point *input; /* [count] */
    geo_point *output;      /* [count] */
    uint8_t *flags;         /* [count] */
    int32_t count;
} geo_job;

#endif
