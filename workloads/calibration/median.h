/* An exact median of residual magnitudes, in two sweeps. The caller builds a histogram, finds the
 * bins that contain the median, collects the magnitudes in those bins, and selects among them. */
#ifndef CAL_MEDIAN_H
#define CAL_MEDIAN_H

#include "kernels/calibration/bins.h"

typedef struct {
    size_t total_count;
    int32_t low_bin, high_bin; /* the bins of the two middle values, which may be the same bin */
    size_t below_count;        /* values in the bins below low_bin */
    size_t candidate_count;    /* values in the bins from low_bin to high_bin */
} cal_median_bins;

/* Locates the median in the histogram `counts`. Every field is 0 for an empty histogram. */
cal_median_bins cal_find_median_bins(const uint32_t counts[CAL_BIN_COUNT]);
/* Returns the median, or NaN for an empty histogram. `candidates` holds the bins.candidate_count
 * values of those bins in any order, and is reordered. */
double cal_select_median(cal_median_bins bins, double *candidates);

#endif
