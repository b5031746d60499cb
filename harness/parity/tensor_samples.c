#include "harness/parity/tensor_samples.h"

#include "harness/base/random.h"
#include "harness/parity/parity.h"

#include <stdlib.h>
#include <string.h>

/* The number of mismatches allowed in the bulk for each outlier that differs. */
constexpr double BULK_MISMATCH_SHARE = 0.25;

char *pb_format_tensor_name(const pb_tensor_sample *tensor_sample) {
    if (!tensor_sample->output)
        return pb_heap_sprintf("array %s", tensor_sample->name ? tensor_sample->name : "");
    if (!tensor_sample->name)
        return pb_heap_sprintf("tensor %s", tensor_sample->output);
    return pb_heap_sprintf("tensor %s of %s", tensor_sample->name, tensor_sample->output);
}

const pb_tolerance *pb_get_tensor_tolerance(const pb_parity *parity,
                                            const pb_tensor_sample *tensor_sample) {
    static const pb_tolerance no_tolerance = {
        .name = "", .absolute = NAN, .relative = NAN, .mismatch_fraction = NAN};
    if (!tensor_sample->output) {
        const pb_tolerance *tolerance = pb_lookup(parity->arrays, tensor_sample->name);
        return tolerance ? tolerance : &no_tolerance;
    }
    pb_json_path file_path = {.key = tensor_sample->output};
    const pb_tolerance *file_tolerance =
        pb_get_path_tolerance(parity, &file_path, &parity->default_tolerance);
    if (!tensor_sample->name)
        return file_tolerance;
    pb_json_path tensor_path = {.parent = &file_path, .key = tensor_sample->name};
    return pb_get_path_tolerance(parity, &tensor_path, file_tolerance);
}

bool pb_tolerance_applies_to(const pb_tolerance *tolerance, const pb_tensor_sample *tensor_sample) {
    const pb_element_type *type = pb_find_element_type(tensor_sample->type);
    /* The general tolerance, which has no name, does not apply to integers. */
    return pb_is_tolerance_given(tolerance) &&
           (tolerance->name || (type && !pb_is_integer_type(type)));
}

static pb_limits get_limits(const pb_parity *parity, const pb_tensor_sample *tensor_sample,
                            const pb_element_type *type) {
    const pb_tolerance *tolerance = pb_get_tensor_tolerance(parity, tensor_sample);
    if (pb_tolerance_applies_to(tolerance, tensor_sample))
        return (pb_limits){.absolute = fmax(tolerance->absolute, 0),
                           .relative = fmax(tolerance->relative, 0),
                           .overall = INFINITY};
    if (type->has_own_scales)
        return (pb_limits){.relative = type->overall, .overall = INFINITY};
    if (tensor_sample->output && !pb_is_integer_type(type))
        return (pb_limits){.each = type->each, .overall = type->overall};
    return (pb_limits){.overall = INFINITY}; /* requires equality */
}

static bool format_worst_rows(pb_pool *pool, const pb_tensor *baseline, const pb_tensor *tensor,
                              const pb_discrepancy *discrepancy, pb_row_differences *worst,
                              pb_error *error) {
    for (size_t i = 0; i < PB_WORST_ROWS && discrepancy->worst[i].excess > 0; i++) {
        size_t row = discrepancy->worst[i].row;
        pb_row_difference *difference =
            pb_push(pool, *worst, {.index = pb_format_index(pool, tensor, row)});
        difference->baseline = pb_format_row(pool, baseline, row, error);
        if (!difference->baseline)
            return false;
        difference->current = pb_format_row(pool, tensor, row, error);
        if (!difference->current)
            return false;
    }
    return true;
}

