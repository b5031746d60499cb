#include "harness/parity/tensors/compare.h"

#include "harness/base/cores.h"
#include "harness/base/interrupt.h"
#include "harness/base/parallel.h"
#include "harness/base/target_clones.h"
#include "harness/parity/tensors/formats.h"
#include "harness/parity/tensors/outliers.h"
#include "harness/parity/tensors/tiles.h"

#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

/* A tile is converted to doubles in strips of at most STRIP_VALUES values. */
enum { MAX_THREADS = 8, STRIP_VALUES = 1024 };

/* A value of at least this magnitude that is equal in both tensors may be a mask or padding. It is
 * excluded from the scale, which it would otherwise dominate. */
constexpr double MIN_SENTINEL_MAGNITUDE = 1e4;
/* Magnitudes are clamped to this, so that a sum of squares cannot overflow. */
constexpr double MAX_MAGNITUDE = 1e140;

#ifdef __clang__ /* it warns when a sanitizer prevents vectorization */
#pragma clang diagnostic ignored "-Wpass-failed"
#endif

double pb_compute_excess(pb_limits limits, double scale, double baseline, double value) {
    if (baseline == value || (isnan(baseline) && isnan(value)))
        return 0;
    if (!isfinite(baseline) || !isfinite(value))
        return INFINITY;
    double magnitude = fabs(baseline);
    double relative_limit = limits.relative * (magnitude > fabs(value) ? magnitude : fabs(value));
    return fabs(baseline - value) /
           ((relative_limit > limits.absolute ? relative_limit : limits.absolute) +
            limits.each * (scale + magnitude));
}

/* The counts are doubles, so that the loops that accumulate them vectorize. */
typedef struct {
    double value_count;        /* of the values that contribute to the scale */
    double value_squares;      /* the sum of their squares, in the baseline */
    double difference_squares; /* the sum of the squared differences */
    double peak;               /* see pb_discrepancy */
    /* The largest amount by which a difference exceeds the scale-independent part of its limit. */
    double overshoot;
    bool bytes_differ;
    double outlier_differences, relative_squares; /* see pb_bulk_discrepancy */
} accumulator;

/* The state that all threads share. The first pass accumulates the sums that give the scale. The
 * second pass, which is often unnecessary, uses the scale to count and rank the mismatches. */
typedef struct {
    pb_tiling tiling;
    pb_limits limits;
    double scale;                            /* NaN in the first pass */
    const pb_outlier_thresholds *thresholds; /* nullptr unless only the bulk is compared */
    atomic_size_t next_tile;
} comparison_state;

typedef struct {
    comparison_state *comparison;
    bool read_failed;
    accumulator sums;
    pb_discrepancy result;
} thread_state;

/* Unlike fmax and fmin, these compile to one instruction. Both return `b` if an operand is NaN. */
static inline double get_max(double a, double b) {
    return a > b ? a : b;
}

static inline double get_min(double a, double b) {
    return a < b ? a : b;
}

/* The first pass over `count` values. `a` is always the baseline, and `b` the other tensor. */
PB_TARGET_CLONES static void accumulate_values(accumulator *total, pb_limits limits,
                                               const double *a, const double *b, size_t count) {
    double value_count = 0, value_squares = 0, difference_squares = 0, peak = total->peak;
    double overshoot = total->overshoot;
#pragma omp simd reduction(+ : value_count, value_squares, difference_squares)                     \
    reduction(max : peak, overshoot)
    for (size_t i = 0; i < count; i++) {
        double magnitude = fabs(a[i]) < INFINITY ? fabs(a[i]) : 0;
        bool is_equal = (a[i] == b[i]) | (isnan(a[i]) & isnan(b[i]));
        double difference = is_equal ? 0 : get_min(fabs(a[i] - b[i]), INFINITY);
        double weight = (fabs(a[i]) < (is_equal ? MIN_SENTINEL_MAGNITUDE : INFINITY)) ? 1 : 0;
        value_count += weight;
        value_squares +=
            weight * get_min(magnitude, MAX_MAGNITUDE) * get_min(magnitude, MAX_MAGNITUDE);
        difference_squares +=
            get_min(difference, MAX_MAGNITUDE) * get_min(difference, MAX_MAGNITUDE);
        peak = get_max(peak, magnitude);
        overshoot =
            get_max(overshoot, difference - get_max(limits.absolute, limits.relative * magnitude) -
                                   limits.each * magnitude);
    }
    total->value_count += value_count;
    total->value_squares += value_squares;
    total->difference_squares += difference_squares;
    total->peak = peak;
    total->overshoot = overshoot;
}

