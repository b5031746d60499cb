/* The checks that apply only to steps. docs/steps.md gives the reasons for them. Each adds a
 * diagnostic for each violation. */
#ifndef PB_ARCHIVE_AUDIT_STEPS_H
#define PB_ARCHIVE_AUDIT_STEPS_H

#include "harness/model/experiment.h"

/* Checks that the batch records of `run` are complete, and that its calls fit in its whole time. */
void pb_check_batches(const pb_experiment *experiment, const pb_run *run,
                      pb_diagnostics *diagnostics);
/* Checks that `baseline` and `run`, of one block, had equal inputs and modified the same ones. */
void pb_check_step_inputs(const pb_parity *parity, const pb_run *baseline, const pb_run *run,
                          pb_diagnostics *diagnostics);
/* Checks the negative controls, and that no arm is faster only because it memoizes its results or
 * defers its work. `experiment` must have its claims. */
void pb_check_speedups(const pb_experiment *experiment, pb_diagnostics *diagnostics);

#endif
