#include "harness/parity/sensitivity.h"

#include "harness/parity/lenient_json.h"
#include "harness/parity/parity.h"
#include "harness/parity/tensor_samples.h"

#include <string.h>

/* Statistics of the numbers to which one tolerance applies. */
typedef struct {
    size_t count; /* a tensor counts once, and only here */
    size_t nonzero_count;
    double max_magnitude;
} tolerance_usage;

/* Statistics of all compared outputs. */
typedef struct {
    const pb_parity *parity;
    tolerance_usage *usages; /* one for each of parity->fields, then one for parity->general */
    bool has_control; /* the negative control tests whether the outputs depend on the inputs */
    bool has_content; /* some output is neither empty, ignored nor trivial */
    /* Used only if !has_content: there are NaNs, infinities or tensors of zeros. */
    bool has_trivial_values;
    size_t significant_count; /* values that would mismatch a zero */
} output_statistics;

static tolerance_usage *get_usage(const output_statistics *statistics,
                                  const pb_tolerance *tolerance) {
    const pb_parity *parity = statistics->parity;
    return statistics->usages +
           (tolerance->name ? (size_t)(tolerance - parity->fields.items) : parity->fields.count);
}

static void visit_number(output_statistics *statistics, const json_t *number,
                         const pb_tolerance *tolerance) {
    double magnitude = fabs(json_number_value(number));
    bool is_exact = json_is_integer(number) && !tolerance->name;
    /* tolerance->absolute may be NaN, so the negated comparison differs from `>`. */
    statistics->significant_count +=
        magnitude > 0 && (is_exact || !(magnitude <= tolerance->absolute));
    tolerance_usage *usage = get_usage(statistics, tolerance);
    if (is_exact)
        return;
    usage->count++;
    usage->nonzero_count += magnitude > 0;
    usage->max_magnitude = fmax(usage->max_magnitude, magnitude);
}

static void visit_value(output_statistics *statistics, const json_t *value,
                        const pb_json_path *path, const pb_tolerance *tolerance) {
    tolerance = pb_get_path_tolerance(statistics->parity, path, tolerance);
    if (tolerance->is_ignored)
        return;
    const char *number_text = pb_get_special_number_text(value);
    if (number_text && strpbrk(number_text, "NI")) { /* NaN or Infinity */
        statistics->has_trivial_values = true;
        return;
    }
    const char *key;
    json_t *member;
    json_object_foreach ((json_t *)value, key, member)
        visit_value(statistics, member, &(pb_json_path){.parent = path, .key = key}, tolerance);
    for (size_t i = 0; i < json_array_size(value); i++)
        visit_value(statistics, json_array_get(value, i),
                    &(pb_json_path){.parent = path, .index = i}, tolerance);
    statistics->has_content |=
        json_is_number(value) || json_is_boolean(value) || json_string_length(value);
    if (json_is_number(value))
        visit_number(statistics, value, tolerance);
}

/* A result lists standard output first, and then the files in the manifest's order. */
static void visit_result(output_statistics *statistics, const json_t *result) {
    const pb_parity *parity = statistics->parity;
    if (!pb_compares_outputs(parity)) {
        visit_value(statistics, result, nullptr, &parity->default_tolerance);
        return;
    }
    size_t file_index = 0;
    const char *name;
    json_t *output;
    json_object_foreach ((json_t *)result, name, output) {
        bool is_stdout = parity->stdout_format && pb_strings_equal(name, "stdout");
        pb_parity_format form =
            is_stdout ? parity->stdout_format : parity->files.items[file_index++].format;
        if (form == PB_COMPARE_JSON)
            visit_value(statistics, output, &(pb_json_path){.key = name},
                        &parity->default_tolerance);
    }
}

static void report_excessive_tolerance(const char *label, double absolute, double peak,
                                       pb_diagnostics *diagnostics) {
    pb_add_diagnostic(diagnostics,
                      "parity: zeros would agree with %s, whose largest magnitude is %g, under an "
                      "absolute tolerance of %g; give a smaller or a relative one",
                      label, peak, absolute);
}

static bool is_all_nan(const pb_tensor_sample *tensor_sample) {
    if (tensor_sample->row_count < 2 || !tensor_sample->comparison ||
        tensor_sample->comparison->peak > 0)
        return false;
    PB_EACH (row, tensor_sample->sampled_rows)
        if (!pb_starts_with(*row, "nan"))
            return false;
    return true;
}

