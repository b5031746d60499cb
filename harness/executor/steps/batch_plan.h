/* The batches that every worker of a cell runs. All workers follow one plan, so that a step with
 * internal state has made the same number of calls in every arm when its outputs are compared. */
#ifndef PB_EXECUTOR_STEPS_BATCH_PLAN_H
#define PB_EXECUTOR_STEPS_BATCH_PLAN_H

#include "harness/model/metrics.h"

/* The call count of a warm-up batch and of a trial batch. */
constexpr int PB_TRIAL_CALL_COUNT = 2;

/* The times from which a plan is derived, over all workers that were tried. Zero-initialize it. */
typedef struct {
    double min_call_seconds, max_call_seconds;
    double overhead_seconds; /* the duration of a batch, less that of its counted calls */
    double prepare_seconds;  /* to generate one input set */
    double restore_seconds;  /* to restore the inputs before one call */
} pb_trial_times;

/* The batches of one kind. All members are zero if the plan has no batch of that kind. */
typedef struct {
    int64_t call_count; /* after a batch's first call; see pb_count_batch_calls */
    int input_set_count;
    int batches_per_set;
} pb_batch_stage;

typedef struct {
    pb_batch_stage stages[PB_BATCH_KIND_COUNT]; /* indexed by kind, and run in that order */
    pb_batch_kind compared_kind; /* the last stage with new inputs; its outputs are compared */
} pb_batch_plan;

/* Returns the plan for the metrics and gates of `experiment`, sized from `trial`. */
pb_batch_plan pb_create_batch_plan(const pb_experiment *experiment, pb_trial_times trial);

/* Returns the number of calls after the first call of the batch at index `batch`. The batches
 * alternate between two lengths, so that a periodic cost cannot always fall on the first call. */
static inline int64_t pb_count_batch_calls(pb_batch_stage stage, int batch) {
    return stage.call_count + batch % 2;
}

/* A call of the compared stage. */
typedef struct {
    int input_set, batch; /* indices */
    int64_t call_number;  /* from 1 */
} pb_call_position;

/* Returns the call on repeated inputs whose outputs are compared in `block`. In even blocks it is
 * the last call of the plan. In odd blocks it is random, and unpredictable without `secret`. */
pb_call_position pb_choose_compared_call(const pb_batch_plan *plan, uint64_t secret, size_t block);

/* Returns a hash of the arguments. It is below 2^31, so that every generator accepts it. */
uint32_t pb_derive_seed(uint64_t base_seed, int64_t block, int64_t sequence_number);

#endif
