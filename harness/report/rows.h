/* The rows that all report formats are built from. A text row has a `text`; a numeric row has a
 * value for the baseline and one for the current arm. Names and texts may come from the user, and
 * are not escaped.
 *
 * Throughout harness/report, a returned string or list is a literal, is owned by the audit, or is
 * allocated in the given pool (slice.pool for a slice), so the caller frees nothing. No function
 * fails: the archive has already passed its audit. */
#ifndef PB_REPORT_ROWS_H
#define PB_REPORT_ROWS_H

#include "harness/archive/audit/audit.h"
#include "harness/model/metrics.h"
#include "harness/model/units.h"

typedef struct {
    double number;    /* NaN if there is none */
    const char *text; /* shown in place of a missing number, such as "unknown"; may be nullptr */
} pb_row_value;
#define PB_NUMBER(value) ((pb_row_value){.number = (value)})

typedef struct {
    const char *name;
    const char *text; /* nullptr in a numeric row */
    const char *unit; /* nullptr in a text row, and in a row that has only a ratio */
    pb_row_value values[PB_ARMS_PER_PAIR]; /* indexed by role */
    double ratio, low, high;               /* the ratio and its interval; NaN if absent */
    const pb_comparison *comparison;       /* the claim that the row shows, or nullptr */
} pb_row;
typedef PB_LIST(pb_row) pb_row_list;

/* One arm and the baseline, in one cell. A `role` selects one of the two: PB_BASELINE, or
 * PB_CURRENT for `arm`. Functions of the whole experiment ignore `cell` and `arm`. */
typedef struct {
    pb_pool *pool;
    const pb_audit *audit;
    const pb_experiment *experiment;
    size_t cell, arm;
} pb_slice;

/* Slices are ordered by cell, and then by arm. */
pb_slice pb_get_first_slice(pb_pool *pool, const pb_audit *audit);
size_t pb_count_slices(const pb_experiment *experiment);
/* Both return another slice of the same experiment: the one at `index`, or that of `comparison`. */
pb_slice pb_get_slice(pb_slice slice, size_t index);
pb_slice pb_get_comparison_slice(pb_slice slice, const pb_comparison *comparison);
/* Returns the arm's name and the cell's parameters, such as "current, n=256". */
const char *pb_format_slice_name(pb_slice slice);

/* These return the index, name, run and GPU profile (or nullptr) of the arm that has `role`. */
size_t pb_get_role_arm(pb_slice slice, int role);
const char *pb_get_role_name(pb_slice slice, int role);
const pb_run *pb_get_role_run(pb_slice slice, int role, size_t block);
const pb_gpu_profile *pb_get_role_profile(pb_slice slice, int role);

/* Compares the two arms of `slice` on `metric`, whether or not the archive has a claim for it. */
pb_comparison pb_compare_slice(pb_slice slice, const char *metric);

typedef struct {
    double median, minimum, maximum, total; /* NaN unless every run has a value */
} pb_summary_statistics;
/* Both summarize a metric over the runs, in the slice's cell, of the arm that has `role`. */
pb_summary_statistics pb_summarize_metric(pb_slice slice, int role, const pb_metric *metric);
pb_summary_statistics pb_summarize_named_metric(pb_slice slice, int role, const char *name);

/* Appends a text row to `rows`, unless `text` is nullptr. The row borrows `name` and `text`. */
void pb_add_text_row(pb_pool *pool, pb_row_list *rows, const char *name, const char *text);
/* Returns a text about the arm at index `arm`, or nullptr for no row. */
typedef const char *pb_arm_formatter(pb_slice slice, size_t arm);
/* Appends one text row if `format` gives the same text for all arms, and otherwise one for each. */
void pb_add_per_arm_rows(pb_slice slice, pb_row_list *rows, const char *name,
                         pb_arm_formatter *format);
/* Appends a numeric row without a ratio. The result is valid until the next row is appended. */
pb_row *pb_add_numeric_row(pb_pool *pool, pb_row_list *rows, const char *name, const char *unit,
                           pb_row_value baseline, pb_row_value current);
/* Calls pb_add_numeric_row with each arm's median of `metric`. */
pb_row *pb_add_median_row(pb_slice slice, pb_row_list *rows, const char *name,
                          const pb_metric *metric);
/* Copies the ratio and interval of `comparison` to `row`. */
void pb_set_row_ratio(pb_row *row, const pb_comparison *comparison);

/* Returns the value for `role` with its unit. A missing one is its text, or "-" if there is a unit.
 */
pb_short_text pb_format_row_value(const pb_row *row, int role);
/* Returns the ratio with its interval, if any, or "" if `row` has no ratio. */
pb_short_text pb_format_row_ratio(const pb_row *row);
/* Returns true if any of `rows` has a ratio. */
bool pb_has_ratios(pb_row_list rows);

#endif
