/* Pairs each bottom only with the tops that have nearly its slope.
 *
 * The variance of a slope difference is at most (bottom.spread + top.spread)^2, which bounds the
 * difference. A few tops have a far larger spread than the rest, so tops are divided into *tiers*
 * by spread, and each tier into *buckets* by slope. A *slot* is one bucket of one tier. The bottoms
 * are sorted as an extra last tier, so that adjacent threads scan similar windows. */
#ifndef SEED_WINDOW_H
#define SEED_WINDOW_H

#include "kernels/seed-finding/ranking.h"

enum {
    SEED_TIER_COUNT = 3,     /* of tops */
    SEED_BUCKET_COUNT = 256, /* per tier */
    SEED_SLOT_COUNT = (SEED_TIER_COUNT + 1) * SEED_BUCKET_COUNT,
    SEED_LIST_CAPACITY = 32, /* candidates of one bottom */
    SEED_BATCH_SIZE = SEED_LIST_CAPACITY / 2
};

/* Monotonic in `slope`, apart from rounding errors that the margin of seed_compute_window_radius
 * covers. */
PB_FN int32_t seed_get_bucket(float slope) {
    float bounded = slope < -8 ? -8 : slope < 8 ? slope : 8;
    return (int32_t)((pb_fast_dividef(bounded, 3 + fabsf(bounded)) + 0.73F) *
                     (SEED_BUCKET_COUNT / 1.46F));
}

PB_FN int32_t seed_get_slot(const seed_doublet *doublet, int role) {
    int tier = role == SEED_BOTTOM ? (int)SEED_TIER_COUNT
                                   : (doublet->spread > 0.012F) + (doublet->spread > 0.04F);
    return tier * SEED_BUCKET_COUNT + seed_get_bucket(doublet->slope);
}

/* A middle point's partners, sorted by slot. */
typedef struct {
    const seed_point *points, *middle;
    const seed_doublet *doublets; /* the tops, then the bottoms */
    const int32_t *starts;        /* [SEED_SLOT_COUNT + 1]: first index of each slot */
    const float *max_spreads;     /* [SEED_TIER_COUNT] */
} seed_partners;

/* The range [begin, end) of seed_partners.doublets that remains of a window in one tier. */
typedef struct {
    int32_t next_tier, begin, end;
} seed_cursor;

/* Returns the largest slope difference between `bottom` and a candidate top whose spread is at most
 * `max_spread`. */
PB_FN float seed_compute_window_radius(const seed_doublet *bottom, float max_spread) {
    float spread = bottom->spread + max_spread;
    return 1.001F * pb_fast_sqrtf(spread * spread +
                                  seed_compute_scattering(bottom, 1 / SEED_MIN_MOMENTUM)) +
           1e-4F;
}

/* Returns the buckets of `tier` that cover the slopes from `low` to `high`. */
PB_FN seed_cursor seed_make_window(const seed_partners *partners, int32_t tier, float low,
                                   float high) {
    const int32_t *starts = partners->starts + (ptrdiff_t)tier * SEED_BUCKET_COUNT;
    seed_cursor window = {tier + 1, starts[seed_get_bucket(low)],
                          starts[seed_get_bucket(high) + 1]};
    return window;
}

PB_FN seed_cursor seed_open_window(const seed_partners *partners, const seed_doublet *bottom,
                                   int32_t tier) {
    float radius = seed_compute_window_radius(bottom, partners->max_spreads[tier]);
    return seed_make_window(partners, tier, bottom->slope - radius, bottom->slope + radius);
}

/* Iterates over the candidates of `bottom` in all tiers, and returns false after the last.
 * Zero-initialize `cursor` before the first call. */
PB_FN bool seed_find_next_candidate(const seed_partners *partners, const seed_doublet *bottom,
                                    seed_cursor *cursor, seed_candidate *candidate) {
    for (;; *cursor = seed_open_window(partners, bottom, cursor->next_tier)) {
        while (cursor->begin < cursor->end)
            if (seed_is_candidate(partners->middle, bottom, &partners->doublets[cursor->begin++],
                                  candidate))
                return true;
        if (cursor->next_tier == SEED_TIER_COUNT)
            return false;
    }
}

