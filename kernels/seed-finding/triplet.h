/* The cuts on doublets and triplets. All arithmetic is float32 without fused multiply-add, so the
 * variants agree to the bit. */
#ifndef SEED_TRIPLET_H
#define SEED_TRIPLET_H

#include "kernels/fast_math.h"
#include "kernels/seed-finding/point.h"

/* The role of a neighbour of a middle point. A bottom or a top is a *partner*. */
enum { SEED_BOTTOM, SEED_TOP, SEED_NEITHER };

/* The neighbours of a bin. Points are sorted by bin, so these are one index range in each of three
 * azimuthal sectors. */
typedef struct {
    int32_t first[3], count[3];
    int32_t total; /* sum of `count` */
} seed_neighbours;

/* Returns the point index of neighbour `i`, for `i` below neighbours->total. */
PB_FN int32_t seed_get_neighbour(const seed_neighbours *neighbours, int32_t i) {
    int32_t first_two_count = neighbours->count[0] + neighbours->count[1];
    if (i < neighbours->count[0])
        return neighbours->first[0] + i;
    if (i < first_two_count)
        return neighbours->first[1] + i - neighbours->count[0];
    return neighbours->first[2] + i - first_two_count;
}

/* Returns the role of the point at (`r`, `z`). It has no branches, so that loops vectorise. */
PB_FN int seed_classify_neighbour(float middle_r, float middle_z, float r, float z) {
    float gap = r - middle_r;
    float slope = (z - middle_z) / gap;
    int passes = (fabsf(gap) >= SEED_MIN_GAP) & (fabsf(gap) <= SEED_MAX_GAP) &
                 (fabsf(slope) <= SEED_MAX_SLOPE) &
                 (fabsf(middle_z - slope * middle_r) <= SEED_COLLISION_REGION);
    return passes ? gap > 0 : (int)SEED_NEITHER;
}

/* A partner in the conformal frame of a middle point. */
typedef struct PB_ALIGNED {
    float slope, variance; /* dz per mm of transverse distance, and its variance */
    float inverse_length;  /* 1/mm: of the transverse distance */
    float spread;          /* approximately sqrt(variance) */
    float u, v;            /* 1/mm: conformal coordinates */
    float r;               /* mm: the partner's radius */
    int32_t point;         /* the partner's index in seed_event.points */
} seed_doublet;

/* Returns the doublet of `middle` and points[partner]. Unless `exact` is set, it is accurate enough
 * only for seed_get_slot. */
PB_FN seed_doublet seed_make_doublet(const seed_point *middle, const seed_point *points,
                                     int32_t partner, bool exact) {
    const seed_point *p = &points[partner];
    float cosine = middle->x / middle->r, sine = middle->y / middle->r;
    float dx = p->x - middle->x, dy = p->y - middle->y;
    float squared = dx * dx + dy * dy;
    float inverse_squared = exact ? 1 / squared : pb_fast_dividef(1, squared);
    float inverse = exact ? sqrtf(inverse_squared) : pb_fast_sqrtf(inverse_squared);
    float slope = (p->r > middle->r ? p->z - middle->z : middle->z - p->z) * inverse;
    float variance =
        (middle->var_z + p->var_z + slope * slope * (middle->var_r + p->var_r)) * inverse_squared;
    seed_doublet doublet = {slope,
                            variance,
                            inverse,
                            pb_fast_sqrtf(variance),
                            (dx * cosine + dy * sine) * inverse_squared,
                            (dy * cosine - dx * sine) * inverse_squared,
                            p->r,
                            partner};
    return doublet;
}

PB_FN seed_doublet seed_make_exact_doublet(const seed_point *middle, const seed_point *points,
                                           int32_t partner) {
    return seed_make_doublet(middle, points, partner, true);
}

/* The helix through a bottom, a middle and a top. */
typedef struct {
    float curvature, impact; /* signed inverse diameter in 1/mm; impact parameter in mm */
    float slope, r;          /* of the top */
    int32_t top;             /* index in seed_event.points */
} seed_candidate;

/* Returns the variance that multiple scattering adds to the slope. `inverse_momentum` is in 1/MeV.
 */
PB_FN float seed_compute_scattering(const seed_doublet *bottom, float inverse_momentum) {
    float angle = SEED_SCATTERING * inverse_momentum;
    return (1 + bottom->slope * bottom->slope) * (angle * angle);
}

