/* The consistency checks on a record's runs. Each adds a diagnostic for every violation. */
#ifndef PB_ARCHIVE_FORMAT1_CHECKS_H
#define PB_ARCHIVE_FORMAT1_CHECKS_H

#include "harness/archive/format1/record.h"
#include "harness/base/diagnostics.h"

/* Checks the schemas, identity, timing, cache and rules of the worker at `position` in the run
 * order. It also reads the observations of up to three preceding workers. */
void f1_check_worker(const f1_record *record, int position, pb_diagnostics *diagnostics);
/* Checks parity between the two runs of `pair`, and between that pair and the first. */
void f1_check_pair(const f1_record *record, int pair, pb_diagnostics *diagnostics);
/* Compares the launch counts that each worker of `arm` reported with those in the arm's GPU
 * profile. Does nothing if the profile has no kernel counts. */
void f1_check_gpu_profile(const f1_record *record, f1_arm arm, pb_diagnostics *diagnostics);

#endif
