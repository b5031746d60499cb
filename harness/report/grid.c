#include "harness/report/grid.h"

#include "harness/report/derived.h"
#include "harness/report/sections.h"

enum { MAX_UNCHANGED_PARTS = 12 };

void pb_add_comparison_rows(pb_slice slice, pb_row_list *rows) {
    PB_EACH (comparison, slice.experiment->claims.comparisons) {
        pb_metric metric = pb_get_metric(slice.experiment, comparison->metric);
        pb_row *row = pb_add_median_row(pb_get_comparison_slice(slice, comparison), rows,
                                        metric.label, &metric);
        pb_set_row_ratio(row, comparison);
        row->comparison = comparison;
    }
}

typedef struct {
    bool arm, metric, gate, hardware;
} optional_columns;

static pb_strings build_line(pb_slice slice, const pb_row *row, optional_columns shown) {
    const pb_comparison *comparison = row->comparison;
    pb_strings line = {0};
    PB_EACH (parameter, comparison->parameters)
        pb_push(slice.pool, line, parameter->text);
    if (shown.hardware)
        pb_push(slice.pool, line, pb_get_hardware_model(slice, (size_t)comparison->cell));
    if (shown.arm)
        pb_push(slice.pool, line, comparison->arm);
    if (shown.metric)
        pb_push(slice.pool, line, row->name);
    for (int role = 0; role < PB_ARMS_PER_PAIR; role++)
        pb_push(slice.pool, line, pb_pool_strdup(slice.pool, pb_format_row_value(row, role).text));
    pb_push(slice.pool, line, pb_pool_strdup(slice.pool, pb_format_row_ratio(row).text));
    pb_push(slice.pool, line, pb_verdict_names[comparison->verdict]);
    if (shown.gate)
        pb_push(slice.pool, line, comparison->gate ? pb_gate_names[comparison->gate] : "");
    return line;
}

static void add_heading(pb_slice slice, optional_columns shown, pb_grid *grid) {
    const pb_protocol *protocol = &slice.experiment->protocol;
    pb_strings line = {0};
    PB_EACH (parameter, protocol->cells.items->parameters)
        pb_push(slice.pool, line, parameter->name);
    if (shown.hardware)
        pb_push(slice.pool, line, "on");
    if (shown.arm)
        pb_push(slice.pool, line, "arm");
    if (shown.metric)
        pb_push(slice.pool, line, "metric");
    grid->label_count = line.count;
    pb_extend(slice.pool, line,
              PB_STRINGS(pb_get_role_name(slice, PB_BASELINE),
                         shown.arm ? "this arm" : pb_get_role_name(slice, PB_CURRENT),
                         "ratio (interval)", "verdict"));
    if (shown.gate)
        pb_push(slice.pool, line, "gate");
    pb_push(slice.pool, grid->lines, line);
}

static bool is_unchanged_part(const pb_comparison *comparison) {
    return comparison->is_per_kernel && comparison->verdict <= PB_EQUIVALENT;
}

pb_grid pb_build_grid(pb_slice slice) {
    const pb_experiment *experiment = slice.experiment;
    pb_grid grid = {.label_count = 0};
    if (experiment->claims.comparisons.count == 1)
        return grid;
    optional_columns shown = {.arm = experiment->protocol.arms.count > PB_ARMS_PER_PAIR,
                              .metric = experiment->claims.comparisons.count >
                                        pb_count_slices(experiment),
                              .gate = experiment->protocol.gates.count,
                              .hardware = pb_has_mixed_hardware(slice)};
    add_heading(slice, shown, &grid);
    pb_row_list rows = pb_build_rows(slice, pb_add_comparison_rows);
    size_t unchanged_count = 0;
    PB_EACH (row, rows)
        unchanged_count += is_unchanged_part(row->comparison);
    grid.omitted_count = unchanged_count > MAX_UNCHANGED_PARTS ? unchanged_count : 0;
    PB_EACH (row, rows)
        if (!grid.omitted_count || !is_unchanged_part(row->comparison))
            pb_push(slice.pool, grid.lines, build_line(slice, row, shown));
    return grid;
}