/* Returns the squared difference of the two slopes, minus its variance from measurement errors. */
PB_FN float seed_compute_slope_excess(const seed_point *middle, const seed_doublet *bottom,
                                      const seed_doublet *top) {
    float correlation = 2 * (middle->var_z + bottom->slope * top->slope * middle->var_r) *
                        bottom->inverse_length * top->inverse_length;
    return (bottom->slope - top->slope) * (bottom->slope - top->slope) -
           (bottom->variance + top->variance + correlation);
}

/* The impact cut with a margin of 1% and no division. It rejects most pairs. */
PB_FN bool seed_passes_loose_impact_cut(const seed_point *middle, const seed_doublet *bottom,
                                        const seed_doublet *top) {
    float du = top->u - bottom->u;
    return middle->r * fabsf((top->v - bottom->v) * (1 + bottom->u * middle->r) -
                             du * (bottom->v * middle->r)) <=
           1.01F * SEED_MAX_IMPACT * fabsf(du);
}

/* The scattering cut at the minimum momentum, where it is loosest. */
PB_FN bool seed_passes_loose_scattering_cut(const seed_doublet *bottom, float slope_excess) {
    return !(slope_excess > seed_compute_scattering(bottom, 1 / SEED_MIN_MOMENTUM));
}

/* Fits a line in the conformal frame. If both doublets have the same u, the impact is not finite.
 */
PB_FN seed_candidate seed_fit_helix(const seed_point *middle, const seed_doublet *bottom,
                                    const seed_doublet *top) {
    float alpha = (top->v - bottom->v) / (top->u - bottom->u);
    float beta = bottom->v - alpha * bottom->u;
    seed_candidate helix = {beta / sqrtf(1 + alpha * alpha),
                            middle->r * fabsf(alpha - beta * middle->r), top->slope, top->r,
                            top->point};
    return helix;
}

/* The exact cuts on impact, momentum and scattering. */
PB_FN bool seed_passes_helix_cuts(const seed_doublet *bottom, const seed_candidate *helix,
                                  float slope_excess) {
    float inverse_momentum = fabsf(helix->curvature) * (2 / SEED_BENDING);
    float capped =
        inverse_momentum > 1 / SEED_MOMENTUM_CAP ? inverse_momentum : 1 / SEED_MOMENTUM_CAP;
    return (helix->impact <= SEED_MAX_IMPACT) & (fabsf(helix->curvature) * SEED_MIN_DIAMETER <= 1) &
           (slope_excess <= seed_compute_scattering(bottom, capped));
}

/* A version of seed_passes_helix_cuts without division, which passes every candidate and few other
 * pairs. A partner's u and v are at most 1 / SEED_MIN_GAP, so rounding changes a curvature by less
 * than 2e-7. That is 0.7% of `min_curvature`, and the margin on its square is 3%. */
PB_FN bool seed_passes_prefilter(const seed_point *middle, const seed_doublet *bottom,
                                 const seed_doublet *top) {
    const float min_curvature = SEED_BENDING / (2 * SEED_MOMENTUM_CAP);
    float du = top->u - bottom->u, dv = top->v - bottom->v;
    float cross = bottom->v * du - bottom->u * dv;
    /* The squared curvature is bend / chord. */
    float chord = du * du + dv * dv, bend = cross * cross;
    float min_bend = min_curvature * min_curvature * chord;
    float capped = bend > min_bend ? bend : min_bend;
    return (int)seed_passes_loose_impact_cut(middle, bottom, top) &
           (bend * (SEED_MIN_DIAMETER * SEED_MIN_DIAMETER / 1.03F) <= chord) &
           (seed_compute_slope_excess(middle, bottom, top) * chord <=
            1.03F * seed_compute_scattering(bottom, 2 / SEED_BENDING) * capped);
}

/* Applies all triplet cuts, cheapest first. `*candidate` is valid only if it returns true. */
PB_FN bool seed_is_candidate(const seed_point *middle, const seed_doublet *bottom,
                             const seed_doublet *top, seed_candidate *candidate) {
    if (!seed_passes_loose_impact_cut(middle, bottom, top))
        return false;
    float slope_excess = seed_compute_slope_excess(middle, bottom, top);
    if (!seed_passes_loose_scattering_cut(bottom, slope_excess))
        return false;
    *candidate = seed_fit_helix(middle, bottom, top);
    return seed_passes_helix_cuts(bottom, candidate, slope_excess);
}

#endif
