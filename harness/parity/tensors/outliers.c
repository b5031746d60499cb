#include "harness/parity/tensors/outliers.h"

#include "harness/base/random.h"
#include "harness/parity/tensors/formats.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

enum { CHUNK_COUNT = 128, CHUNK_ROWS = 16, MAX_ROW_VALUES = 2 };
/* A mask is at least this many times larger than every other value. */
constexpr double MIN_MASK_GAP = 8;
/* This share of a mask's values lies within this factor, which admits a mask added to scores. */
constexpr double MASK_CORE_SHARE = 0.8;
constexpr double MAX_MASK_WIDTH = 1.02;
/* An outlier exceeds this quantile of the nonzero magnitudes by this factor. */
constexpr double BULK_QUANTILE = 0.8;
constexpr double OUTLIER_FACTOR = 16;

typedef struct {
    double magnitudes[CHUNK_COUNT * CHUNK_ROWS * MAX_ROW_VALUES]; /* finite, nonzero and sorted */
    size_t count;
    bool has_zero;
} magnitude_sample;

static int compare_doubles(const void *first, const void *second) {
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

static bool add_chunk(const pb_tensor *tensor, size_t first_row, size_t row_count,
                      magnitude_sample *sample) {
    double stored[CHUNK_ROWS * MAX_ROW_VALUES], values[CHUNK_ROWS * MAX_ROW_VALUES];
    if (!pb_read_rows(tensor, first_row, row_count, stored))
        return false;
    pb_widen_values(tensor->type, stored, row_count * tensor->column_count, values);
    for (size_t i = 0; i < row_count * tensor->column_count * pb_get_packing_factor(tensor->type);
         i++) {
        sample->has_zero |= values[i] == 0;
        if (isfinite(values[i]) && values[i] != 0)
            sample->magnitudes[sample->count++] = fabs(values[i]);
    }
    return true;
}

/* Reads one chunk from each of equal intervals. Its offset is random, since a fixed offset would
 * select the same columns of a matrix every time. */
static bool read_sample(const pb_tensor *tensor, magnitude_sample *sample) {
    size_t interval = (tensor->row_count + CHUNK_COUNT - 1) / CHUNK_COUNT;
    interval = interval < CHUNK_ROWS ? CHUNK_ROWS : interval;
    pb_random random = pb_create_random_stream(0, tensor->row_count);
    for (size_t start = 0; start < tensor->row_count; start += interval) {
        size_t length = tensor->row_count - start < interval ? tensor->row_count - start : interval;
        size_t row_count = length < CHUNK_ROWS ? length : CHUNK_ROWS;
        size_t offset = pb_draw_bits(&random) % (length - row_count + 1);
        if (!add_chunk(tensor, start + offset, row_count, sample))
            return false;
    }
    qsort(sample->magnitudes, sample->count, sizeof *sample->magnitudes, compare_doubles);
    return true;
}

static bool is_nearly_constant(const double *sorted, size_t count) {
    size_t margin = (size_t)((double)count * (1 - MASK_CORE_SHARE) / 2);
    return count >= 2 && sorted[count - 1 - margin] <= MAX_MASK_WIDTH * sorted[margin];
}

bool pb_find_outlier_thresholds(const pb_tensor *tensor, pb_outlier_thresholds *thresholds,
                                pb_error *error) {
    assert(tensor->column_count * pb_get_packing_factor(tensor->type) <= MAX_ROW_VALUES);
    PB_AUTO magnitude_sample *sample = pb_allocate_zeroed(1, sizeof *sample);
    if (!read_sample(tensor, sample))
        return pb_fail(error, PB_TRUNCATED_MESSAGE);

    const double *sorted = sample->magnitudes;
    /* Masks are removed from the largest magnitude down, since a tensor may have several. */
    size_t unmasked_count = sample->count;
    thresholds->mask = INFINITY;
    for (size_t i = sample->count; i--;) {
        bool follows_gap = i ? sorted[i] >= MIN_MASK_GAP * sorted[i - 1] : sample->has_zero;
        if (follows_gap && is_nearly_constant(sorted + i, unmasked_count - i)) {
            thresholds->mask = sorted[i] / 2;
            unmasked_count = i;
        }
    }
    thresholds->outlier = thresholds->mask;
    if (unmasked_count) {
        double quantile = sorted[(size_t)ceil(BULK_QUANTILE * (double)unmasked_count) - 1];
        thresholds->outlier = fmin(thresholds->mask, OUTLIER_FACTOR * quantile);
    }
    return true;
}
