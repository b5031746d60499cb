/* The double-precision half of the optimised searches. It computes the reach that filter.h needs
 * for a query, and turns the proposed candidates into an exact result. If the filter's bound does
 * not prove that result, it falls back to the exact search of search.h. */
#ifndef CAL_CONFIRM_H
#define CAL_CONFIRM_H

#include "kernels/calibration/filter.h"
#include "kernels/calibration/search.h"

enum {
    CAL_CANDIDATE_COUNT = 2,                       /* candidates for a match */
    CAL_SHORTLIST_LENGTH = CAL_NEIGHBOUR_COUNT + 1 /* for a neighbourhood; allows a tie for last */
};

static_assert(CAL_SHORTLIST_LENGTH + 1 == CAL_LONG_LIST_LENGTH);

/* m: how far beyond the best candidate a search looks for other points. */
#define CAL_SEARCH_MARGIN 0.01F

/* The result of the last search for a target point, which later passes reuse while the query stays
 * close. It is all zero before the first search. */
typedef struct PB_ALIGNED {
    float x, y, z;   /* the coarse query */
    float clearance; /* m: all map points except the candidates are farther from the query */
    /* Point indices. A missing candidate is stored as 0: an extra point cannot change the match. */
    int32_t candidates[CAL_CANDIDATE_COUNT];
} cal_match_cache;

/* The nearest candidate. If none is within the gate, it is CAL_NO_POINT at the distance CAL_GATE.
 */
typedef struct {
    double squared_distance; /* m^2 */
    int32_t point_index;
} cal_candidate;

/* Returns the nearer of cache->candidates, given their `squared_distances` and map `rows`. The
 * lower row wins a tie. */
PB_FN cal_candidate cal_choose_candidate(const double squared_distances[CAL_CANDIDATE_COUNT],
                                         const int32_t rows[CAL_CANDIDATE_COUNT],
                                         const cal_match_cache *cache) {
    /* Masks instead of branches, which the host would often mispredict. */
    int32_t second_mask = -((squared_distances[1] < squared_distances[0]) |
                            ((squared_distances[1] == squared_distances[0]) & (rows[1] < rows[0])));
    double minimum =
        squared_distances[1] < squared_distances[0] ? squared_distances[1] : squared_distances[0];
    int32_t point_index =
        (cache->candidates[0] & ~second_mask) | (cache->candidates[1] & second_mask);
    cal_candidate best = {minimum < CAL_GATE * CAL_GATE ? minimum : CAL_GATE * CAL_GATE,
                          cal_is_within_gate(minimum) ? point_index : CAL_NO_POINT};
    return best;
}

PB_FN cal_candidate cal_find_best_candidate(const cal_index *index, cal_vec query,
                                            const cal_match_cache *cache) {
    double squared_distances[CAL_CANDIDATE_COUNT];
    int32_t rows[CAL_CANDIDATE_COUNT];
    PB_UNROLLED
    for (int k = 0; k < CAL_CANDIDATE_COUNT; k++) {
        const cal_point *point = &index->points[cache->candidates[k]];
        squared_distances[k] = cal_squared_distance(query, point->position);
        rows[k] = point->row;
    }
    return cal_choose_candidate(squared_distances, rows, cache);
}

/* Returns false for a negative `clearance`. */
PB_FN bool cal_is_within_clearance(double squared_distance, float clearance) {
    return squared_distance < (double)clearance * fabsf(clearance);
}

/* Returns true if `query` has moved too little since the cached search for any other point to be
 * nearer than `best`. */
PB_FN bool cal_is_cached_match_valid(const cal_match_cache *cache, cal_coarse_point query,
                                     cal_candidate best) {
    cal_coarse_point cached_query = {cache->x, cache->y, cache->z};
    float displacement = cal_approximate_sqrtf(cal_compute_coarse_distance(query, cached_query)) *
                             (1 + CAL_ROUNDING) +
                         cal_compute_slack(query);
    return cal_is_within_clearance(best.squared_distance,
                                   cache->clearance * (1 - CAL_ROUNDING) - displacement);
}

PB_FN float cal_compute_match_reach(cal_coarse_point query, cal_candidate best) {
    return cal_compute_reach(cal_approximate_sqrtf((float)best.squared_distance) +
                                 CAL_SEARCH_MARGIN,
                             cal_compute_slack(query));
}

/* Returns the point index of the exact match of `query`, or CAL_NO_POINT. On entry
 * cache->candidates and `bound` are one lane's results from cal_propose_candidates; the rest of
 * `cache` is filled in. */
