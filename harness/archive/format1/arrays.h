/* Parity of typed arrays. Version 0.1.0 compared them in full. The archive stores only their
 * hashes, a seeded sample of rows and the worst rows, which the audit checks again. */
#ifndef PB_ARCHIVE_FORMAT1_ARRAYS_H
#define PB_ARCHIVE_FORMAT1_ARRAYS_H

#include "harness/archive/format1/record.h"
#include "harness/base/diagnostics.h"

enum { F1_SAMPLED_ROWS = 16, F1_WORST_ROWS = 4 };

/* Adds a diagnostic for each array of `pair` that exceeds its tolerance, contradicts its recorded
 * comparison, or differs from the first pair's. */
void f1_check_arrays(const f1_record *record, int pair, pb_diagnostics *diagnostics);

#endif
