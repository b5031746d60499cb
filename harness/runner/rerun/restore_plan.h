/* Restores the plan of an archived experiment, without running any of the archive's code. */
#ifndef PB_RUNNER_RERUN_RESTORE_PLAN_H
#define PB_RUNNER_RERUN_RESTORE_PLAN_H

#include "harness/runner/plan.h"
#include "harness/runner/workload.h"

/* Returns the manifest's options that `experiment` was given a path for. An archive does not record
 * such paths, so the user must give them again. */
pb_declared_options pb_list_path_options(pb_pool *pool, const pb_experiment *experiment);

/* Completes plan->spec from plan->original. The caller sets the workload, and any thread count,
 * timeout and path options that the user gave. It also sets the recorded environment variables in
 * this process. Fails if a path option or a secret is missing, or the archive is inconsistent. */
[[nodiscard]] bool pb_restore_plan(pb_plan *plan, pb_error *error);

/* Fails if an arm of `plan` needs a GPU, and none is visible. */
[[nodiscard]] bool pb_check_gpu_available(const pb_plan *plan, pb_error *error);

#endif
