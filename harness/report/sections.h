/* The tables of an experiment's report, independent of the output format. */
#ifndef PB_REPORT_SECTIONS_H
#define PB_REPORT_SECTIONS_H

#include "harness/report/rows.h"

/* Appends the rows of one table to `rows`: only text rows, only numeric rows, or none. */
typedef void pb_row_builder(pb_slice slice, pb_row_list *rows);

/* numeric_rows.c: tables of one slice. docs/reports.md describes them. */
pb_row_builder pb_add_time_rows, pb_add_ratio_rows, pb_add_pair_rows, pb_add_api_pair_rows,
    pb_add_judged_pair_rows, pb_add_phase_rows, pb_add_kernel_time_rows, pb_add_kernel_launch_rows,
    pb_add_cache_rows, pb_add_resource_rows;
/* text_rows.c: tables of the whole experiment. The overview has the same row names for every
 * archive. The header rows go below a headline, so they omit the verdict. */
pb_row_builder pb_add_overview_rows, pb_add_arm_rows, pb_add_outcome_rows, pb_add_header_rows,
    pb_add_result_rows, pb_add_parity_rows, pb_add_provenance_rows;
/* steps.c: numeric rows of one slice, and text rows of the experiment. None for whole processes. */
pb_row_builder pb_add_step_rows, pb_add_step_text_rows;
/* hosts.c: the hardware and the repeated cells of a distributed experiment. */
pb_row_builder pb_add_host_rows;
/* grid.c: one row for each comparison that the archive claims. */
pb_row_builder pb_add_comparison_rows;

/* Where Markdown puts a section. HTML puts all but the header in its main part. */
typedef enum {
    PB_IN_DETAILS,   /* in the collapsed <details> element */
    PB_IN_HEADER,    /* not shown separately, since pb_add_header_rows includes its rows */
    PB_ABOVE_DETAILS /* always visible */
} pb_section_position;

typedef struct {
    const char *id; /* the table's name in CSV and JSON, and its anchor in HTML */
    const char *title;
    const char *note;       /* how to read the table; may be nullptr */
    const char *empty_text; /* shown in HTML if there are no rows; nullptr omits the section then */
    pb_row_builder *add_rows;
    pb_section_position position;
    bool is_in_text_report; /* the "table" format prints it after pb_print_result_table's output */
    bool is_per_experiment; /* false if there is one table for each slice */
} pb_section;

/* In the order of the HTML page. The last entry has no `id`. */
extern const pb_section pb_sections[];

/* Returns the rows that `add_rows` appends to an empty list. */
pb_row_list pb_build_rows(pb_slice slice, pb_row_builder *add_rows);

#endif
