#include "workloads/calibration/input/row_width.h"

#include "harness/base/text.h"
#include "workloads/calibration/view.h"

enum { DEFAULT_WIDTH = 4, MIN_WIDTH = 3, MAX_WIDTH = 12, MAX_VALUES = 8192, FEATURES = 2 };

/* Returns the fraction of the variance of `feature` that lies between columns, for rows of `width`
 * values. */
static double compute_explained_variance(const float *feature, size_t count, size_t width) {
    double sums[MAX_WIDTH] = {0}, total = 0, squares = 0, between = 0;
    size_t rows = count / width;
    for (size_t row = 0; row < rows; row++)
        for (size_t column = 0; column < width; column++) {
            double value = feature[row * width + column];
            sums[column] += value;
            squares += value * value;
        }
    for (size_t column = 0; column < width; column++) {
        total += sums[column];
        between += sums[column] * sums[column] / (double)rows;
    }
    double mean_term = total * total / (double)(rows * width);
    return (between - mean_term) / (squares - mean_term + 1);
}

/* Tests whether, at the default width, a coordinate is an integer in every second row only. That
 * suggests rows of twice the width, with a ring number or padding. */
static bool has_alternating_rows(const cal_view *values, size_t count) {
    bool has_fraction[2 * DEFAULT_WIDTH] = {false};
    for (size_t i = 0; i < count; i++) {
        double value = cal_view_get_element(values, i, 0);
        has_fraction[i % PB_COUNT(has_fraction)] |= value != floor(value);
    }
    return has_fraction[0] && has_fraction[1] && has_fraction[2] &&
           !(has_fraction[4] && has_fraction[5] && has_fraction[6]);
}

int cal_detect_row_width(const pb_bytes *file) {
    cal_view values = cal_packed(file->data, CAL_FLOAT32, file->size / sizeof(float), 1);
    size_t count = values.rows < MAX_VALUES ? values.rows : MAX_VALUES;
    if (count < (size_t)MAX_WIDTH * MAX_WIDTH)
        return DEFAULT_WIDTH;
    /* The features are each value's sign and binary exponent, from the middle of the file. */
    float features[FEATURES][MAX_VALUES];
    for (size_t i = 0; i < count; i++) {
        double value = cal_view_get_element(&values, (values.rows - count) / 2 + i, 0);
        features[0][i] = value < 0 ? 1.0F : 0.0F;
        features[1][i] = (float)ilogb(fmin(fabs(value), 256) + 0x1p-4);
    }
    double scores[MAX_WIDTH + 1] = {0};
    for (size_t width = MIN_WIDTH; width <= MAX_WIDTH; width++)
        for (int k = 0; k < FEATURES; k++)
            scores[width] += compute_explained_variance(features[k], count, width);
    /* Lasers that fire in sequence make a valid file score higher at multiples of its width, so
     * those widths need a larger factor. */
    double noise_margin = 0.01 + 60.0 / (double)count;
    int best_width = 0;
    for (int width = MIN_WIDTH; width <= MAX_WIDTH; width++)
        if (scores[width] >
                (width % DEFAULT_WIDTH ? 1.2 : 3) * scores[DEFAULT_WIDTH] + noise_margin &&
            scores[width] > 2 * scores[best_width])
            best_width = width;
    if (best_width)
        return best_width;
    return has_alternating_rows(&values, count) ? 2 * DEFAULT_WIDTH : DEFAULT_WIDTH;
}
