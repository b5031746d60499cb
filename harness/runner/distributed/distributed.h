/* Runs an experiment whose cells are distributed over local GPUs, or over the jobs of a cluster.
 *
 * The submitter saves a snapshot of the plan in the staging archive. Jobs claim cells there, run
 * each as a separate experiment, and store its archive there. The submitter then merges them. */
#ifndef PB_RUNNER_DISTRIBUTED_DISTRIBUTED_H
#define PB_RUNNER_DISTRIBUTED_DISTRIBUTED_H

#include "harness/runner/experiment.h"

/* The values of --gpus and --slurm; nullptr for an option that was not given. */
typedef struct {
    const char *gpus, *slurm;
} pb_distribution_options;

static inline bool pb_is_distributed(pb_distribution_options options) {
    return options.gpus || options.slurm;
}

/* Runs `plan` in jobs, and publishes the archive as pb_run_experiment does. Fails with
 * PB_INVALID_INPUT if `options` cannot be satisfied, or if several cells would write the same
 * output file. */
[[nodiscard]] bool pb_run_distributed(const pb_plan *plan, pb_distribution_options options,
                                      pb_plan_result *result, pb_error *error);

/* Returns true if the incomplete archive at `staging_directory` is of a distributed experiment. */
bool pb_has_jobs(const char *staging_directory);

/* Returns true if this user submitted the jobs of such an archive on this machine. */
bool pb_are_own_jobs(const char *staging_directory);

/* Waits for the jobs of plan->staging_directory, starts any more that are needed, and merges their
 * cells. The rest of the specification is read from that directory. */
[[nodiscard]] bool pb_resume_distributed(const pb_plan *plan, pb_plan_result *result,
                                         pb_error *error);

typedef struct {
    long round;        /* the index of the round of jobs to which the job belongs */
    long quota;        /* the number of cells to run; it runs more if they are quick */
    const char *cores; /* a comma-separated list for its affinity, or nullptr for any */
} pb_job_assignment;

/* The main function of a job: claims and runs cells of the experiment in `staging_directory`. It
 * changes the process's working directory, affinity and signal handlers. If a cell fails, it posts
 * the failure for the submitter, and fails too. */
[[nodiscard]] bool pb_run_job(pb_system *system, const char *staging_directory,
                              pb_job_assignment assignment, pb_error *error);

#endif
