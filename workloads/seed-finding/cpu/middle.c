#include "workloads/seed-finding/cpu/middle.h"

#include "harness/base/target_clones.h"

enum { MASK_BITS = 32 };

PB_FN void store_doublet(seed_columns columns, int32_t i, seed_doublet doublet) {
    columns.slope[i] = doublet.slope;
    columns.variance[i] = doublet.variance;
    columns.inverse_length[i] = doublet.inverse_length;
    columns.spread[i] = doublet.spread;
    columns.u[i] = doublet.u;
    columns.v[i] = doublet.v;
}

PB_FN seed_doublet load_doublet(seed_columns columns, int32_t i) {
    return (seed_doublet){columns.slope[i],  columns.variance[i], columns.inverse_length[i],
                          columns.spread[i], columns.u[i],        .v = columns.v[i]};
}

/* Returns 1 if bottom `i` of `columns` and `top` pass the prefilter, and otherwise 0. */
PB_FN uint32_t prefilter_pair(const seed_point *middle, seed_columns columns, int32_t i,
                              seed_doublet top) {
    const seed_doublet bottom = load_doublet(columns, i);
    return seed_passes_prefilter(middle, &bottom, &top);
}

/* Fills scratch.unsorted_indices, and returns the number of partners. */
PB_FN int32_t find_partners(const seed_event *event, int32_t middle, seed_scratch scratch,
                            int32_t *top_count) {
    const seed_neighbours *neighbours = &event->neighbours[event->bins[middle]];
    float r = scratch.radii[middle], z = scratch.z_values[middle];
    int32_t count = 0, tops_found = 0, *is_partner = scratch.slots;
    for (int k = 0; k < 3; k++) {
        int32_t first = neighbours->first[k], length = neighbours->count[k];
        for (int32_t i = 0; i < length; i++) {
            int role = seed_classify_neighbour(r, z, scratch.radii[first + i],
                                               scratch.z_values[first + i]);
            is_partner[i] = role != SEED_NEITHER;
            tops_found += role == SEED_TOP;
        }
#pragma GCC unroll 4
        for (int32_t i = 0; i < length; i++) {
            scratch.unsorted_indices[count] = first + i;
            count += is_partner[i];
        }
    }
    *top_count = tops_found;
    return count;
}

PB_FN void make_doublets(const seed_point *points, seed_point middle, int32_t count,
                         seed_scratch scratch) {
    for (int32_t i = 0; i < count; i++)
        scratch.gathered[i] = points[scratch.unsorted_indices[i]];
#pragma GCC ivdep
    for (int32_t i = 0; i < count; i++) {
        seed_doublet doublet = seed_make_exact_doublet(&middle, &scratch.gathered[i], 0);
        store_doublet(scratch.unsorted, i, doublet);
        scratch.slots[i] = seed_get_slot(&doublet, doublet.r > middle.r);
    }
}

/* Counting sort by slot. `starts` must be zero on entry; afterwards starts[slot] is the first index
 * of the slot. */
PB_FN void sort_partners(int32_t count, seed_scratch scratch, int32_t starts[SEED_SLOT_COUNT + 2]) {
    for (int32_t i = 0; i < count; i++)
        starts[scratch.slots[i] + 2]++;
    for (int32_t slot = 0, total = 0; slot < SEED_SLOT_COUNT; slot++)
        starts[slot + 2] = total += starts[slot + 2];
    int32_t *order = scratch.window_tops; /* unused until find_seeds */
    for (int32_t i = 0; i < count; i++)
        order[starts[scratch.slots[i] + 1]++] = i;
#pragma GCC ivdep
    for (int32_t i = 0; i < count; i++) {
        store_doublet(scratch.sorted, i, load_doublet(scratch.unsorted, order[i]));
        scratch.sorted_indices[i] = scratch.unsorted_indices[order[i]];
    }
}

PB_FN void find_max_spreads(const int32_t *starts, seed_scratch scratch,
                            float max_spreads[SEED_TIER_COUNT]) {
    for (ptrdiff_t tier = 0; tier < SEED_TIER_COUNT; tier++) {
        float maximum = 0;
#pragma omp simd reduction(max : maximum)
        for (int32_t i = starts[tier * SEED_BUCKET_COUNT];
             i < starts[(tier + 1) * SEED_BUCKET_COUNT]; i++)
            maximum = scratch.sorted.spread[i] > maximum ? scratch.sorted.spread[i] : maximum;
        max_spreads[tier] = maximum;
    }
}

/* Fills scratch.window_tops with the union of the windows of bottoms [first, end), which have
 * similar slopes. Returns the number of tops. */
PB_FN int32_t list_window_tops(const seed_partners *partners, seed_scratch scratch, int32_t first,
                               int32_t end) {
    float lowest = INFINITY, highest = -INFINITY, spread = 0;
#pragma omp simd reduction(min : lowest) reduction(max : highest, spread)
    for (int32_t i = first; i < end; i++) {
        lowest = scratch.sorted.slope[i] < lowest ? scratch.sorted.slope[i] : lowest;
        highest = scratch.sorted.slope[i] > highest ? scratch.sorted.slope[i] : highest;
        spread = scratch.sorted.spread[i] > spread ? scratch.sorted.spread[i] : spread;
    }
    const seed_doublet worst_case = {-lowest > highest ? lowest : highest, .spread = spread};
    int32_t count = 0;
    for (int32_t tier = 0; tier < SEED_TIER_COUNT; tier++) {
        float radius = seed_compute_window_radius(&worst_case, partners->max_spreads[tier]);
        seed_cursor window = seed_make_window(partners, tier, lowest - radius, highest + radius);
        /* Write whole vectors, because the exit of such a short loop would be mispredicted. */
        int32_t done = 0;
        do {
#pragma GCC unroll 1
            for (int32_t k = 0; k < SEED_LANES; k++)
                scratch.window_tops[count + done + k] = window.begin + done + k;
        } while ((done += SEED_LANES) < window.end - window.begin);
        count += window.end - window.begin;
    }
    return count;
}

