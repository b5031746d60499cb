/* Checks that a run has a tensor sample for every tensor and array that its result lists. */
#ifndef PB_ARCHIVE_AUDIT_EVIDENCE_H
#define PB_ARCHIVE_AUDIT_EVIDENCE_H

#include "harness/base/diagnostics.h"
#include "harness/model/experiment.h"

/* Adds a diagnostic for each tensor sample that is missing, extra, renamed, or of another type or
 * size. */
void pb_check_tensor_evidence(const pb_experiment *experiment, const pb_run *run,
                              pb_diagnostics *diagnostics);

#endif