/* A union keeps the stack within 1 KB, above which the driver enlarges every thread's stack. */
typedef union {
    seed_candidate list[SEED_LIST_CAPACITY];
    struct {
        seed_candidate candidate;
        seed_support support;
    } batch[SEED_BATCH_SIZE];
} seed_candidate_buffer;

/* Scores a bottom with any number of candidates. For each batch of them, it enumerates all
 * candidates again to find their supporters. */
PB_FN void seed_score_in_batches(const seed_partners *partners, const seed_doublet *bottom,
                                 seed_candidate_buffer *buffer, seed_result *result) {
    seed_cursor outer = {0, 0, 0};
    seed_candidate candidate;
    for (int32_t count = SEED_BATCH_SIZE; count == SEED_BATCH_SIZE;) {
        PB_ROLLED
        for (count = 0; count < SEED_BATCH_SIZE &&
                        seed_find_next_candidate(partners, bottom, &outer, &candidate);
             count++) {
            buffer->batch[count].candidate = candidate;
            buffer->batch[count].support = seed_make_empty_support();
        }
        for (seed_cursor inner = {0, 0, 0};
             seed_find_next_candidate(partners, bottom, &inner, &candidate);) {
            PB_ROLLED
            for (int32_t i = 0; i < count; i++)
                seed_update_support(partners->points, &buffer->batch[i].candidate, &candidate,
                                    &buffer->batch[i].support);
        }
        PB_ROLLED
        for (int32_t i = 0; i < count; i++)
            seed_score_candidate(partners->points, partners->middle, bottom,
                                 &buffer->batch[i].candidate, buffer->batch[i].support, result);
    }
}

/* Finds and scores the candidates of `bottom`. In nearly every iteration some thread of the warp
 * passes the prefilter, but few threads pass it twice, so the exact cuts are deferred until all
 * windows are scanned. The loop prefetches one doublet, so partners->doublets must have a readable
 * entry after the last top. */
PB_FN void seed_process_bottom(const seed_partners *partners, seed_doublet bottom,
                               seed_result *result) {
    int32_t prefiltered[SEED_LIST_CAPACITY];
    uint32_t count = 0;
    PB_ROLLED
    for (int32_t tier = 0; tier < SEED_TIER_COUNT; tier++) {
        seed_cursor window = seed_open_window(partners, &bottom, tier);
        seed_doublet next = partners->doublets[window.begin];
        PB_ROLLED
        for (; window.begin < window.end; window.begin++) {
            const seed_doublet top = next;
            next = partners->doublets[window.begin + 1];
            if (seed_passes_prefilter(partners->middle, &bottom, &top))
                prefiltered[count++ % SEED_LIST_CAPACITY] = window.begin;
        }
    }
    seed_candidate_buffer buffer;
    if (count > SEED_LIST_CAPACITY) {
        seed_score_in_batches(partners, &bottom, &buffer, result);
        return;
    }
    int32_t candidate_count = 0;
    PB_ROLLED
    for (uint32_t i = 0; i < count; i++) {
        const seed_doublet top = partners->doublets[prefiltered[i]];
        candidate_count +=
            seed_is_candidate(partners->middle, &bottom, &top, &buffer.list[candidate_count]);
    }
    seed_score_list(partners->points, partners->middle, &bottom, buffer.list, candidate_count,
                    result);
}

/* The fields of seed_point that determine a neighbour's role. Four times as many fit in a cache
 * line. */
typedef struct __attribute__((aligned(8))) {
    float r, z;
} seed_position;

/* The scratch lists of a block: the partners' point indices, their slots, and the point indices
 * sorted by slot. */
enum { SEED_LIST_UNSORTED, SEED_LIST_SLOTS, SEED_LIST_SORTED, SEED_LIST_COUNT };

/* The parameter of sorted_seeds. */
typedef struct {
    seed_event event;
    const seed_position *positions; /* [event.count] */
    seed_doublet *doublets;         /* [blocks][capacity] */
    int32_t *lists;                 /* [blocks][SEED_LIST_COUNT][capacity] */
    int32_t *next_middle;           /* the first unclaimed middle point; initially 0 */
    int32_t capacity;               /* the largest neighbour count of any point */
} seed_sorted_job;

#endif
