#include "harness/runner/recorder.h"

#include "harness/archive/audit/checks.h"
#include "harness/archive/tar.h"
#include "harness/executor/outputs.h"
#include "harness/parity/sensitivity.h"
#include "harness/runner/progress.h"
#include "harness/stats/schedule.h"

/* The share of an archive's size limit that runs may use. */
constexpr double MAX_RUN_WEIGHT_SHARE = 0.75;

typedef struct {
    const pb_plan *plan;
    pb_experiment *experiment;
    pb_archiver *archiver;
    pb_execution execution;
    const pb_executor *executor;
    void *executor_state;
    size_t weight_before_cell;     /* of the archive */
    size_t saved_inspection_count; /* of the current cell */
    pb_progress_log progress;
} run_recorder;

static bool open_cell(run_recorder *recorder, size_t cell, pb_error *error) {
    pb_log_debug(&recorder->plan->system->log, "opening cell %zu of %zu with the %s executor",
                 cell + 1, recorder->experiment->protocol.cells.count, recorder->executor->name);
    recorder->execution.has_nonblank_output = false;
    recorder->weight_before_cell = recorder->archiver->total_weight;
    recorder->saved_inspection_count = recorder->experiment->cells[cell].inspections.count;
    return recorder->executor->open_cell(recorder->executor_state, cell, error);
}

static bool record_run(void *context, pb_run *run, size_t position, pb_error *error) {
    run_recorder *recorder = context;
    bool opens_cell =
        run->is_first_in_invocation && position % recorder->experiment->protocol.arms.count == 0;
    if (opens_cell && !open_cell(recorder, (size_t)run->cell, error))
        return false;
    if (!recorder->executor->run(recorder->executor_state, position, error))
        return false;
    pb_log_debug(&recorder->plan->system->log, "worker %zu (%s, pair %ld) took %.6f s", position,
                 run->arm, run->block + 1, run->whole_seconds);
    if (!pb_save_run(recorder->archiver, position, error))
        return pb_add_run_to_error(recorder->experiment, position, error);
    return true;
}

/* The remaining cells divide the remaining space evenly. */
static bool has_used_archive_share(const run_recorder *recorder, size_t cell) {
    const pb_protocol *protocol = &recorder->experiment->protocol;
    double remaining_weight =
        MAX_RUN_WEIGHT_SHARE * PB_MAX_ARCHIVE_BYTES / (double)pb_get_family_size(protocol) -
        (double)recorder->weight_before_cell;
    double cell_weight = (double)(recorder->archiver->total_weight - recorder->weight_before_cell);
    return cell_weight >= remaining_weight / (double)(protocol->cells.count - cell);
}

/* Adds what is known only after the whole block, and saves the runs that gained something again. */
static bool complete_runs(run_recorder *recorder, size_t cell, pb_error *error) {
    pb_experiment *experiment = recorder->experiment;
    if (!pb_compare_block_tensors(&recorder->execution, cell, error))
        return false;
    pb_run *baseline =
        pb_get_run(experiment, cell, pb_count_blocks(experiment, cell) - 1, PB_BASELINE);
    baseline->is_archive_full = has_used_archive_share(recorder, cell);
    for (size_t i = experiment->runs.count - experiment->protocol.arms.count;
         i < experiment->runs.count; i++) {
        const pb_run *run = experiment->runs.items[i];
        if ((run->arrays.count || run->is_archive_full) &&
            !pb_save_run(recorder->archiver, i, error))
            return false;
    }
    return true;
}

static bool close_diagnostics(const run_recorder *recorder, pb_diagnostics *diagnostics,
                              pb_error *error) {
    if (diagnostics->count)
        pb_save_latest_outputs(&recorder->execution, recorder->archiver->directory);
    return pb_close_diagnostics(diagnostics, PB_FAILED, PB_NO_CLAIM, error);
}

static bool inspect_cell(run_recorder *recorder, size_t cell, pb_error *error) {
    if (recorder->executor->inspect_cell &&
        !recorder->executor->inspect_cell(recorder->executor_state, cell, error))
        return false;
    for (size_t arm = recorder->saved_inspection_count;
         arm < recorder->experiment->protocol.arms.count; arm++)
        if (!pb_save_inspection(recorder->archiver, cell, arm, error))
            return false;
    return true;
}

static bool check_block(void *context, size_t cell, pb_error *error) {
    run_recorder *recorder = context;
    pb_experiment *experiment = recorder->experiment;
    if (!complete_runs(recorder, cell, error))
        return false;

    pb_diagnostics diagnostics = {0};
    pb_check_block(experiment, cell, &diagnostics);
    if (!diagnostics.count && pb_count_blocks(experiment, cell) == 1) {
        bool is_first_cell = cell == 0 && !recorder->plan->is_later_cell;
        *diagnostics.subject = '\0';
        pb_check_parity_sensitivity(experiment, cell, recorder->execution.has_nonblank_output,
                                    is_first_cell, &diagnostics);
    }
    if (!close_diagnostics(recorder, &diagnostics, error))
        return false;

    bool is_first_block =
        experiment->runs.items[experiment->runs.count - 1]->is_first_in_invocation;
    if (is_first_block && !inspect_cell(recorder, cell, error))
        return false;
    pb_check_block_metrics(experiment, cell, &diagnostics);
    if (!close_diagnostics(recorder, &diagnostics, error))
        return false;
    if (!recorder->plan->is_nested)
        pb_log_block(&recorder->progress, experiment, cell);
    return true;
}

bool pb_record_runs(const pb_plan *plan, pb_workspace_set *workspaces, pb_archiver *archiver,
                    pb_error *error) {
    pb_experiment *experiment = archiver->experiment;
    const pb_executor *executor = pb_select_executor(&experiment->protocol);
    run_recorder recorder = {
        .plan = plan,
        .experiment = experiment,
        .archiver = archiver,
        .execution = pb_start_execution(workspaces, experiment),
        .executor = executor,
        .progress = {.log = &plan->system->log, .can_estimate = executor->has_uniform_blocks}};
    recorder.executor_state = executor->open(&recorder.execution, error);
    if (!recorder.executor_state)
        return false;
    pb_run_source source = {.context = &recorder, .fill_run = record_run, .end_block = check_block};
    return pb_run_schedule(experiment, source, SIZE_MAX, error);
}
