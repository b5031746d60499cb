/* An executor runs the arms of an experiment and fills in what is observed of each run. It does not
 * choose the order of the runs, judge them or write an archive; the runner does that.
 *
 * The runner calls `open` once. For each cell it calls `open_cell`, then `run` for each run of the
 * first block, then `inspect_cell`, then `run` for the other blocks. An executor's state lives
 * across cells, and it may measure several blocks in one call and return them over the next ones.
 */
#ifndef PB_EXECUTOR_EXECUTOR_H
#define PB_EXECUTOR_EXECUTOR_H

#include "harness/system/conditions.h"
#include "harness/workspace/run_context.h"

/* The tracer and the CUPTI collector slow a program down, so its timeout is multiplied by this. */
enum { PB_TRACED_TIMEOUT_FACTOR = 4 };

/* What all executors share during one invocation. Everything is allocated in the experiment's pool.
 */
typedef struct {
    pb_system *system;
    pb_workspace_set *workspaces;
    pb_experiment *experiment;
    int64_t origin_ns;           /* the monotonic time from which the runs' times are counted */
    pb_cpu_load_sample cpu_load; /* of the machine's load, when the previous run ended */

    /* By arm, the context of its latest run. Its outputs are compared from there. */
    pb_run_context run_contexts[PB_MAX_ARMS];
    bool has_nonblank_output; /* in this cell; see pb_check_parity_sensitivity */

    int64_t inspection_start_ns; /* see pb_traced_command */
    pb_entries recorded_files;   /* for a resumption, the used_files of all earlier inspections */
} pb_execution;

/* After any failure the experiment ends, and the executor must have no process left running. */
typedef struct {
    const char *name;
    /* Returns the state that the other functions take, or nullptr on failure. */
    void *(*open)(pb_execution *execution, pb_error *error);
    bool (*open_cell)(void *state, size_t cell, pb_error *error);
    /* Fills in the run at `position` of experiment->runs, which has its cell, block and arm, and
     * sets its arm's entry of run_contexts. The error names the run or the arm. */
    bool (*run)(void *state, size_t position, pb_error *error);
    /* Calls pb_add_inspection for each arm. nullptr if `run` has done so already. */
    bool (*inspect_cell)(void *state, size_t cell, pb_error *error);
    /* Every block takes about as long as the first, so that one predicts the total time. */
    bool has_uniform_blocks;
} pb_executor;

extern const pb_executor pb_process_executor; /* a fresh process for each run */
extern const pb_executor pb_step_executor;    /* workers that stay alive and serve steps */
extern const pb_executor pb_mock_executor;    /* fresh processes with simulated times, for tests */

/* Returns the executor that `protocol` calls for. */
const pb_executor *pb_select_executor(const pb_protocol *protocol);

/* Returns an execution that starts now. `experiment` must have its last invocation. */
pb_execution pb_start_execution(pb_workspace_set *workspaces, pb_experiment *experiment);

/* Copies a process's times and memory into `run`. */
void pb_record_usage(const pb_execution *execution, pb_usage usage, pb_run *run);

/* Returns the error code for a timeout of the arm at index `arm`. */
static inline pb_error_code pb_get_timeout_code(size_t arm) {
    return pb_get_arm_role(arm) == PB_ROLE_BASELINE ? PB_TIMEOUT : PB_CANDIDATE_TIMEOUT;
}

/* Prefixes `error` with the name of the run at `position`. Always returns false. */
[[nodiscard]] bool pb_add_run_to_error(const pb_experiment *experiment, size_t position,
                                       pb_error *error);

#endif
