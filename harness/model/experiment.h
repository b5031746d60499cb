/* The root of the data model. An experiment is a protocol (the plan), runs (the observations) and
 * claims (the conclusions). It compares arms in one or more cells. A block is one run of every arm
 * in a cell, and an arm's run forms a pair with the baseline's run in the same block.
 *
 * The schedule fills in an experiment as it runs, and an archive reader fills one in from any
 * format. The parameters `cell`, `block`, `arm` and `invocation` are unchecked indices from 0. */
#ifndef PB_MODEL_EXPERIMENT_H
#define PB_MODEL_EXPERIMENT_H

#include "harness/model/claims.h"
#include "harness/model/protocol.h"
#include "harness/model/run.h"

/* The observations in one cell so far. */
typedef struct {
    PB_LIST(pb_run *) runs;             /* [blocks][arms] */
    PB_LIST(pb_inspection) inspections; /* [arms]; empty before the first block */
    pb_stop_reason stop_reason;
} pb_cell_state;

typedef struct {
    pb_pool *pool; /* owns everything below except the json_t references */
    pb_manifest manifest;
    json_t *result_schema; /* may be nullptr */
    pb_protocol protocol;
    PB_LIST(pb_invocation) invocations;
    PB_LIST(pb_run *) runs; /* the runs of all cells, in execution order */
    pb_cell_state *cells;   /* parallel to protocol.cells */
    pb_claims claims;
    /* Only from a format 1 archive, which also stores comparisons that no verdict depends on, and
     * members of the JSON report. Reports use these instead of recomputing them. */
    pb_comparisons archived_comparisons;
    json_t *archived_report_members;
} pb_experiment;

/* Returns an empty experiment with a new pool. The caller frees it with pb_experiment_free. */
pb_experiment pb_new_experiment(void);
/* Frees the pool and the JSON references, including the runs' results, and zeroes `experiment`. */
void pb_experiment_free(pb_experiment *experiment);
/* Allocates experiment->cells. Call it once protocol.cells is complete. */
void pb_allocate_cells(pb_experiment *experiment);

/* Adds one unmeasured run of each arm to `cell`, as part of the last invocation. Returns the new
 * elements of experiment->runs, which are valid until the next call. */
pb_run **pb_add_block(pb_experiment *experiment, size_t cell);
/* Returns the index of the arm that runs at `position` in the execution order of `block`. */
size_t pb_get_arm_at_position(const pb_protocol *protocol, size_t block, size_t position);

static inline size_t pb_count_blocks(const pb_experiment *experiment, size_t cell) {
    return experiment->cells[cell].runs.count / experiment->protocol.arms.count;
}

static inline pb_run *pb_get_run(const pb_experiment *experiment, size_t cell, size_t block,
                                 size_t arm) {
    return experiment->cells[cell].runs.items[block * experiment->protocol.arms.count + arm];
}

/* Returns true if the experiment has two arms and one cell. */
static inline bool pb_is_single_comparison(const pb_experiment *experiment) {
    return experiment->protocol.arms.count == PB_ARMS_PER_PAIR &&
           experiment->protocol.cells.count == 1;
}

/* Returns the number of experiments, including this one, that share one error rate. */
static inline size_t pb_get_family_size(const pb_protocol *protocol) {
    return protocol->family_size ? (size_t)protocol->family_size : 1;
}

/* Returns the total budget of all invocations in seconds, or NaN with a fixed pair count. */
double pb_sum_budgets(const pb_experiment *experiment);
/* Returns the index of the arm `name`, which must exist. */
size_t pb_get_arm_index(const pb_experiment *experiment, const char *name);
/* Returns the manifest's variant that `arm` runs. */
const pb_variant *pb_get_variant(const pb_experiment *experiment, size_t arm);
const pb_build_record *pb_get_build_record(const pb_experiment *experiment, size_t invocation,
                                           size_t cell, size_t arm);
/* Returns the GPU profile from the inspection of `arm` in `cell`, or nullptr if there is none. */
const pb_gpu_profile *pb_get_gpu_profile(const pb_experiment *experiment, size_t cell, size_t arm);
/* Returns the "gpu" key of the arm's variant. Without that key, returns false for a self-verifying
 * program, and otherwise true if any GPU is visible. */
bool pb_may_use_gpu(const pb_experiment *experiment, size_t arm);
/* Returns true if an arm in `cell` used the GPU at index `device` of protocol.machine.devices. If
 * no arm recorded a known GPU, every device that was visible to the cell counts as used. */
bool pb_uses_device(const pb_experiment *experiment, size_t cell, size_t device);
/* Lists the digests of the common inputs and of those of `cell`, sorted by name. */
pb_entries pb_list_input_digests(pb_pool *pool, const pb_experiment *experiment, size_t cell);
/* Returns the number of common inputs plus the number in each cell. */
size_t pb_count_inputs(const pb_protocol *protocol);
/* Lists the counters that must be equal in `arm` and the baseline: those in parity.counters, and
 * those that both variants list. */
pb_strings pb_list_parity_counters(pb_pool *pool, const pb_experiment *experiment, size_t arm);

#endif
