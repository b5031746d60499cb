/* The sentences and phrases that describe an experiment, independent of the output format. */
#ifndef PB_REPORT_PROSE_H
#define PB_REPORT_PROSE_H

#include "harness/report/rows.h"

/* Returns one line with the workload, pair count, thread count, compiler cache and GPU. */
const char *pb_format_experiment_title(pb_slice slice);
/* Returns the stopping rule, the margin, and how often the experiment was resumed. */
const char *pb_format_stopping(pb_slice slice);
/* Returns the ratio of `comparison` with its interval. */
const char *pb_format_ratio(pb_pool *pool, const pb_comparison *comparison);
/* Returns the label of the metric `name`, after "probed" if the CUPTI collector affects it. */
const char *pb_format_metric(pb_slice slice, const char *name);
/* Returns the verdict's name, a colon, and its explanation. */
const char *pb_format_verdict(pb_slice slice);
/* Returns the verdict as a sentence that also says whether the results were compared. It is
 * labelled if the experiment was simulated. */
const char *pb_format_headline(pb_slice slice);
/* Returns how many kernels and ranges changed, which their total may hide, or nullptr if none did.
 */
const char *pb_format_kernel_changes(pb_slice slice);
/* Returns the next step for an experiment that is inconclusive or can be resumed, or nullptr. */
const char *pb_format_advice(pb_slice slice);
/* Returns the result of the worst gate, or nullptr if there is no gate. */
const char *pb_format_gate(pb_slice slice);
/* parity.c: returns what was compared between the arms, and under which tolerances. */
const char *pb_format_parity(pb_slice slice);
/* Returns the manifest's tolerances as JSON text, or nullptr if it has none. */
const char *pb_format_tolerances(pb_slice slice);
/* Returns the result of pb_find_disturbance as text. */
const char *pb_format_conditions(pb_slice slice);

#endif