static bool record_comparison(pb_pool *pool, pb_limits limits, const pb_tensor *baseline,
                              const pb_tensor *tensor, pb_tensor_sample *tensor_sample,
                              pb_error *error) {
    pb_discrepancy discrepancy;
    if (!pb_compare_tensors(baseline, tensor, limits, !tensor_sample->output, &discrepancy, error))
        return false;
    pb_tensor_comparison *agreement = pb_pool_allocate(pool, 1, sizeof *agreement);
    *agreement = (pb_tensor_comparison){.mismatch_count = (int64_t)discrepancy.mismatch_count,
                                        .scale = discrepancy.scale,
                                        .error = discrepancy.error,
                                        .peak = discrepancy.peak};
    tensor_sample->comparison = agreement;
    if (!format_worst_rows(pool, baseline, tensor, &discrepancy, &agreement->worst_rows, error))
        return false;
    /* Only the default tolerances depend on the scale, which outliers can inflate. A tensor that
     * already mismatches needs no second comparison. */
    if (limits.each == 0 || discrepancy.mismatch_count)
        return true;

    pb_bulk_discrepancy bulk_discrepancy;
    if (!pb_compare_bulk(baseline, tensor, limits, &discrepancy, &bulk_discrepancy, error))
        return false;
    if (isnan(bulk_discrepancy.threshold))
        return true;
    pb_bulk_comparison *bulk = pb_pool_allocate(pool, 1, sizeof *bulk);
    *bulk = (pb_bulk_comparison){
        .threshold = bulk_discrepancy.threshold,
        .outlier_difference_count = (int64_t)bulk_discrepancy.outlier_differences,
        .mismatch_count = (int64_t)bulk_discrepancy.discrepancy.mismatch_count,
        .scale = bulk_discrepancy.discrepancy.scale,
        .relative_error = bulk_discrepancy.discrepancy.error};
    agreement->bulk = bulk;
    return format_worst_rows(pool, baseline, tensor, &bulk_discrepancy.discrepancy,
                             &bulk->worst_rows, error);
}

bool pb_sample_tensor(pb_pool *pool, const pb_parity *parity, const pb_tensor *tensor,
                      const pb_tensor *baseline, pb_tensor_sample *tensor_sample, pb_error *error) {
    size_t row_count = tensor->row_count;
    tensor_sample->type = tensor->type->name;
    tensor_sample->row_count = (int64_t)row_count;
    /* The sample has one row from each of `sample_count` equal intervals, so no row repeats. */
    size_t sample_count = row_count < PB_SAMPLED_ROWS ? row_count : PB_SAMPLED_ROWS;
    pb_random random = pb_create_random_stream(0, row_count);
    for (size_t i = 0; i < sample_count; i++) {
        size_t row =
            i * row_count / sample_count + pb_draw_bits(&random) % (row_count / sample_count);
        const char *text = pb_format_row(pool, tensor, row, error);
        if (!text)
            return false;
        pb_push(pool, tensor_sample->sampled_rows, text);
    }
    if (!baseline)
        return true;
    pb_limits limits = get_limits(parity, tensor_sample, tensor->type);
    return record_comparison(pool, limits, baseline, tensor, tensor_sample, error);
}

/* The conditions under which two stored samples agree. */
typedef struct {
    const pb_element_type *type;
    pb_limits limits;
    double scale;          /* the root mean square of the baseline */
    double max_mismatches; /* in rows */
    double max_magnitude;  /* larger values of the baseline are not compared */
} match_criteria;

static match_criteria get_criteria(const pb_parity *parity, const pb_tensor_sample *candidate) {
    const pb_element_type *type = pb_find_element_type(candidate->type);
    double mismatch_share = fmax(pb_get_tensor_tolerance(parity, candidate)->mismatch_fraction, 0);
    return (match_criteria){.type = type,
                            .limits = get_limits(parity, candidate, type),
                            .scale = candidate->comparison->scale,
                            .max_mismatches = floor((double)candidate->row_count * mismatch_share),
                            .max_magnitude = INFINITY};
}

/* Where large terms cancel, a small value has the rounding error of the outliers beside it. Such
 * values are a minority among the outliers that differ, so a few mismatches are allowed. */
static match_criteria get_bulk_criteria(const match_criteria *whole,
                                        const pb_bulk_comparison *bulk) {
    return (match_criteria){.type = whole->type,
                            .limits = whole->limits,
                            .scale = bulk->scale,
                            .max_mismatches =
                                ceil(BULK_MISMATCH_SHARE * (double)bulk->outlier_difference_count),
                            .max_magnitude = bulk->threshold};
}

/* `a` and `b` are rows of space-separated values. `a` is treated as the baseline. */
static bool is_row_mismatch(const match_criteria *criteria, const char *a, const char *b) {
    while (*a && *b) {
        size_t lengths[] = {strcspn(a, " "), strcspn(b, " ")};
        bool is_same_text = lengths[0] == lengths[1] && strncmp(a, b, lengths[0]) == 0;
        double x = pb_parse_value(criteria->type, a);
        double y = pb_parse_value(criteria->type, b);
        if (pb_starts_with(b, PB_NOT_FINITE))
            y = isfinite(x) ? NAN : x;
        if (pb_is_integer_type(criteria->type) && !is_same_text)
            y = pb_ensure_distinct(x, y);
        if (!(fabs(x) > criteria->max_magnitude) &&
            pb_compute_excess(criteria->limits, criteria->scale, x, y) > 1)
            return true;
        a += lengths[0] + (a[lengths[0]] == ' ');
        b += lengths[1] + (b[lengths[1]] == ' ');
    }
    return *a || *b;
}

