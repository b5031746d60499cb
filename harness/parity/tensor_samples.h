/* Parity of tensors, and of the arrays that a self-verifying program writes. The runner compares
 * them in full. The archive stores only the result of that comparison, a seeded sample of rows and
 * the worst rows, which the audit checks again. */
#ifndef PB_PARITY_TENSOR_SAMPLES_H
#define PB_PARITY_TENSOR_SAMPLES_H

#include "harness/model/experiment.h"
#include "harness/parity/tensors/compare.h"

enum { PB_SAMPLED_ROWS = 16 };

/* The text of a sampled value that is NaN or infinite, where the archive does not record which. */
#define PB_NOT_FINITE "not-finite"

/* Returns "array NAME", "tensor NAME of FILE" or "tensor FILE". The caller frees it. */
char *pb_format_tensor_name(const pb_tensor_sample *tensor_sample);
/* Returns the tolerance that `parity` specifies for `tensor_sample`. The result is never nullptr.
 */
const pb_tolerance *pb_get_tensor_tolerance(const pb_parity *parity,
                                            const pb_tensor_sample *tensor_sample);
/* Returns true if `tolerance` has a bound that applies to the type of `tensor_sample`. Otherwise a
 * tensor gets the default tolerances of its type, and an array must be equal. */
bool pb_tolerance_applies_to(const pb_tolerance *tolerance, const pb_tensor_sample *tensor_sample);

/* Samples the rows of `tensor` and compares it in full with `baseline`. The caller sets `output`
 * and `name` in `tensor_sample`, and this adds the results, allocated from `pool`. Pass nullptr as
 * `baseline` to skip the comparison: for the baseline itself, or if the types or shapes differ.
 * Fails on a read error or an interrupt. A mismatch is recorded, and is not a failure. */
[[nodiscard]] bool pb_sample_tensor(pb_pool *pool, const pb_parity *parity, const pb_tensor *tensor,
                                    const pb_tensor *baseline, pb_tensor_sample *tensor_sample,
                                    pb_error *error);

/* Adds a diagnostic if the comparison recorded in `candidate` contradicts its stored rows and those
 * of `baseline`. Returns false, with a diagnostic, only if `candidate` has no usable comparison. */
bool pb_check_tensor_sample_evidence(const pb_parity *parity, const pb_tensor_sample *baseline,
                                     const pb_tensor_sample *candidate,
                                     pb_diagnostics *diagnostics);
/* Returns true if the comparison in `tensor_sample` exceeds its tolerances. */
bool pb_tensor_sample_disagrees(const pb_parity *parity, const pb_tensor_sample *tensor_sample);
/* Checks each tensor sample of `run` against that of `baseline`, a run of the same block. Adds a
 * diagnostic if the evidence is inconsistent or a tolerance is exceeded. */
void pb_check_tensor_samples(const pb_parity *parity, const pb_run *baseline, const pb_run *run,
                             pb_diagnostics *diagnostics);
/* Adds a diagnostic for each tensor whose sampled rows differ between `run` and `earlier`.
 * `earlier_label` is a possessive for the message, such as "the archive's". `candidate` is a run in
 * the block of `run` that is not the baseline's; its comparisons supply each tensor's scale. */
void pb_compare_sampled_rows(const pb_parity *parity, const pb_run *run, const pb_run *candidate,
                             const pb_run *earlier, const char *earlier_label,
                             pb_diagnostics *diagnostics);

#endif
