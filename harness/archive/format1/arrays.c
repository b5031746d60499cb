#include "harness/archive/format1/arrays.h"

#include <math.h>

typedef struct {
    double absolute, relative;
} array_tolerance;

static const json_t *get_parity_entry(const json_t *manifest, const char *name) {
    return json_object_get(pb_json_get(manifest, "parity.arrays"), name);
}

static array_tolerance get_tolerance(const json_t *manifest, const char *name) {
    return (array_tolerance){
        .absolute = pb_json_get_number(get_parity_entry(manifest, name), "absolute"),
        .relative = pb_json_get_number(get_parity_entry(manifest, name), "relative")};
}

/* Returns the difference as a multiple of the tolerance, so a result above 1 is a mismatch. In this
 * format, all non-finite values match each other. */
static double compute_excess(array_tolerance tolerance, double a, double b) {
    if (!isfinite(a) || !isfinite(b))
        return isfinite(a) == isfinite(b) ? 0 : INFINITY;
    if (a == b)
        return 0;
    return fabs(a - b) / fmax(tolerance.absolute, tolerance.relative * fmax(fabs(a), fabs(b)));
}

static double get_column_value(const json_t *row, size_t column) {
    const json_t *value = json_array_get(row, column);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static bool is_row_mismatch(array_tolerance tolerance, const json_t *a, const json_t *b) {
    bool is_mismatch = json_array_size(a) != json_array_size(b);
    for (size_t column = 0; column < json_array_size(a); column++)
        is_mismatch |=
            compute_excess(tolerance, get_column_value(a, column), get_column_value(b, column)) > 1;
    return is_mismatch;
}

static json_int_t count_mismatches(array_tolerance tolerance, const json_t *a, const json_t *b) {
    json_int_t count = 0;
    for (size_t i = 0; i < json_array_size(a) || i < json_array_size(b); i++)
        count += is_row_mismatch(tolerance, json_array_get(a, i), json_array_get(b, i));
    return count;
}

static const json_t *get_array_evidence(const f1_record *record, int position, const char *name) {
    return json_object_get(pb_json_get(record->runs[position].observation, "arrays"), name);
}

static double get_max_mismatches(const f1_record *record, const char *name, double row_count) {
    return floor(row_count *
                 pb_json_get_number(get_parity_entry(record->manifest, name), "mismatch_share"));
}

/* The comparison is stored in the observation of the pair's second worker. */
static void check_array(const f1_record *record, int pair, const char *name, double row_count,
                        pb_diagnostics *diagnostics) {
    array_tolerance tolerance = get_tolerance(record->manifest, name);
    const json_t *first = get_array_evidence(record, 2 * pair, name);
    const json_t *second = get_array_evidence(record, 2 * pair + 1, name);
    const json_t *comparison = pb_json_get(second, "comparison");
    if (!first || !comparison ||
        (double)json_array_size(pb_json_get(first, "sample")) != fmin(row_count, F1_SAMPLED_ROWS)) {
        pb_add_diagnostic(diagnostics, "parity: array %s was not compared", name);
        return;
    }
    json_int_t claimed_count = pb_json_get_integer(comparison, "mismatches");
    double max_mismatches = get_max_mismatches(record, name, row_count);
    if ((double)claimed_count > max_mismatches)
        pb_add_diagnostic(
            diagnostics,
            "parity: array %s differs in %lld of %.0f rows, where %.0f may; row %lld is %s in "
            "baseline but %s in current",
            name, claimed_count, row_count, max_mismatches,
            pb_json_get_integer(comparison, "worst_rows.0"),
            pb_json_describe(pb_json_get(comparison, "baseline.0")).text,
            pb_json_describe(pb_json_get(comparison, "current.0")).text);
    json_int_t sample_mismatches =
        count_mismatches(tolerance, pb_json_get(first, "sample"), pb_json_get(second, "sample"));
    json_int_t worst_mismatches = count_mismatches(tolerance, pb_json_get(comparison, "baseline"),
                                                   pb_json_get(comparison, "current"));
    if (sample_mismatches > claimed_count ||
        worst_mismatches != (claimed_count < F1_WORST_ROWS ? claimed_count : F1_WORST_ROWS))
        pb_add_diagnostic(
            diagnostics,
            "parity: array %s: its sampled or worst rows contradict its %lld mismatches", name,
            claimed_count);
    if (json_equal(pb_json_get(first, "sha256"), pb_json_get(second, "sha256")) &&
        (pb_json_get(comparison, "worst_rows.0") ||
         !json_equal(pb_json_get(first, "sample"), pb_json_get(second, "sample"))))
        pb_add_diagnostic(diagnostics,
                          "parity: array %s has one hash on both sides, but different rows", name);
    const json_t *baseline = get_array_evidence(record, f1_get_position(pair, F1_BASELINE), name);
    if ((double)count_mismatches(tolerance, pb_json_get(baseline, "sample"),
                                 pb_json_get(get_array_evidence(record, 0, name), "sample")) >
        max_mismatches)
        pb_add_diagnostic(diagnostics, "parity: array %s: its sample differs from the first pair's",
                          name);
}

void f1_check_arrays(const f1_record *record, int pair, pb_diagnostics *diagnostics) {
    const char *name;
    json_t *description;
    json_object_foreach (pb_json_get(record->runs[2 * (size_t)pair].result, "arrays"), name,
                         description)
        if (pb_json_get(record->manifest, "parity.arrays"))
            check_array(record, pair, name, pb_json_get_number(description, "rows"), diagnostics);
}