/* The first pass of the bulk comparison. */
PB_TARGET_CLONES static void accumulate_bulk(accumulator *total, pb_limits limits,
                                             pb_outlier_thresholds thresholds, const double *a,
                                             const double *b, size_t count) {
    double value_count = 0, value_squares = 0, difference_squares = 0, outlier_differences = 0;
    double overshoot = total->overshoot;
#pragma omp simd reduction(+ : value_count, value_squares, difference_squares,                     \
                               outlier_differences) reduction(max : overshoot)
    for (size_t i = 0; i < count; i++) {
        bool is_bulk = fabs(a[i]) <= thresholds.outlier;
        double magnitude = is_bulk ? get_min(fabs(a[i]), MAX_MAGNITUDE) : 0;
        double difference = is_bulk ? get_min(fabs(a[i] - b[i]), MAX_MAGNITUDE) : 0;
        value_count += is_bulk ? 1 : 0;
        value_squares += magnitude * magnitude;
        difference_squares += difference * difference;
        outlier_differences += (!is_bulk & (fabs(a[i]) < thresholds.mask) & (a[i] != b[i])) ? 1 : 0;
        overshoot = get_max(overshoot, difference - limits.each * magnitude);
    }
    total->value_count += value_count;
    total->value_squares += value_squares;
    total->difference_squares += difference_squares;
    total->outlier_differences += outlier_differences;
    total->overshoot = overshoot;
}

static size_t count_row_values(const pb_tensor *tensor) {
    return tensor->column_count * pb_get_packing_factor(tensor->type);
}

static bool is_worse(pb_mismatch a, pb_mismatch b) {
    return a.excess > b.excess || (a.excess == b.excess && a.row < b.row);
}

/* Inserts `mismatch` into the sorted array `worst`, if it is among the PB_WORST_ROWS worst. */
static void insert_mismatch(pb_mismatch *worst, pb_mismatch mismatch) {
    for (int k = PB_WORST_ROWS - 1; k >= 0 && is_worse(mismatch, worst[k]); k--) {
        if (k + 1 < PB_WORST_ROWS)
            worst[k + 1] = worst[k];
        worst[k] = mismatch;
    }
}

/* The second pass over `row_count` rows, which start at `first_row` of `tile`. */
static void find_mismatches(thread_state *thread, const pb_tile *tile, size_t first_row,
                            size_t row_count, const double *a, const double *b) {
    const comparison_state *comparison = thread->comparison;
    size_t column_count = count_row_values(comparison->tiling.tensors[0]);
    for (size_t row = 0; row < row_count; row++) {
        double excess = 0;
        for (size_t i = row * column_count; i < (row + 1) * column_count; i++) {
            if (comparison->thresholds && !(fabs(a[i]) <= comparison->thresholds->outlier))
                continue;
            double value_excess =
                pb_compute_excess(comparison->limits, comparison->scale, a[i], b[i]);
            double relative_difference = get_min(value_excess, 1) * comparison->limits.each;
            thread->sums.relative_squares += relative_difference * relative_difference;
            excess = get_max(excess, value_excess);
        }
        thread->result.mismatch_count += excess > 1;
        if (excess > thread->result.worst[PB_WORST_ROWS - 1].excess)
            insert_mismatch(
                thread->result.worst,
                (pb_mismatch){pb_get_tensor_row(&comparison->tiling, tile, first_row + row),
                              excess});
    }
}

