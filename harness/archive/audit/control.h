/* The negative control of steps. If the baseline's outputs for another seed pass the comparison, a
 * constant would pass it too, and agreement is no evidence. */
#ifndef PB_ARCHIVE_AUDIT_CONTROL_H
#define PB_ARCHIVE_AUDIT_CONTROL_H

#include "harness/base/diagnostics.h"
#include "harness/model/experiment.h"

/* In increasing order of evidence. */
typedef enum {
    PB_CONTROL_MISSING,
    PB_CONTROL_INAPPLICABLE, /* the inputs are the same for every seed */
    PB_CONTROL_UNDETECTED,   /* other inputs gave outputs that pass the comparison */
    PB_CONTROL_DETECTED
} pb_control_outcome;

/* Returns true if the experiment's method and kind require a negative control. */
bool pb_needs_control(const pb_experiment *experiment);
/* Returns the highest outcome among the cell's blocks. */
pb_control_outcome pb_get_control_outcome(const pb_experiment *experiment, size_t cell);
/* Lists the tensors that passed the comparison in every control of the cell. Scalar arguments, such
 * as step counters, are left out. */
pb_strings pb_list_insensitive_outputs(pb_pool *pool, const pb_experiment *experiment, size_t cell);

/* Checks the control of `run`, if it has one, for consistency with the run's tensor samples. */
void pb_check_control_evidence(const pb_experiment *experiment, const pb_run *run,
                               pb_diagnostics *diagnostics);
/* Checks every cell's outcome, once all of its blocks have run. */
void pb_check_controls(const pb_experiment *experiment, pb_diagnostics *diagnostics);

#endif
