/* Compares two tensors in full, on several threads, with memory use independent of their size. */
#ifndef PB_PARITY_TENSORS_COMPARE_H
#define PB_PARITY_TENSORS_COMPARE_H

#include "harness/parity/tensors/tensor.h"

#include <math.h>

enum { PB_WORST_ROWS = 4 };

/* The tolerances of a comparison. A value `b` matches the baseline's value `a` if
 *
 *     |a - b| <= max(absolute, relative * max(|a|, |b|)) + each * (scale + |a|)
 *
 * where `scale` is the root mean square of the baseline. In addition, the root mean square of all
 * differences must be at most overall * scale. */
typedef struct {
    double absolute, relative, each, overall;
} pb_limits;

/* Returns the difference between `value` and `baseline` as a multiple of the allowed difference, so
 * a result above 1 is a mismatch. NaN and each infinity match only themselves. */
double pb_compute_excess(pb_limits limits, double scale, double baseline, double value);

/* Returns `value`, or the next larger double if it equals `baseline`. Use it for two 64-bit
 * integers that are known to differ, and may have been rounded to the same double. */
static inline double pb_ensure_distinct(double baseline, double value) {
    return value == baseline ? nextafter(value, INFINITY) : value;
}

typedef struct {
    size_t row;    /* the index in C order */
    double excess; /* the largest result of pb_compute_excess in the row */
} pb_mismatch;

typedef struct {
    size_t mismatch_count; /* rows */
    double scale, error;   /* the root mean squares of the baseline and of the differences */
    double peak;           /* the largest finite magnitude in the baseline */
    pb_mismatch worst[PB_WORST_ROWS]; /* by descending excess, which is 0 in unused entries */
} pb_discrepancy;

/* The result of comparing only a tensor's bulk: the values that are neither masks nor outliers. */
typedef struct {
    double threshold; /* the bulk's upper bound in magnitude; NaN if it was not compared */
    size_t outlier_differences; /* outliers that are not masks, and differ between the tensors */
    /* `scale` is the bulk's. `error` is relative: the root mean square of each difference over the
     * sum of `scale` and the value's magnitude, with each term capped at limits.each. */
    pb_discrepancy discrepancy;
} pb_bulk_discrepancy;

/* Compares `tensor` with `baseline`, which must have the same type and shape, and fills `result`.
 * Finding the worst rows takes a second pass, which runs only if the tensors differ, and either may
 * exceed `limits` or `always_find_worst` is set. Fails on a read error or an interrupt. */
[[nodiscard]] bool pb_compare_tensors(const pb_tensor *baseline, const pb_tensor *tensor,
                                      pb_limits limits, bool always_find_worst,
                                      pb_discrepancy *result, pb_error *error);

/* Compares the bulk of the two tensors, and fills `result`. `whole` is the result of
 * pb_compare_tensors, and `limits` are the defaults of the element type. Compares nothing if the
 * tensors are equal or the bulk is the whole tensor. Fails on a read error or an interrupt. */
[[nodiscard]] bool pb_compare_bulk(const pb_tensor *baseline, const pb_tensor *tensor,
                                   pb_limits limits, const pb_discrepancy *whole,
                                   pb_bulk_discrepancy *result, pb_error *error);

#endif
