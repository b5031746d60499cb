/* The consistency checks of an experiment. The runner applies them after each block, and the audit
 * applies them again. A stricter check would fail released archives, so it needs a new method.
 *
 * Each check adds a diagnostic for each violation, and may change the diagnostics' subject. */
#ifndef PB_ARCHIVE_AUDIT_CHECKS_H
#define PB_ARCHIVE_AUDIT_CHECKS_H

#include "harness/model/experiment.h"

/* Returns true if the protocol is consistent with the manifest, which the other checks assume. */
bool pb_check_plan(const pb_experiment *experiment, pb_diagnostics *diagnostics);
/* Checks the latest block, which must be in `cell`: each run's digests, times, cache and rules,
 * parity within the block, and parity with the cell's first block. */
void pb_check_block(const pb_experiment *experiment, size_t cell, pb_diagnostics *diagnostics);
/* Checks only the parity of each candidate with the baseline in the latest block of `cell`. */
void pb_check_block_parity(const pb_experiment *experiment, size_t cell,
                           pb_diagnostics *diagnostics);
/* Checks that each run of the latest block has every compared metric, and that the launch counts
 * that it reports match the GPU profile. `cell` must already have its inspections. */
void pb_check_block_metrics(const pb_experiment *experiment, size_t cell,
                            pb_diagnostics *diagnostics);

/* Adds a diagnostic if `actual`, the archived value of `field`, differs from `expected`, or if
 * either is nullptr. */
void pb_check_text_field(const char *field, const char *actual, const char *expected,
                         pb_diagnostics *diagnostics);

/* Appends ", NAME=VALUE" for each parameter of `cell` to the heap string `text`, and returns the
 * reallocated string. The caller frees it. */
char *pb_append_parameters(const pb_experiment *experiment, size_t cell, char *text);
/* Returns a name such as "worker 5 (current, n=2)" for the run at `run_index` of experiment->runs.
 * The number is that of its directory in data/workers. The caller frees it. */
char *pb_format_run_name(const pb_experiment *experiment, size_t run_index);

#endif
