/* A worker group is the workers of some consecutive blocks of one cell. They are alive together,
 * but only one runs a batch at a time. If even one block's workers do not fit in memory together,
 * the group is sequential: it has one block, and each worker exits before the next one starts.
 *
 * All memory is in the experiment's pool. */
#ifndef PB_EXECUTOR_STEPS_WORKER_GROUP_H
#define PB_EXECUTOR_STEPS_WORKER_GROUP_H

#include "harness/executor/steps/batch_plan.h"
#include "harness/executor/steps/step_worker.h"

typedef struct {
    double free_host_bytes, free_disk_bytes;
    double used_device_fraction; /* of the memory of the fullest visible GPU */
} pb_resource_reading;

/* The state that one cell's worker groups share. The caller sets execution, index and secret, and
 * zeroes the other members. */
typedef struct {
    pb_execution *execution;
    size_t index;
    uint64_t
        secret; /* determines the compared calls, and the seeds of inputs that are not compared */
    bool has_plan;
    pb_batch_plan plan;
    bool is_control_detected;    /* an earlier negative control failed the comparison, as it must */
    int out_of_memory_count;     /* of groups that failed for lack of memory */
    double max_worker_footprint; /* in a sequential group, as a fraction of a free resource */
} pb_step_cell;

/* A compiler cache that all timed workers of one arm share. */
typedef struct {
    const char *directory;    /* nullptr unless the cache policy is PB_CACHE_RETAINED */
    pb_entries before, after; /* its contents before and after the group */
} pb_retained_cache;

typedef struct {
    pb_step_cell *cell;
    pb_execution *execution;     /* that of `cell` */
    pb_pool *pool;               /* the experiment's */
    const pb_protocol *protocol; /* the experiment's */
    size_t first_block, block_count;
    bool is_sequential;

    pb_step_workers workers;    /* [block_count][arms] */
    pb_step_workers inspectors; /* [arms], or empty: traced workers that make only the first call */
    pb_poll_state poll_state;
    bool is_out_of_memory; /* the group failed, and a smaller one may succeed */
    pb_trial_times trial;
    int64_t input_set_count; /* that the latest workers to start have been given so far */
    pb_resource_reading initial_resources; /* before any worker started */
    pb_conditions conditions;              /* over the whole group */
    pb_retained_cache caches[PB_MAX_ARMS];
} pb_worker_group;

/* worker_group.c */

/* Initializes `group` with as many blocks from `first_block` on as pb_count_fitting_blocks allows,
 * and measures them. If `is_first`, it is the cell's first group in this invocation, and has
 * inspectors unless tracing is off. No worker is left running. After a failure, is_out_of_memory
 * and poll_state give the cause, and the error names the arm of a worker that failed. */
[[nodiscard]] bool pb_run_worker_group(pb_worker_group *group, pb_step_cell *cell,
                                       size_t first_block, bool is_first, pb_error *error);

/* Returns a worker of `arm` that belongs to no block, for pb_run_extra_worker. */
pb_step_worker pb_create_extra_worker(const pb_worker_group *group, size_t arm);

/* After pb_run_worker_group: starts `worker` alone, has it make its first call, and stops it. */
[[nodiscard]] bool pb_run_extra_worker(pb_worker_group *group, pb_step_worker *worker,
                                       pb_error *error);

/* Fills in `after` of each retained cache. Call it after the last extra worker. */
[[nodiscard]] bool pb_list_final_caches(pb_worker_group *group, pb_error *error);

/* inspection.c */

/* After a cell's first group: adds each arm's inspection to the cell. It may run extra workers to
 * time first calls. Fails if a trace breaks the arms' isolation, or an extra worker fails. */
[[nodiscard]] bool pb_inspect_worker_group(pb_worker_group *group, pb_error *error);

/* Call after poll_state.failed_worker has failed with `error`. Traces an extra worker of its arm,
 * and adds to `error` any file that the worker lacks and that the user's own tree has. */
void pb_diagnose_step_failure(pb_worker_group *group, pb_error *error);

/* Hashes the libraries that the inspectors loaded, which is the slow part of an inspection, ahead
 * of time. The inspectors must have exited. */
void pb_hash_libraries(pb_worker_group *group);

/* batches.c. `workers` are alive, and are either one worker or whole blocks. The functions that
 * return bool are declared in call order, and fail as pb_await_workers does. */

/* Returns the worker that is at `position` in the order of starts and of requests. The order of the
 * arms rotates from block to block. Otherwise any advantage of being first, such as a better core
 * or device queue, would go to the same arm in every pair. */
pb_step_worker *pb_get_worker_at_position(const pb_worker_group *group, pb_step_workers workers,
                                          size_t position);

/* Waits until the workers are ready, and has each prepare inputs and make its first call. */
[[nodiscard]] bool pb_make_first_calls(pb_worker_group *group, pb_step_workers workers,
                                       pb_error *error);

/* Has each worker prepare new inputs and run an untimed batch. */
[[nodiscard]] bool pb_warm_up_workers(pb_worker_group *group, pb_step_workers workers,
                                      pb_error *error);

/* Times one batch of each worker, and adds the times to group->trial. */
[[nodiscard]] bool pb_run_trial_batches(pb_worker_group *group, pb_step_workers workers,
                                        pb_error *error);

/* Runs the cell's batch plan, and records the batches in each worker's `steps`. */
[[nodiscard]] bool pb_run_batch_plan(pb_worker_group *group, pb_step_workers workers,
                                     pb_error *error);

/* Has some of the baseline's workers save a negative control, unless the cell needs no more. */
[[nodiscard]] bool pb_save_controls(pb_worker_group *group, pb_step_workers workers,
                                    pb_error *error);

/* Has each worker save its outputs. The next pb_await_workers waits for their exits. */
[[nodiscard]] bool pb_save_outputs(pb_worker_group *group, pb_step_workers workers,
                                   pb_error *error);

/* resources.c */

/* Returns the machine's current state. The disk is that of the scratch directory. */
pb_resource_reading pb_read_resources(const pb_execution *execution);

/* Fails, and sets is_out_of_memory, if `workers` use too much of a resource. In a sequential group
 * it only updates the cell's max_worker_footprint. */
[[nodiscard]] bool pb_check_footprint(pb_worker_group *group, pb_step_workers workers,
                                      pb_error *error);

/* Returns true if the failure in group->poll_state is one that fewer workers might avoid. Call it
 * before the other workers are stopped. */
bool pb_is_memory_failure(const pb_worker_group *group);

/* Returns the block count for the next group of `cell`, or 0 if that group must be sequential. */
size_t pb_count_fitting_blocks(const pb_step_cell *cell);

#endif