PB_FN int32_t cal_confirm_match(const cal_index *index, cal_vec query, float bound,
                                cal_match_cache *cache) {
    cal_coarse_point coarse = cal_make_coarse_point(index->origin, query);
    PB_UNROLLED
    for (int k = 0; k < CAL_CANDIDATE_COUNT; k++)
        cache->candidates[k] = cache->candidates[k] == CAL_NO_POINT ? 0 : cache->candidates[k];
    cache->x = coarse.x;
    cache->y = coarse.y;
    cache->z = coarse.z;
    cache->clearance =
        cal_compute_clearance(cal_approximate_sqrtf(bound), cal_compute_slack(coarse));
    cal_candidate best = cal_find_best_candidate(index, query, cache);
    return cal_is_within_clearance(best.squared_distance, cache->clearance)
               ? best.point_index
               : cal_find_match_within(index, query, best.squared_distance);
}

/* Returns a reach that contains at least CAL_SHORTLIST_LENGTH points: those adjacent to
 * `point_index` in Morton order. */
PB_FN float cal_compute_neighbour_reach(const cal_index *index, int32_t point_index) {
    int32_t end = point_index + CAL_SHORTLIST_LENGTH / 2 + 1;
    end = end < CAL_SHORTLIST_LENGTH ? CAL_SHORTLIST_LENGTH : end;
    end = end > index->count ? index->count : end;
    float farthest = 0;
    PB_ROLLED
    for (int32_t i = end > CAL_SHORTLIST_LENGTH ? end - CAL_SHORTLIST_LENGTH : 0; i < end; i++)
        farthest = cal_maxf(
            farthest, cal_compute_coarse_distance(index->coarse[i], index->coarse[point_index]));
    return cal_compute_reach(cal_approximate_sqrtf(farthest) * 1.01F,
                             2 * cal_compute_slack(index->coarse[point_index]));
}

/* The proposed neighbours of one map point. */
typedef struct PB_ALIGNED {
    int32_t point_indices[CAL_SHORTLIST_LENGTH];
    float bound; /* m^2: lower bound on the coarse distance of all other points */
} cal_shortlist;

typedef struct {
    double squared_distance;
    int32_t row, point_index;
} cal_shortlist_entry;

/* Bubble sort by distance, then row. The list is nearly sorted, and constant indices let the device
 * keep it in registers. */
PB_FN void cal_sort_shortlist(cal_shortlist_entry list[CAL_SHORTLIST_LENGTH]) {
    PB_ROLLED
    for (bool swapped = true; swapped;) {
        swapped = false;
        PB_UNROLLED
        for (int k = 1; k < CAL_SHORTLIST_LENGTH; k++) {
            cal_shortlist_entry previous = list[k - 1], next = list[k];
            if (next.squared_distance <= previous.squared_distance &&
                (next.squared_distance < previous.squared_distance || next.row < previous.row)) {
                list[k - 1] = next;
                list[k] = previous;
                swapped = true;
            }
        }
    }
}

/* Fills `point_indices` with the exact nearest neighbours of `point_index`, nearest first. */
PB_FN void cal_confirm_neighbours(const cal_index *index, int32_t point_index,
                                  const cal_shortlist *list,
                                  int32_t point_indices[CAL_NEIGHBOUR_COUNT]) {
    cal_vec query = index->points[point_index].position;
    cal_shortlist_entry entries[CAL_SHORTLIST_LENGTH];
    PB_UNROLLED
    for (int k = 0; k < CAL_SHORTLIST_LENGTH; k++) {
        int32_t candidate = list->point_indices[k];
        cal_point point = index->points[candidate == CAL_NO_POINT ? point_index : candidate];
        cal_shortlist_entry entry = {
            candidate == CAL_NO_POINT ? INFINITY : cal_squared_distance(query, point.position),
            point.row, candidate};
        entries[k] = entry;
    }
    cal_sort_shortlist(entries);
    PB_UNROLLED
    for (int k = 0; k < CAL_NEIGHBOUR_COUNT; k++)
        point_indices[k] = entries[k].point_index;
    double limit = entries[CAL_NEIGHBOUR_COUNT - 1].squared_distance;
    if (cal_is_within_clearance(
            limit, cal_compute_clearance(cal_approximate_sqrtf(list->bound),
                                         cal_compute_slack(index->coarse[point_index]))))
        return;
    cal_nearest nearest;
    cal_reset_nearest(&nearest, CAL_NEIGHBOUR_COUNT, limit);
    cal_search_nearest(index, query, &nearest);
    PB_UNROLLED
    for (int k = 0; k < CAL_NEIGHBOUR_COUNT; k++)
        point_indices[k] = nearest.point_indices[k];
}

#endif
