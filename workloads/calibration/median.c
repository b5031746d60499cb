#include "workloads/calibration/median.h"

#include "harness/base/select.h"

static size_t count_below(const uint32_t *counts, int32_t end_bin) {
    size_t count = 0;
    for (int32_t bin = 0; bin < end_bin; bin++)
        count += counts[bin];
    return count;
}

static int32_t find_bin_of_rank(const uint32_t *counts, size_t rank) {
    int32_t bin = 0;
    for (; rank >= counts[bin]; bin++)
        rank -= counts[bin];
    return bin;
}

cal_median_bins cal_find_median_bins(const uint32_t counts[CAL_BIN_COUNT]) {
    size_t total = count_below(counts, CAL_BIN_COUNT);
    if (total == 0)
        return (cal_median_bins){0};
    int32_t low = find_bin_of_rank(counts, (total - 1) / 2),
            high = find_bin_of_rank(counts, total / 2);
    size_t below = count_below(counts, low);
    return (cal_median_bins){.total_count = total,
                             .low_bin = low,
                             .high_bin = high,
                             .below_count = below,
                             .candidate_count = count_below(counts, high + 1) - below};
}

double cal_select_median(cal_median_bins bins, double *candidates) {
    if (bins.total_count == 0)
        return NAN;
    return pb_select_mean_of_ranks(candidates, bins.candidate_count,
                                   (bins.total_count - 1) / 2 - bins.below_count,
                                   bins.total_count / 2 - bins.below_count);
}
