/* A histogram of absolute residuals, which narrows the search for a median to a few values. */
#ifndef CAL_BINS_H
#define CAL_BINS_H

#include "kernels/calibration/portable.h"

#include <string.h>

enum { CAL_BIN_COUNT = 4096 };

/* Returns the exponent of `value` and the first seven bits of its mantissa. */
PB_FN int32_t cal_get_leading_bits(double value) {
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (int32_t)(bits >> 45);
}

/* Returns a bin that is monotonic in `abs_residual`, with 128 bins for each power of two below 1 m.
 * Returns -1 for CAL_NO_RESIDUAL. */
PB_FN int32_t cal_get_residual_bin(double abs_residual) {
    int32_t bin = cal_get_leading_bits(abs_residual) - cal_get_leading_bits(1.0) + CAL_BIN_COUNT;
    return abs_residual < 0 ? -1 : bin < 0 ? 0 : bin < CAL_BIN_COUNT ? bin : CAL_BIN_COUNT - 1;
}

#endif
