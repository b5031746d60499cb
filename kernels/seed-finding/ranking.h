/* Computes the weights of candidates, and keeps the best for each middle point. The result does not
 * depend on the order in which candidates are found. */
#ifndef SEED_RANKING_H
#define SEED_RANKING_H

#include "kernels/seed-finding/triplet.h"

#ifndef SEED_HOOKS
#define SEED_HOOKS "kernels/seed-finding/hooks.h"
#endif
#include SEED_HOOKS

/* A summary of a candidate's *supporters*: other tops with the same bottom, nearly the same
 * curvature and a different radius. The one with the lowest slope always counts. A second counts if
 * any is at least SEED_SUPPORT_GAP from that one in radius. */
typedef struct {
    int32_t first;                            /* point index of the first supporter, or -1 */
    float first_slope, first_r, min_r, max_r; /* the extremes are over all supporters */
} seed_support;

PB_FN seed_support seed_make_empty_support(void) {
    seed_support empty = {-1, INFINITY, 0, INFINITY, 0};
    return empty;
}

/* Adds `other` to `support` if it supports `candidate`. */
PB_FN void seed_update_support(const seed_point *points, const seed_candidate *candidate,
                               const seed_candidate *other, seed_support *support) {
    if (!(fabsf(other->curvature - candidate->curvature) <= SEED_CURVATURE_WINDOW &&
          fabsf(other->r - candidate->r) >= SEED_SUPPORT_GAP))
        return;
    support->min_r = other->r < support->min_r ? other->r : support->min_r;
    support->max_r = other->r > support->max_r ? other->r : support->max_r;
    if (other->slope < support->first_slope ||
        (other->slope == support->first_slope &&
         points[other->top].index < points[support->first].index)) {
        support->first = other->top;
        support->first_slope = other->slope;
        support->first_r = other->r;
    }
}

/* A seed of a given middle point. */
typedef struct {
    float weight, tie_breaker, z_vertex; /* z_vertex is in mm */
    int32_t bottom, top;                 /* indices in seed_event.points */
} seed_triplet;

/* The result for one middle point. Zero-initialize it. */
typedef struct {
    int32_t count;                 /* valid entries of `best` */
    int32_t partner_counts[2];     /* indexed by SEED_BOTTOM and SEED_TOP */
    int32_t candidate_count;       /* including those that seed_is_accepted rejects */
    seed_triplet best[SEED_RANKS]; /* best first */
} seed_result;

/* The total order of seeds: higher weight, higher tie_breaker, then lower input rows. */
PB_FN bool seed_ranks_before(const seed_point *points, const seed_triplet *a,
                             const seed_triplet *b) {
    if (a->weight != b->weight)
        return a->weight > b->weight;
    if (a->tie_breaker != b->tie_breaker)
        return a->tie_breaker > b->tie_breaker;
    return a->bottom != b->bottom ? points[a->bottom].index < points[b->bottom].index
                                  : points[a->top].index < points[b->top].index;
}

/* Inserts `seed` into result->best, and drops the last entry if the array is full. */
PB_FN void seed_insert_ranked(const seed_point *points, seed_triplet seed, seed_result *result) {
    int rank = result->count;
    result->count += rank < SEED_RANKS;
    PB_ROLLED
    for (; rank > 0 && seed_ranks_before(points, &seed, &result->best[rank - 1]); rank--)
        if (rank < SEED_RANKS)
            result->best[rank] = result->best[rank - 1];
    if (rank < SEED_RANKS)
        result->best[rank] = seed;
}

/* Computes the weight of `candidate`, and ranks it in `result` if the hook accepts it. */
PB_FN void seed_score_candidate(const seed_point *points, const seed_point *middle,
                                const seed_doublet *bottom, const seed_candidate *candidate,
                                seed_support support, seed_result *result) {
    const seed_point *b = &points[bottom->point], *t = &points[candidate->top];
    int supporters = support.first < 0 ? 0
                                       : 1 + (support.max_r - support.first_r >= SEED_SUPPORT_GAP ||
                                              support.first_r - support.min_r >= SEED_SUPPORT_GAP);
    seed_triplet seed = {-candidate->impact + SEED_SUPPORT_WEIGHT * (float)supporters +
                             seed_bonus(b, middle, t),
                         b->tie_breaker + middle->tie_breaker + t->tie_breaker,
                         middle->z - middle->r * bottom->slope, bottom->point, candidate->top};
    result->candidate_count++;
    if (seed_is_accepted(b, middle, t, seed.weight))
        seed_insert_ranked(points, seed, result);
}

/* Scores list[count], which must hold every candidate of `bottom` and `middle`. */
PB_FN void seed_score_list(const seed_point *points, const seed_point *middle,
                           const seed_doublet *bottom, const seed_candidate *list, int32_t count,
                           seed_result *result) {
    PB_ROLLED
    for (int32_t i = 0; i < count; i++) {
        seed_support support = seed_make_empty_support();
        PB_ROLLED
        for (int32_t k = 0; k < count; k++)
            seed_update_support(points, &list[i], &list[k], &support);
        seed_score_candidate(points, middle, bottom, &list[i], support, result);
    }
}

enum { SEED_THREADS = 128 }; /* per block */

/* The binned points of an event. The arrays are either all host memory or all device memory. */
typedef struct {
    const seed_point *points;          /* [count], sorted by bin */
    const int32_t *bins;               /* [count]: the bin of each point */
    const seed_neighbours *neighbours; /* [bin count] */
    seed_result *results;              /* [count] */
    int32_t count;
} seed_event;

#endif
