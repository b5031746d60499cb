/* The rows that only an experiment on steps has. */
#include "harness/report/derived.h"
#include "harness/report/sections.h"
#include "harness/stats/comparisons.h"

static double read_short_batch_seconds(pb_sample_query query) {
    return pb_get_call_seconds(pb_get_method(&query.experiment->protocol),
                               &query.run->steps->batches[PB_SHORT_BATCHES]);
}

static double read_new_input_seconds(pb_sample_query query) {
    return pb_get_median(query.run->steps->batches[PB_SHORT_BATCHES].new_input_first_calls);
}

static double read_launches(pb_sample_query query) {
    return query.run->steps->launch_count;
}

/* The timed workers measure the first call if each started alone. Otherwise it comes from the
 * inspection, and is NaN if that did not measure it. */
static double get_first_call_seconds(pb_slice slice, int role) {
    double median = pb_summarize_named_metric(slice, role, "first-step").median;
    if (!isnan(median))
        return median;
    size_t arm = pb_get_role_arm(slice, role);
    return slice.experiment->cells[slice.cell].inspections.items[arm].first_call_seconds;
}

static void add_step_row(pb_slice slice, pb_row_list *rows, const char *name, const char *unit,
                         double (*read)(pb_sample_query)) {
    pb_metric metric = {.unit = unit, .reader.read = read};
    if (!isnan(pb_summarize_metric(slice, PB_BASELINE, &metric).median))
        pb_add_median_row(slice, rows, name, &metric);
}

void pb_add_step_rows(pb_slice slice, pb_row_list *rows) {
    if (!slice.experiment->protocol.steps)
        return;
    if (slice.experiment->protocol.steps->is_sustained)
        add_step_row(slice, rows, "step time in short batches", PB_SECONDS,
                     read_short_batch_seconds);
    if (!slice.experiment->manifest.has_fixed_inputs)
        add_step_row(slice, rows, "one call on new inputs", PB_SECONDS, read_new_input_seconds);
    if (!isnan(get_first_call_seconds(slice, PB_CURRENT)) &&
        !pb_strings_equal(slice.experiment->protocol.judged_metric, "first-step"))
        pb_add_numeric_row(slice.pool, rows, "first step", PB_SECONDS,
                           PB_NUMBER(get_first_call_seconds(slice, PB_BASELINE)),
                           PB_NUMBER(get_first_call_seconds(slice, PB_CURRENT)));
    add_step_row(slice, rows, "launches a call", PB_COUNT_UNIT, read_launches);
}

double pb_get_break_even_calls(pb_slice slice) {
    if (!slice.experiment->protocol.steps || pb_compare_slice(slice, "step").verdict != PB_FASTER)
        return NAN;
    double first_call_cost =
        get_first_call_seconds(slice, PB_CURRENT) - get_first_call_seconds(slice, PB_BASELINE);
    double gain_per_call = pb_summarize_named_metric(slice, PB_BASELINE, "step").median -
                           pb_summarize_named_metric(slice, PB_CURRENT, "step").median;
    return first_call_cost > 0 && gain_per_call > 0 ? 1 + ceil(first_call_cost / gain_per_call)
                                                    : NAN;
}

static void add_break_even_rows(pb_slice slice, pb_row_list *rows) {
    for (size_t index = 0; index < pb_count_slices(slice.experiment); index++) {
        slice = pb_get_slice(slice, index);
        double calls = pb_get_break_even_calls(slice);
        if (!isnan(calls))
            pb_add_text_row(
                slice.pool, rows, "pay-back",
                pb_pool_sprintf(slice.pool,
                                "%s has made up for its slower first step after %.0f calls",
                                pb_format_slice_name(slice), calls));
    }
}

void pb_add_step_text_rows(pb_slice slice, pb_row_list *rows) {
    const pb_step_settings *stepping = slice.experiment->protocol.steps;
    if (!stepping)
        return;
    pb_batch_kind kind = stepping->is_sustained ? PB_SUSTAINED_BATCHES : PB_SHORT_BATCHES;
    if (pb_strings_equal(slice.experiment->protocol.judged_metric, "kernel"))
        kind = PB_DEVICE_BATCHES;
    const pb_batches *batches = &(*slice.experiment->runs.items)->steps->batches[kind];
    char *text = pb_heap_sprintf("%s", kind == PB_SUSTAINED_BATCHES ? "sustained" : "short");
    if (slice.experiment->protocol.cells.count == 1)
        pb_append_format(&text, ", %zu of %ld call%s a worker", batches->medians.count,
                         batches->calls_per_batch,
                         pb_get_plural_suffix((size_t)batches->calls_per_batch));
    if (slice.experiment->manifest.has_fixed_inputs)
        pb_append_format(&text, "; on fixed inputs");
    pb_add_text_row(slice.pool, rows, "batches", pb_pool_adopt(slice.pool, text));
    add_break_even_rows(slice, rows);
}