static int64_t count_mismatches(const match_criteria *criteria, pb_strings a, pb_strings b) {
    int64_t count = 0;
    for (size_t i = 0; i < a.count || i < b.count; i++)
        count += i >= a.count || i >= b.count || is_row_mismatch(criteria, a.items[i], b.items[i]);
    return count;
}

static const pb_row_difference *get_worst_row(pb_row_differences worst) {
    static const pb_row_difference unknown = {"?", "?", "?"};
    return worst.count ? worst.items : &unknown;
}

static void check_bulk_claim(const match_criteria *whole, const pb_bulk_comparison *bulk,
                             const char *name, const char *arm, pb_diagnostics *diagnostics) {
    match_criteria criteria = get_bulk_criteria(whole, bulk);
    const pb_row_difference *worst = get_worst_row(bulk->worst_rows);
    if ((double)bulk->mismatch_count <= criteria.max_mismatches &&
        bulk->relative_error <= criteria.limits.overall)
        return;
    pb_add_diagnostic(
        diagnostics,
        "parity: %s differs at the scale of %.3g that it has without its masks and outliers "
        "above %.3g: %ld values mismatch, and the relative error is %.2g; index %s is [%s] in "
        "baseline but [%s] in %s",
        name, bulk->scale, bulk->threshold, bulk->mismatch_count, bulk->relative_error,
        worst->index, worst->baseline, worst->current, arm);
}

/* Adds at most one diagnostic, for the first limit that the recorded comparison exceeds. */
static void check_claim(const match_criteria *criteria, const pb_tensor_sample *candidate,
                        const char *name, const char *arm, pb_diagnostics *diagnostics) {
    const pb_tensor_comparison *claim = candidate->comparison;
    const pb_row_difference *worst = get_worst_row(claim->worst_rows);
    bool has_excess_mismatches = (double)claim->mismatch_count > criteria->max_mismatches;
    if (has_excess_mismatches && pb_strings_equal(candidate->type, PB_DIGEST_TYPE))
        pb_add_diagnostic(
            diagnostics,
            "parity: %s differs in %ld of %ld values that are not numbers, such as strings; "
            "only their digests are kept, and index %s differs between baseline and %s",
            name, claim->mismatch_count, candidate->row_count, worst->index, arm);
    else if (has_excess_mismatches)
        pb_add_diagnostic(
            diagnostics,
            "parity: %s differs in %ld of %ld %s (%.3g%%), where %.0f may; %s%s is [%s] in "
            "baseline but [%s] in %s",
            name, claim->mismatch_count, candidate->row_count,
            candidate->output ? "values" : "rows",
            100 * (double)claim->mismatch_count / (double)candidate->row_count,
            criteria->max_mismatches, candidate->output ? "index " : "row ", worst->index,
            worst->baseline, worst->current, arm);
    else if (claim->error > criteria->limits.overall * claim->scale)
        pb_add_diagnostic(
            diagnostics,
            "parity: %s differs by %.2g of its root mean square, where %s allows %.2g, as "
            "from a lower precision; index %s is [%s] in baseline but [%s] in %s",
            name, claim->error / claim->scale, candidate->type, criteria->limits.overall,
            worst->index, worst->baseline, worst->current, arm);
    else if (claim->bulk)
        check_bulk_claim(criteria, claim->bulk, name, arm, diagnostics);
}

/* Returns true if the sampled and the worst rows are consistent with `claimed_count` mismatches. */
static bool is_mismatch_count_consistent(const match_criteria *criteria,
                                         const pb_tensor_sample *baseline,
                                         const pb_tensor_sample *candidate,
                                         pb_row_differences worst, int64_t claimed_count) {
    int64_t worst_mismatch_count = 0;
    PB_EACH (row, worst)
        worst_mismatch_count += is_row_mismatch(criteria, row->baseline, row->current);
    return count_mismatches(criteria, baseline->sampled_rows, candidate->sampled_rows) <=
               claimed_count &&
           worst_mismatch_count == (claimed_count < PB_WORST_ROWS ? claimed_count : PB_WORST_ROWS);
}

