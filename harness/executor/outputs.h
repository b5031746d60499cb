/* Reads the files that a run has written: its result, its measurement and its tensors. */
#ifndef PB_EXECUTOR_OUTPUTS_H
#define PB_EXECUTOR_OUTPUTS_H

#include "harness/executor/executor.h"

/* Fills in the result and the measurement of `run` from its arm's run context. `stamps` has one
 * entry for each output, from before the run. Fails with PB_FAILED, and with the end of the last
 * command's log, if an output was not written or cannot be read. */
[[nodiscard]] bool pb_collect_outputs(pb_execution *execution, pb_run *run,
                                      const pb_file_stamp *stamps, pb_error *error);

/* Copies each arm's latest outputs, if they are small, to ARM-outputs in `directory`. This is for
 * the diagnosis of a failed experiment, so errors are ignored. */
void pb_save_latest_outputs(const pb_execution *execution, const char *directory);

/* Returns a new JSON value with the types and shapes of the tensors in the file `path`, or nullptr
 * if it cannot be read. */
json_t *pb_describe_tensors(const pb_execution *execution, const char *path, pb_error *error);

/* Compares every tensor and array of the last block with the baseline's, and adds their samples to
 * the runs. Call it before the next block overwrites the files. A mismatch is recorded, and is no
 * error. */
[[nodiscard]] bool pb_compare_block_tensors(pb_execution *execution, size_t cell, pb_error *error);

/* Appends the properties that a step saved in the tensor file `path` to `properties`, and sorts it.
 */
[[nodiscard]] bool pb_read_output_properties(const pb_execution *execution, const char *path,
                                             pb_entries *properties, pb_error *error);

/* Compares the negative control's outputs, in the baseline's run directory, with those of `run`,
 * which must have its result. Fills in `control`, apart from inputs_differ. */
[[nodiscard]] bool pb_compare_control(pb_execution *execution, const pb_run *run,
                                      pb_negative_control *control, pb_error *error);

#endif
