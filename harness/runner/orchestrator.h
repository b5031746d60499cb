/* The life cycle of every archive: open a staging directory, produce the contents, audit them, and
 * publish them or record the failure. Nothing is published that does not pass its own audit.
 *
 * A producer supplies the contents: experiment.c runs an experiment on this machine, distributed/
 * merges the cells that jobs have run, and bisect/ runs a series of experiments. */
#ifndef PB_RUNNER_ORCHESTRATOR_H
#define PB_RUNNER_ORCHESTRATOR_H

#include "harness/archive/staging_archive.h"
#include "harness/runner/plan.h"

/* What a producer had achieved when the plan failed. */
typedef struct {
    bool has_observations;
    bool is_resumable;
    bool is_disposable; /* delete the staging directory, even though it replaces an archive */
} pb_partial_work;

typedef struct {
    void *context;
    /* Writes the payload into staging->directory. Alternatively it creates a whole archive of the
     * target's kind, directory or packed, and sets `*finished_path` to that. */
    bool (*produce)(void *context, const pb_staging_archive *staging, const char **finished_path,
                    pb_error *error);
    /* Called after any failure once the staging directory exists. */
    pb_partial_work (*describe_partial_work)(void *context, bool was_interrupted,
                                             const pb_error *error);
} pb_archive_producer;

/* Creates the archive at plan->target, and fills in `result`. An archive that was there is renamed,
 * never deleted. An interrupt makes this fail, and is then the error. */
[[nodiscard]] bool pb_produce_archive(const pb_plan *plan, pb_archive_producer producer,
                                      pb_plan_result *result, pb_error *error);

#endif