bool pb_check_tensor_sample_evidence(const pb_parity *parity, const pb_tensor_sample *baseline,
                                     const pb_tensor_sample *candidate,
                                     pb_diagnostics *diagnostics) {
    PB_AUTO char *name = pb_format_tensor_name(candidate);
    const pb_tensor_comparison *claim = candidate->comparison;
    if (!claim || !pb_find_element_type(candidate->type) ||
        candidate->row_count != baseline->row_count ||
        !pb_strings_equal(candidate->type, baseline->type) ||
        (double)candidate->sampled_rows.count !=
            fmin((double)candidate->row_count, PB_SAMPLED_ROWS)) {
        pb_add_diagnostic(diagnostics, "parity: %s was not compared", name);
        return false;
    }
    match_criteria criteria = get_criteria(parity, candidate);
    if (!is_mismatch_count_consistent(&criteria, baseline, candidate, claim->worst_rows,
                                      claim->mismatch_count))
        pb_add_diagnostic(diagnostics,
                          "parity: %s: its sampled or worst rows contradict its %ld mismatches",
                          name, claim->mismatch_count);
    if (claim->bulk) {
        match_criteria bulk_criteria = get_bulk_criteria(&criteria, claim->bulk);
        if (!is_mismatch_count_consistent(&bulk_criteria, baseline, candidate,
                                          claim->bulk->worst_rows, claim->bulk->mismatch_count))
            pb_add_diagnostic(
                diagnostics,
                "parity: %s: its sampled or worst rows contradict the %ld mismatches in its bulk",
                name, claim->bulk->mismatch_count);
    }
    if (candidate->sha256 && pb_strings_equal(candidate->sha256, baseline->sha256) &&
        (claim->worst_rows.count ||
         !pb_string_lists_equal(candidate->sampled_rows, baseline->sampled_rows)))
        pb_add_diagnostic(diagnostics,
                          "parity: %s has the same hash in both arms, but different rows", name);
    return true;
}

bool pb_tensor_sample_disagrees(const pb_parity *parity, const pb_tensor_sample *tensor_sample) {
    if (!tensor_sample->comparison || !pb_find_element_type(tensor_sample->type))
        return false;
    pb_diagnostics diagnostics = {0};
    match_criteria criteria = get_criteria(parity, tensor_sample);
    check_claim(&criteria, tensor_sample, "", "", &diagnostics);
    free(diagnostics.text);
    return diagnostics.count > 0;
}

void pb_check_tensor_samples(const pb_parity *parity, const pb_run *baseline, const pb_run *run,
                             pb_diagnostics *diagnostics) {
    if (baseline->arrays.count != run->arrays.count) {
        pb_add_diagnostic(diagnostics, "parity: baseline has %zu arrays or tensors, and %s has %zu",
                          baseline->arrays.count, run->arm, run->arrays.count);
        return;
    }
    for (size_t i = 0; i < run->arrays.count; i++) {
        const pb_tensor_sample *candidate = &run->arrays.items[i];
        if (!pb_check_tensor_sample_evidence(parity, &baseline->arrays.items[i], candidate,
                                             diagnostics))
            continue;
        PB_AUTO char *name = pb_format_tensor_name(candidate);
        match_criteria criteria = get_criteria(parity, candidate);
        check_claim(&criteria, candidate, name, run->arm, diagnostics);
    }
}

void pb_compare_sampled_rows(const pb_parity *parity, const pb_run *run, const pb_run *candidate,
                             const pb_run *earlier, const char *earlier_label,
                             pb_diagnostics *diagnostics) {
    if (run->arrays.count != earlier->arrays.count) {
        pb_add_diagnostic(diagnostics, "parity: the run has %zu arrays or tensors, and %s has %zu",
                          run->arrays.count, earlier_label, earlier->arrays.count);
        return;
    }
    for (size_t i = 0; i < run->arrays.count && i < candidate->arrays.count; i++) {
        const pb_tensor_sample *tensor_sample = &candidate->arrays.items[i];
        if (!tensor_sample->comparison || !pb_find_element_type(tensor_sample->type))
            continue;
        match_criteria criteria = get_criteria(parity, tensor_sample);
        int64_t mismatch_count = count_mismatches(&criteria, run->arrays.items[i].sampled_rows,
                                                  earlier->arrays.items[i].sampled_rows);
        PB_AUTO char *name = pb_format_tensor_name(tensor_sample);
        if ((double)mismatch_count > criteria.max_mismatches)
            pb_add_diagnostic(diagnostics, "parity: %s differs from %s in %ld of its sampled rows",
                              name, earlier_label, mismatch_count);
    }
}
