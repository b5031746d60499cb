#include "harness/report/rows.h"

#include "harness/base/select.h"
#include "harness/stats/comparisons.h"

#include <assert.h>

pb_slice pb_get_first_slice(pb_pool *pool, const pb_audit *audit) {
    return (pb_slice){
        .pool = pool, .audit = audit, .experiment = &audit->experiment, .arm = PB_CURRENT};
}

size_t pb_count_slices(const pb_experiment *experiment) {
    return experiment->protocol.cells.count * (experiment->protocol.arms.count - 1);
}

pb_slice pb_get_slice(pb_slice slice, size_t index) {
    assert(index < pb_count_slices(slice.experiment));
    size_t slices_per_cell = slice.experiment->protocol.arms.count - 1;
    slice.cell = index / slices_per_cell;
    slice.arm = PB_CURRENT + index % slices_per_cell;
    return slice;
}

pb_slice pb_get_comparison_slice(pb_slice slice, const pb_comparison *comparison) {
    slice.cell = (size_t)comparison->cell;
    slice.arm = pb_get_arm_index(slice.experiment, comparison->arm);
    return slice;
}

size_t pb_get_role_arm(pb_slice slice, int role) {
    return role == PB_BASELINE ? PB_BASELINE : slice.arm;
}

const char *pb_get_role_name(pb_slice slice, int role) {
    return slice.experiment->protocol.arms.items[pb_get_role_arm(slice, role)].name;
}

const pb_run *pb_get_role_run(pb_slice slice, int role, size_t block) {
    return pb_get_run(slice.experiment, slice.cell, block, pb_get_role_arm(slice, role));
}

const pb_gpu_profile *pb_get_role_profile(pb_slice slice, int role) {
    return pb_get_gpu_profile(slice.experiment, slice.cell, pb_get_role_arm(slice, role));
}

pb_comparison pb_compare_slice(pb_slice slice, const char *metric) {
    return pb_get_comparison(slice.pool, slice.experiment, slice.cell, slice.arm, metric);
}

const char *pb_format_slice_name(pb_slice slice) {
    const char *parameters = pb_join_entries(
        slice.pool, slice.experiment->protocol.cells.items[slice.cell].parameters, ", ");
    return parameters ? pb_pool_sprintf(slice.pool, "%s, %s", pb_get_role_name(slice, PB_CURRENT),
                                        parameters)
                      : pb_get_role_name(slice, PB_CURRENT);
}

pb_summary_statistics pb_summarize_metric(pb_slice slice, int role, const pb_metric *metric) {
    size_t count = pb_count_blocks(slice.experiment, slice.cell);
    PB_AUTO double *values = pb_allocate_zeroed(count, sizeof *values);
    double total = 0;
    for (size_t block = 0; block < count; block++) {
        values[block] =
            pb_get_metric_value(slice.experiment, metric, pb_get_role_run(slice, role, block));
        total += values[block];
    }
    if (isnan(total))
        return (pb_summary_statistics){NAN, NAN, NAN, NAN};
    pb_summary_statistics statistics = {.median = pb_compute_median(values, count), .total = total};
    statistics.minimum = pb_select_rank(values, count, 0);
    statistics.maximum = pb_select_rank(values, count, count - 1);
    return statistics;
}

pb_summary_statistics pb_summarize_named_metric(pb_slice slice, int role, const char *name) {
    pb_metric metric = pb_get_metric(slice.experiment, name);
    return pb_summarize_metric(slice, role, &metric);
}

void pb_add_text_row(pb_pool *pool, pb_row_list *rows, const char *name, const char *text) {
    /* A directory's name need not be UTF-8. */
    if (text)
        pb_add_numeric_row(pool, rows, name, nullptr, PB_NUMBER(NAN), PB_NUMBER(NAN))->text =
            pb_is_utf8(text) ? text : pb_pool_adopt(pool, pb_sanitize_copy(text, ""));
}

void pb_add_per_arm_rows(pb_slice slice, pb_row_list *rows, const char *name,
                         pb_arm_formatter *format) {
    size_t arm_count = slice.experiment->protocol.arms.count;
    const char *texts[PB_MAX_ARMS] = {0};
    bool all_equal = true;
    for (size_t arm = 0; arm < arm_count; arm++) {
        texts[arm] = format(slice, arm);
        all_equal &= pb_strings_equal(texts[arm], texts[0]);
    }
    for (size_t arm = 0; arm < (all_equal ? 1 : arm_count); arm++)
        pb_add_text_row(slice.pool, rows,
                        all_equal
                            ? name
                            : pb_pool_sprintf(slice.pool, "%s of %s", name,
                                              slice.experiment->protocol.arms.items[arm].name),
                        texts[arm]);
}

pb_row *pb_add_numeric_row(pb_pool *pool, pb_row_list *rows, const char *name, const char *unit,
                           pb_row_value baseline, pb_row_value current) {
    return pb_push(pool, *rows,
                   {.name = name,
                    .unit = unit,
                    .values = {baseline, current},
                    .ratio = NAN,
                    .low = NAN,
                    .high = NAN});
}

pb_row *pb_add_median_row(pb_slice slice, pb_row_list *rows, const char *name,
                          const pb_metric *metric) {
    return pb_add_numeric_row(slice.pool, rows, name, metric->unit,
                              PB_NUMBER(pb_summarize_metric(slice, PB_BASELINE, metric).median),
                              PB_NUMBER(pb_summarize_metric(slice, PB_CURRENT, metric).median));
}

void pb_set_row_ratio(pb_row *row, const pb_comparison *comparison) {
    row->ratio = comparison->ratio;
    row->low = comparison->interval.count ? comparison->interval.items[0] : NAN;
    row->high = comparison->interval.count ? comparison->interval.items[1] : NAN;
}

pb_short_text pb_format_row_value(const pb_row *row, int role) {
    pb_row_value value = row->values[role];
    pb_short_text formatted;
    if (!isnan(value.number))
        return pb_format_quantity(value.number, row->unit);
    const char *placeholder = row->unit ? "-" : "";
    snprintf(formatted.text, sizeof formatted.text, "%s", value.text ? value.text : placeholder);
    return formatted;
}

pb_short_text pb_format_row_ratio(const pb_row *row) {
    pb_short_text formatted = {""};
    if (!isnan(row->low))
        snprintf(formatted.text, sizeof formatted.text, "%.3f (%.3f to %.3f)", row->ratio, row->low,
                 row->high);
    else if (!isnan(row->ratio))
        snprintf(formatted.text, sizeof formatted.text, "%.3f", row->ratio);
    return formatted;
}

bool pb_has_ratios(pb_row_list rows) {
    PB_EACH (row, rows)
        if (!isnan(row->ratio))
            return true;
    return false;
}
