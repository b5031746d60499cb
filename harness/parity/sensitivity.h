/* Detects a parity check that a wrong program would pass too. The runner applies this to the first
 * block of each cell. The audit does not, so a check can be added here without invalidating
 * existing archives. */
#ifndef PB_PARITY_SENSITIVITY_H
#define PB_PARITY_SENSITIVITY_H

#include "harness/model/experiment.h"

/* Adds a diagnostic if the outputs of the first block of `cell` are empty or trivial, or if a
 * tolerance would accept zeros. `has_bytes` is true if an output that is compared as bytes contains
 * more than white space. If `is_first_cell`, a tolerance that applies to no value is reported too.
 */
void pb_check_parity_sensitivity(const pb_experiment *experiment, size_t cell, bool has_bytes,
                                 bool is_first_cell, pb_diagnostics *diagnostics);

#endif
