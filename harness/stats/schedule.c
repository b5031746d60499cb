#include "harness/stats/schedule.h"

#include "harness/stats/comparisons.h"

static bool run_block(pb_experiment *experiment, pb_run_source source, size_t cell,
                      pb_error *error) {
    size_t position = experiment->runs.count;
    pb_add_block(experiment, cell);
    for (; position < experiment->runs.count; position++)
        if (!source.fill_run(source.context, experiment->runs.items[position], position, error))
            return false;
    return !source.end_block || source.end_block(source.context, cell, error);
}

/* Frees the results of the last block, unless it is the first. Later blocks are compared only
 * with the first block. */
static void free_block_results(pb_experiment *experiment, size_t cell) {
    size_t block = pb_count_blocks(experiment, cell) - 1;
    for (size_t arm = 0; block && arm < experiment->protocol.arms.count; arm++) {
        pb_run *run = pb_get_run(experiment, cell, block, arm);
        json_decref(run->result);
        run->result = nullptr;
    }
}

static bool run_cell(pb_experiment *experiment, pb_run_source source, size_t cell, size_t max_runs,
                     pb_error *error) {
    PB_AUTO_POOL *pool = pb_pool_new();
    pb_cell_state *state = &experiment->cells[cell];
    pb_cell_series series_list = {0};
    size_t first_run_index = experiment->runs.count;
    state->stop_reason = PB_STOP_NONE;
    while (state->stop_reason == PB_STOP_NONE && experiment->runs.count < max_runs) {
        if (!run_block(experiment, source, cell, error))
            return false;
        free_block_results(experiment, cell);
        if (!series_list.count)
            series_list = pb_list_series(pool, experiment, cell);
        PB_EACH (series, series_list)
            pb_update_series(pool, series, experiment);
        int64_t elapsed_ns = experiment->runs.items[experiment->runs.count - 1]->end_ns -
                             experiment->runs.items[first_run_index]->start_ns;
        state->stop_reason =
            pb_get_stop_reason(experiment, cell, series_list, (double)elapsed_ns / 1e9);
    }
    return true;
}

bool pb_run_schedule(pb_experiment *experiment, pb_run_source source, size_t max_runs,
                     pb_error *error) {
    for (size_t cell = 0; cell < experiment->protocol.cells.count; cell++)
        if (pb_can_continue(&experiment->cells[cell]) &&
            !run_cell(experiment, source, cell, max_runs, error))
            return false;
    return true;
}
