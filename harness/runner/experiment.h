/* Runs an experiment on this machine. docs/method.md describes the stages. */
#ifndef PB_RUNNER_EXPERIMENT_H
#define PB_RUNNER_EXPERIMENT_H

#include "harness/runner/orchestrator.h"

/* Builds the arms, runs the schedule, and publishes the archive as pb_produce_archive does. */
[[nodiscard]] bool pb_run_experiment(const pb_plan *plan, pb_plan_result *result, pb_error *error);

/* Only binds the inputs and snapshots the sources, and saves the protocol below `directory` as an
 * archive has it. `snapshots` receives each arm's snapshot, in the workload's pool. */
[[nodiscard]] bool pb_save_plan(const pb_plan *plan, const pb_staging_archive *staging,
                                const char *directory, const pb_snapshot **snapshots,
                                pb_error *error);

#endif