/* Fills scratch.prefilter_masks for the SEED_LANES bottoms from `first`. Returns a bit for each
 * lane in which any top passes. */
PB_FN uint32_t prefilter_group(const seed_point *middle, seed_scratch scratch, int32_t first,
                               int32_t top_count) {
    uint32_t combined_masks[SEED_LANES] = {0};
    for (int32_t start = 0; start < top_count; start += MASK_BITS) {
        uint32_t masks[SEED_LANES] = {0};
        for (int32_t i = start; i < top_count && i < start + MASK_BITS; i++) {
            const seed_doublet top = load_doublet(scratch.sorted, scratch.window_tops[i]);
            uint32_t bit = 1U << (i - start);
#pragma GCC unroll 1
            for (int32_t lane = 0; lane < SEED_LANES; lane++)
                masks[lane] |= -prefilter_pair(middle, scratch.sorted, first + lane, top) & bit;
        }
        for (int32_t lane = 0; lane < SEED_LANES; lane++)
            combined_masks[lane] |= scratch.prefilter_masks[start / MASK_BITS][lane] = masks[lane];
    }
    uint32_t lane_mask = 0;
    for (int32_t lane = 0; lane < SEED_LANES; lane++)
        lane_mask |= (uint32_t)(combined_masks[lane] != 0) << lane;
    return lane_mask;
}

PB_FN seed_doublet load_full_doublet(seed_scratch scratch, int32_t i) {
    seed_doublet doublet = load_doublet(scratch.sorted, i);
    doublet.point = scratch.sorted_indices[i];
    doublet.r = scratch.radii[doublet.point];
    return doublet;
}

/* Applies the exact cuts to the prefiltered tops of bottom `first + lane`, and scores the
 * candidates. */
PB_FN void score_bottom(seed_partners *partners, seed_scratch scratch, int32_t first, int lane,
                        int32_t top_count, seed_result *result) {
    const seed_doublet bottom = load_full_doublet(scratch, first + lane);
    seed_candidate_buffer buffer;
    int32_t count = 0;
    for (int32_t start = 0; start < top_count; start += MASK_BITS)
        for (uint32_t remaining = scratch.prefilter_masks[start / MASK_BITS][lane];
             remaining && count < SEED_LIST_CAPACITY; remaining &= remaining - 1) {
            const seed_doublet top =
                load_full_doublet(scratch, scratch.window_tops[start + __builtin_ctz(remaining)]);
            count += seed_is_candidate(partners->middle, &bottom, &top, &buffer.list[count]);
        }
    if (count < SEED_LIST_CAPACITY) {
        seed_score_list(partners->points, partners->middle, &bottom, buffer.list, count, result);
        return;
    }
    for (int32_t i = 0; !partners->doublets && i < partners->starts[SEED_SLOT_COUNT]; i++)
        scratch.doublets[i] = load_full_doublet(scratch, i);
    partners->doublets = scratch.doublets;
    seed_score_in_batches(partners, &bottom, &buffer, result);
}

PB_FN void find_seeds(seed_partners *partners, seed_scratch scratch, int32_t first, int32_t end,
                      seed_result *result) {
    const seed_point middle = *partners->middle;
    for (; first < end; first += SEED_LANES) {
        int32_t bottom_count = end - first < SEED_LANES ? end - first : SEED_LANES;
        int32_t top_count = list_window_tops(partners, scratch, first, first + bottom_count);
        for (uint32_t lane_mask =
                 prefilter_group(&middle, scratch, first, top_count) & ((1U << bottom_count) - 1);
             lane_mask; lane_mask &= lane_mask - 1)
            score_bottom(partners, scratch, first, __builtin_ctz(lane_mask), top_count, result);
    }
}

PB_TARGET_CLONES static seed_result process_middle(const seed_event *event, int32_t middle_index,
                                                   seed_scratch scratch) {
    const seed_point middle = event->points[middle_index];
    int32_t top_count, count = find_partners(event, middle_index, scratch, &top_count);
    seed_result result = {.partner_counts = {count - top_count, top_count}};
    if (top_count == 0 || top_count == count)
        return result;
    int32_t starts[SEED_SLOT_COUNT + 2] = {0};
    float max_spreads[SEED_TIER_COUNT];
    make_doublets(event->points, middle, count, scratch);
    sort_partners(count, scratch, starts);
    find_max_spreads(starts, scratch, max_spreads);
    seed_partners partners = {event->points, &middle, nullptr, starts, max_spreads};
    find_seeds(&partners, scratch, top_count, count, &result);
    return result;
}

seed_result seed_process_middle(const seed_event *event, int32_t middle_index,
                                seed_scratch scratch) {
    return process_middle(event, middle_index, scratch);
}
