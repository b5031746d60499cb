/* Decides which run comes next, and when each cell stops. The runner, the auditor, the merge of
 * distributed cells and the simulations all use this schedule, each with its own source of runs. */
#ifndef PB_STATS_SCHEDULE_H
#define PB_STATS_SCHEDULE_H

#include "harness/model/experiment.h"

typedef struct {
    void *context;
    /* Measures `run`, whose cell, block and arm are set. `position` is its index in
     * experiment->runs. */
    bool (*fill_run)(void *context, pb_run *run, size_t position, pb_error *error);
    /* Called after the last run of a block, before the statistics see it. May be nullptr. */
    bool (*end_block)(void *context, size_t cell, pb_error *error);
} pb_run_source;

/* Adds blocks to the experiment's last invocation, cell by cell, until each cell stops or the
 * experiment has `max_runs` runs. Fails if a function of `source` fails. */
[[nodiscard]] bool pb_run_schedule(pb_experiment *experiment, pb_run_source source, size_t max_runs,
                                   pb_error *error);

/* Returns true if a later invocation would add blocks to `cell`. */
static inline bool pb_can_continue(const pb_cell_state *cell) {
    return cell->stop_reason == PB_STOP_NONE || cell->stop_reason == PB_STOP_BUDGET;
}

#endif