static void visit_tensor_sample(output_statistics *statistics,
                                const pb_tensor_sample *tensor_sample,
                                pb_diagnostics *diagnostics) {
    const pb_tolerance *tolerance = pb_get_tensor_tolerance(statistics->parity, tensor_sample);
    bool has_tolerance = pb_tolerance_applies_to(tolerance, tensor_sample);
    double peak = tensor_sample->comparison ? tensor_sample->comparison->peak : 0;
    /* A single integer may be a count of errors, for which zero is informative. */
    bool is_count = tensor_sample->row_count == 1 &&
                    pb_is_integer_type(pb_find_element_type(tensor_sample->type));
    statistics->has_content |=
        peak > 0 || is_count || (tensor_sample->row_count && statistics->has_control);
    statistics->has_trivial_values |= tensor_sample->row_count > 0;
    statistics->significant_count += peak > 0;
    if (tensor_sample->output && tensor_sample->row_count && has_tolerance)
        get_usage(statistics, tolerance)->count++;
    PB_AUTO char *name = pb_format_tensor_name(tensor_sample);
    if (has_tolerance && peak > 0 && peak <= tolerance->absolute)
        report_excessive_tolerance(name, tolerance->absolute, peak, diagnostics);
    if (is_all_nan(tensor_sample))
        pb_add_diagnostic(
            diagnostics,
            "parity: all %ld values of %s are NaN, so wrong code would agree too; choose "
            "inputs that give finite results, or leave it out with --ignore",
            tensor_sample->row_count, name);
}

static void check_tolerance(const output_statistics *statistics, const pb_tolerance *tolerance,
                            bool must_apply, pb_diagnostics *diagnostics) {
    const tolerance_usage *usage = get_usage(statistics, tolerance);
    if (!pb_is_tolerance_given(tolerance) || tolerance->is_ignored)
        return;
    if (!usage->count && must_apply && tolerance->name)
        pb_add_diagnostic(diagnostics,
                          "parity: %s has a tolerance, but the result has no such field of numbers",
                          tolerance->name);
    else if (!usage->count && must_apply)
        pb_add_diagnostic(
            diagnostics, "parity: the tolerance applies to nothing in the result; integers must be "
                         "equal unless their field has a tolerance of its own");
    /* A single number with its own tolerance may be a residual, which should be near zero. */
    bool is_residual =
        tolerance->name && usage->nonzero_count == 1 && statistics->significant_count;
    if (usage->nonzero_count && usage->max_magnitude <= tolerance->absolute && !is_residual)
        report_excessive_tolerance(tolerance->name ? tolerance->name : "the result's real numbers",
                                   tolerance->absolute, usage->max_magnitude, diagnostics);
}

void pb_check_parity_sensitivity(const pb_experiment *experiment, size_t cell, bool has_bytes,
                                 bool is_first_cell, pb_diagnostics *diagnostics) {
    const pb_parity *parity = &experiment->manifest.parity;
    if (!pb_has_results(&experiment->manifest))
        return;
    PB_AUTO tolerance_usage *usages = pb_allocate_zeroed(parity->fields.count + 1, sizeof *usages);
    const pb_run *baseline = pb_get_run(experiment, cell, 0, PB_BASELINE);
    output_statistics statistics = {.parity = parity,
                                    .usages = usages,
                                    .has_control =
                                        baseline->control && baseline->control->inputs_differ,
                                    .has_content = has_bytes};
    visit_result(&statistics, baseline->result);
    /* The comparison, which has the baseline's peak, is stored with the other arm's run. */
    PB_EACH (tensor_sample, pb_get_run(experiment, cell, 0, PB_CURRENT)->arrays)
        visit_tensor_sample(&statistics, tensor_sample, diagnostics);
    if (!statistics.has_content && statistics.has_trivial_values)
        pb_add_diagnostic(diagnostics,
                          "parity: the outputs hold only zeros, NaN or infinity, so a program that "
                          "does no work would agree too; choose inputs that give other results");
    else if (!statistics.has_content && experiment->manifest.has_steps)
        pb_add_diagnostic(
            diagnostics,
            "parity: the step returns nothing and changes no input, or all its outputs "
            "are ignored, so there is nothing to compare; return its results");
    else if (!statistics.has_content)
        pb_add_diagnostic(diagnostics,
                          "parity: the outputs are all empty or ignored, so their agreement shows "
                          "nothing; a program that reads standard input needs --stdin FILE");
    check_tolerance(&statistics, &parity->default_tolerance, is_first_cell, diagnostics);
    PB_EACH (field, parity->fields)
        check_tolerance(&statistics, field, is_first_cell, diagnostics);
}
