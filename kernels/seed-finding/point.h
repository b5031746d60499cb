/* Spacepoints and the fixed cuts, in mm, MeV and radians. docs/seed-finding.md describes the
 * method. */
#ifndef SEED_POINT_H
#define SEED_POINT_H

#include "kernels/portable.h"

#define SEED_BEAM (-0.5F)        /* mm: both x and y of the beam line */
#define SEED_HALF_LENGTH 2800.0F /* mm: largest |z| in the region */
#define SEED_MIN_GAP 5.0F        /* mm: radial distance of a partner */
#define SEED_MAX_GAP 160.0F
#define SEED_MAX_SLOPE 7.40627F      /* |dz/dr| of a doublet */
#define SEED_COLLISION_REGION 250.0F /* mm: largest |z| of a doublet at r = 0 */
#define SEED_MIN_MOMENTUM 500.0F     /* MeV, transverse */
#define SEED_MOMENTUM_CAP 10000.0F   /* MeV: a higher momentum scatters like this one */
#define SEED_BENDING 0.599172F       /* MeV of transverse momentum per mm of helix radius */
#define SEED_MIN_DIAMETER (2 * SEED_MIN_MOMENTUM / SEED_BENDING)
#define SEED_SCATTERING 2.694866F   /* MeV, for 0.05 radiation lengths */
#define SEED_MAX_IMPACT 10.0F       /* mm */
#define SEED_CURVATURE_WINDOW 3e-5F /* 1/mm: largest curvature difference of a supporter */
#define SEED_SUPPORT_GAP 5.0F       /* mm: smallest radial distance of a supporter */
#define SEED_SUPPORT_WEIGHT 200.0F  /* added for each of up to two supporters */

typedef struct PB_ALIGNED {
    float r, z, x, y;   /* mm, relative to the beam line */
    float var_r, var_z; /* mm^2 */
    float tie_breaker;  /* y^2 + z^2 of the input coordinates */
    int32_t index;      /* row in the input */
} seed_point;

#endif
