/* An inspection is one more run of an arm in a cell, untimed, under the tracer and the CUPTI
 * collector. It shows whether the arm ran its own code, and which kernels it launched. */
#ifndef PB_EXECUTOR_INSPECTION_H
#define PB_EXECUTOR_INSPECTION_H

#include "harness/executor/executor.h"

/* Call before the `before` command of a traced run. Files that changed earlier get an earlier time.
 */
void pb_start_inspection(pb_execution *execution);
/* Returns the description of a traced run that used the files `uses`, for the checks of
 * isolation.h. */
pb_traced_command pb_describe_trace(pb_execution *execution, size_t cell, size_t arm,
                                    pb_traced_files uses);
/* Adds `inspection` to the cell, unless an earlier invocation has added one for `arm`. Call it in
 * arm order. In a resumption, it fails if a file that the arms use has changed since then. */
[[nodiscard]] bool pb_add_inspection(pb_execution *execution, size_t cell, size_t arm,
                                     pb_inspection inspection, pb_error *error);

/* Inspects an arm as a fresh process, and adds the inspection. */
[[nodiscard]] bool pb_inspect_process(pb_execution *execution, size_t cell, size_t arm,
                                      pb_error *error);
/* Call just after an arm's process has failed with `error`. Traces it, and adds to `error` any file
 * that it lacks and that the user's own tree has. */
void pb_diagnose_process_failure(pb_execution *execution, size_t cell, size_t arm, pb_error *error);

#endif
