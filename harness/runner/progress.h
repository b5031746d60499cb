/* Logs the progress of an experiment after each block. */
#ifndef PB_RUNNER_PROGRESS_H
#define PB_RUNNER_PROGRESS_H

#include "harness/base/log.h"
#include "harness/model/experiment.h"

typedef struct {
    const pb_log *log;
    bool can_estimate;      /* the first block predicts the total time */
    int64_t last_logged_ns; /* initially 0 */
} pb_progress_log;

/* Logs the judged metric of the block that `cell` has just completed. After the first few blocks,
 * it writes at most one line a second. */
void pb_log_block(pb_progress_log *progress, const pb_experiment *experiment, size_t cell);

#endif
