/* Connects the schedule to an executor: saves each run, and checks each block as the auditor will.
 */
#ifndef PB_RUNNER_RECORDER_H
#define PB_RUNNER_RECORDER_H

#include "harness/archive/format/write.h"
#include "harness/runner/plan.h"
#include "harness/workspace/workspace_set.h"

#define PB_NO_CLAIM "the experiment fails, and makes no speed claim"

/* Runs the last invocation of archiver->experiment until every cell stops. Fails at the first run
 * that fails, or the first block that does not pass its checks; what was saved until then stays. */
[[nodiscard]] bool pb_record_runs(const pb_plan *plan, pb_workspace_set *workspaces,
                                  pb_archiver *archiver, pb_error *error);

#endif