static void compare_strip(thread_state *thread, const pb_tile *tile, size_t first_row,
                          size_t row_count, char *const buffers[2]) {
    const pb_tensor *tensor = thread->comparison->tiling.tensors[0];
    const void *raw[] = {buffers[0] + first_row * pb_get_row_bytes(tensor),
                         buffers[1] + first_row * pb_get_row_bytes(tensor)};
    size_t stored_count = row_count * tensor->column_count;
    bool is_first_pass = isnan(thread->comparison->scale);
    bool bytes_differ = memcmp(raw[0], raw[1], row_count * pb_get_row_bytes(tensor)) != 0;
    if (!bytes_differ && !is_first_pass)
        return;
    double a[STRIP_VALUES], b[STRIP_VALUES];
    pb_widen_values(tensor->type, raw[0], stored_count, a);
    if (bytes_differ)
        pb_widen_values(tensor->type, raw[1], stored_count, b);
    bool may_lose_precision =
        bytes_differ && pb_is_integer_type(tensor->type) && tensor->type->size == sizeof(uint64_t);
    for (size_t i = 0; may_lose_precision && i < stored_count; i++)
        if (((const uint64_t *)raw[0])[i] != ((const uint64_t *)raw[1])[i])
            b[i] = pb_ensure_distinct(a[i], b[i]);
    thread->sums.bytes_differ |= bytes_differ;
    size_t wide_count = row_count * count_row_values(tensor);
    if (is_first_pass && thread->comparison->thresholds)
        accumulate_bulk(&thread->sums, thread->comparison->limits, *thread->comparison->thresholds,
                        a, bytes_differ ? b : a, wide_count);
    else if (is_first_pass)
        accumulate_values(&thread->sums, thread->comparison->limits, a, bytes_differ ? b : a,
                          wide_count);
    else
        find_mismatches(thread, tile, first_row, row_count, a, b);
}

/* The thread function. `argument` is a thread_state. */
static void compare_tiles(void *argument) {
    thread_state *thread = argument;
    const pb_tiling *tiling = &thread->comparison->tiling;
    size_t tile_bytes = tiling->max_tile_rows * pb_get_row_bytes(tiling->tensors[0]);
    size_t strip_rows = STRIP_VALUES / count_row_values(tiling->tensors[0]);
    /* One tile buffer for each tensor, and a scratch buffer for transposition. */
    PB_AUTO char *memory = pb_allocate_zeroed(3, tile_bytes);
    char *buffers[] = {memory, memory + tile_bytes};
    for (size_t tile_index; !thread->read_failed &&
                            (tile_index = thread->comparison->next_tile++) < tiling->tile_count;) {
        pb_tile tile = pb_get_tile(tiling, tile_index);
        for (int tensor_index = 0; tensor_index < 2; tensor_index++)
            thread->read_failed |= !pb_read_tile(tiling, &tile, tensor_index, buffers[tensor_index],
                                                 memory + 2 * tile_bytes);
        for (size_t first_row = 0; first_row < tile.row_count; first_row += strip_rows)
            compare_strip(thread, &tile, first_row,
                          tile.row_count - first_row < strip_rows ? tile.row_count - first_row
                                                                  : strip_rows,
                          buffers);
    }
}

