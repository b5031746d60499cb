/* Separates a tensor's masks and outliers from its bulk, so that they cannot dominate the scale of
 * a comparison. docs/outputs.md states the rules. */
#ifndef PB_PARITY_TENSORS_OUTLIERS_H
#define PB_PARITY_TENSORS_OUTLIERS_H

#include "harness/parity/tensors/tensor.h"

/* Magnitudes, with outlier <= mask. Each is INFINITY if no value is of that kind. */
typedef struct {
    double outlier; /* values up to this are the bulk */
    double mask;    /* values above this are a repeated constant */
} pb_outlier_thresholds;

/* Estimates the `thresholds` of `tensor` from an evenly spaced sample. A row must have at most two
 * values. Fails if the file cannot be read. */
[[nodiscard]] bool pb_find_outlier_thresholds(const pb_tensor *tensor,
                                              pb_outlier_thresholds *thresholds, pb_error *error);

#endif
