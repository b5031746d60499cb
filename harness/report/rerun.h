/* The output of a rerun: its plan before it starts, and its comparison with the original archive.
 */
#ifndef PB_REPORT_RERUN_H
#define PB_REPORT_RERUN_H

#include "harness/report/rows.h"
#include "harness/runner/plan.h"
#include "harness/runner/rerun/outcome.h"

/* Returns text rows, in the workload's pool: every command that `plan` would run, and what it
 * reads. */
pb_row_list pb_list_plan_rows(const pb_plan *plan);
/* Writes the comparison of the archives `original` and `rerun` as a table. */
void pb_print_rerun(FILE *out, const pb_audit *original, const pb_audit *rerun,
                    pb_rerun_outcome outcome);
/* Returns a new reference to a JSON object with `outcome` and the conclusion of `original`. */
json_t *pb_describe_rerun(const pb_audit *original, pb_rerun_outcome outcome);

#endif