/* Runs one pass over all tiles, and adds its results to `total` and `result`. */
static bool run_pass(comparison_state *comparison, accumulator *total, pb_discrepancy *result,
                     pb_error *error) {
    thread_state threads[MAX_THREADS] = {{.comparison = comparison}};
    size_t thread_count = 1;
    comparison->next_tile = 0;
    size_t tile_count = comparison->tiling.tile_count;
    /* Counting the cores reads files, which would dominate the time of a small tensor. */
    size_t core_count = tile_count > 1 ? (size_t)pb_count_cores() : 1;
    for (; thread_count < MAX_THREADS && thread_count < tile_count && thread_count < core_count;
         thread_count++)
        threads[thread_count].comparison = comparison;
    pb_for_each_in_parallel(threads, thread_count, sizeof *threads, compare_tiles,
                            (int)thread_count);
    bool read_failed = false;
    for (thread_state *thread = threads; thread < threads + thread_count; thread++) {
        read_failed |= thread->read_failed;
        total->value_count += thread->sums.value_count;
        total->value_squares += thread->sums.value_squares;
        total->difference_squares += thread->sums.difference_squares;
        total->peak = get_max(total->peak, thread->sums.peak);
        total->overshoot = get_max(total->overshoot, thread->sums.overshoot);
        total->bytes_differ |= thread->sums.bytes_differ;
        total->outlier_differences += thread->sums.outlier_differences;
        total->relative_squares += thread->sums.relative_squares;
        result->mismatch_count += thread->result.mismatch_count;
        for (int k = 0; k < PB_WORST_ROWS; k++)
            insert_mismatch(result->worst, thread->result.worst[k]);
    }
    if (!pb_check_not_interrupted(error))
        return false;
    if (read_failed)
        return pb_fail(error, PB_TRUNCATED_MESSAGE);
    return true;
}

bool pb_compare_tensors(const pb_tensor *baseline, const pb_tensor *tensor, pb_limits limits,
                        bool always_find_worst, pb_discrepancy *result, pb_error *error) {
    comparison_state comparison = {
        .tiling = pb_plan_tiles(baseline, tensor), .limits = limits, .scale = NAN};
    accumulator total = {0};
    *result = (pb_discrepancy){0};
    if (!run_pass(&comparison, &total, result, error))
        return false;
    result->scale = comparison.scale = sqrt(total.value_squares / get_max(total.value_count, 1));
    result->error = sqrt(total.difference_squares / get_max(total.value_count, 1));
    result->peak = total.peak;
    /* The factor 0.999 allows for rounding differences between the two passes. */
    bool may_exceed_limits = total.overshoot > 0.999 * limits.each * result->scale ||
                             result->error > limits.overall * result->scale;
    if (!total.bytes_differ || !(may_exceed_limits || always_find_worst))
        return true;
    return run_pass(&comparison, &total, result, error);
}

bool pb_compare_bulk(const pb_tensor *baseline, const pb_tensor *tensor, pb_limits limits,
                     const pb_discrepancy *whole, pb_bulk_discrepancy *result, pb_error *error) {
    *result = (pb_bulk_discrepancy){.threshold = NAN};
    if (whole->error == 0)
        return true;
    pb_outlier_thresholds thresholds;
    if (!pb_find_outlier_thresholds(baseline, &thresholds, error))
        return false;
    if (whole->peak <= thresholds.outlier)
        return true;

    comparison_state comparison = {.tiling = pb_plan_tiles(baseline, tensor),
                                   .limits = limits,
                                   .scale = NAN,
                                   .thresholds = &thresholds};
    accumulator total = {0};
    pb_discrepancy *bulk = &result->discrepancy;
    if (!run_pass(&comparison, &total, bulk, error))
        return false;
    double value_count = get_max(total.value_count, 1);
    result->threshold = thresholds.outlier;
    result->outlier_differences = (size_t)total.outlier_differences;
    /* A bulk of zeros has no scale of its own, and a large mask must not supply one. */
    bulk->scale = total.value_squares > 0 ? sqrt(total.value_squares / value_count)
                                          : get_min(whole->scale, 1);
    comparison.scale = bulk->scale;

    /* An upper bound on the relative error, which usually makes the second pass unnecessary. */
    bulk->error = total.difference_squares > 0
                      ? sqrt(total.difference_squares / value_count) / bulk->scale
                      : 0;
    if (total.overshoot <= 0.999 * limits.each * bulk->scale && bulk->error <= limits.overall)
        return true;
    if (!run_pass(&comparison, &total, bulk, error))
        return false;
    bulk->error = sqrt(total.relative_squares / value_count);
    return true;
}
