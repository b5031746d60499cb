#include "harness/report/sections.h"

#include "harness/report/report.h"

const pb_section pb_sections[] = {
    {"sides", "Sides", .add_rows = pb_add_arm_rows, .position = PB_IN_HEADER,
     .is_per_experiment = true},
    {"outcome", "Outcome", .add_rows = pb_add_outcome_rows, .position = PB_IN_HEADER,
     .is_per_experiment = true},
    {"pairs", "Pairs in run order",
     "A run's whole time, from spawn to exit, or the time of its step. The arms take turns to go "
     "first. Every run counts.",
     .add_rows = pb_add_pair_rows},
    {"ratio", "Ratio",
     "Above 1, current is better; for a time, it is baseline over current. The verdict rests on "
     "the median of the pairs' ratios, with its 95% interval.",
     .add_rows = pb_add_ratio_rows, .position = PB_ABOVE_DETAILS},
    {"phases", "Whole time by phase", "Medians, which need not add up to the whole.",
     "The programs report no phases.", .add_rows = pb_add_phase_rows, .is_in_text_report = true},
    {"kernel_time", "Kernels by device time", "From one more run a side, under CUPTI.",
     "No kernels were counted.", .add_rows = pb_add_kernel_time_rows},
    {"kernel_launches", "Kernels by launches", .add_rows = pb_add_kernel_launch_rows},
    {"cache", "Cache growth", "The compiled programs that each run added to its compiler cache.",
     "Nothing was compiled.", .add_rows = pb_add_cache_rows, .is_in_text_report = true},
    {"resources", "Resources", .add_rows = pb_add_resource_rows},
    {"api_pairs", "API time of each pair", "As the programs report it.",
     .add_rows = pb_add_api_pair_rows},
    {"judged_pairs", "The judged metric of each pair", .add_rows = pb_add_judged_pair_rows},
    {"parity", "Parity", .add_rows = pb_add_parity_rows, .is_per_experiment = true},
    {"provenance", "Provenance", "The audit shows that the archive is consistent, not who made it.",
     .add_rows = pb_add_provenance_rows, .is_in_text_report = true, .is_per_experiment = true},
    {0}};

pb_row_list pb_build_rows(pb_slice slice, pb_row_builder *add_rows) {
    pb_row_list rows = {0};
    add_rows(slice, &rows);
    return rows;
}

pb_row_list pb_build_summary_column(pb_pool *pool, const pb_named_audit *archive) {
    pb_row_list column = {0};
    pb_add_text_row(pool, &column, "archive", archive->name);
    pb_add_overview_rows(pb_get_first_slice(pool, &archive->audit), &column);
    return column;
}
