/* A scheduler starts and monitors the jobs of an experiment: on this machine, or through Slurm. */
#ifndef PB_RUNNER_DISTRIBUTED_SCHEDULER_H
#define PB_RUNNER_DISTRIBUTED_SCHEDULER_H

#include "harness/runner/distributed/job_directory.h"
#include "harness/system/children.h"

/* A scheduler's state, in the directory's pool. The caller sets system and directory, and zeroes
 * the other members. */
typedef struct {
    pb_system *system;
    const pb_job_directory *directory;
    pb_error
        last_error; /* what is known of the last job that failed; its status is PB_OK if none */

    PB_LIST(pb_child) children; /* local jobs */

    pb_entries states;                     /* by job ID, from the last answer of squeue */
    pb_strings logged_reasons;             /* the reasons for pending jobs that have been logged */
    int64_t round_start_ns, last_query_ns; /* monotonic times; 0 before the first */
    int failed_query_count;                /* of consecutive calls of squeue */
} pb_job_set;

typedef struct {
    /* Fails if jobs cannot be started with `options`. It is called before anything is written. */
    bool (*check_options)(pb_system *system, pb_pool *pool, pb_distribution_options options,
                          pb_error *error);
    /* Starts the jobs of `round`, for the `cell_count` cells that are not done. */
    bool (*start_jobs)(pb_job_set *jobs, size_t round, size_t cell_count, pb_error *error);
    /* Sets `is_running` if any job may be pending or running. It does not wait for the jobs. */
    bool (*poll_jobs)(pb_job_set *jobs, bool *is_running, pb_error *error);
    /* Returns why the job `job_id` ended before its cell did. The text is archived. */
    const char *(*get_loss_reason)(const pb_job_set *jobs, const char *job_id);
    /* Stops all jobs. It also works after an interrupt, and if none was started. */
    void (*cancel_jobs)(pb_job_set *jobs);
} pb_scheduler;

extern const pb_scheduler pb_local_scheduler, pb_slurm_scheduler;

/* Returns `pairbench work DIRECTORY --round ROUND`, in the directory's pool. */
pb_strings pb_build_job_argv(const pb_job_directory *directory, size_t round);

#endif
